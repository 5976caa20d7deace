"""How rowmark's own times grow: with commits, with files, with rows, and with copying."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

import duckdb

import orders
from engines import format_of
from engines.rowmark import Rowmark
from lane import Lane
from lap import answer_of
from results import markdown_table, spread
from statements import Delete, Query, Update
from suite import Dataset, Workload

COMMITS = 1000
# Statements whose median stands for one of them.
WINDOW = 11
FILE_COUNTS = 1000, 10_000
ROWS_PER_FILE = 100
UNPRUNED = "erase-one", "delete-1pct", "update-1pct", "merge-scattered"
DEAD_ONE_IN = 100, 10, 2
COPY_ON_WRITE = Query("SET rowmark.write_mode = 'copy-on-write'")

# What is compared, the most that the ratio may be, and two figures for each run.
Comparison = tuple[str, float | None, list[tuple[float, float]]]


class Read(NamedTuple):
    # In a process that has not seen the table.
    planning: float
    # In one that has.
    scanning: float


def markdown(engines: Sequence[str], scratch: Path, scale: float, runs: int) -> str:
    def row(engine: str, comparison: Comparison) -> list[str]:
        title, most, pairs = comparison
        sides = list(zip(*pairs, strict=True))
        first, second = map(median, sides)
        ratio = f"{second / first:.2f}"
        verdict = f"**{ratio}, missed**" if most and second / first > most else ratio
        return [title, engine, *map(spread, sides), verdict, f"{most or ''}"]

    measures = by_dead_rows, by_commits, by_files, by_rows, by_write_mode
    rows = [
        row(engine, comparison)
        for measure in measures
        for engine in engines
        for comparison in measure(engine, scratch, scale, runs)
    ]
    return markdown_table(["Seconds", "Engine", "First", "Second", "Ratio", "Target"], rows)


def by_dead_rows(engine: str, scratch: Path, scale: float, runs: int) -> Iterator[Comparison]:
    def measure() -> Iterator[tuple[Read, Read]]:
        with connect(engine, scratch, orders.generate(scratch, scale)) as rowmark:
            rowmark.load()
            clean = read_orders(rowmark)
            # Each takes in the rows of the one before.
            for divisor in DEAD_ONE_IN:
                dead = f"o_custkey % {divisor} = 1"
                rowmark.run(Delete(dead))
                yield clean, read_orders(rowmark, dead)

    figures = [list(measure()) for _ in range(runs)]
    for index, divisor in enumerate(DEAD_ONE_IN):
        title = f"with no dead rows, and with {100 // divisor}%"
        yield from compare_reads(title, [run[index] for run in figures])


def by_commits(engine: str, scratch: Path, scale: float, runs: int) -> Iterator[Comparison]:
    deletes, reads = [], []
    stride = 32 * max(1, int(180.1 * scale))
    for _ in range(runs):
        with connect(engine, scratch, orders.generate(scratch, scale)) as rowmark:
            rowmark.load()
            before = read_orders(rowmark)
            times = [
                timed(rowmark, f"DELETE FROM t WHERE o_orderkey = {stride * number + 1}", 1)
                for number in range(COMMITS)
            ]
            deletes.append((median(times[4 : 4 + WINDOW]), median(times[-WINDOW:])))
            dead = f"o_orderkey % {stride} = 1 AND o_orderkey < {stride * COMMITS}"
            reads.append((before, read_orders(rowmark, dead)))
    yield "The 10th and the 1,000th one-row delete", 3, deletes
    yield from compare_reads("before and after them", reads)


def by_files(engine: str, scratch: Path, scale: float, runs: int) -> Iterator[Comparison]:
    def measure(files: int) -> tuple[float, float, tuple[Read, Read]]:
        def chosen(offset: int) -> list[int]:
            return [ROWS_PER_FILE * (files * n // WINDOW) + offset for n in range(WINDOW)]

        def delete_one(offset: int) -> float:
            deletes = (f"DELETE FROM t WHERE id = {it}" for it in chosen(offset))
            return median(timed(rowmark, it, 1) for it in deletes)

        data = replace(orders.generate(scratch, scale), partition="part")
        rows = f"SELECT id, id DIV {ROWS_PER_FILE} AS part FROM range({files * ROWS_PER_FILE})"
        with connect(engine, scratch, data) as rowmark:
            rowmark.sql(f"CREATE TABLE t {rowmark.create_clauses(rows=rows)}")
            scan = Query("SELECT sum(id) FROM {t}")
            ids = f"SELECT id FROM range({files * ROWS_PER_FILE}) t(id)"
            before, clean = read(rowmark, scan, ids), delete_one(1)
            timed(rowmark, f"DELETE FROM t WHERE id % {ROWS_PER_FILE} = 0", files)
            marked = delete_one(2)
            dead = ", ".join(map(str, chosen(1) + chosen(2)))
            left = f"{ids} WHERE id % {ROWS_PER_FILE} <> 0 AND id NOT IN ({dead})"
            return clean, marked, (before, read(rowmark, scan, left))

    figures = [[measure(files) for files in FILE_COUNTS] for _ in range(runs)]
    yield "A one-row delete among 1,000 and 10,000 files", 2, [(a[0], b[0]) for a, b in figures]
    yield "The same, when each has a vector", None, [(a[1], b[1]) for a, b in figures]
    yield from compare_reads("10,000 files, without and with vectors", [b[2] for _, b in figures])


def by_rows(engine: str, scratch: Path, scale: float, runs: int) -> Iterator[Comparison]:
    suites = [orders.own_table(scratch, it) for it in (scale / 10, scale)]
    with loaded(*(Lane(engine, it, scratch / str(n)) for n, it in enumerate(suites))) as lanes:
        for workload in (it for it in suites[0].workloads if it.name in UNPRUNED):
            times = [[lane.run(workload).require().seconds for lane in lanes] for _ in range(runs)]
            title = f"{workload.name} on a tenth of the rows, and on all"
            yield title, 11, [(a, b) for a, b in times]


def by_write_mode(engine: str, scratch: Path, scale: float, runs: int) -> Iterator[Comparison]:
    with loaded(Lane(engine, orders.own_table(scratch, scale), scratch)) as (lane,):
        for divisor in 10_000, 100, 10, 2:
            update = Update("o_orderstatus", "'X'", f"o_custkey % {divisor} = 1")
            modes = Workload("marking", [update]), Workload("copying", [update], [COPY_ON_WRITE])
            pairs = [[lane.run(mode).require() for mode in modes] for _ in range(runs)]
            if any(marked.answer != copied.answer for marked, copied in pairs):
                raise SystemExit(f"the write modes differ after {update}")
            title = f"Updating {100 / divisor:g}% by marking, and by copying"
            yield title, None, [(a.seconds, b.seconds) for a, b in pairs]
            mebibytes = [(a.written_bytes / 2**20, b.written_bytes / 2**20) for a, b in pairs]
            yield "The MiB that this writes", None, mebibytes


@contextmanager
def connect(engine: str, scratch: Path, data: Dataset) -> Iterator[Rowmark]:
    home = scratch / "tables" / engine
    shutil.rmtree(home, ignore_errors=True)
    with closing(Rowmark(format_of(engine), home, data)) as rowmark:
        rowmark.start()
        yield rowmark
    shutil.rmtree(home)


@contextmanager
def loaded(*lanes: Lane) -> Iterator[Sequence[Lane]]:
    with ExitStack() as stack:
        for lane in lanes:
            stack.enter_context(closing(lane)).load().require()
        yield lanes


def timed(rowmark: Rowmark, sql: str, affected: int) -> float:
    started = time.perf_counter()
    [counts] = rowmark.sql(sql)
    seconds = time.perf_counter() - started
    if counts[0] != affected:
        raise SystemExit(f"{sql} changed {counts[0]} rows, not {affected}")
    return seconds


def read_orders(rowmark: Rowmark, dead: str = "false") -> Read:
    live = f"SELECT * FROM '{rowmark.data.rows}/*.parquet' WHERE NOT ({dead})"
    return read(rowmark, orders.SCAN, live)


def read(rowmark: Rowmark, query: Query, live: str) -> Read:
    """`live` gives DuckDB the rows that the table should have."""

    def seconds(engine: Rowmark, text: str) -> float:
        started = time.perf_counter()
        engine.run(Query(text))
        return time.perf_counter() - started

    duckdb.sql("SET enable_progress_bar = false")
    if answer_of(rowmark.run(query)) != answer_of(duckdb.sql(query.sql(f"({live})")).fetchall()):
        raise SystemExit(f"{query.text} has another answer than over {live}")
    with closing(replace(rowmark)) as fresh:
        fresh.start()
        planning = seconds(fresh, f"EXPLAIN {query.text}")
    return Read(planning, median(seconds(rowmark, query.text) for _ in range(WINDOW)))


def compare_reads(title: str, pairs: list[tuple[Read, Read]]) -> Iterator[Comparison]:
    yield f"Planning {title}", None, [(a.planning, b.planning) for a, b in pairs]
    yield f"Scanning {title}", None, [(a.scanning, b.scanning) for a, b in pairs]
