"""MERGE WITH SCHEMA EVOLUTION gives the columns and rows that it gives in Spark with Delta."""

import pytest

from harness.values import canonical_rows

DEFINITION = "(id INT, v STRING, s STRUCT<a: INT>, l ARRAY<STRUCT<x: INT>>)"
LOAD = """INSERT INTO {t}
    SELECT id, 'old', named_struct('a', 1), array(named_struct('x', 1)) FROM range(4)"""
WIDER = """SELECT CAST(id AS INT) AS id, 'new' AS v, named_struct('b', 'B', 'a', 2) AS s,
    array(named_struct('x', 2, 'y', 3)) AS l, id * 1.5 AS extra, 'u' AS unused FROM range(3, 5)"""
NARROWER = "SELECT CAST(id AS INT) AS ID, DATE '2024-02-29' AS day FROM range(3, 5)"
STARS = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"

MERGES = {
    "new-columns-and-fields": (WIDER, STARS),
    "missing-columns": (NARROWER, STARS),
    "named-columns-only": (
        WIDER,
        """WHEN MATCHED THEN UPDATE SET extra = r.extra, s.b = r.s.b
        WHEN NOT MATCHED THEN INSERT (id, extra) VALUES (r.id, r.extra)""",
    ),
    "delete-only": (WIDER, "WHEN MATCHED THEN DELETE"),
}


@pytest.mark.parametrize(("source", "clauses"), MERGES.values(), ids=MERGES)
def test_both_formats_evolve_as_spark_with_delta_does(delta, lake, rowmark, source, clauses):
    merge = f"MERGE WITH SCHEMA EVOLUTION INTO {{t}} t USING ({source}) r ON t.id = r.id {clauses}"
    twins = delta.twins(DEFINITION, properties={"delta.columnMapping.mode": "name"})
    iceberg = lake.create(DEFINITION)

    for statement in (LOAD, merge):
        twins.sql(statement)
        rowmark.sql(statement.format(t=iceberg))

    twins.assert_same_rows()
    assert twins.ours.definition() == twins.sparks.definition()
    assert twins.ours.log().version == 2
    assert iceberg.schema().names == twins.sparks.schema().names
    expected = canonical_rows(delta.spark.sql(f"SELECT * FROM {twins.sparks}"), iceberg.schema())
    # PyIceberg reads a NULL list of structs as an empty one.
    lists = rowmark.sql(f"SELECT l FROM {iceberg} WHERE l IS NULL")
    iceberg.assert_rows(expected, without=["pyiceberg"] if lists else [])
