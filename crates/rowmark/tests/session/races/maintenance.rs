//! Maintenance and another writer overtake each other. No row returns, and none is lost.

use itertools::Itertools;
use rowmark::ErrorKind;
use serde_json::json;

use super::{MOMENTS, Moment, Race};
use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::iceberg_files::{EQUALITY_DELETES, POSITION_DELETES};

on_every_configuration!(
    a_rewrite_and_a_write_give_the_same_rows_whichever_is_overtaken,
    an_append_costs_a_compaction_no_second_run,
);
on_both_formats!(
    of_two_compactions_the_second_finds_nothing_to_do,
    a_compaction_never_undoes_a_restore,
    maintenance_stops_when_the_table_outgrows_us,
);

const COMPACT: &str = "OPTIMIZE t";
const CONVERT: &str = "CALL system.rewrite_equality_delete_files('t')";
const REPACK: &str =
    "CALL system.rewrite_position_delete_files('t', options => map('rewrite-all', 'true'))";
const UPGRADE: &str = "ALTER TABLE t SET TBLPROPERTIES ('format-version' = '3')";
const ICEBERG: [Configuration; 2] =
    [Configuration::V2_MERGE_ON_READ, Configuration::V3_MERGE_ON_READ];

impl Race {
    /// Makes `t` anew, of two files with ids 1 to 3 and 4 to 6, and deletes 1 and 4.
    async fn two_files(&self, on: Configuration, clauses: &str) {
        for sql in [
            "DROP TABLE t PURGE",
            &format!("CREATE TABLE t (id BIGINT, p STRING) {} {clauses}", on.using()),
            "INSERT INTO t SELECT id, 'a' FROM range(1, 4)",
            "INSERT INTO t SELECT id, 'a' FROM range(4, 7)",
            "DELETE FROM t WHERE id = 1",
            "DELETE FROM t WHERE id = 4",
        ] {
            self.rival.run(sql).await;
        }
        self.log.take();
    }

    async fn data_files(&self) -> usize {
        self.rival.rows("SELECT DISTINCT _file FROM t").await.len()
    }

    /// Runs `ours`, which another engine's equality delete of `key` overtakes.
    async fn run_past_delete(
        &self,
        ours: &str,
        moment: Moment,
        at: Option<&'static str>,
        key: i64,
    ) {
        let files = self.iceberg();
        self.overtake_with(moment, async move { files.delete_equal_in(at, &[key]).await });
        self.ours.run(ours).await;
        assert!(self.waiting.lock().is_empty(), "{ours} never reached {moment:?}");
    }
}

async fn a_rewrite_and_a_write_give_the_same_rows_whichever_is_overtaken(on: Configuration) {
    let race = Race::new(on).await;
    let mut rewrites = vec![COMPACT, "OPTIMIZE t ZORDER BY (id)"];
    if on.marks_rows() {
        rewrites.extend(["REORG TABLE t APPLY (PURGE)", REPACK]);
    }
    if !on.is_delta() {
        rewrites.push("CALL system.rewrite_manifests('t')");
    }
    let writes = [
        ("DELETE FROM t WHERE id = 5", "2 3 6"),
        ("DELETE FROM t WHERE id > 4", "2 3"),
        ("UPDATE t SET id = 7 WHERE id = 2", "3 5 6 7"),
        ("INSERT INTO t VALUES (1, 'a')", "1 2 3 5 6"),
    ];
    for (i, rewrite) in rewrites.into_iter().enumerate() {
        for (j, (write, ids)) in writes.into_iter().enumerate() {
            let orders = [(rewrite, write), (write, rewrite)];
            for (k, (ours, theirs)) in orders.into_iter().enumerate() {
                race.two_files(on, "").await;
                let before = "SELECT _row_id FROM t WHERE id = 3";
                let row_id = race.rival.try_rows(before).await.ok();
                race.run(ours, MOMENTS[(i + j + k) % 2], theirs).await;
                assert_eq!(race.ids().await, ids, "{ours}, overtaken by {theirs}");
                if on.has_row_lineage() {
                    assert_eq!(Some(race.rival.rows(before).await), row_id, "{ours}; {theirs}");
                }
            }
        }
    }
}

async fn an_append_costs_a_compaction_no_second_run(on: Configuration) {
    let race = Race::new(on).await;
    for moment in MOMENTS {
        race.two_files(on, "").await;
        race.run(COMPACT, moment, "INSERT INTO t VALUES (7, 'a')").await;
        assert!(!race.ran_again());
        assert_eq!((&*race.ids().await, race.data_files().await), ("2 3 5 6 7", 2));
    }
}

