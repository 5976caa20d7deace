//! Reading manifest lists and manifests, through the cache.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use rowmark_table::{Error, Result};

use super::{Counts, Entry, Manifest, ManifestFile, Status, entry, list, refuse_encrypted};
use crate::avro::Container;
use crate::context::Context;
use crate::locations::Whereabouts;
use crate::metadata::StoredSnapshot;

const CONCURRENT_READS: usize = 16;

/// Roughly the room that a manifest list's entry takes in memory.
const LIST_ENTRY_BYTES: usize = 512;

pub(crate) type ManifestList = Vec<Arc<ManifestFile>>;

/// The manifests of a snapshot, as a rule the newest first. A table without a snapshot has none.
pub(crate) async fn manifests_of(
    snapshot: Option<&Arc<StoredSnapshot>>,
    context: &Arc<Context>,
) -> Result<Arc<ManifestList>> {
    let Some(snapshot) = snapshot else { return Ok(Arc::default()) };
    let (table, id) = (&context.name, snapshot.snapshot_id);
    refuse_encrypted(snapshot.key_id.as_deref().map(str::as_bytes), table)?;
    match (&snapshot.manifest_list, &snapshot.manifests) {
        (Some(recorded), _) => read_list(recorded, snapshot, context).await,
        (None, Some(paths)) => {
            let mut manifests = Vec::new();
            for path in paths {
                manifests.push(Arc::new(describe(path, id, context).await?));
            }
            Ok(Arc::new(manifests))
        }
        (None, None) => Err(Error::corrupt(table, format!("snapshot {id} has no manifest list"))),
    }
}

async fn read_list(
    recorded: &str,
    snapshot: &StoredSnapshot,
    context: &Context,
) -> Result<Arc<ManifestList>> {
    let env = &context.env;
    let path = locate(recorded, &context.metadata.source, context)?;
    let read = async {
        let content = fetch(&path, &context.metadata.source, context).await;
        let content = content.map_err(|error| context.whereabouts.explain(error))?;
        let container = Container::open(content, &path, env).await?;
        let name = path.as_str().into();
        let list = container.read(|manifest| list::read(manifest, &name).map(Arc::new));
        let list = list.map_err(|fault| Error::corrupt(&path, fault))?;
        // A file that is cut right after its header is still valid Avro.
        if list.is_empty() && snapshot.counter("total-data-files").is_some_and(|files| files > 0) {
            return Err(Error::corrupt(&path, "it is empty, but its snapshot has data files"));
        }
        let size = list.len() * LIST_ENTRY_BYTES;
        Ok((list, size))
    };
    env.cache.get_or_load(&path, read).await
}

fn locate(recorded: &str, named_in: &str, context: &Context) -> Result<String> {
    context.whereabouts.locate(recorded).map_err(|error| blame(error, named_in))
}

async fn fetch(path: &str, named_in: &str, context: &Context) -> Result<Bytes> {
    context.env.storage.read(path).await.map_err(|error| blame(error, named_in))
}

/// When a file is out of reach, the fault may as well lie with the file that names it.
fn blame(error: Error, named_in: &str) -> Error {
    error.context(format!("cannot read a file that {named_in} names"))
}

pub(super) fn remember_list(path: &str, list: Arc<ManifestList>, context: &Context) {
    let size = list.len() * LIST_ENTRY_BYTES;
    context.env.cache.put(path, list, size);
}

/// What a manifest list would say about a manifest, for a snapshot that has no list.
async fn describe(recorded: &str, snapshot_id: i64, context: &Context) -> Result<ManifestFile> {
    let named_in = context.metadata.source.as_str();
    let path = locate(recorded, named_in, context)?;
    let content = fetch(&path, named_in, context).await?;
    let length = content.len() as u64;
    let container = Container::open(content, &path, &context.env).await?;
    let spec_id = container.property("partition-spec-id").map_or(Ok(0), str::parse);
    Ok(ManifestFile {
        path: recorded.to_owned(),
        named_in: named_in.into(),
        length,
        spec_id: spec_id
            .map_err(|_| Error::corrupt(&path, "its partition-spec-id is no number"))?,
        added_snapshot_id: snapshot_id,
        ..ManifestFile::default()
    })
}

/// An Avro file that was found by itself.
pub(crate) enum Loose {
    /// The paths of its manifests.
    List(Vec<String>),
    /// Nothing that the entries would inherit is filled in.
    Manifest(Vec<Entry>),
}

