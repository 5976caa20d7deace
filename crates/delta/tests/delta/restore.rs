//! Going back to an earlier version.

use crate::support::*;

#[tokio::test]
async fn a_restore_commits_the_difference() {
    let lake = Lake::with(&[VECTORS]).await;
    for (name, first) in [("same", 0), ("marked", 10), ("removed", 20)] {
        lake.insert(name, first).await;
    }
    lake.delete(&[11]).await;
    lake.delete(&Vec::from_iter((20..30).chain([12]))).await;
    lake.insert("new", 30).await;
    lake.set("owner", "ops").await;

    let draft = lake.head().await.restore(&AsOf::Version(4)).await.unwrap();
    assert_eq!(draft.plan(&Filter::True).await.unwrap().files.len(), 3);
    lake.restore(4).await.unwrap();
    assert_eq!(lake.other().state().await, ["same", "marked-1", "removed"]);
    assert!(!lake.other().head().await.info().properties.contains_key("owner"));

    let paths = |kind| Json::from_iter(lake.actions(8, kind).iter().map(|it| it["path"].clone()));
    assert_eq!(
        (paths("add"), paths("remove")),
        (json!(["marked", "removed"]), json!(["marked", "new"]))
    );
    let info = lake.action(8, "commitInfo");
    assert_eq!(
        (&info["operation"], &info["operationParameters"]["version"]),
        (&json!("RESTORE"), &json!("4"))
    );
    let metrics = json!({
        "numRestoredFiles": "2", "restoredFilesSize": "200", "numRemovedFiles": "2",
        "removedFilesSize": "200", "numOfFilesAfterRestore": "3", "tableSizeAfterRestore": "300",
    });
    assert_eq!(info["operationMetrics"], metrics);

    lake.restore(7).await.unwrap();
    assert_eq!(lake.other().state().await, ["same", "marked-1,2", "new"]);
}

#[tokio::test]
async fn a_version_whose_files_are_gone_is_not_restored() {
    for prefix in ["data", "deletion_vector"] {
        let lake = Lake::with(&[VECTORS]).await;
        lake.insert("data", 0).await;
        lake.delete(&[1]).await;
        lake.delete(&Vec::from_iter(0..10)).await;
        let name = lake.on_disk().await.into_iter().find(|name| name.starts_with(prefix)).unwrap();
        std::fs::remove_file(lake.path(&name)).unwrap();
        assert_error(&lake.restore(2).await.unwrap_err(), ErrorKind::NotFound, &name);
        assert_eq!(lake.head().await.info().version, Some(3));
    }
}
