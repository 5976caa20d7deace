//! What only a Delta table has: a log that outlives its files.

use std::fs;

use serde_json::json;

use super::{NOTHING, REMOVE_ORPHANS, Site, UNCHECKED};

impl Site {
    async fn log(&self) -> Vec<String> {
        let names =
            fs::read_dir(self.path("_delta_log")).unwrap().map(|it| it.unwrap().file_name());
        let short = |name: &str| name.strip_prefix(&"0".repeat(19)).unwrap_or(name).to_owned();
        let mut names: Vec<_> = names.map(|name| short(name.to_str().unwrap())).collect();
        names.sort();
        names
    }

    fn commit(&self, version: u8, actions: &[serde_json::Value]) {
        let lines: Vec<_> = actions.iter().map(ToString::to_string).collect();
        fs::write(self.path(&format!("_delta_log/{version:020}.json")), lines.join("\n")).unwrap();
    }
}

#[tokio::test]
async fn a_vacuum_is_recorded_only_if_it_deletes_something() {
    let site = Site::overwritten("delta", "").await;
    site.put("old/empty/stray");
    site.pass_hours(167).await;
    assert_eq!(site.deleted_by("VACUUM t").await, NOTHING);
    assert_eq!(site.log().await.len(), 3);

    site.pass_hours(200).await;
    assert_eq!(site.deleted_by("VACUUM t RETAIN 170 HOURS").await.len(), 2);
    assert!(!site.path("old").exists());
    let history = site.sql.rows("DESCRIBE HISTORY t LIMIT 2").await;
    let start = ["VACUUM START", "specifiedRetentionMillis: 612000000", "numFilesToDelete: 2"];
    let end =
        ["VACUUM END", "status: COMPLETED", "numDeletedFiles: 2", "numVacuumedDirectories: 3"];
    assert!(start.iter().all(|words| history[0].contains(words)), "{history:?}");
    assert!(end.iter().all(|words| history[1].contains(words)), "{history:?}");
}

#[tokio::test]
async fn hidden_names_stay_except_those_that_hold_data() {
    let mut site = Site::new("delta", "").await;
    site.run("CREATE OR REPLACE TABLE t (id INT, _p STRING) USING delta PARTITIONED BY (_p)").await;
    let going = ["_change_data/_p=a/x", "_delta_log/.12-3.tmp", "_p=a/x"];
    let staying =
        ["_checkpoints/x", "_delta_log/notes", "_q=a/x", "_rowmark/x", "a/.b/x", "a/_SUCCESS"];
    going.iter().chain(&staying).for_each(|name| site.put(name));
    site.pass_hours(200).await;
    site.put("_delta_log/.12-4.tmp");
    site.touch(&site.path("_delta_log/.12-4.tmp"));
    site.sql = site.warehouse.connect().await;
    assert_eq!(site.deleted_by("VACUUM t LITE").await, NOTHING);
    assert_eq!(site.deleted_by("VACUUM t FULL").await, going);
}

#[tokio::test]
async fn escaped_and_absolute_paths_name_the_files_that_they_stand_for() {
    let site = Site::new("delta", "").await;
    let root = site.path("").display().to_string();
    let files = [
        ("p=north east/$", "p=north%20east/$".to_owned()),
        ("p=5%25/$", "p=5%2525/$".to_owned()),
        ("p=10%3A00/$", format!("file:{root}p=10%253A00/$")),
        ("../source/$", format!("{root}../source/$")),
    ];
    let (mut adds, mut removes) = (Vec::new(), Vec::new());
    for (name, uri) in &files {
        for fate in ["live", "dead"] {
            site.put(&name.replace('$', fate));
            adds.push(json!({"add": {"path": uri.replace('$', fate), "size": 1}}));
        }
        removes.push(json!({"remove": {"path": uri.replace('$', "dead"), "deletionTimestamp": 1}}));
    }
    site.commit(1, &adds);
    site.commit(2, &removes);
    site.pass_hours(200).await;
    assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, NOTHING);
    let dead = ["p=10%3A00/dead", "p=5%25/dead", "p=north east/dead"];
    assert_eq!(site.deleted_by("VACUUM t").await, dead);
}

#[tokio::test]
async fn change_data_stays_for_the_retention_and_then_goes() {
    let site =
        Site::overwritten("delta", "TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')").await;
    site.run("UPDATE t SET id = 3 WHERE id = 2").await;
    let is_feed = |name: &String| name.starts_with("_change_data/");
    site.pass_hours(100).await;
    assert_eq!(site.deleted_by("VACUUM t").await, NOTHING);
    assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, NOTHING);
    site.pass_hours(200).await;
    assert!(site.deleted_by("VACUUM t LITE").await.iter().any(is_feed));
    assert_eq!(site.ids("t").await, "1 3");
}

#[tokio::test]
async fn expiring_versions_cuts_the_log_at_a_checkpoint() {
    let site = Site::overwritten("delta", "").await;
    site.run("INSERT OVERWRITE t VALUES (3, 'a'); INSERT OVERWRITE t VALUES (4, 'a')").await;
    site.pass_hours(1).await;
    let call = "CALL system.expire_snapshots('t', current_timestamp(), retain_last => 2)";
    site.assert_refused(call, "a slow writer could lose its commit").await;
    site.run(UNCHECKED).await;
    assert_eq!(site.sql.rows(call).await, ["2 0 0 0 3 0"]);
    assert_eq!(site.log().await, ["3.checkpoint.parquet", "3.json", "4.json", "_last_checkpoint"]);
    assert_eq!(
        (site.ids("t VERSION AS OF 3").await, site.ids("t").await),
        ("3".into(), "4".into())
    );
    site.assert_refused("SELECT * FROM t VERSION AS OF 2", "has no version 2").await;
}

#[tokio::test]
async fn an_older_checkpoint_leaves_the_hint_at_the_newest() {
    let site = Site::overwritten("delta", "").await;
    assert_eq!(site.sql.rows("CALL system.checkpoint('t')").await, ["2 0"]);
    site.pass_hours(800).await;
    site.run("CALL system.expire_snapshots('t', retain_last => 2)").await;
    assert!(site.log().await.contains(&"1.checkpoint.parquet".into()));
    let hint = fs::read(site.path("_delta_log/_last_checkpoint")).unwrap();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&hint).unwrap()["version"], 2);
}

#[tokio::test]
async fn a_checkpoint_on_demand_cleans_the_log() {
    let site = Site::overwritten("delta", "").await;
    site.pass_hours(800).await;
    assert_eq!(site.sql.rows("CALL system.checkpoint('t', dry_run => true)").await, ["2 2"]);
    assert_eq!(site.log().await, ["0.json", "1.json", "2.json"]);
    assert_eq!(site.sql.rows("CALL system.checkpoint('t')").await, ["2 2"]);
    assert_eq!(site.sql.rows("CALL system.checkpoint('t')").await, ["2 0"]);
    assert_eq!(site.log().await, ["2.checkpoint.parquet", "2.json", "_last_checkpoint"]);
    assert_eq!(site.ids("t").await, "1 2");
}
