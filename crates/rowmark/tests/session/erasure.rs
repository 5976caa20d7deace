//! Erasure's states, and all that may stop it. `tests/interop/test_erasure.py` searches the files.

mod crashes;
mod obstacles;
mod reach;
mod types;

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse, assert_has};

on_every_configuration!(a_request_goes_through_its_states);
on_both_formats!(
    a_dry_run_shows_the_history_that_goes,
    open_requests_are_completed_together,
    an_erased_key_stays_erased,
    a_key_list_that_matches_nothing_is_a_failure,
    a_reason_cannot_keep_the_subject,
    a_request_repeats_none_of_its_values,
    purging_the_table_takes_its_records,
);

const SUBJECT: &str = "zz-subject@example.org";
const WHERE: &str = r#"where => "email = 'zz-subject@example.org'""#;
const DAY: Duration = Duration::from_secs(86_400);
const OTHERS: [&str; 3] = ["1 ann@example.org 1", "3 bob@example.org 1", "4 cy@example.org 1"];

/// A table `t` without compression, so that the subject shows in its files' bytes.
struct People {
    warehouse: Warehouse,
    connection: Connection,
}

impl People {
    /// The subject has the id 2, and comes with the second of three inserts.
    async fn new(configuration: Configuration) -> Self {
        let warehouse = Warehouse::new();
        let connection = warehouse.connect().await;
        let plain = format!("'{}' = 'uncompressed'", configuration.codec_property());
        connection
            .run(&format!(
                "CREATE TABLE t (id INT, email STRING, seq INT) {}",
                configuration.using_with(&plain)
            ))
            .await;
        connection.run("INSERT INTO t VALUES (1, 'ann@example.org', 1)").await;
        connection
            .run(&format!("INSERT INTO t VALUES (2, '{SUBJECT}', 1), (3, 'bob@example.org', 1)"))
            .await;
        connection.run("INSERT INTO t VALUES (4, 'cy@example.org', 1)").await;
        Self { warehouse, connection }
    }

    /// It has to succeed.
    async fn erase(&self, arguments: &str) -> BTreeMap<String, String> {
        assert_eq!(self.connection.run(&erase(arguments)).await.failure(), None);
        self.connection.records("CALL system.erasures('t')").await.pop().unwrap_or_default()
    }

    async fn complete(&self) {
        assert_eq!(self.connection.run(COMPLETE).await.failure(), None);
    }

    async fn states(&self) -> Vec<String> {
        let requests = self.connection.records("CALL system.erasures('t')").await;
        requests.iter().map(|request| request["state"].clone()).collect()
    }

    async fn files_with(&self, text: &str) -> Vec<String> {
        let has_text =
            |file: &String| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text);
        self.warehouse.files().await.into_iter().filter(has_text).collect()
    }

    async fn assert_gone(&self) {
        assert_eq!(self.files_with(SUBJECT).await, [""; 0]);
        assert_eq!(self.warehouse.connect().await.rows("SELECT * FROM t").await, OTHERS);
        assert!(self.states().await.iter().all(|state| state == "verified"));
    }
}

const COMPLETE: &str = "CALL system.erasures('t', complete => true)";

fn erase(arguments: &str) -> String {
    format!("CALL system.erase('t', reason => 'asked', requested_by => 'dpo', {arguments})")
}

fn erase_now() -> String {
    erase(&format!("{WHERE}, now => true"))
}

async fn a_request_goes_through_its_states(configuration: Configuration) {
    let people = People::new(configuration).await;
    let connection = &people.connection;
    let request = people.erase(&format!("{WHERE}, due => '2d'")).await;
    let seen =
        ["state", "num_rows", "subject", "is_overdue"].map(|column| request[column].as_str());
    assert_eq!(seen, ["hidden", "1", "WHERE email = ?", "false"]);
    assert_eq!(connection.rows("SELECT * FROM t").await, OTHERS);
    assert!(people.files_with(SUBJECT).await.iter().all(|file| !file.contains("_rowmark")));
    let verify = |more: &str| format!("CALL system.verify('t', '{}'{more})", request["request"]);
    assert_has(&connection.failure(&verify("")).await, "the subject remains");

    people.warehouse.pass_time(3 * DAY).await;
    assert_eq!(connection.records("CALL system.erasures('t')").await[0]["is_overdue"], "true");
    connection.run("OPTIMIZE t").await;
    people.complete().await;
    people.assert_gone().await;
    assert_eq!(people.files_with("sealed-subject").await, [""; 0]);

    connection.assert_refused(&verify(""), "the same --where or --keys").await;
    connection.assert_refused(&verify(", where => 'id = 2'"), "another subject").await;
    assert_eq!(connection.records(&verify(&format!(", {WHERE}"))).await[0]["item"], "passed");
    let audit = "SELECT requested_by, reason, erasure FROM t.audit WHERE rows_deleted = 1";
    assert_eq!(connection.rows(audit).await, [format!("dpo asked {}", request["request"])]);
}

