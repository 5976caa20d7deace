"""rowmark maintains Spark's Iceberg tables, and Spark ours. Every peer reads after each step."""

from datetime import UTC, datetime

import pytest

from harness.lake import Table
from harness.layout import EQUALITY_DELETES, POSITION_DELETES, is_vector, local
from harness.row_delta import RowDelta
from harness.upkeep import age, files_in

DEFINITION = "(id INT, v STRING, region STRING) PARTITIONED BY (region)"
EVERYTHING = "options => map('rewrite-all', 'true')"
FUTURE = "TIMESTAMP '9999-01-01'"
NO_GUARD = "SET rowmark.retention_check = false"


def region(id_):
    return ["north", "far south"][id_ % 2]


class Subject:
    """A table with the rows and lineage that it should have, whatever maintains it."""

    def __init__(self, lake, writer, version, **properties):
        self.lake, self.writer = lake, lake.engine(writer)
        self.t = lake.create(DEFINITION, version=version, properties=properties, by=self.writer)
        self.rows = {}
        self.lineage = None

    def insert(self, ids):
        rows = {id_: (id_, f"v{id_}", region(id_)) for id_ in ids}
        self._write(f"INSERT INTO {self.t} VALUES {', '.join(map(str, rows.values()))}")
        self.rows |= rows

    def delete(self, *ids):
        self._write(f"DELETE FROM {self.t} WHERE id IN ({', '.join(map(str, ids))})")
        self._forget(ids)

    def update(self, id_):
        self._write(f"UPDATE {self.t} SET v = 'new' WHERE id = {id_}")
        self.rows[id_] = (id_, "new", region(id_))

    def delete_equal(self, *ids):
        with RowDelta(self.t) as delta:
            for id_ in ids:
                delta.delete_equal({"id": [id_]}, f"region={region(id_)}")
        self._forget(ids)

    def maintain(self, engine, statement):
        """Runs a statement that has work to do, and checks that no reader can tell."""
        print(engine, statement)
        before = self.t.load().metadata_location
        has_lineage = self.t.layout().metadata["format-version"] >= 3
        if has_lineage and self.lineage is None:
            self.lineage = self.t.lineage("spark")

        result = self.lake.engine(engine).sql(statement.format(t=self.t))

        assert self.t.load().metadata_location != before
        self.t.assert_rows(self.rows.values())
        if has_lineage:
            assert self.t.lineage("spark") == self.t.lineage("rowmark") == self.lineage
        return result

    def files(self):
        return files_in(local(self.t.load().location()))

    def assert_clean(self):
        """Neither the audit nor Spark finds a file that is missing or is not needed."""
        audit = {file for file in self.files() if file.match("_rowmark/*/audit/commits/*.json")}
        assert self.files() - audit == self.t.layout().referenced()
        age(self.files())
        orphans = f"CALL system.remove_orphan_files('{self.t}', dry_run => true)"
        assert self.lake.spark.sql(orphans) == []

    def _write(self, statement):
        self.writer.sql(statement)
        self.lineage = None

    def _forget(self, ids):
        self.rows = {id_: row for id_, row in self.rows.items() if id_ not in ids}
        self.lineage = None


