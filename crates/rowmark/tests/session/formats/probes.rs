//! A probe for each cell of the table, in its order: first Iceberg's, then Delta's.

use serde_json::json;

use super::foreign::{self, edit_iceberg, has_file, log, require_feature, set_delta_property};
use super::{Probe, Step};
use crate::warehouse::Warehouse;

type Row = (&'static str, [Option<Probe>; 2]);

/// A table with a column `id`, further `columns` and `clauses`, and a row for each id in one file.
fn table(columns: &str, clauses: &str) -> Probe {
    Probe::default()
        .run(&format!("CREATE TABLE t (id INT, {columns}) USING $format {clauses}"))
        .run("INSERT INTO t (id) VALUES (1), (2), (3)")
}

fn plain() -> Probe {
    table("v INT", "")
}

fn with(properties: &str) -> Probe {
    table("v INT", &format!("TBLPROPERTIES ({properties})"))
}

impl Probe {
    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    fn run(self, sql: &str) -> Self {
        self.then(Step::Run(sql.to_owned()))
    }

    fn gives(self, sql: &str, rows: &'static str) -> Self {
        self.then(Step::Gives(sql.to_owned(), rows))
    }

    fn fails(self, sql: &'static str, words: &'static str) -> Self {
        self.then(Step::Fails(sql, words))
    }

    fn files(self, act: fn(&Warehouse)) -> Self {
        self.then(Step::Files(act))
    }

    /// Changes one of the three rows.
    fn updated(self) -> Self {
        self.run("UPDATE t SET v = 7 WHERE id = 2")
    }

    fn copying(self, rows: u64) -> Self {
        self.then(Step::Copied(rows))
    }

    fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }
}

fn each(feature: &'static str, iceberg: Probe, delta: Probe) -> Row {
    (feature, [Some(iceberg), Some(delta)])
}

fn both(feature: &'static str, probe: Probe) -> Row {
    each(feature, probe.clone(), probe)
}

fn iceberg(feature: &'static str, probe: Probe) -> Row {
    (feature, [Some(probe), None])
}

fn delta(feature: &'static str, probe: Probe) -> Row {
    (feature, [None, Some(probe)])
}

pub fn all() -> Vec<Row> {
    [versions_and_statements(), layout(), columns(), logs(), strangers()].concat()
}

fn versions_and_statements() -> Vec<Row> {
    let writer = |version| Step::Tells("DESCRIBE DETAIL t", "minWriterVersion", version);
    vec![
        each(
            "Oldest versions",
            with("'format-version' = '1'").then(writer("1")),
            with("'delta.minWriterVersion' = '1'").then(writer("1")),
        ),
        each("Newest versions", plain().then(writer("3")), plain().then(writer("7"))),
        each(
            "Later versions",
            plain().files(|it| edit_iceberg(it, |json| json["format-version"] = 4.into())).named("version 4"),
            plain()
                .files(|it| log(it).commit(&[json!({"protocol": {"minReaderVersion": 4, "minWriterVersion": 8}})]))
                .named("version 4"),
        ),
        both("A table by its path", Probe { by_path: true, ..plain().named("read-only") }),
        each(
            "Copy-on-write",
            with("'write.update.mode' = 'copy-on-write'").updated().copying(2),
            with("'delta.enableDeletionVectors' = 'false'").updated().copying(2),
        ),
        each(
            "Deletion vectors",
            plain().updated().copying(0).files(|it| assert!(has_file(it, ".puffin"))),
            plain().updated().copying(0).files(|it| assert!(has_file(it, "deletion_vector_"))),
        ),
        iceberg(
            "Position delete files",
            with("'format-version' = '2'").updated().copying(0).files(|it| assert!(!has_file(it, ".puffin"))),
        ),
        iceberg(
            "Equality delete files",
            Probe::default()
                .run("CREATE TABLE t USING iceberg TBLPROPERTIES ('format-version' = '2') AS SELECT id FROM range(4)")
                .run("CREATE TABLE keys USING iceberg AS SELECT id FROM range(1)")
                .files(foreign::delete_by_keys),
        ),
        both(
            "Time travel and `RESTORE`",
            plain()
                .run("DELETE FROM t WHERE id > 1")
                .gives("SELECT id FROM t VERSION AS OF $previous", "1, 2, 3")
                .run("RESTORE TABLE t TO VERSION AS OF $previous"),
        ),
        both(
            "`rollback_to_snapshot`",
            plain()
                .run("DELETE FROM t WHERE id > 1")
                .run("CALL system.rollback_to_snapshot('t', $previous)"),
        ),
        both(
            "Branches and tags",
            plain()
                .named("branches or tags")
                .run("ALTER TABLE t CREATE BRANCH b")
                .run("ALTER TABLE t CREATE TAG v1")
                .run("DELETE FROM t.branch_b WHERE id > 1")
                .gives("SELECT id FROM t.branch_b", "1")
                .gives("SELECT id FROM t.tag_v1", "1, 2, 3"),
        ),
        both(
            "`DESCRIBE HISTORY` and `DESCRIBE DETAIL`",
            plain()
                .updated()
                .then(Step::Tells("DESCRIBE HISTORY t", "operation", "UPDATE"))
                .then(Step::Tells("DESCRIBE DETAIL t", "numFiles", "2")),
        ),
        both(
            "`MERGE WITH SCHEMA EVOLUTION`",
            plain()
                .run(
                    "MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT 1 AS id, 2 AS v, 'x' AS w) s
                     ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
                )
                .gives("SELECT w FROM t", "NULL, NULL, x"),
        ),
    ]
}

