"""The embedded catalog is Iceberg's JDBC catalog, and DDL means in it what it means in Spark."""

from contextlib import closing

import pyarrow as pa
import pytest
from pyiceberg.exceptions import TableAlreadyExistsError

from harness.lake import Table
from harness.readers import open_pyiceberg
from harness.rowmark import Rowmark, RowmarkError


def column(rows, name):
    return [row[name] for row in rows]


@pytest.mark.parametrize(("maker", "other"), [("rowmark", "spark"), ("spark", "rowmark")])
def test_each_sees_the_namespaces_and_tables_that_the_other_makes(lake, maker, other):
    namespace = f"by_{maker}"
    maker, other = lake.engine(maker), lake.engine(other)

    maker.sql(f"CREATE NAMESPACE {namespace}")
    assert namespace in column(other.sql("SHOW NAMESPACES"), "namespace")

    maker.sql(f"CREATE TABLE {namespace}.draft USING iceberg AS SELECT id FROM range(2)")
    other.sql(f"ALTER TABLE {namespace}.draft RENAME TO {namespace}.final")
    assert column(maker.sql(f"SHOW TABLES IN {namespace}"), "tableName") == ["final"]
    assert lake.pyiceberg.list_tables(namespace) == [(namespace, "final")]
    Table(lake, f"{namespace}.final").assert_rows([(0,), (1,)])

    other.sql(f"DROP TABLE {namespace}.final")
    other.sql(f"DROP NAMESPACE {namespace}")
    assert namespace not in column(maker.sql("SHOW NAMESPACES"), "namespace")


def test_a_view_of_sparks_is_neither_listed_nor_replaced_as_a_table(lake, rowmark, spark):
    rowmark.sql("CREATE NAMESPACE with_view")
    spark.sql("CREATE VIEW with_view.answer AS SELECT 42 AS n")

    assert rowmark.sql("SHOW TABLES IN with_view") == []
    with pytest.raises(RowmarkError, match="answer"):
        rowmark.sql("CREATE OR REPLACE TABLE with_view.answer (id INT)")
    assert spark.sql("SELECT * FROM with_view.answer") == [{"n": 42}]


def test_a_delta_table_is_neither_listed_nor_replaced_by_icebergs_engines(lake, rowmark, spark):
    rowmark.sql("CREATE NAMESPACE with_delta")
    rowmark.sql("CREATE TABLE with_delta.answer USING delta AS SELECT 42 AS n")

    assert spark.sql("SHOW TABLES IN with_delta") == []
    assert lake.pyiceberg.list_tables("with_delta") == []
    with pytest.raises(Exception, match="answer"):
        spark.sql("CREATE TABLE with_delta.answer (id INT)")
    with pytest.raises(TableAlreadyExistsError):
        lake.pyiceberg.create_table("with_delta.answer", pa.schema({"id": pa.int32()}))
    assert rowmark.sql("SELECT * FROM with_delta.answer") == [{"n": 42}]


def test_a_catalog_and_table_of_pyicebergs_making_can_be_changed(tmp_path):
    with closing(open_pyiceberg(tmp_path)) as catalog, closing(Rowmark(tmp_path)) as rowmark:
        rows = pa.table({"id": [1, 2, 3], "v": ["a", "b", "c"]})
        catalog.create_namespace("db")
        catalog.create_table("db.t", rows.schema).append(rows)

        rowmark.sql("SET rowmark.write_mode = merge-on-read")
        rowmark.sql("DELETE FROM db.t WHERE id = 2")
        catalog.load_table("db.t").append(rows.slice(1, 1))
        rowmark.sql("UPDATE db.t SET v = upper(v) WHERE id > 1")

        found = catalog.load_table("db.t").scan().to_arrow().sort_by("id")
        assert found.to_pydict() == {"id": [1, 2, 3], "v": ["a", "B", "C"]}