def test_we_maintain_a_table_of_sparks(lake, rowmark, spark, version):
    properties = {"write.delete.granularity": "partition"}
    subject = Subject(lake, "spark", version, **properties)
    t = subject.t
    subject.insert(range(12))
    subject.insert(range(12, 24))
    subject.delete(0, 1, 12)
    spark.sql(f"ALTER TABLE {t} CREATE TAG early")
    spark.sql(f"CALL system.compute_table_stats('{t}')")
    tagged = t.rows("spark")
    subject.update(2)
    subject.delete_equal(3, 14)

    subject.maintain("rowmark", f"CALL system.rewrite_position_delete_files('{t}', {EVERYTHING})")
    assert len(t.layout().files(EQUALITY_DELETES)) == 2
    subject.maintain("rowmark", "CALL system.rewrite_manifests('{t}')")
    subject.maintain("rowmark", "REORG TABLE {t} WHERE region = 'north' APPLY (PURGE)")
    data_files = t.layout().paths()
    subject.maintain("rowmark", "CALL system.rewrite_equality_delete_files('{t}')")
    assert (t.layout().files(EQUALITY_DELETES), t.layout().paths()) == ([], data_files)
    assert t.layout().snapshot["summary"]["operation"] == "delete"

    subject.delete(4, 5)
    subject.delete_equal(6)
    subject.maintain("rowmark", "OPTIMIZE {t}")
    assert (len(t.layout().files()), t.layout().files(POSITION_DELETES)) == (2, [])
    assert t.layout().snapshot["summary"]["operation"] == "replace"
    subject.maintain("rowmark", "OPTIMIZE {t} ZORDER BY (id, v)")
    spark.sql(f"ALTER TABLE {t} DROP PARTITION FIELD region")
    subject.maintain(
        "rowmark", f"CALL system.rewrite_data_files('{t}', 'sort', 'id DESC', {EVERYTHING})"
    )
    (file,) = t.layout().files()
    assert [row["id"] for row in spark.sql(f"SELECT id FROM {t} ORDER BY _pos")] == sorted(
        subject.rows, reverse=True
    )

    rowmark.sql(NO_GUARD)
    subject.maintain("rowmark", f"CALL system.expire_snapshots('{t}', {FUTURE})")
    assert len(t.layout().metadata["snapshots"]) == 2
    subject.assert_clean()
    assert len(spark.sql(f"SELECT * FROM {t} VERSION AS OF 'early'")) == len(tagged)

    stray = local(file["file_path"]).with_name("stray.parquet")
    stray.write_bytes(b"")
    age({stray})
    orphans = f"CALL system.remove_orphan_files('{t}', dry_run => true)"
    found = [local(row["orphan_file_location"]) for row in rowmark.sql(orphans)]
    assert found == [local(row["orphan_file_location"]) for row in spark.sql(orphans)] == [stray]
    rowmark.sql(f"ALTER TABLE {t} DROP TAG early")
    subject.maintain("rowmark", "VACUUM {t} RETAIN 0 HOURS")
    assert t.layout().metadata.get("statistics", []) == []
    subject.assert_clean()
    subject.update(7)
    t.assert_rows(subject.rows.values())


def test_spark_maintains_what_we_have_written_and_maintained(lake, spark, version):
    subject = Subject(lake, "rowmark", version)
    t = subject.t
    for first in (0, 10, 20):
        subject.insert(range(first, first + 10))
    subject.delete(0, 1)
    subject.maintain("rowmark", "OPTIMIZE {t} WHERE region = 'north'")
    subject.update(2)
    subject.delete_equal(3, 4)
    subject.maintain("rowmark", "CALL system.rewrite_equality_delete_files('{t}')")
    subject.delete(15, 16)

    # On version 3 it only converts the files of version 2.
    if version == 2:
        subject.maintain("spark", f"CALL system.rewrite_position_delete_files('{t}', {EVERYTHING})")
    subject.maintain("rowmark", f"CALL system.rewrite_position_delete_files('{t}', {EVERYTHING})")
    subject.maintain("spark", "CALL system.rewrite_manifests('{t}')")
    subject.insert([30])
    subject.maintain("rowmark", "CALL system.rewrite_manifests('{t}')")
    subject.maintain("spark", f"CALL system.rewrite_data_files('{t}', {EVERYTHING})")
    subject.delete(17)
    subject.maintain("rowmark", "REORG TABLE {t} APPLY (PURGE)")
    subject.maintain("spark", f"CALL system.expire_snapshots('{t}', {FUTURE})")

    subject.assert_clean()
    assert lake.rowmark.sql(f"CALL system.remove_orphan_files('{t}')") == []


def test_each_procedure_counts_as_sparks_does(lake):
    twins = lake.twins(DEFINITION, version=2)
    for first in (0, 10, 20):
        values = ", ".join(str((id_, "v", region(id_))) for id_ in range(first, first + 8))
        twins.sql(f"INSERT INTO {{t}} VALUES {values}")
    twins.sql("DELETE FROM {t} WHERE id IN (0, 1, 11)")
    lake.rowmark.sql(NO_GUARD)

    for call, columns in [
        ("rewrite_data_files('{t}')", "rewritten_data_files added_data_files rewritten_bytes"),
        (f"rewrite_position_delete_files('{{t}}', {EVERYTHING})", "rewritten_delete_files"),
        (
            "rewrite_data_files('{t}', options => map('min-input-files', '2'))",
            "rewritten_data_files added_data_files failed_data_files",
        ),
        (f"expire_snapshots('{{t}}', {FUTURE})", "deleted_data_files deleted_statistics_files"),
    ]:
        (ours,) = lake.rowmark.sql("CALL system." + call.format(t=twins.ours))
        (sparks,) = lake.spark.sql("CALL system." + call.format(t=twins.sparks))
        for column in columns.split():
            assert ours[f"{column}_count"] == sparks[f"{column}_count"], f"{column} of {call}"
    twins.assert_same_rows()