async fn a_dry_run_shows_the_history_that_goes(configuration: Configuration) {
    let people = People::new(configuration).await;
    let versions = async || {
        let sql = "SELECT snapshot_id FROM t.snapshots ORDER BY committed_at";
        people.connection.try_cells(sql).await.unwrap().concat()
    };
    let (before, files) = (versions().await, people.warehouse.files().await);
    let forecast =
        people.connection.records(&erase(&format!("{WHERE}, dry_run => true"))).await.remove(0);
    assert_eq!(people.warehouse.files().await, files);

    people.erase(&format!("{WHERE}, now => true")).await;
    let after = versions().await;
    let (kept, lost): (Vec<_>, Vec<_>) = before.iter().partition(|version| after.contains(version));
    assert_eq!(forecast["num_lost_versions"], lost.len().to_string());
    assert_eq!(
        [&forecast["first_lost_version"], &forecast["last_lost_version"]],
        [lost[0], lost[lost.len() - 1]]
    );
    // A Delta log cannot have a gap.
    if !configuration.is_delta() {
        let first = format!("SELECT * FROM t VERSION AS OF {}", kept[0]);
        assert_eq!(people.connection.rows(&first).await, OTHERS[..1]);
    }
}

async fn open_requests_are_completed_together(configuration: Configuration) {
    let people = People::new(configuration).await;
    people
        .connection
        .run("INSERT INTO t SELECT id, concat('gone', id), 1 FROM range(10, 14)")
        .await;
    people.erase(WHERE).await;
    people.erase(WHERE).await;
    people.erase("where => 'id BETWEEN 10 AND 11'").await;
    people
        .erase(&format!("keys => '{}'", people.warehouse.input("keys.csv", "ID\n12\n13\n")))
        .await;
    assert_eq!(people.states().await, ["hidden"; 3]);

    people
        .connection
        .run("ALTER TABLE t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')")
        .await;
    people.connection.run("ALTER TABLE t RENAME COLUMN email TO address").await;
    people.complete().await;
    people.assert_gone().await;
    assert_eq!(people.files_with("gone1").await, [""; 0]);
    let commits =
        "SELECT count(*) FROM t.audit WHERE size(split(erasure, ',')) = 3 AND operation = 'REORG'";
    assert_eq!(people.connection.rows(commits).await, ["1"]);
}

async fn an_erased_key_stays_erased(configuration: Configuration) {
    let people = People::new(configuration).await;
    let apply = |rows: &str| {
        let path = people.warehouse.input("events.csv", format!("id,email,seq\n{rows}"));
        format!("CALL system.apply('t', '{path}', 'id', 'seq')")
    };
    people.connection.run(&apply("1,ann@example.org,1")).await;
    people.erase(&format!("{WHERE}, now => true")).await;
    people.warehouse.pass_time(1000 * DAY).await;

    let late = people.connection.run(&apply(&format!("2,{SUBJECT},99"))).await;
    assert_has(&late.warnings().concat(), "erased keys were left out");
    people.assert_gone().await;
}

async fn a_key_list_that_matches_nothing_is_a_failure(configuration: Configuration) {
    let people = People::new(configuration).await;
    let keys = |text| erase(&format!("keys => '{}'", people.warehouse.input("keys.csv", text)));
    assert_has(&people.connection.failure(&keys("id\n77\n")).await, "none of the keys");
    assert_has(
        &people.connection.run(&keys("id\n2\n78\n")).await.warnings().concat(),
        "1 of the keys",
    );
    people.connection.assert_refused(&keys("id\n"), "has no keys").await;
    people
        .connection
        .assert_refused(&keys("1\n3\n"), "its first line has to name the columns")
        .await;
    people.connection.assert_refused(&keys("id,email\n1,\n"), "the key has no value").await;
    assert_eq!(people.connection.rows("SELECT * FROM t").await, OTHERS);
}

async fn a_reason_cannot_keep_the_subject(configuration: Configuration) {
    let people = People::new(configuration).await;
    people.connection.run(&format!("SET rowmark.audit.reason = '{SUBJECT} complained'")).await;
    people.connection.run("UPDATE t SET seq = 1 WHERE id = 4").await;
    people.connection.run("RESET").await;
    people.erase(&format!("{WHERE}, now => true, ticket => 'from {SUBJECT}'")).await;
    people.assert_gone().await;
    assert_eq!(
        people.connection.rows("SELECT reason FROM t.audit WHERE operation = 'UPDATE'").await,
        ["[erased] complained"]
    );
}

async fn a_request_repeats_none_of_its_values(configuration: Configuration) {
    let people = People::new(configuration).await;
    let condition = format!("lower(email) LIKE '%{SUBJECT}' AND id < 73573");
    people
        .erase(&format!("where => \"{condition}\", now => true, ticket => '{SUBJECT}, user 73573'"))
        .await;
    people.assert_gone().await;
    assert_eq!(people.files_with("user 73573").await, [""; 0]);
}

async fn purging_the_table_takes_its_records(configuration: Configuration) {
    let people = People::new(configuration).await;
    people.erase(WHERE).await;
    people.connection.run("DROP TABLE t PURGE").await;
    assert_eq!(people.warehouse.files().await, [].into());
}
