//! Commits that lose, get no answer, or meet a log that is no longer there.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::foreign::*;
use crate::support::*;

async fn two_files() -> Lake {
    let lake = Lake::with(&[VECTORS, ("delta.checkpointInterval", "5")]).await;
    lake.insert("a", 0).await;
    lake.insert("b", 10).await;
    lake.disk.requests.lock().unwrap().clear();
    lake
}

/// The vector of each request that marked one file.
fn vectors_sent(lake: &Lake) -> Vec<Json> {
    let requests = lake.disk.requests.lock().unwrap();
    let lines = requests.iter().flat_map(|it| serde_json::Deserializer::from_slice(it).into_iter());
    lines
        .filter_map(|line: serde_json::Result<Json>| {
            line.ok()?.pointer("/add/deletionVector").cloned()
        })
        .collect()
}

/// Commits past a checkpoint, and cleans away everything before it.
async fn cut_log(lake: Lake) {
    while lake.head().await.info().version < Some(5) {
        lake.set("step", "further").await;
    }
    lake.delete_commits(0..5);
}

#[tokio::test]
async fn a_change_to_other_files_is_rebased() {
    let lake = two_files().await;
    lake.expect(Mishap::Before(lake.meanwhile(|other| async move { other.delete(&[11]).await })));
    lake.delete(&[1]).await;
    assert_eq!(lake.other().state().await, ["a-1", "b-1"]);
    let [first, second] = vectors_sent(&lake).try_into().unwrap();
    assert_eq!(first, second);
    assert_eq!(lake.action(4, "commitInfo")["readVersion"], 3);
}

#[tokio::test]
async fn a_change_to_the_same_file_runs_again() {
    let lake = two_files().await;
    lake.expect(Mishap::Before(lake.meanwhile(|other| async move { other.delete(&[2]).await })));
    lake.delete(&[1]).await;
    assert_eq!(lake.other().state().await, ["a-1,2", "b"]);
    let files = lake.on_disk().await;
    assert_eq!(files.iter().filter(|name| name.starts_with("deletion_vector")).count(), 2);
}

#[tokio::test]
async fn winners_are_judged_by_their_actions() {
    let label = json!({ "commitInfo": { "operation": "OPTIMIZE", "isBlindAppend": true } });
    let unchanging = |action| with(action, "dataChange", json!(false));
    let cases = [
        (vec![unchanging(remove("./a")), unchanging(add("c"))], ["b", "c-1"].as_slice()),
        (vec![add("c")], &["a-1", "b", "c-1"]),
    ];
    for (actions, expected) in cases {
        let lake = two_files().await;
        let actions = actions.into_iter().map(|it| with(it, "modificationTime", json!(START_MS)));
        let actions: Vec<_> = actions.chain([label.clone()]).collect();
        lake.expect(Mishap::Before(
            lake.meanwhile(|it| async move { it.write_commit(3, &actions) }),
        ));
        lake.delete(&[1]).await;
        assert_eq!(lake.other().state().await, expected);
    }
}

#[tokio::test]
async fn rows_that_are_restored_meanwhile_are_deleted_too() {
    let lake = two_files().await;
    lake.delete(&Vec::from_iter(10..20)).await;
    lake.expect(Mishap::Before(
        lake.meanwhile(|it| async move { drop(it.restore(2).await.unwrap()) }),
    ));
    lake.delete(&[1, 11]).await;
    assert_eq!(lake.other().state().await, ["a-1", "b-1"]);
}

#[tokio::test]
async fn a_new_definition_is_honoured() {
    let lake = two_files().await;
    lake.expect(Mishap::Before(
        lake.meanwhile(|it| async move { it.set(VECTORS.0, "false").await }),
    ));
    assert_error(&lake.try_delete(&[1]).await.unwrap_err(), ErrorKind::InvalidInput, VECTORS.0);
    assert!(!lake.on_disk().await.iter().any(|name| name.starts_with("deletion_vector")));
}

#[tokio::test]
async fn a_winner_that_we_cannot_read_is_a_definite_failure() {
    let lake = two_files().await;
    lake.expect(Mishap::Before(
        lake.meanwhile(|it| async move { it.write_log(&commit_name(3), "{") }),
    ));
    assert_error(&lake.try_insert("c", 20).await.unwrap_err(), ErrorKind::Corrupt, &commit_name(3));
    assert!(!lake.path("c").exists());
}

#[tokio::test]
async fn a_draft_never_rebases() {
    let lake = two_files().await;
    let draft = lake.head().await.replace(&lake.definition(&[]), NameCase::Ignore).unwrap();
    lake.other().insert("c", 20).await;
    let mut transaction = draft.begin(Arc::default(), lake.disk.clone()).unwrap();
    let history = transaction.catch_up().await.unwrap();
    assert!(matches!(history, History::Moved(Winners { redefined: true, .. })), "{history:?}");
}

