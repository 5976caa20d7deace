"""A script that reads the result of a maintenance statement works with either engine."""

import re
from pathlib import Path

RESULTS = Path(__file__).with_name("maintenance_results.txt")


def statements(of_format):
    lines = (line.split(" | ") for line in RESULTS.read_text().splitlines() if line[0] != "#")
    found = {statement: result for kind, statement, result in lines if kind == of_format}
    assert found
    return found


def result_types(spark, table, expected, **values):
    found = {}
    for statement in expected:
        sql = re.sub(r"\bt(?=\b|_again)", lambda _: str(table), statement)
        sql = re.sub(r"\$(\w+)", lambda name: str(values[name[1]]), sql)
        found[statement] = spark.session.sql(sql).schema.simpleString()
    return found


def test_the_listed_results_of_procedures_are_sparks(lake, rowmark, spark):
    t, expected = lake.create(), statements("iceberg")
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a')")
    version, metadata = t.layout().snapshot["snapshot-id"], t.load().metadata_location

    assert result_types(spark, t, expected, version=version, metadata=metadata) == expected


def test_the_listed_results_of_commands_are_sparks(delta, rowmark):
    t, expected = delta.create(), statements("delta")
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a')")

    assert result_types(delta.spark, t, expected) == expected
