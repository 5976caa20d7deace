"""One workload on one engine, in a worker. Laps and their outcomes are pickled on its pipes."""

import os
import pickle
import sys
import time
import traceback
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Self

import engines
from statements import Purge, Query
from suite import Dataset, Workload

FIRST_ROW = Query("SELECT * FROM {t} LIMIT 1")
NO_TABLE = Query("SELECT 1")


@dataclass(frozen=True)
class Lap:
    engine: str
    home: Path
    data: Dataset
    bucket: str | None
    # Without one, the table is loaded, or adopted if Spark has left one.
    workload: Workload | None


@dataclass
class Outcome:
    version: str = ""
    started: float = 0
    seconds: float = 0
    peak_bytes: int = 0
    written_bytes: int = 0
    # The rows of the timed query, if there is one, and of the check.
    answer: tuple[str, ...] = ()
    requests: int = 0
    failure: str | None = None

    def require(self) -> Self:
        if self.failure:
            raise SystemExit(f"a lap has no figure: {self.failure}")
        return self


def run(lap: Lap) -> Outcome:
    engine = engines.create(lap.engine, lap.home, lap.data, lap.bucket)
    version = engine.start()
    rows: engines.Rows = []
    if lap.workload is None:
        prepare = engine.adopt if engine.folder.exists() else engine.load
        before, started = sizes(lap.home), time.perf_counter()
        prepare()
        engine.attach()
    else:
        engine.attach()
        engine.warm_up([*lap.workload.set_up, *lap.workload.timed])
        for statement in [NO_TABLE if lap.workload.is_cold else FIRST_ROW, *lap.workload.set_up]:
            engine.run(statement)
        before, started = sizes(lap.home), time.perf_counter()
        for statement in lap.workload.timed:
            result = engine.run(statement)
            rows += result if isinstance(statement, Query) and statement.has_answer else []
    seconds = time.perf_counter() - started

    peak = peak_bytes(engine.process_id())
    written = sum(max(0, size - before.get(path, 0)) for path, size in sizes(lap.home).items())
    if lap.workload and Purge() in lap.workload.timed and written == 0:
        raise RuntimeError("the purge wrote nothing")
    rows += engine.run(lap.data.check)
    return Outcome(version, started, seconds, peak, written, answer_of(rows))


def answer_of(rows: engines.Rows) -> tuple[str, ...]:
    return tuple(sorted(" ".join(map(spelled, row)) for row in rows))


def spelled(value: object) -> str:
    """Each engine has its own types for numbers."""
    try:
        return f"{Decimal(str(value)):.2f}"
    except InvalidOperation:
        return str(value)


def sizes(home: Path) -> dict[Path, int]:
    return {path: path.stat().st_size for path in home.rglob("*") if path.is_file()}


def peak_bytes(process_id: int) -> int:
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) << 10


def main() -> None:
    outcomes = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # Engines print as they please.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        while True:
            lap: Lap = pickle.load(sys.stdin.buffer)
            try:
                outcome = run(lap)
            except engines.CannotError:
                outcome = Outcome(failure="cannot")
            pickle.dump(outcome, outcomes)
            outcomes.flush()
    finally:
        traceback.print_exc()
        # Some engines' threads never end.
        os._exit(1)
