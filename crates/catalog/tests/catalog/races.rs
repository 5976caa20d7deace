//! Creating a table while others do.

use std::sync::Arc;

use rowmark_catalog::Format::{Delta, Iceberg};
use rowmark_table::ErrorKind::*;
use rowmark_table::local_path;
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn of_two_drafts_in_any_formats_the_loser_leaves_nothing() {
    for (winner, loser, kind) in
        [(Delta, Delta, Conflict), (Iceberg, Delta, Conflict), (Delta, Iceberg, InvalidInput)]
    {
        let warehouse = Warehouse::new().await;
        let stage = async |format| {
            let draft = warehouse
                .catalog
                .stage_create(&table("db.t"), Some(format), &with(&[]), CASE)
                .await;
            draft.unwrap()
        };
        let (first, second) = (stage(winner).await, stage(loser).await);
        warehouse.commit(first, vec![]).await.unwrap();
        let files = warehouse.stored().await;
        assert_fails(warehouse.commit(second, vec![]).await, kind, "db.t");
        assert_eq!(warehouse.head("db.t").await.unwrap().info().format, winner.to_string());
        assert_eq!(warehouse.stored().await, files);
    }
}

#[tokio::test]
async fn a_draft_that_loses_its_name_or_namespace_begins_no_log() {
    let workspace = Warehouse::new().await.workspace();
    let (catalog, elsewhere) = (&workspace.catalog, workspace.root.path().join("elsewhere"));
    let stage = async |name| {
        catalog.stage_create(&table(name), None, &located(&elsewhere), CASE).await.unwrap()
    };
    workspace.create_namespace("db").await.unwrap();
    let (taken, respelt, homeless) =
        (stage("default.t").await, stage("default.T").await, stage("db.t").await);
    workspace.add("default.t").await;
    catalog.drop_namespace(&levels("db"), CASE).await.unwrap();

    assert_fails(workspace.commit(taken, vec![]).await, Conflict, "default.t");
    assert_fails(workspace.commit(respelt, vec![]).await, InvalidInput, "already exists");
    assert_fails(workspace.commit(homeless, vec![]).await, NotFound, "no namespace");
    assert!(!elsewhere.exists());
}

#[tokio::test]
async fn a_draft_never_takes_over_a_log_that_appeared_in_its_folder() {
    let workspace = Warehouse::new().await.workspace();
    let draft = workspace.catalog.stage_create(&table("default.t"), None, &with(&[]), CASE).await;
    workspace.create_at(&workspace.folder().join("workspace/default/t")).await.unwrap();
    assert_fails(workspace.commit(draft.unwrap(), vec![]).await, Conflict, "default.t");
    assert!(workspace.tables("default").await.is_empty());
}

#[tokio::test]
async fn a_folder_is_checked_again_when_the_log_is_begun() {
    let local = Warehouse::new().await;
    let (workspace, inner) = (local.workspace(), located(&local.folder().join("db/t/inner")));
    let draft = workspace.catalog.stage_create(&table("default.t"), None, &inner, CASE).await;
    local.add("db.t").await;
    assert_fails(local.commit(draft.unwrap(), vec![]).await, InvalidInput, "the table db.t is at");
    assert_eq!(local.stored().await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_create_one_delta_table_together_lose_nothing() {
    let root = Arc::new(TempDir::new().unwrap());
    let mut writers = tokio::task::JoinSet::new();
    for writer in 0..4 {
        let root = root.clone();
        writers.spawn(async move {
            let workspace = Warehouse::open(root).await.unwrap().workspace();
            let created = workspace.create(&table("default.t"), with(&[])).await.is_ok();
            // A loser can see the winner's log a moment before its name, which the lock waits for.
            workspace.create_namespace("default").await.unwrap();
            let home = workspace.head("default.t").await.unwrap().info().location.clone();
            for file in 0..5 {
                let path = local_path(&format!("{home}/{writer}-{file}")).unwrap();
                workspace.append("default.t", &path).await;
            }
            usize::from(created)
        });
    }
    assert_eq!(writers.join_all().await.into_iter().sum::<usize>(), 1);
    let workspace = Warehouse::open(root).await.unwrap().workspace();
    assert_eq!(workspace.file_count("default.t").await, 20);
}
