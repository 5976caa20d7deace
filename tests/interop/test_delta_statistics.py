"""Delta's statistics are cut short and blind in places, each writer's in its own way. Nobody's may
lead a statement of ours astray, and ours may lead no reader astray."""

import math
import shutil
from datetime import datetime

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness.delta.schema import Schema, at
from harness.delta.statistics import read_statistics
from harness.samples import LAST_CHARACTER, SAMPLES, SMILE, sample_columns, sample_values

PREFIX = "k" * 32
EARLY, LATE = datetime(2024, 1, 1, 12), datetime(2024, 1, 1, 12, 0, 0, 900)
# As doubles, these two are the same number.
BIG, BIGGER = "12345678901234567890.01", "12345678901234567890.02"

# One file with two rows. By column: its type, and the values of rows 1 and 2.
COLUMNS = {
    "text": ("STRING", PREFIX, PREFIX + SMILE),
    "longer": ("STRING", PREFIX * 2, PREFIX * 2 + SMILE),
    "last": ("STRING", PREFIX, PREFIX + LAST_CHARACTER * 2),
    "instant": ("TIMESTAMP", EARLY, LATE),
    "clock": ("TIMESTAMP_NTZ", EARLY, LATE),
    "x": ("DOUBLE", 2.0, math.nan),
    "single": ("FLOAT", 0.1, math.inf),
    "amount": ("DECIMAL(22, 2)", BIG, BIGGER),
}
# Each holds for just the row with this id.
CONDITIONS = {
    f"text = '{PREFIX}{SMILE}'": 2,
    f"text > '{PREFIX}\uffff'": 2,
    f"text <= '{PREFIX}'": 1,
    f"longer = '{PREFIX * 2}{SMILE}'": 2,
    f"longer <= '{PREFIX * 2}'": 1,
    f"last > '{PREFIX}{LAST_CHARACTER}'": 2,
    f"instant = '{LATE}'": 2,
    "instant > '2024-01-01 12:00:00.000500'": 2,
    f"instant <= '{EARLY}'": 1,
    f"clock = '{LATE}'": 2,
    f"clock <= '{EARLY}'": 1,
    "x > 9": 2,
    "x <> 2": 2,
    "x = 2": 1,
    "single = CAST(0.1 AS FLOAT)": 1,
    "single > 1e30": 2,
    f"amount = CAST('{BIGGER}' AS DECIMAL(22, 2))": 2,
    f"amount < CAST('{BIGGER}' AS DECIMAL(22, 2))": 1,
}


def write(delta, writer):
    columns = ", ".join(f"{name} {of}" for name, (of, *_) in COLUMNS.items())
    t = delta.create(f"(id INT, {columns})", vectors=False, by="spark")
    if writer == "delta-rs":
        values = {name: [str(each) for each in pair] for name, (_, *pair) in COLUMNS.items()}
        values["instant"] = [f"{each}Z" for each in values["instant"]]
        write_deltalake(t.root, pa.table({"id": [1, 2], **values}).cast(t.schema()), mode="append")
    else:
        casts = (f"CAST(IF(id = 1, '{a}', '{b}') AS {of})" for of, a, b in COLUMNS.values())
        delta.engine(writer).sql(f"INSERT INTO {t} SELECT id, {', '.join(casts)} FROM range(1, 3)")
    assert len(t.log().state().files) == 1
    return t


def row(id_):
    return (id_, *(column[id_] for column in COLUMNS.values()))


@pytest.mark.parametrize("writer", ["rowmark", "spark", "delta-rs"])
def test_a_delete_finds_just_its_row_whoever_wrote_the_bounds(delta, rowmark, writer):
    original = write(delta, writer)

    for condition, id_ in CONDITIONS.items():
        t = delta.new_table()
        shutil.copytree(original.root, t.root)
        (result,) = rowmark.sql(f"DELETE FROM {t} WHERE {condition}")
        assert result["num_deleted_rows"] == 1, condition
        t.assert_rows([row(3 - id_)], without=["spark"])


def test_every_reader_finds_each_row_by_our_bounds(delta):
    t = write(delta, "rowmark")

    t.assert_rows([row(1), row(2)])
    for condition, id_ in CONDITIONS.items():
        t.assert_rows([row(id_)], condition)


@pytest.mark.parametrize("writer", ["rowmark", "spark"])
def test_spark_does_not_answer_from_the_bounds_of_deleted_rows(delta, rowmark, writer):
    t = delta.create("(id INT, n INT)")
    delta.engine(writer).sql(f"INSERT INTO {t} SELECT id, nullif(id, 0) FROM range(5)")
    query = f"SELECT count(*) AS c, count(n) AS n, min(id) AS least, max(id) AS most FROM {t}"
    assert delta.spark.sql(query) == [{"c": 5, "n": 4, "least": 0, "most": 4}]

    rowmark.sql(f"DELETE FROM {t} WHERE id IN (0, 4)")

    expected = [{"c": 3, "n": 3, "least": 1, "most": 3}]
    assert delta.spark.sql(query) == rowmark.sql(query) == expected
    t.assert_rows([(1, 1), (2, 2), (3, 3)], "n IS NOT NULL")


def test_values_of_every_type_survive_a_checkpoint_of_either_side(delta):
    properties = {"delta.checkpointInterval": 1, "delta.checkpoint.writeStatsAsStruct": "true"}
    properties["delta.checkpoint.writeStatsAsJson"] = "false"
    twins = delta.twins(sample_columns(SAMPLES), properties=properties)
    twins.sql(f"INSERT INTO {{t}} {sample_values(SAMPLES)}")
    expected = [each for each in twins.sparks.rows("spark") if each[0] != 2]

    for t, other in [(twins.ours, "spark"), (twins.sparks, "rowmark")]:
        t.hide_history()
        delta.engine(other).sql(f"DELETE FROM {t} WHERE price = 14.20 AND small = 34")
        t.hide_history()
        t.assert_rows(expected)


@pytest.mark.parametrize(
    "properties",
    [
        {},
        {"delta.dataSkippingNumIndexedCols": 3},
        {"delta.dataSkippingStatsColumns": "s.b,day", "delta.columnMapping.mode": "name"},
    ],
    ids=["all", "first", "named"],
)
def test_we_record_the_statistics_that_spark_records(delta, properties):
    twins = delta.twins(
        "(id INT, p INT, s STRUCT<a: STRING, b: DECIMAL(9, 2), c: BIGINT>, l ARRAY<INT>, day DATE)",
        "PARTITIONED BY (p)",
        properties=properties,
    )

    twins.sql("""
        INSERT INTO {t} SELECT id, 1,
            IF(id = 0, NULL, named_struct('a', concat('é', id), 'b', id * 1.25, 'c', NULL)),
            IF(id = 1, NULL, array(1)), date_add(DATE '1969-12-31', CAST(id AS INT))
        FROM range(4)""")

    assert statistics_by_column(twins.ours) == statistics_by_column(twins.sparks)


def statistics_by_column(t):
    state = t.log().state()
    (statistics,) = map(read_statistics, state.files.values())
    kinds = ("minValues", "maxValues", "nullCount")
    # Spark also counts the NULLs of an array. We leave that out.
    leaves = [leaf for leaf in Schema(state.metadata).leaves() if not pa.types.is_list(leaf.type)]
    return [[at(statistics, (kind, *leaf.path)) for kind in kinds] for leaf in leaves]
