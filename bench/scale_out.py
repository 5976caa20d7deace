"""Measures how work spreads over executors, and what each file costs the driver.

usage: PYTHONPATH=tests/servers scale_out.py ROWMARK ORDERS_DIR SCRATCH_DIR [iceberg|delta]

ORDERS_DIR holds the output of `tpchgen-cli parquet -s 10 --tables=orders --parts=16`.
It needs Linux, and two cores.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from cluster import Cluster, start
from duel import Lake, rowmark

EVERYTHING = "SET rowmark.cluster.min_bytes = 0"
DELETE = "DELETE FROM orders WHERE o_custkey % 100 = 1"
# What comes first, and what is timed.
WORKLOADS = {
    "delete-1pct": ([], DELETE),
    "update-1pct": ([], "UPDATE orders SET o_orderstatus = 'X' WHERE o_custkey % 100 = 2"),
    "purge-1pct": ([DELETE], "REORG TABLE orders APPLY (PURGE)"),
}
WITH_TARGETS = "update-1pct", "purge-1pct"
FILE_COUNTS = 10_000, 100_000
ROWS_PER_FILE = 10
RUNS = 5


def pinned(stack: ExitStack, binary: str, folder: Path, executors: int) -> Cluster:
    cluster = stack.enter_context(start(Path(binary), folder))
    for core in sorted(os.sched_getaffinity(0))[:executors]:
        cluster.add_executor({}, ["taskset", "--cpu-list", str(core)])
    return cluster


def spreading(
    binary: str, source: Path, scratch: Path, using: str, clusters: list[Cluster]
) -> bool:
    def lake(*flags: str) -> Lake:
        return Lake(scratch / "orders", lambda home: rowmark(binary, home, *flags))

    lakes = [*(lake("--cluster", cluster.url) for cluster in clusters), lake()]
    lake().load(f"CREATE TABLE orders USING {using} AS SELECT * FROM parquet.`{source}`")
    is_met = True
    for name, (set_up, timed) in WORKLOADS.items():
        runs = [[it.measure([EVERYTHING, *set_up], timed) for it in lakes] for _ in range(RUNS)]
        if len({tuple(check) for run in runs for _, check in run}) != 1:
            sys.exit(f"{name}: the check values differ")
        one, two, alone = (median(run[side][0] for run in runs) for side in range(3))
        print(
            f"{name}: one executor {one:.3g} s, two {two:.3g} s, no cluster {alone:.3g} s; "
            f"{one / two:.2f}x as fast with two (target 1.6), "
            f"{two / alone:.2f}x as long as without (target 1.5)"
        )
        is_met &= name not in WITH_TARGETS or (one / two >= 1.6 and two / alone <= 1.5)
    return is_met


def cost_of_files(binary: str, home: Path, using: str, url: str, files: int) -> tuple[float, float]:
    """Of a DELETE that marks a row in each file: the driver's seconds, and its peak in bytes."""
    shutil.rmtree(home, ignore_errors=True)
    with rowmark(binary, home) as run:
        rows = f"SELECT id, id DIV {ROWS_PER_FILE} AS part FROM range({files * ROWS_PER_FILE})"
        run(f"CREATE TABLE t USING {using} PARTITIONED BY (part) AS {rows}")
    figures = []
    for residue in range(3):
        sql = f"{EVERYTHING}; DELETE FROM t WHERE id % {ROWS_PER_FILE} = {residue}"
        command = [binary, "--warehouse", str(home), "--cluster", url, "sql", sql]
        started = time.perf_counter()
        driver = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, _, usage = os.wait4(driver.pid, 0)
        figures.append(
            (time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10)
        )
    with rowmark(binary, home) as run:
        if run("SELECT count(*) FROM t") != [(files * (ROWS_PER_FILE - 3),)]:
            sys.exit(f"{files} files: the count is wrong")
    seconds, busy = (median(figure[at] for figure in figures) for at in (0, 1))
    peak = max(figure[2] for figure in figures)
    print(f"{files} files: {seconds:.3g} s, {busy:.3g} s of the driver's CPU, {peak >> 20} MiB")
    return seconds, peak


def main(binary: str, source: str, folder: str, using: str = "iceberg") -> bool:
    scratch = Path(folder).resolve()
    with ExitStack() as stack:
        clusters = [pinned(stack, binary, scratch / f"of-{count}", count) for count in (1, 2)]
        spreads = spreading(binary, Path(source).resolve(), scratch, using, clusters)
        measure = partial(cost_of_files, binary, scratch / "files", using, clusters[1].url)
        (few, _), (many, peak) = map(measure, FILE_COUNTS)
    print(f"ten times the files: {many / few:.1f}x the time (target 10)")
    return spreads and many / few <= 10 and peak <= 2e9


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
