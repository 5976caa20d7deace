"""The example that the README offers."""

import os
import re
import subprocess

from harness.rowmark import PROJECT, binary


def test_the_example_changes_a_large_table_by_writing_little(tmp_path):
    environment = os.environ | {"ROWMARK": str(binary()), "TMPDIR": str(tmp_path)}

    run = subprocess.run(
        PROJECT / "scripts/example", env=environment, capture_output=True, text=True, check=False
    )

    assert (run.returncode, run.stderr) == (0, "")
    assert "\x1b" not in run.stdout
    load, *changes = map(int, re.findall(r"wrote (\d+) kB", run.stdout))
    assert len(changes) == 3
    assert max(changes) < 50 < load / 20
    orders = dict(re.findall(r"^\| ([a-z]+) +\| +(\d+) ", run.stdout, re.MULTILINE))
    erased = sum(id_ * 7919 % 100003 == 4711 for id_ in range(1_000_000))
    shipped = 1_000_000 - 200 - erased - 2
    assert orders == {"delivered": "2", "placed": "1", "refunded": "200", "shipped": str(shipped)}
    assert list(tmp_path.iterdir()) == []
