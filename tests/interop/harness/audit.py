"""Checks that what a snapshot says about its files is true, and is said as the specification asks.

Readers forgive different faults, and notice a wrong bound only under the one filter that hits it.
"""

import math
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.conversions import from_bytes
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import TableMetadataUtil
from pyiceberg.types import IcebergType, PrimitiveType
from pyiceberg.utils.datetime import date_to_days, datetime_to_micros, time_to_micros

from harness.layout import (
    ADDED,
    DATA,
    DELETED,
    EQUALITY_DELETES,
    EXISTING,
    POSITION_DELETES,
    Layout,
    Manifest,
    Record,
    is_vector,
    local,
    read_positions,
    read_puffin_blobs,
)

FIELD_ID = b"PARQUET:field_id"


def audit(layout: Layout) -> None:
    if not layout.snapshot:
        return
    types = _Types(layout)
    for manifest in layout.manifests:
        _check_manifest(manifest)
        _check_partition_summaries(manifest, types)
    for file in layout.files(DATA):
        _check_data_file(file, types)
    for file in layout.files(POSITION_DELETES):
        _check_position_deletes(file, layout)
    _check_uniqueness(layout)
    _check_totals(layout)


def metric(file: Record, name: str) -> dict[int, Any]:
    """One of a file's maps from field id to a count or a bound."""
    return {pair["key"]: pair["value"] for pair in file.get(name) or []}


class _Types:
    """The newest type of every field that the table has ever had, and its partition specs."""

    def __init__(self, layout: Layout) -> None:
        metadata = TableMetadataUtil.parse_obj(layout.metadata)
        self.specs = metadata.specs()
        self.of: dict[int, IcebergType] = {}
        schemas: list[Schema] = [*metadata.schemas, metadata.schema()]
        for schema in schemas:
            self.of |= {id_: schema.find_type(id_) for id_ in schema.field_ids}


def _check_manifest(manifest: Manifest) -> None:
    listed = manifest.listed
    assert listed["manifest_length"] == local(listed["manifest_path"]).stat().st_size
    assert int(manifest.header["partition-spec-id"]) == listed["partition_spec_id"]

    holds_deletes = listed.get("content", 0) == 1
    assert manifest.header.get("content", "data") == ("deletes" if holds_deletes else "data")
    if holds_deletes:
        assert listed.get("first_row_id") is None
    for file in manifest.live_files():
        assert (file["content"] != DATA) == holds_deletes
        assert file["file_size_in_bytes"] == local(file["file_path"]).stat().st_size
        assert file["sequence_number"] >= listed.get("min_sequence_number", 0)

    for status, name in [(ADDED, "added"), (EXISTING, "existing"), (DELETED, "deleted")]:
        files = [entry["data_file"] for entry in manifest.entries if entry["status"] == status]
        assert listed[f"{name}_files_count"] == len(files)
        assert listed[f"{name}_rows_count"] == sum(file["record_count"] for file in files)


def _check_partition_summaries(manifest: Manifest, types: _Types) -> None:
    fields = types.specs[manifest.listed["partition_spec_id"]].fields
    partitions = [list(file["partition"].values()) for file in manifest.live_files()]
    summaries = manifest.listed["partitions"] or []
    for index, (field, summary) in enumerate(zip(fields, summaries, strict=True)):
        values = [_internal(partition[index]) for partition in partitions]
        assert summary["contains_null"] or None not in values
        assert summary["contains_nan"] is not False or not any(map(_is_nan, values))
        result_type = field.transform.result_type(types.of[field.source_id])
        _check_bounds(values, summary["lower_bound"], summary["upper_bound"], result_type)


def _check_data_file(file: Record, types: _Types) -> None:
    rows = pq.ParquetFile(local(file["file_path"])).read()
    assert file["record_count"] == rows.num_rows
    columns = dict(_leaves(rows))
    lower, upper = metric(file, "lower_bounds"), metric(file, "upper_bounds")
    for id_, values in columns.items():
        counts = {
            "value_counts": len(values),
            "null_value_counts": values.count(None),
            "nan_value_counts": sum(map(_is_nan, values)),
        }
        for name, count in counts.items():
            assert metric(file, name).get(id_, count) == count, f"{name} of field {id_}"
        if id_ in types.of:
            _check_bounds(values, lower.get(id_), upper.get(id_), types.of[id_])

    fields = types.specs[file["spec_id"]].fields
    for field, value in zip(fields, file["partition"].values(), strict=True):
        if field.source_id in columns:
            transform = field.transform.transform(types.of[field.source_id])
            found = {repr(_internal(transform(each))) for each in columns[field.source_id]}
            assert found == {repr(_internal(value))}, f"partition field {field.name}"


