//! A write, or maintenance, is stopped at each of its file operations in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use futures::StreamExt;
use rowmark::{Control, ErrorKind};
use rowmark_table::{Error, Result};

use crate::configuration::Configuration;
use crate::intercept::{Log, Step, intercept, is_hint};
use crate::warehouse::{Warehouse, file_name};

on_every_configuration!(
    a_failed_file_operation_commits_nothing_and_leaves_no_file,
    a_cancelled_write_commits_nothing_and_leaves_no_file,
);
on_both_formats!(
    a_failed_rewrite_commits_nothing_and_leaves_no_file,
    a_cancelled_rewrite_commits_nothing_and_leaves_no_file,
    a_rewrite_in_parts_keeps_those_that_it_finished,
    a_failed_clean_up_does_not_hide_the_first_error,
    a_write_that_nobody_waits_for_stops_and_cleans_up,
    a_panic_is_an_internal_error_and_the_connection_goes_on,
);

/// Each statement, and the count and sum of the balances once it and those before it have run.
const WRITES: [(&str, &str); 5] = [
    ("INSERT INTO t VALUES (12, 'c', 1), (13, 'd', 1)", "14 1202"),
    ("DELETE FROM t WHERE id = 1", "13 1102"),
    (
        "MERGE INTO t USING (SELECT * FROM VALUES (2), (14) AS v(id)) s ON t.id = s.id
         WHEN MATCHED THEN UPDATE SET balance = balance + 10
         WHEN NOT MATCHED THEN INSERT (id, branch, balance) VALUES (s.id, 'a', 1)",
        "14 1113",
    ),
    ("ALTER TABLE t RENAME COLUMN id TO code", "14 1113"),
    ("CREATE OR REPLACE TABLE t USING {format} AS SELECT balance FROM t WHERE code = 2", "1 110"),
];
/// Each has work to do after the statement before it.
const REWRITES: [(&str, &str); 6] = [
    ("DELETE FROM t WHERE id IN (1, 5)", "REORG TABLE t APPLY (PURGE)"),
    ("INSERT INTO t VALUES (12, 'a', 1)", "OPTIMIZE t"),
    ("INSERT INTO t VALUES (13, 'c', 1)", "OPTIMIZE t WHERE branch = 'c' ZORDER BY (id, balance)"),
    (
        "DELETE FROM t WHERE id IN (2, 6)",
        "CALL system.rewrite_position_delete_files('t', map('rewrite-all', 'true'))",
    ),
    ("INSERT INTO t VALUES (14, 'b', 1)", "CALL system.rewrite_manifests('t')"),
    (
        "INSERT INTO t VALUES (15, 'a', 1)",
        "CALL system.rewrite_data_files('t', options => map('min-input-files', '2'))",
    ),
];
const TOTALS: &str = "SELECT count(*), sum(balance) FROM t";

/// What is done to a statement at one of its steps, and the error that it ends in.
type Stop = (fn(&Control, &str) -> Result<()>, ErrorKind);

const FAIL: Stop = (
    |_, location| Err(Error::unavailable(format!("no room for {location}"))),
    ErrorKind::Unavailable,
);
const CANCEL: Stop = (
    |control, _| {
        control.cancel();
        Ok(())
    },
    ErrorKind::Cancelled,
);

async fn stop_writes(configuration: Configuration, stop: Stop) {
    let (warehouse, observer) = Warehouse::with_accounts(configuration).await;
    observer.run(&format!("ALTER TABLE t SET TBLPROPERTIES ({})", configuration.alterable())).await;
    for (sql, totals) in WRITES {
        let sql = &sql.replace("{format}", configuration.provider());
        stop_at_every_step(&warehouse, sql, stop).await;
        assert_eq!(observer.rows(TOTALS).await, [totals], "{sql}");
    }
}

async fn stop_rewrites(configuration: Configuration, stop: Stop) {
    let (warehouse, observer) = Warehouse::with_accounts(configuration).await;
    for (write, sql) in REWRITES {
        observer.run(write).await;
        let (files, rows) = (warehouse.files().await, observer.rows("SELECT * FROM t").await);
        stop_at_every_step(&warehouse, sql, stop).await;
        assert_eq!(observer.rows("SELECT * FROM t").await, rows, "{sql}");
        let is_idle = configuration.is_delta() && sql.contains("manifests");
        assert_eq!(warehouse.files().await == files, is_idle, "{sql}");
    }
}

/// Runs `sql` with `stop` called at its first operation, then at its second, and so on until it
/// gets through.
async fn stop_at_every_step(warehouse: &Warehouse, sql: &str, (stop, expected): Stop) {
    let observer = warehouse.connect().await;
    let (files, before) = (warehouse.files().await, observer.rows(TOTALS).await);
    for stop_at in 0.. {
        let (control, steps) = (Control::new(), AtomicUsize::new(0));
        let (ours, stopped) = (control.clone(), Log::default());
        let log = stopped.clone();
        let storage = intercept(move |step, location| {
            let matters = step != Step::Delete && !is_hint(&location);
            let due = matters && steps.fetch_add(1, Ordering::SeqCst) == stop_at;
            if due {
                log.record(step, &location);
            }
            std::future::ready(if due { stop(&ours, &location) } else { Ok(()) })
        });
        let connection = warehouse.connect_through(storage).await;
        let Err(error) = connection.0.execute_with(sql, &control).await else {
            assert!(stop_at > 0, "{sql} was never stopped");
            let overlooked = stopped.take().into_iter().find(|(step, _)| *step != Step::Reply);
            let too_late = expected == ErrorKind::Cancelled;
            assert!(too_late || overlooked.is_none(), "{sql} overlooked {overlooked:?}");
            break;
        };
        assert_eq!(error.kind(), expected, "{sql} at step {stop_at}: {error}");
        assert_eq!(warehouse.files().await, files, "{sql} at step {stop_at}");
        assert_eq!(observer.rows(TOTALS).await, before, "{sql} at step {stop_at}");
    }
}

