"""rowmark maintains Spark's Delta tables, and Spark ours. Every peer reads after each step."""

import re

import pytest

from harness.delta.log import bodies
from harness.upkeep import age, files_in

COLUMNS = "(id INT, v STRING, region STRING, note STRING)"
FEATURES = {
    "delta.enableRowTracking": "true",
    "delta.enableChangeDataFeed": "true",
    "delta.checkpointInterval": 4,
}
GUARD = "spark.databricks.delta.retentionDurationCheck.enabled"
REPACK = "CALL system.rewrite_position_delete_files('{t}', options => map('rewrite-all', 'true'))"


@pytest.fixture
def unguarded(delta):
    """Lets both engines clean up at once, by the setting's one name."""
    for engine in (delta.rowmark, delta.spark):
        engine.sql(f"SET {GUARD} = false")
    yield
    delta.spark.sql(f"RESET {GUARD}")


def insert(first, end):
    region = "IF(id % 2 = 0, '5% off', 'a/b')"
    return f"INSERT INTO {{t}} SELECT id, 'old', {region}, 'n' FROM range({first}, {end})"


def maintain(t, *steps):
    """Each step has work to do, and neither rows nor lineage show it."""
    rows, lineage = t.rows("spark"), t.lineage()
    for engine, statement in steps:
        print(engine, statement)
        version = t.log().version
        t.lake.engine(engine).sql(statement.format(t=t))
        assert t.log().version > version
        t.assert_rows(rows)
        assert t.lineage() == lineage


def stored_files(t):
    return files_in(t.root) - files_in(t.root / "_delta_log")


def vectors(t):
    return [
        add["deletionVector"] for add in t.log().state().files.values() if add.get("deletionVector")
    ]


@pytest.mark.usefixtures("unguarded")
def test_we_maintain_a_table_of_sparks(delta, rowmark):
    t = delta.create(COLUMNS, "PARTITIONED BY (region)", properties=FEATURES, by="spark")
    for statement in [
        insert(0, 20),
        insert(20, 40),
        "DELETE FROM {t} WHERE id IN (0, 1, 20)",
        "UPDATE {t} SET v = 'new' WHERE id = 2",
    ]:
        delta.spark.sql(statement.format(t=t))
    written = t.log().version

    maintain(
        t,
        ("rowmark", REPACK),
        ("rowmark", "REORG TABLE {t} WHERE region = 'a/b' APPLY (PURGE)"),
        ("rowmark", "OPTIMIZE {t}"),
        ("rowmark", "OPTIMIZE {t} ZORDER BY (id, v)"),
    )
    assert (len(t.log().state().files), vectors(t)) == (2, [])
    assert t.feed(written + 1) == []

    rowmark.sql(f"DELETE FROM {t} WHERE id = 3")
    rows = t.rows("rowmark")
    # The tombstones that VACUUM needs are now in a checkpoint alone.
    t.hide_history()
    (t.root / "region=a%2Fb/stray.parquet").write_bytes(b"")
    dry_run = f"VACUUM {t} RETAIN 0 HOURS DRY RUN"
    ours, sparks = (
        {row["path"].rsplit("/", 1)[-1] for row in engine.sql(dry_run)}
        for engine in (rowmark, delta.spark)
    )
    assert "stray.parquet" in ours == sparks
    rowmark.sql(f"VACUUM {t} RETAIN 0 HOURS")
    assert stored_files(t) == t.log().referenced()
    assert not any("." in row["path"].rsplit("/", 1)[-1] for row in delta.spark.sql(dry_run))
    t.assert_rows(rows)
    delta.spark.sql(f"DELETE FROM {t} WHERE id = 4")
    t.assert_rows(row for row in rows if row[0] != 4)


@pytest.mark.usefixtures("unguarded")
def test_spark_maintains_what_we_have_written_and_maintained(delta, rowmark):
    mapped = FEATURES | {"delta.columnMapping.mode": "name"}
    t = delta.create(COLUMNS, "CLUSTER BY (id, v)", properties=mapped)
    for statement in [insert(0, 20), insert(20, 40), "DELETE FROM {t} WHERE id IN (0, 20)"]:
        rowmark.sql(statement.format(t=t))

    maintain(t, ("rowmark", REPACK), ("spark", "REORG TABLE {t} APPLY (PURGE)"))
    rowmark.sql(insert(50, 60).format(t=t))
    maintain(t, ("rowmark", "OPTIMIZE {t}"))
    rowmark.sql(insert(40, 50).format(t=t))
    rowmark.sql(f"UPDATE {t} SET v = 'new' WHERE id = 1")
    maintain(t, ("spark", "OPTIMIZE {t}"))
    rowmark.sql(f"ALTER TABLE {t} DROP COLUMN note")
    maintain(
        t, ("rowmark", "REORG TABLE {t} APPLY (PURGE)"), ("spark", "VACUUM {t} RETAIN 0 HOURS")
    )

    assert stored_files(t) == t.log().referenced()
    assert rowmark.sql(f"VACUUM {t} RETAIN 0 HOURS DRY RUN") == []


def test_peers_read_a_log_that_we_have_cleaned_up(delta, rowmark):
    properties = {
        "delta.checkpointInterval": 3,
        "delta.logRetentionDuration": "interval 2 days",
        "delta.deletedFileRetentionDuration": "interval 100 days",
    }
    t = delta.create(properties=properties)
    for id_ in range(4):
        rowmark.sql(f"INSERT INTO {t} VALUES ({id_}, 'a'), ({id_ + 10}, 'a')")
    for commit in t.root.glob("_delta_log/*.json"):
        commit.write_text(re.sub(r'"timestamp":\d+', '"timestamp":1000', commit.read_text()))
    age(files_in(t.root))

    for id_ in range(2):
        rowmark.sql(f"DELETE FROM {t} WHERE id = {id_}")

    log = t.log()
    assert (min(log.commits), sorted(log.checkpoints)) == (3, [3, 6])
    assert bodies(log.read_checkpoint(6), "remove")
    delta.spark.forget_tables()
    t.assert_rows((id_, "a") for id_ in (2, 3, 10, 11, 12, 13))
    assert len(delta.spark.sql(f"SELECT * FROM {t} VERSION AS OF 4")) == 8