def _check_bounds(
    values: list[Any], lower: bytes | None, upper: bytes | None, of: IcebergType
) -> None:
    assert isinstance(of, PrimitiveType)
    ordered = [value for value in values if value is not None and not _is_nan(value)]
    if ordered and lower is not None:
        assert _internal(from_bytes(of, lower)) <= min(ordered)
    if ordered and upper is not None:
        assert _internal(from_bytes(of, upper)) >= max(ordered)


def _check_position_deletes(file: Record, layout: Layout) -> None:
    positions = read_positions(file)
    assert positions == sorted(positions)
    assert file["record_count"] == len(positions)

    targets = {path for path, _ in positions}
    if file.get("referenced_data_file"):
        assert targets == {file["referenced_data_file"]}
    for target in layout.files(DATA):
        if target["file_path"] in targets:
            assert file["spec_id"] == target["spec_id"]
            assert repr(file["partition"]) == repr(target["partition"])

    if is_vector(file):
        assert layout.metadata["format-version"] >= 3
        _check_puffin_footer(file)
    else:
        schema = pq.read_schema(local(file["file_path"]))
        columns = [(field.name, int(field.metadata[FIELD_ID]), field.nullable) for field in schema]
        assert columns == [("file_path", 2147483546, False), ("pos", 2147483545, False)]


def _check_puffin_footer(vector: Record) -> None:
    blobs = read_puffin_blobs(vector["file_path"])
    (blob,) = (blob for blob in blobs if blob["offset"] == vector["content_offset"])
    assert blob["type"] == "deletion-vector-v1"
    assert blob["length"] == vector["content_size_in_bytes"]
    assert (blob["snapshot-id"], blob["sequence-number"]) == (-1, -1)
    assert "compression-codec" not in blob
    assert blob["properties"]["referenced-data-file"] == vector["referenced_data_file"]
    assert blob["properties"]["cardinality"] == str(vector["record_count"])


def _check_uniqueness(layout: Layout) -> None:
    paths = layout.paths(DATA)
    assert len(paths) == len(set(paths)), "a data file is listed twice"
    vectors = filter(is_vector, layout.files(POSITION_DELETES))
    targets = [vector["referenced_data_file"] for vector in vectors]
    assert len(targets) == len(set(targets)), "a data file has two vectors"
    assert set(targets) <= set(paths), "a vector has outlived its data file"


def _check_totals(layout: Layout) -> None:
    data, positions, equalities = map(layout.files, (DATA, POSITION_DELETES, EQUALITY_DELETES))
    sizes = (
        file.get("content_size_in_bytes") or file["file_size_in_bytes"]
        for file in data + positions + equalities
    )
    totals = {
        "total-data-files": len(data),
        "total-delete-files": len(positions) + len(equalities),
        "total-records": sum(file["record_count"] for file in data),
        "total-position-deletes": sum(file["record_count"] for file in positions),
        "total-equality-deletes": sum(file["record_count"] for file in equalities),
        "total-files-size": sum(sizes),
    }
    if "schema.name-mapping.default" in layout.metadata["properties"]:
        del totals["total-files-size"]  # Spark's `add_files` leaves its files out of this one.
    assert {name: int(layout.snapshot["summary"][name]) for name in totals} == totals


def _leaves(rows: pa.Table) -> Iterator[tuple[int, list[Any]]]:
    """The values of each primitive field that has an id and lies in no list or map."""
    while any(pa.types.is_struct(field.type) for field in rows.schema):
        rows = rows.flatten()
    for field, column in zip(rows.schema, rows.columns, strict=True):
        if not pa.types.is_nested(field.type) and FIELD_ID in (field.metadata or {}):
            yield int(field.metadata[FIELD_ID]), [_internal(value) for value in column.to_pylist()]


def _internal(value: Any) -> Any:
    """The value as Iceberg orders and hashes it."""
    match value:
        case datetime():
            return datetime_to_micros(value)
        case date():
            return date_to_days(value)
        case time():
            return time_to_micros(value)
        case UUID():
            return value.bytes
    return value


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)
