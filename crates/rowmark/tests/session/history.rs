//! What a reader sees of earlier states.

use std::time::Duration;

use rowmark_table::Clock;

use crate::configuration::Configuration;
use crate::warehouse::{Warehouse, cells};

on_every_configuration!(
    a_time_finds_the_last_commit_before_it,
    a_query_keeps_the_state_that_it_began_with,
);

async fn a_time_finds_the_last_commit_before_it(on: Configuration) {
    // The clock starts at midnight, and a row goes at each of the next two hours.
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    for id in [1, 2] {
        warehouse.clock.sleep(Duration::from_secs(3600)).await;
        db.run(&format!("DELETE FROM t WHERE id = {id}")).await;
    }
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
}

async fn a_query_keeps_the_state_that_it_began_with(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    let unread = db.run("SELECT count(*), sum(balance) FROM t").await;
    db.run("UPDATE t SET balance = 0 WHERE id < 6").await;
    db.run("DELETE FROM t WHERE branch = 'c'").await;
    assert_eq!(cells(&unread.collect().await.unwrap()), [["12", "1200"]]);
}
