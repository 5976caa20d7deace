//! Finding the files that a scan has to read.

use std::sync::Arc;

use rowmark_table::{Filter, LiveFile, Match, Result, ScanPlan};

use crate::context::Context;
use crate::delete_index::DeleteIndex;
use crate::manifest::{manifests_of, read_manifests};
use crate::metadata::StoredSnapshot;

pub(crate) async fn plan(
    snapshot: Option<&Arc<StoredSnapshot>>,
    filter: &Filter,
    context: &Arc<Context>,
) -> Result<ScanPlan> {
    let mut plan = ScanPlan::default();
    let (mut data, mut deletes) = (Vec::new(), Vec::new());
    let list = manifests_of(snapshot, context).await?;
    for manifest in list.iter().rev().filter(|manifest| manifest.may_have_live_files()) {
        let may_match = manifest.ranges(context.spec(manifest.spec_id)?).may_match(filter);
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
        if filter.test(file.data.as_ref()) == Match::None {
            plan.files_pruned = plan.files_pruned.saturating_add(1);
        } else {
            file.check_readable()?;
            plan.files.push(LiveFile { file: file.data.clone(), deletes: index.deletes_of(file)? });
        }
    }
    plan.files.sort_by_key(|live| live.file.sequence_number);
    Ok(plan)
}
