//! Rewriting deletes and metadata, and no data.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    Delete, DeleteFamily, DeleteId, DeleteSurvey, Error, Filter, ManifestOrder, Match, Regrouping,
    Repacking, Result, Snapshot, Storage, StoredDelete,
};

use crate::log::CONCURRENT_READS;
use crate::snapshot::DeltaSnapshot;
use crate::vector::HEADER_BYTES;

#[async_trait]
impl Repacking for DeltaSnapshot {
    async fn survey_deletes(&self, family: DeleteFamily, filter: &Filter) -> Result<DeleteSurvey> {
        let mut survey = DeleteSurvey { writes_vectors: true, ..DeleteSurvey::default() };
        if family == DeleteFamily::Equality {
            return Ok(survey);
        }
        let mut live_bytes = HashMap::<String, u64>::new();
        for live in self.plan(&Filter::True).await?.files {
            let [Delete::Vector { path, offset, length, .. }] = &live.deletes[..] else { continue };
            *live_bytes.entry(path.clone()).or_default() += length;
            if filter.test(&live.file.partition) != Match::None {
                survey.deletes.push(StoredDelete {
                    id: DeleteId { path: path.clone(), offset: Some(*offset) },
                    bytes: *length,
                    sequence_number: live.file.sequence_number,
                    partition: live.file.partition.clone(),
                    users: vec![survey.files.len()],
                    has_other_users: false,
                    is_wasteful: false,
                });
                survey.files.push(live);
            }
        }

        let paths = survey.deletes.iter().map(|it| it.id.path.clone()).unique().collect_vec();
        let reads = paths.iter().map(|path| self.log.env.storage.size(path)).collect_vec();
        let sizes: Vec<u64> = stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
        let sizes = BTreeMap::from_iter(paths.into_iter().zip(sizes));
        for delete in &mut survey.deletes {
            let path = &delete.id.path;
            delete.is_wasteful = 2 * live_bytes[path] < sizes[path].saturating_sub(HEADER_BYTES);
        }
        Ok(survey)
    }

    /// Checkpoints do for the log what this does for manifests, unasked.
    async fn regroup(&self, order: &ManifestOrder, _: &dyn Storage) -> Result<Option<Regrouping>> {
        if *order == ManifestOrder::default() {
            return Ok(None);
        }
        let name = &self.log.name;
        Err(Error::unsupported(format!("{name} is a Delta table, and has no manifests to order")))
    }
}
