"""Delta tables that other engines wrote for their own tests."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.delta.schema import at
from harness.outside import outside_tables
from harness.rowmark import RowmarkError
from harness.values import canonical_rows

CASES = outside_tables("delta")

# The feature for which a table cannot be written.
REFUSED = {
    "iceberg_compat_v2": "icebergCompatV2",
    "liquid_clustering_preview": "liquid",
}
# The peers that fail on a table, or misread it, before we have touched it.
WITHOUT = {
    "all_types_legacy_parquet": ["duckdb"],
    "log_compaction": ["spark"],  # With its compaction files, Spark finds 23 rows instead of 5.
    "timestamp_ntz_id_mode": ["duckdb"],
    "type_widening": ["delta-rs"],
    "type_widening_nested": ["delta-rs"],
}


def expected_rows(name):
    return pq.read_table(CASES[name] / "expected.parquet")


def copy(delta, name):
    t = delta.new_table()
    shutil.copytree(CASES[name] / "table", t.root, copy_function=shutil.copyfile)
    for folder in [t.root, *t.root.glob("**/")]:
        folder.chmod(0o755)
    return t


def first_integer(fields):
    """The path of a column by which to pick rows."""
    for field in fields:
        if pa.types.is_integer(field.type):
            return (field.name,)
        if pa.types.is_struct(field.type):
            return (field.name, *first_integer(field.type))
    raise ValueError("the table has no integer column")


@pytest.mark.parametrize("name", CASES)
def test_the_table_has_its_expected_rows(rowmark, name):
    table, expected = f"delta.`{CASES[name] / 'table'}`", expected_rows(name)

    rows = rowmark.sql(f"SELECT * FROM {table}")

    schema = expected.schema
    assert canonical_rows(rows, schema) == canonical_rows(expected.to_pylist(), schema)
    assert rowmark.sql(f"SELECT count(*) AS n FROM {table}") == [{"n": expected.num_rows}]
    for column, values in zip(expected.column_names, expected.columns, strict=True):
        count = f"SELECT count(*) AS n FROM {table} WHERE `{column}`"
        assert rowmark.sql(f"{count} IS NULL") == [{"n": values.null_count}], column
        assert rowmark.sql(f"{count} IS NOT NULL") == [{"n": len(values.drop_null())}], column


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])
def test_the_peers_see_a_delete_and_an_update(delta, rowmark, name):
    t, expected = copy(delta, name), expected_rows(name)
    path, rows = first_integer(expected.schema), expected.to_pylist()
    key = ".".join(f"`{part}`" for part in path)
    least, *_, most = sorted({at(row, path) for row in rows} - {None})
    # The key of this one is an identity column.
    target, value = (("name",), "new") if name == "v2_checkpoint_databricks" else (path, most - 1)

    rowmark.sql(f"DELETE FROM {t} WHERE {key} = {least}")
    rowmark.sql(f"UPDATE {t} SET `{'`.`'.join(target)}` = {value!r} WHERE {key} = {most}")

    kept = [row for row in rows if at(row, path) != least]
    for row in kept:
        if at(row, path) == most:
            at(row, target[:-1])[target[-1]] = value
    t.assert_rows(kept, without=WITHOUT.get(name, ()))


@pytest.mark.parametrize(("name", "feature"), REFUSED.items())
def test_a_write_is_refused_by_the_name_of_the_feature(delta, rowmark, name, feature):
    t = copy(delta, name)
    (key,) = first_integer(t.schema())

    for statement in [f"DELETE FROM {t} WHERE {key} > 1", f"UPDATE {t} SET {key} = 1"]:
        with t.unchanged(), pytest.raises(RowmarkError, match=feature):
            rowmark.sql(statement)
