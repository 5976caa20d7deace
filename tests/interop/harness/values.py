"""One spelling for each value, whichever engine returned it, so that rows can be compared."""

import json
import struct
from base64 import b64decode
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

Row = tuple[Any, ...]


def canonical_rows(
    rows: Iterable[Mapping[str, Any] | Sequence[Any]], fields: Iterable[pa.Field]
) -> list[Row]:
    """The rows, each given by column name or by position, as tuples in a fixed order."""
    row_type = pa.struct(fields)
    return sorted((canonical(row, row_type) for row in rows), key=repr)


def canonical(value: Any, of: pa.DataType) -> Any:
    """Takes a Python value, or its spelling in rowmark's JSON."""
    if value is None:
        return None
    if pa.types.is_nested(of) and isinstance(value, str):
        value = json.loads(value)  # The key of a map.
    if pa.types.is_struct(of):
        if isinstance(value, Mapping):
            assert list(value) == of.names
            value = value.values()
        return tuple(canonical(item, field.type) for item, field in zip(value, of, strict=True))
    if pa.types.is_map(of):
        pairs = value.items() if isinstance(value, Mapping) else value
        entries = ((canonical(k, of.key_type), canonical(v, of.item_type)) for k, v in pairs)
        return sorted(entries, key=repr)
    if pa.types.is_nested(of):
        return [canonical(element, of.value_type) for element in value]
    return _primitive(value, of)


def _primitive(value: Any, of: pa.DataType) -> Any:
    if pa.types.is_floating(of):
        number = float(value)
        if pa.types.is_float32(of):
            (number,) = struct.unpack("f", struct.pack("f", number))
        # As text, NaN equals itself and -0.0 differs from 0.0.
        return repr(number)
    if pa.types.is_timestamp(of):
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    if of == pa.uuid():
        return UUID(bytes=value) if isinstance(value, bytes) else UUID(str(value))
    if isinstance(value, str):
        return _parse(value, of)
    return bytes(value) if isinstance(value, bytearray) else value


def _parse(text: str, of: pa.DataType) -> Any:
    if pa.types.is_integer(of):
        return int(text)  # JSON's map keys are always text.
    if pa.types.is_decimal(of):
        return Decimal(text)
    if pa.types.is_date(of):
        return date.fromisoformat(text)
    if pa.types.is_time(of):
        return time.fromisoformat(text)
    if of in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(of):
        return b64decode(text)
    return text
