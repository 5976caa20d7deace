//! What metadata files, manifest lists, manifests and Puffin files say of a table's rows.

use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{Audit, DataFile, Mention, MentionKind, Result, Trace, file_name};

use crate::MetadataFile;
use crate::commit::puffin;
use crate::context::Context;
use crate::manifest::{Content, Entry, Loose, read_loose};
use crate::metadata::{StoredSnapshot, is_metadata_file};

/// How the keys of a summary start whose values are counts, or names of software.
const STANDARD_KEYS: [&str; 12] = [
    "operation",
    "added-",
    "deleted-",
    "removed-",
    "total-",
    "changed-",
    "manifests-",
    "engine-",
    "iceberg-version",
    "app-id",
    "spark.app.id",
    "rowmark.",
];

pub(super) async fn of(location: &str, context: &Arc<Context>) -> Result<Option<Trace>> {
    let mut trace = if is_metadata_file(location) {
        of_metadata(location, context).await?
    } else if location.ends_with(".puffin") {
        let file = |path| Arc::new(DataFile { path, ..DataFile::default() });
        let targets = puffin::referenced_files(location, &context.env).await?.into_iter();
        let mentions = targets.map(|path| Mention { file: file(path), kind: MentionKind::Name });
        Trace { mentions: mentions.collect(), ..Trace::default() }
    } else if location.ends_with(".avro") {
        match read_loose(location, context).await? {
            Some(Loose::List(parts)) => Trace { parts, ..Trace::default() },
            Some(Loose::Manifest(entries)) => {
                Trace { mentions: entries.iter().map(mention).collect(), ..Trace::default() }
            }
            None => return Ok(None),
        }
    } else {
        return Ok(None);
    };
    let is_this = |path: &String| file_name(path) == file_name(location);
    let snapshots = context.metadata.snapshots.iter();
    for snapshot in snapshots.filter(|snapshot| parts_of(snapshot).any(is_this)) {
        trace.versions.push(snapshot.snapshot_id);
        trace.texts.extend(free_texts(snapshot));
        trace.is_committed = true;
    }
    Ok(Some(trace))
}

async fn of_metadata(location: &str, context: &Context) -> Result<Trace> {
    let found = MetadataFile::read(location, &context.env).await?.metadata;
    let ours = &context.metadata;
    let mut line = ours.metadata_log.iter().map(|it| &it.metadata_file).chain([&ours.source]);
    Ok(Trace {
        parts: found.snapshots.iter().flat_map(|snapshot| parts_of(snapshot)).cloned().collect(),
        texts: found.snapshots.iter().flat_map(|it| free_texts(it)).unique().collect(),
        is_committed: line.any(|file| file_name(file) == file_name(location)),
        ..Trace::default()
    })
}

fn parts_of(snapshot: &StoredSnapshot) -> impl Iterator<Item = &String> {
    snapshot.manifest_list.iter().chain(snapshot.manifests.iter().flatten())
}

/// A key can hold a partition's values.
fn free_texts(snapshot: &StoredSnapshot) -> Vec<String> {
    let is_standard = |key: &str| STANDARD_KEYS.iter().any(|start| key.starts_with(start));
    let notes = snapshot.notes().filter(|(key, _)| !is_standard(key)).flat_map(<[_; 2]>::from);
    notes.chain(Audit::from_notes(snapshot.notes()).free_texts()).map(str::to_owned).collect()
}

fn mention(Entry { file, .. }: &Entry) -> Mention {
    let kind = match file.content {
        Content::Data => MentionKind::Rows,
        Content::EqualityDeletes => MentionKind::Keys(file.equality_ids.clone()),
        Content::PositionDeletes => MentionKind::Positions(file.sole_target().map(str::to_owned)),
    };
    Mention { file: file.data.clone(), kind }
}
