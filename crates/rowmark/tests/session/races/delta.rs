//! Races over what only a Delta table has.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rowmark::ErrorKind;

use super::{MOMENTS, Moment, Race, WRITES};
use crate::change_feed;
use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::intercept::{Step, intercept};
use crate::warehouse::{Connection, Warehouse};

const VECTORS: Configuration = Configuration::DELTA_MERGE_ON_READ;

#[tokio::test]
async fn a_vector_never_lands_on_a_table_that_has_turned_them_off() {
    for moment in MOMENTS {
        let race = Race::new(VECTORS).await;
        let off = "ALTER TABLE t SET TBLPROPERTIES ('delta.enableDeletionVectors' = false)";
        assert_eq!(race.run("DELETE FROM t WHERE id = 1", moment, off).await, ["1 0 1 0"]);
        let live = DeltaLog::of(&race.warehouse, "t").replay();
        assert!(live.iter().all(|add| add["deletionVector"].is_null()), "{live:?}");
        assert_eq!(race.rival.rows("SELECT id FROM t WHERE id < 4").await, ["0", "2", "3"]);
    }
}

#[tokio::test]
async fn a_rule_holds_whether_it_or_the_write_comes_first() {
    let constrain = "ALTER TABLE t ADD CONSTRAINT solvent CHECK (balance >= 0)";
    let overdraw = "INSERT INTO t VALUES (20, 'd', -1)";
    for (ours, theirs, cause) in [
        (overdraw, constrain, "solvent"),
        (constrain, overdraw, "solvent"),
        (
            "ALTER TABLE t ALTER COLUMN id SET NOT NULL",
            "INSERT INTO t VALUES (NULL, 'd', 1)",
            "`id`",
        ),
        (
            "DELETE FROM t WHERE id = 1",
            "ALTER TABLE t SET TBLPROPERTIES ('delta.appendOnly' = true)",
            "appendOnly",
        ),
    ] {
        let race = Race::new(VECTORS).await;
        race.overtake(Moment::LastFile, theirs);
        let error = race.ours.error(ours).await;
        assert!(error.to_string().contains(cause), "{ours}: {error}");
        assert_eq!(race.files_left().await, [""; 0], "{ours}");
        assert_eq!(DeltaLog::of(&race.warehouse, "t").head(), 1, "{ours}");
    }
}

#[tokio::test]
async fn a_write_that_the_change_feed_overtakes_is_in_the_feed() {
    let race = Race::new(VECTORS).await;
    let enable = "ALTER TABLE t SET TBLPROPERTIES ('delta.enableChangeDataFeed' = true)";
    race.run("UPDATE t SET balance = 0 WHERE id = 1", Moment::LastFile, enable).await;
    let mut feed = change_feed::since(1, &DeltaLog::of(&race.warehouse, "t"), &race.rival).await;
    feed.sort();
    assert_eq!(feed, [["1", "a", "0", "update_postimage"], ["1", "a", "100", "update_preimage"]]);
}

#[tokio::test]
async fn two_writers_never_generate_the_same_identity() {
    let race = Race::new(VECTORS).await;
    race.rival
        .run("CREATE TABLE u (id BIGINT GENERATED ALWAYS AS IDENTITY, n INT) USING delta")
        .await;
    let insert = "INSERT INTO u (n) VALUES (1), (2)";
    for moment in MOMENTS {
        race.run(insert, moment, insert).await;
    }
    race.rival.run(insert).await;
    assert_eq!(race.rival.rows("SELECT count(*), count(DISTINCT id) FROM u").await, ["10 10"]);
}

