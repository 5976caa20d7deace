//! Deleting a dropped table's files, and nobody else's.

use rowmark_delta::Purge;

use crate::foreign::*;
use crate::support::*;

async fn purge(lake: &Lake) -> Result<()> {
    Purge::plan("t", &lake.root, &lake.env).await?.run().await
}

#[tokio::test]
async fn every_file_that_the_log_names_goes() {
    let lake = Lake::with(&[VECTORS, ("delta.checkpointInterval", "2")]).await;
    lake.insert("part=5%/old", 0).await;
    lake.insert("b", 10).await;
    lake.delete(&[11]).await;
    lake.delete(&Vec::from_iter(0..20)).await;
    lake.write_commit(5, &[json!({ "cdc": { "path": "_change_data/c" } })]);
    lake.delete_commits(0..2);
    let hadoop = [".b.crc", "_delta_log/._last_checkpoint.crc"];
    for name in ["_change_data/c", "_delta_log/_sidecars/s.parquet"].iter().chain(&hadoop) {
        lake.write_file(name, "ours");
    }
    let strangers = ["_delta_log/notes.txt", "part=5%/notes.txt", "stray.parquet"];
    strangers.iter().for_each(|name| lake.write_file(name, "theirs"));

    let plan = Purge::plan("t", &lake.root, &lake.env).await.unwrap();
    assert!(lake.path("b").exists());
    plan.run().await.unwrap();
    assert_eq!(lake.on_disk().await, strangers);
}

#[cfg(unix)]
#[tokio::test]
async fn no_file_outside_the_folder_goes() {
    let lake = Lake::empty();
    let absolute = format!("{}2/f", lake.root.replace(' ', "%20"));
    lake.write_commit(0, &defined(&[add(&absolute), add("../a%20table2/f"), add("link/f")]));
    lake.write_file("../a table2/f", "shared");
    std::os::unix::fs::symlink(lake.path("../a table2"), lake.path("link")).unwrap();
    purge(&lake).await.unwrap();
    assert_eq!(lake.on_disk().await, ["link"]);
    assert!(lake.path("link/f").exists());
}

#[tokio::test]
async fn a_damaged_table_can_be_purged() {
    let lake = Lake::with(&[]).await;
    for name in ["a", "b", "c"] {
        lake.insert(name, 0).await;
    }
    lake.truncate(&commit_name(2), 9);
    purge(&lake.other()).await.unwrap();
    assert_eq!(lake.on_disk().await, ["b"]);
}

#[tokio::test]
async fn a_table_that_we_cannot_write_is_not_purged() {
    let lake = Lake::foreign(&[]);
    let features = json!(["deletionVectors", "v2Checkpoint", "novelty"]);
    lake.write_commit(1, &[with(protocol(), "writerFeatures", features)]);
    assert_error(&purge(&lake).await.unwrap_err(), ErrorKind::Unsupported, "novelty");
    assert_eq!(lake.on_disk().await.len(), 2);
}
