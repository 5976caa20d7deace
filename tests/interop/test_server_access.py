"""Tokens, roles, and the locations that SQL from the network reaches."""

import json
import re
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.rowmark import Rowmark
from harness.server import ROLES, serve

ERASE = "CALL system.erase('t', 'id = 9', reason => 'r', requested_by => 'w')"
APPLY = "CALL system.apply('t', 'warehouse/inbox/events.csv', 'id', 'v'"
STATEMENTS = {
    "read": [
        "SELECT * FROM t",
        "SELECT * FROM t.health",
        "EXPLAIN DELETE FROM t",
        "EXPLAIN ANALYZE SELECT * FROM t",
        "SHOW TABLES",
        "DESCRIBE HISTORY t",
        "USE default",
        "SET rowmark.retention_check = false",
        "CREATE TEMP VIEW v AS SELECT 1; DROP VIEW v",
        "CALL system.health('t')",
        "CALL system.erasures('t')",
        "CALL system.audit('t')",
        "CALL system.create_changelog_view('t')",
        "CALL system.maintain('t', dry_run => true)",
    ],
    "write": [
        "INSERT INTO t VALUES (20, 1)",
        "WITH s AS (SELECT 21, 1) INSERT INTO t SELECT * FROM s",
        "UPDATE t SET v = 2",
        "DELETE FROM t WHERE id = 1",
        "EXPLAIN ANALYZE DELETE FROM t WHERE id = 2",
        "MERGE INTO t USING t s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
        "CREATE NAMESPACE n",
        "CREATE TABLE d USING delta LOCATION 'warehouse/d' AS SELECT 1 AS id",
        "CREATE TABLE n.u (id INT) TBLPROPERTIES ('gc.enabled' = 'false')",
        "ALTER TABLE n.u ADD COLUMN v INT",
        "ALTER TABLE n.u RENAME TO n.w",
        "TRUNCATE TABLE n.w",
        "CREATE OR REPLACE TABLE n.x (id INT)",
        "DROP TABLE n.x",
        "CREATE TABLE IF NOT EXISTS d USING delta LOCATION 'warehouse/d' AS SELECT 1 AS id",
        "ALTER TABLE t CREATE TAG g",
        "ALTER TABLE t CREATE BRANCH b",
        "RESTORE t TO VERSION AS OF 'g'",
        "OPTIMIZE t",
        "REORG TABLE t APPLY (PURGE)",
        "CALL system.rewrite_manifests('t')",
        "CALL system.dedupe('t', 'id')",
        "CALL system.health('t', probe => true)",
        f"{APPLY})",
    ],
    "admin": [
        "ALTER TABLE t REPLACE TAG g",
        "ALTER TABLE t DROP TAG g",
        "ALTER TABLE t REPLACE BRANCH b",
        "ALTER TABLE t DROP BRANCH b",
        "ALTER TABLE t REPLACE BRANCH main WITH SNAPSHOT RETENTION 1 SNAPSHOTS",
        "ALTER TABLE t SET TBLPROPERTIES ('rowmark.maintenance.erasure-lead' = '9d')",
        "ALTER TABLE d SET TBLPROPERTIES ('rowmark.erasure.require-approval' = 'true')",
        "RESTORE d TO VERSION AS OF 0",
        "ALTER TABLE d SET TBLPROPERTIES ('gc.enabled' = 'false'); DROP TABLE d",
        "CREATE OR REPLACE TABLE e (id INT) USING delta LOCATION 'warehouse/d'",
        "CREATE TABLE f (id INT) LOCATION 'warehouse/inbox'",
        "ALTER TABLE f SET TBLPROPERTIES ('write.data.path' = 'warehouse/elsewhere')",
        "ALTER TABLE f UNSET TBLPROPERTIES ('write.data.path')",
        "CREATE TEMP VIEW f AS SELECT 1;"
        "CREATE OR REPLACE TABLE f (id INT) TBLPROPERTIES ('gc.enabled' = 'true')",
        ERASE,
        "CALL system.erasures('t', complete => true)",
        "CALL system.maintain('t')",
        "CALL system.expire_snapshots('t')",
        "CALL system.remove_orphan_files('t')",
        "CALL system.reset_stream('t')",
        f"{APPLY}, rejects => 'warehouse/rejects.json')",
        "VACUUM t",
        "ALTER TABLE t SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '1')",
        "CREATE OR REPLACE TABLE n.w (id INT)",
        "ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('rowmark.erasure.require-approval')",
        "DROP TABLE t PURGE",
    ],
}


def contents(folder):
    files = (it for it in folder.rglob("*") if it.is_file())
    return {
        it: it.read_bytes()
        for it in files
        if it.name not in ("log", "usage.json") and ".db" not in it.name
    }


