"""What two executors write, other engines read; and it is what Spark would have written."""

import itertools
import json
import re
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pytest

import rowmark as package
from harness.driver import EVERYTHING, driver, two_executors
from harness.row_delta import delete_equal
from harness.rowmark import Rowmark, RowmarkError
from harness.scanner import places_with
from harness.server import serve
from test_expressions import FILES, VIEWS, Evaluator, is_query, lines

COLUMNS = "(id BIGINT, n INT, v STRING)"
# Enough bytes for a scan to be divided, in one file.
ROWS = "SELECT id, int(id * 7919 % 1000) AS n, md5(string(id)) AS v FROM range(50000)"
STATEMENTS = [
    f"INSERT INTO {{t}} {ROWS}",
    "DELETE FROM {t} WHERE id % 10 = 3",
    "UPDATE {t} SET n = -n, v = upper(v) WHERE n < 100",
    "INSERT INTO {t} SELECT id + 100000, n, v FROM {t} WHERE id % 4 = 0",
    """MERGE INTO {t} t
        USING (SELECT id * 3 AS id, 5 AS n, sha1(string(id)) AS v FROM range(20000)) s
        ON t.id = s.id WHEN MATCHED AND t.n > 900 THEN DELETE WHEN MATCHED THEN UPDATE SET *
        WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE AND t.n = 500 THEN DELETE""",
]
DIGEST = "SELECT count(*) AS c, sum(crc32(concat_ws(',', id, n, v))) AS s FROM {}"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with two_executors(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def remote(cluster, warehouse, pyiceberg):
    with closing(driver(warehouse, cluster)) as connection:
        yield connection


def on_both(cluster, connection, statement):
    before = cluster.tasks()
    rows = connection.sql(statement)
    assert all(map(int.__gt__, cluster.tasks(), before)), f"an executor had no part in {statement}"
    return rows


def plan(connection, statement):
    return connection.sql(f"EXPLAIN {statement}")[0]["plan"]


def check_against_spark(cluster, remote, spark, twins):
    for statement in STATEMENTS:
        spark.sql(statement.format(t=twins.sparks))
        assert "Runs on the cluster" in plan(remote, statement.format(t=twins.ours))
        on_both(cluster, remote, statement.format(t=twins.ours))
    expected = spark.sql(DIGEST.format(twins.sparks))
    assert spark.sql(DIGEST.format(twins.ours)) == expected
    assert on_both(cluster, remote, DIGEST.format(twins.ours)) == expected
    for chore in "REORG TABLE {} APPLY (PURGE)", "OPTIMIZE {} ZORDER BY (n, id)":
        remote.sql(chore.format(twins.ours))
        assert spark.sql(DIGEST.format(twins.ours)) == expected
    twins.assert_same_rows()


@pytest.mark.parametrize(
    ("version", "mode"), [(3, "merge-on-read"), (2, "merge-on-read"), (3, "copy-on-write")]
)
def test_iceberg(cluster, remote, lake, version, mode):
    twins = replace(lake, rowmark=remote).twins(COLUMNS, version=version, mode=mode)
    check_against_spark(cluster, remote, lake.spark, twins)


def test_delta(cluster, remote, delta, delta_spark, vectors):
    feed = {"delta.enableChangeDataFeed": "true"}
    twins = replace(delta, rowmark=remote).twins(COLUMNS, vectors=vectors, properties=feed)
    check_against_spark(cluster, remote, delta_spark, twins)


def test_a_file_that_two_tasks_mark_ends_with_one_vector(cluster, remote, lake):
    table = lake.create(COLUMNS, properties={"write.parquet.row-group-size-bytes": 100_000})
    lake.rowmark.sql(f"INSERT INTO {table} {ROWS}")
    for residue in 1, 2:
        on_both(cluster, remote, f"DELETE FROM {table} WHERE id % 10 = {residue}")
    assert remote.sql(f"SELECT record_count FROM {table}.delete_files") == [
        {"record_count": 10_000}
    ]


def test_equality_deletes_reach_the_executors(cluster, remote, lake):
    table = lake.create(COLUMNS, version=2)
    lake.rowmark.sql(f"INSERT INTO {table} {ROWS}")
    delete_equal(table, id=list(range(0, 50000, 5)))
    lake.rowmark.sql(f"DELETE FROM {table} WHERE id % 5 = 1")
    expected = lake.spark.sql(DIGEST.format(table))
    assert expected[0]["c"] == 30_000
    assert on_both(cluster, remote, DIGEST.format(table)) == expected
    on_both(cluster, remote, f"REORG TABLE {table} APPLY (PURGE)")
    assert lake.spark.sql(DIGEST.format(table)) == expected


@pytest.mark.parametrize(
    "how", ["strategy => 'sort', sort_order => 'n DESC, id'", "strategy => 'binpack'"]
)
def test_one_group_is_compacted_by_both_executors(cluster, remote, lake, how):
    table = lake.create(COLUMNS, properties={"write.parquet.row-group-size-bytes": 100_000})
    lake.rowmark.sql(f"INSERT INTO {table} {ROWS}")
    lake.rowmark.sql(f"DELETE FROM {table} WHERE id % 10 = 1")
    expected, lineage = lake.spark.sql(DIGEST.format(table)), table.lineage("spark", "n = 7")
    options = "map('rewrite-all', 'true', 'target-file-size-bytes', '300000')"
    on_both(
        cluster, remote, f"CALL system.rewrite_data_files('{table}', {how}, options => {options})"
    )
    assert lake.spark.sql(DIGEST.format(table)) == expected
    assert table.lineage("spark", "n = 7") == lineage
    key = "id" if "binpack" in how else "-n * 100000L + id"
    ranges = remote.sql(
        f"SELECT min({key}) AS a, max({key}) AS z FROM {table} GROUP BY _file ORDER BY a"
    )
    assert len(ranges) > 2
    assert all(left["z"] < right["a"] for left, right in itertools.pairwise(ranges))


def test_a_local_file_is_staged_and_removed(cluster, remote, lake, warehouse, tmp_path):
    table = lake.create(COLUMNS)
    lake.duckdb.sql(
        "COPY (SELECT range AS id, 1 AS n, md5(range::TEXT) AS v FROM range(50000))"
        f" TO '{tmp_path}/s.parquet'"
    )
    on_both(cluster, remote, f"INSERT INTO {table} SELECT * FROM parquet.`{tmp_path}/s.parquet`")
    assert lake.spark.sql(f"SELECT sum(id) AS s FROM {table} WHERE v = md5(string(id))") == [
        {"s": sum(range(50000))}
    ]
    assert not list(warehouse.rglob("*.staged"))
    join = f"SELECT count(*) AS c FROM {table} JOIN parquet.`{tmp_path}/s.parquet` USING (id)"
    assert "Runs on the driver, with scans on the cluster" in plan(remote, join)
    assert remote.sql(join) == [{"c": 50000}]


def test_small_statements_stay_on_the_driver(cluster, lake, warehouse):
    table = lake.create(COLUMNS)
    before = cluster.tasks()
    with closing(Rowmark(warehouse, "--cluster", cluster.url)) as connection:
        connection.sql(f"INSERT INTO {table} {ROWS}")
        delete = f"DELETE FROM {table} WHERE n = 1"
        assert "Runs on the driver\n" in plan(connection, delete)
        assert connection.sql(delete)[0]["num_deleted_rows"] == 50
        assert cluster.tasks() == before
        connection.sql("RESET")
        connection.sql("SET rowmark.cluster.min_bytes = 500000")
        assert f"Runs on the cluster at {cluster.url}" in plan(connection, delete)


@pytest.mark.parametrize("using", ["iceberg", "delta"])
def test_a_stream_is_applied_and_a_person_erased(cluster, tmp_path, using):
    (tmp_path / "events.json").write_text(
        "\n".join(
            json.dumps({"id": id, "n": 2000, "v": "new", "op": "UD"[id % 2]}) for id in range(100)
        )
    )
    with closing(driver(tmp_path / "lake", cluster)) as remote:
        remote.sql(f"CREATE TABLE t USING {using} AS {ROWS}")
        remote.sql("UPDATE t SET v = 'ada@example.org' WHERE id = 777")
        apply = f"CALL system.apply('t', '{tmp_path}/events.json',"
        apply += " key => 'id', sequence => 'n', op_column => 'op')"
        on_both(cluster, remote, apply)
        assert places_with("ada@example.org", tmp_path / "lake")
        erase = "where => \"v = 'ada@example.org'\","
        erase += " reason => 'asked', requested_by => 'dpo', now => true"
        (request,) = on_both(cluster, remote, f"CALL system.erase('t', {erase})")
        assert request["state"] == "verified"
        assert remote.sql("SELECT count(*) AS c, count_if(v = 'new') AS n FROM t") == [
            {"c": 49949, "n": 50}
        ]
    assert not places_with("ada@example.org", tmp_path / "lake")
    assert not any("ada@example.org" in log.read_text() for log in cluster.folder.glob("*.log"))


def test_all_tasks_get_the_same_value_of_a_subquery(cluster, remote, lake):
    table = lake.create(COLUMNS, properties={"write.parquet.row-group-size-bytes": 100_000})
    lake.rowmark.sql(f"INSERT INTO {table} {ROWS}")
    on_both(cluster, remote, f"UPDATE {table} SET v = (SELECT uuid())")
    assert lake.rowmark.sql(f"SELECT count(DISTINCT v) AS c FROM {table}") == [{"c": 1}]


def test_the_error_of_a_task_arrives_whole(remote, lake):
    table = lake.create(COLUMNS)
    lake.rowmark.sql(f"INSERT INTO {table} {ROWS}")
    statement = f"UPDATE {table} SET n = 1 DIV (id - 49999)"
    messages = []
    for connection in lake.rowmark, remote:
        with pytest.raises(RowmarkError, match="zero") as failure:
            connection.sql(statement)
        messages.append(re.sub(r"line \d+|\n\d+ ", "", str(failure.value).partition("error")[2]))
    assert messages[0] == messages[1]


def test_python_and_the_server_send_work_there(cluster, tmp_path):
    with package.connect(tmp_path / "warehouse", cluster=cluster.url) as con:
        con.sql(EVERYTHING)
        con.register("frame", pa.table({"id": range(100_000)}))
        before = sum(cluster.tasks())
        con.sql("CREATE TABLE t AS SELECT * FROM frame")
        assert sum(cluster.tasks()) > before
    with serve(tmp_path, "", "--cluster", cluster.url) as server:
        before = sum(cluster.tasks())
        assert server.rows(f"{EVERYTHING}; SELECT sum(id) FROM t") == [[sum(range(100_000))]]
        assert sum(cluster.tasks()) > before


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_executors_make_every_function_again(cluster, tmp_path, file):
    """Joined with a table of one row, each view of the cases is read on the cluster."""
    settings = [line.removesuffix(";") for line in lines(file) if line.startswith("SET ")]
    cases = [line for line in lines(file) if not line.startswith(("SET ", "! "))]
    views = [view.removesuffix(";").partition(" AS ") for view in lines(VIEWS)]
    views = [f"{head} AS SELECT v.* FROM one, ({query}) v" for head, _, query in views]
    with closing(Rowmark(tmp_path)) as local, closing(driver(tmp_path, cluster)) as remote:
        local.sql("CREATE TABLE one AS SELECT 1 AS only")
        expected = dict(Evaluator(local, settings).outcomes(cases))
        assert dict(Evaluator(remote, settings, views).outcomes(cases)) == expected
        expressions = [f"({case}) AS c{at}" for at, case in enumerate(cases) if not is_query(case)]
        for start in range(0, len(expressions), 40):
            query = f"SELECT id, {', '.join(expressions[start : start + 40])} FROM t"
            assert "Runs on the cluster" in plan(remote, query)
