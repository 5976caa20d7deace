//! The vectors that one commit added. Of its actions, only what that takes is decoded.

use std::borrow::Cow;
use std::collections::HashMap;

use rowmark_table::{Error, Marking, Result};
use serde::Deserialize;

use crate::action::unreadable;
use crate::log::Log;
use crate::paths;

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    add: Option<File<'a>>,
    #[serde(borrow)]
    remove: Option<File<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    #[serde(borrow)]
    path: Cow<'a, str>,
    data_change: Option<bool>,
    deletion_vector: Option<Vector>,
}

#[derive(Clone, Copy, Deserialize)]
struct Vector {
    cardinality: u64,
}

pub(super) async fn of(version: i64, log: &Log) -> Result<Vec<Marking>> {
    let (source, root) = (log.commit_location(version), log.root.clone());
    // It may have expired since it was listed.
    let Some(content) = log.commit_content(version).await? else { return Ok(Vec::new()) };
    log.env.workers.run(move || parse(&content, &source, &root)).await
}

fn parse(json: &[u8], source: &str, root: &str) -> Result<Vec<Marking>> {
    let (mut added, mut replaced) = (Vec::new(), HashMap::new());
    for line in serde_json::Deserializer::from_slice(json).into_iter() {
        let Line { add, remove } = line.map_err(|error| unreadable(source, &error))?;
        added.extend(add.and_then(|file| Some((file.deletion_vector?.cardinality, file))));
        replaced.extend(remove.and_then(|it| Some((it.path, it.deletion_vector?.cardinality))));
    }
    let marking = |(rows, file): (u64, File<'_>)| {
        let (before, changes_rows) = (replaced.get(&*file.path), file.data_change == Some(true));
        Ok(Marking {
            path: paths::resolve(root, &file.path).map_err(|it| Error::corrupt(source, it))?,
            rows: if changes_rows { rows.saturating_sub(*before.unwrap_or(&0)) } else { 0 },
            is_first: changes_rows && before.is_none(),
        })
    };
    added.into_iter().map(marking).collect()
}
