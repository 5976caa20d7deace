//! What a commit holds.

use crate::support::*;

#[tokio::test]
async fn a_commit_describes_itself_as_spark_would() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("a", 0).await;
    lake.delete(&[3, 4]).await;
    lake.set("owner", "ops").await;

    let infos: Vec<_> =
        (0..4).map(|version| lake.lines(version)[0]["commitInfo"].clone()).collect();
    let of = |field: &str| Json::from_iter(infos.iter().map(|info| info[field].clone()));
    assert_eq!(of("operation"), json!(["CREATE TABLE", "WRITE", "DELETE", "SET TBLPROPERTIES"]));
    assert_eq!(of("readVersion"), json!([null, 0, 1, 2]));
    assert_eq!(of("isBlindAppend"), json!([true, true, false, true]));
    assert_eq!(infos[1]["operationParameters"], json!({ "mode": "Append", "partitionBy": "[]" }));
    assert_eq!(infos[1]["operationMetrics"]["numOutputRows"], "10");
    assert_eq!(infos[2]["operationParameters"], json!({}));
    assert_eq!(infos[2]["operationMetrics"]["numDeletedRows"], "2");
    assert_eq!(infos[2]["operationMetrics"]["numDeletionVectorsAdded"], "1");
    assert_eq!(infos[2]["isolationLevel"], "Serializable");
    assert_eq!(
        (&infos[2]["timestamp"], &infos[2]["engineInfo"]),
        (&json!(START_MS), &json!(ENGINE))
    );
    assert_ne!(infos[1]["txnId"], infos[2]["txnId"]);

    let kinds = |version| -> Vec<_> {
        lake.lines(version).iter().flat_map(|it| it.as_object().unwrap().keys().cloned()).collect()
    };
    assert_eq!(kinds(0), ["commitInfo", "protocol", "metaData"]);
    assert_eq!(kinds(2), ["commitInfo", "add", "remove"]);
    assert_eq!(kinds(3), ["commitInfo", "metaData"]);
}

#[tokio::test]
async fn new_paths_are_relative_and_escaped() {
    let lake = Lake::empty();
    let partitioned_by =
        vec![PartitionTerm { column: vec!["part".into()], transform: Transform::Identity }];
    lake.create(&TableDefinition { partitioned_by, ..lake.definition(&[]) }).await.unwrap();
    let head = lake.head().await;
    let file = |name, part: Option<&str>| {
        let mut file = lake.data_file(head.info(), name, 0);
        file.partition.values = vec![part.map(|it| Value::String(it.into()))];
        file
    };
    let add = vec![file("part=x%20y/a b+é:#?.parquet", Some("x%20y")), file("null", None)];
    let feed = vec![file("_change_data/part=x y/c", Some("x y"))];
    let change = Change { add: add.clone(), feed, ..Change::default() };
    lake.commit(head, change).await.unwrap();

    let adds = lake.actions(1, "add");
    assert_eq!(adds[0]["path"], "part=x%2520y/a%20b%2B%C3%A9%3A%23%3F.parquet");
    assert_eq!(adds[0]["partitionValues"], json!({ "part": "x%20y" }));
    assert_eq!(adds[1]["partitionValues"], json!({ "part": null }));
    let cdc = json!({
        "path": "_change_data/part=x%20y/c", "partitionValues": { "part": "x y" },
        "size": 100, "dataChange": false,
    });
    assert_eq!(lake.action(1, "cdc"), cdc);
    let read = lake.other().files().await;
    let read: Vec<_> = read.iter().map(|it| (&it.file.path, &it.file.partition)).collect();
    assert_eq!(read, add.iter().map(|it| (&it.path, &it.partition)).collect::<Vec<_>>());
}

#[tokio::test]
async fn an_append_only_table_loses_no_row() {
    let lake = Lake::with(&[VECTORS, ("delta.appendOnly", "true")]).await;
    lake.insert("a", 0).await;
    let replace = async {
        let draft = lake.head().await.replace(&lake.definition(&[]), NameCase::Ignore)?;
        lake.commit(draft, Change::default()).await
    };
    let refused = [
        lake.try_delete(&[1]).await,
        lake.try_delete(&Vec::from_iter(0..10)).await,
        lake.restore(0).await,
        replace.await,
    ];
    for outcome in refused {
        assert_error(&outcome.unwrap_err(), ErrorKind::InvalidInput, "append-only");
    }
    assert_eq!(lake.head().await.info().version, Some(1));
}