fn layout() -> Vec<Row> {
    vec![
        both(
            "Partition columns",
            table("v INT", "PARTITIONED BY (id)").then(Step::Tells(
                "DESCRIBE DETAIL t",
                "numFiles",
                "3",
            )),
        ),
        both(
            "Partition transforms",
            table("v INT", "PARTITIONED BY (bucket(2, id))").named("bucket"),
        ),
        both(
            "Changing the partitioning",
            plain().run("ALTER TABLE t ADD PARTITION FIELD id").named("partitioning"),
        ),
        both("Sort orders", plain().run("ALTER TABLE t WRITE ORDERED BY id").named("sort order")),
        both(
            "`CLUSTER BY`",
            table("v INT", "CLUSTER BY (v)")
                .then(Step::Tells("DESCRIBE DETAIL t", "clusteringColumns", "[v]"))
                .named("CLUSTER BY"),
        ),
    ]
}

fn columns() -> Vec<Row> {
    let rename_and_drop = |probe: Probe| {
        (probe.updated().run("ALTER TABLE t RENAME COLUMN v TO w"))
            .gives("SELECT w FROM t", "7, NULL, NULL")
            .run("ALTER TABLE t DROP COLUMN w")
            .run("ALTER TABLE t ADD COLUMN v INT")
            .gives("SELECT count(v) FROM t", "0")
    };
    let by_name = rename_and_drop(with("'delta.columnMapping.mode' = 'name'"));
    let by_id = rename_and_drop(with("'delta.columnMapping.mode' = 'id'"));
    let by_either = Probe {
        steps: [by_name.run("DROP TABLE t PURGE").steps, by_id.steps].concat(),
        ..Probe::default()
    };
    let widen = |probe: Probe| {
        (probe.updated().run("ALTER TABLE t ALTER COLUMN v TYPE BIGINT"))
            .run("UPDATE t SET v = 5000000000 WHERE id = 1")
            .gives("SELECT sum(v) FROM t", "5000000007")
    };
    let insert_zero = "INSERT INTO t (id) VALUES (0)";
    vec![
        each("Renaming and dropping columns", rename_and_drop(plain()), by_either),
        each(
            "Widening a column",
            widen(plain()),
            widen(with("'delta.enableTypeWidening' = 'true'")),
        ),
        both(
            "`NOT NULL`",
            plain()
                .run("ALTER TABLE t ALTER COLUMN id SET NOT NULL")
                .fails("UPDATE t SET id = v", "NULL"),
        ),
        both(
            "`CHECK` constraints",
            plain()
                .run("ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)")
                .fails(insert_zero, "positive")
                .named("CONSTRAINT"),
        ),
        delta(
            "Column invariants",
            plain()
                .files(|it| {
                    let rule = json!({"expression": {"expression": "id > 0"}}).to_string();
                    foreign::add_delta_column(it, "integer", json!({"delta.invariants": rule}));
                })
                .fails(insert_zero, "invariant"),
        ),
        delta(
            "Length limits of `varchar` and `char`",
            plain()
                .files(|it| {
                    let strings =
                        json!({"type": "array", "elementType": "string", "containsNull": true});
                    let declared = json!({"__CHAR_VARCHAR_TYPE_STRING": "array<char(2)>"});
                    foreign::add_delta_column(it, strings, declared);
                })
                .run("UPDATE t SET extra = array('a', 'bé', NULL) WHERE id = 3")
                .gives("SELECT length(extra[0]) FROM t WHERE id = 3", "1")
                .fails("UPDATE t SET extra = array('a', 'bcd')", "char(2)"),
        ),
        both("Column defaults", table("v INT DEFAULT 7", "").gives("SELECT sum(v) FROM t", "21")),
        both(
            "Adding a column with a default",
            plain()
                .run("ALTER TABLE t ADD COLUMN w INT DEFAULT 7")
                .gives("SELECT sum(w) FROM t", "21")
                .named("default"),
        ),
        both(
            "Generated columns",
            table("v INT GENERATED ALWAYS AS (id * 2)", "")
                .gives("SELECT v FROM t", "2, 4, 6")
                .named("generated"),
        ),
        both(
            "Identity columns",
            table("v BIGINT GENERATED ALWAYS AS IDENTITY", "")
                .gives("SELECT count(DISTINCT v) FROM t", "3")
                .named("identity"),
        ),
    ]
}

