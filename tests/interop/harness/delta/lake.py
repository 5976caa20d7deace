"""Four engines on one folder of Delta tables, which each of them names by path."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import deltalake
import duckdb
import pyarrow as pa

from harness.delta.audit import audit
from harness.delta.log import Log
from harness.delta.schema import Schema
from harness.lake import tblproperties
from harness.rowmark import Rowmark
from harness.spark import DeltaSpark
from harness.values import Row, canonical_rows

READERS = ("rowmark", "spark", "delta-rs", "duckdb")

_CHOSEN = re.compile(r'[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=columnMapping\.id": )\d+')
_table_numbers = count(1)


@dataclass(frozen=True)
class DeltaLake:
    rowmark: Rowmark
    spark: DeltaSpark
    duckdb: duckdb.DuckDBPyConnection
    folder: Path

    def engine(self, name: str) -> Rowmark | DeltaSpark:
        """One of the two that take SQL."""
        writers: dict[str, Rowmark | DeltaSpark] = {"rowmark": self.rowmark, "spark": self.spark}
        return writers[name]

    def new_table(self) -> "DeltaTable":
        """A table in an unused folder, which the caller has yet to create."""
        return DeltaTable(self, self.folder / f"t{next(_table_numbers)}")

    def create(
        self,
        definition: str = "(id INT, v STRING)",
        clauses: str = "",
        *,
        vectors: bool = True,
        properties: Mapping[str, object] | None = None,
        by: str = "rowmark",
    ) -> "DeltaTable":
        table = self.new_table()
        settings = {"delta.enableDeletionVectors": str(vectors).lower(), **(properties or {})}
        self.engine(by).sql(
            f"CREATE TABLE {table} {definition} USING delta {clauses} {tblproperties(settings)}"
        )
        return table

    def twins(self, *definition: str, **options: Any) -> "DeltaTwins":
        ours = self.create(*definition, **options)
        return DeltaTwins(ours, self.create(*definition, **options, by="spark"))


@dataclass(frozen=True)
class DeltaTwins:
    """Two tables with the same history: rowmark writes one, and Spark the other."""

    ours: "DeltaTable"
    sparks: "DeltaTable"

    def sql(self, statement: str) -> None:
        """Runs the statement on each, with its name for `{t}`."""
        self.sparks.lake.spark.sql(statement.format(t=self.sparks))
        self.ours.lake.rowmark.sql(statement.format(t=self.ours))

    def assert_same_rows(self, *, without: Collection[str] = ()) -> None:
        assert self.ours.schema() == self.sparks.schema()
        self.ours.assert_rows(self.sparks.rows("spark"), without=without)


@dataclass(frozen=True)
class DeltaTable:
    """Formats as its name, so that it can stand in a statement."""

    lake: DeltaLake
    root: Path

    def __str__(self) -> str:
        return f"delta.`{self.root}`"

    def log(self) -> Log:
        return Log(self.root, self._attic)

    def schema(self) -> pa.Schema:
        return Schema(self.log().state().metadata).as_arrow()

    def definition(self) -> dict[str, Any]:
        """The protocol and metadata, but for the physical names and ids that a writer chooses."""
        state = self.log().state()
        definition = {
            "versions": [state.protocol[f"min{role}Version"] for role in ("Reader", "Writer")],
            "reader features": sorted(state.protocol.get("readerFeatures") or []),
            "writer features": sorted(state.features()),
            "fields": Schema(state.metadata).fields,
            "partition columns": state.metadata["partitionColumns"],
            "description": state.metadata.get("description"),
            "properties": state.metadata["configuration"],
            "clustering": json.loads(state.domains.get("delta.clustering", "{}")).get(
                "clusteringColumns"
            ),
        }
        masked: dict[str, Any] = json.loads(_CHOSEN.sub("0", json.dumps(definition)))
        return masked

    def contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def rows(self, reader: str, where: str = "true") -> list[Row]:
        """What one reader sees."""
        return canonical_rows(self._read(reader, where), self.schema())

    def assert_rows(
        self,
        expected: Iterable[Sequence[Any] | Mapping[str, Any]],
        where: str = "true",
        *,
        without: Collection[str] = (),
    ) -> None:
        """Every reader sees just these rows. Without a filter, the files are audited too."""
        wanted = canonical_rows(expected, self.schema())
        for reader in READERS:
            if reader not in without:
                assert self.rows(reader, where) == wanted, f"as {reader} reads it, where {where}"
        if where == "true":
            audit(self.log())

    def lineage(self) -> dict[int, tuple[int, int]]:
        """Each `id`'s row id and commit version, as Spark reads them."""
        columns = "id, _metadata.row_id, _metadata.row_commit_version"
        rows = self.lake.spark.sql(f"SELECT {columns} FROM {self}")
        return {row["id"]: (row["row_id"], row["row_commit_version"]) for row in rows}

    def feed(self, first: int) -> list[Row]:
        """The changes as Spark reads them: each row, its kind, and its version less `first`."""
        changes = self.lake.spark.sql(
            f"SELECT * EXCEPT (_commit_version, _commit_timestamp), _commit_version - {first} AS n"
            f" FROM table_changes_by_path('{self.root}', {first})"
        )
        labels = [pa.field("_change_type", pa.string()), pa.field("n", pa.int64())]
        return canonical_rows(changes, [*self.schema(), *labels])

    def hide_history(self) -> None:
        """Leaves readers nothing older than the newest checkpoint. The audit still sees it all."""
        checkpoint = max(self.log().checkpoints)
        self._attic.mkdir(exist_ok=True)
        for path in self.root.glob("_delta_log/0*"):
            # Spark can take a table's whole state from its own checksum files.
            if int(path.name[:20]) < checkpoint or path.suffix == ".crc":
                path.rename(self._attic / path.name)
        self.lake.spark.forget_tables()

    def show_history(self) -> None:
        for path in self._attic.glob("*"):
            path.rename(self.root / "_delta_log" / path.name)
        self.lake.spark.forget_tables()

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """The block leaves every file of the table as it was, and no other."""
        before = self.contents()
        yield
        assert self.contents() == before

    @property
    def _attic(self) -> Path:
        return self.root.with_suffix(".attic")

    def _read(self, reader: str, where: str) -> Any:
        if reader == "delta-rs":
            queries = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(self.root))
            return pa.table(queries.execute(f"SELECT * FROM t WHERE {where}")).to_pylist()
        if reader == "duckdb":
            query = f"FROM delta_scan('{self.root}') WHERE {where}"
            return self.lake.duckdb.sql(query).to_arrow_table().to_pylist()
        query = f"SELECT * FROM {self} WHERE {where}"
        if reader == "spark":
            return self.lake.spark.arrow(query).to_pylist()
        return self.lake.rowmark.sql(query)