#[tokio::test]
async fn our_own_commit_is_found_whatever_the_answer_was() {
    for answer in [silence(), Attempt::Lost] {
        let lake = two_files().await;
        lake.expect(Mishap::After(
            lake.meanwhile(|it| async move { it.delete(&[21]).await }),
            answer,
        ));
        lake.insert("c", 20).await;
        assert_eq!(lake.state().await, ["a", "b", "c-1"]);
        assert_eq!(lake.disk.requests.lock().unwrap().len(), 1);
        assert!(lake.path("c").exists());
    }
}

#[tokio::test]
async fn an_unanswered_commit_is_sent_again_unchanged() {
    let lake = two_files().await;
    lake.expect(Mishap::Dropped(lake.meanwhile(|it| async move { it.pass_ms(5000) })));
    lake.delete(&[1]).await;
    assert_eq!(lake.other().state().await, ["a-1", "b"]);
    let [first, second] = lake.disk.requests.lock().unwrap().clone().try_into().unwrap();
    assert_eq!(first, second);
}

#[tokio::test]
async fn an_unanswered_commit_whose_place_is_taken_moves_on() {
    let lake = two_files().await;
    lake.expect(Mishap::Dropped(lake.meanwhile(|it| async move { it.insert("c", 20).await })));
    lake.insert("d", 30).await;
    assert_eq!(lake.other().state().await, ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_refused_commit_leaves_nothing() {
    let lake = two_files().await;
    let before = lake.on_disk().await;
    lake.expect(Mishap::Refused);
    assert_error(&lake.try_delete(&[1]).await.unwrap_err(), ErrorKind::Unavailable, "refuses");
    assert_eq!(lake.on_disk().await, before);
}

#[tokio::test]
async fn a_commit_into_a_log_that_was_cut_is_no_success() {
    let lake = two_files().await;
    lake.expect(Mishap::Before(lake.meanwhile(cut_log)));
    assert_eq!(lake.try_insert("c", 20).await.unwrap_err().kind(), ErrorKind::CommitUnknown);
    assert_eq!(lake.state().await, ["a", "b"]);
}

#[tokio::test]
async fn a_commit_that_was_cleaned_away_keeps_its_files() {
    for answer in [Attempt::Committed, Attempt::Lost, silence()] {
        let lake = two_files().await;
        lake.expect(Mishap::After(lake.meanwhile(cut_log), answer));
        assert_eq!(lake.try_insert("c", 20).await.unwrap_err().kind(), ErrorKind::CommitUnknown);
        assert_eq!(lake.state().await, ["a", "b", "c"]);
        assert!(lake.path("c").exists());
    }
}

#[tokio::test]
async fn a_log_that_was_cut_before_the_attempt_gets_none() {
    let lake = two_files().await;
    let head = lake.head().await;
    let add = vec![lake.data_file(head.info(), "c", 20)];
    let change = Arc::new(Change { add, ..Change::default() });
    let mut transaction = head.begin(change, lake.disk.clone()).unwrap();
    cut_log(lake.other()).await;
    let history = transaction.catch_up().await.unwrap();
    assert!(matches!(history, History::Moved(Winners { redefined: true, .. })), "{history:?}");
}

#[tokio::test]
async fn a_commit_does_not_damage_the_table_that_took_its_folder() {
    let lake = two_files().await;
    lake.expect(Mishap::Before(lake.meanwhile(|other| async move {
        other.delete_table();
        other.create(&other.definition(&[])).await.unwrap();
    })));
    assert_eq!(lake.try_insert("c", 20).await.unwrap_err().kind(), ErrorKind::CommitUnknown);
    assert_eq!(lake.on_disk().await, [format!("_delta_log/{}", commit_name(0))]);
}

#[tokio::test]
async fn a_dropped_table_takes_no_commit() {
    let name = Arc::new(Name::default());
    let lake = Lake { name: Some(name.clone()), ..Lake::empty() };
    lake.create(&lake.definition(&[])).await.unwrap();
    let head = lake.head().await;
    name.is_ours.store(false, Ordering::SeqCst);
    let add = vec![lake.data_file(head.info(), "a", 0)];
    let error = lake.commit(head, Change { add, ..Change::default() }).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert_error(&lake.failure().await, ErrorKind::NotFound, "there is no table t");
    assert!(!lake.log_path(&commit_name(1)).exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_race_lose_no_row() {
    let lake = two_files().await;
    let writers = (0..4).map(|id| {
        let lake = lake.other();
        tokio::spawn(async move { lake.delete(&[id, 19 - id]).await })
    });
    futures::future::try_join_all(writers).await.unwrap();
    assert_eq!(lake.state().await, ["a-0,1,2,3", "b-6,7,8,9"]);
}
