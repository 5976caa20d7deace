//! Checkpoints: the whole state at one version, in place of the commits that led to it.

mod decode;
mod encode;
mod file_rows;
mod schema;

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{AsOf, Attempt, Error, Result, Storage, file_name, hadoop_checksum};
use serde_json::json;

use crate::action::{Actions, FileAction};
use crate::log::{CONCURRENT_READS, Checkpoint, LAST_CHECKPOINT, Log, SIDECARS, trim};
use crate::paths;
use crate::state::State;

/// The actions of all of a checkpoint's parts and sidecars.
pub(crate) async fn read(log: &Log, checkpoint: &Checkpoint) -> Result<Actions> {
    let (mut all, sidecars) = read_parts(log, checkpoint).await?;
    read_into(&mut all, log, sidecars).await?;

    // Tombstones go first: one can never cancel an add of the same checkpoint.
    all.files.sort_by_cached_key(|action| matches!(action, FileAction::Add(_)));
    match fault_of(&all, checkpoint) {
        Some(fault) => Err(Error::corrupt(&all.source, fault)),
        None => Ok(all),
    }
}

/// Their names within the log's folder.
pub(crate) async fn sidecars(log: &Log, checkpoint: &Checkpoint) -> Result<Vec<String>> {
    Ok(read_parts(log, checkpoint).await?.1)
}

pub(crate) fn is_due(state: &State) -> bool {
    let interval = state.definition.log_settings().checkpoint_interval;
    state.version > 0 && (state.version as u64).is_multiple_of(interval)
}

/// Checkpoints the head, and then deletes the part of the log that has expired.
pub(crate) async fn write(log: &Log, head: &Arc<State>, storage: &dyn Storage) -> Result<()> {
    publish(log, head, storage, true).await?;
    if let Err(error) = trim::delete_expired(log, head, storage).await {
        tracing::warn!("left expired files in the log of {}: {error}", log.name);
    }
    Ok(())
}

/// Writes a checkpoint of `version` unless there is one, and checks that it can be read.
pub(crate) async fn ensure(log: &Arc<Log>, head: &Arc<State>, version: i64) -> Result<()> {
    let mut listing = log.list(version).await?;
    if listing.checkpoints.iter().all(|checkpoint| checkpoint.version != version) {
        let state = match version == head.version {
            true => head.clone(),
            false => Arc::new(log.state_at(&AsOf::Version(version)).await?.forgetting_as(head)),
        };
        state.definition.check_writable()?;
        publish(log, &state, log.env.storage.as_ref(), listing.checkpoints.is_empty()).await?;
        listing = log.list(version).await?;
    }
    let written = listing.checkpoints.iter().rfind(|checkpoint| checkpoint.version == version);
    let missing = || Error::unavailable(format!("the new checkpoint of {} is missing", log.name));
    read(log, written.ok_or_else(missing)?).await.map(drop)
}

/// Writes one file under the classic name, which is atomic and which every reader finds.
async fn publish(
    log: &Log,
    state: &Arc<State>,
    storage: &dyn Storage,
    is_newest: bool,
) -> Result<()> {
    let (now, encoded) = (log.env.clock.now_ms(), state.clone());
    let (content, actions) = log.env.workers.run(move || encode::encode(&encoded, now)).await?;
    let hint = json!({
        "version": state.version,
        "size": actions,
        "sizeInBytes": content.len(),
        "numOfAddFiles": state.files.iter().len(),
    });
    let location = log.location_of(&format!("{:020}.checkpoint.parquet", state.version));
    match storage.publish(&location, content).await? {
        Attempt::Committed if is_newest => {}
        Attempt::Committed | Attempt::Lost => return Ok(()),
        Attempt::Unknown(error) => return Err(error),
    }
    let location = log.location_of(LAST_CHECKPOINT);
    // Spark would check the new hint against its checksum of the old one, and fail.
    storage.delete(&hadoop_checksum(&location)).await?;
    storage.replace(&location, format!("{hint}\n").into()).await
}

/// The actions without those of the sidecars, and the names of the sidecars.
async fn read_parts(log: &Log, checkpoint: &Checkpoint) -> Result<(Actions, Vec<String>)> {
    let names = checkpoint.parts.iter().map(|part| part.name.clone()).collect_vec();
    let first = names.first().map_or("", String::as_str);
    let mut all = Actions::new(&log.location_of(first), checkpoint.version);
    read_into(&mut all, log, names).await?;

    // Sidecars lie in the table's own folder, wherever that was when they were written.
    let sidecars = all.sidecar_paths.iter().map(|it| paths::resolve(SIDECARS, file_name(it)));
    let sidecars = sidecars.try_collect().map_err(|fault| Error::corrupt(&all.source, fault))?;
    Ok((all, sidecars))
}

async fn read_into(all: &mut Actions, log: &Log, names: Vec<String>) -> Result<()> {
    let version = all.version;
    let reads = stream::iter(names).map(|name| read_file(log, name, version));
    let mut reads = reads.buffered(CONCURRENT_READS);
    while let Some(part) = reads.try_next().await? {
        all.protocol = part.protocol.or(all.protocol.take());
        all.metadata = part.metadata.or(all.metadata.take());
        all.checkpoint = part.checkpoint.or(all.checkpoint.take());
        all.domains.extend(part.domains);
        all.progress.extend(part.progress);
        all.sidecar_paths.extend(part.sidecar_paths);
        all.files.extend(part.files);
    }
    Ok(())
}

pub(crate) async fn read_file(log: &Log, name: String, version: i64) -> Result<Actions> {
    if name.ends_with(".json") {
        return log.json_actions(&name, version).await;
    }
    let location = log.location_of(&name);
    let content = log.read_needed(&location).await?;
    decode_file(log, &location, content, version).await
}

pub(crate) async fn decode_file(
    log: &Log,
    location: &str,
    content: Bytes,
    version: i64,
) -> Result<Actions> {
    let actions = Actions::new(location, version);
    log.env.workers.decode(location, move || decode::decode(content, actions)).await
}

/// Why the actions cannot be the whole of `checkpoint`.
fn fault_of(all: &Actions, checkpoint: &Checkpoint) -> Option<String> {
    if all.protocol.is_none() || all.metadata.is_none() {
        return Some("it lacks the table's protocol or metadata".into());
    }
    let Some(described) = &all.checkpoint else {
        return checkpoint.has_unique_name.then(|| "it has no checkpointMetadata action".into());
    };
    if described.version != checkpoint.version {
        return Some(format!("it holds version {}", described.version));
    }
    let recorded: usize = described.tags.get("numOfAddFiles")?.as_ref()?.parse().ok()?;
    let held = all.files.iter().filter(|action| matches!(action, FileAction::Add(_))).count();
    (held != recorded).then(|| format!("it has {held} data files, not {recorded} as recorded"))
}
