"""Sending statements to a cluster."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cluster import Cluster, start
from harness.rowmark import PATIENCE_SECONDS, Rowmark, binary

EVERYTHING = "SET rowmark.cluster.min_bytes = 0"


@contextmanager
def two_executors(folder: Path, variables: dict[str, str] | None = None) -> Iterator[Cluster]:
    with start(binary(), folder) as cluster:
        for _ in range(2):
            cluster.add_executor(variables or {})
        yield cluster


def driver(warehouse: Path, cluster: Cluster, *flags: str) -> Rowmark:
    return Rowmark(warehouse, "--cluster", cluster.url, *flags, set_up=EVERYTHING)


def begin(warehouse: Path, cluster: Cluster, statement: str) -> "subprocess.Popen[str]":
    flags = ["--warehouse", str(warehouse), "--cluster", cluster.url]
    return subprocess.Popen(
        [binary(), *flags, "sql", f"{EVERYTHING}; {statement}"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def launch(warehouse: Path, cluster: Cluster, statement: str) -> "subprocess.Popen[str]":
    """Returns once every executor has started one of the statement's tasks."""
    before = cluster.tasks()
    process = begin(warehouse, cluster, statement)
    wait_until(lambda: process.poll() is not None or all(map(int.__gt__, cluster.tasks(), before)))
    assert process.poll() is None, process.communicate()
    return process


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
