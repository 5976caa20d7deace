//! Finding the positions of the rows that equality deletes kill.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{Int32Type, Int64Type};
use datafusion::execution::SessionState;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use rowmark_spark::from_datafusion;
use rowmark_table::{Result, RowSet, ScanPlan};

use super::columns::{Column, ColumnKind};
use super::pinned::Pinned;
use super::provider::{FileRows, Provider};
use crate::remote::placed;

/// `rows`, each also without those that its file's equality deletes kill. Reads only their keys.
pub(crate) async fn with_equality_deletes(
    state: &SessionState,
    table: &Arc<Pinned>,
    mut rows: Vec<FileRows>,
) -> Result<Vec<FileRows>> {
    let is_affected = |rows: &FileRows| rows.file.equality_deletes().next().is_some();
    let affected: Vec<_> = rows.iter().filter(|it| is_affected(it)).cloned().collect();
    if affected.is_empty() {
        return Ok(rows);
    }
    let files =
        ScanPlan { files: affected.iter().map(|it| it.file.clone()).collect(), files_pruned: 0 };
    let addresses =
        vec![Column::new("file", ColumnKind::FileNumber), Column::new("pos", ColumnKind::Position)];
    let provider = Provider::only(table, Vec::new(), affected);
    let scan = placed(provider.scan_files(state, files, addresses, &[], None)?, state).await?;

    let mut alive = HashMap::<String, RowSet>::new();
    let mut batches = execute_stream(scan, state.task_ctx()).map_err(from_datafusion)?;
    while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
        let numbers = batch.column(0).as_primitive::<Int32Type>();
        let positions = batch.column(1).as_primitive::<Int64Type>().values();
        for range in arrow::compute::partition(&batch.columns()[..1])?.ranges() {
            let path = table.file(numbers.value(range.start))?.file.path.clone();
            let rows = positions[range].iter().map(|position| *position as u64).collect();
            alive.entry(path).or_default().unite(&rows);
        }
    }
    for rows in rows.iter_mut().filter(|it| is_affected(it)) {
        let file = &rows.file.file;
        rows.except =
            Arc::new(alive.remove(&file.path).unwrap_or_default().complement(file.row_count));
    }
    Ok(rows)
}
