"""What a statement gives back."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rowmark import _display, _native
from rowmark._progress import ProgressOption, watching

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

_takers = count()


@dataclass(frozen=True)
class WriteReport:
    """What a write did. A marked file stays, with more of its rows recorded as deleted."""

    rows_inserted: int
    rows_updated: int
    rows_deleted: int
    files_read: int
    files_skipped: int
    data_files_added: int
    data_files_removed: int
    data_files_marked: int
    bytes_written: int
    retries: int


class Batch:
    """Some rows of a result, for any library that reads Arrow."""

    def __init__(self, batches: _native.Batches) -> None:
        self._batches = batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._batches.__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> "pyarrow.Table":
        return _library("pyarrow").table(self)

    def to_pandas(self) -> "pandas.DataFrame":
        """It needs pyarrow too."""
        _library("pandas")
        frame: pandas.DataFrame = self.to_arrow().to_pandas()
        return frame

    def to_polars(self) -> "polars.DataFrame":
        frame: polars.DataFrame = _library("polars").DataFrame(self)
        return frame


class BatchStream:
    """The rows of a result as they come. Iterate over it, or give it to a library, once."""

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def __iter__(self) -> Iterator[Batch]:
        taker = next(_takers)
        while (batches := self._rows.take(taker)) is not None:
            yield Batch(batches)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream(next(_takers))


class Result:
    """The rows of a statement. A query runs as they are read, on the tables as they were when it
    was sent. Its rows stay in memory to be read again, unless they are read by `batches`."""

    def __init__(self, rows: _native.Rows, progress: ProgressOption) -> None:
        self._rows = rows
        self._progress = progress

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._rows.columns]

    @property
    def report(self) -> WriteReport | None:
        """Of a statement that changes rows."""
        counts = self._rows.report
        return None if counts is None else WriteReport(*counts)

    def to_arrow(self) -> "pyarrow.Table":
        return Batch(self._fetch()).to_arrow()

    def to_pandas(self) -> "pandas.DataFrame":
        """It needs pyarrow too."""
        return Batch(self._fetch()).to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        return Batch(self._fetch()).to_polars()

    def to_pylist(self) -> list[dict[str, Any]]:
        """A dict for each row. It needs no other library."""
        columns = self.columns
        return [dict(zip(columns, row, strict=True)) for row in self._tuples()]

    def batches(self) -> BatchStream:
        """For a result of any size."""
        return BatchStream(self._rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._fetch().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        if not self._rows.columns:
            return "(done)"
        rows = self._tuples(_display.MAX_ROWS + 1)
        return str(rows[0][0]) if self._rows.is_text else _display.as_text(self._rows.columns, rows)

    def _repr_html_(self) -> str | None:
        if self._rows.is_text or not self._rows.columns:
            return None
        return _display.as_html(self._rows.columns, self._tuples(_display.MAX_ROWS + 1))

    def _fetch(self, most: int | None = None) -> _native.Batches:
        with watching(self._progress) as watcher:
            return self._rows.fetch(most, watcher)

    def _tuples(self, most: int | None = None) -> list[tuple[Any, ...]]:
        return list(zip(*self._fetch(most).values(), strict=True))


def _library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"this needs {name}: pip install {name}", name=name) from error