#[tokio::test]
async fn a_replaced_table_has_new_rows_and_its_old_history() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("a", 0).await;
    lake.delete(&[1]).await;
    let mut definition = lake.definition(&[]);
    definition.schema.fields.pop();
    let draft = lake.head().await.replace(&definition, NameCase::Ignore).unwrap();
    assert_eq!(draft.plan(&Filter::True).await.unwrap().files, []);
    let add = vec![lake.data_file(draft.info(), "b", 0)];
    lake.commit(draft, Change { add, ..Change::default() }).await.unwrap();

    assert_eq!(lake.other().state().await, ["b"]);
    assert_eq!(lake.other().head().await.info().schema.fields.len(), 1);
    assert_eq!(lake.state_at(AsOf::Version(2)).await.unwrap(), ["a-1"]);
    let info = lake.action(3, "commitInfo");
    assert_eq!(info["operation"], "CREATE OR REPLACE TABLE AS SELECT");
    assert_eq!(info["isBlindAppend"], false);
}

#[tokio::test]
async fn a_draft_is_committed_together_with_marks() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("a", 0).await;
    let field = Field::new(0, "extra", Type::Int);
    let alteration = Alteration::AddColumn { parent: Vec::new(), field, position: None };
    let draft = lake.head().await.alter(&[alteration], NameCase::Ignore).unwrap();
    let file = draft.plan(&Filter::True).await.unwrap().files.remove(0);
    let rows = RowSet::from_iter([5]);
    let mark = vec![Marks { file, newly_dead: rows.clone(), all_dead: rows }];
    lake.commit(draft, Change { operation: Operation::Merge, mark, ..Change::default() })
        .await
        .unwrap();

    assert_eq!(lake.other().state().await, ["a-5"]);
    assert_eq!(lake.other().head().await.info().schema.fields.len(), 3);
    assert_eq!(lake.action(2, "commitInfo")["operation"], "MERGE");
}

#[tokio::test]
async fn clustering_columns_are_a_domain() {
    let lake = Lake::empty();
    let clustered_by = vec![vec!["id".into()]];
    lake.create(&TableDefinition { clustered_by, ..lake.definition(&[]) }).await.unwrap();
    lake.insert("a", 0).await;
    lake.alter(Alteration::ClusterBy(vec![vec!["part".into()]])).await.unwrap();

    assert_eq!(lake.action(0, "domainMetadata")["domain"], "delta.clustering");
    assert_eq!(lake.actions(1, "domainMetadata"), [Json::Null; 0]);
    let clustering = async || {
        let info = lake.other().head().await.info().clone();
        info.clustering
            .iter()
            .map(|id| info.schema.qualified_name(*id).unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(clustering().await, ["part"]);
    lake.restore(1).await.unwrap();
    assert_eq!(clustering().await, ["id"]);
}

#[tokio::test]
async fn the_last_identity_is_committed_with_the_rows() {
    let lake = Lake::empty();
    let mut definition = lake.definition(&[]);
    let identity = Identity { start: 1, step: 1, allows_explicit: false, last: None };
    definition.schema.fields[0].formula = Some(Formula::Identity(identity));
    lake.create(&definition).await.unwrap();
    let head = lake.head().await;
    let last_identities = [(head.info().schema.fields[0].id, 10)].into();
    let add = vec![lake.data_file(head.info(), "a", 1)];
    lake.commit(head, Change { add, last_identities, ..Change::default() }).await.unwrap();

    let formula = lake.other().head().await.info().schema.fields[0].formula.clone();
    assert_eq!(formula, Some(Formula::Identity(Identity { last: Some(10), ..identity })));
}

#[tokio::test]
async fn adding_a_constraint_is_no_blind_append() {
    let lake = Lake::with(&[]).await;
    let positive = Constraint { name: "positive".into(), condition: "id > 0".into() };

    lake.alter(Alteration::AddConstraint(positive)).await.unwrap();

    assert_eq!(lake.lines(1)[0]["commitInfo"]["isBlindAppend"], false);
}
