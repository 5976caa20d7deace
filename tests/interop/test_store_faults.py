"""S3, GCS and Azure as a mock plays them: credentials expire, replies get lost, requests fail."""

import json
import re
import subprocess
import sys
import threading
import time
from collections import Counter

import deltalake
import pyarrow as pa
import pytest

from harness.mock_store import BUCKET, CONTAINER, Reply, mock_store, refusal
from harness.rowmark import RowmarkError
from harness.stores import Script

SECRET = "s3cr3t-0f-th3-t3st"
ROOTS = {
    "s3": f"s3://{BUCKET}",
    "gcs": f"gs://{BUCKET}",
    "azure": f"abfss://{CONTAINER}@account.dfs.core.windows.net",
}
FORMATS = ["delta", "iceberg"]
IDS = "SELECT id FROM t ORDER BY id"
# More than one part of an upload.
LONG_ROWS = "SELECT id, lpad(string(id), 10000, 'x') AS text FROM range(1000)"


@pytest.fixture
def store():
    with mock_store() as store:
        yield store


def connect(store, folder, cloud="s3", **more):
    options = {
        "s3": {
            "s3.endpoint": store.endpoint,
            "s3.access-key-id": "the-key-id",
            "s3.secret-access-key": f"{SECRET}-key",
            "s3.session-token": SECRET,
        },
        "gcs": {"gcs.service.host": store.endpoint, "gcs.oauth2.token": SECRET},
        "azure": {
            "adls.connection-string.account": store.endpoint,
            "adls.sas-token.account.dfs.core.windows.net": f"sv=2024&sig={SECRET}",
        },
    }
    return Script(folder, options[cloud] | more)


def create(using="delta", cloud="s3", rows="SELECT id FROM range(4)"):
    uncompressed = "TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed')"
    settings = uncompressed if using == "iceberg" else ""
    return f"CREATE TABLE t USING {using} {settings} LOCATION '{ROOTS[cloud]}/t' AS {rows}"


def delta_rs_ids(store, folder):
    store.copy_to(folder / "copy")
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(folder / "copy/t"))
    return sorted(pa.table(query.execute("SELECT id FROM t"))["id"].to_pylist())


def renewable_s3(store, folder):
    program = folder / "credentials.py"
    program.write_text(
        "import json, uuid\n"
        "keys = {'AccessKeyId': 'key-id', 'SecretAccessKey': 'secret-key'}\n"
        "print(json.dumps({'Version': 1, 'SessionToken': uuid.uuid4().hex, **keys}))\n"
    )
    (folder / ".aws").mkdir()
    (folder / ".aws/config").write_text(
        f'[profile lake]\ncredential_process = "{sys.executable}" "{program}"\n'
    )
    return {"aws_endpoint": store.endpoint, "aws_region": "us-east-1", "aws_profile": "lake"}


def renewable_gcs(store, folder):
    key = subprocess.run(["openssl", "genrsa", "2048"], capture_output=True, text=True, check=True)
    account = {"private_key": key.stdout, "private_key_id": "1", "client_email": "a@example.com"}
    (folder / "account.json").write_text(json.dumps(account))
    return {"google_base_url": store.endpoint, "google_service_account": f"{folder}/account.json"}


def renewable_azure(store, folder):
    return {
        "azure_storage_endpoint": store.endpoint,
        "azure_authority_host": store.endpoint,
        "azure_tenant_id": "tenant",
        "azure_client_id": "client",
        "azure_client_secret": SECRET,
    }


@pytest.mark.parametrize(
    ("cloud", "options", "expiry"),
    [
        ("s3", renewable_s3, refusal(400, "ExpiredToken")),
        ("gcs", renewable_gcs, refusal(401, "AuthenticationRequired")),
        ("azure", renewable_azure, refusal(401, "InvalidAuthenticationInfo")),
    ],
    ids=ROOTS,
)
def test_a_credential_that_expires_in_mid_statement_is_renewed(
    store, tmp_path, cloud, options, expiry
):
    script = Script(tmp_path, options(store, tmp_path))
    moments = [
        lambda request: request.query.keys() & {"partNumber", "blockid"},
        lambda request: request.method == "GET" and request.key.endswith(".parquet"),
        lambda request: request.is_commit,
    ]
    expired, lock = set(), threading.Lock()

    def answer(request):
        with lock:
            if moments and request.credential not in expired and moments[0](request):
                moments.pop(0)
                expired.add(request.credential)
                # A service account signs the same token within one second.
                time.sleep(1.1 if cloud == "gcs" else 0)
        return expiry if request.credential in expired else store.serve(request)

    store.answer = answer
    assert script.rows(
        create("iceberg", cloud, LONG_ROWS),
        "DELETE FROM t WHERE id % 10 = 0",
        f"CREATE TABLE d USING delta LOCATION '{ROOTS[cloud]}/d' AS SELECT id FROM t",
        "SELECT count(*), count_if(text = lpad(string(id), 10000, 'x')) FROM t JOIN d USING (id)",
    ) == [(900, 900)]
    assert len(expired) == 3
    assert not store.uploads


