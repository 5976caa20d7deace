//! Finding the files that a scan has to read.

use std::num::NonZero;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use rowmark_table::{
    DataFile, Environment, Error, Filter, LiveFile, Match, Result, ScanPlan, limits,
};

use crate::definition::Definition;
use crate::log::{CONCURRENT_READS, Log};
use crate::state::{Entry, Files};

/// How many files one thread prunes at a time.
const FILES_PER_TASK: usize = 4096;

pub(crate) async fn plan(
    files: &Files,
    filter: &Filter,
    definition: &Arc<Definition>,
    log: &Arc<Log>,
) -> Result<ScanPlan> {
    let shares: Vec<Vec<_>> =
        files.iter().cloned().chunks(FILES_PER_TASK).into_iter().map(Vec::from_iter).collect();
    let threads = match shares.len() {
        0 | 1 => 1,
        _ => std::thread::available_parallelism().map_or(1, NonZero::get),
    };
    let tasks = shares.into_iter().map(|share| {
        let (filter, definition, log) = (filter.clone(), definition.clone(), log.clone());
        log.env.workers.run(move || prune(&share, &filter, &definition, &log.root))
    });
    let mut kept: Vec<_> = stream::iter(tasks.collect_vec()).buffered(threads).try_concat().await?;
    kept.sort_unstable_by_key(|(age, _)| *age);
    let mut kept = kept.into_iter().map(|(_, live)| live).collect_vec();

    let uncounted = kept.iter_mut().filter(|live| live.file.row_count == Entry::UNCOUNTED);
    let counts = uncounted.map(|live| count(&mut live.file, &log.env)).collect_vec();
    let had_uncounted = !counts.is_empty();
    stream::iter(counts).buffered(CONCURRENT_READS).try_collect::<()>().await?;
    if had_uncounted {
        kept.retain(|live| filter.test(live.file.as_ref()) != Match::None);
    }
    Ok(ScanPlan { files_pruned: (files.iter().len() - kept.len()) as u64, files: kept })
}

fn prune(
    entries: &[Arc<Entry>],
    filter: &Filter,
    definition: &Definition,
    root: &str,
) -> Result<Vec<((i64, u64), LiveFile)>> {
    let mut kept = Vec::new();
    for entry in entries {
        let Some(file) = entry.matching(filter, definition)? else { continue };
        let dead = entry.add.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality);
        if dead > file.row_count {
            let fault = format!("{dead} of its {} rows are deleted", file.row_count);
            return Err(Error::corrupt(&format!("the log's entry for {}", file.path), fault));
        }
        kept.push((entry.age(), LiveFile { file: file.clone(), deletes: entry.deletes(root)? }));
    }
    Ok(kept)
}

async fn count(file: &mut Arc<DataFile>, env: &Environment) -> Result<()> {
    let rows = rows_in_footer(&file.path, file.size, env).await?;
    Arc::make_mut(file).row_count = rows;
    Ok(())
}

struct RowCount(u64);

pub(crate) async fn rows_in_footer(location: &str, size: u64, env: &Environment) -> Result<u64> {
    let read_before = async |end: u64, length: usize| {
        let start = end.checked_sub(length as u64);
        let range = start.ok_or_else(|| Error::corrupt(location, "it is too short"))?..end;
        Ok::<_, Error>(env.storage.read_ranges(location, &[range]).await?.concat())
    };
    let load = async {
        let tail = read_before(size, FOOTER_SIZE).await?;
        let tail = FooterTail::try_from(&tail[..]).map_err(|it| Error::corrupt(location, it))?;
        limits::PARQUET_FOOTER.check(tail.metadata_length() as u64, location)?;
        let footer = read_before(size - FOOTER_SIZE as u64, tail.metadata_length()).await?;
        let rows = env.workers.decode(location, move || {
            let metadata = ParquetMetaDataReader::decode_metadata(&footer)?;
            let mut groups = metadata.row_groups().iter();
            groups
                .try_fold(0, |total: u64, it| total.checked_add(it.num_rows().try_into().ok()?))
                .ok_or_else(|| "its row count is impossible".into())
        });
        Ok((RowCount(rows.await?), size_of::<RowCount>()))
    };
    Ok(env.cache.get_or_load(&format!("{size}@{location}"), load).await?.0)
}