@pytest.mark.parametrize("converter", ["rowmark", "spark"])
def test_a_shared_delete_file_becomes_vectors_after_an_upgrade(lake, rowmark, converter):
    subject = Subject(lake, "spark", 2, **{"write.delete.granularity": "partition"})
    t = subject.t
    subject.insert([0, 2, 4])
    subject.insert([6, 8, 10])
    subject.delete(0, 6)
    (shared,) = t.layout().paths(POSITION_DELETES)
    rowmark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    subject.writer = rowmark
    subject.delete(2)
    assert shared in t.layout().paths(POSITION_DELETES)

    subject.maintain(converter, f"CALL system.rewrite_position_delete_files('{t}', {EVERYTHING})")
    assert all(map(is_vector, t.layout().files(POSITION_DELETES)))
    rowmark.sql(NO_GUARD)
    subject.maintain("rowmark", f"CALL system.expire_snapshots('{t}', {FUTURE})")
    age(subject.files())
    rowmark.sql(f"CALL system.remove_orphan_files('{t}')")

    assert sorted(subject.rows) == [4, 8, 10]
    t.assert_rows(subject.rows.values())
    assert not local(shared).exists()


def ids(engine, relation):
    return sorted(row["id"] for row in engine.sql(f"SELECT id FROM {relation}"))


def references(engine, table):
    rows = engine.sql(f"SELECT * FROM {table}.refs")
    return {row.pop("name"): row for row in rows}


@pytest.mark.parametrize(("maker", "other"), [("rowmark", "spark"), ("spark", "rowmark")])
def test_branches_and_tags_are_shared(lake, version, maker, other):
    maker, other = lake.engine(maker), lake.engine(other)
    t = lake.create(version=version, by=maker)
    maker.sql(f"INSERT INTO {t} VALUES (1, 'a'), (2, 'a'), (3, 'a')")
    loaded = t.layout().snapshot["snapshot-id"]
    maker.sql(f"ALTER TABLE {t} CREATE TAG loaded RETAIN 7 DAYS")
    maker.sql(f"""ALTER TABLE {t} CREATE BRANCH audit RETAIN 2 HOURS
        WITH SNAPSHOT RETENTION 1 SNAPSHOTS 3 DAYS""")
    day = 24 * 3600 * 1000
    assert t.layout().metadata["refs"] == {
        "main": {"snapshot-id": loaded, "type": "branch"},
        "loaded": {"snapshot-id": loaded, "type": "tag", "max-ref-age-ms": 7 * day},
        "audit": {
            "snapshot-id": loaded,
            "type": "branch",
            "max-ref-age-ms": day // 12,
            "min-snapshots-to-keep": 1,
            "max-snapshot-age-ms": 3 * day,
        },
    }

    branch = f"{t}.branch_audit"
    maker.sql(f"INSERT INTO {branch} VALUES (4, 'a'), (5, 'a')")
    other.sql(f"DELETE FROM {branch} WHERE id = 1")
    maker.sql(f"UPDATE {branch} SET id = 20 WHERE id = 2")
    other.sql(f"""MERGE INTO {branch} t USING (SELECT id, 'b' AS v FROM range(5, 7)) s
        ON t.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *""")
    maker.sql(f"CALL system.rewrite_data_files('{t}', {EVERYTHING}, branch => 'audit')")
    for engine in (maker, other):
        assert ids(engine, branch) == ids(engine, f"{t} VERSION AS OF 'audit'") == [3, 4, 6, 20]
        assert ids(engine, f"{t}.tag_loaded") == [1, 2, 3]
    assert references(maker, t) == references(other, t)
    t.assert_rows((id_, "a") for id_ in (1, 2, 3))

    other.sql(f"CALL system.fast_forward('{t}', 'main', 'audit')")
    published = [(3, "a"), (4, "a"), (6, "b"), (20, "a")]
    t.assert_rows(published)
    if version == 3:
        lineage = t.lineage("spark")
        assert (lineage[20][0], len({row_id for row_id, _ in lineage.values()})) == (1, 4)
    head = t.layout().snapshot["snapshot-id"]
    moved = maker.sql(f"CALL system.rollback_to_snapshot('{t}', {loaded})")
    assert moved == [{"previous_snapshot_id": head, "current_snapshot_id": loaded}]
    t.assert_rows((id_, "a") for id_ in (1, 2, 3))
    now = datetime.now(UTC).isoformat(" ")
    assert ids(other, f"{t} TIMESTAMP AS OF '{now}'") == [1, 2, 3]
    maker.sql(f"CALL system.set_current_snapshot('{t}', ref => 'audit')")
    other.sql(f"ALTER TABLE {t} DROP BRANCH audit")
    t.assert_rows(published)

    again, metadata = lake.new_table(), t.load().metadata_location
    maker.sql(f"DROP TABLE {t}")
    maker.sql(f"CALL system.register_table('{again}', '{metadata}')")
    assert ids(other, f"{again}.tag_loaded") == [1, 2, 3]


