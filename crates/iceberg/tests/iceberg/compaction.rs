//! Committing a rewrite of data files.

use rowmark_table::*;
use serde_json::{Value as Json, json};

use crate::foreign::{both, bounds};
use crate::support::*;

impl Lake {
    /// Moves the rows of those of `inputs` that exist to one file in the first's partition, which
    /// is named `out`, or after the first if there is one of that name.
    pub async fn compact(&self, inputs: &'static [&'static str]) -> Committed {
        let statement = move |lake: Self| async move {
            let (base, mut remove) = (lake.head().await, lake.files().await);
            let is_taken = names(&remove).contains(&"out".into());
            let name = if is_taken { format!("out-{}", inputs[0]) } else { "out".into() };
            remove.retain(|live| inputs.contains(&name_of(&live.file.path)));
            let partition = remove[0].file.partition.clone();
            let add = vec![DataFile { partition, ..lake.file(&name, 0..8, &[]).await }];
            let change = Change { operation: Operation::Compact, add, remove, ..Change::default() };
            Ok(proposal(base, Reads::default(), change))
        };
        self.run(statement).await.unwrap()
    }

    /// The names of the live deletes, in order. Those that we wrote are `ours`.
    pub fn delete_names(&self) -> Vec<String> {
        let entries = self.entries(1).into_iter().filter(|entry| entry["status"] != 2);
        let name = |entry: Json| match name_of(entry["data_file"]["file_path"].as_str().unwrap()) {
            name if name.contains("-deletes") => "ours".to_owned(),
            name => name.to_owned(),
        };
        let mut names: Vec<_> = entries.map(name).collect();
        names.sort();
        names
    }

    pub fn keys(&self, name: &str, extra: Json) -> Json {
        self.entry(2, name, both(json!({ "equality_ids": [ID] }), extra))
    }

    /// Lets another process in between the next commit's last look at the table and its swap.
    pub fn overtake<F: Future<Output = ()> + Send + 'static>(&self, event: impl FnOnce(Self) -> F) {
        self.expect(Mishap::Before(Box::pin(event(self.cold()))));
    }

    pub async fn with_files(version: u8, names: &[&str]) -> Self {
        let lake = Self::new(version).await;
        for name in names {
            lake.append(name, 0..8, &[]).await;
        }
        lake
    }
}

pub fn in_region(region: &str) -> Json {
    json!({ "partition": { "region": region } })
}

#[tokio::test]
async fn a_rewrite_is_a_replace_whose_totals_add_up() {
    for version in [2, 3] {
        let lake = Lake::with_files(version, &["a", "b", "c"]).await;
        lake.change(Edit::default().mark("a", &[0, 1]).mark("c", &[2])).await.unwrap();
        let tally = lake.compact(&["a", "b"]).await.deletes;

        let summary = &lake.snapshot()["summary"];
        let keys = "operation total-data-files total-records total-delete-files \
                    total-position-deletes removed-position-deletes";
        let values: Vec<_> = keys.split_whitespace().map(|key| &summary[key]).collect();
        assert_eq!(json!(values), json!(["replace", "2", "16", "1", "1", "2"]));
        assert_eq!((tally.files_added, tally.files_removed), (0, 1));
        assert_eq!(summary["removed-files-size"], (1600 + tally.bytes_removed).to_string());
        assert_eq!(lake.dead("c").await, [2]);

        let record = lake.head().await.history(Some(1)).await.unwrap().remove(0);
        assert_eq!(record.operation.unwrap(), "OPTIMIZE");
        let metrics = record.metrics.unwrap();
        let names =
            ["numRemovedFiles", "numRemovedBytes", "p50FileSize", "numDeletionVectorsRemoved"];
        assert_eq!(names.map(|name| metrics[name].as_str()), ["2", "1600", "800", "1"]);
    }
}

#[tokio::test]
async fn a_table_of_version_1_is_rewritten_without_numbers() {
    let lake = Lake::with_files(1, &["a", "b"]).await;
    lake.compact(&["a", "b"]).await;
    assert_eq!(lake.names().await, ["out"]);
    assert_eq!(lake.snapshot()["summary"]["operation"], "replace");
}

#[tokio::test]
async fn an_equality_delete_that_lands_during_a_rewrite_reaches_its_output() {
    for (version, merge_at) in [(2, "100"), (2, "2"), (3, "2")] {
        let lake = Lake::with_files(version, &["a", "b"]).await;
        lake.set("commit.manifest.min-count-to-merge", merge_at).await.unwrap();
        lake.overtake(|it| async move { it.commit_foreign(0, vec![it.keys("keys", json!({}))]) });
        lake.compact(&["a", "b"]).await;
        // This one merges the manifests, where the table says so.
        lake.append("later", 0..8, &[]).await;

        let out = lake.live("out").await;
        assert_eq!((out.file.sequence_number, out.equality_deletes().count()), (2, 1));
        assert!(lake.live("later").await.deletes.is_empty());
    }
}

#[tokio::test]
async fn rewritten_rows_inherit_the_number_of_their_data_and_not_of_their_file() {
    let lake = Lake::with_files(2, &["a", "b"]).await;
    lake.compact(&["a", "b"]).await;
    let added: Vec<_> = lake.entries(0).into_iter().filter(|it| it["status"] == 1).collect();
    assert_eq!(pluck(&added, "/sequence_number"), json!([2]));
    assert_eq!(pluck(&added, "/file_sequence_number"), json!([null]));
    assert_eq!(lake.manifest_list()[0]["min_sequence_number"], 2);

    lake.set("format-version", "3").await.unwrap();
    lake.append("c", 8..16, &[]).await;
    let out = lake.live("out").await.file;
    assert_eq!((out.sequence_number, out.first_row_id), (2, Some(0)));
}

