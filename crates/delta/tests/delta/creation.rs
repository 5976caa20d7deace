//! A table's first commit.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rowmark_delta::{is_table, stage_table};

use crate::foreign::*;
use crate::support::*;

fn listed() -> (Lake, Arc<Name>) {
    let name = Arc::new(Name::default());
    (Lake { name: Some(name.clone()), ..Lake::empty() }, name)
}

/// `CREATE TABLE IF NOT EXISTS .. AS SELECT`. Returns whether it created the table.
async fn create_with_rows(lake: &Lake) -> bool {
    let statement = Statement(|storage: Arc<dyn Storage>| async move {
        let is_taken = lake.name.as_ref().is_some_and(|name| name.is_anothers.load(SeqCst));
        if is_taken || is_table(&lake.root, &lake.env).await? {
            return Ok(None);
        }
        let (definition, name) = (lake.definition(&[]), lake.registration());
        let draft = stage_table("t", &definition, NameCase::Ignore, name, &lake.env)?;
        let file = lake.data_file(draft.info(), "ours", 0);
        storage.write(&file.path, "rows".into()).await?;
        Ok(Some((draft, Reads::default(), Change { add: vec![file], ..Change::default() })))
    });
    !lake.run(&statement).await.unwrap().change.is_empty()
}

#[tokio::test]
async fn a_table_is_created_once_whatever_answer_is_lost() {
    for is_in_catalog in [false, true] {
        let lost_answers = [silence(), Attempt::Lost].map(|it| Mishap::After(nothing(), it));
        for mishap in lost_answers.into_iter().chain([Mishap::Dropped(nothing())]) {
            let lake = if is_in_catalog { listed().0 } else { Lake::empty() };
            lake.expect(mishap);
            assert!(create_with_rows(&lake).await);
            assert_eq!(lake.other().state().await, ["ours"]);
            assert_eq!(lake.action(0, "commitInfo")["operation"], "CREATE TABLE AS SELECT");
        }
    }
}

#[tokio::test]
async fn a_table_that_the_catalog_failed_to_list_is_listed_afterwards() {
    let (lake, name) = listed();
    name.fails_once.store(true, SeqCst);
    assert!(create_with_rows(&lake).await);
    assert!(name.is_ours.load(SeqCst));
}

#[tokio::test]
async fn a_table_that_loses_its_name_leaves_nothing() {
    let (lake, name) = listed();
    let take_name = Box::pin(async move { name.is_anothers.store(true, SeqCst) });
    lake.expect(Mishap::After(take_name, silence()));
    assert!(!create_with_rows(&lake).await);
    assert_eq!(lake.on_disk().await, [""; 0]);
}

#[tokio::test]
async fn a_table_that_loses_its_folder_leaves_the_winner_alone() {
    for is_cleaned_up in [false, true] {
        let lake = Lake::empty();
        lake.expect(Mishap::Before(lake.meanwhile(|other| async move {
            if is_cleaned_up {
                other.write_checkpoint(1, &[add("theirs")]);
            } else {
                other.write_commit(0, &defined(&[add("theirs")]));
            }
        })));
        assert!(!create_with_rows(&lake).await);
        assert_eq!(lake.state().await, ["theirs"]);
        assert_eq!(lake.on_disk().await.len(), 1);
    }
}
