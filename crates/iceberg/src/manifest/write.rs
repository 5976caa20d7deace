//! Encoding manifests and manifest lists. Nothing here touches storage.

use std::sync::Arc;

use bytes::Bytes;
use rowmark_table::{Error, PartitionSpec, Result};

use super::read::{ManifestList, remember_list, remember_manifest};
use super::{Entry, ManifestFile, entry, list};
use crate::avro::ContainerWriter;
use crate::context::Context;
use crate::metadata::StoredSnapshot;

/// To replace one vector is to write its whole manifest again.
const MAX_DELETES_PER_MANIFEST: usize = 1000;

/// A manifest that is yet to be written.
pub(crate) struct NewManifest {
    pub file: ManifestFile,
    pub entries: Vec<Entry>,
    pub content: Bytes,
}

/// A manifest list that is yet to be written.
pub(crate) struct NewList {
    pub path: String,
    manifests: Arc<ManifestList>,
    pub content: Bytes,
}

/// Divides `entries` among manifests of about `target_bytes`. They are like `model`, and their
/// paths are for the caller to give.
pub(crate) async fn encode_manifests(
    entries: Vec<Entry>,
    model: ManifestFile,
    target_bytes: usize,
    context: &Context,
) -> Result<Vec<NewManifest>> {
    let version = context.format_version();
    let spec = context.spec(model.spec_id)?.clone();
    let header = header(&spec, model.holds_deletes, context)?;
    let writer = ContainerWriter::new(entry::schema(version, &spec)?, header, &context.env).await?;
    let encode = move || {
        let parts = match model.holds_deletes {
            true => entries.len().div_ceil(MAX_DELETES_PER_MANIFEST).max(1),
            false => 1,
        };
        let mut manifests = Vec::new();
        for mut rest in entries.chunks(entries.len().div_ceil(parts).max(1)) {
            let mut records = rest.iter().map(|it| entry::write(it, version, &spec)).peekable();
            while !rest.is_empty() {
                let (content, count) = writer.write(&mut records, target_bytes)?;
                let (entries, later) = rest.split_at(count);
                rest = later;
                let file = ManifestFile { length: content.len() as u64, ..model.clone() };
                let file = file.describing(entries, &spec);
                manifests.push(NewManifest { file, entries: entries.to_vec(), content });
            }
        }
        Ok(manifests)
    };
    context.env.workers.run(encode).await
}

fn header(
    spec: &PartitionSpec,
    holds_deletes: bool,
    context: &Context,
) -> Result<Vec<(&'static str, String)>> {
    // Readers bind the spec to this schema, so it has to have columns that were dropped since.
    let schema = context
        .schemas()
        .find(|it| spec.fields.iter().all(|field| it.columns.field(field.source_id).is_some()))
        .unwrap_or(&context.schema);
    let fields = context.metadata.spec_by_id(spec.id).map(|spec| &spec.fields);
    let mut header = vec![
        ("schema", schema.to_json()),
        ("schema-id", schema.id.to_string()),
        ("partition-spec", serde_json::to_string(&fields).map_err(Error::internal)?),
        ("partition-spec-id", spec.id.to_string()),
        ("format-version", context.format_version().to_string()),
    ];
    if context.format_version() >= 2 {
        header.push(("content", if holds_deletes { "deletes" } else { "data" }.into()));
    }
    Ok(header)
}

/// Every manifest must have its counts.
pub(crate) async fn encode_list(
    path: String,
    manifests: ManifestList,
    snapshot: &StoredSnapshot,
    context: &Context,
) -> Result<NewList> {
    let version = context.format_version();
    let parent = snapshot.parent_snapshot_id.map_or("null".into(), |id| id.to_string());
    let mut header = vec![
        ("snapshot-id", snapshot.snapshot_id.to_string()),
        ("parent-snapshot-id", parent),
        ("format-version", version.to_string()),
    ];
    header.extend(snapshot.sequence_number.map(|it| ("sequence-number", it.to_string())));
    header.extend(snapshot.first_row_id.map(|it| ("first-row-id", it.to_string())));
    let writer = ContainerWriter::new(list::schema(version), header, &context.env).await?;
    let records = manifests.iter().map(|manifest| {
        let counts =
            manifest.counts.ok_or_else(|| Error::internal("a manifest was not counted"))?;
        Ok(list::write(manifest, counts, version))
    });
    let (content, _) = writer.write(&mut records.peekable(), usize::MAX)?;
    Ok(NewList { path, manifests: Arc::new(manifests), content })
}

impl ManifestFile {
    /// Whether it has under half of what [`encode_manifests`] puts into one.
    pub fn is_small(&self, target_bytes: usize) -> bool {
        let files = self.counts.map_or(0, |counts| counts.live_files());
        self.length < target_bytes as u64 / 2
            && !(self.holds_deletes && files >= MAX_DELETES_PER_MANIFEST as u64 / 2)
    }
}

impl NewManifest {
    /// Saves the next statement from reading back what was just written.
    pub fn remember(self, context: &Context) {
        remember_manifest(&self.file, self.entries, context);
    }
}

impl NewList {
    pub fn remember(self, context: &Context) {
        remember_list(&self.path, self.manifests, context);
    }
}
