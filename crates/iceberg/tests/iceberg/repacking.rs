//! Surveying deletes, and committing rewrites of deletes and of manifests.

use rowmark_table::*;
use serde_json::json;

use crate::compaction::in_region;
use crate::support::*;

impl Lake {
    async fn survey(&self, family: DeleteFamily, filter: &Filter) -> DeleteSurvey {
        self.head().await.survey_deletes(family, filter).await.unwrap()
    }

    /// Retires every delete of the family. An equality delete kills the last row of each file.
    async fn repack(&self, family: DeleteFamily) -> Committed {
        let statement = move |lake: Self| async move {
            let (base, survey) = (lake.head().await, lake.survey(family, &Filter::True).await);
            let (operation, newly_dead) = match family {
                DeleteFamily::Positional => (Operation::RewritePositions, RowSet::default()),
                DeleteFamily::Equality => (Operation::ResolveKeys, RowSet::from_iter([7])),
            };
            let marks = |file: LiveFile| {
                let mut all_dead = lake.dead_rows(&file);
                all_dead.unite(&newly_dead);
                Marks { file, newly_dead: newly_dead.clone(), all_dead }
            };
            let mark = survey.files.into_iter().map(marks).collect();
            let repack = Repack { retire: survey.deletes, ..Repack::default() };
            let change = Change { operation, mark, repack, ..Change::default() };
            Ok(proposal(base, Reads::default(), change))
        };
        self.run(statement).await.unwrap()
    }

    /// The numbers of manifests that were replaced and added.
    async fn regroup(&self, order: ManifestOrder) -> Result<Option<(usize, usize)>> {
        let statement = move |lake: Self| {
            let order = order.clone();
            async move {
                let base = lake.head().await;
                let regrouping = base.regroup(&order, lake.env.storage.as_ref()).await?;
                let repack = Repack { regrouping, ..Repack::default() };
                let operation = Operation::RewriteManifests;
                let change = Change { operation, repack, ..Change::default() };
                Ok(proposal(base, Reads::default(), change))
            }
        };
        let change = self.run(statement).await?.change;
        Ok(change.repack.regrouping.as_ref().map(|it| (it.replaced.len(), it.added)))
    }

    fn label(&self) -> String {
        self.snapshot()["summary"]["operation"].as_str().unwrap().to_owned()
    }

    fn live_delete_numbers(&self) -> serde_json::Value {
        pluck(self.entries(1).iter().filter(|it| it["status"] != 2), "/sequence_number")
    }
}

/// Each delete as `name: users`, with `+` for other users and `!` for waste.
fn told(survey: &DeleteSurvey) -> Vec<String> {
    let tell = |delete: &StoredDelete| {
        let users = delete.users.iter().map(|user| name_of(&survey.files[*user].file.path));
        let flags = [(delete.has_other_users, "+"), (delete.is_wasteful, "!")];
        let flags = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag));
        let name = if delete.is_vector() { "vector" } else { name_of(&delete.id.path) };
        format!("{name}: {}", users.chain(flags).collect::<Vec<_>>().join(" "))
    };
    survey.deletes.iter().map(tell).collect()
}

/// Files `f` and `g`, which lose a row each to one delete file of version 2.
async fn upgraded() -> Lake {
    let lake = Lake::with_files(2, &["f", "g"]).await;
    lake.commit_foreign(0, vec![lake.position_deletes("shared", &[("f", 0), ("g", 1)], json!({}))]);
    lake.set("format-version", "3").await.unwrap();
    lake.append("h", 0..8, &[]).await;
    lake
}

#[tokio::test]
async fn a_survey_tells_which_files_a_shared_delete_file_really_names() {
    let lake = Lake::with_files(2, &["f", "g", "h"]).await;
    let files = [
        ("full", [("f", 0), ("g", 1)]),
        ("half", [("g", 0), ("gone", 1)]),
        ("void", [("gone", 0), ("lost", 1)]),
    ];
    let files = files.map(|(name, rows)| lake.position_deletes(name, &rows, json!({})));
    lake.commit_foreign(0, [&files[..], &[lake.keys("keys", json!({}))]].concat());
    let survey = lake.survey(DeleteFamily::Positional, &Filter::True).await;
    assert_eq!(told(&survey), ["full: f g", "half: g !", "void: !"]);
    assert_eq!(told(&lake.survey(DeleteFamily::Equality, &Filter::True).await), ["keys: f g h"]);
}

