//! Going back to an earlier snapshot.

use rowmark_table::*;
use serde_json::json;

use crate::support::*;

async fn version(lake: &Lake) -> AsOf {
    AsOf::Version(lake.info().await.version.unwrap())
}

async fn restore(lake: &Lake, to: &AsOf) -> Result<Committed> {
    let to = to.clone();
    lake.run(move |lake| {
        let to = to.clone();
        async move {
            let change = Change { operation: Operation::Restore, ..Change::default() };
            Ok(proposal(lake.head().await.restore(&to).await?, Reads::default(), change))
        }
    })
    .await
}

async fn operations(lake: &Lake) -> Vec<String> {
    let history = lake.head().await.history(None).await.unwrap();
    history.into_iter().map(|record| record.operation.unwrap_or_default()).collect()
}

#[tokio::test]
async fn the_rows_come_back_and_no_number_is_used_twice() {
    let lake = Lake::new(3).await;
    lake.append("a", 0..8, &[]).await;
    lake.mark("a", &[1]).await;
    let (earlier, id) = (version(&lake).await, lake.snapshot()["snapshot-id"].clone());
    lake.mark("a", &[2]).await;
    lake.append("b", 8..16, &[]).await;
    lake.edit_metadata(|it| it["refs"]["main"]["min-snapshots-to-keep"] = 5.into());
    let before = lake.metadata();

    let draft = lake.head().await.restore(&earlier).await.unwrap();
    assert_eq!(names(&draft.plan(&Filter::True).await.unwrap().files), ["a"]);
    assert_eq!((draft.unproven(), draft.notices()), (vec![], vec![]));
    restore(&lake, &earlier).await.unwrap();

    let after = lake.metadata();
    assert_eq!((lake.names().await, lake.dead("a").await), (dotted("a"), vec![1]));
    assert_eq!(after["current-snapshot-id"], id);
    assert_eq!(
        after["refs"]["main"],
        json!({ "snapshot-id": id, "type": "branch", "min-snapshots-to-keep": 5 })
    );
    for key in ["snapshots", "last-sequence-number", "next-row-id"] {
        assert_eq!(after[key], before[key], "{key}");
    }
    let time = after["snapshot-log"][4]["timestamp-ms"].as_i64().unwrap();
    assert_eq!(lake.at(AsOf::Time(time)).await.unwrap().info().version, id.as_i64());
    assert_ne!(lake.at(AsOf::Time(time - 1)).await.unwrap().info().version, id.as_i64());

    lake.append("c", 0..8, &[]).await;
    let file = lake.live("c").await.file;
    assert_eq!((file.sequence_number, file.first_row_id), (5, Some(16)));
    assert_eq!(lake.snapshot()["parent-snapshot-id"], id);
    assert_eq!(lake.snapshot()["summary"]["total-records"], "16");
}

#[tokio::test]
async fn the_history_shows_a_restore_even_after_its_first_entry_has_expired() {
    let lake = Lake::new(2).await;
    let insert = async |name| {
        let edit = Edit::default().add(lake.file(name, 0..8, &[]).await);
        lake.change(edit.counted(Operation::Insert, <_>::default(), <_>::default())).await.unwrap();
        version(&lake).await
    };
    let (first, second) = (insert("a").await, insert("b").await);
    restore(&lake, &first).await.unwrap();
    assert_eq!(operations(&lake).await, ["RESTORE", "WRITE", "WRITE"]);
    lake.edit_metadata(|it| drop(it["snapshot-log"].as_array_mut().unwrap().remove(0)));
    assert_eq!(operations(&lake).await, ["RESTORE", "WRITE"]);

    restore(&lake, &second).await.unwrap();
    assert_eq!(operations(&lake).await, ["RESTORE", "RESTORE", "WRITE"]);
    assert_eq!(lake.names().await, ["a", "b"]);
}

#[tokio::test]
async fn the_columns_stay_and_the_rows_have_to_fit_them() {
    let lake = Lake::new(2).await;
    lake.append("a", 0..8, &[]).await;
    let earlier = version(&lake).await;
    let required = Alteration::SetNotNull { column: dotted("region") };
    lake.alter([widen("id", Type::Long), required]).await.unwrap();
    lake.append("b", 0..8, &[]).await;

    let draft = lake.head().await.restore(&earlier).await.unwrap();
    assert_eq!(draft.info().schema, lake.info().await.schema);
    assert_eq!(conditions(draft.as_ref()), ["`region` IS NOT NULL"]);
    assert!(draft.notices()[0].contains("keeps its present columns"));

    lake.replace(with_columns(2, vec![column("id", Type::String)])).await.unwrap();
    let words = "`id` was int, and is now string";
    assert_fails(restore(&lake, &earlier).await, ErrorKind::InvalidInput, words);
}

#[tokio::test]
async fn what_is_gone_is_not_restored() {
    let lake = Lake::new(2).await;
    assert_fails(
        restore(&lake, &AsOf::Reference("main".into())).await,
        ErrorKind::NotFound,
        "no snapshot",
    );
    lake.append("a", 0..8, &[]).await;
    let earlier = version(&lake).await;
    let manifest = lake.manifest_list()[0]["manifest_path"].as_str().unwrap().to_owned();
    lake.change(Edit::default().remove("a")).await.unwrap();
    std::fs::remove_file(on_disk(&manifest)).unwrap();

    let before = lake.metadata_location();
    assert_fails(restore(&lake.cold(), &earlier).await, ErrorKind::NotFound, &manifest);
    assert_fails(restore(&lake, &AsOf::Version(5)).await, ErrorKind::NotFound, "the id 5");
    assert_eq!(lake.metadata_location(), before);
}

#[tokio::test]
async fn a_restore_commits_once_and_a_write_that_it_overtakes_runs_again() {
    let lake = Lake::new(3).await;
    lake.append("a", 0..8, &[]).await;
    let earlier = version(&lake).await;
    lake.mark("a", &[1]).await;

    let other = lake.cold();
    lake.expect(Mishap::Before(Box::pin(async move {
        other.expect(Mishap::After(Box::pin(async {}), silence()));
        restore(&other, &earlier).await.unwrap();
    })));
    lake.mark("a", &[2]).await;
    assert_eq!(lake.dead("a").await, [2]);
    assert_eq!(operations(&lake).await.iter().filter(|it| *it == "RESTORE").count(), 1);
}
