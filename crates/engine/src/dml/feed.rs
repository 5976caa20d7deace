//! The change feed: a copy of each row that a statement inserts, deletes or changes.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::lit;
use rowmark_table::{ChangeFeed, FileLayout, LiveFile, Marks, Result, RowSet};

use super::copy::copy_rows;
use super::marks::Touched;
use super::target::Target;
use crate::changes::Kind;
use crate::run::Run;
use crate::scan::{FileRows, dead_rows};
use crate::write::{FileSpec, Written};

pub(super) const INSERT: &str = Kind::Insert.words()[0];
pub(super) const AFTER_UPDATE: &str = Kind::AfterUpdate.words()[0];
const BEFORE_UPDATE: &str = Kind::BeforeUpdate.words()[0];
const DELETE: &str = Kind::Delete.words()[0];

pub(super) fn file_spec(
    run: &Run<'_>,
    target: &Target,
    feed: &ChangeFeed,
) -> Result<Arc<FileSpec>> {
    let layout = FileLayout { folder: feed.folder.clone(), ..target.rules.layout.clone() };
    let progress = run.context.progress.clone();
    FileSpec::new(target.info(), vec![feed.kind.clone()], layout, &run.env, progress)
}

/// Copies the rows that die: those of `marks`, among them the `updated` ones, and all that are
/// alive in the `dropped` files.
pub(super) async fn copy_old_rows(
    run: &Run<'_>,
    target: &Target,
    marks: &[Marks],
    updated: Touched,
    dropped: &[LiveFile],
    files: &Arc<FileSpec>,
) -> Result<Written> {
    let mut updated_in = HashMap::new();
    for (number, rows) in updated.into_dead(false)? {
        updated_in.insert(target.table.file(number)?.file.path.clone(), rows);
    }
    let (mut before_update, mut deleted) = (Vec::new(), Vec::new());
    for Marks { file, newly_dead, .. } in marks {
        let only = |rows: &RowSet| {
            let except = || Arc::new(rows.complement(file.file.row_count));
            (!rows.is_empty()).then(|| FileRows { file: file.clone(), except: except() })
        };
        let updated = updated_in.remove(&file.file.path).unwrap_or_default();
        before_update.extend(only(&updated));
        deleted.extend(only(&newly_dead.without(&updated)));
    }
    for file in dropped {
        deleted.push(FileRows { file: file.clone(), except: dead_rows(&run.env, file).await? });
    }

    let mut written = Written::default();
    for (kind, rows) in [(BEFORE_UPDATE, before_update), (DELETE, deleted)] {
        if !rows.is_empty() {
            let kind = lit(ScalarValue::Utf8View(Some(kind.to_owned())));
            written
                .extend(copy_rows(run, target, rows, Vec::new(), Some(kind), files).await?.written);
        }
    }
    Ok(written)
}
