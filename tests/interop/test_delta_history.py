"""What the log says about each statement, and statements that go back in it, beside Spark's."""

import json

import pyarrow as pa

from harness.delta.log import bodies
from harness.layout import local
from harness.values import canonical

STATEMENTS = [
    "INSERT INTO {t} SELECT id, IF(id < 8, 'x', 'y') FROM range(16)",
    "INSERT INTO {t} SELECT id, 'z' FROM range(20, 22)",
    "DELETE FROM {t} WHERE id IN (1, 9)",
    "DELETE FROM {t} WHERE id = 2",
    "DELETE FROM {t} WHERE v = 'z'",
    "UPDATE {t} SET id = 30 WHERE id = 3",
    # This changes every file, as Spark would rewrite them all for its BY SOURCE clauses anyway.
    """MERGE INTO {t} t USING (SELECT * FROM VALUES (10), (11), (12), (50) AS r (id)) s
        ON t.id = s.id
        WHEN MATCHED AND t.id = 10 THEN DELETE
        WHEN MATCHED THEN UPDATE SET id = t.id + 100
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'y')
        WHEN NOT MATCHED BY SOURCE AND t.id = 13 THEN DELETE
        WHEN NOT MATCHED BY SOURCE AND t.id = 4 THEN UPDATE SET id = 104""",
    "ALTER TABLE {t} SET TBLPROPERTIES ('team' = 'sales')",
    "ALTER TABLE {t} ADD COLUMNS (note STRING)",
    "ALTER TABLE {t} ADD CONSTRAINT positive CHECK (id >= 0)",
    "ALTER TABLE {t} DROP CONSTRAINT positive",
    "INSERT OVERWRITE {t} VALUES (60, 'x', 'n')",
    "RESTORE TABLE {t} TO VERSION AS OF 4",
]


def counts(commit):
    """The names of the metrics, and the values of those that are neither bytes nor times."""
    metrics = commit["operationMetrics"] or {}
    varies = ("Bytes", "Size", "TimeMs")
    return {key: None if any(map(key.count, varies)) else n for key, n in metrics.items()}


def test_each_statement_is_labelled_and_counted_as_spark_does_it(delta, rowmark, vectors):
    twins = delta.twins("(id INT, v STRING)", "PARTITIONED BY (v)", vectors=vectors)
    for statement in STATEMENTS:
        twins.sql(statement)

    ours = delta.spark.sql(f"DESCRIBE HISTORY {twins.ours}")
    sparks = delta.spark.sql(f"DESCRIBE HISTORY {twins.sparks}")

    # We leave out a parameter that is NULL.
    for commit in sparks:
        parameters = commit["operationParameters"].items()
        commit["operationParameters"] = {key: it for key, it in parameters if it is not None}
    for t, as_spark_shows in [(twins.ours, ours), (twins.sparks, sparks)]:
        assert_same_result(rowmark.sql(f"DESCRIBE HISTORY {t}"), as_spark_shows)
    labels = ("version", "operation", "readVersion", "isBlindAppend")
    for our, spark in zip(ours, sparks, strict=True):
        assert {name: our[name] for name in labels} == {name: spark[name] for name in labels}
        if vectors and spark["operation"] == "UPDATE":
            spark["operationMetrics"]["numRemovedFiles"] = "0"  # It counts the file that it marked.
        assert counts(our) == counts(spark), our["operation"]
    twins.assert_same_rows()


def assert_same_result(ours, sparks):
    for our, spark in zip(ours, sparks, strict=True):
        assert list(our) == list(spark)
        for name, value in spark.items():
            if name in ("timestamp", "createdAt", "lastModified"):
                assert canonical(our[name], pa.timestamp("us")) == value, name
            else:
                assert our[name] == value, name


def test_the_details_of_a_table_are_those_that_spark_shows(delta, rowmark):
    for clauses, vectors in [("PARTITIONED BY (v) COMMENT 'c'", False), ("CLUSTER BY (v)", True)]:
        t = delta.create("(id INT, v STRING)", clauses, vectors=vectors, properties={"a": "b"})
        rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b'), (3, 'b')")
        rowmark.sql(f"DELETE FROM {t} WHERE id = 2")

        (ours,) = rowmark.sql(f"DESCRIBE DETAIL {t}")
        (sparks,) = delta.spark.sql(f"DESCRIBE DETAIL {t}")

        assert local(ours["location"]) == t.log().locate(sparks["location"]) == t.root
        assert_same_result([ours | {"location": None}], [sparks | {"location": None}])


def test_the_log_never_holds_the_values_of_a_condition(delta, rowmark):
    t = delta.create()
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'maria'), (3, 'z')")

    rowmark.sql(f"DELETE FROM {t} WHERE v = 'maria'")

    assert "maria" not in json.dumps(t.log().commits)
    t.assert_rows([(1, "a"), (3, "z")])


def test_each_side_restores_what_the_other_wrote(delta, rowmark, vectors):
    properties = {"delta.columnMapping.mode": "name", "delta.enableRowTracking": "true"}
    t = delta.create(vectors=vectors, properties=properties, by="spark")
    delta.spark.sql(f"INSERT INTO {t} SELECT id, 'a' FROM range(4)")
    delta.spark.sql(f"DELETE FROM {t} WHERE id = 0")
    lineage = t.lineage()
    rowmark.sql(f"ALTER TABLE {t} ADD COLUMN n INT")
    rowmark.sql(f"UPDATE {t} SET n = 7 WHERE id = 1")

    rowmark.sql(f"RESTORE TABLE {t} TO VERSION AS OF 2")

    t.assert_rows([(1, "a"), (2, "a"), (3, "a")])
    assert t.lineage() == lineage
    delta.spark.sql(f"RESTORE TABLE {t} TO VERSION AS OF 4")
    rowmark.sql(f"DELETE FROM {t} WHERE id = 2")
    t.assert_rows([(1, "a", 7), (3, "a", None)])


def test_replacing_a_table_keeps_its_history(delta, rowmark):
    properties = {"delta.columnMapping.mode": "name"}
    twins = delta.twins("(id INT, v STRING)", "PARTITIONED BY (v)", properties=properties)
    twins.sql("INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    twins.sql("DELETE FROM {t} WHERE id = 1")

    twins.sql("""
        CREATE OR REPLACE TABLE {t} USING delta PARTITIONED BY (p)
        TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name')
        AS SELECT id, 'x' AS p, id * 1.5 AS amount FROM range(3)""")

    t = twins.ours
    twins.assert_same_rows(without=["duckdb"])  # It reads mapped partition columns as NULL.
    assert t.definition() == twins.sparks.definition()
    assert t.log().state().metadata["id"] == bodies(t.log().commits[0], "metaData")[0]["id"]
    past = f"SELECT * FROM {t} VERSION AS OF 2"
    assert rowmark.sql(past) == delta.spark.sql(past) == [{"id": 2, "v": "b"}]
