"""Four engines on one warehouse, and the tables that they share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import duckdb
import pyarrow as pa
import pyiceberg.table
from pyiceberg.catalog.sql import SqlCatalog

from harness.audit import audit
from harness.layout import EQUALITY_DELETES, Layout
from harness.rowmark import Rowmark
from harness.spark import Spark
from harness.values import Row, canonical_rows

MERGE_ON_READ, COPY_ON_WRITE = MODES = ("merge-on-read", "copy-on-write")
READERS = ("rowmark", "spark", "duckdb", "pyiceberg")

_table_numbers = count(1)


def write_modes(mode: str) -> dict[str, str]:
    return {f"write.{operation}.mode": mode for operation in ("delete", "update", "merge")}


def tblproperties(properties: Mapping[str, object]) -> str:
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    return f"TBLPROPERTIES ({pairs})"


@dataclass(frozen=True)
class Lake:
    rowmark: Rowmark
    spark: Spark
    duckdb: duckdb.DuckDBPyConnection
    pyiceberg: SqlCatalog

    def engine(self, name: str) -> Rowmark | Spark:
        """One of the two that write."""
        writers: dict[str, Rowmark | Spark] = {"rowmark": self.rowmark, "spark": self.spark}
        return writers[name]

    def new_table(self) -> "Table":
        """A table with an unused name, which the caller has yet to create."""
        return Table(self, f"db.t{next(_table_numbers)}")

    def create(
        self,
        definition: str = "(id INT, v STRING)",
        *,
        version: int = 3,
        mode: str = MERGE_ON_READ,
        properties: Mapping[str, object] | None = None,
        by: Rowmark | Spark | None = None,
    ) -> "Table":
        """Creates a table from its columns and any clauses that follow them."""
        table = self.new_table()
        settings = {"format-version": version, **write_modes(mode), **(properties or {})}
        (by or self.rowmark).sql(f"CREATE TABLE {table} {definition} {tblproperties(settings)}")
        return table

    def twins(self, definition: str = "(id INT, v STRING)", **options: Any) -> "Twins":
        ours = self.create(definition, **options)
        return Twins(ours, self.create(definition, **options, by=self.spark))


@dataclass(frozen=True)
class Twins:
    """Two tables with the same history: rowmark writes one, and Spark the other."""

    ours: "Table"
    sparks: "Table"

    def sql(self, statement: str) -> None:
        """Runs the statement on each, with its name for `{t}`."""
        self.sparks.lake.spark.sql(statement.format(t=self.sparks))
        self.ours.lake.rowmark.sql(statement.format(t=self.ours))

    def assert_same_rows(self, where: str = "true", *, without: Collection[str] = ()) -> None:
        self.ours.assert_rows(self.sparks.rows("spark", where), where, without=without)


@dataclass(frozen=True)
class Table:
    """Formats as its name, so that it can stand in a statement."""

    lake: Lake
    name: str

    def __str__(self) -> str:
        return self.name

    def load(self) -> pyiceberg.table.Table:
        return self.lake.pyiceberg.load_table(self.name)

    def layout(self) -> Layout:
        return Layout(self.load().metadata_location)

    def schema(self) -> pa.Schema:
        return self.load().schema().as_arrow()

    def rows(self, reader: str, where: str = "true") -> list[Row]:
        """What one reader sees. PyIceberg takes only simple comparisons with plain literals."""
        return canonical_rows(self._read(reader, where), self.schema())

    def assert_rows(
        self,
        expected: Iterable[Sequence[Any]],
        where: str = "true",
        *,
        without: Collection[str] = (),
    ) -> None:
        """Every reader sees just these rows. Without a filter, the files are audited too."""
        layout = self.layout()
        if layout.files(EQUALITY_DELETES):
            without = [*without, "pyiceberg"]  # It refuses to read them.
        wanted = canonical_rows(expected, self.schema())
        for reader in READERS:
            if reader not in without:
                assert self.rows(reader, where) == wanted, f"as {reader} reads it, where {where}"
        if where == "true":
            audit(layout)

    def lineage(self, engine: str, where: str = "true") -> dict[int, tuple[int, int]]:
        """Each `id`'s row id and last-updated sequence number, as Spark or rowmark reads them."""
        columns = "id, _row_id, _last_updated_sequence_number AS updated"
        rows = self.lake.engine(engine).sql(f"SELECT {columns} FROM {self} WHERE {where}")
        return {row["id"]: (row["_row_id"], row["updated"]) for row in rows}

    def _read(self, reader: str, where: str) -> Any:
        if reader == "pyiceberg":
            return self.load().scan(row_filter=where).to_arrow().to_pylist()
        if reader == "duckdb":
            query = f"FROM iceberg_scan('{self.load().metadata_location}') WHERE {where}"
            return self.lake.duckdb.sql(query).to_arrow_table().to_pylist()
        return self.lake.engine(reader).sql(f"SELECT * FROM {self} WHERE {where}")
