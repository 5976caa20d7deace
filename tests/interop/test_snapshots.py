"""Other engines' conflict checks and incremental reads go by a snapshot's summary, so ours must
say what Spark's would."""

STATEMENTS = [
    "INSERT INTO {t} SELECT id, IF(id < 6, 'x', 'y') FROM range(12)",
    "INSERT INTO {t} VALUES (20, 'z'), (21, 'z')",
    "DELETE FROM {t} WHERE id IN (1, 7)",
    "DELETE FROM {t} WHERE id = 2",
    "DELETE FROM {t} WHERE v = 'z'",
    "UPDATE {t} SET id = 30 WHERE id = 3",
    """MERGE INTO {t} t USING (SELECT id FROM range(8, 9)) s ON t.id = s.id
        WHEN MATCHED THEN DELETE""",
    """MERGE INTO {t} t USING (SELECT id FROM range(40, 42)) s ON t.id = s.id
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'w')""",
    """MERGE INTO {t} t USING (SELECT * FROM VALUES (9), (50) AS r (id)) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET v = 'u'
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'u')""",
    "INSERT OVERWRITE {t} VALUES (60, 'x')",
    "TRUNCATE TABLE {t}",
]


def counts(table):
    """The summary, without sizes in bytes and what only names the writer."""
    summary = table.layout().snapshot["summary"]
    wanted = ("operation", "added-", "deleted-", "removed-", "total-", "changed-")
    return {key: n for key, n in summary.items() if key.startswith(wanted) and "size" not in key}


def test_each_statement_is_labelled_and_counted_as_spark_does_it(lake, version, mode):
    twins = lake.twins("(id INT, v STRING) PARTITIONED BY (v)", version=version, mode=mode)

    for statement in STATEMENTS:
        twins.sql(statement)
        assert counts(twins.ours) == counts(twins.sparks), statement

    twins.assert_same_rows()


def test_spark_reads_our_appends_incrementally(lake, rowmark, spark):
    t = lake.create()
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    start = t.layout().snapshot["snapshot-id"]
    rowmark.sql(f"INSERT INTO {t} VALUES (3, 'c')")
    rowmark.sql(f"UPDATE {t} SET v = 'n' WHERE id = 1")
    rowmark.sql(f"INSERT INTO {t} VALUES (4, 'd')")

    appended = spark.session.read.option("start-snapshot-id", start).table(t.name).collect()

    assert sorted(row.id for row in appended) == [3, 4]


def test_time_travel_agrees_with_spark_and_uses_the_schema_of_the_time(lake, rowmark, spark):
    t = lake.create()
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    spark.sql(f"ALTER TABLE {t} CREATE TAG loaded")
    spark.sql(f"DELETE FROM {t} WHERE id = 1")
    rowmark.sql(f"ALTER TABLE {t} RENAME COLUMN v TO w")
    rowmark.sql(f"UPDATE {t} SET w = 'n'")
    history = spark.sql(f"SELECT snapshot_id, made_current_at FROM {t}.history")
    assert len(history) == 3

    pasts = [f"VERSION AS OF {row['snapshot_id']}" for row in history]
    pasts += [f"TIMESTAMP AS OF '{row['made_current_at']}'" for row in history]
    for past in [*pasts, "VERSION AS OF 'loaded'"]:
        query = f"SELECT * FROM {t} {past} ORDER BY id"
        assert rowmark.sql(query) == spark.sql(query), past


def test_a_write_after_a_rollback_builds_on_the_restored_rows(lake, rowmark, spark):
    t = lake.create()
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    loaded = t.layout().snapshot["snapshot-id"]
    rowmark.sql(f"DELETE FROM {t} WHERE id = 1")
    spark.sql(f"CALL system.rollback_to_snapshot('{t}', {loaded})")

    rowmark.sql(f"DELETE FROM {t} WHERE id = 2")

    t.assert_rows([(1, "a"), (3, "c")])


def test_every_reader_sees_a_restored_table_and_spark_builds_on_it(lake, rowmark, spark, version):
    t = lake.create(version=version)
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')")
    spark.sql(f"DELETE FROM {t} WHERE id = 1")
    earlier = t.layout().snapshot["snapshot-id"]
    rowmark.sql(f"UPDATE {t} SET v = 'n' WHERE id = 2")
    spark.sql(f"INSERT INTO {t} VALUES (5, 'e')")

    rowmark.sql(f"RESTORE TABLE {t} TO VERSION AS OF {earlier}")

    t.assert_rows([(2, "b"), (3, "c"), (4, "d")])
    spark.sql(f"UPDATE {t} SET v = 'u' WHERE id = 3")
    t.assert_rows([(2, "b"), (3, "u"), (4, "d")])


def test_branches_tags_and_statistics_files_survive_our_commits(lake, rowmark, spark):
    t = lake.create()
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'b')")
    spark.sql(f"ALTER TABLE {t} CREATE TAG loaded RETAIN 7 DAYS")
    spark.sql(f"ALTER TABLE {t} CREATE OR REPLACE BRANCH main WITH SNAPSHOT RETENTION 5 SNAPSHOTS")
    spark.sql(f"ALTER TABLE {t} CREATE BRANCH trial")
    spark.sql(f"INSERT INTO {t}.branch_trial VALUES (9, 'trial')")
    spark.sql(f"CALL system.compute_table_stats('{t}')")
    before = t.layout().metadata
    assert before["statistics"]

    rowmark.sql(f"UPDATE {t} SET v = 'n' WHERE id = 1")

    after = t.layout().metadata
    before["refs"]["main"]["snapshot-id"] = after["current-snapshot-id"]
    assert (after["refs"], after["statistics"]) == (before["refs"], before["statistics"])
    assert len(spark.sql(f"SELECT * FROM {t}.branch_trial")) == 3
    t.assert_rows([(1, "n"), (2, "b")])


def test_sparks_maintenance_keeps_the_rows_that_we_left(lake, rowmark, spark, version):
    t = lake.create(version=version)
    for first in (0, 10):
        rowmark.sql(f"INSERT INTO {t} SELECT id, 'old' FROM range({first}, {first + 4})")
    rowmark.sql(f"DELETE FROM {t} WHERE id IN (0, 10)")
    rowmark.sql(f"UPDATE {t} SET v = 'new' WHERE id IN (1, 11)")
    expected = [(1, "new"), (11, "new"), *((id_, "old") for id_ in (2, 3, 12, 13))]

    everything = "options => map('rewrite-all', 'true')"
    for call in [
        f"expire_snapshots('{t}', TIMESTAMP '9999-01-01')",
        f"rewrite_position_delete_files('{t}', {everything})",
        f"rewrite_data_files('{t}', {everything})",
    ]:
        spark.sql(f"CALL system.{call}")
        t.assert_rows(expected)