#[tokio::test]
async fn a_cold_partition_keeps_no_delete_of_a_rewritten_one_alive() {
    for version in [2, 3] {
        let lake = Lake::by_region(version).await;
        lake.append("old", 0..8, &[text("old")]).await;
        lake.append("hot", 0..8, &[text("hot")]).await;
        lake.mark("hot", &[1]).await;
        let keys = ["hot", "old"].map(|it| lake.keys(&format!("{it}_keys"), in_region(it)));
        lake.commit_foreign(0, keys.into());
        assert_eq!(lake.compact(&["hot"]).await.deletes.files_removed, 2);
        assert_eq!(lake.delete_names(), ["old_keys"]);
    }
}

#[tokio::test]
async fn an_equality_delete_stays_while_a_file_may_hold_one_of_its_keys() {
    let lake = Lake::with_files(2, &["a"]).await;
    lake.append("b", 100..108, &[]).await;
    let of = |id: i32| bounds(ID, id.to_le_bytes(), id.to_le_bytes());
    let keys = [("of_a", of(3)), ("of_b", of(103)), ("of_any", json!({}))];
    lake.commit_foreign(0, keys.map(|(name, bounds)| lake.keys(name, bounds)).into());
    lake.compact(&["a"]).await;
    assert_eq!(lake.delete_names(), ["of_any", "of_b"]);
    lake.compact(&["b"]).await;
    assert_eq!(lake.delete_names(), [""; 0]);
}

#[tokio::test]
async fn a_shared_delete_file_leaves_with_the_last_file_that_it_names() {
    let lake = Lake::with_files(2, &["f", "g", "unnamed"]).await;
    let shared = lake.position_deletes("shared", &[("f", 0), ("g", 1)], json!({}));
    let stale = lake.position_deletes("stale", &[("f", 2), ("gone", 1)], json!({}));
    lake.commit_foreign(0, vec![shared, stale]);
    lake.compact(&["f"]).await;
    assert_eq!((lake.delete_names(), lake.dead("g").await), (vec!["shared".into()], vec![1]));
    lake.compact(&["g"]).await;
    assert_eq!(lake.delete_names(), [""; 0]);
}

#[tokio::test]
async fn a_shared_delete_file_that_vectors_have_replaced_leaves_with_the_next_rewrite() {
    let lake = Lake::with_files(2, &["f", "g", "h"]).await;
    lake.commit_foreign(0, vec![lake.position_deletes("shared", &[("f", 0), ("g", 1)], json!({}))]);
    lake.set("format-version", "3").await.unwrap();
    lake.mark("f", &[1]).await;
    lake.compact(&["h"]).await;
    assert_eq!(lake.delete_names(), ["ours", "shared"]);
    lake.compact(&["g"]).await;
    assert_eq!((lake.delete_names(), lake.dead("f").await), (vec!["ours".into()], vec![0, 1]));
}

#[tokio::test]
async fn what_dangles_is_decided_on_the_base_that_is_committed_on() {
    let lake = Lake::with_files(2, &["a"]).await;
    lake.commit_foreign(0, vec![lake.keys("keys", json!({}))]);
    lake.overtake(|it| async move {
        it.commit_foreign(0, vec![it.entry(0, "aged", json!({ "sequence_number": 1 }))]);
        it.append("new", 0..8, &[]).await;
        it.mark("new", &[3]).await;
    });
    assert_eq!(lake.compact(&["a"]).await.deletes.files_removed, 0);
    assert_eq!(lake.live("aged").await.equality_deletes().count(), 1);
    assert_eq!(lake.dead("new").await, [3]);
}

#[tokio::test]
async fn a_rewrite_starts_again_only_if_a_winners_positions_are_for_its_inputs() {
    for (named, is_rerun) in [("a", true), ("c", false)] {
        let lake = Lake::with_files(2, &["a", "b", "c"]).await;
        lake.overtake(move |it| async move {
            let shared = it.position_deletes("shared", &[(named, 0), ("b", 1)], json!({}));
            it.commit_foreign(0, vec![shared]);
        });
        let read = lake.compact(&["a"]).await.change.remove[0].clone();
        assert_eq!(lake.dead_rows(&read).len(), u64::from(is_rerun));
        assert_eq!(lake.live("out").await.file.sequence_number, if is_rerun { 4 } else { 3 });
        assert_eq!(lake.dead("b").await, [1]);
    }
}

#[tokio::test]
async fn a_delete_that_loses_to_a_rewrite_of_its_file_runs_again() {
    for (input, left) in [("a", vec![]), ("b", vec![0])] {
        let lake = Lake::with_files(3, &["a", "b"]).await;
        lake.overtake(move |it| async move {
            it.compact(if input == "a" { &["a"] } else { &["b"] }).await;
        });
        lake.mark("a", &[0]).await;
        let dead = lake.files().await.iter().map(|it| lake.dead_rows(it)).collect::<Vec<_>>();
        assert_eq!(dead.iter().flat_map(RowSet::iter).collect::<Vec<_>>(), left);
        assert_eq!(lake.delete_names().len(), left.len());
    }
}
