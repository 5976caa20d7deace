"""Table properties that say how files are to be written."""

import pyarrow.parquet as pq
import pytest

from harness.layout import POSITION_DELETES, local

SCRAMBLED = "SELECT CAST(id * 7919 % {n} AS INT), md5(CAST(id AS STRING)) FROM range({n})"


def footer(file):
    return pq.read_metadata(local(file["file_path"]))


def codecs(files):
    groups = (footer(file).row_group(0) for file in files)
    return {group.column(at).compression for group in groups for at in range(group.num_columns)}


@pytest.mark.parametrize("codec", ["zstd", "snappy", "gzip", "uncompressed"])
def test_data_and_delete_files_use_the_tables_codec(lake, rowmark, codec):
    t = lake.create(version=2, properties={"write.parquet.compression-codec": codec})

    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    rowmark.sql(f"UPDATE {t} SET v = 'n' WHERE id = 2")

    layout = t.layout()
    assert codecs(layout.files()) == codecs(layout.files(POSITION_DELETES)) == {codec.upper()}
    t.assert_rows([(1, "a"), (2, "n")])


def test_files_and_row_groups_keep_near_their_target_sizes(lake, rowmark, spark):
    file_bytes, group_bytes = 512 * 1024, 128 * 1024
    sizes = {
        "write.target-file-size-bytes": file_bytes,
        "write.parquet.row-group-size-bytes": group_bytes,
    }
    t = lake.create(properties=sizes)

    rowmark.sql(f"INSERT INTO {t} {SCRAMBLED.format(n=200_000)}")

    files = t.layout().files()
    assert len(files) > 4
    assert file_bytes / 2 < max(file["file_size_in_bytes"] for file in files) < file_bytes * 1.5
    for file in files:
        offsets = file["split_offsets"]
        assert len(offsets) == footer(file).num_row_groups
        assert file["file_size_in_bytes"] / len(offsets) < group_bytes * 1.5
    # Spark splits a file among its tasks at those offsets.
    split = spark.session.read.option("split-size", group_bytes).table(t.name)
    assert tuple(split.selectExpr("count(*)", "count(DISTINCT id)").first()) == (200_000, 200_000)


@pytest.mark.parametrize("version", [2, 3])
def test_every_reader_decodes_the_encodings_that_large_columns_get(lake, version):
    columns = (
        "id BIGINT, i INT, day DATE, at TIMESTAMP, d DECIMAL(15, 2), x DOUBLE, v STRING, few STRING"
    )
    twins = lake.twins(f"({columns})", version=version)

    twins.sql("""INSERT INTO {t} SELECT id * 1000003, nullif(id * 7919 % 50021, 5),
        date_add(DATE '1960-01-01', CAST(id AS INT)), CAST(id * 86399 AS TIMESTAMP),
        id * 1.01, id / 7, md5(CAST(id AS STRING)), concat('few', id % 3) FROM range(25000)""")
    twins.sql("DELETE FROM {t} WHERE i % 100 = 1")

    twins.assert_same_rows()


@pytest.mark.parametrize("orderer", ["rowmark", "spark"])
def test_files_are_sorted_in_the_tables_order(lake, rowmark, mode, orderer):
    t = lake.create(mode=mode)
    lake.engine(orderer).sql(f"ALTER TABLE {t} WRITE ORDERED BY id DESC NULLS FIRST")

    rowmark.sql(f"INSERT INTO {t} {SCRAMBLED.format(n=20_000)} UNION ALL SELECT NULL, 'none'")
    assert {file["sort_order_id"] for file in t.layout().files()} == {1}
    rowmark.sql(f"UPDATE {t} SET id = id * 7 % 1000 WHERE id % 100 = 3")

    files = t.layout().files()
    for file in files:
        ids = pq.read_table(local(file["file_path"]), columns=["id"])["id"].to_pylist()
        assert ids == sorted(ids, key=lambda id_: (id_ is None, id_), reverse=True)
    assert len(t.rows("pyiceberg")) == 20_001


@pytest.mark.parametrize("enabled", ["true", "false"])
def test_manifests_are_merged_when_the_table_asks(lake, rowmark, version, enabled):
    merging = {"commit.manifest-merge.enabled": enabled, "commit.manifest.min-count-to-merge": 3}
    t = lake.create(version=version, properties=merging)

    for id_ in range(0, 16, 2):
        rowmark.sql(f"INSERT INTO {t} VALUES ({id_}, 'kept'), ({id_ + 1}, 'gone')")
        rowmark.sql(f"DELETE FROM {t} WHERE v = 'gone'")

    layout = t.layout()
    assert len(layout.manifests) <= 4 if enabled == "true" else len(layout.manifests) == 16
    assert [file["sequence_number"] for file in layout.files()] == list(range(1, 17, 2))
    assert [file["sequence_number"] for file in layout.files(POSITION_DELETES)] == list(
        range(2, 17, 2)
    )
    t.assert_rows((id_, "kept") for id_ in range(0, 16, 2))


def test_files_go_to_the_folders_that_the_table_names(lake, rowmark, tmp_path, version):
    folders = {"write.data.path": tmp_path / "rows", "write.metadata.path": tmp_path / "lists"}
    t = lake.create(version=version, properties=folders)

    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    rowmark.sql(f"DELETE FROM {t} WHERE id = 1")

    layout = t.layout()
    for path in layout.paths() + layout.paths(POSITION_DELETES):
        assert local(path).is_relative_to(tmp_path / "rows")
    for path in [t.load().metadata_location, layout.snapshot["manifest-list"]]:
        assert local(path).parent == tmp_path / "lists"
    t.assert_rows([(2, "b")])


def test_a_bloom_filter_of_ours_lets_other_readers_find_their_rows(lake, rowmark):
    enabled = "write.parquet.bloom-filter-enabled.column"
    t = lake.create(properties={f"{enabled}.id": "true", f"{enabled}.v": "true"})

    rowmark.sql(f"INSERT INTO {t} SELECT id * 2, concat('v', id * 2) FROM range(5000)")

    (file,) = t.layout().files()
    probe = f"FROM parquet_bloom_probe('{local(file['file_path'])}', 'id', 4001)"
    assert lake.duckdb.sql(f"SELECT bloom_filter_excludes {probe}").fetchall() == [(True,)]
    t.assert_rows([(4000, "v4000")], "id = 4000")
    t.assert_rows([(4000, "v4000")], "v = 'v4000'")
