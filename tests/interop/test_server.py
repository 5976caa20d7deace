"""The HTTP API, through the real binary."""

import json
import signal
import time
from dataclasses import replace

import pyarrow as pa
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness.rowmark import PATIENCE_SECONDS
from harness.server import serve

ENDLESS = "SELECT max(hash(id)) FROM range(1000000000000)"
ORDERS = "CREATE TABLE orders PARTITIONED BY (p) AS SELECT id, id DIV 50 AS p FROM range(100)"


def wait_until(is_done):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(api, sql):
    reply = api.request("POST", "jobs", {"sql": sql})
    assert reply.status == 202, reply.body
    return f"jobs/{reply.json()['id']}"


def test_a_script_gives_each_result_up_to_its_error(api):
    reply = api.post(
        "CREATE TABLE t (id BIGINT, v DECIMAL(4, 2));\n"
        "INSERT INTO t VALUES (9007199254740993, 1.5); SELECT * FROM t;\n"
        "  SELECT nope FROM t; DELETE FROM t"
    )
    assert reply.status == 400
    _, insert, query = reply.json()["results"]
    assert insert["rows"] == [[1, 0, 0, 1]]
    assert query["columns"] == [
        {"name": "id", "type": "bigint"},
        {"name": "v", "type": "decimal(4,2)"},
    ]
    assert (query["rows"], query["line"]) == ([[9007199254740993, "1.50"]], 2)
    assert query["elapsed_ms"] > 0
    assert reply.error()["place"] == {"line": 3, "column": 10, "length": 4}
    assert api.rows("SELECT count(*) FROM t") == [[1]]


def test_parameters_stay_values(api):
    values = ["'); DROP TABLE t; --\\", "?", -(2**63), -0.5, 1e300, None, True, [1, 2]]
    assert api.rows(f"SELECT '?', {', '.join('?' * len(values))}", parameters=values) == [
        ["?", *values]
    ]
    script = """CREATE TABLE t (s STRUCT<a:INT>, v STRING);
        INSERT INTO t VALUES (NULL, :a); SELECT v, 1-:n FROM t"""
    assert api.rows(script, parameters={"a": ":n", "n": -1}) == [[":n", 2]]

    for sql, parameters, cause in [
        ("SELECT ?, ?", [1], "no value"),
        ("SELECT ?", [1, 2], "2 values"),
        ("SELECT :a", {"b": 1}, "`:a`"),
        ("SELECT ?; SELECT ?", [1, 2], "only by name"),
        ("SELECT ?", [2**64], "lost digits"),
        (f"SELECT {':a, ' * 1000}1", {"a": "x" * 1_000_000}, "markers are more than"),
        ("SELECT * FROM ?", ["t"], "found a string"),
        ("ALTER TABLE t ALTER COLUMN v SET DEFAULT ?", ["x"], "takes no parameters"),
    ]:
        reply = api.post(sql, parameters=parameters)
        assert reply.status in (400, 404), sql
        assert cause in reply.error()["message"]


def test_arrow_has_a_stream_for_each_statement_and_no_other_rows(api):
    api.rows("CREATE TABLE t AS SELECT id, concat('a rather long text ', id) AS v FROM range(10)")
    script = (
        "DELETE FROM t WHERE id = 7; SELECT v, array(v) AS a FROM t WHERE id % 2 = 1 AND id > 4"
    )
    reply = api.request(
        "POST", "sql", {"sql": script}, Accept="application/vnd.apache.arrow.stream"
    )
    source = pa.BufferReader(reply.body)
    delete, query = (pa.ipc.open_stream(source).read_all() for _ in range(2))
    assert delete["num_deleted_rows"].to_pylist() == [1]
    assert query["v"].to_pylist() == ["a rather long text 5", "a rather long text 9"]
    assert float(query.schema.metadata[b"rowmark.elapsed_ms"]) > 0
    assert source.read() == b""
    assert b"text 7" not in reply.body