ALTERATIONS = [
    "ADD COLUMNS (extra MAP<STRING, STRUCT<a: INT>> COMMENT 'more', s.c DATE, l.element.y INT)",
    "RENAME COLUMN s.a TO renamed",
    "ALTER COLUMN s.renamed TYPE BIGINT",
    "ALTER COLUMN d TYPE DECIMAL(20, 2)",
    "DROP COLUMN s.b",
    "ADD COLUMN s.b INT",
    "WRITE ORDERED BY d DESC, truncate(2, v) NULLS LAST",
    "SET TBLPROPERTIES ('team' = 'sales', 'format-version' = '3')",
    "UNSET TBLPROPERTIES ('team')",
]


def definition(table):
    metadata = table.layout().metadata
    keys = ["format-version", "last-column-id", "current-schema-id", "schemas"]
    keys += ["partition-specs", "default-sort-order-id", "sort-orders"]
    watched = {key: metadata["properties"].get(key) for key in ("team", "write.distribution-mode")}
    return {key: metadata[key] for key in keys} | watched


def test_ddl_leaves_the_metadata_that_spark_leaves(lake):
    twins = lake.twins(
        """(id BIGINT NOT NULL COMMENT 'key', s STRUCT<a: INT, b: STRING>, v VARCHAR(9),
        tiny TINYINT, l ARRAY<STRUCT<x: INT>>, m MAP<INT, ARRAY<DATE>>, d DECIMAL(9, 2))
        PARTITIONED BY (bucket(2, id))""",
        version=2,
    )
    assert definition(twins.ours) == definition(twins.sparks)
    twins.sql("""INSERT INTO {t} VALUES (1, named_struct('a', 2, 'b', 'gone'), 'text', 3,
        array(named_struct('x', 4)), map(5, array(DATE '2024-01-06')), 7.5)""")

    for alteration in ALTERATIONS:
        twins.sql(f"ALTER TABLE {{t}} {alteration}")
        assert definition(twins.ours) == definition(twins.sparks), alteration

    twins.assert_same_rows()


def test_a_replaced_table_keeps_its_history_as_in_spark(lake, rowmark, spark):
    twins = lake.twins("(id INT, v STRING) PARTITIONED BY (v)")
    twins.sql("INSERT INTO {t} VALUES (1, 'a')")
    before = twins.ours.layout().snapshot["snapshot-id"]

    twins.sql("CREATE OR REPLACE TABLE {t} USING iceberg AS SELECT 2.5D AS x, 7 AS id")

    assert definition(twins.ours) == definition(twins.sparks)
    twins.assert_same_rows()
    assert spark.sql(f"SELECT * FROM {twins.ours} VERSION AS OF {before}") == [{"id": 1, "v": "a"}]


def test_a_column_can_be_required_once_its_nulls_are_deleted(lake, rowmark, spark, version):
    t = lake.create(version=version)
    spark.sql(f"INSERT INTO {t} SELECT id, IF(id = 1, NULL, 'a') FROM range(4)")
    rowmark.sql(f"DELETE FROM {t} WHERE v IS NULL")

    rowmark.sql(f"ALTER TABLE {t} ALTER COLUMN v SET NOT NULL")

    t.assert_rows([(0, "a"), (2, "a"), (3, "a")])
    spark.sql(f"UPDATE {t} SET v = 'n' WHERE id = 2")
    t.assert_rows([(0, "a"), (2, "n"), (3, "a")])


def test_spark_writes_the_default_that_we_set(lake, rowmark, spark):
    t = lake.create()

    rowmark.sql(f"ALTER TABLE {t} ALTER COLUMN v SET DEFAULT 'open'")
    spark.sql(f"INSERT INTO {t} VALUES (1, DEFAULT)")
    rowmark.sql(f"ALTER TABLE {t} ALTER COLUMN v DROP DEFAULT")
    spark.sql(f"INSERT INTO {t} VALUES (2, DEFAULT)")

    t.assert_rows([(1, "open"), (2, None)])