def test_each_role_may_do_its_own_and_those_of_lower_ones(api):
    api.rows("CREATE TABLE t AS SELECT id, 1 AS v FROM range(10)")
    (api.folder / "warehouse/inbox").mkdir()
    (api.folder / "warehouse/inbox/events.csv").write_text("id,v\n30,1\n")
    for needed, statements in STATEMENTS.items():
        for sql in statements:
            before = contents(api.folder)
            for role in ROLES[: ROLES.index(needed)]:
                reply = api.with_role(role).post(sql)
                assert reply.status == 403, (role, sql, reply.body)
                assert "needs the role" in reply.error()["message"]
            assert contents(api.folder) == before, sql
            api.with_role(needed).rows(sql)
            assert needed != "read" or contents(api.folder) == before, sql


def test_a_writer_cannot_hand_the_files_of_others_to_maintenance(tmp_path):
    (tmp_path / "inbox").mkdir()
    with serve(tmp_path, f'locations = ["{tmp_path}/inbox"]') as api:
        api.rows("CREATE TABLE d USING delta LOCATION 'warehouse/d' AS SELECT 1 AS id")
        api.rows("DROP TABLE d")
        for rest in "USING delta LOCATION 'warehouse/d'", "(id INT) USING delta LOCATION 'inbox'":
            assert api.with_role("write").post(f"CREATE TABLE e {rest}").status == 403


def test_a_route_needs_the_role_of_its_statement(api):
    api.rows("CREATE TABLE t AS SELECT 1 AS id")
    erasure = {"where": "id = 1", "reason": "r", "requested_by": "w"}
    for route, body in [
        ("maintenance", {}),
        ("erasures", erasure),
        ("erasures/complete", None),
        ("erasures/x/verify", {}),
    ]:
        assert api.with_role("write").request("POST", f"tables/t/{route}", body).status == 403
    job = api.with_role("read").request("POST", "jobs?wait_ms=30000", {"sql": "DELETE FROM t"})
    assert job.json()["error"]["kind"] == "forbidden"


def test_the_audit_has_the_name_of_the_token(api):
    writer = api.with_role("write")
    assert writer.rows("CREATE TABLE t AS SELECT 1 AS id; SELECT user_name FROM t.audit") == [
        ["may-write"]
    ]
    assert writer.post("SET rowmark.audit.user = 'may-admin'").status in (400, 404)


def test_every_route_needs_a_token(api):
    paths = api.request("GET", "/openapi.json").json()["paths"]
    routes = [
        (method.upper(), re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]
    ]
    assert len(routes) > 20
    for token in None, "t-admi", "t-admin2":
        for method, path in [*routes, ("GET", "/metrics")]:
            reply = replace(api, token=token).request(method, path)
            assert (reply.status, reply.headers["www-authenticate"]) == (401, "Bearer"), path


def test_without_configured_tokens_one_is_given_or_generated(tmp_path, monkeypatch):
    with serve(tmp_path, tokens="") as api:
        token = api.process.stdout.readline().split()[1]
        assert replace(api, token=token).request("GET", "identity").json()["role"] == "admin"
        assert token not in json.dumps(api.log())
    monkeypatch.setenv("ROWMARK_TOKEN", "mine")
    with serve(tmp_path, tokens="") as api:
        assert replace(api, token=token).post("SELECT 1").status == 401
        assert replace(api, token="mine").rows("SELECT 1") == [[1]]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('tokens.a = { token = "hush", role = "root" }', "read, write or admin"),
        ('tokens.a = { token = "t-read", role = "admin" }', "also another's"),
        ('tokens.a = { token = "", role = "admin" }', "not empty"),
        ("max-row = 5", "there is no key `max-row`"),
        ("max-rows = 0", "from 1"),
    ],
)
def test_a_wrong_setting_stops_the_start(tmp_path, setting, cause):
    with pytest.raises(AssertionError, match=cause), serve(tmp_path, setting):
        pass


@pytest.fixture
def outside(tmp_path):
    """A folder beside the warehouse, whose name starts like that one's, with files and tables."""
    folder = tmp_path / "warehouse2"
    with closing(Rowmark(folder)) as rowmark:
        rowmark.sql("CREATE TABLE ice AS SELECT 1 AS id, 1 AS v")
        rowmark.sql("CREATE TABLE log USING delta AS SELECT 1 AS id, 1 AS v")
    (folder / "rows.csv").write_text("id,v\n1,1\n")
    (folder / "rows.json").write_text('{"id": 1, "v": 1}')
    pq.write_table(pa.table({"id": [1], "v": [1]}), folder / "rows.parquet")
    return folder


