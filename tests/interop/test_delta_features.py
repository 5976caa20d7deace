"""Table features whose rules the common turns cannot show, or that are turned on in mid-life."""

from datetime import UTC, datetime
from itertools import cycle

import pytest

from harness.delta.log import bodies
from harness.rowmark import RowmarkError

each_order = pytest.mark.parametrize(
    ("first", "second"), [("rowmark", "spark"), ("spark", "rowmark")]
)


def alternate(delta, t, engines, statements):
    for engine, statement in zip(cycle(engines), statements, strict=False):
        print(engine, statement)
        delta.engine(engine).sql(statement.format(t=t))


def test_an_append_only_table_takes_new_rows_and_nothing_else(delta, rowmark):
    t = delta.create(
        properties={"delta.appendOnly": "true", "delta.checkpointInterval": 1}, by="spark"
    )
    merge = "MERGE INTO {t} t USING (SELECT * FROM VALUES (1, 'm'), (4, 'm') AS r (id, v)) s"
    merge += " ON t.id = s.id WHEN NOT MATCHED THEN INSERT *"
    for engine, statement in [
        ("rowmark", "INSERT INTO {t} VALUES (1, 'a'), (2, 'b')"),
        ("spark", "INSERT INTO {t} VALUES (3, 'c')"),
        ("rowmark", merge),
    ]:
        delta.engine(engine).sql(statement.format(t=t))
        t.hide_history()

    for statement in [
        "DELETE FROM {t} WHERE id = 1",
        "UPDATE {t} SET v = 'n' WHERE id = 3",
        merge.replace("WHEN", "WHEN MATCHED THEN DELETE WHEN"),
        "INSERT OVERWRITE {t} VALUES (5, 'e')",
        "TRUNCATE TABLE {t}",
    ]:
        with t.unchanged(), pytest.raises(RowmarkError, match="appendOnly"):
            rowmark.sql(statement.format(t=t))
    t.assert_rows([(1, "a"), (2, "b"), (3, "c"), (4, "m")])


@each_order
def test_identity_values_are_kept_and_never_given_twice(delta, first, second):
    key = "key BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 100 INCREMENT BY 10)"
    properties = {"delta.checkpointInterval": 3}
    t = delta.create(f"(id INT, v STRING, {key})", vectors=False, properties=properties, by=first)
    turns = [
        "INSERT INTO {t} (id, v) VALUES (1, 'a'), (2, 'b'), (3, 'c')",
        "INSERT INTO {t} (id, v) VALUES (4, 'd'), (5, 'e')",
        "UPDATE {t} SET v = 'n' WHERE id IN (1, 4)",
        "DELETE FROM {t} WHERE id IN (2, 5)",
        """MERGE INTO {t} t USING (SELECT id FROM range(4, 8)) s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET v = 'u'
            WHEN NOT MATCHED AND s.id > 5 THEN INSERT (id, v) VALUES (s.id, 'm')""",
        "INSERT INTO {t} (id, v) VALUES (8, 'h')",
    ]
    keys = {}

    for engine, turn in zip(cycle([second, first]), turns, strict=False):
        delta.engine(engine).sql(turn.format(t=t))
        if t.log().version in t.log().checkpoints:
            t.hide_history()
        keys = {id_: key for id_, _, key in t.rows("rowmark")} | keys

    assert len(set(keys.values())) == 8
    assert all(key >= 100 and key % 10 == 0 for key in keys.values())
    values = {1: "n", 3: "c", 4: "u", 6: "m", 7: "m", 8: "h"}
    t.assert_rows((id_, v, keys[id_]) for id_, v in values.items())