/// `None` if the file is neither a manifest nor a list of them.
pub(crate) async fn read_loose(location: &str, context: &Arc<Context>) -> Result<Option<Loose>> {
    let content = context.env.storage.read(location).await?;
    let container = Container::open(content, location, &context.env).await?;
    let (schema, name) = (container.property("avro.schema").unwrap_or_default(), location.into());
    if schema.contains("\"manifest_path\"") {
        let paths = container.read(|manifest| list::read(manifest, &name).map(|it| it.path));
        return Ok(Some(Loose::List(paths.map_err(|fault| Error::corrupt(location, fault))?)));
    }
    if !schema.contains("\"data_file\"") {
        return Ok(None);
    }
    let spec_id = container.property("partition-spec-id").and_then(|id| id.parse().ok());
    let (context, workers) = (context.clone(), context.env.workers);
    let read = move || {
        let as_one_of = |holds_deletes| {
            let spec_id = spec_id.unwrap_or_default();
            let file = ManifestFile { spec_id, holds_deletes, ..ManifestFile::default() };
            decode(&container, &name, &file, &context)
        };
        // Some writers label a manifest of deletes as one of data.
        as_one_of(false).or_else(|error| as_one_of(true).map_err(|_| error))
    };
    Ok(Some(Loose::Manifest(workers.run(read).await?.entries)))
}

/// Reads several manifests at once, and returns them in the order given.
pub(crate) async fn read_manifests(
    files: &[Arc<ManifestFile>],
    context: &Arc<Context>,
) -> Result<Vec<Arc<Manifest>>> {
    let reads: Vec<_> = files.iter().map(|file| read_manifest(file, context)).collect();
    stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
}

pub(crate) async fn read_manifest(
    file: &Arc<ManifestFile>,
    context: &Arc<Context>,
) -> Result<Arc<Manifest>> {
    let env = &context.env;
    let read = async {
        let path = locate(&file.path, &file.named_in, context)?;
        refuse_encrypted(file.key_metadata.as_deref(), &path)?;
        let content = fetch(&path, &file.named_in, context).await?;
        let container = Container::open(content, &path, env).await?;
        let (file, context) = (file.clone(), context.clone());
        let manifest = env.workers.run(move || decode(&container, &path, &file, &context)).await?;
        let size = manifest.size_in_memory();
        Ok((manifest, size))
    };
    env.cache.get_or_load(&cache_key(file, context), read).await
}

fn decode(
    container: &Container,
    path: &str,
    file: &ManifestFile,
    context: &Context,
) -> Result<Manifest> {
    let spec = context.spec(file.spec_id)?;
    let entries = container.read(|record| entry::read(record, file, spec, context));
    let mut entries = entries.map_err(|fault| Error::corrupt(path, fault))?;
    // A file that is cut between two blocks is still valid Avro.
    let found = Counts::of(&entries).live_files();
    if let Some(listed) = file.counts.map(|it| it.live_files()).filter(|listed| *listed > found) {
        return Err(Error::corrupt(path, format!("it lists {found} files instead of {listed}")));
    }
    if matches!(context.whereabouts, Whereabouts::Moved { .. }) {
        for entry in entries.iter_mut().filter(|entry| entry.status != Status::Deleted) {
            let file = Arc::make_mut(&mut entry.file);
            let path = locate(&file.data.path, path, context)?;
            file.former_path =
                Some(std::mem::replace(&mut Arc::make_mut(&mut file.data).path, path));
        }
    }
    Ok(with_row_ids(entries, file))
}

/// Hands the manifest's range of row ids to the live files that have none.
fn with_row_ids(mut entries: Vec<Entry>, file: &ManifestFile) -> Manifest {
    if let Some(mut next) = file.first_row_id {
        for entry in entries.iter_mut().filter(|entry| entry.awaits_row_ids()) {
            let data = Arc::make_mut(&mut Arc::make_mut(&mut entry.file).data);
            data.first_row_id = Some(next);
            next = next.saturating_add_unsigned(data.row_count);
        }
    }
    Manifest { entries }
}

pub(super) fn remember_manifest(file: &ManifestFile, entries: Vec<Entry>, context: &Context) {
    let manifest = with_row_ids(entries, file);
    let size = manifest.size_in_memory();
    context.env.cache.put(&cache_key(file, context), Arc::new(manifest), size);
}

fn cache_key(file: &ManifestFile, context: &Context) -> String {
    let ManifestFile { path, sequence_number, added_snapshot_id, first_row_id, .. } = file;
    let fingerprint = context.fingerprint;
    format!("{fingerprint} {sequence_number} {added_snapshot_id} {first_row_id:?} {path}")
}
