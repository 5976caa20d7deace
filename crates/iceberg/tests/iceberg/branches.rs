//! Branches and tags, and commits to a branch.

use std::sync::Arc;

use rowmark_table::ErrorKind::*;
use rowmark_table::ReferenceKind::{Branch, Tag};
use rowmark_table::*;
use serde_json::json;

use crate::support::*;

fn pointing(kind: ReferenceKind, version: Option<i64>) -> Option<Reference> {
    Some(Reference { kind, version, retention: ReferenceRetention::default() })
}

async fn set(lake: &Lake, name: &'static str, to: Option<Reference>) -> Result<Committed> {
    lake.run(move |lake| async move {
        let draft = lake.head().await.with_reference(name, to)?;
        Ok(proposal(draft, Reads::default(), Change::default()))
    })
    .await
}

/// The file `a` on `main`, and a branch `side` that starts there.
async fn forked(version: u8) -> Lake {
    let lake = Lake::new(version).await;
    lake.append("a", 0..8, &[]).await;
    set(&lake, "side", pointing(Branch, lake.info().await.version)).await.unwrap();
    lake
}

async fn side(lake: &Lake) -> Arc<dyn Snapshot> {
    lake.cold().at(AsOf::Reference("side".into())).await.unwrap()
}

async fn side_files(lake: &Lake) -> Vec<LiveFile> {
    side(lake).await.plan(&Filter::True).await.unwrap().files
}

async fn append_aside(lake: &Lake, name: &str) {
    let file = lake.file(name, 0..4, &[]).await;
    lake.change(Edit::default().add(file).on("side")).await.unwrap();
}

