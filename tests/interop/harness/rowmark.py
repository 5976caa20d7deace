"""A rowmark process, driven through its command line as a script would drive it."""

import json
import os
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import IO, Any

PROJECT = Path(__file__).resolve().parents[3]

# Long enough for any statement on a busy machine: it only turns a hang into a failure.
PATIENCE_SECONDS = 300


class RowmarkError(Exception):
    """A statement failed in the orderly way. The message is what rowmark printed."""


def binary() -> Path:
    """The binary that $ROWMARK names, or else the debug build."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target"))
    path = Path(os.environ.get("ROWMARK", target / "debug" / "rowmark"))
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing: run `cargo build`, or set $ROWMARK")
    return path.resolve()


class Rowmark:
    """One connection. An error ends it, with its settings and views; the next call reconnects."""

    def __init__(self, warehouse: Path, *flags: str, set_up: str | None = None) -> None:
        """`set_up` is a statement with which each connection starts."""
        self._set_up = set_up
        self._command = [
            str(binary()),
            "--warehouse",
            str(warehouse),
            *flags,
            "--output",
            "json",
            "sql",
        ]
        self._running: tuple[subprocess.Popen[str], IO[str]] | None = None

    def sql(self, statement: str) -> list[dict[str, Any]]:
        """Runs one statement, given without its semicolon, and returns its rows as JSON values."""
        process, _ = self._running or self._start()
        assert process.stdin is not None
        assert process.stdout is not None
        watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
        watchdog.start()
        try:
            print(f"{statement}\n;", file=process.stdin, flush=True)
            line = process.stdout.readline()
        finally:
            watchdog.cancel()
        # An error in mid-result leaves the array open.
        if line.endswith("]\n"):
            rows: list[dict[str, Any]] = json.loads(line)
            return rows

        status, message = self.close()
        if status != 1 or "panicked" in message:
            raise RuntimeError(f"rowmark crashed with status {status} on: {statement}\n{message}")
        raise RowmarkError(message)

    def close(self) -> tuple[int, str]:
        """Ends the connection, and returns its exit status and its standard error."""
        if self._running is None:
            return 0, ""
        (process, errors), self._running = self._running, None
        with errors:
            process.communicate(timeout=PATIENCE_SECONDS)
            errors.seek(0)
            return process.returncode, errors.read()

    def _start(self) -> tuple[subprocess.Popen[str], IO[str]]:
        errors = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115 - `close` closes it
        process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
        )
        self._running = process, errors
        if self._set_up:
            self.sql(self._set_up)
        return self._running
