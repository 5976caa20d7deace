//! A process reads each commit once, but never mistakes one table for another.

use rowmark_table::Environment;

use crate::foreign::*;
use crate::support::*;

#[tokio::test]
async fn only_new_commits_are_read() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("a", 0).await;
    for id in 0..9 {
        lake.delete(&[id]).await;
    }
    lake.other().insert("b", 10).await;
    assert_eq!(lake.state().await, ["a-0,1,2,3,4,5,6,7,8", "b"]);
    let mut reads = lake.disk.reads.lock().unwrap().clone();
    reads.retain(|name| name != "_last_checkpoint" && name != "turn");
    assert_eq!(reads, [commit_name(11)]);
}

#[tokio::test]
async fn a_state_beyond_the_cache_takes_memory_for_work_or_is_forgotten() {
    let files: Vec<_> = (0..1500).map(|n| add(&format!("{n:0300}"))).collect();
    let lake = Lake::foreign(&files);
    for (megabytes, is_kept) in [(16, true), (1, false)] {
        let mut lake = lake.other();
        let Environment { cache, memory, .. } = Environment::with_memory_limit(megabytes << 20);
        (lake.env.cache, lake.env.memory) = (cache, memory);
        lake.head().await;
        lake.head().await;
        let reads = lake.disk.reads.lock().unwrap().clone();
        let replays = reads.iter().filter(|name| **name == commit_name(0)).count();
        assert_eq!((replays == 1, lake.env.memory.usage().reserved > 0), (is_kept, is_kept));
    }
}

#[tokio::test]
async fn a_table_that_is_created_again_is_read_again() {
    for commits in 1..=3 {
        let lake = Lake::with(&[]).await;
        lake.insert("old1", 0).await;
        lake.insert("old2", 0).await;
        lake.delete_table();
        let other = lake.other();
        other.create(&lake.definition(&[])).await.unwrap();
        let names: Vec<_> = (1..=commits).map(|it| format!("new{it}")).collect();
        for name in &names {
            other.insert(name, 0).await;
        }
        assert_eq!(lake.state().await, names);
        lake.delete_table();
        assert_error(&lake.failure().await, ErrorKind::NotFound, "no Delta table");
    }
}

#[tokio::test]
async fn a_log_that_was_cut_is_read_again() {
    let lake = Lake::foreign(&[add("a")]);
    lake.write_commit(1, &[add("b")]);
    assert_eq!(lake.state().await, ["a", "b"]);
    lake.delete_commits([1]);
    assert_eq!(lake.state().await, ["a"]);

    lake.write_checkpoint(5, &[add("z")]);
    assert_eq!(lake.state().await, ["z"]);
}

#[tokio::test]
async fn statistics_are_read_again_under_a_new_schema() {
    let stats =
        json!({ "numRecords": 1, "minValues": { "part": "p" }, "maxValues": { "part": "p" } });
    let lake = Lake::foreign(&[with(add("a"), "stats", stats.to_string().into())]);
    let part_has_bounds = async || {
        let id =
            lake.head().await.info().schema.fields.iter().find(|it| it.name == "part").unwrap().id;
        lake.files().await[0].file.metrics.get(&id).is_some_and(|it| it.lower.is_some())
    };
    assert!(part_has_bounds().await);
    let position = ColumnPosition::First;
    lake.alter(Alteration::MoveColumn { column: vec!["part".into()], position }).await.unwrap();
    assert!(part_has_bounds().await);
}
