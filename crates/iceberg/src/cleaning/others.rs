//! Other tables that keep their metadata in this table's folder.

use std::collections::HashSet;
use std::sync::Arc;

use rowmark_table::{Result, file_name};

use super::reach::Reach;
use crate::MetadataFile;
use crate::context::Context;
use crate::metadata::{TableMetadata, is_metadata_file};
use crate::purge::unless_damaged;

/// The metadata files among `listed` that are another table's, and all that they reach.
pub(super) async fn files(listed: &[String], context: &Arc<Context>) -> Result<Vec<String>> {
    let ours = &context.metadata;
    let logged = ours.metadata_log.iter().map(|entry| &entry.metadata_file);
    let line: HashSet<&str> = logged.chain([&ours.source]).map(|it| file_name(it)).collect();

    let (mut files, mut reach) = (Vec::new(), Reach::lenient());
    for location in listed {
        if !is_metadata_file(location) || line.contains(file_name(location)) {
            continue;
        }
        let read = MetadataFile::read(location, &context.env).await;
        let Some(metadata) = unless_damaged(read)?.map(|file| file.metadata) else { continue };
        if has_other_id(&metadata, ours) || has_forked(&metadata, ours, &line) {
            files.push(location.clone());
            files.extend(metadata.metadata_log.iter().map(|entry| entry.metadata_file.clone()));
            reach.add_all(&Context::current(context.origin(), metadata)?).await?;
        }
    }
    files.extend(reach.into_files().into_iter().map(|file| file.location));
    Ok(files)
}

fn has_other_id(found: &TableMetadata, ours: &TableMetadata) -> bool {
    found.table_uuid.is_some() && found.table_uuid != ours.table_uuid
}

/// Whether the table has gone on in another catalog. A commit that failed also leaves a file outside
/// our `line`, but nothing is built on it, and it never gets a name like `v7.metadata.json`.
fn has_forked(found: &TableMetadata, ours: &TableMetadata, line: &HashSet<&str>) -> bool {
    let since_ms = ours.metadata_log.first().map_or(ours.last_updated_ms, |it| it.timestamp_ms);
    let follows_stranger = found.metadata_log.last().is_some_and(|base| {
        base.timestamp_ms > since_ms && !line.contains(file_name(&base.metadata_file))
    });
    follows_stranger
        || (file_name(&found.source).starts_with('v') && found.last_updated_ms > since_ms)
}