@pytest.mark.parametrize("mode", ["name", "id"])
@each_order
def test_mapped_columns_are_added_renamed_and_dropped_by_each_side(delta, mode, first, second):
    t = delta.create(
        "(id INT, p STRING, v STRING, s STRUCT<a: INT, b: INT>)",
        "PARTITIONED BY (p)",
        properties={"delta.columnMapping.mode": mode},
        by=first,
    )

    alternate(
        delta,
        t,
        [second, first],
        [
            "INSERT INTO {t} SELECT id, 'x', 'old', named_struct('a', 1, 'b', 2) FROM range(3)",
            "ALTER TABLE {t} ADD COLUMNS (`odd, name=` STRING, s.c ARRAY<STRUCT<d: INT>>)",
            "ALTER TABLE {t} RENAME COLUMN p TO part",
            "ALTER TABLE {t} RENAME COLUMN s.a TO z",
            "ALTER TABLE {t} DROP COLUMN s.b",
            "ALTER TABLE {t} DROP COLUMN v",
            # The old values of the dropped columns must not come back with their names.
            "ALTER TABLE {t} ADD COLUMNS (v STRING, s.b INT)",
            "UPDATE {t} SET `odd, name=` = 'o', s.c = array(named_struct('d', 4)) WHERE id = 0",
            "UPDATE {t} SET v = 'new', part = 'y', s.b = 5 WHERE id = 1",
        ],
    )

    assert t.schema().names == ["id", "part", "s", "odd, name=", "v"]
    expected = [
        (0, "x", (1, [(4,)], None), "o", None),
        (1, "y", (1, None, 5), None, "new"),
        (2, "x", (1, None, None), None, None),
    ]
    # DuckDB gives NULL for a mapped partition column, whoever wrote it.
    t.assert_rows(expected, without=["duckdb"])
    t.assert_rows(expected[1:2], "part = 'y' AND v = 'new'", without=["duckdb"])


WIDENINGS = {
    "tiny": ("TINYINT", "SMALLINT", "-7", "300"),
    "small": ("SMALLINT", "BIGINT", "-7", "5000000000"),
    "whole": ("INT", "DOUBLE", "-7", "0.5"),
    "count": ("INT", "DECIMAL(14, 2)", "-7", "0.25"),
    "single": ("FLOAT", "DOUBLE", "0.1", "1e100"),
    "price": ("DECIMAL(5, 2)", "DECIMAL(30, 4)", "-1.25", "1e20"),
    "day": ("DATE", "TIMESTAMP_NTZ", "'1969-12-31'", "'2024-02-29 12:00:00.000900'"),
}


@each_order
def test_one_side_widens_types_and_the_other_changes_the_narrow_files(delta, first, second):
    columns = ", ".join(f"{name} {narrow}" for name, (narrow, *_) in WIDENINGS.items())
    old = ", ".join(f"CAST({value} AS {narrow})" for narrow, _, value, _ in WIDENINGS.values())
    new = ", ".join(f"CAST({value} AS {wide})" for _, wide, _, value in WIDENINGS.values())
    properties = {"delta.enableTypeWidening": "true", "delta.feature.timestampNtz": "supported"}
    twins = delta.twins(f"(id INT, {columns}, l ARRAY<INT>)", properties=properties)
    changes = [f"{name} TYPE {wide}" for name, (_, wide, *_) in WIDENINGS.items()]
    is_old = "single > {least} AND single < 1 AND whole = -7 AND count = -7 AND price = -1.25"
    # Widened, the float 0.1 exceeds the double 0.1. Spark skips its own file by the bound "0.1".
    least = {"rowmark": "0.1D", "spark": "0"}

    for engine, statement in [
        (second, f"INSERT INTO {{t}} SELECT id, {old}, array(1) FROM range(3)"),
        *((first, f"ALTER TABLE {{t}} ALTER COLUMN {change}") for change in changes),
        (first, "ALTER TABLE {t} ALTER COLUMN l.element TYPE BIGINT"),
        (second, f"INSERT INTO {{t}} SELECT 3, {new}, array(5000000000)"),
        (second, f"UPDATE {{t}} SET small = small * 5000000000 WHERE id = 1 AND {is_old}"),
        (first, "DELETE FROM {t} WHERE id = 2 AND day = TIMESTAMP_NTZ '1969-12-31 00:00:00'"),
    ]:
        delta.spark.sql(statement.format(t=twins.sparks, least=least["spark"]))
        delta.engine(engine).sql(statement.format(t=twins.ours, least=least[engine]))

    assert delta.spark.sql(f"SELECT id FROM {twins.ours} WHERE small < -7") == [{"id": 1}]
    assert twins.ours.definition() == twins.sparks.definition()
    twins.assert_same_rows(without=["delta-rs"])  # It refuses the feature.


