"""Processes that write to the same files at once."""

import os
import random
import signal
import sqlite3
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from py4j.protocol import Py4JJavaError

from harness.counters import FORMATS, Counters, Edit, Rows, on_disk, on_s3, scaled
from harness.delta.lake import DeltaLake
from harness.lake import Lake
from harness.layout import POSITION_DELETES, local
from harness.rowmark import Rowmark, binary
from harness.upkeep import files_in

ROWS_PER_FILE = 500
ROUNDS = scaled("ROWMARK_RACE_ROUNDS", 2)
# How Spark says that another writer was first, and that it changed nothing.
SPARK_CONFLICTS = ("ValidationException", "CommitFailedException")


def random_edit(dice: random.Random, verb: str) -> Edit:
    """Deletes overlap, and leave most rows even after hundreds of them."""
    modulus = dice.choice([211, 223] if verb == "DELETE" else [5, 7, 11])
    return Edit(verb, modulus, dice.randrange(min(modulus, 10 * ROUNDS)))


@dataclass
class Race:
    table: Counters
    first_rows: Rows
    acknowledged: list[Edit] = field(default_factory=list)
    deleted_counts: list[int] = field(default_factory=list)
    compactions: int = 0
    over: threading.Event = field(default_factory=threading.Event)

    def write(self, edits: Iterable[Edit]) -> None:
        with self.table.connect() as rowmark:
            for edit in edits:
                (counts,) = rowmark.sql(edit.sql(self.table))
                self.deleted_counts.append(counts["num_deleted_rows"])
                self.acknowledged.append(edit)

    def compact(self, pause: Callable[[], float] = lambda: 0) -> None:
        with self.table.connect() as rowmark:
            while not self.over.wait(pause()):
                (result,) = rowmark.sql(f"OPTIMIZE {self.table} ZORDER BY (x, id)")
                self.compactions += result["metrics"]["numFilesRemoved"] > 0

    @contextmanager
    def beside(self, *jobs: Callable[[], None]) -> Iterator[None]:
        """Runs jobs that go on until the block is over. None of them may fail."""
        with ThreadPoolExecutor(len(jobs)) as pool:
            running = [pool.submit(job) for job in jobs]
            try:
                yield
            finally:
                self.over.set()
            for job in running:
                job.result()

    def expected_rows(self) -> Rows:
        rows = self.first_rows
        for edit in self.acknowledged:
            rows = edit.apply(rows)
        return rows


@pytest.fixture(params=["disk", "s3"])
def table(request: pytest.FixtureRequest, tmp_path: Path, table_format: str) -> Counters:
    if request.param == "disk":
        return on_disk(tmp_path, table_format)
    return on_s3(tmp_path, table_format, request.getfixturevalue("monkeypatch"))


@pytest.mark.parametrize("table_format", FORMATS)
def test_eight_writers_and_a_compactor_all_succeed(table: Counters) -> None:
    race, dice = Race(table, table.create(ROWS_PER_FILE)), random.Random(1)
    verbs = ["DELETE", "UPDATE"] * ROUNDS
    scripts = [
        [random_edit(dice, verb) for verb in dice.sample(verbs, len(verbs))] for _ in range(8)
    ]
    with race.beside(race.compact), ThreadPoolExecutor(len(scripts)) as pool:
        list(pool.map(race.write, scripts))

    expected = race.expected_rows()
    table.assert_rows(expected)
    assert sum(race.deleted_counts) == len(race.first_rows) - len(expected), "counted once each"
    assert race.compactions > 0


@pytest.mark.parametrize("table_format", ["v3", "delta"])
def test_a_writer_that_never_pauses_starves_no_slower_statement(
    tmp_path: Path, table_format: str
) -> None:
    table = on_disk(tmp_path, table_format)
    race = Race(table, table.create(ROWS_PER_FILE))
    last = race.first_rows[-1][0]

    def append_matching_rows() -> None:
        with table.connect() as rowmark:
            while not race.over.is_set():
                rowmark.sql(f"INSERT INTO {table} VALUES (-1, 0, 0)")

    slow = f"id < 0 OR sha2(repeat(CAST(id AS STRING), 3000), 256) = '' OR id = {last}"
    with race.beside(append_matching_rows), table.connect() as rowmark:
        (counts,) = rowmark.sql(f"DELETE FROM {table} WHERE {slow}")
    assert counts["num_deleted_rows"] > 1, "it met none of the new rows"
    assert [row for row in table.rows() if row[0] >= 0] == race.first_rows[:-1]


