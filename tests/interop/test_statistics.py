"""Column metrics: ours are what Spark would record, and nobody's lead a statement astray."""

import math
from datetime import datetime

import pytest

from harness.audit import metric
from harness.samples import LAST_CHARACTER, SAMPLES, SMILE, sample_columns, sample_values

METRICS = ["value_counts", "null_value_counts", "nan_value_counts", "lower_bounds", "upper_bounds"]

each_writer = pytest.mark.parametrize("writer", ["rowmark", "spark"])


def metrics(table):
    (file,) = table.layout().files()
    return {name: metric(file, name) for name in METRICS} | {
        "sized": set(metric(file, "column_sizes"))
    }


@pytest.mark.parametrize("setting", ["truncate(16)", "truncate(2)", "full", "counts", "none"])
def test_metrics_of_every_type_are_sparks(lake, setting):
    properties = {
        "write.metadata.metrics.default": setting,
        "write.metadata.metrics.column.id": "full",
    }
    twins = lake.twins(sample_columns(SAMPLES), properties=properties)

    twins.sql(f"INSERT INTO {{t}} {sample_values(SAMPLES)}")

    assert metrics(twins.ours) == metrics(twins.sparks)
    twins.assert_same_rows()


def test_metrics_at_the_edges_are_sparks(lake):
    columns = {
        "only_null INT": ["NULL", "NULL"],
        "only_nan DOUBLE": ["CAST('NaN' AS DOUBLE)", "NULL"],
        "zeros DOUBLE": ["CAST('-0.0' AS DOUBLE)", "0.0D"],
        "no_successor STRING": [f"'{LAST_CHARACTER * 17}'", "'a'"],
        "carry STRING": [f"'a{LAST_CHARACTER * 17}'", "'a'"],
        "before_surrogates STRING": [f"'{chr(0xD7FF) * 17}'", "'a'"],
        "long_text STRING": [f"'{'y' * 5000}'", f"'{'b' * 5000}'"],
        "all_ones BINARY": [f"X'{'FF' * 17}'", "X'00'"],
        "s STRUCT<a: INT, b: STRUCT<c: FLOAT>>": [
            "named_struct('a', 1, 'b', named_struct('c', 1.5F))",
            "NULL",
        ],
        "l ARRAY<INT>": ["array(1, NULL, 3)", "NULL"],
        "m MAP<STRING, DOUBLE>": ["map('k', 1.5D)", "NULL"],
    }
    twins = lake.twins(f"({', '.join(columns)})")
    rows = (f"({', '.join(row)})" for row in zip(*columns.values(), strict=True))

    twins.sql(f"INSERT INTO {{t}} VALUES {', '.join(rows)}")

    assert metrics(twins.ours) == metrics(twins.sparks)
    twins.assert_same_rows()


def test_a_rewritten_file_has_the_metrics_of_its_new_rows(lake):
    twins = lake.twins(sample_columns(SAMPLES), version=2, mode="copy-on-write")
    twins.sql(f"INSERT INTO {{t}} {sample_values(SAMPLES)}")

    twins.sql("UPDATE {t} SET text = 'zzz', real = 1e9 WHERE id IN (1, 4)")
    assert metrics(twins.ours) == metrics(twins.sparks)

    twins.sql("DELETE FROM {t} WHERE id IN (4, 5)")
    assert metrics(twins.ours) == metrics(twins.sparks)


def deleted_by(lake, table, condition):
    return lake.rowmark.sql(f"DELETE FROM {table} WHERE {condition}")[0]["num_deleted_rows"]


@each_writer
@pytest.mark.parametrize("length", [15, 16, 32, 64])
def test_a_string_longer_than_its_bound_is_found(lake, writer, length):
    largest = "k" * length + SMILE
    t = lake.create()
    lake.engine(writer).sql(f"INSERT INTO {t} VALUES (1, '{'k' * length}'), (2, '{largest}')")
    t.assert_rows([(2, largest)], f"v = '{largest}'")

    assert deleted_by(lake, t, f"v = '{largest}'") == 1

    t.assert_rows([(1, "k" * length)])


@each_writer
def test_bounds_that_were_cut_to_the_same_text_do_not_prove_that_all_rows_match(lake, writer):
    prefix = "k" * 16
    t = lake.create()
    lake.engine(writer).sql(f"INSERT INTO {t} VALUES (1, '{prefix}'), (2, '{prefix}z')")

    assert deleted_by(lake, t, f"v <= '{prefix}'") == 1

    t.assert_rows([(2, f"{prefix}z")])


EARLY, LATE = datetime(2024, 1, 1, 12), datetime(2024, 1, 1, 12, 0, 0, 900)


@each_writer
@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("at = '2024-01-01 12:00:00.000900'", EARLY),
        ("at > '2024-01-01 12:00:00.000500'", EARLY),
        ("at <= '2024-01-01 12:00:00.000'", LATE),
    ],
)
def test_microseconds_count(lake, writer, condition, left):
    t = lake.create("(at TIMESTAMP)")
    lake.engine(writer).sql(f"INSERT INTO {t} VALUES (TIMESTAMP '{EARLY}'), (TIMESTAMP '{LATE}')")

    assert deleted_by(lake, t, condition) == 1

    t.assert_rows([(left,)])


@each_writer
@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("x > 9", 2.0),
        ("x <> 2", 2.0),
        ("NOT x < 9", 2.0),
        ("x = CAST('NaN' AS DOUBLE)", 2.0),
        ("x = 2", math.nan),
        ("x <= 2", math.nan),
    ],
)
def test_nan_is_the_largest_value_though_bounds_leave_it_out(lake, writer, condition, left):
    t = lake.create("(x DOUBLE)")
    lake.engine(writer).sql(f"INSERT INTO {t} VALUES (2.0D), (CAST('NaN' AS DOUBLE))")
    assert len(t.rows("rowmark", condition)) == 1

    assert deleted_by(lake, t, condition) == 1

    t.assert_rows([(left,)])


@each_writer
def test_negative_zero_equals_zero(lake, writer):
    t = lake.create("(x DOUBLE)")
    lake.engine(writer).sql(f"INSERT INTO {t} VALUES (CAST('-0.0' AS DOUBLE))")

    assert deleted_by(lake, t, "x < 0") == 0
    assert deleted_by(lake, t, "x = 0") == 1


def test_bounds_from_before_a_column_was_widened_still_hold(lake, rowmark):
    t = lake.create("(i INT, f FLOAT, d DECIMAL(5, 2))")
    rowmark.sql(f"INSERT INTO {t} VALUES (-5, 0.5, -1.25), (7, 1.5, 3.5), (8, 2.5, 4.5), (9, 3, 5)")
    for column, wider in [("i", "BIGINT"), ("f", "DOUBLE"), ("d", "DECIMAL(30, 2)")]:
        rowmark.sql(f"ALTER TABLE {t} ALTER COLUMN {column} TYPE {wider}")

    for condition in ["i = -5", "f = 1.5", "d = 4.5"]:
        assert deleted_by(lake, t, condition) == 1

    t.assert_rows([(9, 3, "5.00")])