@pytest.mark.parametrize(
    "setting",
    [
        "'delta.enableDeletionVectors' = 'true'",
        "'delta.enableChangeDataFeed' = 'true'",
        "'delta.columnMapping.mode' = 'name'",
        "'delta.checkpointPolicy' = 'v2'",
        "'delta.enableTypeWidening' = 'true'",
    ],
    ids=lambda setting: setting.split("'")[1],
)
def test_turning_a_feature_on_raises_the_protocol_as_spark_does(delta, setting):
    twins = delta.twins(vectors=False, properties={"delta.checkpointInterval": 3})
    twins.sql("INSERT INTO {t} VALUES (1, 'a'), (2, 'b'), (3, 'c')")

    twins.sql(f"ALTER TABLE {{t}} SET TBLPROPERTIES ({setting})")

    t = twins.ours
    assert t.definition() == twins.sparks.definition()
    delta.rowmark.sql(f"UPDATE {t} SET v = 'n' WHERE id = 1")
    t.hide_history()
    without = ["delta-rs"] if "Widening" in setting else []  # It refuses the feature.
    t.assert_rows([(1, "n"), (2, "b"), (3, "c")], without=without)


def test_row_tracking_that_we_turn_on_numbers_the_rows_that_are_there(delta, rowmark):
    t = delta.create(by="spark")
    delta.spark.sql(f"INSERT INTO {t} SELECT id, 'a' FROM range(3)")
    rowmark.sql(f"UPDATE {t} SET v = 'n' WHERE id = 0")

    rowmark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('delta.enableRowTracking' = 'true')")

    before = t.lineage()
    delta.spark.sql(f"""
        MERGE INTO {t} t USING (SELECT id, 'm' AS v FROM range(2, 4)) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    after = t.lineage()
    assert [after[id_] for id_ in range(3)] == [before[0], before[1], (before[2][0], 4)]
    assert len({row_id for row_id, _ in after.values()}) == 4
    t.assert_rows([(0, "n"), (1, "a"), (2, "m"), (3, "m")])


def test_vectors_stay_in_force_once_they_are_turned_off(delta):
    t = delta.create(by="spark")
    delta.spark.sql(f"INSERT INTO {t} SELECT id, 'a' FROM range(5)")
    delta.spark.sql(f"DELETE FROM {t} WHERE id = 0")
    delta.spark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('delta.enableDeletionVectors' = false)")

    delta.rowmark.sql(f"DELETE FROM {t} WHERE id = 1")

    assert [add.get("deletionVector") for add in t.log().state().files.values()] == [None]
    t.assert_rows([(2, "a"), (3, "a"), (4, "a")])


@each_order
def test_time_travel_goes_by_commit_timestamps_once_they_are_on(delta, first, second):
    t = delta.create(by=first)
    alternate(
        delta,
        t,
        [second, first],
        [
            "INSERT INTO {t} VALUES (1, 'a')",
            "ALTER TABLE {t} SET TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true')",
            "INSERT INTO {t} VALUES (3, 'c')",
            "INSERT INTO {t} VALUES (4, 'd')",
        ],
    )
    log = t.log()
    times = {n: bodies(log.commits[n], "commitInfo")[0]["inCommitTimestamp"] for n in (2, 3, 4)}
    assert log.state().setting("inCommitTimestampEnablementVersion") == "2"
    assert log.state().setting("inCommitTimestampEnablementTimestamp") == str(times[2])
    for version in times:
        (t.root / f"_delta_log/{version:020}.json").touch()  # As copying the table would.
    delta.spark.forget_tables()

    for time, ids in [(times[3] - 1, [1]), (times[3], [1, 3]), (times[4], [1, 3, 4])]:
        moment = datetime.fromtimestamp(time / 1000, UTC).replace(tzinfo=None)
        query = f"SELECT id FROM {t} TIMESTAMP AS OF '{moment}' ORDER BY id"
        assert delta.rowmark.sql(query) == delta.spark.sql(query) == [{"id": id_} for id_ in ids]
    t.assert_rows([(1, "a"), (3, "c"), (4, "d")])


def test_the_feed_of_whole_files_and_of_repeated_matches_is_sparks(delta, vectors):
    twins = delta.twins(
        "(id INT, p STRING)",
        "PARTITIONED BY (p)",
        vectors=vectors,
        properties={"delta.enableChangeDataFeed": "true"},
    )

    for statement in [
        "INSERT INTO {t} SELECT id, IF(id < 4, 'x', 'y') FROM range(9)",
        """MERGE INTO {t} t USING (SELECT * FROM VALUES (0), (0), (4) AS r (id)) s ON t.id = s.id
            WHEN MATCHED THEN DELETE""",
        "DELETE FROM {t} WHERE p = 'x'",
        """MERGE INTO {t} t USING (SELECT id FROM range(5, 7)) s ON t.id = s.id
            WHEN NOT MATCHED BY SOURCE AND t.id = 7 THEN DELETE
            WHEN NOT MATCHED BY SOURCE THEN UPDATE SET p = NULL""",
        "INSERT OVERWRITE {t} VALUES (20, 'z')",
        "RESTORE TABLE {t} TO VERSION AS OF 2",
    ]:
        twins.sql(statement)

    assert twins.ours.feed(1) == twins.sparks.feed(1)
    twins.assert_same_rows()


def test_sparks_maintenance_keeps_the_rows_that_we_left(delta, rowmark):
    t = delta.create(
        "(id INT, v STRING, p STRING)",
        "PARTITIONED BY (p)",
        properties={"delta.enableRowTracking": "true", "delta.checkpointInterval": 4},
    )
    rowmark.sql(f"INSERT INTO {t} SELECT id, 'old', IF(id < 4, '5%', 'a b') FROM range(8)")
    rowmark.sql(f"DELETE FROM {t} WHERE id IN (0, 4)")
    # The file of both vectors is now dead for one partition, and live for the other.
    rowmark.sql(f"UPDATE {t} SET v = 'new' WHERE id = 1")
    rowmark.sql(f"UPDATE {t} SET v = 'newer' WHERE id = 1")
    t.hide_history()
    expected = [(1, "newer", "5%"), (2, "old", "5%"), (3, "old", "5%")]
    expected += [(id_, "old", "a b") for id_ in (5, 6, 7)]
    lineage = t.lineage()

    def vacuum():
        check = "spark.databricks.delta.retentionDurationCheck.enabled"
        delta.spark.sql(f"SET {check} = false")
        delta.spark.sql(f"VACUUM {t} RETAIN 0 HOURS")
        delta.spark.sql(f"RESET {check}")
        log = t.log()
        live = {log.locate(path) for path, _ in log.state().files}
        assert set(t.root.glob("[!_]*/*.parquet")) == live
        t.assert_rows(expected)

    vacuum()
    delta.spark.sql(f"OPTIMIZE {t}")
    vacuum()
    assert t.lineage() == lineage
    rowmark.sql(f"DELETE FROM {t} WHERE id = 2")
    rowmark.sql(f"UPDATE {t} SET v = 'last' WHERE id = 3")
    assert t.lineage()[3] == (lineage[3][0], t.log().version)
    t.assert_rows([expected[0], (3, "last", "5%"), *expected[3:]])


def test_dates_in_the_old_calendar_keep_their_values(delta, rowmark, vectors):
    """Databricks writes days before October 1582 as the Julian calendar counts them."""
    days = ["0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15", "2024-02-29"]
    t = delta.create(
        "(id INT, day DATE, instant TIMESTAMP, s STRUCT<l: ARRAY<DATE>, t: TIMESTAMP>)",
        vectors=vectors,
        by="spark",
    )
    settings = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
    for setting in settings:
        delta.spark.sql(f"SET {setting} = LEGACY")
    try:
        delta.spark.sql(f"""
            INSERT INTO {t} SELECT id, day, day, named_struct('l', array(day), 't', day)
            FROM (SELECT id, to_date(array{tuple(days)}[id]) AS day FROM range(5))""")
    finally:
        for setting in settings:
            delta.spark.sql(f"RESET {setting}")

    for id_, day in enumerate(days):
        for condition in [f"day = '{day}'", f"instant = '{day}'", f"s.t = '{day}'"]:
            assert rowmark.sql(f"SELECT id FROM {t} WHERE {condition}") == [{"id": id_}], condition
    rowmark.sql(f"UPDATE {t} SET id = id + 10 WHERE day < '1582-10-01'")

    ids = [10, 11, 2, 3, 4]
    expected = [(id_, day, day, ([day], day)) for id_, day in zip(ids, days, strict=True)]
    # The other two do not convert the days in what is left of Spark's file.
    t.assert_rows(expected, without=["delta-rs", "duckdb"] if vectors else [])
