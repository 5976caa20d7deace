"""Tables and plain files on a real S3 server, read back by PyIceberg and delta-rs."""

import gzip
from contextlib import closing

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import LocalFileSystem
from pyiceberg.catalog.sql import SqlCatalog

from harness.rowmark import Rowmark, RowmarkError
from harness.stores import RealS3, Script

USING = {
    "v2": "USING iceberg TBLPROPERTIES ('format-version' = '2')",
    "v3": "USING iceberg",
    "delta": "USING delta",
}
# Each is escaped in a folder's name, and must not be unescaped on the way to the store.
PARTS = ["a b", "50%", "x+y/é", "%41#?"]


@pytest.fixture
def s3():
    return RealS3()


@pytest.fixture
def script(s3, tmp_path):
    return Script(tmp_path, s3.properties)


def peer_rows(script, s3, kind, columns):
    if kind == "delta":
        table = deltalake.DeltaTable(f"{s3.url}/t", storage_options=s3.variables)
        query = deltalake.QueryBuilder().register("t", table)
        read = pa.table(query.execute(f"SELECT {', '.join(columns)} FROM t"))
    else:
        uri = f"sqlite:///{script.folder}/catalog.db"
        with closing(SqlCatalog("local", uri=uri, **s3.properties)) as catalog:
            read = catalog.load_table("default.t").scan().to_arrow()
    return sorted(zip(*(read[name].to_pylist() for name in columns), strict=True))


@pytest.mark.parametrize("kind", USING)
def test_a_table_is_changed_compacted_cleaned_and_purged(script, s3, kind):
    parts = ", ".join(f"'{part}'" for part in PARTS)
    insert = f"INSERT INTO t SELECT id, element_at(array({parts}), int(id % 4) + 1), 0 FROM range"
    script.run(
        f"CREATE TABLE t (id BIGINT, p STRING, n BIGINT) {USING[kind]} PARTITIONED BY (p)"
        f" LOCATION '{s3.url}/t'",
        f"{insert}(0, 200)",
        f"{insert}(200, 400)",
        "DELETE FROM t WHERE id % 7 = 0",
        "UPDATE t SET n = 1 WHERE id % 5 = 0",
        "MERGE INTO t USING (SELECT id, 'a b' AS p, 2 AS n FROM range(400, 404, 4)"
        " UNION ALL SELECT 1, '50%', 2) s ON t.id = s.id"
        " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
    )
    expected = [
        (id_, PARTS[id_ % 4], 2 if id_ in (1, 400) else int(id_ % 5 == 0))
        for id_ in range(401)
        if id_ % 7
    ]
    assert peer_rows(script, s3, kind, ["id", "p", "n"]) == expected

    s3.put({"t/data/orphan.parquet": b"x", "t2/neighbour.parquet": b"x"})
    # As Hadoop marks a folder.
    s3.files.create_dir(f"{s3.path}/t/data/empty")
    vacuum = ["SET rowmark.retention_check = false", "VACUUM t RETAIN 0 HOURS"]
    deleted = script.rows("OPTIMIZE t ZORDER BY (id)", *vacuum)
    assert (f"{s3.url}/t/data/orphan.parquet",) in deleted
    assert script.rows(*vacuum) == []
    left = [name for name in s3.sizes() if name.startswith("t/")]
    records = "t/_delta_log/", "t/metadata/"
    data = [name for name in left if not name.startswith(records) and "/audit/commits/" not in name]
    assert len(data) == len(PARTS), data
    assert peer_rows(script, s3, kind, ["id", "p", "n"]) == expected

    other_spelling = s3.url.replace("s3:", "s3a:")
    by_path = f"{'delta' if kind == 'delta' else 'iceberg'}.`{other_spelling}/t`"
    assert script.rows(f"SELECT * FROM {by_path} ORDER BY id") == expected

    script.run("DROP TABLE t PURGE")
    assert list(s3.sizes()) == ["t2/neighbour.parquet"]


def test_delta_rs_and_rowmark_take_turns_through_checkpoints(s3, tmp_path):
    script, url = Script(tmp_path, {}, s3.variables), f"{s3.url}/t"
    ids = pa.table({"id": pa.array(range(10), pa.int64())})
    every_third = {"delta.checkpointInterval": "3"}
    deltalake.write_deltalake(url, ids, storage_options=s3.variables, configuration=every_third)
    script.run(*(f"DELETE FROM delta.`{url}` WHERE id = {id_}" for id_ in range(4)))
    assert "t/_delta_log/00000000000000000003.checkpoint.parquet" in s3.sizes()
    deltalake.DeltaTable(url, storage_options=s3.variables).delete("id = 9")
    script.run(f"UPDATE delta.`{url}` SET id = -id WHERE id = 8")
    assert peer_rows(script, s3, "delta", ["id"]) == [(-8,), (4,), (5,), (6,), (7,)]


