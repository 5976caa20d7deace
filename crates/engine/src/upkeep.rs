//! Maintenance: a chore decides what to do to a table, with the engine's scan and rewrite at hand.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rowmark_sql::{Dml, Name, ast};
use rowmark_table::{
    Audit, Committed, Environment, Filter, LiveFile, NameCase, Proposal, Proposer, Result, RowSet,
    Snapshot, Storage, WriteRules,
};

use crate::dml::{self, Rewrite, Rewritten, Target, Write, alive_in, rewrite_groups};
use crate::run::Run;
use crate::scan::{RowGroups, dead_rows, with_equality_deletes};
use crate::{Context, Engine, Offered};

#[async_trait]
pub trait Chore: Send + Sync {
    /// Called again, on the table's head then, after each conflict. `None` commits nothing.
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>>;
}

/// One run of a chore, on one snapshot.
pub struct Upkeep<'a> {
    run: Run<'a>,
    name: &'a Name,
    target: Target,
}

struct Job<'a> {
    engine: &'a Engine,
    table: &'a Name,
    chore: &'a dyn Chore,
    context: &'a Context,
}

impl Engine {
    /// Runs `chore` on a table that can be written to, and commits what it proposes.
    pub async fn maintain(
        &self,
        table: &Name,
        chore: &dyn Chore,
        context: &Context,
    ) -> Result<Committed> {
        let job = Job { engine: self, table, chore, context };
        rowmark_table::commit(&job, &self.env, &context.cancel).await
    }
}

#[async_trait]
impl Proposer for Job<'_> {
    async fn propose(&self, storage: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let run = Run::new(self.engine, self.context, storage);
        let target = Target::named(&run, self.table).await?;
        self.chore.propose(&Upkeep { run, name: self.table, target }).await
    }

    fn audit(&self) -> Audit {
        self.context.audit.clone()
    }

    async fn marked_rows(&self, file: &LiveFile) -> Result<Arc<RowSet>> {
        dead_rows(&self.engine.env, file).await
    }
}

impl Upkeep<'_> {
    pub fn snapshot(&self) -> &Arc<dyn Snapshot> {
        &self.target.snapshot
    }

    pub fn rules(&self) -> &WriteRules {
        &self.target.rules
    }

    pub fn case(&self) -> NameCase {
        self.run.settings.semantics.case
    }

    /// Files that are written through its storage are deleted if the run is not committed.
    pub fn env(&self) -> &Environment {
        &self.run.env
    }

    /// The filter that selects the files which may hold a row that meets `condition`.
    pub async fn filter(&self, condition: &ast::Expr) -> Result<Filter> {
        self.target.filter(&self.run, self.name, condition).await
    }

    /// For each of `files`, the rows that its vector or position deletes kill.
    pub async fn marked_rows(&self, files: &[LiveFile]) -> Result<Vec<Arc<RowSet>>> {
        Ok(alive_in(&self.run, files.to_vec()).await?.into_iter().map(|it| it.except).collect())
    }

    /// For each of `files`, the rows that any delete kills.
    pub async fn dead_rows(&self, files: &[LiveFile]) -> Result<Vec<Arc<RowSet>>> {
        let rows = alive_in(&self.run, files.to_vec()).await?;
        let rows = with_equality_deletes(&self.run.state, &self.target.table, rows).await?;
        Ok(rows.into_iter().map(|it| it.except).collect())
    }

    /// Whether the file still holds the values of a column that the table has dropped.
    pub async fn stores_dropped_columns(&self, file: &LiveFile) -> Result<bool> {
        let ours = self.target.file_spec(&self.run, true)?;
        let names = ours.parquet_schema.root_schema().get_fields();
        Ok(RowGroups::open(&self.target.table, file).await?.has_columns_beyond(&ours.stored, names))
    }

    /// Runs `statement` on the table. It reads `rows` under the name `source`.
    pub async fn change(&self, statement: Dml, source: Name, rows: Offered) -> Result<Proposal> {
        let (started, statement) = (Instant::now(), Dml { table: self.name.clone(), ..statement });
        self.run.offered.get_or_init(|| (source, rows));
        let plan = dml::plan(&self.run, &statement).await?;
        let is_row_local = Write::Rows(&statement).is_row_local();
        dml::carry_out(&self.run, &plan, is_row_local, started.elapsed()).await
    }

    /// Deletes live rows by their positions. The names of any new files start with `name_prefix`.
    pub async fn delete(
        &self,
        rows: Vec<(LiveFile, RowSet)>,
        name_prefix: &str,
    ) -> Result<Proposal> {
        let mut target = self.target.clone();
        name_prefix.clone_into(&mut target.rules.layout.name_prefix);
        dml::carry_out(&self.run, &dml::plan_positions(&target, rows)?, true, Duration::ZERO).await
    }

    /// Marks all rows of each key but the one with the greatest `latest`. Columns go by index.
    pub async fn mark_duplicates(&self, key: &[usize], latest: Option<usize>) -> Result<Proposal> {
        let plan = dml::plan_duplicates(&self.run, &self.target, self.name, key, latest).await?;
        dml::carry_out(&self.run, &plan, false, Duration::ZERO).await
    }

    /// Writes the live rows of each group, with their lineage, to new files of that group alone,
    /// and checks their number.
    pub async fn rewrite(&self, groups: Vec<Vec<LiveFile>>, how: &Rewrite) -> Result<Rewritten> {
        rewrite_groups(&self.run, &self.target, groups, how).await
    }
}
