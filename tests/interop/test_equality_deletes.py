"""Equality deletes, which rowmark never writes, as a streaming engine commits them."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from harness.row_delta import RowDelta, delete_equal

REGIONS = "(id INT, region STRING) PARTITIONED BY (region)"

# Its reader drops every row with a NULL in a key column, whatever the keys to delete.
NO_NULL_KEYS = ["duckdb"]


def ids(engine, table):
    """Selects no key column but `id`."""
    return sorted(row["id"] for row in engine.sql(f"SELECT id FROM {table}"))


def test_null_matches_only_a_null_key(lake, rowmark, version):
    t = lake.create(version=version)
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'p'), (2, NULL), (3, 'q')")

    delete_equal(t, v=["p"])
    t.assert_rows([(2, None), (3, "q")], without=NO_NULL_KEYS)
    assert ids(rowmark, t) == [2, 3]

    delete_equal(t, v=[None])
    t.assert_rows([(3, "q")])
    assert ids(rowmark, t) == [3]
    assert rowmark.sql(f"SELECT count(*) AS n FROM {t}") == [{"n": 1}]


def test_a_row_older_than_the_key_column_has_a_null_key(lake, rowmark):
    t = lake.create("(id INT)")
    rowmark.sql(f"INSERT INTO {t} VALUES (2)")
    rowmark.sql(f"ALTER TABLE {t} ADD COLUMN v STRING")
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'p'), (3, 'q')")

    delete_equal(t, v=["p"])
    t.assert_rows([(2, None), (3, "q")])

    delete_equal(t, v=[None])
    t.assert_rows([(3, "q")])


def test_a_composite_key_matches_in_all_its_columns(lake, rowmark):
    t = lake.create()
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'p'), (1, NULL), (2, NULL), (NULL, 'p'), (NULL, NULL)")

    delete_equal(t, id=[1, None, 2], v=[None, None, "p"])

    t.assert_rows([(1, "p"), (2, None), (None, "p")], without=NO_NULL_KEYS)


KEYS = {
    "BIGINT": ("5000000000", "5", 5000000000),
    "DECIMAL(9, 2)": ("-1.50", "1.50", Decimal("-1.50")),
    "DATE": ("DATE '1969-12-31'", "DATE '1970-01-01'", date(1969, 12, 31)),
    "TIMESTAMP": (
        "TIMESTAMP '2024-05-01 10:00:00.000001'",
        "TIMESTAMP '2024-05-01 10:00:00'",
        datetime(2024, 5, 1, 10, 0, 0, 1, UTC),
    ),
    "BINARY": ("X'00FF'", "X'00'", b"\x00\xff"),
    "BOOLEAN": ("false", "true", False),
}


@pytest.mark.parametrize("key_type", KEYS)
def test_a_key_of_any_type_matches(lake, rowmark, spark, key_type):
    doomed, spared, key = KEYS[key_type]
    t = lake.create(f"(id INT, k {key_type})")
    rowmark.sql(f"INSERT INTO {t} VALUES (1, {doomed}), (2, {spared}), (3, NULL)")

    delete_equal(t, k=[key])

    assert ids(rowmark, t) == [2, 3]


@pytest.mark.parametrize(
    "change",
    ["RENAME COLUMN k TO renamed", "ALTER COLUMN k TYPE BIGINT", "DROP COLUMN k"],
    ids=["renamed", "widened", "dropped"],
)
def test_a_delete_outlives_a_change_to_its_key_column(lake, rowmark, change):
    t = lake.create("(id INT, k INT)")
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 10), (2, 20), (3, NULL)")
    delete_equal(t, k=[10])

    rowmark.sql(f"ALTER TABLE {t} {change}")

    assert ids(rowmark, t) == [2, 3]


def test_a_delete_spares_the_rows_of_its_own_commit_and_later_ones(lake, rowmark, version):
    t = lake.create(version=version)
    rowmark.sql(f"INSERT INTO {t} VALUES (7, 'old'), (8, 'other')")

    with RowDelta(t) as delta:
        delta.delete_equal({"id": [7]})
        delta.add_rows({"id": [7], "v": ["new"]})
    t.assert_rows([(7, "new"), (8, "other")])

    rowmark.sql(f"UPDATE {t} SET id = 7 WHERE id = 8")
    t.assert_rows([(7, "new"), (7, "other")])


def test_a_position_delete_does_apply_to_a_file_of_its_own_commit(lake):
    t = lake.create(version=2)

    with RowDelta(t) as delta:
        path = delta.add_rows({"id": [7, 7], "v": ["first", "second"]})
        delta.delete_positions(path, [0])

    t.assert_rows([(7, "second")])


def test_a_delete_stays_in_its_partition(lake, rowmark, version):
    t = lake.create(REGIONS, version=version)
    rowmark.sql(f"INSERT INTO {t} VALUES (7, 'x'), (7, 'y'), (8, 'x')")

    with RowDelta(t) as delta:
        delta.delete_equal({"id": [7]}, partition="region=x")

    t.assert_rows([(7, "y"), (8, "x")], without=["duckdb"])  # It deletes from `y` too.


def test_a_delete_stays_in_its_spec(lake, rowmark):
    t = lake.create(REGIONS)
    rowmark.sql(f"INSERT INTO {t} VALUES (7, 'x'), (8, 'x')")
    rowmark.sql(f"ALTER TABLE {t} DROP PARTITION FIELD region")
    rowmark.sql(f"ALTER TABLE {t} ADD PARTITION FIELD truncate(1, region) AS initial")
    rowmark.sql(f"INSERT INTO {t} VALUES (7, 'xx'), (8, 'xx')")

    with RowDelta(t, spec_id=0) as delta:
        delta.delete_equal({"id": [7]}, partition="region=x")

    t.assert_rows([(8, "x"), (7, "xx"), (8, "xx")])


def test_a_delete_under_an_unpartitioned_spec_reaches_every_partition(lake, rowmark, version):
    t = lake.create(REGIONS, version=version)
    rowmark.sql(f"INSERT INTO {t} VALUES (7, 'x'), (7, 'y'), (8, 'x')")
    rowmark.sql(f"ALTER TABLE {t} DROP PARTITION FIELD region")

    delete_equal(t, id=[7])

    t.assert_rows([(8, "x")])


def test_statements_neither_count_nor_revive_rows_that_are_deleted(lake, rowmark, version, mode):
    t = lake.create(version=version, mode=mode)
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')")
    rowmark.sql(f"INSERT INTO {t} VALUES (11, 'k'), (12, 'l')")
    delete_equal(t, id=[2, 3, 11])

    whole_file = rowmark.sql(f"DELETE FROM {t} WHERE id > 10")
    merged = rowmark.sql(f"""
        MERGE INTO {t} t USING (SELECT id FROM range(1, 3)) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET v = 'matched'
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'inserted')""")

    assert whole_file[0]["num_deleted_rows"] == 1
    assert (merged[0]["num_updated_rows"], merged[0]["num_inserted_rows"]) == (1, 1)
    t.assert_rows([(1, "matched"), (2, "inserted"), (4, "d")])


def test_a_million_composite_keys_in_a_delete_file_and_in_a_merge(lake, rowmark):
    million = 1_000_000
    t = lake.create("(a INT, b INT, n INT)")
    keyed = "SELECT CAST(id DIV 1000 AS INT) AS a, CAST(id % 1000 AS INT) AS b"
    rowmark.sql(f"INSERT INTO {t} {keyed}, 0 AS n FROM range({million + 500})")

    delete_equal(t, a=[id_ // 1000 for id_ in range(million)], b=list(range(1000)) * 1000)
    assert rowmark.sql(f"SELECT count(*) AS n, min(a) AS a FROM {t}") == [{"n": 500, "a": 1000}]

    (merged,) = rowmark.sql(f"""
        MERGE INTO {t} t USING ({keyed}, 1 AS n FROM range(200, {million + 200})) s
        ON t.a = s.a AND t.b = s.b
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    assert (merged["num_updated_rows"], merged["num_inserted_rows"]) == (200, million - 200)
    totals = rowmark.sql(f"SELECT count(*) AS n, sum(n) AS merged FROM {t}")
    assert totals == [{"n": million + 300, "merged": million}]