@pytest.mark.parametrize("using", FORMATS)
@pytest.mark.parametrize("cloud", ROOTS)
def test_a_table_lives_on_a_store_that_fails_every_fifth_request(store, tmp_path, cloud, using):
    faults = [refusal(503, "SlowDown"), Reply(0), refusal(429, ""), refusal(500, "InternalError")]
    failed = set()

    def answer(request):
        # Each only once, or the pauses would add up.
        identity = (request.method, request.key, str(request.query), request.headers["Range"])
        if len(store.requests) % 5 or identity in failed:
            return store.serve(request)
        failed.add(identity)
        if len(failed) % 2:
            store.serve(request)
        return faults[len(failed) // 2 % len(faults)]

    store.answer = answer
    script = connect(store, tmp_path, cloud)
    store.objects["t-old/orphan"] = b"x"
    script.run(create(using, cloud), "INSERT INTO t VALUES (4), (5)", "DELETE FROM t WHERE id = 1")
    store.objects["t/data/orphan"] = b"x"
    assert script.rows(
        "UPDATE t SET id = id + 10 WHERE id > 4",
        "OPTIMIZE t",
        "SET rowmark.retention_check = false",
        "VACUUM t RETAIN 0 HOURS",
        IDS,
    ) == [(0,), (2,), (3,), (4,), (15,)]
    assert len(failed) > 8
    assert len([key for key in store.objects if key.endswith((".parquet", ".bin", "orphan"))]) == 2
    if using == "delta":
        assert delta_rs_ids(store, tmp_path) == [0, 2, 3, 4, 15]
    script.run("DROP TABLE t PURGE")
    assert list(store.objects) == ["t-old/orphan"]


@pytest.mark.parametrize("cloud", ROOTS)
@pytest.mark.parametrize("retries", ["0", "3"])
def test_a_commit_whose_reply_is_lost_counts_once(store, tmp_path, cloud, retries):
    def answer(request):
        reply = store.serve(request)
        return Reply(0) if request.is_commit and reply.status == 200 else reply

    store.answer = answer
    connect(store, tmp_path, cloud, max_retries=retries).run(
        create(cloud=cloud), "UPDATE t SET id = id + 10 WHERE id > 1", "INSERT INTO t VALUES (7)"
    )
    assert delta_rs_ids(store, tmp_path) == [0, 1, 7, 12, 13]
    assert len([key for key in store.objects if "_delta_log" in key]) == 3


@pytest.mark.parametrize("cloud", ROOTS)
@pytest.mark.parametrize("fault", [None, Reply(0), refusal(409, "ConditionalRequestConflict")])
def test_a_name_that_another_writer_took_is_not_taken_for_ours(store, tmp_path, cloud, fault):
    script = connect(store, tmp_path, cloud)
    script.run(create(cloud=cloud))

    def answer(request):
        if request.is_commit:
            store.answer = store.serve
            script.run("INSERT INTO t VALUES (8)")
            return fault or store.serve(request)
        return store.serve(request)

    store.answer = answer
    script.run("INSERT INTO t VALUES (9)")
    assert delta_rs_ids(store, tmp_path) == [0, 1, 2, 3, 8, 9]


def test_a_commit_that_cannot_be_confirmed_is_unknown_and_keeps_its_files(store, tmp_path):
    script = connect(store, tmp_path, max_retries="0")
    script.run(create(), "ALTER TABLE t SET TBLPROPERTIES ('commit.retry.max-wait-ms' = '1')")

    def answer(request):
        reply = store.serve(request)
        if not request.is_commit:
            return reply
        store.answer = lambda _: refusal(503, "SlowDown")
        return Reply(0)

    store.answer = answer
    with pytest.raises(RowmarkError, match="may or may not have happened"):
        script.run("INSERT INTO t VALUES (9)")
    assert delta_rs_ids(store, tmp_path) == [0, 1, 2, 3, 9]


@pytest.mark.parametrize("cloud", ROOTS)
def test_no_delta_log_is_written_to_a_store_that_ignores_conditions(store, tmp_path, cloud):
    script = connect(store, tmp_path, cloud)
    script.run(create(cloud=cloud), "DELETE FROM t WHERE id = 0")
    probes = [it for it in store.requests if it.method == "PUT" and it.key.endswith(".tmp")]
    assert len(probes) == 2
    before = dict(store.objects)

    store.honours_conditions = False
    with pytest.raises(RowmarkError, match="does not honour conditional puts"):
        script.run("UPDATE t SET id = 9 WHERE id = 1")
    assert store.objects == before
    iceberg = f"CREATE TABLE i LOCATION '{ROOTS[cloud]}/i' AS SELECT * FROM t"
    assert script.rows(iceberg, "SELECT count(*) FROM i") == [(3,)]


@pytest.mark.parametrize("reply", [refusal(501, "NotImplemented"), refusal(412, "")])
def test_a_store_that_refuses_every_condition_fails_at_once(store, tmp_path, reply):
    store.answer = lambda it: reply if it.headers["If-None-Match"] else store.serve(it)
    with pytest.raises(RowmarkError, match=r"does not honour conditional puts|answered 412"):
        connect(store, tmp_path).run(create())
    assert store.objects == {}
    assert sum(bool(request.headers["If-None-Match"]) for request in store.requests) == 1


def test_an_upload_that_fails_is_aborted(store, tmp_path):
    def answer(request):
        is_second = request.query.get("partNumber") == "2"
        return refusal(507, "StorageFull") if is_second else store.serve(request)

    store.answer = answer
    with pytest.raises(RowmarkError, match="507 StorageFull"):
        connect(store, tmp_path, max_retries="2").run(create("iceberg", rows=LONG_ROWS))
    assert sum(request.query.get("partNumber") == "2" for request in store.requests) == 3
    assert (store.uploads, store.objects) == ({}, {})


def test_an_upload_whose_last_reply_is_lost_succeeds(store, tmp_path):
    def answer(request):
        reply = store.serve(request)
        completes = request.method == "POST" and "uploadId" in request.query
        return Reply(0) if completes and reply.status == 200 else reply

    store.answer = answer
    script = connect(store, tmp_path)
    total = "SELECT sum(length(text)) FROM t"
    assert script.rows(create("iceberg", rows=LONG_ROWS), total) == [(10_000_000,)]
    assert sum(it.method == "POST" and "uploadId" in it.query for it in store.requests) == 2


@pytest.mark.parametrize("cloud", ROOTS)
def test_no_secret_is_shown(store, tmp_path, cloud):
    script = connect(store, tmp_path, cloud, max_retries="0")
    shown = script.run(
        create(cloud=cloud),
        "SET",
        "SHOW TBLPROPERTIES t",
        "SHOW CREATE TABLE t",
        "DESCRIBE DETAIL t",
        "DESCRIBE HISTORY t",
        "EXPLAIN ANALYZE SELECT * FROM t",
    )
    assert any(SECRET in request.credential for request in store.requests)
    assert SECRET not in str(shown) + str(store.objects)

    # A clean-up reads, lists, commits and deletes.
    deletes = "DELETE" if cloud == "gcs" else "POST"
    faults = [("GET", 403), ("GET", 404), ("PUT", 500), (deletes, 403), (deletes, 0)]
    for method, status in faults:

        def answer(request, method=method, status=status):
            echo = f"{request.credential} is wrong in {request.query} {request.headers.items()}"
            is_hit = request.method == method
            return refusal(status, "Refused", echo) if is_hit else store.serve(request)

        store.answer, store.objects["t/orphan"] = answer, b"x"
        with pytest.raises(RowmarkError) as said:
            script.run("VACUUM t")
        assert SECRET not in str(said.value)
        assert status in (0, 404) or f"{status} Refused: *** is wrong" in str(said.value)


def test_a_folder_that_azure_also_has_as_a_blob_is_read_as_a_folder(store, tmp_path):
    store.objects |= {"j": b"", "j/day=1": b"", "j/day=1/a.json": b'{"id": 7}'}
    query = f"SELECT id, day FROM json.`{ROOTS['azure']}/j`"
    assert connect(store, tmp_path, "azure").rows(query) == [(7, 1)]


@pytest.mark.parametrize("using", FORMATS)
def test_requests_stay_few(store, tmp_path, using):
    script = connect(store, tmp_path)
    script.run(
        f"CREATE TABLE t USING {using} PARTITIONED BY (p) LOCATION '{ROOTS['s3']}/t'"
        " AS SELECT id, id % 40 AS p FROM range(400)"
    )

    def count(*statements):
        store.requests.clear()
        script.run(*statements)
        return Counter(request.method for request in store.requests)

    assert count("DELETE FROM t WHERE p = 3 AND id = 43").total() <= 16
    clean_up = ["SET rowmark.retention_check = false", "VACUUM t LITE RETAIN 0 HOURS"]
    script.run("DELETE FROM t WHERE p > 0")
    requests = count(*clean_up)
    assert requests["POST"] + requests["DELETE"] <= 5
    assert requests["HEAD"] == 0
    assert len([key for key in store.objects if re.search(r"p=\d+/.*parquet", key)]) == 1


def test_a_scan_waits_for_several_files_at_once(store, tmp_path):
    script = connect(store, tmp_path, cache_size="0")
    script.run(
        f"CREATE TABLE t PARTITIONED BY (p) LOCATION '{ROOTS['s3']}/t'"
        " AS SELECT id, id % 8 AS p FROM range(80)"
    )
    # Footers, and then pages.
    waiting = {is_footer: (set(), threading.Event()) for is_footer in (True, False)}
    read, waits = set(), []

    def answer(request):
        if request.key.endswith(".parquet"):
            files, has_company = waiting[request.key not in read]
            read.add(request.key)
            files.add(request.key)
            if len(files) >= 4:
                has_company.set()
            waits.append(has_company.wait(timeout=20))
        return store.serve(request)

    store.answer = answer
    assert script.rows("SELECT sum(id) FROM t") == [(sum(range(80)),)]
    assert waits == [True] * 16
