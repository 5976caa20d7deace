"""Commits as a streaming engine makes them: through Iceberg's Java API, file by file."""

from collections.abc import Mapping, Sequence
from typing import Any, Self
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField, StringType

from harness.lake import Table
from harness.layout import local

Columns = Mapping[str, Sequence[Any]]

POSITION_DELETE_SCHEMA = Schema(
    NestedField(2147483546, "file_path", StringType(), required=True),
    NestedField(2147483545, "pos", LongType(), required=True),
)


class RowDelta:
    """One commit, made when the `with` block ends. A partition is spelt like `region=x`."""

    def __init__(self, table: Table, spec_id: int | None = None) -> None:
        session: Any = table.lake.spark.session
        self._gateway = session.sparkContext._gateway
        self._iceberg = self._gateway.jvm.org.apache.iceberg
        self._table = self._iceberg.spark.Spark3Util.loadIcebergTable(
            session._jsparkSession, table.name
        )
        self._spec = self._table.spec() if spec_id is None else self._table.specs()[spec_id]
        self._schema = table.load().schema()
        self._delta = self._table.newRowDelta()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._delta.commit()

    def add_rows(self, rows: Columns, partition: str = "", **parquet_options: Any) -> str:
        """Returns the new file's path."""
        path = self._write(rows, self._schema.select(*rows), **parquet_options)
        self._delta.addRows(
            self._build(self._iceberg.DataFiles.builder(self._spec), path, partition)
        )
        return path

    def delete_equal(self, keys: Columns, partition: str = "") -> None:
        ids = self._gateway.new_array(self._gateway.jvm.int, len(keys))
        for index, name in enumerate(keys):
            ids[index] = self._schema.find_field(name).field_id
        path = self._write(keys, self._schema.select(*keys))
        builder = self._iceberg.FileMetadata.deleteFileBuilder(self._spec).ofEqualityDeletes(ids)
        self._delta.addDeletes(self._build(builder, path, partition))

    def delete_positions(
        self, data_file: str, positions: Sequence[int], rows: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        """With `rows`, the file carries the rows that it deletes."""
        columns: Columns = {"file_path": [data_file] * len(positions), "pos": positions}
        schema = POSITION_DELETE_SCHEMA
        if rows:
            columns = {**columns, "row": rows}
            row = NestedField(2147483544, "row", self._schema.as_struct(), required=True)
            schema = Schema(*schema.fields, row)
        path = self._write(columns, schema)
        builder = self._iceberg.FileMetadata.deleteFileBuilder(self._spec).ofPositionDeletes()
        self._delta.addDeletes(self._build(builder, path, ""))

    def _write(self, columns: Columns, schema: Schema, **options: Any) -> str:
        # With a scheme, as Hadoop spells it. Spark and rowmark write these paths without one.
        path = f"file:{local(self._table.location())}/data/{uuid4()}.parquet"
        local(path).parent.mkdir(parents=True, exist_ok=True)
        rows = pa.table(dict(columns), schema=schema.as_arrow())
        pq.write_table(rows, local(path), store_schema=False, **options)
        return path

    def _build(self, builder: Any, path: str, partition: str) -> Any:
        file = self._table.io().newInputFile(path)
        config = self._iceberg.MetricsConfig.forTable(self._table)
        builder.withInputFile(file).withFormat("parquet")
        builder.withMetrics(self._iceberg.parquet.ParquetUtil.fileMetrics(file, config))
        if partition:
            builder.withPartitionPath(partition)
        return builder.build()


def delete_equal(table: Table, **keys: Sequence[Any]) -> None:
    """Commits one equality-delete file, with these key columns, to an unpartitioned table."""
    with RowDelta(table) as delta:
        delta.delete_equal(keys)
