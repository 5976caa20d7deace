"""The engines. Each module is imported only in the process, and the Python, that runs it."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from statements import Statement
from suite import Dataset

Rows = list[tuple[Any, ...]]

OURS = ("rowmark-iceberg3", "rowmark-delta")
PEERS = (
    "duckdb-iceberg3",
    "sail-iceberg3",
    "sail-delta",
    "deltars-delta",
    "spark-iceberg3",
    "spark-delta",
)
REFERENCES = ("duckdb-ducklake", "floor-parquet")


class CannotError(Exception):
    """The engine has no way to do this."""


@dataclass
class Engine(ABC):
    """Has one table, whose catalog lies in `home`."""

    format: str
    home: Path
    data: Dataset
    # The URL of a folder in S3 for the table's files, which otherwise lie in `home` too.
    bucket: str | None = None

    @abstractmethod
    def start(self) -> str:
        """Makes a view of each source, and returns the engine's version."""

    @abstractmethod
    def load(self) -> None:
        """Creates the table, with deletion vectors and otherwise the engine's defaults."""

    @abstractmethod
    def run(self, statement: Statement) -> Rows: ...

    def adopt(self) -> None:
        """Takes the table that Spark has left in `folder`."""
        raise CannotError

    def attach(self) -> None:  # noqa: B027 - most catalogs remember the table
        """Finds the table that an earlier process loaded or adopted."""

    def warm_up(self, statements: list[Statement]) -> None:  # noqa: B027 - only a JVM needs it
        """Runs before the clock starts, and leaves the table as it was."""

    def process_id(self) -> int:
        """Of the process whose memory counts."""
        return os.getpid()

    @property
    def folder(self) -> Path:
        return self.home / "db" / "t"

    @property
    def url(self) -> str:
        return f"{self.bucket}/db/t" if self.bucket else f"file://{self.folder}"

    def latest_metadata(self) -> Path:
        """Of an Iceberg table that Spark wrote."""
        version = (self.folder / "metadata/version-hint.text").read_text()
        return self.folder / f"metadata/v{version}.metadata.json"

    def create_clauses(self, location: str = "", rows: str = "") -> str:
        """In Spark's SQL, from USING to the end."""
        using, properties = "delta", {"delta.enableDeletionVectors": "true"}
        if self.format != "delta":
            modes = {f"write.{it}.mode": "merge-on-read" for it in ("delete", "update", "merge")}
            using, properties = "iceberg", {"format-version": self.format[-1], **modes}
        partition = f"PARTITIONED BY ({self.data.partition})" if self.data.partition else ""
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        rows = rows or f"SELECT * FROM parquet.`{self.data.rows}`"
        return f"USING {using} {partition} {location} TBLPROPERTIES ({pairs}) AS {rows}"


def family_of(name: str) -> str:
    return name.partition("-")[0]


def format_of(name: str) -> str:
    return name.partition("-")[2]


def create(name: str, home: Path, data: Dataset, bucket: str | None) -> Engine:
    kind: type[Engine] = import_module(f"engines.{family_of(name)}").ENGINE
    return kind(format_of(name), home, data, bucket)
