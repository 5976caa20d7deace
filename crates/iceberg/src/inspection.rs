//! The metadata tables. As in Spark, a past state is described with the table's present columns.

mod chronicle;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    Chronicle, FileRecord, FileSelection, Inspection, ManifestRecord, MetadataLoad, MetadataShape,
    MetadataTable, Result, SnapshotSpan,
};

use crate::context::Context;
use crate::manifest::{ManifestList, manifests_of, read_manifests};
use crate::properties::CommitSettings;
use crate::snapshot::IcebergSnapshot;

const CONCURRENT_LISTS: usize = 16;
const SMALL_MANIFEST_BYTES: u64 = 256 << 10;

#[async_trait]
impl Inspection for IcebergSnapshot {
    fn metadata_shape(&self, _: MetadataTable) -> Result<MetadataShape> {
        let context = self.present_context()?;
        let specs = context.metadata.partition_specs.iter();
        Ok(MetadataShape {
            schema: context.schema.columns.clone(),
            specs: specs.map(|spec| context.spec(spec.spec_id).cloned()).try_collect()?,
            may_have_vectors: context.format_version() >= 3,
        })
    }

    async fn metadata_load(&self) -> Result<MetadataLoad> {
        let context = &self.context;
        let list = manifests_of(self.snapshot.as_ref(), context).await?;
        let target = CommitSettings::of(&context.metadata).map(|it| it.manifest_bytes as u64);
        let small_bytes = SMALL_MANIFEST_BYTES.min(target.unwrap_or(u64::MAX) / 2);
        let small = list.iter().filter(|it| {
            it.spec_id == self.info.partition_spec.id
                && it.is_small(small_bytes as usize * 2)
                && it.length < small_bytes
        });
        // Those of data and those of deletes cannot be merged with each other.
        let small_manifests =
            small.counts_by(|it| it.holds_deletes).into_values().max().unwrap_or(0) as u64;
        let demands = [
            (context.format_version() >= 3, "Iceberg's format version 3"),
            (
                list.iter().any(|it| it.holds_deletes && it.may_have_live_files()),
                "row-level deletes",
            ),
        ];
        Ok(MetadataLoad {
            versions: context.metadata.snapshots.len() as u64,
            manifests: Some(list.len() as u64),
            small_manifests,
            commits_since_checkpoint: None,
            demands: demands
                .into_iter()
                .filter(|(is_made, _)| *is_made)
                .map(|(_, demand)| demand.into())
                .collect(),
        })
    }

    async fn chronicle(&self) -> Result<Chronicle> {
        Ok(chronicle::of(&self.context.metadata))
    }

    async fn manifest_records(&self, span: SnapshotSpan) -> Result<Vec<ManifestRecord>> {
        let context = self.present_context()?;
        let mut records = Vec::new();
        for (snapshot_id, list) in self.manifest_lists(span, &context).await? {
            for manifest in list.iter() {
                records.push(manifest.record(snapshot_id, context.spec(manifest.spec_id)?));
            }
        }
        Ok(records)
    }

    async fn file_records(&self, wanted: FileSelection) -> Result<Vec<FileRecord>> {
        let context = self.present_context()?;
        let lists = self.manifest_lists(wanted.span, &context).await?;
        let files = lists.iter().flat_map(|(_, list)| list.iter());
        let files = files.filter(|it| if it.holds_deletes { wanted.deletes } else { wanted.data });
        let files = files.unique_by(|it| it.path.as_str()).cloned().collect_vec();
        let manifests = read_manifests(&files, &context).await?;

        let times: HashMap<i64, i64> =
            context.metadata.snapshots.iter().map(|it| (it.snapshot_id, it.timestamp_ms)).collect();
        let entries = manifests.iter().flat_map(|manifest| &manifest.entries);
        Ok(entries.map(|entry| entry.record(times.get(&entry.snapshot_id).copied())).collect())
    }
}

impl IcebergSnapshot {
    fn present_context(&self) -> Result<Arc<Context>> {
        Context::current(self.context.origin(), self.context.metadata.clone())
    }

    /// Each with the id of its snapshot.
    async fn manifest_lists(
        &self,
        span: SnapshotSpan,
        context: &Arc<Context>,
    ) -> Result<Vec<(i64, Arc<ManifestList>)>> {
        let snapshots = match span {
            SnapshotSpan::This => self.snapshot.as_slice(),
            SnapshotSpan::All => &context.metadata.snapshots,
        };
        let reads = snapshots.iter().map(|it| manifests_of(Some(it), context)).collect_vec();
        let lists: Vec<_> = stream::iter(reads).buffered(CONCURRENT_LISTS).try_collect().await?;
        Ok(snapshots.iter().map(|it| it.snapshot_id).zip(lists).collect())
    }
}