/// A table that rewrites its files to delete rows gets no marks from a compaction either.
#[tokio::test]
async fn a_compaction_whose_input_is_rewritten_runs_again() {
    let copying = [Configuration::V3_COPY_ON_WRITE, Configuration::DELTA_COPY_ON_WRITE];
    for (on, moment) in copying.into_iter().cartesian_product(MOMENTS) {
        let race = Race::new(on).await;
        race.two_files(on, "").await;
        race.run(COMPACT, moment, "DELETE FROM t WHERE id = 3").await;
        assert!(race.ran_again());
        assert_eq!(race.rival.rows("SELECT count(*), max(_pos) FROM t").await, ["3 2"]);
        assert_eq!(race.ids().await, "2 5 6");
    }
}

async fn of_two_compactions_the_second_finds_nothing_to_do(on: Configuration) {
    let race = Race::new(on).await;
    let compact = "CALL system.rewrite_data_files('t', options => map('min-input-files', '2'))";
    for moment in MOMENTS {
        race.two_files(on, "").await;
        assert_eq!(race.run(compact, moment, compact).await, ["0 0 0 0 0"]);
        assert_eq!(race.files_left().await, [""; 0]);
        assert_eq!((&*race.ids().await, race.data_files().await), ("2 3 5 6", 1));
    }
}

async fn a_compaction_never_undoes_a_restore(on: Configuration) {
    let race = Race::new(on).await;
    for ours in [COMPACT, REPACK] {
        race.two_files(on, "").await;
        let loaded = &race.rival.records("DESCRIBE HISTORY t").await[2]["version"];
        let restore = format!("RESTORE TABLE t TO VERSION AS OF {loaded}");
        race.run(ours, Moment::LastFile, &restore).await;
        assert_eq!(race.ids().await, "1 2 3 4 5 6", "{ours}");
    }
}

/// The new files keep the old sequence number, so the delete reaches them and spares a later row.
#[tokio::test]
async fn an_equality_delete_that_overtakes_a_compaction_stays_in_force() {
    let merging = "ALTER TABLE t SET TBLPROPERTIES ('commit.manifest.min-count-to-merge' = '2')";
    for on in ICEBERG {
        let race = Race::new(on).await;
        for (moment, merges_manifests) in [(Moment::FirstFile, false), (Moment::LastFile, true)] {
            race.two_files(on, "").await;
            if merges_manifests {
                race.rival.run(merging).await;
            }
            race.run_past_delete(COMPACT, moment, None, 5).await;
            assert!(!race.ran_again(), "{on} at {moment:?}");
            assert_eq!((&*race.ids().await, race.data_files().await), ("2 3 6", 1), "{on}");

            race.rival.run("INSERT INTO t VALUES (5, 'a')").await;
            assert_eq!(race.ids().await, "2 3 5 6", "{on}");
            race.rival.run(COMPACT).await;
            assert_eq!(race.ids().await, "2 3 5 6", "{on}");
            assert_eq!(race.iceberg().live(EQUALITY_DELETES).await.len(), 0, "{on}");
        }
    }
}

#[tokio::test]
async fn an_equality_delete_that_follows_a_compaction_reaches_its_files() {
    for on in ICEBERG {
        let race = Race::new(on).await;
        race.two_files(on, "").await;
        race.rival.run(COMPACT).await;
        race.iceberg().delete_equal(&[5]).await;
        assert_eq!(race.ids().await, "2 3 6", "{on}");
    }
}

/// Every read of a chore is of the one snapshot that it began with.
#[tokio::test]
async fn the_deletes_of_an_upsert_are_never_taken_for_dangling() {
    let dangling = "CALL system.rewrite_data_files('t',
        options => map('rewrite-all', 'true', 'remove-dangling-deletes', 'true'))";
    for (on, ours) in ICEBERG.into_iter().cartesian_product([dangling, REPACK, CONVERT]) {
        let race = Race::new(on).await;
        race.two_files(on, "").await;
        race.iceberg().delete_equal(&[6]).await;
        let (files, rival) = (race.iceberg(), race.rival.clone());
        race.overtake_with(Moment::FirstManifest, async move {
            files.delete_equal(&[2]).await;
            rival.run("INSERT INTO t VALUES (2, 'new')").await;
            rival.run("UPDATE t SET p = 'new' WHERE id = 3").await;
        });
        race.ours.run(ours).await;
        let rows = race.rival.rows("SELECT * FROM t").await;
        assert_eq!(rows, ["2 new", "3 new", "5 a"], "{on}: {ours}");
    }
}

/// A delete for the old partition cannot reach rows that have moved to a new one.
#[tokio::test]
async fn a_compaction_into_a_new_spec_runs_again_after_an_equality_delete_in_the_old() {
    for (on, moment) in ICEBERG.into_iter().zip(MOMENTS) {
        let race = Race::new(on).await;
        race.two_files(on, "PARTITIONED BY (p)").await;
        race.rival.run("ALTER TABLE t DROP PARTITION FIELD p").await;
        race.run_past_delete(COMPACT, moment, Some("a"), 5).await;
        assert!(race.ran_again(), "{on}");
        assert_eq!((&*race.ids().await, race.data_files().await), ("2 3 6", 1), "{on}");
    }
}

