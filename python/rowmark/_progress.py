"""Telling how far a long statement has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.25


@dataclass(frozen=True)
class Progress:
    """The counters of a running statement. `rows_to_scan` can grow as it goes on."""

    rows_to_scan: int
    rows_scanned: int
    rows_written: int
    bytes_written: int
    files_to_delete: int
    files_deleted: int

    def __str__(self) -> str:
        parts = [
            self.rows_to_scan and f"{self.rows_scanned:,} of {self.rows_to_scan:,} rows read",
            self.rows_written and f"{self.rows_written:,} rows written",
            self.files_to_delete
            and f"{self.files_deleted:,} of {self.files_to_delete:,} files deleted",
        ]
        return ", ".join(part for part in parts if part) or "working"


ProgressOption = bool | Callable[[Progress], object]


class _Line:
    """One line that is redrawn, in a notebook or at an interactive prompt."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._due = self._started + _QUIET_SECONDS
        self._handle: Any = None
        self.is_shown = False

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if now >= self._due:
            self._due, self.is_shown = now + _REDRAW_SECONDS, True
            self.draw(f"{now - self._started:.0f} s: {progress}")

    def draw(self, text: str) -> None:
        ipython = sys.modules.get("IPython")
        if self._handle is not None:
            self._handle.update({"text/plain": text}, raw=True)
        elif ipython and hasattr(ipython.get_ipython(), "kernel"):
            self._handle = ipython.display.display({"text/plain": text}, raw=True, display_id=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


@contextmanager
def watching(option: ProgressOption) -> Iterator[Callable[..., None]]:
    """Gives what the engine calls with its counters."""
    line = _Line()
    listener = line if option is True else option

    def watcher(*counts: int) -> None:
        if callable(listener):
            listener(Progress(*counts))

    try:
        yield watcher
    finally:
        if line.is_shown:
            line.draw("")
