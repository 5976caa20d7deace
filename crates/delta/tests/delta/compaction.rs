//! Committing rewrites of data files and of vectors.

use crate::foreign::*;
use crate::support::*;

impl Lake {
    /// Moves the rows of those of `inputs` that exist to the file `out`.
    async fn rewrite(&self, operation: Operation, inputs: &[&str], by: &[i32]) -> Committed {
        let statement = Statement(|_| async {
            let (head, mut remove) = (self.head().await, self.files().await);
            remove
                .retain(|live| inputs.iter().any(|it| live.file.path.ends_with(&format!("/{it}"))));
            let out = DataFile { clustered_by: by.into(), ..self.data_file(head.info(), "out", 0) };
            let change = Change { operation, add: vec![out], remove, ..Change::default() };
            Ok(Some((head, Reads::default(), change)))
        });
        self.run(&statement).await.unwrap()
    }

    async fn with_two_files(properties: &[(&str, &str)]) -> Self {
        let lake = Self::with(properties).await;
        lake.insert("a", 0).await;
        lake.insert("b", 10).await;
        lake
    }

    async fn survey(&self) -> DeleteSurvey {
        self.head().await.survey_deletes(DeleteFamily::Positional, &Filter::True).await.unwrap()
    }

    async fn clustered_by(&self) -> Vec<Vec<i32>> {
        self.other().files().await.iter().map(|live| live.file.clustered_by.clone()).collect()
    }

    fn changes_data(&self, version: i64) -> bool {
        let actions = [self.actions(version, "add"), self.actions(version, "remove")].concat();
        actions.iter().any(|action| action["dataChange"] != false)
    }
}

#[tokio::test]
async fn a_rewrite_changes_no_data_and_removes_each_file_with_its_vector() {
    let feed = ("delta.enableChangeDataFeed", "true");
    let lake = Lake::with_two_files(&[VECTORS, feed, ("delta.enableRowTracking", "true")]).await;
    lake.delete(&[2]).await;
    lake.delete(&[4]).await;
    let tally = lake.rewrite(Operation::Compact, &["a", "b"], &[]).await.deletes;

    assert_eq!(lake.other().state().await, ["out"]);
    assert!(!lake.changes_data(5) && lake.actions(5, "cdc").is_empty());
    let vector = &lake.action(4, "add")["deletionVector"];
    assert_eq!(&lake.actions(5, "remove")[0]["deletionVector"], vector);
    let bytes_removed = vector["sizeInBytes"].as_u64().unwrap() + 8;
    assert_eq!(tally, DeleteTally { files_removed: 1, bytes_removed, ..DeleteTally::default() });
    assert_eq!(lake.action(5, "add")["baseRowId"], 20);

    let info = lake.action(5, "commitInfo");
    assert_eq!([&info["operation"], &info["isolationLevel"]], ["OPTIMIZE", "SnapshotIsolation"]);
    assert_eq!(info["tags"]["delta.rowTracking.preserved"], "true");
    assert_eq!(info["operationMetrics"]["numDeletionVectorsRemoved"], "1");
}

#[tokio::test]
async fn a_purge_is_a_reorg_that_an_append_only_table_allows() {
    let lake = Lake::with_two_files(&[("delta.appendOnly", "true")]).await;
    lake.rewrite(Operation::Purge, &["a"], &[]).await;
    let record = lake.head().await.history(Some(1)).await.unwrap().remove(0);
    assert_eq!(record.operation.unwrap(), "REORG");
    assert_eq!(record.parameters.unwrap()["applyPurge"], "true");
    assert!(!lake.changes_data(3));
}

#[tokio::test]
async fn a_rewrite_starts_again_only_if_a_winner_marked_its_inputs() {
    for (id, read, left) in [(3, 1, "b"), (13, 0, "b-3")] {
        let lake = Lake::with_two_files(&[VECTORS]).await;
        lake.expect(Mishap::Before(
            lake.meanwhile(move |it| async move { it.delete(&[id]).await }),
        ));
        let change = lake.rewrite(Operation::Compact, &["a"], &[]).await.change;
        assert_eq!(change.remove[0].deletes.len(), read);
        assert_eq!(lake.other().state().await, [left, "out"]);
    }
}

#[tokio::test]
async fn a_delete_that_loses_to_a_rewrite_of_its_file_finds_the_row_again() {
    let lake = Lake::with_two_files(&[VECTORS]).await;
    lake.expect(Mishap::Before(lake.meanwhile(|it| async move {
        let moved = [remove("a"), add("theirs")].map(|it| with(it, "dataChange", false.into()));
        it.write_commit(3, &moved);
    })));
    lake.delete(&[3]).await;
    assert_eq!(lake.other().state().await, ["theirs-3", "b"]);
}

