//! Two statements mark rows of one file. The loser keeps its work only where that is serializable.

use super::{Moment, Race};
use crate::change_feed;
use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::iceberg_files::POSITION_DELETES;

on_every_marking_table!(
    two_deletes_leave_one_vector_with_the_rows_of_both,
    a_delete_that_others_have_done_commits_nothing,
    a_file_that_two_deletes_empty_leaves_the_table,
    a_statement_that_depends_on_a_row_which_it_leaves_alone_runs_again,
    the_tasks_of_one_merge_leave_one_vector,
);

const V2: Configuration = Configuration::V2_MERGE_ON_READ;

impl Race {
    /// How many rows each of the table's vectors or position delete files has, in order.
    async fn vectors(&self, on: Configuration) -> Vec<u64> {
        let mut sizes: Vec<_> = if on.is_delta() {
            let adds = DeltaLog::of(&self.warehouse, "t").replay();
            adds.iter().filter_map(|add| add["deletionVector"]["cardinality"].as_u64()).collect()
        } else {
            let deletes = self.iceberg().live(POSITION_DELETES).await;
            deletes.iter().map(|file| file["record_count"].as_u64().unwrap()).collect()
        };
        sizes.sort();
        sizes
    }

    async fn commits(&self) -> usize {
        self.rival.rows("DESCRIBE HISTORY t").await.len()
    }
}

async fn two_deletes_leave_one_vector_with_the_rows_of_both(on: Configuration) {
    let race = Race::new(on).await;
    race.three_files(&on.using()).await;
    race.overtake(Moment::LastFile, "DELETE FROM t WHERE id IN (3, 10)");
    race.overtake(Moment::LastFile, "DELETE FROM t WHERE id = 11");
    assert_eq!(race.ours.rows("DELETE FROM t WHERE id IN (2, 9, 10)").await, ["2 0 2 0"]);
    assert!(!race.worked_again());
    assert_eq!((&*race.ids().await, race.vectors(on).await), ("4 6 7 8 12", vec![1, 3, 3]));
    assert_eq!(race.ours.metrics("t").await["numDeletedRows"], 2);
    race.assert_tidy(on).await;
}

async fn a_delete_that_others_have_done_commits_nothing(on: Configuration) {
    let race = Race::new(on).await;
    for theirs in ["DELETE FROM t WHERE id IN (2, 3)", "DELETE FROM t WHERE id < 5"] {
        race.three_files(&on.using()).await;
        let before = race.commits().await;
        let counts = race.run("DELETE FROM t WHERE id = 2", Moment::LastFile, theirs).await;
        assert_eq!((counts, race.commits().await), (vec!["0 0 0 0".to_owned()], before + 1));
        assert_eq!(race.files_left().await, [""; 0]);
    }
}

async fn a_file_that_two_deletes_empty_leaves_the_table(on: Configuration) {
    let race = Race::new(on).await;
    for (ours, deleted) in [("id = 2", "1 0 1 0"), ("id < 5", "1 0 1 0"), ("id < 7", "2 0 2 0")] {
        race.three_files(&on.using()).await;
        let (ours, theirs) =
            (format!("DELETE FROM t WHERE {ours}"), "DELETE FROM t WHERE id IN (3, 4)");
        assert_eq!(race.run(&ours, Moment::LastFile, theirs).await, [deleted], "{ours}");
        assert!(!race.worked_again(), "{ours}");
        assert_eq!(race.vectors(on).await.len(), 1, "{ours}");
        assert_eq!(race.rival.records("DESCRIBE DETAIL t").await[0]["numFiles"], "2", "{ours}");
        race.assert_tidy(on).await;
    }
}