async fn a_failed_file_operation_commits_nothing_and_leaves_no_file(on: Configuration) {
    stop_writes(on, FAIL).await;
}

async fn a_cancelled_write_commits_nothing_and_leaves_no_file(on: Configuration) {
    stop_writes(on, CANCEL).await;
}

async fn a_failed_rewrite_commits_nothing_and_leaves_no_file(on: Configuration) {
    stop_rewrites(on, FAIL).await;
}

async fn a_cancelled_rewrite_commits_nothing_and_leaves_no_file(on: Configuration) {
    stop_rewrites(on, CANCEL).await;
}

async fn a_rewrite_in_parts_keeps_those_that_it_finished(on: Configuration) {
    let (warehouse, observer) = Warehouse::with_accounts(on).await;
    observer.run("INSERT INTO t VALUES (12, 'a', 1), (13, 'b', 1), (14, 'c', 1)").await;
    let created = AtomicUsize::new(0);
    let storage = intercept(move |step, location| {
        let is_data = step == Step::Create && location.ends_with(".parquet");
        let due = is_data && created.fetch_add(1, Ordering::SeqCst) == 2;
        std::future::ready(if due { Err(Error::unavailable("disk full")) } else { Ok(()) })
    });
    let sql = "CALL system.rewrite_data_files('t',
        options => map('min-input-files', '2', 'partial-progress.enabled', 'true'))";
    let state = "SELECT count(*), sum(balance), count(DISTINCT _file) FROM t";

    let error = warehouse.connect_through(storage).await.error(sql).await;
    assert!(error.to_string().contains("2 of the parts were committed"), "{error}");
    assert_eq!(observer.rows(state).await, ["15 1203 4"]);
    assert_eq!(observer.records(sql).await[0]["rewritten_data_files_count"], "2");
    assert_eq!(observer.rows(state).await, ["15 1203 3"]);
}

async fn a_failed_clean_up_does_not_hide_the_first_error(on: Configuration) {
    let (warehouse, observer) = Warehouse::with_accounts(on).await;
    let storage = intercept(|step, location| async move {
        match step {
            Step::Finish if location.ends_with(".avro") => Err(Error::unavailable("disk full")),
            Step::Publish => Err(Error::unavailable("disk full")),
            Step::Delete => Err(Error::unavailable(format!("{} is locked", file_name(&location)))),
            _ => Ok(()),
        }
    });
    let connection = warehouse.connect_through(storage).await;
    let error = connection.error("UPDATE t SET balance = 0 WHERE id = 1").await;
    assert!(error.to_string().contains("disk full"), "{error}");
    assert_eq!(observer.rows(TOTALS).await, ["12 1200"]);
}

#[tokio::test]
async fn a_cancelled_query_ends_in_an_error_and_not_in_fewer_rows() {
    let warehouse = Warehouse::new();
    let (connection, control) = (warehouse.connect().await, Control::new());
    let endless = "SELECT * FROM range(1000000000000)";
    let mut output = connection.0.execute_with(endless, &control).await.unwrap();
    output.next().await.unwrap().unwrap();
    control.cancel();
    assert_eq!(output.collect().await.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(connection.rows("SELECT 1").await, ["1"]);
}

async fn a_write_that_nobody_waits_for_stops_and_cleans_up(on: Configuration) {
    let (warehouse, observer) = Warehouse::with_accounts(on).await;
    let (sender, mut steps) = tokio::sync::mpsc::unbounded_channel();
    let storage = intercept(move |step, _| {
        let sender = sender.clone();
        async move {
            sender.send(step).unwrap();
            if step == Step::Finish { std::future::pending().await } else { Ok(()) }
        }
    });
    let files = warehouse.files().await;
    let connection = warehouse.connect_through(storage).await;
    tokio::select! {
        _ = connection.0.execute("INSERT INTO t VALUES (12, 'c', 1)") => panic!("it cannot finish"),
        () = async { while steps.recv().await != Some(Step::Finish) {} } => {}
    }

    // The channel closes when the statement, the storage's last user, has ended.
    drop(connection);
    while steps.recv().await.is_some() {}
    assert_eq!(warehouse.files().await, files);
    assert_eq!(observer.rows(TOTALS).await, ["12 1200"]);
}

async fn a_panic_is_an_internal_error_and_the_connection_goes_on(on: Configuration) {
    let (warehouse, _) = Warehouse::with_accounts(on).await;
    let armed = Arc::new(AtomicBool::new(false));
    let trigger = armed.clone();
    let storage = intercept(move |_, location| {
        let due = location.ends_with(".parquet") && trigger.swap(false, Ordering::SeqCst);
        async move { if due { panic!("the storage broke") } else { Ok(()) } }
    });
    let connection = warehouse.connect_through(storage).await;
    for sql in ["SELECT * FROM t", "INSERT INTO t VALUES (12, 'c', 1)", "UPDATE t SET balance = 0"]
    {
        armed.store(true, Ordering::SeqCst);
        let error = connection.error(sql).await;
        assert_eq!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
        assert_eq!(connection.rows(TOTALS).await, ["12 1200"], "after {sql}");
    }
}
