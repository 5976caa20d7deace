//! Row ids, and the versions in which rows were last written.

use crate::foreign::*;
use crate::support::*;

const TRACKING: (&str, &str) = ("delta.enableRowTracking", "true");

/// The first row id and the commit version of each file.
async fn lineage(lake: &Lake) -> Vec<(Option<i64>, i64)> {
    let files = lake.other().files().await;
    files.iter().map(|live| (live.file.first_row_id, live.file.sequence_number)).collect()
}

fn mark(lake: &Lake, version: i64) -> Option<i64> {
    let domain = lake.actions(version, "domainMetadata").pop()?;
    assert_eq!(domain["domain"], "delta.rowTracking");
    embedded(&domain["configuration"])["rowIdHighWaterMark"].as_i64()
}

#[tokio::test]
async fn ids_are_given_once_and_kept() {
    let lake = Lake::with(&[VECTORS, TRACKING]).await;
    lake.insert("a", 0).await;
    lake.insert("b", 10).await;
    lake.delete(&Vec::from_iter((10..20).chain([1]))).await;
    lake.insert("c", 20).await;
    assert_eq!(lineage(&lake).await, [(Some(0), 1), (Some(20), 4)]);
    assert_eq!([1, 2, 3, 4].map(|it| mark(&lake, it)), [Some(9), Some(19), None, Some(29)]);
    assert_eq!(
        lake.action(3, "commitInfo")["tags"],
        json!({ "delta.rowTracking.preserved": "true" })
    );

    lake.restore(2).await.unwrap();
    lake.insert("d", 30).await;
    assert_eq!(lineage(&lake).await, [(Some(0), 1), (Some(10), 2), (Some(30), 6)]);
}

#[tokio::test]
async fn a_rebase_takes_new_ids() {
    let lake = Lake::with(&[TRACKING]).await;
    lake.expect(Mishap::Before(lake.meanwhile(|it| async move { it.insert("theirs", 0).await })));
    lake.insert("ours", 10).await;
    assert_eq!(lake.state().await, ["theirs", "ours"]);
    assert_eq!(
        (lineage(&lake).await, mark(&lake, 2)),
        (vec![(Some(0), 1), (Some(10), 2)], Some(19))
    );
}

#[tokio::test]
async fn the_commit_that_enables_tracking_numbers_the_files_that_exist() {
    let lake = Lake::empty();
    let size = lake.write_rows("uncounted", 4);
    let uncounted = with(with(add("uncounted"), "size", size.into()), "stats", Json::Null);
    lake.write_commit(0, &defined(&[uncounted, marked(add("marked"), &[1])]));
    assert_eq!(lineage(&lake).await, [(None, 0), (None, 0)]);
    lake.set(TRACKING.0, TRACKING.1).await;

    assert_eq!(
        (lineage(&lake).await, mark(&lake, 1)),
        (vec![(Some(0), 1), (Some(4), 1)], Some(13))
    );
    assert_eq!(lake.state().await, ["uncounted", "marked-1"]);
    let adds = lake.actions(1, "add");
    assert!(
        adds.iter().all(|add| add["dataChange"] == false) && lake.actions(1, "remove").is_empty()
    );
    assert_eq!(embedded(&adds[0]["stats"])["numRecords"], 4);
}

#[tokio::test]
async fn a_file_from_before_tracking_is_restored_with_the_ids_it_got_since() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("early", 20).await;
    lake.insert("marked", 0).await;
    lake.insert("removed", 10).await;
    lake.delete(&Vec::from_iter(20..30)).await;
    lake.set(TRACKING.0, TRACKING.1).await;
    lake.delete(&Vec::from_iter((10..20).chain([1]))).await;
    lake.restore(3).await.unwrap();
    let adds = lake.actions(7, "add");
    let ids = Json::from_iter(adds.iter().map(|it| json!([it["path"], it["baseRowId"]])));
    assert_eq!(ids, json!([["early", 20], ["marked", 0], ["removed", 10]]));
    assert_eq!(mark(&lake, 7), Some(29));
}

#[tokio::test]
async fn a_mark_that_cannot_be_read_stops_the_write() {
    let lake = Lake::with(&[TRACKING]).await;
    let domain = json!({ "domain": "delta.rowTracking", "configuration": "{}", "removed": false });
    lake.write_commit(1, &[json!({ "domainMetadata": domain })]);
    assert_error(
        &lake.try_insert("a", 0).await.unwrap_err(),
        ErrorKind::Corrupt,
        "delta.rowTracking",
    );
}
