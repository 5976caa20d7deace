//! Row tracking: every file gets a range of row ids that no other has had.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Error, Result};
use serde::{Deserialize, Serialize};

use super::actions::FileActions;
use crate::action::{Add, Domain};
use crate::definition::Definition;
use crate::log::{CONCURRENT_READS, Log};
use crate::paths;
use crate::plan::rows_in_footer;
use crate::view::View;

const DOMAIN: &str = "delta.rowTracking";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mark {
    row_id_high_water_mark: i64,
}

/// Numbers the added files that have no ids, and returns the domain if its mark has risen.
pub(super) async fn assign(
    files: &mut FileActions,
    view: &View,
    version: i64,
    log: &Log,
) -> Result<Option<Domain>> {
    backfill(files, view);
    inherit(&mut files.adds, view, log)?;
    let counts = files.adds.iter_mut().map(|add| count_rows(add, log)).collect_vec();
    let counts: Vec<u64> = stream::iter(counts).buffered(CONCURRENT_READS).try_collect().await?;

    let recorded = recorded_mark(view, log)?;
    let exhausted = || Error::unsupported(format!("{} has run out of row ids", log.name));
    let last_id = |first: i64, rows| first.checked_sub(1)?.checked_add_unsigned(rows);
    let mut mark = recorded;
    // A restored file may be from before the table last forgot its mark.
    for (add, rows) in files.adds.iter().zip(&counts) {
        mark = mark.max(add.base_row_id.and_then(|first| last_id(first, *rows)).unwrap_or(mark));
    }
    for (add, rows) in files.adds.iter_mut().zip(counts) {
        add.default_row_commit_version.get_or_insert(version);
        if add.base_row_id.is_none() {
            let first = *add.base_row_id.insert(mark.checked_add(1).ok_or_else(exhausted)?);
            mark = last_id(first, rows).ok_or_else(exhausted)?;
        }
    }
    let configuration =
        serde_json::to_string(&Mark { row_id_high_water_mark: mark }).map_err(Error::internal)?;
    Ok((mark > recorded).then(|| Domain { domain: DOMAIN.into(), configuration, removed: false }))
}

fn recorded_mark(view: &View, log: &Log) -> Result<i64> {
    let Some(json) = view.base.as_ref().and_then(|base| base.domains.get(DOMAIN)) else {
        return Ok(-1);
    };
    let mark: Mark = serde_json::from_str(json)
        .map_err(|error| Error::corrupt(&format!("the domain {DOMAIN} of {}", log.name), error))?;
    Ok(mark.row_id_high_water_mark)
}

/// The commit that enables row tracking adds again every file that stays and has no ids.
fn backfill(files: &mut FileActions, view: &View) {
    let is_enabled = |definition: &Definition| definition.log_settings().preserves_row_ids;
    let enables = is_enabled(&view.definition) && !view.base_definition().is_some_and(is_enabled);
    let Some(base) = view.base.as_ref().filter(|_| enables) else { return };
    let leaving: HashSet<_> = files.removes.iter().map(|remove| &remove.path).collect();
    let staying =
        base.files.oldest_first().map(|it| &it.add).filter(|it| !leaving.contains(&it.path));
    let unnumbered =
        staying.filter(|add| add.base_row_id.is_none() || add.default_row_commit_version.is_none());
    files.adds.extend(unnumbered.map(|add| Add { data_change: false, ..Add::clone(add) }));
}

/// A file that is restored from before it had ids keeps those that it was given since.
fn inherit(adds: &mut [Add], view: &View, log: &Log) -> Result<()> {
    let Some(displaced) = view.displaced_files() else { return Ok(()) };
    let gone = displaced.tombstones();
    let gone = gone.map(|(location, it)| (location, it.base_row_id, it.default_row_commit_version));
    let live = displaced.iter();
    let live =
        live.map(|it| (&*it.location, it.add.base_row_id, it.add.default_row_commit_version));
    let given: HashMap<_, _> = gone
        .chain(live)
        .filter_map(|(location, first, version)| Some((location, (first?, version))))
        .collect();
    for add in adds.iter_mut().filter(|add| add.base_row_id.is_none()) {
        if let Some((first, version)) = given.get(location_of(add, log)?.as_str()) {
            (add.base_row_id, add.default_row_commit_version) = (Some(*first), *version);
        }
    }
    Ok(())
}

/// Records the count where the statistics lack it: other engines need it beside row ids.
async fn count_rows(add: &mut Add, log: &Log) -> Result<u64> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Counted {
        num_records: u64,
    }
    if let Some(Ok(Counted { num_records })) = add.stats.as_deref().map(serde_json::from_str) {
        return Ok(num_records);
    }
    let rows = rows_in_footer(&location_of(add, log)?, add.size, &log.env).await?;
    add.stats = Some(Definition::widen_stats(add.stats.as_deref(), rows));
    Ok(rows)
}

fn location_of(add: &Add, log: &Log) -> Result<String> {
    paths::resolve(&log.root, &add.path).map_err(Error::internal)
}
