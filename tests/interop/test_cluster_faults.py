"""Parts of a cluster that die, are missing, or do not fit together."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cluster import start
from harness.driver import EVERYTHING, begin, driver, launch, two_executors, wait_until
from harness.rowmark import PATIENCE_SECONDS, Rowmark, RowmarkError, binary
from harness.stores import RealS3, Script
from process import HOST, free_port

DIGEST = "SELECT count(*) AS c, sum(crc32(concat_ws(',', id, n, v))) AS s FROM {}"
ROWS = "SELECT id, id * 7919 % 1000 AS n, md5(string(id)) AS v FROM range(150000)"
MERGE = """MERGE INTO {} t USING (SELECT id * 2 AS id, -1L AS n, 'new' AS v FROM range(100000)) s
    ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n WHEN NOT MATCHED THEN INSERT *"""
ERASE = "CALL system.erase('t', 'id = 1', reason => 'asked', requested_by => 'dpo', now => true)"
UPDATE = "UPDATE {} SET v = sha2(sha2(v, 512), 256)"
SORT = """CALL system.rewrite_data_files('{}', strategy => 'sort', sort_order => 'n',
    options => map('rewrite-all', 'true', 'target-file-size-bytes', '1000000'))"""
PACK = """CALL system.rewrite_data_files('{}',
    options => map('rewrite-all', 'true', 'target-file-size-bytes', '1000000'))"""

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs a mount namespace")


@pytest.fixture
def cluster(tmp_path):
    with two_executors(tmp_path / "cluster") as started:
        yield started


@pytest.fixture
def local(tmp_path):
    with closing(Rowmark(tmp_path)) as connection:
        yield connection


def before_and_after(local, using, statement):
    """Makes the table `t`, and runs the statement on a twin of it, without a cluster."""
    for table in "t", "twin":
        local.sql(f"CREATE TABLE {table} USING {using} AS {ROWS}")
        local.sql(f"DELETE FROM {table} WHERE id % 9 = 0")
    local.sql(statement.format("twin"))
    return local.sql(DIGEST.format("t")), local.sql(DIGEST.format("twin"))


def run(warehouse, sql, *flags):
    command = [binary(), "--warehouse", str(warehouse), *flags, "sql", f"{EVERYTHING}; {sql}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


def versions(local):
    return len(local.sql("DESCRIBE HISTORY t"))


@pytest.mark.parametrize(
    ("using", "statement"),
    [("iceberg", MERGE), ("delta", MERGE), ("iceberg", SORT), ("delta", PACK)],
    ids=["merge-iceberg", "merge-delta", "sort", "pack"],
)
def test_a_killed_executor_changes_nothing_in_the_result(
    cluster, local, tmp_path, using, statement
):
    _, expected = before_and_after(local, using, statement)
    commits = versions(local)
    process = launch(tmp_path, cluster, statement.format("t"))
    # The job that writes has begun.
    wait_until(lambda: list(tmp_path.glob("default/t/**/*.staged")))
    cluster.executors[0].kill()
    assert process.poll() is None
    assert process.wait(PATIENCE_SECONDS) == 0, process.communicate()
    assert local.sql(DIGEST.format("t")) == expected
    assert versions(local) == commits + 1


def test_an_executor_that_only_seems_lost_doubles_no_row(cluster, local, tmp_path):
    _, expected = before_and_after(local, "iceberg", UPDATE)
    process = launch(tmp_path, cluster, UPDATE.format("t"))
    tasks = cluster.tasks()
    cluster.executors[0].send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: cluster.tasks()[1] > tasks[1])
    finally:
        cluster.executors[0].send_signal(signal.SIGCONT)
    assert process.wait(PATIENCE_SECONDS) == 0, process.communicate()
    assert local.sql(DIGEST.format("t")) == expected


def test_an_executor_that_dies_with_rows_for_the_driver_costs_a_second_job(
    cluster, local, tmp_path
):
    local.sql(f"CREATE TABLE t AS {ROWS}")
    local.sql("CREATE TABLE copy AS SELECT * FROM t LIMIT 0")
    merge = "MERGE INTO copy USING t ON copy.id = t.id WHEN NOT MATCHED THEN INSERT *"
    first, second = cluster.executors
    second.send_signal(signal.SIGSTOP)
    try:
        process = begin(tmp_path, cluster, merge)
        wait_until(lambda: list(cluster.folder.glob("rowmark-executor-*/**/*.arrow")))
        time.sleep(1)
        first.kill()
    finally:
        second.send_signal(signal.SIGCONT)
    assert process.wait(PATIENCE_SECONDS) == 0, process.communicate()
    assert local.sql(DIGEST.format("copy")) == local.sql(DIGEST.format("t"))


def test_a_killed_scheduler_leaves_the_old_state(cluster, local, tmp_path):
    old, _ = before_and_after(local, "delta", UPDATE)
    process = launch(tmp_path, cluster, UPDATE.format("t"))
    cluster.scheduler.kill()
    assert "scheduler" in process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode == 1
    assert local.sql(DIGEST.format("t")) == old
    assert not list(tmp_path.rglob("*.staged"))
    assert [executor.wait(PATIENCE_SECONDS) for executor in cluster.executors] == [1, 1]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["cancelled", "killed"])
def test_the_job_ends_with_its_driver(cluster, local, tmp_path, how):
    old, _ = before_and_after(local, "iceberg", UPDATE)
    process = launch(tmp_path, cluster, UPDATE.format("t"))
    # The tasks cannot end now, so only cancelling ends the job.
    for executor in cluster.executors:
        executor.send_signal(signal.SIGSTOP)
    try:
        assert cluster.status()["running_jobs"] == 1
        process.send_signal(how)
        process.communicate(timeout=PATIENCE_SECONDS)
        wait_until(lambda: cluster.status()["running_jobs"] == 0)
        assert cluster.status()["executors"] == 2
    finally:
        for executor in cluster.executors:
            executor.send_signal(signal.SIGCONT)
    assert local.sql(DIGEST.format("t")) == old
    assert bool(list(tmp_path.rglob("*.staged"))) == (how == signal.SIGKILL)


def test_rows_that_a_killed_driver_staged_keep_an_erasure_open(cluster, local, tmp_path):
    local.sql("CREATE TABLE t AS SELECT 1L AS id, 1L AS n, 'one' AS v")
    for executor in cluster.executors:
        executor.send_signal(signal.SIGSTOP)
    try:
        process = begin(tmp_path, cluster, f"INSERT INTO t {ROWS}")
        wait_until(lambda: cluster.status()["running_jobs"])
        process.kill()
        process.communicate()
    finally:
        for executor in cluster.executors:
            executor.kill()
    erased = run(tmp_path, ERASE)
    assert (erased.returncode, ".rowmark.staged" in erased.stderr) == (1, True)


def test_no_rows_stay_on_an_executor(cluster, local, tmp_path):
    local.sql(f"CREATE TABLE t AS {ROWS}")
    with closing(driver(tmp_path, cluster)) as remote:
        assert len(remote.sql("SELECT n, max(v) FROM t GROUP BY n")) == 1000
        folders = list(cluster.folder.glob("rowmark-executor-*"))
        assert len(folders) == 2
        wait_until(lambda: not any(files for it in folders for *_, files in os.walk(it)))


def refusal(tmp_path, url):
    with closing(Rowmark(tmp_path, "--cluster", url, set_up=EVERYTHING)) as remote:
        with pytest.raises(RowmarkError) as failure:
            remote.sql("CREATE TABLE t AS SELECT 1 AS id")
        assert remote.sql("SHOW TABLES") == []
    return str(failure.value)


def test_an_unreachable_scheduler(tmp_path):
    url = f"http://{HOST}:{free_port()}"
    assert f"cannot reach the scheduler at {url}" in refusal(tmp_path, url)


def test_a_cluster_without_executors(tmp_path):
    with start(binary(), tmp_path / "cluster") as cluster:
        assert f"{cluster.url} has no executor" in refusal(tmp_path, cluster.url)


def test_a_scheduler_of_another_version(tmp_path):
    class Later(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"version": "99.0.0"}).encode())

    with HTTPServer((HOST, 0), Later) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{HOST}:{server.server_port}"
        assert "is rowmark 99.0.0, and this is" in refusal(tmp_path, url)
        command = [binary(), "cluster", "executor", "--scheduler", url]
        executor = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        server.shutdown()
    assert executor.returncode == 1
    assert "is rowmark 99.0.0" in executor.stderr


def test_executors_use_their_own_storage_and_never_see_the_drivers_keys(tmp_path):
    s3 = RealS3()
    create = f"CREATE TABLE t LOCATION '{s3.url}/t' AS SELECT id FROM range(10)"
    wrong = s3.variables | {"AWS_SECRET_ACCESS_KEY": "not-the-right-key"}
    with two_executors(tmp_path / "blind", wrong) as cluster:
        script = Script(tmp_path, s3.properties, config=f"cluster = '{cluster.url}'")
        with pytest.raises(RowmarkError, match="on an executor") as failure:
            script.run(EVERYTHING, create)
    with two_executors(tmp_path / "seeing", s3.variables) as cluster:
        script = Script(tmp_path, s3.properties, config=f"cluster = '{cluster.url}'")
        plan = script.rows(EVERYTHING, create, "EXPLAIN DELETE FROM t WHERE id = 1")
        assert script.rows(EVERYTHING, "SELECT sum(id) FROM t") == [(45,)]
    texts = [str(failure.value), str(plan), *(log.read_text() for log in tmp_path.glob("*/*.log"))]
    for secret in s3.properties["s3.secret-access-key"], "not-the-right-key":
        assert not any(secret in text for text in texts)


@pytest.fixture
def blind(tmp_path):
    """The flags for a cluster whose executor has another disk at the place of `lake`."""
    (tmp_path / "lake").mkdir()
    hide = ["sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', str(tmp_path / "lake")]
    with start(binary(), tmp_path / "cluster") as cluster:
        cluster.add_executor({}, ["unshare", "--user", "--map-root-user", "--mount", *hide])
        yield "--cluster", cluster.url


@needs_linux
def test_an_executor_with_another_disk_at_the_same_path_writes_nothing(blind, tmp_path):
    created = run(tmp_path / "lake", "CREATE TABLE t AS SELECT 1 AS id", *blind)
    assert "on an executor: what the driver writes to" in created.stderr
    assert run(tmp_path / "lake", "SELECT * FROM t").returncode == 1


@needs_linux
def test_a_file_that_executors_cannot_see_is_not_taken_as_erased(blind, tmp_path):
    run(tmp_path / "lake", "CREATE TABLE t AS SELECT 1 AS id; DELETE FROM t").check_returncode()
    erased = run(tmp_path / "lake", ERASE, *blind)
    assert (erased.returncode, "on an executor" in erased.stderr) == (1, True)
