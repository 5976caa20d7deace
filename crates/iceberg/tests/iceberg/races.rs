//! Commits that meet other commits, and catalogs that do not answer.

use futures::future::BoxFuture;
use rowmark_table::*;
use serde_json::json;

use crate::foreign::set_current;
use crate::support::*;

/// What another process does to the same table.
fn other<F: Future<Output = ()> + Send + 'static>(
    lake: &Lake,
    event: impl FnOnce(Lake) -> F,
) -> BoxFuture<'static, ()> {
    Box::pin(event(lake.cold()))
}

fn nothing() -> BoxFuture<'static, ()> {
    Box::pin(async {})
}

async fn two_regions(version: u8) -> Lake {
    let lake = Lake::by_region(version).await;
    lake.append("x", 0..8, &[text("x")]).await;
    lake.append("y", 8..16, &[text("y")]).await;
    lake
}

/// What a transaction that began before `event` learns of it.
async fn winners_of(lake: &Lake, event: impl AsyncFnOnce()) -> Winners {
    let change =
        Change { add: vec![lake.file("ours", 0..1, &[text("x")]).await], ..Change::default() };
    let storage = lake.env.storage.clone();
    let mut transaction = lake.head().await.begin(change.into(), storage).unwrap();
    assert!(matches!(transaction.catch_up().await, Ok(History::Unmoved)));
    event().await;
    match transaction.catch_up().await {
        Ok(History::Moved(winners)) => winners,
        other => panic!("{other:?}"),
    }
}

/// Nothing is stored that no version of the table names.
async fn assert_tidy(lake: &Lake) {
    let metadata = lake.metadata();
    let mut named = metadata.to_string() + &lake.metadata_location();
    for snapshot in metadata["snapshots"].as_array().unwrap() {
        for manifest in records(snapshot["manifest-list"].as_str().unwrap()) {
            named += &json!([manifest, records(manifest["manifest_path"].as_str().unwrap())])
                .to_string();
        }
    }
    let orphans: Vec<_> =
        lake.stored().await.into_iter().filter(|it| !named.contains(it)).collect();
    assert_eq!(orphans, [""; 0]);
}

fn snapshot_count(lake: &Lake) -> usize {
    lake.metadata()["snapshots"].as_array().unwrap().len()
}

#[tokio::test]
async fn winners_are_the_net_difference_in_files() {
    let lake = two_regions(3).await;
    lake.set("commit.manifest.min-count-to-merge", "2").await.unwrap();
    let winners = winners_of(&lake, async || {
        lake.append("passing", 16..24, &[text("z")]).await;
        lake.append("z", 16..24, &[text("z")]).await;
        lake.change(Edit::default().remove("passing").mark("y", &[0])).await.unwrap();
    })
    .await;
    assert!(!winners.redefined && winners.key_scopes.is_empty() && winners.removed.is_empty());
    assert_eq!(Vec::from_iter(winners.added.iter().map(|it| name_of(&it.path))), ["z"]);
    assert_eq!(winners.marked, [lake.path("y")].into());
}

#[tokio::test]
async fn winners_come_from_manifests_whatever_the_label_says() {
    let lake = two_regions(2).await;
    let winners = winners_of(&lake, async || {
        let keys = json!({ "equality_ids": [ID], "partition": { "region": "y" } });
        lake.commit_foreign(0, vec![lake.entry(2, "keys", keys)]);
    })
    .await;
    assert_eq!(winners.key_scopes, [lake.live("y").await.file.partition.clone()].into());
    assert!(!winners.redefined && winners.added.is_empty() && winners.marked.is_empty());
}

#[tokio::test]
async fn files_that_gain_row_ids_count_as_removed_and_added() {
    let lake = two_regions(2).await;
    lake.set("format-version", "3").await.unwrap();
    let winners = winners_of(&lake, async || lake.append("z", 16..24, &[text("z")]).await).await;
    assert_eq!(winners.removed, [lake.path("x"), lake.path("y")].into());
    assert_eq!(winners.added.len(), 3);
}

#[tokio::test]
async fn only_changes_that_bear_on_a_write_redefine_the_table() {
    let set = |key, value| Alteration::SetProperties(properties(&[(key, value)]));
    let cases = [
        (add_column("note", Type::String), true),
        (add_field("id", Transform::Bucket(2)), true),
        (order_by("id"), true),
        (set("format-version", "3"), true),
        (set("write.delete.mode", "merge-on-read"), true),
        (set("comment", "orders"), false),
    ];
    for (alteration, redefines) in cases {
        let lake = two_regions(2).await;
        let alter = async || drop(lake.alter([alteration.clone()]).await.unwrap());
        assert_eq!(winners_of(&lake, alter).await.redefined, redefines, "{alteration:?}");
    }
}

