"""Every metadata table has Spark's columns and rows, on a table with a mixed past."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pytest

from harness.row_delta import RowDelta

OF_ONE_SNAPSHOT = [
    "entries",
    "files",
    "data_files",
    "delete_files",
    "manifests",
    "partitions",
    "position_deletes",
]
OF_ALL_SNAPSHOTS = [
    "history",
    "metadata_log_entries",
    "snapshots",
    "refs",
    "all_entries",
    "all_files",
    "all_data_files",
    "all_delete_files",
    "all_manifests",
]
VISIBLE = "visible_record_count"

COLUMNS = """(id INT, region STRING, at TIMESTAMP, price DECIMAL(9, 2), ratio DOUBLE,
              place STRUCT<day: DATE, code: BINARY>, tags ARRAY<STRING>)"""


def rows_of(ids: range) -> str:
    return f"""SELECT CAST(id AS INT), CASE id % 3 WHEN 0 THEN 'a' WHEN 1 THEN 'b' END,
        TIMESTAMP '2024-05-01 10:00:00.25', CAST(id / 4 AS DECIMAL(9, 2)), id / 8,
        named_struct('day', DATE '1969-12-31', 'code', X'00FF'), array('x')
        FROM range({ids.start}, {ids.stop})"""


def plain(value: Any) -> Any:
    """A value of Spark's, as rowmark's JSON has it. rowmark shows an empty map as NULL."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()} or None
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return b64encode(value).decode()
    if isinstance(value, datetime):
        return value.replace(tzinfo=UTC)
    if isinstance(value, date | Decimal):
        return str(value)
    return value


def with_times(ours: Any) -> Any:
    """rowmark's JSON, with its timestamps parsed."""
    if isinstance(ours, dict):
        return {
            key: item if key == "partition_summaries" else with_times(item)
            for key, item in ours.items()
        }
    if isinstance(ours, str) and ours[10:11] == "T" and ours[:4].isdigit():
        return datetime.fromisoformat(ours).astimezone(UTC)
    return ours


def in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return sorted((key, in_order(item)) for key, item in value.items())
    return [in_order(item) for item in value] if isinstance(value, list) else value


def assert_as_in_spark(lake, relation):
    theirs = lake.spark.session.sql(f"SELECT * FROM {relation}").dtypes
    described = lake.rowmark.sql(f"DESCRIBE QUERY SELECT * FROM {relation}")
    ours = [(it["col_name"], it["data_type"].replace("`", "")) for it in described]
    assert ours in (theirs, [*theirs, (VISIBLE, "bigint")]), relation

    query = f"SELECT {', '.join(f'`{name}`' for name, _ in theirs)} FROM {relation}"
    expected = sorted((in_order(plain(row)) for row in lake.spark.sql(query)), key=repr)
    found = sorted((in_order(with_times(row)) for row in lake.rowmark.sql(query)), key=repr)
    assert found == expected, relation


@pytest.mark.parametrize("writer", ["rowmark", "spark"])
def test_every_metadata_table_is_as_in_spark(lake, rowmark, spark, version, writer):
    engine = lake.engine(writer)
    t = lake.create(COLUMNS, version=2, by=engine)
    for name in ("files", "partitions", "position_deletes", "snapshots", "refs"):
        assert_as_in_spark(lake, f"{t}.{name}")

    engine.sql(f"INSERT INTO {t} {rows_of(range(9))}")
    engine.sql(f"DELETE FROM {t} WHERE id = 1")
    (first,) = t.layout().paths()
    with RowDelta(t) as delta:
        delta.delete_positions(first, [1, 2])
        delta.delete_equal({"id": [2, 3]})
    spark.sql(f"ALTER TABLE {t} CREATE TAG early RETAIN 7 DAYS")

    engine.sql(f"ALTER TABLE {t} ADD PARTITION FIELD region")
    engine.sql(f"INSERT INTO {t} {rows_of(range(9, 18))}")
    with RowDelta(t) as delta:
        delta.delete_equal({"id": [9]}, "region=a")
    spark.sql(f"ALTER TABLE {t} CREATE BRANCH side WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 DAYS")

    # On version 3, vectors now join the position delete files.
    engine.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '{version}')")
    engine.sql(f"ALTER TABLE {t} REPLACE PARTITION FIELD region WITH hours(at)")
    engine.sql(f"ALTER TABLE {t} ADD PARTITION FIELD truncate(500, price)")
    engine.sql(f"INSERT INTO {t} {rows_of(range(18, 27))}")
    engine.sql(f"UPDATE {t} SET ratio = 0.5 WHERE id IN (10, 21)")
    engine.sql(f"DELETE FROM {t} WHERE id IN (18, 19)")
    engine.sql(f"ALTER TABLE {t} ALTER COLUMN id TYPE BIGINT")

    assert {it["content"] for it in rowmark.sql(f"SELECT content FROM {t}.files")} == {0, 1, 2}
    for name in OF_ONE_SNAPSHOT + OF_ALL_SNAPSHOTS:
        assert_as_in_spark(lake, f"{t}.{name}")
    for name in OF_ONE_SNAPSHOT:
        assert_as_in_spark(lake, f"{t}.{name} VERSION AS OF 'early'")

    counted = spark.sql(f"SELECT _file, count(*) AS n FROM {t} GROUP BY _file")
    visible = rowmark.sql(f"SELECT file_path, {VISIBLE} FROM {t}.data_files WHERE {VISIBLE} > 0")
    assert {it["file_path"]: it[VISIBLE] for it in visible} == {
        it["_file"]: it["n"] for it in counted
    }
    assert rowmark.sql(f"SELECT sum({VISIBLE}) AS n FROM {t}.partitions") == [{"n": 21}]
