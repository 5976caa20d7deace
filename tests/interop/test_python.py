"""The Python package: statements, tables, errors, threads and interruptions."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import nbclient
import nbformat
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import rowmark
from harness.rowmark import PATIENCE_SECONDS, PROJECT

ENDLESS = "SELECT hash(id) AS id FROM range(1000000000000)"
WHY = {"reason": "asked", "requested_by": "dpo"}


@pytest.fixture(autouse=True)
def _package_for_subprocesses(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "python"))


@pytest.fixture(params=["iceberg", "delta"])
def table(con, request):
    rows = "SELECT id, 'open' AS status, 1 AS seq FROM range(4)"
    con.sql(f"CREATE TABLE `my orders` USING {request.param} AS {rows}")
    return con.table("`my orders`")


def rows(table):
    return sorted((tuple(row.values()) for row in table.read().to_pylist()), key=str)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_table_is_changed_through_its_methods(table):
    assert table.delete("id = ?", [0]).report.rows_deleted == 1
    table.update({"status": "it's ?", "seq": rowmark.Expression("seq + id")}, "id = ?", [1])
    table.update({"seq": rowmark.Expression("seq * ?"), "status": "open"}, "id = ?", [1, 3])
    table.update({"seq": rowmark.Expression("seq * :by")}, "id = :id", {"id": 2, "by": 5})
    table.append(pa.table({"seq": [9], "id": [7], "status": ["new"]}))
    assert rows(table) == [(1, "it's ?", 2), (2, "open", 5), (3, "open", 1), (7, "new", 9)]
    first = table.history().to_pylist()[-1]["version"]
    assert table.read("id < ?", [1], columns=["id"], version=first).to_pylist() == [{"id": 0}]
    with pytest.raises(TypeError):
        table.delete(None)
    with pytest.raises(rowmark.InvalidInputError):
        table.delete(f"id = 1; DROP TABLE {table.name}")


def test_an_upsert_keeps_keys_unique(table):
    for _ in range(2):
        table.upsert(pa.table({"id": [3, 4, None], "status": ["a", "b", "c"]}), key="id")
    assert rows(table)[3:] == [(3, "a", 1), (4, "b", None), (None, "c", None)]
    with pytest.raises(rowmark.InvalidInputError, match="more than one row"):
        table.upsert(pa.table({"id": [8, 8]}), key=["id"])
    with pytest.raises(rowmark.InvalidInputError, match=r"1\.5.* does not fit .* bigint"):
        table.upsert(pa.table({"id": [1.5]}), key="id")
    assert table.upsert(pa.table({"id": [1.0], "seq": [7]}), key="id").report.rows_updated == 1
    assert len(rows(table)) == 6


def test_an_upsert_finds_a_key_that_delta_stores_in_another_form(delta):
    t = delta.create("(code CHAR(5), region STRING, n INT)", "PARTITIONED BY (region)", by="spark")
    delta.spark.sql(f"INSERT INTO {t} VALUES ('ab', '', 0)")
    table = rowmark.open(t.root)
    for n, code in enumerate(["ab", "ab "], start=1):
        table.upsert(pa.table({"code": [code], "region": [""], "n": [n]}), ["code", "region"])
    t.assert_rows([("ab   ", None, 2)])
    with pytest.raises(rowmark.InvalidInputError, match="more than one row"):
        table.upsert(pa.table({"code": ["x", "x "]}), "code")


@pytest.mark.parametrize("spelt", [lambda it: str(it).upper(), lambda it: it], ids=["text", "uuid"])
def test_a_uuid_key_finds_its_row_in_any_spelling(con, spelt):
    deleted, erased, kept = (UUID(f"{digit}bcdef00" * 4) for digit in "123")
    con.sql("CREATE TABLE t (id UUID, seq INT)")
    table = con.table("t")

    def events(seq, op, *ids):
        return pa.Table.from_pylist([{"id": spelt(it), "seq": seq, "op": op} for it in ids])

    table.apply(events(1, "I", deleted, erased, kept), "id", "seq", op_column="op")
    table.apply(events(3, "D", deleted), "id", "seq", op_column="op")
    table.erase(keys=events(0, "", erased).select(["id"]), now=True, **WHY)
    with pytest.warns(rowmark.RowmarkWarning, match="1 erased keys"):
        table.apply(events(2, "U", deleted, erased, kept), "id", "seq", op_column="op")
    assert rows(table) == [(str(kept), 2)]

    table.upsert(pa.table({"id": [str(kept).upper()], "seq": [4]}), "id")
    with pytest.raises(rowmark.InvalidInputError, match="four hyphens"):
        table.upsert(pa.table({"id": [kept.hex]}), "id")
    with pytest.raises(rowmark.InvalidInputError, match="'12' is no value of the type uuid"):
        table.apply(pa.table({"id": ["12"], "seq": [5]}), "id", "seq")
    assert rows(table) == [(str(kept), 4)]


def test_an_error_names_no_temporary_file(table):
    with pytest.raises(rowmark.InvalidInputError, match=r"^<events> has no sequence"):
        table.apply(pa.table({"id": [1]}), "id", "seq")
    with pytest.raises(rowmark.InvalidInputError, match=r"^the key list <keys> has a column"):
        table.erase(keys={"ident": 1}, **WHY)
    with pytest.raises(rowmark.CheckFailedError, match="none of the keys in <keys> matches"):
        table.erase(keys={"id": 99}, **WHY)


def test_a_frame_of_events_is_applied_in_the_order_of_its_sequence(table):
    events = pa.table(
        {"id": [1, 1, 2], "status": ["b", "a", None], "seq": [3, 2, 2], "op": list("UUD")}
    )
    table.apply(events, "id", "seq", op_column="op", batch_id="first")
    with pytest.warns(rowmark.RowmarkWarning, match="applied before") as caught:
        table.apply(events, "id", "seq", op_column="op", batch_id="first")
    assert caught[0].filename == __file__
    table.apply(pa.table({"id": [2], "status": ["late"], "seq": [1]}), "id", "seq")
    assert rows(table) == [(0, "open", 1), (1, "b", 3), (3, "open", 1)]


def test_an_erasure_fails_its_check_until_it_is_complete(table):
    keys = [{"id": 1}, {"id": 2}]
    (request,) = table.erase(keys=keys, **WHY).to_pylist()
    with pytest.raises(rowmark.CheckFailedError, match="remains") as failed:
        table.verify(request["request"])
    assert "remains" in failed.value.result.to_arrow()["section"].to_pylist()
    table.erasures(complete=True)
    table.verify(request["request"], keys=pa.Table.from_pylist(keys))
    table.erase(keys={"id": 3}, now=True, **WHY)
    assert rows(table) == [(0, "open", 1)]


def test_maintenance_answers_a_failed_health_check(table):
    table.delete("id < 2")
    with pytest.raises(rowmark.CheckFailedError, match="50% dead"):
        table.health(check=True)
    assert [it["action"] for it in table.maintain().to_pylist()] == ["purge"]
    table.health(check=True)


def test_a_table_opens_by_its_path(table, tmp_path):
    (detail,) = table.connection.sql(f"DESCRIBE DETAIL {table.name}").to_pylist()
    assert rows(rowmark.open(detail["location"])) == rows(table)
    with pytest.raises(rowmark.NotFoundError, match="no Delta or Iceberg table"):
        rowmark.open(tmp_path / "absent")


def test_a_setting_keeps_its_text(table):
    table.connection.set("rowmark.audit.reason", "it's \\'; DROP")
    table.delete("id = 1")
    audit = table.connection.sql(f"SELECT reason FROM {table.name}.audit").to_pylist()
    assert audit[-1] == {"reason": "it's \\'; DROP"}


def test_each_kind_of_error_has_its_class(con, tmp_path):
    con.sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE broken AS SELECT 1 AS id")
    next((tmp_path / "lake/default/broken").rglob("*.parquet")).write_bytes(b"?" * 999)
    for sql, kind in [
        ("SELECT nope FROM t", rowmark.InvalidInputError),
        ("SELECT 1 DIV (id - 1) FROM t", rowmark.InvalidInputError),
        ("SELECT * FROM absent", rowmark.NotFoundError),
        ("CALL system.migrate('t')", rowmark.UnsupportedError),
        ("SELECT * FROM broken", rowmark.CorruptError),
    ]:
        with pytest.raises(kind):
            con.sql(sql).to_arrow()
    with pytest.raises(rowmark.Error) as raised:
        con.sql("SELECT 1,\n  idd FROM t")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.message, copy.hint) == ("there is no column `idd`", "did you mean `id`?")
    assert str(copy).splitlines()[1:3] == ["    idd FROM t", "    ^^^"]
    con.close()
    with pytest.raises(rowmark.InvalidInputError, match="closed"):
        con.sql("SELECT 1")


def test_a_result_never_gives_only_some_of_its_rows(con):
    failing = con.sql("SELECT 1 DIV (id - 50000) FROM range(100000)")
    for _ in range(2):
        with pytest.raises(rowmark.InvalidInputError):
            failing.to_arrow()

    result = con.sql("SELECT id FROM range(100000)")
    assert repr(result).endswith("(the first 20 rows)")
    assert sum(batch.to_arrow().num_rows for batch in result.batches()) == 100_000
    for again in result.to_arrow, lambda: list(result.batches()):
        with pytest.raises(rowmark.InvalidInputError, match="run the query again"):
            again()
    endless = pa.RecordBatchReader.from_stream(con.sql(ENDLESS).batches())
    assert endless.read_next_batch().num_rows > 0


def test_a_stream_that_fails_is_not_registered(con):
    def batches():
        yield pa.record_batch({"id": [1]})
        raise OSError("the line is cut")

    with pytest.raises(rowmark.InvalidInputError, match="the line is cut"):
        con.register(
            "s", pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
        )
    with pytest.raises(rowmark.NotFoundError):
        con.sql("SELECT * FROM s")


def test_threads_share_a_connection_and_lose_no_update(table):
    def work(thread):
        for _ in range(3):
            table.update({"seq": rowmark.Expression("seq + 1")}, "id = ?", [thread % 2])
        table.upsert(pa.table({"id": [10 + thread]}), "id")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert [(id_, seq) for id_, _, seq in rows(table) if seq != 1] == [
        (0, 7),
        (1, 7),
        *((id_, None) for id_ in range(10, 14)),
    ]


def test_ctrl_c_from_another_thread_cancels_a_write(tmp_path):
    is_writing = threading.Event()
    con = rowmark.connect(tmp_path, progress=lambda it: it.rows_written and is_writing.set())
    con.sql("CREATE TABLE t (id INT)")

    def press():
        is_writing.wait(PATIENCE_SECONDS)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt):
        con.sql(f"INSERT INTO t {ENDLESS}")
    assert con.sql("SELECT * FROM t").to_pylist() == []
    assert list(tmp_path.rglob("*.parquet")) == []


def test_an_exception_from_the_listener_cancels_a_query(tmp_path):
    def refuse(_):
        if is_armed:
            raise TimeoutError

    is_armed = False
    result = rowmark.connect(tmp_path, progress=refuse).sql(f"SELECT max(id) FROM ({ENDLESS})")
    is_armed = True
    with pytest.raises(TimeoutError):
        result.to_arrow()
    is_armed = False
    with pytest.raises(rowmark.CancelledError):
        result.to_arrow()


LARGE_SOURCE = """
import re, sys, pathlib, pyarrow as pa, pyarrow.compute as pc, rowmark

