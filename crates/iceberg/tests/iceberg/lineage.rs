//! Row ids and sequence numbers.

use serde_json::json;

use crate::support::*;

/// Each file's name, first row id and sequence number.
async fn lineage(lake: &Lake) -> Vec<(String, Option<i64>, i64)> {
    let files = lake.files().await.into_iter().map(|live| live.file);
    files.map(|it| (name_of(&it.path).to_owned(), it.first_row_id, it.sequence_number)).collect()
}

#[tokio::test]
async fn row_ids_count_up_and_survive_rewrites_and_merges() {
    let lake = Lake::new(3).await;
    let (a, b) = (lake.file("a", 0..5, &[]).await, lake.file("b", 5..8, &[]).await);
    lake.change(Edit::default().add(a).add(b)).await.unwrap();
    lake.append("c", 8..10, &[]).await;
    lake.change(Edit::default().remove("a").add(lake.file("d", 0..4, &[]).await)).await.unwrap();
    lake.set("commit.manifest.min-count-to-merge", "2").await.unwrap();
    lake.append("e", 10..11, &[]).await;
    lake.mark("b", &[0]).await;

    let expected = [("b", 5, 1), ("c", 8, 2), ("d", 10, 3), ("e", 14, 4)];
    assert_eq!(lineage(&lake).await, expected.map(|(name, id, seq)| (name.into(), Some(id), seq)));
    let metadata = lake.metadata();
    let snapshots = metadata["snapshots"].as_array().unwrap();
    assert_eq!(pluck(snapshots, "/first-row-id"), json!([0, 8, 10, 14, 15]));
    assert_eq!(pluck(snapshots, "/added-rows"), json!([8, 2, 4, 1, 0]));
    assert_eq!(metadata["next-row-id"], 15);
    // Only the file that is being added leaves its ids to inheritance.
    assert_eq!(pluck(&lake.entries(0), "/data_file/first_row_id"), json!([8, 5, 10, null]));
}

#[tokio::test]
async fn the_first_commit_after_an_upgrade_gives_ids_to_every_old_row() {
    for version in [1, 2] {
        let lake = Lake::new(version).await;
        lake.append("a", 0..5, &[]).await;
        let (b, c) = (lake.file("b", 5..8, &[]).await, lake.file("c", 8..12, &[]).await);
        lake.change(Edit::default().add(b).add(c)).await.unwrap();
        lake.set("format-version", "3").await.unwrap();
        assert!(lake.info().await.row_lineage.is_some());
        assert!(lineage(&lake).await.iter().all(|(_, id, _)| id.is_none()));

        lake.change(Edit::default().remove("b").add(lake.file("d", 0..2, &[]).await))
            .await
            .unwrap();
        let [a, c, d] = if version == 1 { [0, 0, 1] } else { [1, 2, 3] };
        let expected = [("a", 0, a), ("c", 5, c), ("d", 9, d)];
        assert_eq!(
            lineage(&lake).await,
            expected.map(|(name, id, seq)| (name.into(), Some(id), seq))
        );
        assert_eq!(lake.metadata()["next-row-id"], 11);
    }
}

#[tokio::test]
async fn a_compacted_file_keeps_its_data_sequence_number_through_a_rewrite() {
    let lake = Lake::new(2).await;
    lake.append("a", 0..5, &[]).await;
    let compacted = lake.entry(0, "compacted", json!({ "sequence_number": 1 }));
    lake.commit_foreign(0, vec![compacted, lake.entry(0, "gone", json!({}))]);
    lake.change(Edit::default().remove("gone")).await.unwrap();

    assert_eq!(lake.live("compacted").await.file.sequence_number, 1);
    let entries = &lake.entries(0)[..2];
    assert_eq!(pluck(entries, "/status"), json!([0, 2]));
    assert_eq!(pluck(entries, "/sequence_number"), json!([1, 2]));
    assert_eq!(pluck(entries, "/file_sequence_number"), json!([2, 2]));
    assert_eq!(pluck(entries, "/snapshot_id"), json!([1002, lake.snapshot()["snapshot-id"]]));
    assert_eq!(lake.manifest_list()[0]["min_sequence_number"], 1);
}

#[tokio::test]
async fn a_replaced_table_never_hands_out_a_row_id_again() {
    let lake = Lake::new(3).await;
    lake.append("a", 0..5, &[]).await;
    lake.replace(definition(3)).await.unwrap();
    lake.append("b", 0..5, &[]).await;
    assert_eq!(lineage(&lake).await, [("b".into(), Some(5), 2)]);
}
