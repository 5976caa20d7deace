"""Parquet files that were written without Iceberg in mind, and added to a table as they are."""

from datetime import datetime
from decimal import Decimal

import pytest

COLUMNS = """id INT, at TIMESTAMP, price DECIMAL(9, 2), s STRUCT<a: INT, b: STRING>,
    l ARRAY<INT>, m MAP<STRING, INT>"""
SELECT = """SELECT CAST(id AS INT) AS id, TIMESTAMP '1960-02-03 04:05:06.000007' AS at,
    CAST(id - 1.25 AS DECIMAL(9, 2)) AS price, named_struct('a', CAST(id AS INT), 'b', 'b') AS s,
    array(1, 2) AS l, map('k', 3) AS m, IF(id < 3, 'x', 'y') AS region FROM range(6)"""


def row(id_):
    at = datetime(1960, 2, 3, 4, 5, 6, 7)
    return (id_, at, id_ - Decimal("1.25"), (id_, "b"), [1, 2], {"k": 3}, "x" if id_ < 3 else "y")


@pytest.mark.parametrize("hive_layout", [False, True], ids=["standard", "hive-layout"])
def test_added_files_are_read_by_name_and_can_be_changed(
    lake, rowmark, spark, tmp_path, hive_layout, mode
):
    """They have INT96 timestamps, no field ids, and their partition column only in the path."""
    folder = tmp_path / "files"
    spark.session.conf.set("spark.sql.parquet.writeLegacyFormat", hive_layout)
    spark.session.sql(SELECT).write.partitionBy("region").parquet(str(folder))
    spark.session.conf.unset("spark.sql.parquet.writeLegacyFormat")
    # PyIceberg takes INT96 for a timestamp without a zone. In Hive's layout, which has other names
    # for a list's elements, Spark fails and DuckDB reads them as NULL.
    unable = ["pyiceberg", "spark", "duckdb"] if hive_layout else ["pyiceberg"]
    t = lake.create(f"({COLUMNS}, region STRING) PARTITIONED BY (region)", mode=mode)
    spark.sql(f"CALL system.add_files('{t}', '`parquet`.`{folder}`')")
    t.assert_rows(map(row, range(6)), without=unable)

    # The name mapping has to learn the new name and keep the old.
    rowmark.sql(f"ALTER TABLE {t} RENAME COLUMN price TO cost")
    rowmark.sql(f"DELETE FROM {t} WHERE cost = -0.25 AND at < '1961-01-01' AND region = 'x'")
    rowmark.sql(f"UPDATE {t} SET s.b = 'new' WHERE s.a = 4")

    updated = (*row(4)[:3], (4, "new"), *row(4)[4:])
    t.assert_rows([*map(row, (0, 2, 3, 5)), updated], without=unable)


def test_int96_timestamps_beyond_the_range_of_nanoseconds(lake, rowmark, spark, tmp_path, mode):
    far = "SELECT CAST(id AS INT) AS id, TIMESTAMP '9999-12-31 23:59:59.999999' AS at FROM range(2)"
    spark.session.sql(far).write.parquet(str(tmp_path / "files"))
    t = lake.create("(id INT, at TIMESTAMP)", mode=mode)
    spark.sql(f"CALL system.add_files('{t}', '`parquet`.`{tmp_path}/files`')")

    rowmark.sql(f"UPDATE {t} SET id = id + 10 WHERE at > '9999-01-01'")

    t.assert_rows([(10, datetime.max), (11, datetime.max)])
