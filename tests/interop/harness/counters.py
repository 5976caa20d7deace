"""A table of counters for the tests of races and crashes, with a model of what it has to hold."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import deltalake
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from harness.lake import MERGE_ON_READ, tblproperties, write_modes
from harness.rowmark import Rowmark
from harness.stores import RealS3

FORMATS = ("v2", "v3", "delta")
FILES = 3

# Each `id` with its `n`, sorted.
Rows = list[tuple[int, int]]


def scaled(variable: str, usual: int) -> int:
    return int(os.environ.get(variable, usual))


@dataclass(frozen=True)
class Edit:
    """Deletes or increments rows of every file. Any order of edits comes to the same rows."""

    verb: str
    modulus: int
    remainder: int

    def sql(self, table: object) -> str:
        condition = f"id % {self.modulus} = {self.remainder}"
        if self.verb == "DELETE":
            return f"DELETE FROM {table} WHERE {condition}"
        return f"UPDATE {table} SET n = n + 1 WHERE {condition}"

    def apply(self, rows: Rows) -> Rows:
        hits = [(id_, n, id_ % self.modulus == self.remainder) for id_, n in rows]
        if self.verb == "DELETE":
            return [(id_, n) for id_, n, is_hit in hits if not is_hit]
        return [(id_, n + is_hit) for id_, n, is_hit in hits]


@dataclass(frozen=True)
class Counters:
    """Formats as its name. Its peer is PyIceberg or delta-rs, opened afresh for each look."""

    warehouse: Path
    name: str
    format: str
    location: str
    peer_options: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def connect(self) -> Iterator[Rowmark]:
        with closing(Rowmark(self.warehouse)) as connection:
            yield connection

    def create(self, rows_per_file: int, properties: Mapping[str, object] | None = None) -> Rows:
        using, settings = "delta", {"delta.enableDeletionVectors": "true"}
        if self.format != "delta":
            using = "iceberg"
            settings = {"format-version": self.format[1:], **write_modes(MERGE_ON_READ)}
        with self.connect() as rowmark:
            rowmark.sql(
                f"CREATE TABLE {self} (id BIGINT, x BIGINT, n BIGINT) USING {using}"
                f" LOCATION '{self.location}' {tblproperties({**settings, **(properties or {})})}"
            )
            for first in range(0, FILES * rows_per_file, rows_per_file):
                ids = f"range({first}, {first + rows_per_file})"
                rowmark.sql(f"INSERT INTO {self} SELECT id, id * 7919 % 1009, 0 FROM {ids}")
        return [(id_, 0) for id_ in range(FILES * rows_per_file)]

    def rows(self) -> Rows:
        """As the peer reads them."""
        if self.format == "delta":
            queries = deltalake.QueryBuilder().register("t", self._open_delta())
            read = pa.table(queries.execute("SELECT id, n FROM t"))
        else:
            with self._open_catalog() as catalog:
                read = catalog.load_table(self.name).scan(selected_fields=("id", "n")).to_arrow()
        return sorted(zip(read["id"].to_pylist(), read["n"].to_pylist(), strict=True))

    def state(self) -> object:
        """Differs after every commit."""
        if self.format == "delta":
            return self._open_delta().version()
        with self._open_catalog() as catalog:
            return catalog.load_table(self.name).metadata_location

    def assert_rows(self, expected: Rows) -> None:
        """The peer and rowmark both read just these."""
        assert self.rows() == expected
        with self.connect() as rowmark:
            ours = rowmark.sql(f"SELECT id, n FROM {self} ORDER BY id")
        assert [(row["id"], row["n"]) for row in ours] == expected

    def _open_delta(self) -> deltalake.DeltaTable:
        return deltalake.DeltaTable(self.location, storage_options=dict(self.peer_options))

    def _open_catalog(self) -> closing[SqlCatalog]:
        uri = f"sqlite:///{self.warehouse}/catalog.db"
        return closing(SqlCatalog("local", uri=uri, **self.peer_options))


def on_disk(warehouse: Path, table_format: str) -> Counters:
    return Counters(warehouse, "default.t", table_format, f"{warehouse}/default/t")


def on_s3(warehouse: Path, table_format: str, patch: pytest.MonkeyPatch) -> Counters:
    """In a new folder of the test server, for which `patch` sets up the processes to come."""
    s3 = RealS3()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    for name, value in {**s3.variables, "AWS_EC2_METADATA_DISABLED": "true"}.items():
        patch.setenv(name, value)
    options = s3.variables if table_format == "delta" else s3.properties
    return Counters(warehouse, "default.t", table_format, s3.url, options)
