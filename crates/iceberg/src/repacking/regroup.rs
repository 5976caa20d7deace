//! Listing the same files in as few manifests as they fill, in order of their partitions.

use std::sync::Arc;

use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Error, ManifestOrder, PartitionSpec, Regrouping, Result, Storage, Value};

use super::CONCURRENT_REQUESTS;
use crate::context::Context;
use crate::manifest::{
    Entry, Manifest, ManifestFile, ManifestList, NewManifest, encode_manifests, read_manifests,
};
use crate::metadata::StoredSnapshot;
use crate::properties::CommitSettings;

/// A written manifest. Its entries inherit no number, so any snapshot may list it.
pub(crate) struct Regrouped {
    pub file: ManifestFile,
    pub awaits_row_ids: bool,
}

/// Indexes of partition fields.
struct Order(Vec<usize>);

pub(super) async fn write(
    list: &ManifestList,
    order: &ManifestOrder,
    storage: &dyn Storage,
    context: &Arc<Context>,
) -> Result<Option<Regrouping>> {
    let spec_id = order.spec_id.unwrap_or(context.metadata.default_spec_id);
    let no_spec = |_| Error::invalid(format!("{} has no partition spec {spec_id}", context.name));
    let order = Order::of(order.sort_by.as_deref(), context.spec(spec_id).map_err(no_spec)?)?;
    let settings = CommitSettings::of(&context.metadata)?;

    let (mut replaced, mut new) = (Vec::new(), Vec::new());
    for holds_deletes in [false, true] {
        let mut old = list.iter().rev().cloned().collect_vec();
        old.retain(|it| it.spec_id == spec_id && it.holds_deletes == holds_deletes);
        let manifests = read_manifests(&old, context).await?;
        // Every commit leaves out those without a live file.
        let (old, manifests): (Vec<_>, Vec<_>) =
            old.into_iter().zip(manifests).filter(|(_, it)| it.live().next().is_some()).unzip();
        let mut entries =
            manifests.iter().flat_map(|it| it.live()).map(Entry::carried).collect_vec();
        entries.sort_by_cached_key(|entry| (order.key(entry), entry.file.data.sequence_number));
        let model = ManifestFile::new(spec_id, holds_deletes, &StoredSnapshot::default());
        let encoded = encode_manifests(entries, model, settings.manifest_bytes, context).await?;
        if encoded.len() != old.len() || order.has_overlaps(&manifests) {
            replaced.extend(old.iter().map(|it| it.path.clone()));
            new.extend(encoded);
        }
    }
    if replaced.is_empty() {
        return Ok(None);
    }

    let stem = format!("{}/{}", settings.metadata_folder, context.env.ids.uuid());
    for (number, manifest) in new.iter_mut().enumerate() {
        manifest.file.path = format!("{stem}-m{number}.avro");
    }
    let writes =
        new.iter().map(|it| storage.write(&it.file.path, it.content.clone())).collect_vec();
    let outcomes: Vec<_> = stream::iter(writes).buffered(CONCURRENT_REQUESTS).collect().await;
    outcomes.into_iter().collect::<Result<()>>()?;
    let regrouped = |NewManifest { file, entries, .. }| Regrouped {
        file,
        awaits_row_ids: entries.iter().any(Entry::awaits_row_ids),
    };
    let new = new.into_iter().map(regrouped).collect_vec();
    Ok(Some(Regrouping { replaced, added: new.len(), manifests: Arc::new(new) }))
}

impl Order {
    fn of(names: Option<&[String]>, spec: &PartitionSpec) -> Result<Self> {
        let Some(names) = names else { return Ok(Self((0..spec.fields.len()).collect())) };
        if names.is_empty() {
            return Err(Error::invalid("`sort_by` names no partition field"));
        }
        let known = || spec.fields.iter().map(|field| field.name.as_str());
        let index = |name: &String| {
            known().position(|it| it == name).ok_or_else(|| {
                Error::invalid(format!("the partition spec {} has no field `{name}`", spec.id))
                    .suggesting(name, known())
            })
        };
        names.iter().map(index).try_collect().map(Self)
    }

    fn key(&self, entry: &Entry) -> Vec<Option<Value>> {
        let values = &entry.file.data.partition.values;
        self.0.iter().map(|index| values.get(*index).cloned().flatten()).collect()
    }

    /// Whether some manifest has a partition that lies between two of another's.
    fn has_overlaps(&self, manifests: &[Arc<Manifest>]) -> bool {
        let range = |it: &Arc<Manifest>| it.live().map(|it| self.key(it)).minmax().into_option();
        let ranges = manifests.iter().filter_map(range).sorted();
        ranges.tuple_windows().any(|((_, end), (start, _))| start < end)
    }
}
