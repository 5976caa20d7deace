//! The beginning of the log is deleted once it has expired and a checkpoint stands for it.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use crate::foreign::{add, defined};
use crate::support::*;

const DAY_MS: i64 = 86_400_000;
const EVERY_SECOND: (&str, &str) = ("delta.checkpointInterval", "2");

/// Dates every file to now, and then lets the time pass.
async fn pass_days(lake: &Lake, days: i64) {
    let now = UNIX_EPOCH + Duration::from_millis(lake.env.clock.now_ms().unsigned_abs());
    for name in lake.on_disk().await {
        File::open(lake.path(&name)).unwrap().set_modified(now).unwrap();
    }
    lake.pass_ms(days * DAY_MS);
}

async fn log(lake: &Lake) -> Vec<String> {
    let files = lake.on_disk().await;
    let names = files.iter().filter_map(|file| file.strip_prefix("_delta_log/"));
    names.map(|name| name.replace(&"0".repeat(19), "")).collect()
}

/// The versions 0 to 3, `days` old, with a checkpoint of version 2.
async fn aged(properties: &[(&str, &str)], days: i64) -> Lake {
    let lake = Lake::with(&[properties, &[EVERY_SECOND]].concat()).await;
    for name in ["a", "b", "c"] {
        lake.insert(name, 0).await;
    }
    pass_days(&lake, days).await;
    lake
}

#[tokio::test]
async fn a_checkpoint_cuts_the_log_at_the_newest_one_that_has_expired() {
    let lake = aged(&[], 32).await;
    let compaction = |first: i64, last: i64| format!("{first:020}.{last:020}.compacted.json");
    let hadoop = format!(".{}.crc", commit_name(0));
    for name in [compaction(2, 3), compaction(3, 3), format!("{:020}.crc", 1), hadoop] {
        lake.write_log(&name, "{}");
    }
    lake.insert("d", 0).await;
    let expected = "2.checkpoint.parquet 2.json 3.3.compacted.json 3.json \
                    4.checkpoint.parquet 4.json _last_checkpoint";
    assert_eq!(log(&lake).await.join(" "), expected);
    assert_eq!(lake.other().state_at(AsOf::Version(2)).await.unwrap(), ["a", "b"]);
    assert_eq!(lake.other().state().await, ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn the_table_decides_whether_and_when_its_log_is_cut() {
    let cases = [
        (("owner", "ops"), 30, false),
        (("delta.logRetentionDuration", "interval 2 days"), 3, true),
        (("delta.logRetentionDuration", "interval 60 days"), 59, false),
        (("delta.enableExpiredLogCleanup", "false"), 99, false),
        (("gc.enabled", "false"), 99, false),
    ];
    for (property, days, is_cut) in cases {
        let lake = aged(&[property], days).await;
        lake.insert("d", 0).await;
        assert_eq!(!lake.log_path(&commit_name(0)).exists(), is_cut, "{property:?}");
    }
}

#[tokio::test]
async fn a_commit_is_as_young_as_its_file_or_its_own_record_says() {
    let with_young_files = aged(&[], 40).await;
    pass_days(&with_young_files, 0).await;
    let with_old_files = aged(&[], 0).await;
    (0..4).for_each(|version| with_old_files.set_file_time(version, 1 + version));
    for lake in [with_young_files, with_old_files] {
        lake.insert("d", 0).await;
        assert!(lake.log_path(&commit_name(0)).exists());
    }
}

#[tokio::test]
async fn the_commits_before_a_damaged_checkpoint_stay() {
    let lake = aged(&[], 40).await;
    lake.truncate(&checkpoint_name(2), 10);
    lake.insert("d", 0).await;
    assert_eq!(lake.other().state_at(AsOf::Version(3)).await.unwrap(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_sidecar_goes_once_it_is_old_and_no_checkpoint_uses_it() {
    let lake = Lake::foreign(&[add("a")]);
    lake.write_commit(1, &[json!({ "commitInfo": {} })]);
    for (version, sidecars) in [(0, ["shared", "first"]), (1, ["shared", "second"])] {
        let mut actions = defined(&[json!({ "checkpointMetadata": { "version": version } })]);
        actions.extend(sidecars.map(|name| json!({ "sidecar": { "path": name } })));
        lake.write_lines(&format!("{version:020}.checkpoint.id.json"), &actions);
        sidecars.iter().for_each(|it| lake.write_parquet(&format!("_sidecars/{it}"), &[add("a")]));
    }
    pass_days(&lake, 40).await;
    lake.write_log("_sidecars/unfinished", "");
    let now = UNIX_EPOCH + Duration::from_millis(lake.env.clock.now_ms().unsigned_abs());
    File::open(lake.log_path("_sidecars/unfinished")).unwrap().set_modified(now).unwrap();
    lake.set(EVERY_SECOND.0, EVERY_SECOND.1).await;

    let mut sidecars = log(&lake).await;
    sidecars.retain(|name| name.starts_with("_sidecars/"));
    assert_eq!(sidecars, ["_sidecars/second", "_sidecars/shared", "_sidecars/unfinished"]);
    assert_eq!(lake.other().state_at(AsOf::Version(1)).await.unwrap(), ["a"]);
}

#[tokio::test]
async fn the_files_of_a_version_before_a_gap_are_still_needed() {
    let lake = Lake::with(&[("delta.checkpointInterval", "1")]).await;
    lake.insert("a", 0).await;
    lake.delete(&Vec::from_iter(0..10)).await;
    lake.pass_ms(9 * DAY_MS);
    lake.insert("b", 0).await;
    lake.delete_commits(0..3);
    let needed = lake.other().head().await.needed_files(Horizon::default()).await.unwrap();
    assert!(needed.contains(&format!("{}/a", lake.root)), "{needed:?}");
}

/// Each of the next `listings` is out of date at once: another writer cuts off all that it shows.
fn cut_after_listings(lake: &Lake, listings: usize) {
    let cut = |number| {
        lake.meanwhile(move |other| async move {
            for name in ["w", "x", "y", "z"] {
                other.insert(&format!("{name}{number}"), 0).await;
                pass_days(&other, 32).await;
            }
        })
    };
    lake.disk.after_listings.lock().unwrap().extend((0..listings).map(cut));
}

#[tokio::test]
async fn a_log_that_is_cut_while_a_clean_up_reads_it_is_not_taken_for_damaged() {
    let lake = aged(&[], 32).await;
    let head = lake.head().await;
    cut_after_listings(&lake, 1);
    let needed = head.needed_files(Horizon::default()).await.unwrap();
    for name in ["a", "b", "c"] {
        assert!(needed.contains(&format!("{}/{name}", lake.root)), "{needed:?}");
    }
}

#[tokio::test]
async fn the_head_is_found_however_often_the_log_is_cut_meanwhile() {
    let lake = aged(&[], 32).await;
    let reader = lake.other();
    cut_after_listings(&reader, 4);
    assert_eq!(reader.state().await.len(), 3 + 4 * 4);
}
