"""A statement that is killed, or that fills the disk, leaves the old state or the new one."""

import os
import random
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import pytest

from harness.counters import FORMATS, Counters, Edit, Rows, on_disk, scaled
from harness.rowmark import PATIENCE_SECONDS, binary

KILLS = scaled("ROWMARK_KILLS", 36)
PAGE = os.sysconf("SC_PAGE_SIZE")
# So that the short history of a test has checkpoints, and metadata files to delete.
PROPERTIES: dict[str, dict[str, object]] = {
    "v2": {},
    "v3": {
        "write.metadata.delete-after-commit.enabled": "true",
        "write.metadata.previous-versions-max": 2,
    },
    "delta": {"delta.checkpointInterval": 2},
}
# Its arguments: a size, the warehouse, a copy of it to start from and to update, and a command.
ON_SMALL_DISK = """
    size=$1 warehouse=$2 copy=$3; shift 3
    mount -t tmpfs -o "size=$size" tmpfs "$warehouse" && cp -a "$copy/." "$warehouse" || exit 99
    "$@"; status=$?
    rm -r "$copy" && cp -a "$warehouse" "$copy" && exit $status || exit 99
"""
PRIVATE_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


@dataclass(frozen=True)
class Step:
    kind: str
    sql: str
    apply: Callable[[Rows], Rows] = list


def steps(table: Counters) -> Iterator[Step]:
    """Each DML statement changes some rows, so that the rows tell whether it happened."""
    for turn in count():
        for edit in Edit("DELETE", 499, turn), Edit("UPDATE", 5, turn % 5):
            yield Step("DML", edit.sql(table), edit.apply)
        yield Step("compaction", f"OPTIMIZE {table} FULL ZORDER BY (x, id)")
        if turn % 2:
            yield Step("clean-up", f"VACUUM {table} RETAIN 0 HOURS")
        else:
            now = "older_than => current_timestamp()"
            yield Step("clean-up", f"CALL system.expire_snapshots('{table}', {now})")


def command(table: Counters) -> list[str]:
    return [str(binary()), "--warehouse", str(table.warehouse), "--output", "json", "sql"]


def files(table: Counters) -> set[str]:
    return {f"{folder}/{name}" for folder, _, names in os.walk(table.warehouse) for name in names}


@contextmanager
def started(table: Counters, step: Step) -> Iterator[subprocess.Popen[str]]:
    """A process that was up and idle, and has just been given the statement. It ends after it."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command(table), stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        print("SET rowmark.retention_check = false;", file=process.stdin, flush=True)
        assert process.stdout.readline()
        print(f"{step.sql};", file=process.stdin)
        process.stdin.close()
        yield process


def run_and_kill(table: Counters, step: Step, dice: random.Random, seconds: float) -> bool:
    """Returns whether the statement answered first.

    Most of its time passes before it writes anything. So most kills wait for some number of files
    to come or go, which puts them around the commit.
    """
    before, changes = files(table), dice.choice([0, 0, 1, 2, 3, 4, 5, 6])
    with started(table, step) as process:
        while process.poll() is None and len(files(table) ^ before) < changes:
            pass
        time.sleep(dice.uniform(0, 0.004 if changes else seconds))
        process.kill()
        assert process.wait() in (0, -9)
        assert process.stdout is not None
        return process.stdout.read().endswith("]\n")


@pytest.mark.parametrize("table_format", FORMATS)
def test_a_killed_statement_leaves_the_old_or_the_new_state(
    tmp_path: Path, table_format: str
) -> None:
    table, dice = on_disk(tmp_path, table_format), random.Random(table_format)
    rows, script = table.create(2000, PROPERTIES[table_format]), steps(table)
    seconds: dict[str, float] = {}
    for step in islice(script, 4):
        with started(table, step) as process:
            began = time.monotonic()
            assert process.wait() == 0
        rows, seconds[step.kind] = step.apply(rows), time.monotonic() - began

    kills: Counter[tuple[str, str]] = Counter()
    state = table.state()
    while kills.total() * len(FORMATS) < KILLS:
        step = next(script)
        has_answered = run_and_kill(table, step, dice, seconds[step.kind])
        old_state, state = state, table.state()
        if has_answered or state != old_state:
            rows = step.apply(rows)
        assert table.rows() == rows, step.sql
        if not has_answered:
            kills[step.kind, "before" if state == old_state else "after"] += 1
    print(f"kills before and after a commit: {sorted(kills.items())}")

    # Nothing that they left behind is in the way, and all of it can be cleaned up.
    for step in islice(script, 8):
        with started(table, step) as process:
            assert process.wait() == 0
        rows = step.apply(rows)
    table.assert_rows(rows)


def run_with_room(table: Counters, step: Step, pages: int) -> subprocess.CompletedProcess[str]:
    """Runs on a disk with so many free pages, and then puts what is on it in the usual place."""
    used = sum(-(-Path(file).stat().st_size // PAGE) for file in files(table))
    copy = table.warehouse.rename(table.warehouse.with_suffix(".copy"))
    table.warehouse.mkdir()
    disk = ["sh", "-c", ON_SMALL_DISK, "sh", str((used + pages) * PAGE), table.warehouse, copy]
    sql = f"SET rowmark.retention_check = false; {step.sql}"
    result = subprocess.run(
        [*PRIVATE_MOUNTS, *map(str, disk), *command(table), sql],
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    copy.replace(table.warehouse)
    return result


@pytest.mark.parametrize("table_format", FORMATS)
def test_a_full_disk_leaves_the_old_or_the_new_state(tmp_path: Path, table_format: str) -> None:
    probe = [*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", str(tmp_path)]
    if not shutil.which(probe[0]) or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this machine lets no test mount a small tmpfs in a namespace of its own")
    table = on_disk(tmp_path / "warehouse", table_format)
    rows, script = table.create(100, PROPERTIES[table_format]), steps(table)

    for step in islice(script, 4):
        # With each page more, the disk is full at a later write.
        for pages in range(100):
            state, before = table.state(), files(table)
            result = run_with_room(table, step, pages)
            if result.returncode == 0:
                break
            assert result.returncode == 1, result.stderr
            assert "No space left" in result.stderr or "full" in result.stderr
            assert table.rows() == rows, result.stderr
            if step.kind != "clean-up":
                assert (table.state(), files(table)) == (state, before), result.stderr
        assert result.returncode == 0, result.stderr
        assert pages > 0 or step.kind == "clean-up"
        rows = step.apply(rows)
        assert table.rows() == rows
    table.assert_rows(rows)
