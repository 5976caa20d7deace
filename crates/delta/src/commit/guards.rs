//! What no commit may do, whatever the statement behind it believed.

use std::collections::HashSet;

use rowmark_table::{Change, Error, Marks, Result};

use crate::ENABLE_VECTORS;
use crate::log::Log;
use crate::view::View;

pub(super) fn check(change: &Change, view: &View, log: &Log) -> Result<()> {
    let name = &log.name;
    let removes_rows = change.touched().next().is_some() && !change.operation.only_moves()
        || view.displaced_files().is_some_and(|it| it.not_in(&view.files).next().is_some());
    if removes_rows && view.base_definition().is_some_and(|it| it.log_settings().append_only) {
        return Err(Error::invalid(format!(
            "{name} is append-only (delta.appendOnly = true): its rows cannot be deleted or changed"
        ))
        .with_hint("set the table property 'delta.appendOnly' = 'false' first"));
    }
    if change.has_marks() && !view.definition.log_settings().writes_vectors {
        return Err(Error::invalid(format!(
            "cannot write deletion vectors to {name}: its {ENABLE_VECTORS} is not true"
        )));
    }
    check_touched(change, view, log)?;
    change.all_marks().try_for_each(check_marks)
}

/// Each file has to be in the table as the statement read it, or a remove would miss its add.
fn check_touched(change: &Change, view: &View, log: &Log) -> Result<()> {
    let mut seen = HashSet::new();
    for live in change.touched() {
        let path = &live.file.path;
        let entry = view.files.get(path).filter(|_| view.displaced_files().is_none());
        let deletes = entry.map(|entry| entry.deletes(&log.root)).transpose()?;
        if deletes.as_ref() != Some(&live.deletes) || !seen.insert(path) {
            return Err(Error::internal(format!("a change to {path} does not fit the table")));
        }
    }
    Ok(())
}

fn check_marks(Marks { file: live, all_dead, .. }: &Marks) -> Result<()> {
    let (path, rows) = (&live.file.path, live.file.row_count);
    if all_dead.count_in(0..rows) != all_dead.len() {
        return Err(Error::corrupt(path, format!("a row beyond its {rows} rows is deleted")));
    }
    Ok(())
}
