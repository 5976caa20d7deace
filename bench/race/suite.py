"""A table, and the work that is timed on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from statements import Query, Statement

LOAD = "load"


@dataclass(frozen=True)
class Dataset:
    """Parquet files: the table's rows in `folder/rows/`, and a file for each of `sources`."""

    folder: Path
    sources: Sequence[str]
    # One row of counts and sums, on which the engines have to agree after each workload.
    check: Query
    partition: str | None = None
    # A source whose rows Spark's load commits as equality deletes.
    deleted_keys: str | None = None

    @property
    def rows(self) -> Path:
        return self.folder / "rows"

    def source(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"


@dataclass(frozen=True)
class Workload:
    name: str
    timed: Sequence[Statement]
    set_up: Sequence[Statement] = ()
    # Otherwise the engine has read one row of the table before the clock starts.
    is_cold: bool = False


@dataclass(frozen=True)
class Suite:
    name: str
    dataset: Dataset
    workloads: Sequence[Workload]
    # Otherwise each engine loads the table itself, with its own defaults.
    is_loaded_by_spark: bool = False
    is_on_s3: bool = False
