//! What refuses a request, or keeps it open.

use std::fs;
use std::sync::Arc;

use rowmark_table::LocalStorage;

use super::{COMPLETE, DAY, OTHERS, People, SUBJECT, WHERE, erase, erase_now};
use crate::configuration::Configuration;
use crate::warehouse::{Connection, assert_has};

on_both_formats!(
    nobody_approves_their_own_request,
    nothing_goes_on_without_the_secret,
    a_table_that_keeps_its_files_stops_it,
    a_young_stray_file_keeps_it_open,
    an_archive_is_for_its_owner_to_delete,
    a_condition_has_to_mean_the_same_later,
);

async fn nobody_approves_their_own_request(configuration: Configuration) {
    let people = People::new(configuration).await;
    let connection = &people.connection;
    connection
        .run("ALTER TABLE t SET TBLPROPERTIES ('rowmark.erasure.require-approval' = 'true')")
        .await;
    let files = people.warehouse.files().await;
    connection.assert_refused(&erase(WHERE), "needs an approver").await;
    connection
        .assert_refused(&erase(&format!("{WHERE}, approved_by => ' DPO'")), "their own request")
        .await;
    connection
        .assert_refused(&format!("CALL system.erase('t', {WHERE})"), "a reason and a requester")
        .await;
    assert_eq!(people.warehouse.files().await, files);
    assert_eq!(
        people.erase(&format!("{WHERE}, approved_by => 'counsel'")).await["approved_by"],
        "counsel"
    );
}

async fn nothing_goes_on_without_the_secret(configuration: Configuration) {
    let people = People::new(configuration).await;
    let request = people.erase(WHERE).await["request"].clone();
    let events = people.warehouse.input("events.csv", "id,email,seq\n2,back,2");
    let (builder, files) =
        (people.warehouse.builder(Arc::new(LocalStorage)), people.warehouse.files().await);
    for (builder, cause) in [
        (builder.clone().secret("quite another secret"), "another secret"),
        (builder, "there is none here"),
    ] {
        let stranger = Connection(builder.open().await.unwrap());
        for sql in [
            erase("where => 'id = 1'"),
            COMPLETE.to_owned(),
            format!("CALL system.verify('t', '{request}')"),
            format!("CALL system.apply('t', '{events}', 'id', 'seq')"),
        ] {
            stranger.assert_refused(&sql, cause).await;
        }
        assert_eq!(stranger.records("CALL system.erasures('t')").await[0]["state"], "hidden");
    }
    assert_eq!(people.warehouse.files().await, files);
}

#[tokio::test]
async fn a_branch_or_tag_that_holds_the_rows_stops_it() {
    for kind in ["tag", "branch"] {
        let people = People::new(Configuration::V3_MERGE_ON_READ).await;
        let connection = &people.connection;
        let first =
            connection.records("DESCRIBE HISTORY t").await.pop().unwrap()["version"].clone();
        connection.run(&format!("ALTER TABLE t CREATE {kind} early AS OF VERSION {first}")).await;
        connection.run(&format!("ALTER TABLE t CREATE {kind} quarter")).await;

        let failure = connection.failure(&erase_now()).await;
        assert_has(&failure, &format!("the {kind} `quarter` holds the subject"));
        assert!(!failure.contains("early"), "{failure}");
        assert_eq!(people.states().await, ["purged"]);
        assert_eq!(connection.rows("SELECT count(*) FROM t VERSION AS OF 'quarter'").await, ["4"]);

        let cure = if kind == "tag" { "REPLACE" } else { "DROP" };
        connection.run(&format!("ALTER TABLE t {cure} {kind} quarter")).await;
        people.complete().await;
        people.assert_gone().await;
        assert_eq!(connection.rows("SELECT * FROM t VERSION AS OF 'early'").await, OTHERS[..1]);
    }
}

async fn a_table_that_keeps_its_files_stops_it(configuration: Configuration) {
    let people = People::new(configuration).await;
    people.connection.run("ALTER TABLE t SET TBLPROPERTIES ('gc.enabled' = 'false')").await;
    let files = people.warehouse.files().await;
    assert_has(&people.connection.failure(&erase_now()).await, "gc.enabled");
    assert!(people.warehouse.files().await.is_superset(&files));
    assert_eq!(people.connection.rows("SELECT * FROM t").await, OTHERS);
}

async fn a_young_stray_file_keeps_it_open(configuration: Configuration) {
    let people = People::new(configuration).await;
    let copy = async |id: u32, name: &str| {
        let file =
            people.connection.rows(&format!("SELECT _file FROM t WHERE id = {id}")).await.remove(0);
        let copy = people.warehouse.path().join("default/t").join(name);
        fs::copy(file.trim_start_matches("file:"), &copy).unwrap();
        copy
    };
    let old = copy(2, "old.parquet").await;
    people.warehouse.pass_time(4 * DAY).await;
    let (young, innocent) = (copy(2, "young.parquet").await, copy(1, "innocent.parquet").await);
    people.warehouse.stamp_files().await;

    let failure = people.connection.failure(&erase_now()).await;
    assert_has(&failure, "young.parquet holds rows of the subject, and may belong to a writer");
    assert_eq!(people.files_with(SUBJECT).await, [young.to_str().unwrap()]);
    assert!(!old.exists());

    people.warehouse.pass_time(4 * DAY).await;
    people.complete().await;
    people.assert_gone().await;
    assert!(innocent.exists());
}

async fn a_condition_has_to_mean_the_same_later(configuration: Configuration) {
    let people = People::new(configuration).await;
    for (condition, cause) in [
        ("id IN (SELECT 2)", "subquery"),
        ("id < year(current_date())", "clock"),
        ("_pos = 0", "own columns"),
        ("true", "own columns"),
        ("id = rand()", "deterministic"),
        ("mail = 1", "`mail`"),
        ("id = 2; DROP TABLE t", "the condition"),
    ] {
        people.connection.assert_refused(&erase(&format!("where => '{condition}'")), cause).await;
    }
    assert_eq!(people.states().await, [""; 0]);
}

async fn an_archive_is_for_its_owner_to_delete(configuration: Configuration) {
    let people = People::new(configuration).await;
    let archive = people.warehouse.path().join("default/t/backup.zip");
    fs::write(&archive, "PK and something").unwrap();
    people.warehouse.pass_time(4 * DAY).await;
    assert_has(&people.connection.failure(&erase_now()).await, "backup.zip cannot be read");
    fs::remove_file(archive).unwrap();
    people.complete().await;
    people.assert_gone().await;
}
