"""The examples that the README offers."""

import os
import re
import subprocess

from harness.rowmark import PROJECT, binary

ERASED = sum(id_ * 7919 % 100003 == 4711 for id_ in range(1_000_000))


def run_example(folder, *arguments):
    """Returns what it prints."""
    environment = os.environ | {"ROWMARK": str(binary()), "TMPDIR": str(folder)}
    command = [PROJECT / "scripts/example", *arguments]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
    assert "\x1b" not in run.stdout
    assert list(folder.iterdir()) == []
    return run.stdout


def test_the_example_changes_a_large_table_by_writing_little(tmp_path):
    output = run_example(tmp_path)

    load, *changes = map(int, re.findall(r"wrote (\d+) kB", output))
    assert len(changes) == 3
    assert max(changes) < 50 < load / 20
    orders = dict(re.findall(r"^\| ([a-z]+) +\| +(\d+) ", output, re.MULTILINE))
    shipped = 1_000_000 - 200 - ERASED - 2
    assert orders == {"delivered": "2", "placed": "1", "refunded": "200", "shipped": str(shipped)}


def test_the_delta_example_undoes_a_slip_and_keeps_the_erasure(tmp_path):
    output = run_example(tmp_path, "delta")

    load, *changes = map(int, re.findall(r"wrote (\d+) kB", output))
    assert len(changes) == 3
    assert max(changes) < 50 < load / 20
    assert re.findall(r"^\| +(\d+) \| +(\d+) \|$", output, re.MULTILINE) == [
        (str(1_000_000 - ERASED), "0")
    ]


def test_the_event_lake_keeps_its_rows_right_and_its_trail(tmp_path):
    output = run_example(tmp_path, "event-lake")

    erased = sum(id_ * 7919 % 1000 in (42, 43) for id_ in range(70_000))
    kinds = dict(re.findall(r"^\| ([a-z]+) +\| +(\d+) \|$", output, re.MULTILINE))
    assert kinds == {"click": str(70_000 - 2 - erased), "purchase": "1"}
    for part in "was applied before", "erased keys were left out", "| passed ":
        assert part in output
    trail = output.split("FROM events.audit")[1]
    for part in "retried upload", "batch-1", "identity resolution", "GDPR 17":
        assert part in trail