#[tokio::test]
async fn a_survey_of_some_partitions_knows_that_others_need_a_global_delete() {
    let lake = Lake::by_region(2).await;
    lake.append("x", 0..8, &[text("x")]).await;
    lake.append("y", 0..8, &[text("y")]).await;
    lake.alter([drop_field("region", Transform::Identity)]).await.unwrap();
    lake.commit_foreign(
        0,
        ["x", "y"].map(|it| lake.keys(&format!("in_{it}"), in_region(it))).into(),
    );
    lake.commit_foreign(1, vec![lake.keys("global", json!({}))]);
    let survey = lake.survey(DeleteFamily::Equality, &region_is("x")).await;
    assert_eq!(told(&survey), ["in_x: x", "global: x +"]);
}

#[tokio::test]
async fn a_vector_file_is_wasteful_once_most_of_its_vectors_are_superseded() {
    let lake = Lake::with_files(3, &["a", "b", "c"]).await;
    lake.change(Edit::default().mark("a", &[0]).mark("b", &[0]).mark("c", &[0])).await.unwrap();
    let wasteful = async || {
        let survey = lake.survey(DeleteFamily::Positional, &Filter::True).await;
        told(&survey).into_iter().filter(|it| it.ends_with('!')).collect::<Vec<_>>()
    };
    lake.mark("a", &[1]).await;
    assert_eq!(wasteful().await, [""; 0]);
    lake.mark("b", &[1]).await;
    assert_eq!(wasteful().await, ["vector: c !"]);
}

#[tokio::test]
async fn rewritten_positions_are_a_replace_that_keeps_their_age() {
    let lake = upgraded().await;
    lake.overtake(|it| async move { it.append("new", 0..8, &[]).await });
    let tally = lake.repack(DeleteFamily::Positional).await.deletes;
    assert_eq!((tally.files_added, tally.files_removed), (2, 1));
    assert_eq!((lake.label(), lake.live_delete_numbers()), ("replace".into(), json!([4, 4])));
    assert_eq!((lake.dead("f").await, lake.dead("g").await), (vec![0], vec![1]));
}

#[tokio::test]
async fn a_vector_that_lands_during_a_conversion_does_not_get_a_second() {
    let lake = upgraded().await;
    lake.overtake(|it| async move { it.mark("f", &[5]).await });
    lake.repack(DeleteFamily::Positional).await;
    assert_eq!(lake.delete_names(), ["ours", "ours"]);
    assert_eq!((lake.dead("f").await, lake.dead("g").await), (vec![0, 5], vec![1]));
}

#[tokio::test]
async fn two_vectors_of_one_file_are_united() {
    let lake = Lake::with_files(3, &["f"]).await;
    lake.mark("f", &[1]).await;
    let blob = RowSet::from_iter([4]).encode().unwrap();
    std::fs::write(on_disk(&lake.path("rival")), &blob).unwrap();
    let vector = json!({
        "file_format": "puffin", "referenced_data_file": lake.path("f"), "record_count": 1,
        "file_size_in_bytes": blob.len(), "content_offset": 0, "content_size_in_bytes": blob.len(),
    });
    lake.commit_foreign(0, vec![lake.entry(1, "rival", vector)]);
    assert_fails(lake.plan(&Filter::True).await, ErrorKind::Corrupt, "two deletion vectors");

    lake.repack(DeleteFamily::Positional).await;
    assert_eq!((lake.delete_names(), lake.dead("f").await), (vec!["ours".into()], vec![1, 4]));
}

#[tokio::test]
async fn resolved_keys_are_a_new_delete_that_a_stream_does_not_disturb() {
    for version in [2, 3] {
        let lake = Lake::with_files(version, &["f"]).await;
        lake.commit_foreign(0, vec![lake.keys("early", json!({}))]);
        lake.overtake(|it| async move {
            it.append("new", 0..8, &[]).await;
            let own = it.position_deletes("own", &[("new", 0), ("newer", 0)], json!({}));
            it.commit_foreign(0, vec![it.keys("late", json!({})), own]);
        });
        lake.repack(DeleteFamily::Equality).await;
        // A second run would have taken the late one too.
        assert_eq!(lake.delete_names(), ["late", "ours", "own"]);
        assert_eq!((lake.label(), lake.dead("f").await), ("delete".into(), vec![7]));
        let added: Vec<_> = lake.entries(1).into_iter().take(2).collect();
        assert_eq!(pluck(&added, "/status"), json!([1, 2]));
        assert_eq!(added[0]["sequence_number"], json!(null));
    }
}

#[tokio::test]
async fn keys_are_resolved_again_if_a_winner_adds_a_file_that_they_reach() {
    let lake = Lake::with_files(2, &["f"]).await;
    lake.commit_foreign(0, vec![lake.keys("keys", json!({}))]);
    lake.overtake(|it| async move {
        it.commit_foreign(0, vec![it.entry(0, "aged", json!({ "sequence_number": 1 }))]);
    });
    lake.repack(DeleteFamily::Equality).await;
    assert_eq!((lake.dead("f").await, lake.dead("aged").await), (vec![7], vec![7]));
}