def test_a_session_keeps_its_state_for_its_token_alone(api):
    session = api.request("POST", "sessions").json()["id"]
    api.rows("CREATE TEMP VIEW v AS SELECT 1; SET TIME ZONE '+02:00'", session=session)
    assert api.rows("SELECT *, current_timezone() FROM v", session=session) == [[1, "+02:00"]]
    assert api.post("SELECT * FROM v").status == 404
    assert api.with_role("write").post("SELECT 1", session=session).status == 404
    assert api.request("DELETE", f"sessions/{session}").status == 204
    assert api.post("SELECT 1", session=session).status == 404


def test_a_job_shows_progress_and_can_be_cancelled(api):
    job = start(
        api, "CREATE TABLE t (id BIGINT); INSERT INTO t SELECT hash(id) FROM range(1000000000000)"
    )
    wait_until(lambda: api.request("GET", job).json()["progress"]["rows_written"] > 0)
    assert api.with_role("write").request("DELETE", job).status == 404
    ended = api.request("DELETE", job).json()
    assert (ended["state"], len(ended["results"])) == ("cancelled", 1)

    done = api.request("GET", start(api, "SELECT count(*) FROM t") + "?wait_ms=30000").json()
    assert (done["state"], done["results"][0]["rows"]) == ("succeeded", [[0]])


def test_the_routes_of_a_table(api):
    api.rows(f"{ORDERS}; DELETE FROM orders WHERE id < 20")
    assert {"catalog": "local"} in api.request("GET", "catalogs").json()["rows"]
    assert api.request("GET", "namespaces?within=local").json()["rows"] == [
        {"namespace": "default"}
    ]
    assert (
        api.request("GET", "tables?within=local.default").json()["rows"][0]["tableName"] == "orders"
    )

    def get(route, method="GET"):
        return api.records("local.default.orders", route, method)

    assert get("")[0]["numFiles"] == 2
    assert [column["col_name"] for column in get("/columns")] == ["id", "p"]
    assert sorted(file["dead_rows"] for file in get("/files")) == [0, 20]
    assert get(f"/files?version={get('/history')[-1]['version']}")[0]["deletes"] == []
    assert get("/delete-files")[0]["record_count"] == 20
    assert get("/audit?limit=1")[0]["user_name"] == "may-admin"
    assert max(it["delete_density"] for it in get("/health/partitions")) == 0.4
    assert "scan_ms" in {line["metric"] for line in get("/health/probe", "POST")}
    for method, no_table in [("GET", "local"), ("POST", "default")]:
        assert api.request(method, f"tables/{no_table}/maintenance").status == 404
    assert [(it["action"], it["status"]) for it in get("/maintenance")] == [("purge", "planned")]
    assert [it["status"] for it in get("/maintenance", "POST")] == ["done"]
    assert {it["metric"]: it["value"] for it in get("/health")}["dead_rows"] == 0
    assert api.request("GET", "tables/orders%3B%20DROP%20TABLE%20orders").status == 400


def test_the_routes_of_an_erasure(api):
    api.rows(ORDERS)
    request = {"where": "id = 7", "reason": "asked", "requested_by": "dpo"}
    (made,) = api.records("orders", "/erasures", "POST", request)
    route = f"/erasures/{made['request']}"
    assert "remains" in api.request("POST", f"tables/orders{route}/verify").json()["failure"]
    assert api.request("GET", f"tables/orders{route}/report").status == 404
    assert api.records("orders", "/erasures/complete", "POST")[0]["state"] == "verified"
    assert api.records("orders", f"{route}/report")[0]["item"] == "passed"
    assert (
        api.records("orders", f"{route}/verify", "POST", {"where": "id = 7"})[0]["item"] == "passed"
    )


def test_scans_are_remembered_without_their_values(api):
    api.rows(ORDERS)
    for value in range(73570, 73575):
        api.rows(f"SELECT sum(p) FROM orders WHERE id < {value}")
    scans = [it for it in api.records("orders", "/health/history") if it["kind"] == "scan"]
    assert [(it["filtered_columns"], it["shape"]) for it in scans] == [
        (["id"], scans[0]["shape"])
    ] * 5
    (history,) = api.folder.rglob("usage.json")
    assert "< 7357" not in history.read_text() + json.dumps(api.log())


