//! Rows die while a compaction copies them. It commits all the same, and none of them returns.

use serde_json::json;

use super::{Moment, Race};
use crate::configuration::Configuration;
use crate::delta_log::{DeltaLog, statistics};

on_every_marking_table!(
    a_compaction_commits_under_a_stream_of_deletes,
    marks_follow_rows_into_many_files,
    an_output_whose_rows_all_died_is_not_committed,
    a_compaction_does_not_put_back_what_a_purge_removed,
);

const REWRITES: [&str; 4] = [
    "OPTIMIZE t",
    "OPTIMIZE t ZORDER BY (n, id)",
    "CALL system.rewrite_data_files('t', strategy => 'sort', sort_order => 'id DESC',
                                    options => map('rewrite-all', 'true'))",
    "REORG TABLE t APPLY (PURGE)",
];

async fn a_compaction_commits_under_a_stream_of_deletes(on: Configuration) {
    let race = Race::new(on).await;
    for ours in REWRITES {
        race.three_files(&on.using()).await;
        let lineage = "SELECT _row_id FROM t WHERE id IN (7, 8, 12)";
        let row_ids = race.rival.try_rows(lineage).await.ok();
        assert_eq!(row_ids.is_some(), on.has_row_lineage());
        race.overtake(Moment::FirstFile, "DELETE FROM t WHERE id = 3");
        for theirs in [
            "DELETE FROM t WHERE id IN (6, 11)",
            "UPDATE t SET n = 1 WHERE id = 8",
            "DELETE FROM t WHERE id = 2",
            "DELETE FROM t WHERE id = 4",
        ] {
            race.overtake(Moment::LastFile, theirs);
        }
        race.ours.run(ours).await;
        assert!(race.waiting.lock().is_empty() && !race.worked_again(), "{ours}");

        let rows = ["10 0", "12 0", "7 0", "8 1", "9 0"];
        assert_eq!(race.warehouse.connect().await.rows("SELECT * FROM t").await, rows, "{ours}");
        assert_eq!(race.rival.try_rows(lineage).await.ok(), row_ids, "{ours}");
        race.assert_tidy(on).await;
    }
}

/// 3,000 rows in three files, of which a tenth are dead, go to files of a few row groups.
async fn marks_follow_rows_into_many_files(on: Configuration) {
    let race = Race::new(on).await;
    for order in ["", "strategy => 'sort', sort_order => 'zorder(n, id)',"] {
        race.rival
            .run(&format!("CREATE OR REPLACE TABLE t (id LONG, n LONG) {}", on.using()))
            .await;
        for first in [0, 1000, 2000] {
            let rows = format!("SELECT id, id * 7919 % 101 FROM range({first}, {first} + 1000)");
            race.rival.run(&format!("INSERT INTO t {rows}")).await;
        }
        race.rival.run("DELETE FROM t WHERE id % 10 = 0").await;
        race.log.take();
        let ours = format!(
            "CALL system.rewrite_data_files('t', {order}
             options => map('rewrite-all', 'true', 'target-file-size-bytes', '1000'))"
        );
        race.run(&ours, Moment::LastFile, "DELETE FROM t WHERE id % 7 = 3 OR n = 50").await;
        assert!(!race.worked_again(), "{ours}");
        assert!(race.rival.rows("SELECT DISTINCT _file FROM t").await.len() > 2, "{ours}");

        let is_alive = |id: &i64| id % 10 != 0 && id % 7 != 3 && id * 7919 % 101 != 50;
        let ids: Vec<_> = (0..3000).filter(is_alive).map(|id| id.to_string()).collect();
        assert_eq!(race.ids().await, ids.join(" "), "{ours}");
    }
}

/// With so many rows, their trail lies on disk in several runs.
#[tokio::test]
async fn marks_follow_a_million_sorted_rows() {
    let on = Configuration::DELTA_MERGE_ON_READ;
    let race = Race::new(on).await;
    let rows = "SELECT id FROM range(1100000)";
    race.rival.run(&format!("CREATE OR REPLACE TABLE t {} AS {rows}", on.using())).await;
    race.overtake(Moment::LastFile, "DELETE FROM t WHERE id IN (0, 511, 512, 300000, 1099999)");
    race.overtake(
        Moment::LastFile,
        "DELETE FROM t WHERE id BETWEEN 1000 AND 1090000 AND id % 100 > 0",
    );
    race.ours.run(REWRITES[2]).await;
    assert!(race.waiting.lock().is_empty() && !race.worked_again());

    let is_dead = |id: &u64| {
        [0, 511, 512, 300_000, 1_099_999].contains(id)
            || (1000..=1_090_000).contains(id) && !id.is_multiple_of(100)
    };
    let ids: Vec<_> = (0..1_100_000).filter(|id| !is_dead(id)).map(|id| id.to_string()).collect();
    assert!(race.ids().await == ids.join(" "), "other rows are left");
}

