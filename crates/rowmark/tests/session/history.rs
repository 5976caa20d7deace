//! What a reader sees of earlier states.

mod metrics;
mod restore;

use std::time::Duration;

use rowmark_table::Clock;

use crate::configuration::{Configuration, Format};
use crate::delta_log::DeltaLog;
use crate::warehouse::{Warehouse, cells};

on_every_configuration!(
    a_time_finds_the_last_commit_before_it,
    a_query_keeps_the_state_that_it_began_with,
);

#[tokio::test]
async fn a_time_goes_by_in_commit_timestamps_where_a_table_has_them() {
    a_time_finds_the_last_commit_before_it(Configuration::DELTA_WITH_FEATURES).await;
}

async fn a_time_finds_the_last_commit_before_it(on: Configuration) {
    // The clock starts at midnight, and a row goes at each of the next three hours.
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    for id in 0..=3 {
        if id > 0 {
            warehouse.clock.sleep(Duration::from_secs(3600)).await;
            db.run(&format!("DELETE FROM t WHERE id = {id}")).await;
        }
        if on.format == Format::Delta {
            DeltaLog::of(&warehouse, "t").set_time(id, warehouse.clock.now_ms());
        }
    }
    let db = warehouse.connect().await;
    for (time, rows) in [
        ("'2030-01-01 00:59:59'", "12"),
        ("TIMESTAMP '2030-01-01 01:00:01'", "11"),
        ("TIMESTAMP '2030-01-01 03:00:00' - INTERVAL 30 MINUTES", "10"),
        ("'2030-01-01 02:30:00+02:00'", "12"),
    ] {
        let count = format!("SELECT count(*) FROM t TIMESTAMP AS OF {time}");
        assert_eq!(db.rows(&count).await, [rows], "{time}");
    }
    db.run("SET spark.sql.session.timeZone = Europe/Oslo").await;
    assert_eq!(
        db.rows("SELECT count(*) FROM t TIMESTAMP AS OF '2030-01-01 02:30:00'").await,
        ["11"]
    );
    db.run("RESTORE TABLE t TO TIMESTAMP AS OF '2030-01-01 02:30:00'").await;
    assert_eq!(db.rows("SELECT count(*) FROM t").await, ["11"]);
}

async fn a_query_keeps_the_state_that_it_began_with(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    let unread = db.run("SELECT count(*), sum(balance) FROM t").await;
    db.run("UPDATE t SET balance = 0 WHERE id < 6").await;
    db.run("DELETE FROM t WHERE branch = 'c'").await;
    assert_eq!(cells(&unread.collect().await.unwrap()), [["12", "1200"]]);
}
