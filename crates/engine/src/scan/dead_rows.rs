//! The rows of a file that its deletion vector or position deletes kill.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Int64Type;
use itertools::Itertools;
use rowmark_table::{ArrowFlavor, Delete, Environment, Error, LiveFile, Result, RowSet, limits};

use super::naming::Naming;
use super::position_file::address_fields;
use super::projection::OpenFile;

/// One position delete file: the rows that it kills, by the path of their data file.
struct PositionDeletes(HashMap<String, Arc<RowSet>>);

/// Equality deletes are not included: finding their rows takes a scan.
pub(crate) async fn dead_rows(env: &Environment, live: &LiveFile) -> Result<Arc<RowSet>> {
    let mut dead = Arc::<RowSet>::default();
    for delete in &live.deletes {
        let rows = match delete {
            Delete::Vector { path, offset, length, cardinality } => {
                let rows = load_vector(env, path, *offset, *length).await?;
                if rows.len() != *cardinality {
                    let held = rows.len();
                    let fault =
                        format!("a deletion vector has {held} rows, not {cardinality} as recorded");
                    return Err(Error::corrupt(path, fault));
                }
                rows
            }
            Delete::Inline(rows) => rows.clone(),
            Delete::Positions { path, size, target } => {
                let deletes = load_positions(env, path, *size).await?;
                deletes.0.get(target).cloned().unwrap_or_default()
            }
            Delete::Equality(_) => continue,
        };
        if dead.is_empty() {
            dead = rows;
        } else if !rows.is_empty() {
            Arc::make_mut(&mut dead).unite(&rows);
        }
    }
    Ok(dead)
}

/// The size of [`dead_rows`], from metadata alone where that is exact.
pub(crate) async fn count_dead_rows(env: &Environment, live: &LiveFile) -> Result<u64> {
    match live.deletes.as_slice() {
        [Delete::Vector { cardinality, .. }] => Ok(*cardinality),
        _ => Ok(dead_rows(env, live).await?.count_in(0..live.file.row_count)),
    }
}

async fn load_vector(
    env: &Environment,
    path: &str,
    offset: u64,
    length: u64,
) -> Result<Arc<RowSet>> {
    let load = async {
        limits::VECTOR.check(length, path)?;
        let range = offset..offset.saturating_add(length);
        let bytes = env.storage.read_ranges(path, &[range]).await?.concat();
        let rows = RowSet::decode(&bytes, path)?;
        let size = rows.size_in_memory();
        Ok((rows, size))
    };
    env.cache.get_or_load(&format!("{offset}+{length}@{path}"), load).await
}

async fn load_positions(env: &Environment, path: &str, size: u64) -> Result<Arc<PositionDeletes>> {
    let load = async {
        let fields = address_fields();
        let naming = Naming::by_name(&fields);
        let file = OpenFile::open_deletes(env, path, size, &naming).await?;
        let mut by_file = HashMap::<String, RowSet>::new();
        file.read_whole(env, &fields, &ArrowFlavor::File, |columns| {
            let (paths, positions) =
                (columns[0].as_string_view(), columns[1].as_primitive::<Int64Type>());
            if paths.null_count() + positions.null_count() > 0
                || positions.values().iter().any(|p| *p < 0)
            {
                return Err(Error::corrupt(
                    path,
                    "it has a NULL path, or a NULL or negative position",
                ));
            }
            for run in arrow::compute::partition(&columns[..1])?.ranges() {
                let rows = by_file.entry(paths.value(run.start).to_owned()).or_default();
                for position in &positions.values()[run] {
                    rows.insert(*position as u64);
                }
            }
            Ok(())
        })
        .await?;
        let mut footer =
            file.footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let recorded = footer
            .find(|entry| entry.key == RowSet::CHECKSUM_KEY)
            .and_then(|entry| entry.value.clone());
        let in_order = by_file.iter().sorted_by_key(|(path, _)| *path);
        if recorded.is_some_and(|it| !in_order.map(|(_, rows)| rows.checksum()).eq(it.split(','))) {
            return Err(Error::corrupt(path, "its positions fail their checksum"));
        }
        let size = by_file.iter().map(|(path, rows)| path.len() + rows.size_in_memory()).sum();
        let shared = by_file.into_iter().map(|(path, rows)| (path, Arc::new(rows)));
        Ok((PositionDeletes(shared.collect()), size))
    };
    env.cache.get_or_load(path, load).await
}