@pytest.mark.parametrize("is_on_disk", [True, False], ids=["disk", "s3"])
def test_a_table_that_is_built_again_with_the_same_file_names_is_read_anew(
    s3, tmp_path, monkeypatch, is_on_disk
):
    for name, value in s3.variables.items():
        monkeypatch.setenv(name, value)
    files, path = (LocalFileSystem(), str(tmp_path / "t")) if is_on_disk else (s3.files, s3.path)
    location = path if is_on_disk else s3.url

    def export(ids):
        files.create_dir(path)
        files.delete_dir_contents(path)
        pq.write_table(pa.table({"id": ids}), f"{path}/part-0.parquet", filesystem=files)
        deltalake.convert_to_deltalake(location, storage_options=s3.variables)

    with closing(Rowmark(tmp_path / "warehouse")) as rowmark:
        export([1, 2, 3])
        assert rowmark.sql(f"SELECT sum(id) AS n FROM delta.`{location}`") == [{"n": 6}]
        export([2, 3, 4])
        rowmark.sql(f"DELETE FROM delta.`{location}` WHERE id = 4")
        assert rowmark.sql(f"SELECT * FROM delta.`{location}`") == [{"id": 2}, {"id": 3}]


def test_a_long_file_goes_up_in_parts_and_is_read_ahead_in_order(script, s3):
    rows = 400_000
    script.run(
        "CREATE TABLE t USING iceberg TBLPROPERTIES"
        f" ('write.parquet.compression-codec' = 'uncompressed') LOCATION '{s3.url}/t'"
        f" AS SELECT id, lpad(string(id), 60, '0') AS text FROM range({rows}) ORDER BY id"
    )
    assert max(s3.sizes().values()) > 9 << 20
    check = "SELECT count(*), sum(id), count_if(bigint(text) = id) FROM t"
    kept = [id_ for id_ in range(rows) if id_ % 1000]
    assert script.rows("DELETE FROM t WHERE id % 1000 = 0", check) == [
        (len(kept), sum(kept), len(kept))
    ]
    assert peer_rows(script, s3, "v3", ["id"]) == [(id_,) for id_ in kept]


def parquet(*ids):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": pa.array(ids, pa.int64())}), sink)
    return sink.getvalue().to_pybytes()


def test_plain_files_are_found_as_on_a_disk(script, s3, tmp_path):
    files = {
        "p/day=1/a.parquet": parquet(1),
        "p/day=2/b.parquet": parquet(2),
        "p/day=2/_SUCCESS": b"",
        "p/_temporary/day=3/c.parquet": parquet(3),
        "p2/[x].parquet": parquet(4),
        "c/1.csv": b"id,v\n1,a\n",
        "c/2.csv.gz": gzip.compress(b"id,v\n2,b\n"),
        "c/deep/3.csv": b"id,v\n" + b"3,cccccccccccccccccccccccccccccccccccccccc\n" * 30_000,
        "j.json": b'{"id": 1}\n{"id": 2}\n',
    }
    s3.put(files)
    for name, content in files.items():
        (tmp_path / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "files" / name).write_bytes(content)
    sums = {
        "parquet.`@/p`": 3,
        "parquet.`@/p/`": 3,
        "parquet.`@/p/day=2`": 2,
        "parquet.`@/p/day=?/*.parquet`": 3,
        "parquet.`@/p*/*.parquet`": 4,
        "parquet.`@/p2/[x].parquet`": 4,
        "csv.`@/c`": 90_003,
        "csv.`@/c/*.csv*`": 3,
        "csv.`@/**/*.csv`": 90_001,
        "json.`@/j.json`": 3,
    }
    queries = [f"SELECT sum(id) AS s FROM {source}" for source in sums]
    queries.append("SELECT sum(day * id) AS s FROM parquet.`@/p`")
    for root in (s3.url, f"{tmp_path}/files"):
        results = script.run(*(query.replace("@", root) for query in queries))
        assert [rows[0]["s"] for rows in results] == [*sums.values(), 5], root

    with pytest.raises(RowmarkError, match="there are no files at"):
        script.run(f"SELECT * FROM csv.`{s3.url}/c/*.tsv`")
    script.run(f"CREATE TABLE t USING delta LOCATION '{s3.url}/p/t' AS SELECT 1 AS id")
    with pytest.raises(RowmarkError, match="/p/t is a table"):
        script.run(f"SELECT * FROM parquet.`{s3.url}/p`")


def test_a_profile_gives_keys_and_endpoint_and_outranks_variables_only_as_an_option(s3, tmp_path):
    s3.put({"j.json": b'{"id": 1}'})
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(
        f"[profile lake]\nregion = us-east-1\nendpoint_url = {s3.properties['s3.endpoint']}\n"
        f"aws_access_key_id = {s3.properties['s3.access-key-id']}\n"
        f"aws_secret_access_key = {s3.properties['s3.secret-access-key']}\n"
    )
    query = f"SELECT * FROM json.`{s3.url}/j.json`"
    wrong = s3.variables | {"AWS_SECRET_ACCESS_KEY": "not-the-secret-key"}
    assert Script(tmp_path, {}, {"AWS_PROFILE": "lake"}).rows(query) == [(1,)]
    assert Script(tmp_path, {"aws_profile": "lake"}, wrong).rows(query) == [(1,)]
    with pytest.raises(RowmarkError, match="answered 403"):
        Script(tmp_path, {}, wrong | {"AWS_PROFILE": "lake"}).run(query)


def test_a_missing_bucket_is_named(script):
    with pytest.raises(RowmarkError, match=r"s3://no-such-bucket/t.*NoSuchBucket"):
        script.run("SELECT * FROM delta.`s3://no-such-bucket/t`")