async fn a_statement_that_depends_on_a_row_which_it_leaves_alone_runs_again(on: Configuration) {
    let race = Race::new(on).await;
    let merge = |matched| {
        format!(
            "MERGE INTO {{t}} t USING (SELECT * FROM VALUES (1L), (2L), (20L) AS v(id)) s ON t.id = s.id
             {matched} WHEN NOT MATCHED THEN INSERT (id, branch, balance) VALUES (s.id, 'd', 0)"
        )
    };
    for ours in [
        &merge(""),
        &merge("WHEN MATCHED AND t.id = 2 THEN DELETE"),
        "DELETE FROM {t} WHERE id - 1 IN (SELECT id FROM {t} WHERE id < 2)",
        "DELETE FROM {t} WHERE id = (SELECT count(*) - 9 FROM {t})",
    ] {
        race.assert_serial(on, ours, Moment::LastFile, "DELETE FROM {t} WHERE id = 1").await;
    }
}

async fn the_tasks_of_one_merge_leave_one_vector(on: Configuration) {
    let race = Race::new(on).await;
    let rows = "SELECT id FROM range(140000)";
    race.ours.run(&format!("CREATE OR REPLACE TABLE t {} AS {rows}", on.using())).await;
    assert_eq!(race.ours.records("DESCRIBE DETAIL t").await[0]["numFiles"], "1");
    let merge = "MERGE INTO t USING (SELECT id * 13999 AS id FROM range(11)) s ON t.id = s.id
                 WHEN MATCHED THEN DELETE";
    race.run(merge, Moment::LastFile, "DELETE FROM t WHERE id = 1").await;
    assert_eq!(race.vectors(on).await, [12]);
}

#[tokio::test]
async fn the_change_feed_has_each_deleted_row_once() {
    let on = Configuration::DELTA_WITH_FEATURES;
    let race = Race::new(on).await;
    for (ours, fed, keeps_work) in [("(2, 6)", 4, true), ("(2, 3)", 3, false)] {
        race.three_files(&on.using()).await;
        let log = DeltaLog::of(&race.warehouse, "t");
        let (ours, before) = (format!("DELETE FROM t WHERE id IN {ours}"), log.head());
        race.run(&ours, Moment::LastFile, "DELETE FROM t WHERE id IN (3, 7)").await;
        assert_eq!(!race.worked_again(), keeps_work, "{ours}");
        let mut feed = change_feed::since(before, &log, &race.rival).await;
        assert_eq!(feed.len(), fed, "{feed:?}");
        feed.sort();
        feed.dedup();
        assert_eq!(feed.len(), fed, "{feed:?}");
    }
}

#[tokio::test]
async fn a_position_delete_file_for_several_files_counts_as_marks() {
    let race = Race::new(V2).await;
    for (ours, ids) in [
        ("DELETE FROM t WHERE id IN (2, 3)", "4 7 8 9 10 11 12"),
        ("OPTIMIZE t", "2 4 7 8 9 10 11 12"),
    ] {
        race.three_files(&V2.using()).await;
        let rows = "SELECT _file, _pos FROM t WHERE id IN (3, 6) ORDER BY 1";
        let (files, rows) = (race.iceberg(), race.rival.try_cells(rows).await.unwrap());
        race.overtake_with(Moment::LastFile, async move {
            let rows: Vec<_> = rows.iter().map(|it| (&*it[0], it[1].parse().unwrap())).collect();
            files.delete_positions(&rows).await;
        });
        race.ours.run(ours).await;
        assert!(!race.worked_again(), "{ours}");
        assert_eq!(race.ids().await, ids, "{ours}");
    }
}

#[tokio::test]
async fn a_row_that_comes_back_in_a_file_which_was_only_read_is_seen() {
    let on = Configuration::DELTA_MERGE_ON_READ;
    let race = Race::new(on).await;
    race.three_files(&on.using()).await;
    let ours = "DELETE FROM t WHERE id % 8 = 1";
    let counts = race.run(ours, Moment::LastFile, "RESTORE TABLE t TO VERSION AS OF 2").await;
    assert_eq!(counts, ["2 0 2 0"]);
    assert_eq!(race.ids().await, "2 3 4 5 6 7 8 10 11 12");
}
