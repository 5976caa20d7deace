"""One workload on one engine, in a worker. Laps and their outcomes are pickled on its pipes."""

import os
import pickle
import sys
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import engines
from statements import Query
from suite import Dataset, Workload

FIRST_ROW = Query("SELECT * FROM {t} LIMIT 1")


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
    check: list[int] = field(default_factory=list)
    requests: int = 0
    failure: str | None = None

    def require(self) -> Self:
        if self.failure:
            raise SystemExit(f"a lap has no figure: {self.failure}")
        return self


def run(lap: Lap) -> Outcome:
    engine = engines.create(lap.engine, lap.home, lap.data, lap.bucket)
    version = engine.start()
    if lap.workload is None:
        prepare = engine.adopt if engine.folder.exists() else engine.load
        before, started = sizes(lap.home), time.perf_counter()
        prepare()
        engine.attach()
    else:
        engine.attach()
        engine.warm_up([*lap.workload.set_up, *lap.workload.timed])
        for statement in [FIRST_ROW, *lap.workload.set_up]:
            engine.run(statement)
        before, started = sizes(lap.home), time.perf_counter()
        for statement in lap.workload.timed:
            engine.run(statement)
    seconds = time.perf_counter() - started

    peak = peak_bytes(engine.process_id())
    written = sum(size for path, size in sizes(lap.home).items() if path not in before)
    [check] = engine.run(lap.data.check)
    return Outcome(version, started, seconds, peak, written, [int(value) for value in check])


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
