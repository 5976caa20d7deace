//! Which snapshot a version, a reference or a time stands for.

use std::collections::HashMap;
use std::sync::Arc;

use rowmark_table::{AsOf, Error, Result, spell_time};

use crate::metadata::{MAIN_BRANCH, StoredSnapshot, TableMetadata};

pub(crate) fn canonical(at: &AsOf) -> AsOf {
    match at {
        AsOf::Reference(name) if name == MAIN_BRANCH => AsOf::Head,
        other => other.clone(),
    }
}

pub(super) fn find_snapshot<'a>(
    metadata: &'a TableMetadata,
    at: &AsOf,
    table: &str,
) -> Result<Option<&'a Arc<StoredSnapshot>>> {
    let id = match at {
        AsOf::Head => return Ok(metadata.current_snapshot()),
        AsOf::Reference(name) if name == MAIN_BRANCH => return Ok(metadata.current_snapshot()),
        AsOf::Version(id) => *id,
        AsOf::Reference(name) => {
            let missing = || {
                Error::not_found(format!("{table} has no branch or tag `{name}`"))
                    .suggesting(name, metadata.refs.keys().map(String::as_str))
            };
            metadata.refs.get(name).ok_or_else(missing)?.snapshot_id
        }
        AsOf::Time(time) => {
            let log = &metadata.snapshot_log;
            let entry = log.iter().rfind(|entry| entry.timestamp_ms <= *time).ok_or_else(|| {
                let error = format!("{table} has no snapshot at or before {}", spell_time(*time));
                log.first().into_iter().fold(Error::not_found(error), |error, first| {
                    error
                        .with_hint(format!("its oldest is from {}", spell_time(first.timestamp_ms)))
                })
            });
            entry?.snapshot_id
        }
    };
    let missing = || Error::not_found(format!("{table} has no snapshot with the id {id}"));
    metadata.snapshot_by_id(id).map(Some).ok_or_else(missing)
}

/// Goes by when the ancestors of `id` were made, and not by when they were current.
pub(super) fn ancestor_before(
    metadata: &TableMetadata,
    id: Option<i64>,
    time_ms: i64,
) -> Option<i64> {
    let times: HashMap<i64, i64> =
        metadata.snapshots.iter().map(|it| (it.snapshot_id, it.timestamp_ms)).collect();
    metadata.ancestors(id).find(|id| times.get(id).is_some_and(|time| *time < time_ms))
}
