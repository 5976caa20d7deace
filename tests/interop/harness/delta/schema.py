"""A Delta schema as Arrow types, and the names under which its columns are stored."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from harness.layout import Record

PHYSICAL_NAME, COLUMN_ID = "delta.columnMapping.physicalName", "delta.columnMapping.id"

_PRIMITIVES = {
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}


@dataclass(frozen=True)
class Leaf:
    """A column, or a field of a struct, that is not itself a struct."""

    # The names that data files and statistics use.
    path: tuple[str, ...]
    type: pa.DataType
    id: int | None


class Schema:
    def __init__(self, metadata: Record) -> None:
        self.fields: list[Record] = json.loads(metadata["schemaString"])["fields"]
        self.mapped = metadata["configuration"].get("delta.columnMapping.mode", "none") != "none"
        by_name = {field["name"]: field for field in self.fields}
        self.partition_keys = [self._stored(by_name[name]) for name in metadata["partitionColumns"]]

    def as_arrow(self) -> pa.Schema:
        return pa.schema(_arrow_type({"type": "struct", "fields": self.fields}))

    def leaves(self) -> list[Leaf]:
        return list(self._leaves(self.fields, ()))

    def _leaves(self, fields: list[Record], parents: tuple[str, ...]) -> Iterator[Leaf]:
        for field in fields:
            path, of = (*parents, self._stored(field)), _arrow_type(field["type"])
            if pa.types.is_struct(of):
                yield from self._leaves(field["type"]["fields"], path)
            else:
                yield Leaf(path, of, field["metadata"][COLUMN_ID] if self.mapped else None)

    def _stored(self, field: Record) -> str:
        return str(field["metadata"][PHYSICAL_NAME] if self.mapped else field["name"])


def at(value: Any, path: tuple[str, ...]) -> Any:
    """What nested objects hold under these keys, or None."""
    for key in path:
        value = None if value is None else value.get(key)
    return value


def _arrow_type(of: Any) -> pa.DataType:
    match of:
        case {"type": "struct", "fields": fields}:
            return pa.struct((field["name"], _arrow_type(field["type"])) for field in fields)
        case {"type": "array", "elementType": element}:
            return pa.list_(_arrow_type(element))
        case {"type": "map", "keyType": key, "valueType": value}:
            return pa.map_(_arrow_type(key), _arrow_type(value))
        case str() if of.startswith("decimal("):
            return pa.decimal128(*map(int, of.removeprefix("decimal(")[:-1].split(",")))
    return _PRIMITIVES[of]