async fn an_output_whose_rows_all_died_is_not_committed(on: Configuration) {
    let race = Race::new(on).await;
    for sql in ["INSERT INTO t SELECT * FROM t", "INSERT INTO t VALUES (12, 'c', 0)"] {
        race.rival.run(sql).await;
    }
    race.run("OPTIMIZE t", Moment::LastFile, "DELETE FROM t WHERE branch = 'a'").await;
    assert!(!race.worked_again());
    assert_eq!(race.rival.records("DESCRIBE DETAIL t").await[0]["numFiles"], "2");
    assert_eq!(race.rival.rows("SELECT count(*), min(id) FROM t").await, ["17 4"]);
    race.assert_tidy(on).await;
}

async fn a_compaction_does_not_put_back_what_a_purge_removed(on: Configuration) {
    let race = Race::new(on).await;
    race.three_files(&on.using()).await;
    race.rival.run("REORG TABLE t APPLY (PURGE)").await;
    race.rival.run("INSERT INTO t SELECT id, 0 FROM range(13, 40)").await;
    let erase = "DELETE FROM t WHERE id = 10; REORG TABLE t APPLY (PURGE)";
    race.run("OPTIMIZE t", Moment::LastFile, erase).await;

    let files = race.rival.rows("SELECT DISTINCT _file FROM t").await;
    let [file] = &files[..] else { panic!("{files:?}") };
    let stored = format!("SELECT count(*) FROM parquet.`{file}`");
    assert_eq!(race.rival.rows(&stored).await, ["36"]);
}

#[tokio::test]
async fn marks_follow_rows_into_a_new_partition_spec() {
    let on = Configuration::V3_MERGE_ON_READ;
    let race = Race::new(on).await;
    race.three_files(&on.using()).await;
    race.rival.run("ALTER TABLE t ADD PARTITION FIELD bucket(3, id)").await;
    race.run(REWRITES[0], Moment::LastFile, "DELETE FROM t WHERE id IN (2, 7, 12)").await;
    assert!(!race.worked_again());
    assert_eq!(race.ids().await, "3 4 6 8 9 10 11");
    assert_eq!(race.rival.rows("SELECT DISTINCT spec_id FROM t.files").await, ["1"]);
}

#[tokio::test]
async fn iceberg_outputs_keep_their_age_and_their_deletes_are_new() {
    for on in [Configuration::V2_MERGE_ON_READ, Configuration::V3_MERGE_ON_READ] {
        let race = Race::new(on).await;
        race.three_files(&on.using()).await;
        race.run(REWRITES[0], Moment::LastFile, "DELETE FROM t WHERE id = 3").await;
        let live = "SELECT data_file.content, sequence_number FROM t.entries WHERE status < 2";
        assert_eq!(race.rival.rows(live).await, ["0 4", "1 6"], "{on}");
        let label = "SELECT operation FROM t.snapshots ORDER BY committed_at DESC LIMIT 1";
        assert_eq!(race.rival.rows(label).await, ["replace"], "{on}");
    }
}

#[tokio::test]
async fn a_delta_output_has_its_physical_row_count_and_wide_bounds() {
    let on = Configuration::DELTA_WITH_FEATURES;
    let race = Race::new(on).await;
    race.three_files(&on.using()).await;
    race.run(REWRITES[0], Moment::LastFile, "DELETE FROM t WHERE id = 2").await;
    let log = DeltaLog::of(&race.warehouse, "t");
    let [add] = &log.replay()[..] else { panic!("{:?}", log.replay()) };
    let stats = statistics(add);
    assert_eq!(
        json!([stats["numRecords"], stats["tightBounds"], add["deletionVector"]["cardinality"]]),
        json!([10, false, 1])
    );
    let actions = ["add", "remove"].map(|kind| log.actions(log.head(), kind)).concat();
    assert!(actions.iter().all(|action| action["dataChange"] == false), "{actions:?}");
}
