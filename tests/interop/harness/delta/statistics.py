"""Checks that the statistics of an `add` are true of its file."""

import json
import math
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

from harness.delta.schema import Leaf, at
from harness.layout import Record

BOUNDS = ("minValues", "maxValues")


def read_statistics(add: Record) -> Record:
    """From the JSON text, with every digit of its numbers, or else from a checkpoint's struct."""
    if add.get("stats"):
        statistics: Record = json.loads(add["stats"], parse_float=Decimal, parse_constant=_refuse)
        return statistics
    return add.get("stats_parsed") or {}


def check_statistics(statistics: Record, leaf: Leaf, live_rows: list[Record]) -> None:
    values = [at(row, leaf.path) for row in live_rows]
    is_tight = statistics.get("tightBounds") is not False

    nulls = at(statistics, ("nullCount", *leaf.path))
    if nulls is not None and (is_tight or nulls == 0):
        assert nulls == values.count(None), f"nullCount of {leaf.path}"
    elif nulls == statistics["numRecords"]:
        assert values.count(None) == len(values), f"nullCount of {leaf.path}"

    lower, upper = (at(statistics, (name, *leaf.path)) for name in BOUNDS)
    if pa.types.is_nested(leaf.type):
        assert (lower, upper) == (None, None)
        return
    ordered = [ordinal(value, leaf.type) for value in values if value is not None]
    # Readers answer min() and max() from tight bounds, but for the types whose bounds are cut.
    is_exact = is_tight and not (pa.types.is_timestamp(leaf.type) or leaf.type == pa.string())
    if ordered and lower is not None:
        least = ordinal(lower, leaf.type)
        assert least == min(ordered) if is_exact else least <= min(ordered), leaf.path
    if ordered and upper is not None:
        greatest = ordinal(upper, leaf.type)
        if pa.types.is_timestamp(leaf.type):
            greatest += timedelta(microseconds=999)  # Readers know that it is cut to milliseconds.
        assert greatest == max(ordered) if is_exact else greatest >= max(ordered), leaf.path


def ordinal(value: Any, of: pa.DataType) -> Any:
    """A value from a file or from the log, as something that Python orders as Spark does."""
    if pa.types.is_floating(of):
        number = float(value)
        if pa.types.is_float32(of):
            (number,) = struct.unpack("f", struct.pack("f", number))
        return (True, 0.0) if math.isnan(number) else (False, number)
    if pa.types.is_timestamp(of):
        # A date may have been widened to a timestamp since.
        moment = datetime.fromisoformat(str(value))
        utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return utc - datetime.min
    if pa.types.is_date(of):
        return date.fromisoformat(str(value))
    return Decimal(value) if pa.types.is_decimal(of) else value


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not JSON")
