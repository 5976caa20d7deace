"""What rowmark cannot honour it refuses by name, and it leaves the table as it was."""

import json

import pytest

from harness.layout import local
from harness.rowmark import RowmarkError

READ = "SELECT * FROM {t}"
WRITES = [
    "INSERT INTO {t} (id) VALUES (3)",
    "UPDATE {t} SET id = 3 WHERE id = 1",
    "MERGE INTO {t} t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = 3",
]
DELETE = "DELETE FROM {t} WHERE id = 1"


def assert_refused(table, folder, statements, name):
    before = set(folder.rglob("*.*"))
    for statement in statements:
        with pytest.raises(RowmarkError) as refusal:
            table.lake.rowmark.sql(statement.format(t=table))
        assert name in str(refusal.value).lower(), statement
    assert set(folder.rglob("*.*")) == before


def folder_of(table):
    return local(table.load().location())


def edit_metadata(table, edit):
    """Changes the current metadata file in place, for what no peer can write."""
    path = local(table.load().metadata_location)
    metadata = json.loads(path.read_text())
    edit(metadata)
    path.write_text(json.dumps(metadata))


def test_a_variant_column(lake, spark, tmp_path):
    t = lake.create(f"(id INT, doc VARIANT) LOCATION '{tmp_path}'", by=spark)
    spark.sql(f"INSERT INTO {t} VALUES (1, parse_json('[1]')), (2, parse_json('2'))")

    assert_refused(t, tmp_path, [READ, *WRITES], "variant")


@pytest.mark.parametrize("type_name", ["geometry", "geography"])
def test_a_geospatial_column(lake, spark, type_name):
    t = lake.create()
    spark.sql(f"INSERT INTO {t} VALUES (1, NULL), (2, NULL)")
    folder = folder_of(t)

    edit_metadata(t, lambda metadata: metadata["schemas"][0]["fields"][1].update(type=type_name))

    assert_refused(t, folder, [READ, *WRITES], type_name)


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_data_files_that_are_not_parquet(lake, spark, file_format):
    t = lake.create(properties={"write.format.default": file_format}, by=spark)
    spark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")

    assert_refused(t, folder_of(t), [READ, DELETE, *WRITES], file_format)


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_delete_files_that_are_not_parquet(lake, spark, file_format):
    t = lake.create(version=2, properties={"write.delete.format.default": file_format}, by=spark)
    spark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    spark.sql(f"DELETE FROM {t} WHERE id = 2")

    assert_refused(t, folder_of(t), [READ, DELETE], file_format)


def test_an_encrypted_table(lake, spark):
    t = lake.create()
    spark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    folder = folder_of(t)

    def encrypt(metadata):
        metadata["properties"]["encryption.key-id"] = "master"
        metadata["encryption-keys"] = [{"key-id": "k", "encrypted-key-metadata": "AAAA"}]
        metadata["snapshots"][0]["key-id"] = "k"

    edit_metadata(t, encrypt)

    assert_refused(t, folder, [READ, DELETE, *WRITES], "encrypt")


def test_a_format_version_of_the_future(lake, spark):
    t = lake.create()
    spark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    folder = folder_of(t)

    edit_metadata(t, lambda metadata: metadata.update({"format-version": 9}))

    assert_refused(t, folder, [READ, DELETE, *WRITES], "version 9")


def test_a_partition_transform_of_the_future_can_be_read_but_not_written(lake, rowmark, spark):
    t = lake.create("(id INT, v STRING) PARTITIONED BY (bucket(1, id))")
    spark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    folder = folder_of(t)

    def rename(metadata):
        metadata["partition-specs"][0]["fields"][0]["transform"] = "hilbert"

    edit_metadata(t, rename)

    assert rowmark.sql(f"SELECT v FROM {t} WHERE id = 2") == [{"v": "b"}]
    assert_refused(t, folder, WRITES, "hilbert")
