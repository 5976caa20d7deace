//! Deleting the files of a table that is dropped.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Environment, Error, OwnFolder, Result, Storage, hadoop_checksum};

use crate::action::Actions;
use crate::checkpoint;
use crate::cleaning::files_of;
use crate::log::{CONCURRENT_READS, LAST_CHECKPOINT, Log, SIDECARS, is_damage, version_of};

/// A table's log, and the files within its folder that the log names.
#[derive(Debug)]
pub struct Purge {
    data: Vec<String>,
    log: Vec<String>,
    storage: Arc<dyn Storage>,
}

impl Purge {
    /// Deletes nothing yet. What a missing or damaged log entry named cannot be found, and stays.
    pub async fn plan(name: &str, location: &str, env: &Environment) -> Result<Self> {
        let log = Log::new(name, location, None, env);
        // A feature that we do not know may have files of its own, or share the table's.
        let id_if_ours = match log.head().await {
            Err(error) if is_damage(&error) => Ok(None),
            head => head.and_then(|head| {
                let properties = head.definition.metadata.properties();
                properties.check_allows_deleting_files(&format!("purge {name}"))?;
                head.definition.check_writable().map(|()| Some(head.definition.metadata.id.clone()))
            }),
        };
        let hint = "DROP TABLE without PURGE leaves the files";
        let id = id_if_ours.map_err(|error: Error| error.with_hint(hint))?;

        let mut named = named_files(&log).await?;
        named.extend(named.iter().map(|file| hadoop_checksum(file)).collect_vec());
        let mut purge = Self { data: Vec::new(), log: Vec::new(), storage: env.storage.clone() };
        if let Some(id) = id {
            purge.data = OwnFolder::at(name, &log.root, &id, env).all_files().await?;
        }
        let log_folder = format!("{}/", log.folder());
        // Only what a listing finds, so that neither `..` nor a link leads out of the folder.
        for file in env.storage.list(&log.root).await? {
            match file.strip_prefix(&log_folder) {
                Some(rest) if belongs_to_log(rest) => purge.log.push(file),
                None if named.contains(&file) => purge.data.push(file),
                _ => {}
            }
        }
        Ok(purge)
    }

    /// Reports the first file that could not be deleted. The log goes only once the data has, so
    /// that it still names whatever is left.
    pub async fn run(self) -> Result<()> {
        for files in [&self.data, &self.log] {
            self.storage.delete_many(files).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }
}

/// The data, vector and change feed files of every version that is still recorded.
async fn named_files(log: &Log) -> Result<HashSet<String>> {
    let listing = log.list(0).await?;
    let mut named = HashSet::new();
    let mut note = |read: Result<Actions>| match read {
        Err(error) if is_damage(&error) => Ok(()),
        read => read.map(|actions| {
            named.extend(files_of(&actions, &log.root).into_iter().flatten().map(|(it, _)| it));
        }),
    };
    let commits = listing.commits.iter().map(|(version, file)| (file, *version));
    let compactions = listing.compactions.iter().map(|it| (&it.file, it.last));
    let reads = commits.chain(compactions).map(|(it, version)| log.json_actions(&it.name, version));
    let mut reads = stream::iter(reads.collect_vec()).buffered(CONCURRENT_READS);
    while let Some(read) = reads.next().await {
        note(read)?;
    }
    for checkpoint in &listing.checkpoints {
        note(checkpoint::read(log, checkpoint).await)?;
    }
    Ok(named)
}

/// `path` is relative to the log's folder. Checksums and unfinished files are hidden.
fn belongs_to_log(path: &str) -> bool {
    let name = path.strip_prefix('.').unwrap_or(path);
    version_of(name).is_some()
        || name.starts_with(LAST_CHECKPOINT)
        || (path.starts_with('.') && path.ends_with(".tmp"))
        || path.split_once('/').is_some_and(|(folder, _)| folder == SIDECARS)
}
