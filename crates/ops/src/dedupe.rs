//! Keeping one row of each key.

use async_trait::async_trait;
use rowmark_engine::{Chore, Context, Engine, Upkeep};
use rowmark_sql::Name;
use rowmark_table::{Committed, Proposal, Result};

#[derive(Clone, Debug)]
pub struct Dedupe {
    pub key: Vec<String>,
    /// The column whose greatest value decides. Otherwise the row stays that was written last.
    pub keep_latest: Option<String>,
}

/// It marks rows, whatever the table's write mode.
pub async fn dedupe(
    engine: &Engine,
    table: &Name,
    dedupe: &Dedupe,
    context: &Context,
) -> Result<Committed> {
    engine.maintain(table, dedupe, context).await
}

#[async_trait]
impl Chore for Dedupe {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let (schema, case) = (&upkeep.snapshot().info().schema, upkeep.case());
        let key = schema.key_columns(&self.key, case)?;
        let latest =
            self.keep_latest.as_ref().map(|name| schema.key_columns(&[name], case)).transpose()?;
        upkeep.mark_duplicates(&key, latest.and_then(|it| it.first().copied())).await.map(Some)
    }
}