@pytest.mark.parametrize("role", ["racer", "compactor"])
def test_spark_may_lose_but_no_row_is_wrong(
    lake: Lake, warehouse: Path, version: int, role: str
) -> None:
    shared = lake.new_table()
    table = Counters(warehouse, shared.name, f"v{version}", f"{warehouse}/db/{shared.name[3:]}")
    race, dice = Race(table, table.create(ROWS_PER_FILE)), random.Random(version)
    losses = 0

    def pause() -> float:
        """Spark loses to nearly any commit, so each loss makes the others leave it more room."""
        return dice.uniform(0, 3**losses)

    def edits() -> Iterator[Edit]:
        while not race.over.wait(pause()):
            yield random_edit(dice, dice.choice(["DELETE", "UPDATE"]))

    def insist(statement: str) -> None:
        nonlocal losses
        while True:
            try:
                lake.spark.sql(statement)
            except Exception as error:
                cause = error.java_exception if isinstance(error, Py4JJavaError) else error
                if not any(name in f"{error} {cause}" for name in SPARK_CONFLICTS):
                    raise
                losses += 1
            else:
                losses = 0
                return

    writers = [lambda: race.write(edits())] * 2
    if role == "racer":
        with race.beside(*writers, lambda: race.compact(pause)):
            for verb in ["DELETE", "UPDATE"] * (ROUNDS // 2):
                edit = random_edit(dice, verb)
                insist(edit.sql(table))
                race.acknowledged.append(edit)
    else:
        with race.beside(*writers):
            for _ in range(ROUNDS // 2):
                insist(
                    f"CALL system.rewrite_data_files(table => '{table}', strategy => 'sort',"
                    " sort_order => 'zorder(x, id)', options => map('rewrite-all', 'true'))"
                )

    shared.assert_rows([(id_, id_ * 7919 % 1009, n) for id_, n in race.expected_rows()])


@contextmanager
def compaction_held(warehouse: Path, table: object, folder: Path) -> Iterator[None]:
    """Stops a z-order between its first output and its commit, for as long as the block runs."""
    sql = f"OPTIMIZE {table} FULL ZORDER BY (n, id)"
    command = [str(binary()), "--warehouse", str(warehouse), "sql", sql]
    while True:
        before = files_in(folder)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and files_in(folder) == before:
                pass
            process.send_signal(signal.SIGSTOP)
            try:
                if process.returncode is None:
                    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                new = files_in(folder) - before
                # If it got further before the signal came, the next one is tried.
                is_held = all(it.suffix == ".parquet" for it in new) and is_unlocked(warehouse)
                if is_held:
                    yield
            finally:
                process.send_signal(signal.SIGCONT)
        assert process.returncode == 0
        if is_held:
            assert new <= files_in(folder), "it threw its outputs away"
            return


def is_unlocked(warehouse: Path) -> bool:
    with closing(sqlite3.connect(warehouse / "catalog.db", timeout=0)) as catalog:
        try:
            catalog.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            return False
    return True


def edit_during_compaction(rowmark: Rowmark, warehouse: Path, table: object, folder: Path) -> Rows:
    rows = [(id_, id_ % 3) for id_ in range(600)]
    for ids in "range(300)", "range(300, 600)":
        rowmark.sql(f"INSERT INTO {table} SELECT id, id % 3 FROM {ids}")
    earlier, *meanwhile = Edit("DELETE", 13, 0), Edit("DELETE", 7, 0), Edit("UPDATE", 11, 0)
    rowmark.sql(earlier.sql(table))
    with compaction_held(warehouse, table, folder):
        for edit in meanwhile:
            rowmark.sql(edit.sql(table))
    for edit in earlier, *meanwhile:
        rows = edit.apply(rows)
    return rows


def test_every_peer_reads_marks_that_an_iceberg_compaction_has_moved(
    lake: Lake, warehouse: Path, version: int
) -> None:
    t = lake.create("(id BIGINT, n BIGINT)", version=version)
    rows = edit_during_compaction(lake.rowmark, warehouse, t, local(t.load().location()))

    layout = t.layout()
    assert layout.snapshot["summary"]["operation"] == "replace"
    (moved,) = layout.files(POSITION_DELETES)
    assert moved["sequence_number"] == layout.snapshot["sequence-number"]
    t.assert_rows(rows)


def test_every_peer_reads_marks_that_a_delta_compaction_has_moved(
    delta: DeltaLake, warehouse: Path
) -> None:
    t = delta.create("(id BIGINT, n BIGINT)", properties={"delta.enableRowTracking": "true"})
    rows = edit_during_compaction(delta.rowmark, warehouse, t, t.root)

    assert t.log().last("commitInfo")[0]["operation"] == "OPTIMIZE"
    (output,) = t.log().last("add")
    assert output["deletionVector"]["cardinality"] > 0
    t.assert_rows(rows)
