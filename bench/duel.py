"""Times two statements against each other, each on a fresh copy of a table of TPC-H orders."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Run = Callable[[str], list[tuple[Any, ...]]]

CHECK = (
    "SELECT count(*), sum(o_custkey), count(CASE WHEN o_orderstatus = 'X' THEN 1 END) FROM orders"
)


@dataclass
class Lake:
    """One engine's loaded table, which every measurement gets a fresh copy of."""

    home: Path
    connect: Callable[[Path], Any]

    def load(self, sql: str) -> None:
        for folder in (self.home, self.pristine):
            shutil.rmtree(folder, ignore_errors=True)
        self.home.mkdir(parents=True)
        with self.connect(self.home) as run:
            run(sql)
        self.home.rename(self.pristine)

    @property
    def pristine(self) -> Path:
        return self.home.with_suffix(".loaded")

    @contextmanager
    def fresh(self) -> Iterator[Run]:
        shutil.rmtree(self.home, ignore_errors=True)
        shutil.copytree(self.pristine, self.home)
        os.sync()
        with self.connect(self.home) as run:
            yield run

    def measure(self, set_up: Sequence[str], timed: str) -> tuple[float, list[int]]:
        """The seconds that `timed` takes, and the table's check values after it."""
        with self.fresh() as run:
            for sql in set_up:
                run(sql)
            started = time.perf_counter()
            run(timed)
            return time.perf_counter() - started, [int(value) for value in run(CHECK)[0]]


@contextmanager
def rowmark(binary: str, home: Path, *flags: str) -> Iterator[Run]:
    with answers(binary, home, *flags) as ask:
        yield lambda sql: [tuple(row.values()) for row in json.loads(ask(sql))]


@contextmanager
def answers(binary: str, home: Path, *flags: str) -> Iterator[Callable[[str], str]]:
    """Each is a line of JSON."""
    command = [binary, "--warehouse", str(home), *flags, "--output", "json", "sql"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cli:

        def ask(sql: str) -> str:
            assert cli.stdin
            assert cli.stdout
            print(f"{sql};", file=cli.stdin, flush=True)
            answer: str = cli.stdout.readline()
            if not answer:
                sys.exit(f"rowmark failed on: {sql}")
            return answer

        yield ask


Side = tuple[Lake, Sequence[str], str]


def compare(title: str, ours: Side, other: Side, target: float, runs: int) -> bool:
    """Alternates the two sides, and prints how many times as fast ours is."""
    sides = (ours, other)
    results = [[lake.measure(set_up, sql) for lake, set_up, sql in sides] for _ in range(runs)]
    checks = {tuple(check) for pair in results for _, check in pair}
    if len(checks) != 1:
        sys.exit(f"{title}: the check values differ: {checks}")
    fast, slow = (statistics.median(pair[side][0] for pair in results) for side in (0, 1))
    print(f"{title}: {fast:.3g} s against {slow:.3g} s, {slow / fast:.2f}x (target {target:.3g}x)")
    return slow / fast >= target