#[tokio::test]
async fn a_files_order_is_recorded_by_physical_names_and_outlasts_a_checkpoint() {
    let properties =
        [VECTORS, ("delta.columnMapping.mode", "name"), ("delta.checkpointInterval", "5")];
    let lake = Lake::with_two_files(&properties).await;
    let ids: Vec<_> = lake.head().await.info().schema.fields.iter().rev().map(|it| it.id).collect();
    lake.rewrite(Operation::Compact, &["a"], &ids).await;
    assert_eq!(lake.action(3, "commitInfo")["operationParameters"]["zOrderBy"], r#"["part","id"]"#);
    assert_eq!(lake.action(3, "add")["clusteringProvider"], Json::Null);

    let rename = Alteration::RenameColumn { column: vec!["part".into()], name: "piece".into() };
    lake.alter(rename).await.unwrap();
    lake.delete(&[1]).await;
    lake.delete_commits(0..5);
    assert_eq!(lake.clustered_by().await, [vec![], ids]);
}

#[tokio::test]
async fn a_file_that_another_implementation_clustered_counts_as_clustered() {
    let lake = Lake::empty();
    let clustered_by = vec![vec!["id".into()]];
    lake.create(&TableDefinition { clustered_by, ..lake.definition(&[]) }).await.unwrap();
    lake.write_commit(1, &[with(add("theirs"), "clusteringProvider", "liquid".into()), add("a")]);
    let first = lake.head().await.info().clustering.clone();
    lake.rewrite(Operation::Compact, &["a"], &first).await;
    assert_eq!(lake.action(2, "add")["clusteringProvider"], "rowmark");
    assert_eq!(lake.action(2, "commitInfo")["operationParameters"]["clusterBy"], r#"["id"]"#);

    lake.alter(Alteration::ClusterBy(vec![vec!["part".into()]])).await.unwrap();
    assert_eq!(lake.clustered_by().await, [lake.head().await.info().clustering.clone(), first]);
}

#[tokio::test]
async fn vectors_move_out_of_a_mostly_superseded_file_without_a_change_of_data() {
    let lake = Lake::with_two_files(&[VECTORS]).await;
    lake.insert("c", 20).await;
    lake.delete(&[0, 10, 20]).await;
    let wasteful =
        async || Vec::from_iter(lake.survey().await.deletes.iter().map(|it| it.is_wasteful));
    lake.delete(&[1]).await;
    assert_eq!(wasteful().await, [false; 3]);
    lake.delete(&[11]).await;
    assert_eq!(wasteful().await, [false, false, true]);

    let (survey, mut mark) = (lake.survey().await, Vec::new());
    for file in survey.files {
        let all_dead = dead_rows(&file).await.unwrap();
        mark.push(Marks { file, newly_dead: RowSet::default(), all_dead });
    }
    let repack =
        Repack { retire: survey.deletes, vector_file_bytes: Some(50), ..Repack::default() };
    let change =
        Change { operation: Operation::RewritePositions, mark, repack, ..Change::default() };
    let tally = lake.commit(lake.head().await, change).await.unwrap().deletes;

    assert_eq!((tally.files_added, tally.bytes_added), (3, tally.bytes_removed));
    assert_eq!(lake.other().state().await, ["a-0,1", "b-0,1", "c-0"]);
    assert!(!lake.changes_data(7));
    assert_eq!(wasteful().await, [false; 3]);
    let [a, b, c] = lake.survey().await.deletes.try_into().unwrap();
    assert!(a.id.path == b.id.path && b.id.path != c.id.path);
}

#[tokio::test]
async fn an_insert_is_blind_only_if_it_did_not_read_the_table() {
    let lake = Lake::with(&[]).await;
    lake.insert("a", 0).await;
    let statement = Statement(|_| async {
        let (head, mut reads) = (lake.head().await, Reads::default());
        reads.record(&Filter::True, &head.plan(&Filter::True).await?);
        let add = vec![lake.data_file(head.info(), "b", 10)];
        Ok(Some((head, reads, Change { operation: Operation::Insert, add, ..Change::default() })))
    });
    lake.run(&statement).await.unwrap();
    assert_eq!(
        [1, 2].map(|it| lake.action(it, "commitInfo")["isBlindAppend"].clone()),
        [true, false]
    );
}
