//! A damaged log is an error that names the file, unless other files make up for it.

use crate::foreign::*;
use crate::reading::{compaction_name, sidecar};
use crate::support::*;

fn three_commits() -> Lake {
    let lake = Lake::foreign(&[add("a")]);
    lake.write_commit(1, &[add("b")]);
    lake.write_commit(2, &[add("c")]);
    lake
}

#[tokio::test]
async fn a_folder_without_a_log_is_no_table() {
    let lake = Lake::empty();
    lake.write_log("notes.txt", "");
    assert!(!rowmark_delta::is_table(&lake.root, &lake.env).await.unwrap());
    assert_error(&lake.failure().await, ErrorKind::NotFound, "no Delta table at");
    lake.write_log("_last_checkpoint", "");
    assert!(rowmark_delta::is_table(&lake.root, &lake.env).await.unwrap());
    assert_error(&lake.failure().await, ErrorKind::Corrupt, &commit_name(0));
}

#[tokio::test]
async fn a_gap_is_named_even_to_a_process_that_knows_the_table() {
    for version in [0, 1] {
        let lake = three_commits();
        lake.head().await;
        lake.delete_commits([version]);
        for lake in [lake.other(), lake] {
            assert_error(&lake.failure().await, ErrorKind::Corrupt, &commit_name(version));
        }
    }
}

#[tokio::test]
async fn a_half_written_commit_is_named_and_nothing_is_put_after_it() {
    let whole = format!("{}\n{}\n", add("c"), add("d"));
    let contents = [&whole[..whole.len() - 9], "", "\n", "\0\0\0\0", "[]", r#"{"add":{"size":1}}"#];
    for content in contents {
        let lake = three_commits();
        lake.head().await;
        lake.write_log(&commit_name(2), content);
        assert_error(&lake.failure().await, ErrorKind::Corrupt, &commit_name(2));
        let error = lake.try_insert("e", 0).await.unwrap_err();
        assert_error(&error, ErrorKind::Corrupt, &commit_name(2));
        assert_eq!(lake.state_at(AsOf::Version(1)).await.unwrap(), ["a", "b"]);
    }
}

#[tokio::test]
async fn actions_that_make_no_table_are_named() {
    let cases = [
        (vec![protocol(), add("a")], "no metaData"),
        (vec![metadata(&[], json!({}))], "no protocol"),
        (defined(&[add("a"), marked(add("a"), &[1])]), "twice"),
        (defined(&[add("%ff")]), "not UTF-8"),
        (defined(&[with(add("a"), "size", json!(-1))]), "-1"),
    ];
    for (actions, words) in cases {
        let lake = Lake::empty();
        lake.write_commit(0, &actions);
        assert_error(&lake.failure().await, ErrorKind::Corrupt, words);
        assert_error(&lake.failure().await, ErrorKind::Corrupt, &commit_name(0));
    }
}

#[tokio::test]
async fn the_last_checkpoint_is_only_a_hint() {
    let hints = ["", "{", "null", r#"{"version":-4}"#, r#"{"version":"x"}"#].map(String::from);
    let versions =
        [0, 1, 2, 99, i64::MAX].map(|it| json!({ "version": it, "parts": 9 }).to_string());
    for hint in hints.iter().chain(&versions) {
        let lake = three_commits();
        lake.write_checkpoint(1, &[add("a"), add("b")]);
        lake.delete_commits([0]);
        lake.write_log("_last_checkpoint", hint);
        assert_eq!(lake.state().await, ["a", "b", "c"], "{hint}");
    }
}

#[tokio::test]
async fn a_broken_checkpoint_is_passed_over_while_there_is_another_way() {
    let lake = three_commits();
    lake.write_checkpoint(1, &[add("a"), add("b")]);
    lake.write_checkpoint(2, &[add("a"), add("b"), add("c")]);
    lake.write_log("_last_checkpoint", r#"{"version":2}"#);
    lake.truncate(&checkpoint_name(2), 20);
    let kept = std::fs::read(lake.log_path(&commit_name(0))).unwrap();
    lake.delete_commits([0]);
    assert_eq!(lake.other().state().await, ["a", "b", "c"]);

    lake.write_parquet(&checkpoint_name(1), &[add("a"), protocol()]);
    assert_error(&lake.other().failure().await, ErrorKind::Corrupt, &checkpoint_name(2));
    lake.write_log(&commit_name(0), kept);
    assert_eq!(lake.other().state().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_checkpoint_that_is_cut_anywhere_is_named() {
    let lake = Lake::empty();
    lake.write_checkpoint(1, &[add("a")]);
    let whole = std::fs::read(lake.log_path(&checkpoint_name(1))).unwrap();
    for length in (0..whole.len()).step_by(499) {
        // Once without its footer, and once without what the footer describes.
        for content in [&whole[..length], &whole[length + 1..]] {
            lake.write_log(&checkpoint_name(1), content);
            assert_error(&lake.other().failure().await, ErrorKind::Corrupt, &checkpoint_name(1));
        }
    }
}

#[tokio::test]
async fn a_v2_checkpoint_that_is_not_whole_is_named() {
    let name = format!("{:020}.checkpoint.0a0b0c0d-0000-4000-8000-000000000000.json", 3);
    let described = |version: i64, files: &str| json!({ "checkpointMetadata": { "version": version, "tags": { "numOfAddFiles": files } } });
    let cases = [
        (vec![described(3, "1"), sidecar("gone.parquet")], "gone.parquet"),
        (vec![described(3, "2"), add("a")], &name),
        (vec![described(2, "1"), add("a")], &name),
        (vec![add("a")], &name),
    ];
    for (actions, named) in cases {
        let lake = Lake::empty();
        lake.write_lines(&name, &defined(&actions));
        assert_error(&lake.failure().await, ErrorKind::Corrupt, named);
    }
}

#[tokio::test]
async fn a_log_compaction_and_its_commits_make_up_for_each_other() {
    let lake = three_commits();
    lake.write_log(&compaction_name(1, 2), "{");
    assert_eq!(lake.other().state().await, ["a", "b", "c"]);
    lake.truncate(&commit_name(1), 5);
    assert_error(&lake.other().failure().await, ErrorKind::Corrupt, &commit_name(1));
    lake.write_lines(&compaction_name(1, 2), &[add("b"), add("c")]);
    assert_eq!(lake.other().state().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_feature_that_we_lack_is_refused_by_name() {
    let lake = three_commits();
    lake.write_commit(
        3,
        &[with(
            protocol(),
            "writerFeatures",
            json!(["deletionVectors", "v2Checkpoint", "novelty"]),
        )],
    );
    assert_eq!(lake.state().await, ["a", "b", "c"]);
    assert_error(&lake.try_insert("d", 0).await.unwrap_err(), ErrorKind::Unsupported, "novelty");
    assert_error(&lake.restore(1).await.unwrap_err(), ErrorKind::Unsupported, "novelty");
    lake.write_commit(4, &[with(lake.lines(3).remove(0), "readerFeatures", json!(["novelty"]))]);
    assert_error(&lake.failure().await, ErrorKind::Unsupported, "novelty");
}