def statements_on(folder, outside):
    metadata = max((outside / "default/ice/metadata").glob("*.metadata.json")).relative_to(outside)
    return [
        *(f"SELECT * FROM {it}.`{folder}/rows.{it}`" for it in ("csv", "json", "parquet")),
        f"SELECT * FROM csv.`{folder}/*.csv`",
        f"SELECT * FROM csv.`{folder}/absent.csv`",
        f"SELECT * FROM iceberg.`{folder}/default/ice`",
        f"SELECT * FROM iceberg.`{folder}/{metadata}`",
        f"SELECT * FROM delta.`{folder}/default/log`.files",
        f"DELETE FROM delta.`{folder}/default/log`",
        f"VACUUM delta.`{folder}/default/log`",
        f"CREATE TEMP VIEW v USING csv OPTIONS (path '{folder}/rows.csv'); SELECT * FROM v",
        f"CREATE TABLE delta.`{folder}/new` AS SELECT 1 AS id",
        f"CREATE TABLE u LOCATION '{folder}/new' AS SELECT 1 AS id",
        f"CREATE TABLE u USING delta LOCATION '{folder}/default/log'",
        f"CREATE TABLE u TBLPROPERTIES ('write.data.path' = '{folder}/new') AS SELECT 1 AS id",
        f"ALTER TABLE t SET TBLPROPERTIES ('write.metadata.path' = '{folder}/new')",
        f"CREATE NAMESPACE n LOCATION '{folder}/new'",
        f"CALL system.register_table('u', '{folder}/{metadata}')",
        f"CALL system.apply('t', '{folder}/rows.csv', 'id', 'v')",
        f"CALL system.apply('t', 'warehouse/bad.csv', 'id', 'v', rejects => '{folder}/r.csv')",
        f"CALL system.erase('t', keys => '{folder}/rows.csv', reason => 'r', requested_by => 'w')",
    ]


def test_no_statement_reaches_a_file_outside(api, outside):
    warehouse = api.folder / "warehouse"
    api.rows("CREATE TABLE t AS SELECT 1 AS id, 1 AS v")
    (warehouse / "bad.csv").write_text("id,v\nx,1\n")
    (warehouse / "link").symlink_to(outside)
    before = contents(outside)
    spellings = [
        outside,
        f"file://{outside}",
        f"file:{outside}",
        "warehouse2",
        f"{warehouse}/../warehouse2",
        f"{warehouse}/link",
    ]
    for folder in spellings:
        for sql in statements_on(folder, outside):
            reply = api.post(f"SET rowmark.iceberg.allow_moved_paths = true; {sql}")
            assert reply.status == 403, (sql, reply.body)
    assert contents(outside) == before


def test_nothing_within_the_warehouse_leads_outside(api, outside):
    warehouse = api.folder / "warehouse"
    (warehouse / "inbox").mkdir()
    (warehouse / "inbox/rows.csv").symlink_to(outside / "rows.csv")
    (warehouse / "loose.csv").symlink_to(outside / "new.csv")
    (warehouse / "bad.csv").write_text("id,v\nx,1\n")
    metadata = max((outside / "default/ice/metadata").glob("*.metadata.json"))
    (warehouse / metadata.name).write_bytes(metadata.read_bytes())
    log = warehouse / "clone/_delta_log/00000000000000000000.json"
    log.parent.mkdir(parents=True)
    commit = (outside / "default/log/_delta_log" / log.name).read_text()
    log.write_text(commit.replace('"path":"', f'"path":"file://{outside}/default/log/'))
    api.rows("CREATE TABLE t AS SELECT 1 AS id, 1 AS v")

    for sql in [
        "SELECT * FROM csv.`warehouse/inbox`",
        "SELECT * FROM csv.`warehouse/in*/*.csv`",
        "SELECT * FROM csv.`warehouse/*/../../warehouse2/rows.csv`",
        "SELECT * FROM csv.`warehouse/.?/warehouse2/absent*`",
        "SELECT * FROM csv.`warehouse/catalog.db`",
        "CREATE TABLE u (id INT) LOCATION 'warehouse/catalog.db-journal/u'",
        "SELECT * FROM csv.`warehouse/rowmark.toml`",
        "SELECT * FROM csv.`warehouse/*.toml`",
        f"SELECT * FROM iceberg.`warehouse/{metadata.name}`",
        "SELECT * FROM delta.`warehouse/clone`",
        "CALL system.apply('t', 'warehouse/bad.csv', 'id', 'v', rejects => 'warehouse/loose.csv')",
    ]:
        assert api.post(sql).status == 403, sql
    assert not (outside / "new.csv").exists()


def test_a_url_needs_to_be_configured(tmp_path, outside):
    # Were a request sent after all, it would go to a closed port of this machine.
    store = """[storage.s3]
        endpoint = "http://127.0.0.1:1"
        access-key-id = "a"
        secret-access-key = "b"
        region = 'r'"""
    with serve(tmp_path, f'locations = ["../warehouse2", "s3://lake/ours"]\n{store}') as api:
        assert api.rows(f"SELECT * FROM csv.`{outside}/rows.csv`") == [[1, 1]]
        for url in (
            "s3://other/x",
            "s3a://lake/ours2/x",
            "s3://lake/ours/../x",
            "http://127.0.0.1:1/x",
        ):
            for kind in "csv", "parquet", "delta", "iceberg":
                assert api.post(f"SELECT * FROM {kind}.`{url}`").status in (400, 403), (kind, url)