def test_spark_writes_to_a_branch_that_we_made_on_an_empty_table(lake, rowmark, spark):
    t = lake.create()
    rowmark.sql(f"ALTER TABLE {t} CREATE BRANCH staging")
    assert ids(spark, f"{t}.branch_staging") == []

    spark.sql(f"INSERT INTO {t}.branch_staging VALUES (1, 'a')")
    assert ids(spark, t) == ids(rowmark, t) == []
    rowmark.sql(f"CALL system.fast_forward('{t}', 'main', 'staging')")

    t.assert_rows([(1, "a")])


def test_a_first_compaction_of_delete_files(lake, rowmark):
    name = "maintenance_docs.delete_demo"
    totals = f"SELECT COUNT(*) AS row_count, SUM(amount) AS total_amount FROM {name}"
    rows = [(1, "North", 10), (3, "North", 30), (4, "South", 40), (6, "South", 60)]
    for statement in [
        "SET spark.sql.caseSensitive = true",
        "CREATE NAMESPACE IF NOT EXISTS maintenance_docs",
        f"DROP TABLE IF EXISTS {name}",
        f"""CREATE TABLE {name} (id BIGINT, region STRING, amount BIGINT) USING iceberg
            TBLPROPERTIES ('format-version' = '2')""",
        f"INSERT INTO {name} VALUES (1, 'North', 10), (2, 'South', 20)",
        f"INSERT INTO {name} VALUES (3, 'North', 30), (4, 'South', 40)",
        f"INSERT INTO {name} VALUES (5, 'North', 50), (6, 'South', 60)",
        f"DELETE FROM {name} WHERE id = 2",
        f"DELETE FROM {name} WHERE id = 5",
    ]:
        rowmark.sql(statement)
    t = Table(lake, name)
    assert rowmark.sql(totals) == [{"row_count": 4, "total_amount": 140}]
    t.assert_rows(rows)
    before = len(t.layout().files(POSITION_DELETES))

    (result,) = rowmark.sql(f"""
        CALL system.rewrite_position_delete_files(
          table => '{name}',
          target_file_size_bytes => 1048576
        )""")

    change = result["added_delete_files_count"] - result["rewritten_delete_files_count"]
    assert (before, len(t.layout().files(POSITION_DELETES))) == (2, 2 + change)
    assert rowmark.sql(totals) == [{"row_count": 4, "total_amount": 140}]
    ordered = rowmark.sql(f"SELECT * FROM {name} ORDER BY id")
    assert [tuple(row.values()) for row in ordered] == rows
    t.assert_rows(rows)
    rowmark.sql(f"DROP TABLE IF EXISTS {name}")
    assert not lake.pyiceberg.table_exists(name)


def test_peers_read_a_delete_file_that_data_files_share(lake, rowmark):
    t = lake.create("(id INT, v STRING)", version=2)
    rows = [(id_, f"v{id_}") for id_ in range(18)]
    for start in range(0, 18, 3):
        rowmark.sql(f"INSERT INTO {t} VALUES {', '.join(map(str, rows[start : start + 3]))}")
    rowmark.sql(f"DELETE FROM {t} WHERE id % 3 = 1")
    rowmark.sql(f"CALL system.rewrite_position_delete_files('{t}')")
    assert rowmark.sql(f"SELECT record_count FROM {t}.delete_files") == [{"record_count": 6}]
    rows = [row for row in rows if row[0] % 3 != 1]
    t.assert_rows(rows)

    rowmark.sql(f"DELETE FROM {t} WHERE id = 0")
    lake.spark.sql(f"DELETE FROM {t} WHERE id = 2")
    rowmark.sql(f"REORG TABLE {t} WHERE id >= 15 APPLY (PURGE)")
    t.assert_rows(rows[2:])
    erase = f"CALL system.erase('{t}', 'id = 3', reason => 'r', requested_by => 'w', now => true)"
    assert rowmark.sql(erase)[0]["state"] == "verified"
    t.assert_rows(rows[3:])


def test_health_sees_when_spark_updated_rows(lake, version):
    t = lake.create(version=version)
    lake.rowmark.sql(f"INSERT INTO {t} SELECT id, 'old' FROM range(10)")
    lake.spark.sql(f"UPDATE {t} SET v = 'new' WHERE id < 3")
    health = lake.rowmark.sql(f"SELECT recent_churn, estimates FROM {t}.health")
    assert health == [{"recent_churn": 3, "estimates": ["reclaimable_bytes"]}]