def batch(first):
    ids = pa.array(range(first, first + 1000))
    return pa.record_batch({"id": ids, "v": pc.binary_repeat(ids.cast("string"), 200)})

def own_memory():
    return int(re.search(r"RssAnon:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

seen = []
note = lambda _: seen.append(own_memory())
con = rowmark.connect(sys.argv[1], memory_limit="64MB", progress=note)
con.sql("CREATE TABLE t AS SELECT id, '' AS v FROM range(0, 600000, 1000)")
schema, before = batch(0).schema, own_memory()
source = pa.RecordBatchReader.from_batches(schema, map(batch, range(100000, 600000, 1000)))
report = con.table("t").upsert(source, "id").report
print(report.rows_updated, report.rows_inserted, (max(seen) - before) // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_source_of_nine_times_the_memory_limit(tmp_path):
    updated, inserted, grown_mib = map(int, python(LARGE_SOURCE, tmp_path).split())
    assert (updated, inserted) == (500, 499_500)
    assert grown_mib < 300
    lengths = rowmark.connect(tmp_path).sql("SELECT length(v) AS n FROM t").to_arrow()["n"]
    assert pc.sum(lengths).as_py() == 500_000 * 1200


def test_it_needs_no_other_library_and_survives_a_fork(tmp_path):
    code = """
import os, sys
sys.modules.update(pyarrow=None, pandas=None, polars=None, numpy=None)
import rowmark
con = rowmark.connect(sys.argv[1])
con.sql("CREATE TABLE t AS SELECT 1 AS id")
try:
    con.sql("SELECT 1").to_arrow()
except ImportError as error:
    print(error, flush=True)
if os.fork() == 0:
    try:
        con.sql("SELECT 1")
    except rowmark.InvalidInputError:
        print(rowmark.connect(sys.argv[1]).table("t").read().to_pylist(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code, tmp_path) == "this needs pyarrow: pip install pyarrow\n[{'id': 1}]\n"


def test_a_notebook_shows_progress_and_rows_as_text(tmp_path):
    code = f"""
import rowmark, signal, threading, IPython
con = rowmark.connect({str(tmp_path)!r})
threading.Timer(3, signal.raise_signal, [signal.SIGINT]).start()
try:
    con.sql("CREATE TABLE t AS {ENDLESS}")
except KeyboardInterrupt:
    pass
con.sql("SELECT '<b>' AS `<i>`")"""
    notebook, shown = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *rest):
            shown.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, *rest)

    Client(notebook, timeout=PATIENCE_SECONDS).execute()
    assert any("rows written" in text for text in shown)
    html = notebook.cells[0].outputs[-1].data["text/html"]
    assert "<th>&lt;i&gt;<br><small>string</small></th>" in html
    assert "<td>&lt;b&gt;</td>" in html


def test_the_package_has_the_command(tmp_path):
    command = [sys.executable, "-m", "rowmark", "--warehouse", tmp_path, "--output", "csv", "sql"]
    done = subprocess.run([*command, "SELECT 1 AS a; SELECT nope"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "a\n1\n")


def test_the_stub_is_true_of_the_compiled_module(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "rowmark._native", "--mypy-config-file"]
    done = subprocess.run(
        [*command, PROJECT / "pyproject.toml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
