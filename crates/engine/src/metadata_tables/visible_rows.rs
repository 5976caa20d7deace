//! How many rows of each data file a query sees. A row that several deletes kill counts once.

use std::collections::HashMap;

use rowmark_table::{FileContent, FileRecord, Result};

use super::Subject;
use super::columns::Output;
use crate::FileDebt;

pub(super) const VISIBLE_RECORD_COUNT: &str = "visible_record_count";

/// By the path of the data file.
#[derive(Default)]
pub(super) struct VisibleRows(HashMap<String, u64>);

impl VisibleRows {
    /// Counts nothing for a query that does not ask, since it takes reading deletes.
    pub(super) async fn if_selected(subject: &Subject, output: &Output) -> Result<Self> {
        if !output.has(VISIBLE_RECORD_COUNT) {
            return Ok(Self::default());
        }
        let count = |FileDebt { live, dead_rows }| {
            (live.file.path.clone(), live.file.row_count - dead_rows)
        };
        Ok(Self(
            FileDebt::all(&subject.table, &subject.state).await?.into_iter().map(count).collect(),
        ))
    }

    /// `None` for a file of deletes.
    pub(super) fn of(&self, record: &FileRecord) -> Option<u64> {
        self.0.get(&record.file.path).copied().filter(|_| record.content == FileContent::Data)
    }
}