#[tokio::test]
async fn converting_equality_deletes_revives_no_row_whatever_it_meets() {
    for on in ICEBERG {
        let race = Race::new(on).await;
        let prepare = async || {
            race.two_files(on, "").await;
            race.iceberg().delete_equal(&[2]).await;
        };
        for (other, ids) in [
            (COMPACT, "3 5 6"),
            (REPACK, "3 5 6"),
            ("DELETE FROM t WHERE id = 3", "5 6"),
            ("INSERT INTO t VALUES (2, 'a')", "2 3 5 6"),
        ] {
            for (ours, theirs) in [(CONVERT, other), (other, CONVERT)] {
                prepare().await;
                race.run(ours, Moment::LastFile, theirs).await;
                assert_eq!(race.ids().await, ids, "{on}: {ours}, overtaken by {theirs}");
            }
        }
        for ours in [CONVERT, REPACK, "CALL system.rewrite_manifests('t')"] {
            prepare().await;
            race.run_past_delete(ours, Moment::LastFile, None, 6).await;
            assert_eq!(race.ids().await, "3 5", "{on}: {ours}");
        }
    }
}

#[tokio::test]
async fn maintenance_that_an_upgrade_overtakes_commits_as_version_3() {
    let on = Configuration::V2_MERGE_ON_READ;
    let race = Race::new(on).await;
    race.ours.run("SET rowmark.retention_check = false").await;
    for ours in [
        COMPACT,
        "REORG TABLE t APPLY (PURGE)",
        REPACK,
        CONVERT,
        "CALL system.rewrite_manifests('t')",
        "CALL system.expire_snapshots('t', TIMESTAMP '2040-01-01')",
        "VACUUM t RETAIN 0 HOURS",
        "ALTER TABLE t CREATE TAG kept",
    ] {
        race.two_files(on, "").await;
        race.iceberg().delete_equal(&[2]).await;
        race.run(ours, Moment::LastFile, UPGRADE).await;

        let metadata = race.iceberg().metadata().await;
        assert_eq!(metadata["format-version"], 3, "{ours}");
        assert!(metadata["next-row-id"].is_u64(), "{ours}");
        let ours_left = race.files_left().await.join(" ");
        for file in race.iceberg().live(POSITION_DELETES).await {
            let is_new = ours_left.contains(file["file_path"].as_str().unwrap());
            assert!(!is_new || file["file_format"] == "PUFFIN", "{ours} wrote {file}");
        }
        assert_eq!(race.ids().await, "3 5 6", "{ours}");
        race.rival.run("INSERT INTO t VALUES (7, 'a')").await;
        assert_eq!(race.rival.rows("SELECT count(DISTINCT _row_id) FROM t").await, ["4"], "{ours}");
    }
}

async fn maintenance_stops_when_the_table_outgrows_us(on: Configuration) {
    let rewrites = [COMPACT, "REORG TABLE t APPLY (PURGE)", REPACK];
    let mut cases = rewrites.into_iter().cartesian_product(MOMENTS).collect_vec();
    if !on.is_delta() {
        cases.extend(
            [
                "CALL system.rewrite_manifests('t')",
                "CALL system.expire_snapshots('t', TIMESTAMP '2040-01-01')",
                "VACUUM t RETAIN 0 HOURS",
                "ALTER TABLE t CREATE TAG kept",
            ]
            .map(|sql| (sql, Moment::LastFile)),
        );
    }
    for (sql, moment) in cases {
        let race = Race::new(on).await;
        race.ours.run("SET rowmark.retention_check = false").await;
        race.two_files(on, "").await;
        let (iceberg, log) = (race.iceberg(), DeltaLog::of(&race.warehouse, "t"));
        let upgrade = async move {
            if on.is_delta() {
                let mut protocol = log.latest("protocol");
                protocol["writerFeatures"].as_array_mut().unwrap().push("futureLedger".into());
                log.commit(&[json!({ "protocol": protocol })]);
            } else {
                iceberg.commit(|metadata| metadata["format-version"] = 9.into()).await;
            }
        };
        race.overtake_with(moment, upgrade);
        let before = race.warehouse.files().await;

        let error = race.ours.error(sql).await;
        let after = race.warehouse.files().await;
        assert!(after.is_superset(&before), "{sql} deleted {:?}", before.difference(&after));
        if !on.is_delta() {
            assert!(error.to_string().contains("version 9"), "{sql}: {error}");
            assert_eq!(race.iceberg().metadata().await["format-version"], 9, "{sql}");
        }
        // Only metadata that we can read would prove that a commit which was sent has failed.
        let was_sent = moment == Moment::LastFile || sql == REPACK;
        if on.is_delta() || !was_sent {
            assert_eq!(error.kind(), ErrorKind::Unsupported, "{sql}: {error}");
            assert_eq!(after.len(), before.len() + 1, "{sql} left {:?}", after.difference(&before));
        }
    }
}
