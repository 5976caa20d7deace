//! The storage fails at or after the moment of the commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use rowmark::ErrorKind;
use rowmark_table::Error;

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::intercept::{Step, intercept};
use crate::warehouse::Warehouse;

on_delta!(
    a_commit_without_an_answer_happens_exactly_once,
    an_outcome_that_cannot_be_learnt_is_reported_and_no_file_is_deleted,
    no_failure_after_the_commit_undoes_or_repeats_it,
);

const RAISE: &str = "UPDATE t SET balance = balance + 1 WHERE id = 1";
const BALANCE: &str = "SELECT balance FROM t WHERE id = 1";

fn silence() -> Error {
    Error::new(ErrorKind::CommitUnknown, "the connection was reset")
}

/// The request is lost, or its answer; and then perhaps a rival changes the same row.
async fn a_commit_without_an_answer_happens_exactly_once(on: Configuration) {
    let double = "UPDATE t SET balance = balance * 2 WHERE id = 1";
    for (lost, theirs, balance) in [
        (Step::Reply, "SELECT 1", "101"),
        (Step::Reply, double, "202"),
        (Step::Publish, "SELECT 1", "101"),
        (Step::Publish, double, "201"),
    ] {
        let (warehouse, rival) = Warehouse::with_accounts(on).await;
        let waiting = Arc::new(Mutex::new(Some(rival)));
        let shared = waiting.clone();
        let storage = intercept(move |step, _| {
            let rival = shared.lock().take_if(|_| step == lost);
            async move {
                let Some(rival) = rival else { return Ok(()) };
                rival.run(theirs).await;
                Err(silence())
            }
        });
        let case = format!("{lost:?} lost, then {theirs}");
        assert_eq!(
            warehouse.connect_through(storage).await.rows(RAISE).await,
            ["1 1 0 0"],
            "{case}"
        );
        assert!(waiting.lock().is_none(), "{case}");
        assert_eq!(warehouse.connect().await.rows(BALANCE).await, [balance], "{case}");
        let commits = DeltaLog::of(&warehouse, "t").head();
        assert_eq!(commits, 1 + u64::from(theirs == double), "{case}");
    }
}

#[tokio::test]
async fn a_table_whose_first_commit_got_no_answer_is_created_once() {
    for lost in [Step::Publish, Step::Reply] {
        let (warehouse, due) = (Warehouse::new(), AtomicBool::new(true));
        let storage = intercept(move |step, _| {
            let is_lost = step == lost && due.swap(false, Ordering::SeqCst);
            std::future::ready(if is_lost { Err(silence()) } else { Ok(()) })
        });
        let db = warehouse.connect_through(storage).await;
        db.run("CREATE TABLE t USING delta AS SELECT id FROM range(3)").await;
        assert_eq!(warehouse.connect().await.rows("SELECT count(*) FROM t").await, ["3"]);
        assert_eq!(DeltaLog::of(&warehouse, "t").head(), 0, "{lost:?}");
    }
}

async fn an_outcome_that_cannot_be_learnt_is_reported_and_no_file_is_deleted(on: Configuration) {
    let (warehouse, observer) = Warehouse::with_accounts(on).await;
    let cut_off = AtomicBool::new(false);
    let storage = intercept(move |step, _| {
        cut_off.fetch_or(step == Step::Reply, Ordering::SeqCst);
        // A wrong clean-up would get through.
        let fails = cut_off.load(Ordering::SeqCst) && step != Step::Delete;
        std::future::ready(if fails { Err(Error::unavailable("no route")) } else { Ok(()) })
    });
    let error = warehouse.connect_through(storage).await.error(RAISE).await;
    assert_eq!(error.kind(), ErrorKind::CommitUnknown, "{error}");
    assert_eq!(observer.rows("SELECT count(*), sum(balance) FROM t").await, ["12 1201"]);
}

/// What follows the commit includes a checkpoint, and the hint to it.
async fn no_failure_after_the_commit_undoes_or_repeats_it(on: Configuration) {
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    db.run("ALTER TABLE t SET TBLPROPERTIES ('delta.checkpointInterval' = 1)").await;
    for fail_at in 0.. {
        let steps = Arc::new(AtomicUsize::new(0));
        let counted = steps.clone();
        let storage = intercept(move |step, _| {
            let has_committed = step == Step::Reply || counted.load(Ordering::SeqCst) > 0;
            let due = has_committed && counted.fetch_add(1, Ordering::SeqCst) == fail_at;
            std::future::ready(if due { Err(Error::unavailable("disk full")) } else { Ok(()) })
        });
        warehouse.connect_through(storage).await.run(RAISE).await;
        assert_eq!(warehouse.connect().await.rows(BALANCE).await, [(101 + fail_at).to_string()]);
        if steps.load(Ordering::SeqCst) <= fail_at {
            assert!(fail_at > 2, "no checkpoint was written");
            break;
        }
    }
}
