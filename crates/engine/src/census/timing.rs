//! What deletes cost a scan, by trying it with them and without.

use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_spark::from_datafusion;
use rowmark_sql::Name;
use rowmark_table::{Filter, LiveFile, Result, Snapshot};

use crate::engine::cancellable;
use crate::run::Run;
use crate::scan::{Pinned, Provider};
use crate::spill::in_our_terms;
use crate::{Context, Engine};

/// A larger table is sampled.
const MAX_BYTES: u64 = 1 << 30;
/// The fastest counts. The first fills the caches.
const ROUNDS: usize = 3;

/// Of reading every column.
#[derive(Clone, Copy, Debug)]
pub struct ScanTimes {
    pub with_deletes: Duration,
    pub without_deletes: Duration,
    /// The live ones that were read.
    pub rows: u64,
    pub is_sample: bool,
}

impl Engine {
    pub async fn time_scans(
        &self,
        snapshot: Arc<dyn Snapshot>,
        context: &Context,
    ) -> Result<ScanTimes> {
        let run = Run::new(self, context, self.env.storage.clone());
        let table = run.pin_snapshot(snapshot);
        cancellable(context, time_both(&run, &table)).await
    }
}

async fn time_both(run: &Run<'_>, table: &Pinned) -> Result<ScanTimes> {
    let files = table.plan(&Filter::True).await?.files;
    let step = files
        .iter()
        .map(|live| live.file.size)
        .fold(0, u64::saturating_add)
        .div_ceil(MAX_BYTES)
        .max(1);
    let marked = files.into_iter().step_by(step as usize).collect_vec();
    let bare = marked
        .iter()
        .map(|live| LiveFile { file: live.file.clone(), deletes: Vec::new() })
        .collect_vec();
    let mut times = ScanTimes {
        with_deletes: Duration::MAX,
        without_deletes: Duration::MAX,
        rows: 0,
        is_sample: step > 1,
    };
    for _ in 0..ROUNDS {
        times.without_deletes = times.without_deletes.min(time(run, table, &bare).await?.0);
        let (elapsed, rows) = time(run, table, &marked).await?;
        (times.with_deletes, times.rows) = (times.with_deletes.min(elapsed), rows);
    }
    Ok(times)
}

async fn time(run: &Run<'_>, table: &Pinned, files: &[LiveFile]) -> Result<(Duration, u64)> {
    let (table, started) =
        (table.beside(table.info().clone(), files.to_vec(), None), Instant::now());
    let name = Name { parts: vec!["table".into()], place: None };
    let rows = run.planner().scope(Provider::new(&table, Vec::new()).relation(), &name)?;
    let own = rows.schema().columns().into_iter().take(table.info().schema.fields.len());
    let rows = LogicalPlanBuilder::from(rows.clone()).project(own.map(Expr::Column));
    let plan = run.physical(rows.map_err(from_datafusion)?.plan()).await?;
    let batches = in_our_terms(execute_stream(plan, run.task_context()))?;
    let count =
        batches.try_fold(0, async |count, batch| Ok(count + batch.num_rows() as u64)).await?;
    Ok((started.elapsed(), count))
}
