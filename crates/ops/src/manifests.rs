//! Rewriting the metadata that lists a table's files.

use async_trait::async_trait;
use rowmark_engine::{Chore, Context, Engine, Upkeep};
use rowmark_sql::Name;
use rowmark_table::{Change, ManifestOrder, Operation, Proposal, Reads, Repack, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rewritten {
    pub replaced: usize,
    pub added: usize,
}

struct Regroup<'a>(&'a ManifestOrder);

pub async fn rewrite_manifests(
    engine: &Engine,
    table: &Name,
    order: &ManifestOrder,
    context: &Context,
) -> Result<Rewritten> {
    let committed = engine.maintain(table, &Regroup(order), context).await?;
    let done = committed.change.repack.regrouping.as_ref();
    Ok(done
        .map(|it| Rewritten { replaced: it.replaced.len(), added: it.added })
        .unwrap_or_default())
}

#[async_trait]
impl Chore for Regroup<'_> {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let (base, retry) = (upkeep.snapshot().clone(), upkeep.rules().retry.clone());
        let regrouping = base.regroup(self.0, upkeep.env().storage.as_ref()).await?;
        let repack = Repack { regrouping, ..Repack::default() };
        let change = Change { operation: Operation::RewriteManifests, repack, ..Change::default() };
        Ok(Some(Proposal { base, reads: Reads::default(), change, retry }))
    }
}
