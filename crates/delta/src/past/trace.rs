//! What commits, checkpoints and checksums say of a table's rows.

use std::sync::Arc;

use rowmark_table::{
    Audit, DataFile, Error, ErrorKind, Mention, MentionKind, Result, Trace, file_name,
};
use serde::Deserialize;
use serde_json::Value;

use crate::action::{Actions, Add, FileAction, Strings};
use crate::definition::Definition;
use crate::history::notes_of;
use crate::log::{FOLDER, Log, SIDECARS, commit_name, version_of};
use crate::{checkpoint, paths};

/// The parameters of a commit that hold no part of a statement.
const STANDARD_PARAMETERS: [&str; 5] = ["mode", "partitionBy", "zOrderBy", "clusterBy", "status"];

/// A line of a commit, for what reading the table passes over.
#[derive(Deserialize)]
struct Line {
    remove: Option<Described>,
}

/// A version's checksum, which Spark makes list the files of a small table.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checksum {
    all_files: Option<Vec<Described>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Described {
    path: String,
    partition_values: Option<Strings>,
    stats: Option<String>,
    base_row_id: Option<i64>,
}

pub(super) async fn of(
    location: &str,
    definition: &Definition,
    log: &Log,
) -> Result<Option<Trace>> {
    let Some((_, name)) = location.rsplit_once(&format!("/{FOLDER}/")) else { return Ok(None) };
    match read(location, name, definition, log).await {
        // What a writer left half done. Any other file may be one that the table depends on.
        Err(error) if error.kind() == ErrorKind::Corrupt && version_of(name).is_none() => Ok(None),
        trace => trace,
    }
}

async fn read(
    location: &str,
    name: &str,
    definition: &Definition,
    log: &Log,
) -> Result<Option<Trace>> {
    let (mut trace, mut files) = (Trace::default(), Vec::new());
    let version = version_of(name);
    let actions = if name.ends_with(".parquet") {
        checkpoint::read_file(log, name.to_owned(), 0).await?
    } else if name.ends_with(".crc") && version.is_some() {
        let content = log.env.storage.read(location).await?;
        let checksum = serde_json::from_slice::<Checksum>(&content);
        files.extend(
            checksum.map_err(|it| Error::corrupt(location, it))?.all_files.unwrap_or_default(),
        );
        Actions::default()
    } else if name.ends_with(".json") || name.ends_with(".tmp") {
        let content = log.env.storage.read(location).await?;
        if content.starts_with(b"PAR1") {
            checkpoint::decode_file(log, location, content, 0).await?
        } else {
            let lines = serde_json::Deserializer::from_slice(&content).into_iter::<Line>();
            files.extend(lines.map_while(Result::ok).filter_map(|line| line.remove));
            Actions::parse(&content, location, 0)?
        }
    } else {
        return Ok(None);
    };

    trace.is_committed = version.is_some();
    if let Some(version) = version {
        let is_start = async || {
            let listing = log.list(0).await?;
            Ok::<_, Error>(
                !listing.commits.contains_key(&0) && listing.oldest_readable() == version,
            )
        };
        if name == commit_name(version) || name.contains(".checkpoint.") && is_start().await? {
            trace.versions.push(version);
        }
    }
    let sidecar = |path: &String| log.location_of(&format!("{SIDECARS}/{}", file_name(path)));
    trace.parts = actions.sidecar_paths.iter().map(sidecar).collect();
    let info = actions.info.and_then(|info| serde_json::from_str(info.get()).ok());
    trace.texts = free_texts(&info.unwrap_or_default());

    let mut mention = |file: Described, kind| {
        let path =
            paths::resolve(&log.root, &file.path).map_err(|it| Error::corrupt(location, it))?;
        // One from before the table was replaced may not fit it.
        let partition = file.partition_values.filter(|it| definition.knows_partition(it));
        let partition = partition.and_then(|it| definition.read_partition(&it).ok());
        let (rows, metrics) = file.stats.map(|it| definition.read_stats(&it)).unwrap_or_default();
        let file = DataFile {
            path,
            row_count: rows.unwrap_or(u64::MAX),
            partition: partition.unwrap_or_default(),
            metrics,
            first_row_id: file.base_row_id,
            ..DataFile::default()
        };
        trace.mentions.push(Mention { file: Arc::new(file), kind });
        Ok::<_, Error>(())
    };
    for file in files.into_iter().chain(actions.feed.into_iter().map(|it| Add::from(it).into())) {
        mention(file, MentionKind::Rows)?;
    }
    for action in actions.files {
        match action {
            FileAction::Add(add) => mention(add.into(), MentionKind::Rows)?,
            FileAction::Remove(remove) => {
                let (path, partition_values) = (remove.path, remove.partition_values);
                let file = Described { path, partition_values, stats: None, base_row_id: None };
                mention(file, MentionKind::Name)?;
            }
        }
    }
    Ok(Some(trace))
}

fn free_texts(info: &Value) -> Vec<String> {
    let parameters = info["operationParameters"].as_object().into_iter().flatten();
    let parameters = parameters.filter(|(name, _)| !STANDARD_PARAMETERS.contains(&name.as_str()));
    let values = parameters.map(|(_, value)| value).chain([&info["userMetadata"]]);
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let audit = Audit::from_notes(notes_of(info));
    let values = values.filter(|value| !value.is_null());
    values.map(text).chain(audit.free_texts().map(str::to_owned)).collect()
}

impl From<Add> for Described {
    fn from(add: Add) -> Self {
        let Add { path, partition_values, stats, base_row_id, .. } = add;
        Self { path, partition_values: Some(partition_values), stats, base_row_id }
    }
}
