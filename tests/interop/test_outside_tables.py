"""Iceberg tables that other engines wrote for their own tests."""

import json

import pyarrow.parquet as pq
import pytest

from harness.outside import outside_tables
from harness.values import canonical_rows

CASES = outside_tables("iceberg")


def open_case(rowmark, name):
    """Returns the table as SQL names it."""
    # Some of these record paths on remote stores. This maps them all to the folder that is opened.
    rowmark.sql("SET rowmark.iceberg.allow_moved_paths = true")
    case = json.loads((CASES[name] / "case.json").read_text())
    if "names-differ-by-case" in case["features"]:
        rowmark.sql("SET spark.sql.caseSensitive = true")
    return f"iceberg.`{(CASES[name] / case['open']).resolve()}`"


@pytest.mark.parametrize("name", CASES)
def test_the_table_has_its_expected_rows(rowmark, name):
    table = open_case(rowmark, name)
    expected = pq.read_table(CASES[name] / "expected.parquet")

    rows = rowmark.sql(f"SELECT * FROM {table}")

    schema = expected.schema
    assert canonical_rows(rows, schema) == canonical_rows(expected.to_pylist(), schema)
    assert rowmark.sql(f"SELECT count(*) AS n FROM {table}") == [{"n": expected.num_rows}]


@pytest.mark.parametrize("name", CASES)
def test_each_column_can_be_read_and_filtered_alone(rowmark, name):
    """Then the keys of equality deletes are not selected, and defaults meet the pruning."""
    table = open_case(rowmark, name)
    expected = pq.read_table(CASES[name] / "expected.parquet")

    for column, values in zip(expected.column_names, expected.columns, strict=True):
        count = f"SELECT count(*) AS n FROM {table} WHERE `{column}`"
        assert rowmark.sql(f"{count} IS NULL") == [{"n": values.null_count}], column
        assert rowmark.sql(f"{count} IS NOT NULL") == [{"n": len(values.drop_null())}], column


def test_row_ids_survive_another_engines_compaction(rowmark):
    table = open_case(rowmark, "v3_row_lineage_compacted")

    rows = rowmark.sql(f"SELECT i, _row_id FROM {table}")

    assert {row["i"]: row["_row_id"] for row in rows} == {1: 0, 2: 1, 3: 2}
