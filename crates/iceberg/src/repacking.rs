//! Rewriting deletes and metadata, and no data.

mod regroup;
mod survey;
mod targets;
mod usage;

use async_trait::async_trait;
use rowmark_table::{
    DeleteFamily, DeleteSurvey, Filter, ManifestOrder, Regrouping, Repacking, Result, Storage,
};

pub(crate) use regroup::Regrouped;
use targets::{Targets, targets_of};
pub(crate) use usage::Usage;

use crate::manifest::manifests_of;
use crate::snapshot::IcebergSnapshot;

const CONCURRENT_REQUESTS: usize = 16;

#[async_trait]
impl Repacking for IcebergSnapshot {
    async fn survey_deletes(&self, family: DeleteFamily, filter: &Filter) -> Result<DeleteSurvey> {
        let list = manifests_of(self.snapshot.as_ref(), &self.context).await?;
        survey::of(&list, family, filter, &self.context).await
    }

    async fn regroup(
        &self,
        order: &ManifestOrder,
        storage: &dyn Storage,
    ) -> Result<Option<Regrouping>> {
        let list = manifests_of(self.snapshot.as_ref(), &self.context).await?;
        regroup::write(&list, order, storage, &self.context).await
    }
}
