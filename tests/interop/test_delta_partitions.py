"""A partition value is escaped in its folder's name, again in the log's path, and not at all in
`partitionValues`. Each writer escapes other characters, and spells other values its own way."""

import re

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness.samples import SAMPLES, SMILE, sample_columns, sample_literal, sample_values
from harness.upkeep import files_in

ODD = ["x y", "x/y", "x%20y", "x+y", "x=y", "x:y#z?", "5%", "..", "é", SMILE, "null", None]
# Two rows for each value, so that a change to one leaves its file alive.
ROWS = [(id_, ODD[id_ // 2], "old") for id_ in range(2 * len(ODD))]


def values(rows):
    return "VALUES " + ", ".join(map(str, rows)).replace("None", "NULL")


@pytest.mark.parametrize("writer", ["rowmark", "spark", "delta-rs"])
def test_odd_characters_survive_changes_and_maintenance(delta, rowmark, writer, vectors):
    t = delta.create(
        "(id INT, p STRING, v STRING)", "PARTITIONED BY (p)", vectors=False, by="spark"
    )
    if writer == "delta-rs":
        rows = pa.table(list(zip(*ROWS, strict=True)), schema=t.schema())
        write_deltalake(t.root, rows, mode="append")
    else:
        delta.engine(writer).sql(f"INSERT INTO {t} {values(ROWS)}")
    rowmark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('delta.enableDeletionVectors' = {vectors})")
    changed = [(id_, p, "new") for id_, p, _ in ROWS[::2]]

    for _ in range(2):
        (result,) = rowmark.sql(f"""
            MERGE INTO {t} t USING (SELECT * FROM {values(changed)} AS r (id, p, v)) s
            ON t.id = s.id AND t.p <=> s.p
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
        assert (result["num_updated_rows"], result["num_inserted_rows"]) == (len(ODD), 0)

    expected = changed + ROWS[1::2]
    t.assert_rows(expected)
    some = ("x%20y", "x+y", "é")
    t.assert_rows((row for row in expected if row[1] in some), f"p IN {some}")
    rowmark.sql(f"DELETE FROM {t} WHERE p IN ('x y', 'x/y') OR p IS NULL")
    delta.spark.sql(f"DELETE FROM {t} WHERE id % 2 = 1")
    left = [row for row in changed if row[1] not in ("x y", "x/y", None)]
    t.assert_rows(left)

    rowmark.sql(f"INSERT INTO {t} {values(ROWS[1::2])}")
    rowmark.sql(f"OPTIMIZE {t}")
    rowmark.sql("SET rowmark.retention_check = false")
    rowmark.sql(f"VACUUM {t} RETAIN 0 HOURS")
    t.assert_rows(left + ROWS[1::2])
    assert len(t.log().state().files) == len(ODD)
    assert files_in(t.root) - files_in(t.root / "_delta_log") == t.log().referenced()


def test_an_empty_string_is_a_null_partition_as_in_spark(delta):
    twins = delta.twins("(id INT, p STRING)", "PARTITIONED BY (p)")

    twins.sql("INSERT INTO {t} VALUES (1, ''), (2, NULL), (3, 'x')")

    twins.assert_same_rows()


NAMES = list(SAMPLES)


@pytest.mark.parametrize(("writer", "other"), [("rowmark", "spark"), ("spark", "rowmark")])
def test_every_type_is_a_partition_value(delta, writer, other):
    clauses = f"PARTITIONED BY ({', '.join(NAMES)})"
    t = delta.create(sample_columns(NAMES), clauses, by=writer)
    reference = delta.create(sample_columns(NAMES), clauses, by="spark")
    rows = f"{sample_values(NAMES)}, {sample_values(NAMES, 10).removeprefix('VALUES')}"
    third = " AND ".join(f"{name} = {sample_literal(name, 2)}" for name in NAMES)

    for engine, statement in [
        (writer, f"INSERT INTO {{t}} {rows}"),
        (other, f"DELETE FROM {{t}} WHERE id = 2 AND {third}"),
        (other, "UPDATE {t} SET id = id + 10 WHERE id >= 10"),
    ]:
        # A binary value has to be text that can stand in the name of a folder.
        statement = re.sub(r"X'(00|7F|FF)\w*'", "X'C3A9'", statement)
        delta.engine(engine).sql(statement.format(t=t))
        delta.spark.sql(statement.format(t=reference))

    expected = reference.rows("spark")
    assert len(expected) == 13
    t.assert_rows(expected)


def test_partition_values_of_delta_rs_are_read_as_it_wrote_them(delta, rowmark):
    names = [name for name in NAMES if name not in ("bytes", "text")]
    source = delta.create(sample_columns(names))
    # delta-rs spells a double without an exponent, and this one is then too long for a folder.
    rowmark.sql(f"INSERT INTO {source} {sample_values(names).replace('e-324', 'e-24')}")
    t = delta.new_table()
    rows = delta.duckdb.sql(f"FROM delta_scan('{source.root}')").to_arrow_table()
    write_deltalake(t.root, rows, partition_by=names)

    rowmark.sql(f"UPDATE {t} SET id = id + 10")

    t.assert_rows((id_ + 10, *rest) for id_, *rest in source.rows("rowmark"))