#[tokio::test]
async fn a_rollback_a_drop_and_an_expired_base_redefine_the_table() {
    let lake = two_regions(2).await;
    let roll_back = async || {
        lake.edit_metadata(|it| set_current(it, it["snapshots"][0]["snapshot-id"].clone()));
    };
    assert!(winners_of(&lake, roll_back).await.redefined);
    assert!(winners_of(&lake, async || *lake.store.pointer.lock().unwrap() = None).await.redefined);

    let lake = two_regions(2).await.cold();
    let list = on_disk(lake.snapshot()["manifest-list"].as_str().unwrap());
    let expire = async || {
        lake.cold().append("z", 16..24, &[text("z")]).await;
        lake.forget_history();
        std::fs::remove_file(&list).unwrap();
    };
    assert!(winners_of(&lake, expire).await.redefined);
}

#[tokio::test]
async fn a_rebase_reuses_its_delete_files_and_leaves_nothing_behind() {
    for version in [2, 3] {
        let lake = two_regions(version).await;
        let (seen, stored) = std::sync::mpsc::channel();
        lake.expect(Mishap::Before(other(&lake, |lake| async move {
            seen.send(lake.stored().await).unwrap();
            lake.mark("y", &[2]).await;
        })));
        let committed = lake.change(Edit::reading(region_is("x")).mark("x", &[1])).await.unwrap();

        assert_eq!(committed.retries, 1);
        assert_eq!((lake.dead("x").await, lake.dead("y").await), (vec![1], vec![2]));
        let ours = &lake.entries(1)[0]["data_file"]["file_path"];
        assert!(stored.recv().unwrap().iter().any(|before_rebase| ours == before_rebase));
        assert_eq!(lake.snapshot()["sequence-number"], 4);
        assert_tidy(&lake).await;
    }
}

#[tokio::test]
async fn two_writers_that_mark_one_file_leave_one_vector_with_both_rows() {
    let lake = two_regions(3).await;
    lake.expect(Mishap::Before(other(&lake, |lake| async move { lake.mark("x", &[2]).await })));
    lake.mark("x", &[1]).await;
    assert!(matches!(lake.live("x").await.deletes[..], [Delete::Vector { cardinality: 2, .. }]));
    assert_tidy(&lake).await;
}

#[tokio::test]
async fn position_deletes_never_land_on_a_table_that_was_upgraded_meanwhile() {
    let lake = two_regions(2).await;
    lake.expect(Mishap::Before(other(&lake, |lake| async move {
        lake.set("format-version", "3").await.unwrap();
    })));
    lake.mark("x", &[1]).await;
    assert!(matches!(lake.live("x").await.deletes[..], [Delete::Vector { .. }]));
    assert_tidy(&lake).await;
}

#[tokio::test]
async fn a_rebased_append_takes_new_row_ids_and_a_new_sequence_number() {
    let lake = Lake::new(3).await;
    lake.expect(Mishap::Before(other(
        &lake,
        |lake| async move { lake.append("won", 0..5, &[]).await },
    )));
    lake.append("lost", 5..8, &[]).await;
    let lost = lake.live("lost").await.file;
    assert_eq!((lost.first_row_id, lost.sequence_number), (Some(5), 2));
    assert_eq!(lake.metadata()["next-row-id"], 8);
}