/// What a transaction on `side` that began before `event` learns of it.
async fn winners_of(lake: &Lake, event: impl AsyncFnOnce()) -> Winners {
    let change = Change { add: vec![lake.file("ours", 0..1, &[]).await], ..Change::default() };
    let mut transaction = side(lake).await.begin(change.into(), lake.env.storage.clone()).unwrap();
    event().await;
    match transaction.catch_up().await {
        Ok(History::Moved(winners)) => winners,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_commit_to_a_branch_leaves_the_main_one_and_its_log_alone() {
    for version in [1, 2, 3] {
        let lake = forked(version).await;
        let before = lake.metadata();
        append_aside(&lake, "b").await;

        let after = lake.metadata();
        for key in ["/current-snapshot-id", "/snapshot-log", "/refs/main"] {
            assert_eq!(after.pointer(key), before.pointer(key), "{key}");
        }
        assert_eq!(lake.snapshot()["parent-snapshot-id"], before["current-snapshot-id"]);
        assert_eq!(after["refs"]["side"]["snapshot-id"], lake.snapshot()["snapshot-id"]);
        assert_eq!(lake.names().await, ["a"]);
        assert_eq!(names(&side_files(&lake).await), ["a", "b"]);
    }
}

#[tokio::test]
async fn branches_have_their_own_deletes_and_share_no_new_number() {
    let lake = forked(3).await;
    append_aside(&lake, "b").await;
    lake.append("c", 0..4, &[]).await;
    append_aside(&lake, "d").await;
    lake.mark("a", &[1]).await;
    lake.change(Edit::default().mark("a", &[2]).on("side")).await.unwrap();

    let numbers = |files: &[LiveFile]| {
        Vec::from_iter(files.iter().map(|it| (it.file.sequence_number, it.file.first_row_id)))
    };
    let aside = side_files(&lake).await;
    assert_eq!(numbers(&aside), [(1, Some(0)), (2, Some(8)), (4, Some(16))]);
    assert_eq!(numbers(&lake.files().await), [(1, Some(0)), (3, Some(12))]);
    assert_eq!(Vec::from_iter(lake.dead_rows(&aside[0]).iter()), [2]);
    assert_eq!(lake.dead("a").await, [1]);
}

#[tokio::test]
async fn a_commit_that_loses_to_another_branch_takes_the_next_numbers() {
    let lake = forked(3).await;
    let rival = lake.cold();
    lake.expect(Mishap::Before(Box::pin(async move { rival.append("c", 0..4, &[]).await })));
    append_aside(&lake, "b").await;

    let aside = side_files(&lake).await;
    assert_eq!((names(&aside), lake.names().await), (dotted("a.b"), dotted("a.c")));
    assert_eq!((aside[1].file.sequence_number, aside[1].file.first_row_id), (3, Some(12)));
}

#[tokio::test]
async fn moved_rows_keep_the_age_of_their_own_branch() {
    let lake = forked(2).await;
    lake.append("c", 0..4, &[]).await;
    let compaction = Edit::default().remove("a").add(lake.file("b", 0..8, &[]).await);
    let compaction = compaction.counted(Operation::Compact, RowCounts::default(), Work::default());
    lake.change(compaction.on("side")).await.unwrap();

    let aside = side_files(&lake).await;
    assert_eq!((names(&aside), aside[0].file.sequence_number), (dotted("b"), 1));
}

#[tokio::test]
async fn winners_are_those_of_the_branch() {
    let lake = forked(3).await;
    let on_main = winners_of(&lake, async || {
        lake.append("c", 0..4, &[]).await;
        lake.change(Edit::default().remove("a")).await.unwrap();
    })
    .await;
    assert!(!on_main.redefined && on_main.added.is_empty() && on_main.marked.is_empty());

    let on_side = winners_of(&lake, async || {
        append_aside(&lake, "b").await;
        lake.change(Edit::default().mark("a", &[0]).on("side")).await.unwrap();
    })
    .await;
    assert_eq!(Vec::from_iter(on_side.added.iter().map(|it| name_of(&it.path))), ["b"]);
    assert_eq!((on_side.redefined, on_side.marked), (false, [lake.path("a")].into()));
}

#[tokio::test]
async fn a_branch_that_went_back_or_away_or_became_a_tag_is_redefined() {
    for case in ["back", "away", "tag"] {
        let lake = forked(2).await;
        append_aside(&lake, "b").await;
        let to = match case {
            "back" => pointing(Branch, lake.info().await.version),
            "tag" => pointing(Tag, side(&lake).await.info().version),
            _ => None,
        };
        let winners = winners_of(&lake, async || drop(set(&lake, "side", to).await.unwrap())).await;
        assert!(winners.redefined, "{case}");
    }
}

#[tokio::test]
async fn a_reference_is_stored_with_its_retention_and_keeps_what_is_unknown() {
    let lake = forked(1).await;
    let id = lake.info().await.version;
    lake.edit_metadata(|it| {
        it["refs"] = json!({ "side": { "snapshot-id": id, "type": "branch", "owner": "etl" } });
    });
    let retention = ReferenceRetention {
        max_age_ms: Some(7),
        min_snapshots: Some(8),
        max_snapshot_age_ms: Some(9),
    };
    let kept = Some(Reference { kind: Branch, version: id, retention });
    set(&lake, "side", kept).await.unwrap();
    set(&lake, "v1", pointing(Tag, id)).await.unwrap();

    let side = json!({
        "snapshot-id": id, "type": "branch", "owner": "etl",
        "max-ref-age-ms": 7, "min-snapshots-to-keep": 8, "max-snapshot-age-ms": 9,
    });
    let (main, tag) = ["branch", "tag"].map(|it| json!({ "snapshot-id": id, "type": it })).into();
    assert_eq!(lake.metadata()["refs"], json!({ "main": main, "side": side, "v1": tag }));
    assert_eq!(lake.cold().head().await.reference("side").unwrap(), kept);
    assert_eq!(lake.metadata()["snapshot-log"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_branch_of_an_empty_table_starts_with_an_empty_append() {
    for (name, version) in [("side", 1), ("side", 3), ("main", 2)] {
        let lake = Lake::new(version).await;
        assert_fails(set(&lake, "v1", pointing(Tag, None)).await, InvalidInput, "no current");
        set(&lake, name, pointing(Branch, None)).await.unwrap();

        let snapshot = lake.snapshot();
        let branch = json!({ "snapshot-id": snapshot["snapshot-id"], "type": "branch" });
        assert_eq!(lake.metadata()["refs"], json!({ name: branch }));
        assert_eq!(snapshot["summary"]["operation"], "append");
        assert_eq!((snapshot.get("parent-snapshot-id"), lake.manifest_list()), (None, vec![]));
        assert_eq!(lake.info().await.version.is_some(), name == "main");
        assert_fails(set(&lake, name, pointing(Branch, None)).await, InvalidInput, "no current");
    }
}

#[tokio::test]
async fn what_no_engine_could_read_is_refused() {
    let lake = forked(2).await;
    let id = lake.info().await.version;
    assert_fails(set(&lake, "main", None).await, InvalidInput, "has to stay a branch");
    assert_fails(set(&lake, "main", pointing(Tag, id)).await, InvalidInput, "has to stay a branch");
    assert_fails(set(&lake, "", pointing(Branch, id)).await, InvalidInput, "needs a name");
    assert_fails(set(&lake, "x", pointing(Tag, Some(-1))).await, NotFound, "with the id -1");

    set(&lake, "v1", pointing(Tag, id)).await.unwrap();
    let append = Edit::default().add(lake.file("b", 0..4, &[]).await);
    assert_fails(lake.change(append.on("v1")).await, InvalidInput, "`v1` is a tag of db.t");
}

#[tokio::test]
async fn a_branch_at_an_old_snapshot_has_to_meet_the_present_columns() {
    let lake = Lake::new(2).await;
    lake.append("a", 0..8, &[]).await;
    let old = lake.info().await.version;
    lake.append("b", 8..16, &[]).await;
    lake.alter([Alteration::SetNotNull { column: dotted("region") }]).await.unwrap();

    let head = lake.head().await;
    let unproven = |to| conditions(head.with_reference("x", to).unwrap().as_ref()).len();
    assert_eq!(unproven(pointing(Branch, old)), 1);
    assert_eq!(unproven(pointing(Branch, head.info().version)), 0);
    assert_eq!(unproven(pointing(Tag, old)), 0);
}

#[tokio::test]
async fn ancestry_follows_parents_and_not_time() {
    let lake = forked(2).await;
    let made =
        || (lake.snapshot()["snapshot-id"].as_i64(), lake.snapshot()["timestamp-ms"].as_i64());
    let (Some(root), Some(root_ms)) = made() else { panic!() };
    append_aside(&lake, "b").await;
    let (Some(aside), _) = made() else { panic!() };
    lake.append("c", 0..4, &[]).await;
    let (Some(last), Some(last_ms)) = made() else { panic!() };

    let head = lake.head().await;
    assert!(head.leads_to(root, aside) && head.leads_to(root, last) && head.leads_to(last, last));
    assert!(!head.leads_to(aside, last) && !head.leads_to(last, root));
    for (time_ms, found) in [(root_ms, None), (last_ms, Some(root)), (last_ms + 1, Some(last))] {
        assert_eq!(head.ancestor_before(time_ms).await.unwrap(), found);
    }
}
