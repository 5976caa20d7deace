//! Commit times, travel by them, and what commits say about themselves.

use crate::foreign::*;
use crate::support::*;

const TIMESTAMPS: (&str, &str) = ("delta.enableInCommitTimestamps", "true");

async fn version_at(lake: &Lake, time_ms: i64) -> Option<i64> {
    match lake.at(AsOf::Time(time_ms)).await {
        Ok(snapshot) => snapshot.info().version,
        Err(error) => {
            assert_error(&error, ErrorKind::NotFound, "no version at or before");
            None
        }
    }
}

async fn times(lake: &Lake) -> Vec<i64> {
    let history = lake.head().await.history(None).await.unwrap();
    history.iter().rev().map(|record| record.time_ms).collect()
}

#[tokio::test]
async fn file_times_are_made_to_rise() {
    let lake = Lake::foreign(&[]);
    for (version, time) in (0..).zip([1000, 3000, 2000, 3000, 9000]) {
        if version > 0 {
            lake.write_commit(version, &[add(&version.to_string())]);
        }
        lake.set_file_time(version, time);
    }
    assert_eq!(times(&lake).await, [1000, 3000, 3001, 3002, 9000]);
    let expected =
        [(999, None), (1000, Some(0)), (2999, Some(0)), (3001, Some(2)), (8999, Some(3))];
    for (time, version) in expected.into_iter().chain([(i64::MAX, Some(4)), (i64::MIN, None)]) {
        assert_eq!(version_at(&lake, time).await, version, "{time}");
    }

    // Version 1 is still recorded, but can no longer be read.
    lake.write_checkpoint(2, &[add("1"), add("2")]);
    lake.delete_commits([0]);
    assert_eq!((version_at(&lake, 3000).await, version_at(&lake, 3001).await), (None, Some(2)));
}

#[tokio::test]
async fn in_commit_timestamps_rise_even_if_the_clock_does_not() {
    let lake = Lake::with(&[TIMESTAMPS, ("delta.checkpointInterval", "2")]).await;
    lake.insert("a", 0).await;
    lake.pass_ms(-5000);
    lake.insert("b", 0).await;
    lake.other().insert("c", 0).await;
    lake.pass_ms(6000);
    lake.expect(Mishap::Before(lake.meanwhile(|it| async move { it.insert("d", 0).await })));
    lake.insert("e", 0).await;

    let expected = [0, 1, 2, 3, 1000, 1001].map(|it| START_MS + it);
    assert_eq!(times(&lake).await, expected);
    assert_eq!(lake.lines(5)[0]["commitInfo"]["inCommitTimestamp"], expected[5]);
    assert_eq!(version_at(&lake, START_MS + 999).await, Some(3));
    assert_eq!(version_at(&lake, START_MS - 1).await, None);
    assert_eq!(lake.head().await.details().await.unwrap().modified_ms, Some(expected[5]));

    lake.write_commit(6, &[add("unstamped")]);
    let error = lake.at(AsOf::Time(i64::MAX)).await.unwrap_err();
    assert_error(&error, ErrorKind::Corrupt, &commit_name(6));
}

#[tokio::test]
async fn timestamps_that_are_enabled_later_follow_the_file_times() {
    let lake = Lake::with(&[]).await;
    lake.insert("a", 0).await;
    lake.set_file_time(0, START_MS - 50);
    lake.set_file_time(1, START_MS + 50);
    lake.set(TIMESTAMPS.0, TIMESTAMPS.1).await;
    lake.insert("b", 0).await;

    assert_eq!(times(&lake).await, [-50, 50, 51, 52].map(|it| START_MS + it));
    let configuration = &lake.action(2, "metaData")["configuration"];
    assert_eq!(configuration["delta.inCommitTimestampEnablementVersion"], "2");
    let since = (START_MS + 51).to_string();
    assert_eq!(configuration["delta.inCommitTimestampEnablementTimestamp"], since);
    assert_eq!(version_at(&lake, START_MS + 50).await, Some(1));

    // A copy of the table has newer files.
    (0..4).for_each(|version| lake.set_file_time(version, START_MS + 9000));
    assert_eq!(version_at(&lake, START_MS + 51).await, Some(2));
}

#[tokio::test]
async fn history_takes_whatever_a_commit_says_or_leaves_out() {
    let lake = Lake::foreign(&[add("a")]);
    let info = json!({
        "operation": "MERGE", "userId": 7, "readVersion": "not a number", "isBlindAppend": false,
        "operationParameters": { "mode": "Append", "clauses": [1], "none": null },
        "operationMetrics": { "rows": 3 }, "job": { "jobId": "9" }, "notebook": "no object",
    });
    lake.write_commit(1, &[add("b"), json!({ "commitInfo": info })]);
    lake.write_commit(2, &[json!({ "commitInfo": [1, "two"] })]);
    lake.write_log(&commit_name(3), r#"{"commitInfo":{"operation":1e999}}"#);

    let history = lake.head().await.history(None).await.unwrap();
    let texts = |pairs: &[(&str, &str)]| {
        Some(pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
    };
    for record in &history {
        let bare =
            CommitRecord { version: record.version, time_ms: record.time_ms, ..Default::default() };
        let full = CommitRecord {
            operation: Some("MERGE".into()),
            user_id: Some("7".into()),
            is_blind_append: Some(false),
            parameters: texts(&[("mode", "Append"), ("clauses", "[1]")]),
            metrics: texts(&[("rows", "3")]),
            job: texts(&[("jobId", "9")]),
            ..bare.clone()
        };
        assert_eq!(*record, if record.version == 1 { full } else { bare });
    }
    assert_eq!(history.iter().map(|it| it.version).collect::<Vec<_>>(), [3, 2, 1, 0]);
    let past = lake.at(AsOf::Version(2)).await.unwrap();
    assert_eq!(past.history(Some(2)).await.unwrap(), history[1..3]);
}

#[tokio::test]
async fn details_count_the_live_files() {
    let lake = Lake::foreign(&[add("a"), add("b"), add("c")]);
    lake.write_commit(1, &[remove("b")]);
    lake.set_file_time(0, 4000);
    lake.set_file_time(1, 5000);
    let details = lake.head().await.details().await.unwrap();
    assert_eq!((details.files, details.bytes), (2, 200));
    assert_eq!((details.created_ms, details.modified_ms), (Some(1000), Some(5000)));
}