def test_metrics_and_logs_tell_of_requests(api):
    api.rows(ORDERS)
    api.post("SELECT nope")
    families = text_string_to_metric_families(api.request("GET", "/metrics").body.decode())
    samples = {
        (it.name, *it.labels.values()): it.value for family in families for it in family.samples
    }
    assert samples["rowmark_rows_changed_total", "inserted"] == 100
    assert samples["rowmark_statements_total", "invalid_input"] == 1
    assert samples["rowmark_http_requests_total", "/api/v1/sql", "200"] == 1
    assert (
        api.log()[0].items()
        >= {"route": "/api/v1/sql", "status": 200, "token": "may-admin"}.items()
    )
    assert replace(api, token=None).request("GET", "/healthz").status == 200


def test_the_server_maintains_its_tables(tmp_path):
    with serve(tmp_path, "", "--maintain") as api:
        wait_until(lambda: "no table to maintain" in (tmp_path / "log").read_text())
    with serve(tmp_path) as api:
        api.rows(f"{ORDERS}; DELETE FROM orders WHERE id < 20")
    with serve(tmp_path, "", "--maintain") as api:
        wait_until(lambda: api.rows("SELECT sum(dead_rows) FROM orders.health") == [[0]])
        assert api.records("orders", "/audit")[0]["user_name"] == "rowmark serve"


def test_a_stop_lets_a_running_write_commit(tmp_path):
    with serve(tmp_path) as api:
        start(api, "CREATE TABLE t AS SELECT hash(id) AS h FROM range(1000000)")
        api.process.send_signal(signal.SIGTERM)
        assert api.process.wait(PATIENCE_SECONDS) == 0
    with serve(tmp_path) as api:
        assert api.rows("SELECT count(*) FROM t") == [[1_000_000]]


@pytest.mark.parametrize(
    ("setting", "sql", "status", "kind"),
    [
        ("max-body-bytes = 200", f"SELECT '{'x' * 200}'", 413, "body_too_large"),
        ("max-rows = 10", "SELECT * FROM range(11)", 422, "result_too_large"),
        (
            "max-result-bytes = 1000",
            "SELECT repeat('x', 101) FROM range(10)",
            422,
            "result_too_large",
        ),
        ('max-time = "500ms"', ENDLESS, 422, "timed_out"),
    ],
)
def test_a_limit_is_named_when_it_refuses(tmp_path, setting, sql, status, kind):
    with serve(tmp_path, setting) as api:
        reply = api.post(sql)
        assert (reply.status, reply.error()["kind"]) == (status, kind)
        assert setting.split()[0] in reply.error()["hint"]
        assert len(api.rows("SELECT * FROM range(10)")) == 10


def test_a_result_is_cut_short_only_on_request(tmp_path):
    with serve(tmp_path, "max-rows = 10") as api:
        for asked, rows in (3, 3), (1000, 10):
            (result,) = api.post("SELECT * FROM range(1000000000000)", max_rows=asked).json()[
                "results"
            ]
            assert (len(result["rows"]), result["is_truncated"]) == (rows, True)


def test_the_results_of_a_script_share_the_limit_on_bytes(tmp_path):
    with serve(tmp_path, "max-result-bytes = 100000") as api:
        reply = api.post("SELECT repeat('x', 10000) FROM range(300);" * 20, max_rows=1000)
        assert [it["is_truncated"] for it in reply.json()["results"]] == [True] * 20
        assert 100_000 < len(reply.body) < 130_000
        reply = api.post("SELECT repeat('x', 1000000)", max_rows=1)
        assert reply.error()["kind"] == "result_too_large"


def test_a_path_that_cannot_be_one_is_the_callers_fault(api):
    (api.folder / "warehouse/a.csv").write_text("a")
    for path in "a.csv/t", "x" * 300, "nul\0":
        for kind in "csv", "parquet", "delta", "iceberg":
            assert api.post(f"SELECT * FROM {kind}.`warehouse/{path}`").status < 500, (kind, path)


def test_statements_and_the_time_of_jobs_are_limited(tmp_path):
    with serve(tmp_path, 'max-statements = 1\nmax-job-time = "2s"') as api:
        job = start(api, ENDLESS)
        reply = api.post("SELECT 1")
        assert (reply.status, reply.headers["retry-after"]) == (429, "1")
        assert api.request("GET", f"{job}?wait_ms=30000").json()["error"]["kind"] == "timed_out"
        assert api.rows("SELECT 1") == [[1]]
