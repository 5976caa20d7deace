//! The metadata tables. As in Spark, a past state is described with the table's present columns.

mod chronicle;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    Chronicle, FileRecord, FileSelection, Inspection, ManifestRecord, MetadataShape, MetadataTable,
    Result, SnapshotSpan,
};

use crate::context::Context;
use crate::manifest::{ManifestList, manifests_of, read_manifests};
use crate::snapshot::IcebergSnapshot;

const CONCURRENT_LISTS: usize = 16;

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