fn logs() -> Vec<Row> {
    let lineage = |probe: Probe| {
        let ids = "SELECT count(DISTINCT _row_id), max(_row_id) FROM t";
        probe.gives(ids, "3 2").updated().gives(ids, "3 2")
    };
    vec![
        delta(
            "Append-only tables",
            with("'delta.appendOnly' = 'true'")
                .fails("DELETE FROM t", "append-only")
                .fails("UPDATE t SET v = 1", "append-only")
                .run("ALTER TABLE t UNSET TBLPROPERTIES ('delta.appendOnly')"),
        ),
        delta(
            "Change data feed",
            with("'delta.enableChangeDataFeed' = 'true'")
                .updated()
                .files(|it| assert!(log(it).file_of(&log(it).latest("cdc")).exists())),
        ),
        each(
            "Row lineage, or row tracking",
            lineage(plain()),
            lineage(with("'delta.enableRowTracking' = 'true'")),
        ),
        delta(
            "In-commit timestamps",
            with("'delta.enableInCommitTimestamps' = 'true'")
                .files(|it| assert!(log(it).latest("commitInfo")["inCommitTimestamp"].is_i64())),
        ),
        delta(
            "Classic and v2 checkpoints",
            with("'delta.checkpointInterval' = '1'")
                .files(|it| foreign::forget_commits(it, 0..1))
                .run("ALTER TABLE t SET TBLPROPERTIES ('delta.checkpointPolicy' = 'v2')")
                .files(|it| foreign::forget_commits(it, 1..2)),
        ),
        delta(
            "Multi-part checkpoints",
            with("'delta.checkpointInterval' = '1'").files(foreign::split_checkpoint),
        ),
        delta("Log compaction files", plain().updated().files(foreign::compact_log)),
        delta(
            "Domain metadata",
            with("'delta.feature.domainMetadata' = 'supported', 'delta.checkpointInterval' = '3'")
                .files(|it| {
                    let domain = json!({"domain": "app", "configuration": "{}", "removed": false});
                    log(it).commit(&[json!({"domainMetadata": domain})]);
                })
                .updated()
                .files(|it| {
                    let rows = foreign::checkpoint(it, 3);
                    assert_eq!(rows.num_rows() - rows["domainMetadata"].null_count(), 1);
                }),
        ),
    ]
}

/// Types and features that only some engines have.
fn strangers() -> Vec<Row> {
    let round_trip = |data_type: &str, literal: &'static str| {
        table(&format!("v {data_type}"), "")
            .run(&format!("UPDATE t SET v = CAST('{literal}' AS {data_type}) WHERE id = 3"))
            .gives("SELECT v FROM t WHERE id = 3", literal)
    };
    let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    vec![
        both("`timestamp_ntz`", round_trip("TIMESTAMP_NTZ", "2024-03-10 02:30:00")),
        both(
            "`uuid`",
            table("v UUID", "")
                .run(&format!("UPDATE t SET v = '{uuid}' WHERE id = 3"))
                .gives("SELECT v FROM t WHERE id = 3", uuid)
                .named("uuid"),
        ),
        each(
            "A `variant` column",
            plain()
                .files(|it| {
                    edit_iceberg(it, |json| {
                        json["schemas"][0]["fields"][1]["type"] = "variant".into()
                    })
                })
                .named("variant"),
            with("'delta.feature.variantType' = 'supported'")
                .files(|it| foreign::add_delta_column(it, "variant", json!({})))
                .named("variantType"),
        ),
        delta(
            "A column with a collation",
            plain()
                .files(|it| {
                    require_feature(it, "collations", &["writerFeatures"]);
                    let collations = json!({"__COLLATIONS": {"extra": "spark.UTF8_LCASE"}});
                    foreign::add_delta_column(it, "string", collations);
                })
                .fails("SELECT extra FROM t", "UTF8_LCASE")
                .named("collations"),
        ),
        delta(
            "UniForm and `icebergCompat`",
            plain()
                .files(|it| {
                    set_delta_property(it, "delta.universalFormat.enabledFormats", "iceberg")
                })
                .fails("DELETE FROM t", "UniForm")
                .files(|it| require_feature(it, "icebergCompatV2", &["writerFeatures"]))
                .named("icebergCompatV2"),
        ),
        delta(
            "Symlink manifests",
            plain()
                .files(|it| {
                    set_delta_property(
                        it,
                        "delta.compatibility.symlinkFormatManifest.enabled",
                        "true",
                    )
                })
                .named("symlink"),
        ),
        delta(
            "Any other writer feature",
            plain()
                .files(|it| require_feature(it, "novelty", &["writerFeatures"]))
                .named("novelty"),
        ),
        delta(
            "Catalog-managed commits",
            plain()
                .files(|it| {
                    require_feature(it, "catalogManaged", &["readerFeatures", "writerFeatures"])
                })
                .named("catalogManaged"),
        ),
        delta(
            "Any other reader feature",
            plain()
                .files(|it| require_feature(it, "novelty", &["readerFeatures", "writerFeatures"]))
                .named("novelty"),
        ),
    ]
}
