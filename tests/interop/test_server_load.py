"""The server under generated requests, and under many clients."""

import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.driver import wait_until
from harness.server import serve

CLIENTS = 32
ACCOUNTS = 64
SECONDS = float(os.environ.get("ROWMARK_SOAK_SECONDS", "60"))
TABLES = "iceberg", "delta"


def test_generated_requests_get_no_5xx_and_the_documented_answers(api):
    api.rows("CREATE TABLE orders AS SELECT id, 'u42' AS user_id FROM range(9)")
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"http://{api.address}/openapi.json",
    ]
    options = ["--checks", checks, "--max-examples", "30", "--seed", "1", "--no-color"]
    options += ["--header", f"Authorization: Bearer {api.token}", "--generation-database", "none"]
    run = subprocess.run(command + options, cwd=api.folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    statuses = Counter(line["status"] for line in api.log() if "status" in line)
    assert max(statuses) < 500
    assert statuses[200] > 50
    assert statuses[400] > 50


def status(server, field):
    text = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", text)[1])


def memory_at_rest(server, threads):
    """In KiB. A thread keeps some of what it has freed, until it ends for lack of work."""
    wait_until(lambda: status(server, "Threads") <= threads)
    for _ in range(10):
        server.rows("SELECT 1")
        time.sleep(0.2)
    return status(server, "RssAnon")


def read_and_write(api, seconds):
    """Returns how often each account was updated."""
    deadline = time.monotonic() + seconds

    def client(seed):
        dice, counted, seen = random.Random(seed), Counter(), Counter()
        while time.monotonic() < deadline:
            table, account = f"{dice.choice(TABLES)}_t", dice.randrange(ACCOUNTS)
            if dice.random() < 0.25:
                api.rows(f"UPDATE {table} SET n = n + 1 WHERE id = ?", parameters=[account])
                counted[table, account] += 1
                seen[table] += 1
            else:
                ((rows, total),) = api.rows(f"SELECT count(*), sum(n) FROM {table}")
                assert rows == ACCOUNTS
                assert total >= seen[table]
                seen[table] = total
        return counted

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS)), Counter())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_many_clients_lose_no_update_and_leave_no_memory_behind(tmp_path, monkeypatch):
    # Or else the allocator's own reserve would hide what the server holds.
    monkeypatch.setenv("MIMALLOC_PURGE_DELAY", "0")
    # So small a cache of metadata is soon full.
    with serve(tmp_path, "", "--memory-limit", "64MB") as api:
        for using in TABLES:
            api.rows(
                f"CREATE TABLE {using}_t USING {using} AS SELECT id, 0 AS n FROM range({ACCOUNTS})"
            )
        threads, counted, memory = status(api, "Threads") + 4, Counter(), []
        for _ in range(2):
            counted += read_and_write(api, SECONDS / 2)
            print(f"{counted.total()} updates; {status(api, 'RssAnon') >> 10} MiB under load")
            memory.append(memory_at_rest(api, threads))
            print(f"{memory[-1] >> 10} MiB at rest")

        assert counted.total() > CLIENTS
        for table in (f"{using}_t" for using in TABLES):
            expected = [[account, counted[table, account]] for account in range(ACCOUNTS)]
            assert api.rows(f"SELECT id, n FROM {table} ORDER BY id") == expected
    assert memory[1] < 1.2 * memory[0]