#[tokio::test]
async fn an_alteration_that_loses_is_made_again_on_the_new_head() {
    let lake = Lake::new(3).await;
    lake.expect(Mishap::Before(other(&lake, |lake| async move {
        lake.alter([add_column("theirs", Type::Int)]).await.unwrap();
        lake.append("f", 0..5, &[]).await;
    })));
    lake.alter([add_column("ours", Type::Int)]).await.unwrap();
    let schema = lake.info().await.schema;
    assert_eq!(
        schema.fields[2..],
        [Field::new(3, "theirs", Type::Int), Field::new(4, "ours", Type::Int)]
    );
    assert_eq!(lake.names().await, ["f"]);
    assert_tidy(&lake).await;
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_or_wrong_happens_once() {
    for version in 1..=3 {
        for answer in [silence, || Attempt::Lost] {
            let lake = Lake::new(version).await;
            let later = other(&lake, |lake| async move { lake.append("later", 5..8, &[]).await });
            lake.expect(Mishap::After(later, answer()));
            lake.append("ours", 0..5, &[]).await;
            assert_eq!(lake.names().await, ["ours", "later"]);
            assert_tidy(&lake).await;
        }
    }
}

#[tokio::test]
async fn a_creation_and_an_alteration_are_recognised_without_a_snapshot() {
    let lake = Lake::empty();
    lake.expect(Mishap::After(nothing(), silence()));
    lake.create(definition(3)).await.unwrap();
    lake.set("write.metadata.previous-versions-max", "1").await.unwrap();
    let three_commits = other(&lake, |lake| async move {
        for name in ["a", "b", "c"] {
            lake.append(name, 0..1, &[]).await;
        }
    });
    lake.expect(Mishap::After(three_commits, silence()));
    let committed = lake.alter([add_column("once", Type::Int)]).await.unwrap();
    assert_eq!((committed.retries, lake.info().await.schema.fields.len()), (0, 3));
}

#[tokio::test]
async fn a_request_that_got_no_answer_is_sent_again_unchanged() {
    let lake = Lake::new(3).await;
    lake.expect(Mishap::Dropped(nothing()));
    lake.append("f", 0..5, &[]).await;
    let requests = lake.store.requests.lock().unwrap().clone();
    assert_eq!(requests[1..], [lake.metadata_location(), lake.metadata_location()]);
}

#[tokio::test]
async fn an_unanswered_request_is_lost_once_another_has_its_sequence_number() {
    let lake = two_regions(2).await;
    lake.expect(Mishap::Dropped(other(&lake, |lake| async move {
        lake.append("z", 16..24, &[text("z")]).await;
        lake.forget_history();
    })));
    lake.append("ours", 24..32, &[text("x")]).await;
    assert_eq!((lake.names().await.len(), snapshot_count(&lake)), (4, 2));
}

#[tokio::test]
async fn a_commit_that_history_cannot_vouch_for_is_unknown_and_deletes_nothing() {
    let lake = two_regions(3).await;
    let bury = other(&lake, |lake| async move {
        lake.append("z", 16..24, &[text("z")]).await;
        lake.forget_history();
    });
    lake.expect(Mishap::After(bury, silence()));
    let outcome = lake.change(Edit::default().mark("x", &[1])).await;
    assert_fails(outcome, ErrorKind::CommitUnknown, "db.t");
    assert_eq!(lake.dead("x").await, [1]);
}

#[tokio::test]
async fn without_its_metadata_files_only_a_commit_with_a_snapshot_knows_that_it_lost() {
    let lake = Lake::new(2).await;
    lake.set("write.metadata.previous-versions-max", "1").await.unwrap();
    lake.set("write.metadata.delete-after-commit.enabled", "true").await.unwrap();
    let four_commits = |prefix: &'static str| {
        other(&lake, |lake| async move {
            for number in 0..4 {
                lake.append(&format!("{prefix}{number}"), 0..1, &[]).await;
            }
        })
    };

    lake.expect(Mishap::Before(four_commits("a")));
    lake.append("ours", 0..1, &[]).await;
    assert_eq!(lake.names().await.len(), 5);

    // These two look alike, and running the second again would apply it twice.
    lake.expect(Mishap::Before(four_commits("b")));
    let lost = lake.alter([add_column("lost", Type::Int)]).await;
    assert_fails(lost, ErrorKind::CommitUnknown, "db.t");
    lake.expect(Mishap::After(four_commits("c"), Attempt::Lost));
    let repeated = lake.alter([add_column("repeated", Type::Int)]).await;
    assert_fails(repeated, ErrorKind::CommitUnknown, "db.t");
    assert_eq!(lake.info().await.schema.fields[2..], [Field::new(3, "repeated", Type::Int)]);
}

#[tokio::test]
async fn an_unanswered_commit_to_a_table_that_was_renamed_keeps_its_files() {
    let lake = two_regions(3).await;
    let rename = other(&lake, |lake| async move { *lake.store.pointer.lock().unwrap() = None });
    lake.expect(Mishap::After(rename, silence()));
    let outcome = lake.change(Edit::default().mark("x", &[1])).await;
    assert_fails(outcome, ErrorKind::CommitUnknown, "db.t");
    *lake.store.pointer.lock().unwrap() = lake.store.requests.lock().unwrap().pop();
    assert_eq!(lake.dead("x").await, [1]);
}

#[tokio::test]
async fn a_refused_commit_leaves_the_folder_as_it_was() {
    let lake = two_regions(3).await;
    let before = lake.stored().await;
    lake.expect(Mishap::Refused);
    assert_fails(
        lake.change(Edit::default().mark("x", &[1])).await,
        ErrorKind::Unavailable,
        "refuses",
    );
    assert_eq!(lake.stored().await, before);
}
