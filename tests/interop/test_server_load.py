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
from statistics import median

import pytest

from harness.server import serve

CLIENTS = 32
ACCOUNTS = 64
SECONDS = float(os.environ.get("ROWMARK_SOAK_SECONDS", "60"))
SAMPLES = 60
# They fill most of the cache, however fast the machine is.
UPDATES_TO_WARM_UP = 300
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


def resident_mib(server):
    text = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", text)[1]) >> 10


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
def test_many_clients_lose_no_update_and_memory_stays_level(tmp_path):
    # So small a cache of metadata is soon full.
    with serve(tmp_path, "", "--memory-limit", "64MB") as api, ThreadPoolExecutor(1) as pool:
        for using in TABLES:
            api.rows(
                f"CREATE TABLE {using}_t USING {using} AS SELECT id, 0 AS n FROM range({ACCOUNTS})"
            )
        counted = Counter()
        while counted.total() < UPDATES_TO_WARM_UP:
            counted += read_and_write(api, 5)
        clients, memory = pool.submit(read_and_write, api, SECONDS), []
        for _ in range(SAMPLES):
            time.sleep(SECONDS / SAMPLES)
            memory.append(resident_mib(api))
        counted += clients.result()
        print(f"{counted.total()} updates; MiB:", *memory)

        assert clients.result().total() > CLIENTS
        for table in (f"{using}_t" for using in TABLES):
            expected = [[account, counted[table, account]] for account in range(ACCOUNTS)]
            assert api.rows(f"SELECT id, n FROM {table} ORDER BY id") == expected
    # The margin is for the tables' histories, which do grow.
    quarter = SAMPLES // 4
    assert median(memory[-quarter:]) < 1.2 * median(memory[quarter : 2 * quarter])
