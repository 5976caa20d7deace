//! How many rows of each data file a query sees. A row that several deletes kill counts once.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use rowmark_table::{FileContent, FileRecord, Filter, LiveFile, Result};

use super::Subject;
use super::columns::Output;
use crate::scan::{FileRows, count_dead_rows, dead_rows, with_equality_deletes};

pub(super) const VISIBLE_RECORD_COUNT: &str = "visible_record_count";

const CONCURRENT_READS: usize = 16;

/// By the path of the data file.
#[derive(Default)]
pub(super) struct VisibleRows(HashMap<String, u64>);

impl VisibleRows {
    /// Counts nothing for a query that does not ask, since it takes reading deletes.
    pub(super) async fn if_selected(subject: &Subject, output: &Output) -> Result<Self> {
        if !output.has(VISIBLE_RECORD_COUNT) {
            return Ok(Self::default());
        }
        let Subject { table, env, state, .. } = subject;
        let files = table.plan(&Filter::True).await?.files.into_iter();
        let (keyed, others): (Vec<_>, Vec<_>) =
            files.partition(|live| live.equality_deletes().next().is_some());
        let count = |live: &LiveFile, dead: u64| {
            (live.file.path.clone(), live.file.row_count.saturating_sub(dead))
        };

        let counts = stream::iter(others).map(|live| async move {
            count_dead_rows(env, &live).await.map(|dead| count(&live, dead))
        });
        let mut counts: HashMap<_, _> = counts.buffered(CONCURRENT_READS).try_collect().await?;

        let keyed = stream::iter(keyed).map(|file| async move {
            dead_rows(env, &file).await.map(|except| FileRows { file, except })
        });
        let keyed = keyed.buffered(CONCURRENT_READS).try_collect().await?;
        let keyed = with_equality_deletes(state, table, keyed).await?;
        counts.extend(keyed.iter().map(|rows| count(&rows.file, rows.except.len())));
        Ok(Self(counts))
    }

    /// `None` for a file of deletes.
    pub(super) fn of(&self, record: &FileRecord) -> Option<u64> {
        self.0.get(&record.file.path).copied().filter(|_| record.content == FileContent::Data)
    }
}
