//! Finding the files that a scan has to read.

use std::collections::HashSet;
use std::sync::Arc;

use rowmark_table::{DataFile, Filter, LiveFile, Match, Result, ScanPlan};

use crate::context::Context;
use crate::delete_index::DeleteIndex;
use crate::manifest::{ManifestFile, manifests_of, read_manifests};
use crate::metadata::StoredSnapshot;

pub(crate) async fn plan(
    snapshot: Option<&Arc<StoredSnapshot>>,
    filter: &Filter,
    context: &Arc<Context>,
) -> Result<ScanPlan> {
    let may_list = |it: &ManifestFile| Ok(it.ranges(context.spec(it.spec_id)?).may_match(filter));
    select(snapshot, may_list, |file| filter.test(file) != Match::None, context).await
}

/// Those of `files` that the tip has, with their deletes there.
pub(crate) async fn find(files: &[&LiveFile], context: &Arc<Context>) -> Result<Vec<LiveFile>> {
    let paths: HashSet<_> = files.iter().map(|live| &live.file.path).collect();
    let partitions: HashSet<_> = files.iter().map(|live| &live.file.partition).collect();
    let may_list = |manifest: &ManifestFile| {
        let spec = context.spec(manifest.spec_id)?;
        let ranges = manifest.ranges(spec);
        // An equality delete without a partition reaches the files of every spec.
        Ok(manifest.holds_deletes && spec.is_unpartitioned()
            || partitions.iter().any(|it| it.spec.id == spec.id && ranges.may_include(it)))
    };
    Ok(select(context.tip(), may_list, |file| paths.contains(&file.path), context).await?.files)
}

async fn select(
    snapshot: Option<&Arc<StoredSnapshot>>,
    may_list: impl Fn(&ManifestFile) -> Result<bool>,
    is_wanted: impl Fn(&DataFile) -> bool,
    context: &Arc<Context>,
) -> Result<ScanPlan> {
    let mut plan = ScanPlan::default();
    let (mut data, mut deletes) = (Vec::new(), Vec::new());
    let list = manifests_of(snapshot, context).await?;
    for manifest in list.iter().rev().filter(|manifest| manifest.may_have_live_files()) {
        let may_match = may_list(manifest)?;
        match (manifest.holds_deletes, manifest.counts) {
            (true, _) if may_match => deletes.push(manifest.clone()),
            (true, _) => {}
            (false, Some(counts)) if !may_match => {
                plan.files_pruned = plan.files_pruned.saturating_add(counts.live_files());
            }
            (false, _) => data.push(manifest.clone()),
        }
    }
    let (data, deletes) =
        futures::try_join!(read_manifests(&data, context), read_manifests(&deletes, context))?;

    let index = DeleteIndex::new(deletes.iter().flat_map(|manifest| manifest.live()), context);
    for entry in data.iter().flat_map(|manifest| manifest.live()) {
        let file = &entry.file;
        if !is_wanted(&file.data) {
            plan.files_pruned = plan.files_pruned.saturating_add(1);
        } else {
            file.check_readable()?;
            plan.files.push(LiveFile { file: file.data.clone(), deletes: index.deletes_of(file)? });
        }
    }
    plan.files.sort_by_key(|live| live.file.sequence_number);
    Ok(plan)
}