#[tokio::test]
async fn a_dangling_delete_that_a_winner_drops_first_leaves_nothing_to_commit() {
    let lake = Lake::with_files(2, &["f"]).await;
    lake.commit_foreign(0, vec![lake.keys("keys", json!({ "sequence_number": 1 }))]);
    lake.overtake(|it| async move { drop(it.repack(DeleteFamily::Equality).await) });
    assert!(lake.repack(DeleteFamily::Equality).await.change.is_empty());
}

#[tokio::test]
async fn new_manifests_keep_every_number_and_id() {
    for version in [1, 2, 3] {
        let lake = Lake::by_region(version).await;
        for (name, region) in [("a", "y"), ("b", "x"), ("c", "y")] {
            lake.append(name, 0..8, &[text(region)]).await;
        }
        let snapshot_ids = pluck(lake.metadata()["snapshots"].as_array().unwrap(), "/snapshot-id");
        let mut counts = (3, 1);
        if version > 1 {
            lake.mark("a", &[0]).await;
            lake.mark("b", &[1]).await;
            counts = (5, 2);
        }
        let by_path = async || {
            let mut files = lake.files().await;
            files.sort_by_key(|live| live.file.path.clone());
            files
        };
        let (before, next_row_id) = (by_path().await, lake.metadata()["next-row-id"].clone());
        assert_eq!(lake.regroup(ManifestOrder::default()).await.unwrap(), Some(counts));

        assert_eq!((by_path().await, &lake.metadata()["next-row-id"]), (before, &next_row_id));
        let entries = lake.entries(0);
        assert_eq!(pluck(&entries, "/status"), json!([0, 0, 0]));
        let in_order = [1, 0, 2].map(|it| &snapshot_ids[it]);
        assert_eq!(pluck(&entries, "/snapshot_id"), json!(in_order));
        let summary = &lake.snapshot()["summary"];
        assert_eq!((lake.label(), &summary["total-records"]), ("replace".into(), &json!("24")));
        assert_eq!(summary["manifests-replaced"], counts.0.to_string());
        assert_eq!(lake.regroup(ManifestOrder::default()).await.unwrap(), None);
    }
}

#[tokio::test]
async fn new_manifests_are_cut_at_the_target_size_once() {
    let lake = Lake::by_region(3).await;
    let mut edit = Edit::default();
    for number in 0..2000 {
        let region = text(&format!("{:03}", number * 7 % 100));
        edit = edit.add(lake.file(&format!("f{number}"), 0..2, &[region]).await);
    }
    lake.change(edit).await.unwrap();
    lake.set("commit.manifest.target-size-bytes", "5000").await.unwrap();
    let (_, added) = lake.regroup(ManifestOrder::default()).await.unwrap().unwrap();
    assert!(added > 1);
    assert_eq!(lake.regroup(ManifestOrder::default()).await.unwrap(), None);
    assert_eq!(lake.plan(&region_is("050")).await.unwrap().files.len(), 20);
}

#[tokio::test]
async fn a_rewrite_of_manifests_can_be_the_commit_that_first_numbers_rows() {
    let lake = Lake::with_files(2, &["a", "b"]).await;
    lake.set("format-version", "3").await.unwrap();
    lake.regroup(ManifestOrder::default()).await.unwrap();
    lake.append("c", 0..8, &[]).await;
    let ids: Vec<_> = lake.files().await.iter().map(|live| live.file.first_row_id).collect();
    assert_eq!(ids, [Some(0), Some(8), Some(16)]);
}

#[tokio::test]
async fn new_manifests_survive_an_append_and_do_not_undo_a_removal() {
    let lake = Lake::with_files(3, &["a", "b"]).await;
    lake.overtake(|it| async move { it.append("c", 0..8, &[]).await });
    assert_eq!(lake.regroup(ManifestOrder::default()).await.unwrap(), Some((2, 1)));
    assert_eq!(lake.names().await, ["a", "b", "c"]);

    lake.overtake(|it| async move { drop(it.change(Edit::default().remove("a")).await) });
    lake.regroup(ManifestOrder::default()).await.unwrap();
    assert_eq!((lake.names().await, lake.manifest_list().len()), (vec!["b".into(), "c".into()], 1));
}

#[tokio::test]
async fn only_the_manifests_of_one_spec_are_rewritten() {
    let lake = Lake::with_files(2, &["a", "b"]).await;
    lake.alter([add_field("region", Transform::Identity)]).await.unwrap();
    assert_eq!(lake.regroup(ManifestOrder::default()).await.unwrap(), None);
    let of = |id| ManifestOrder { spec_id: Some(id), sort_by: None };
    assert_eq!(lake.regroup(of(0)).await.unwrap(), Some((2, 1)));
    assert_fails(lake.regroup(of(5)).await, ErrorKind::InvalidInput, "no partition spec 5");
}