/// A commit that is rebased has to take new row ids and a later time, and may meet a checkpoint.
#[tokio::test]
async fn table_features_survive_a_rebase() {
    let on = Configuration::DELTA_WITH_FEATURES;
    let race = Race::new(on).await;
    let theirs = "INSERT INTO {t} VALUES (30, 'e', 1); INSERT INTO {t} VALUES (31, 'e', 1);
                  UPDATE {t} SET balance = 2 WHERE id = 30";
    for ours in [WRITES[0], WRITES[3], WRITES[5]] {
        race.assert_serial(on, ours, Moment::LastFile, theirs).await;
    }

    race.run(&WRITES[0].replace("{t}", "t"), Moment::LastFile, &theirs.replace("{t}", "t")).await;
    let versions = "SELECT _last_updated_sequence_number FROM t WHERE id = 20";
    assert_eq!(race.rival.rows(versions).await, ["4"]);
    let log = DeltaLog::of(&race.warehouse, "t");
    let time = |version| log.actions(version, "commitInfo")[0]["inCommitTimestamp"].as_i64();
    let times: Vec<_> = (0..=4).map(|version| time(version).unwrap()).collect();
    assert!(times.is_sorted_by(|earlier, later| earlier < later), "{times:?}");
}

#[tokio::test]
async fn of_two_creators_at_one_path_the_first_wins() {
    let race = Race::new(VECTORS).await;
    for moment in MOMENTS {
        let table = format!("delta.`{}/{moment:?}`", race.warehouse.path().display());
        let create = |maker| format!("CREATE TABLE {table} USING delta AS SELECT '{maker}' AS a");
        race.overtake(moment, &create("theirs"));
        let error = race.ours.error(&create("ours")).await;
        assert!(error.to_string().contains("exists"), "{error}");
        assert_eq!(race.files_left().await, [""; 0]);
        assert_eq!(race.ours.rows(&format!("SELECT * FROM {table}")).await, ["theirs"]);
    }
}

/// Only the log orders commits, so the write counts as the earlier of the two.
#[tokio::test]
async fn a_rename_at_the_last_moment_takes_the_write_along() {
    let race = Race::new(VECTORS).await;
    race.run("DELETE FROM t WHERE id = 1", Moment::LastFile, "ALTER TABLE t RENAME TO u").await;
    assert_eq!(race.rival.rows("SELECT count(*) FROM u").await, ["11"]);
    assert_eq!(race.rival.error("SELECT * FROM t").await.kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_commit_into_a_log_that_has_been_deleted_is_no_success() {
    let race = Race::new(VECTORS).await;
    race.overtake(Moment::LastFile, "DROP TABLE t PURGE");
    let error = race.ours.error("INSERT INTO t VALUES (20, 'd', 7)").await;
    assert_ne!(error.kind(), ErrorKind::Internal, "{error}");

    race.rival.create_accounts("t", VECTORS).await;
    assert_eq!(race.ours.rows("SELECT count(*) FROM t").await, ["12"]);
}

/// The new table has the old one's folder and version.
#[tokio::test]
async fn a_write_never_lands_in_a_table_that_has_taken_the_place_of_its_own() {
    let race = Race::new(VECTORS).await;
    let replace = "DROP TABLE t PURGE; CREATE TABLE t (a STRING, b STRING, c STRING) USING delta";
    race.run("INSERT INTO t VALUES (20, 'd', 7)", Moment::FirstFile, replace).await;
    assert_eq!(race.rival.rows("SELECT a, b, c FROM t").await, ["20 d 7"]);
}

#[tokio::test]
async fn a_statement_of_the_same_process_does_not_wait_for_a_checkpoint() {
    let (warehouse, db) = Warehouse::with_accounts(VECTORS).await;
    db.run("ALTER TABLE t SET TBLPROPERTIES ('delta.checkpointInterval' = '1')").await;
    let waiting = Arc::new(Mutex::new(None::<Arc<Connection>>));
    let rival = waiting.clone();
    let storage = intercept(move |step, location| {
        let is_due = step == Step::Replace && location.ends_with("/_last_checkpoint");
        let rival = rival.lock().take_if(|_| is_due);
        async move {
            if let Some(rival) = rival {
                // Not a measure of speed: in the queue it would wait for a minute.
                let delete = rival.run("DELETE FROM t WHERE id = 1");
                tokio::time::timeout(Duration::from_secs(50), delete).await.unwrap();
            }
            Ok(())
        }
    });
    let db = Arc::new(warehouse.connect_through(storage).await);
    *waiting.lock() = Some(db.clone());
    db.run("DELETE FROM t WHERE id = 0").await;
    assert_eq!(db.rows("SELECT min(id) FROM t").await, ["2"]);
}
