//! `OPTIMIZE` and `REORG TABLE`, with Delta's result.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray, StructArray, new_null_array,
};
use arrow::datatypes::Field;
use itertools::Itertools;
use rowmark_ops::compaction::{Arrangement, Choice, Compacted, Compaction, Thresholds, compact};
use rowmark_sql::{Name, Optimize, ast};
use rowmark_table::{LiveFile, Result};

use crate::Output;
use crate::session::Execution;

/// The share of dead rows at which Delta rewrites a file whatever its size.
const DEAD_RATIO: f64 = 0.05;

impl Execution {
    pub(super) async fn optimize(&self, statement: Optimize) -> Result<Output> {
        let Optimize { table, is_full, condition, z_order } = statement;
        let usual = Thresholds::default();
        let thresholds =
            Thresholds { min_input_files: 2, dead_ratio: DEAD_RATIO, unclustered: true, ..usual };
        let compaction = Compaction {
            condition: condition.map(|condition| *condition),
            choice: if is_full { Choice::Everything } else { Choice::Thresholds(thresholds) },
            arrangement: match z_order.is_empty() {
                true => Arrangement::OfTable,
                false => Arrangement::ZOrdered(z_order.into_iter().map(|it| it.parts).collect()),
            },
            ..Compaction::default()
        };
        self.compact(&table, &compaction).await
    }

    pub(super) async fn purge(
        &self,
        table: &Name,
        condition: Option<Box<ast::Expr>>,
    ) -> Result<Output> {
        let compaction = Compaction {
            condition: condition.map(|condition| *condition),
            choice: Choice::Purge,
            arrangement: Arrangement::Unchanged,
            ..Compaction::default()
        };
        self.compact(table, &compaction).await
    }

    async fn compact(&self, table: &Name, compaction: &Compaction) -> Result<Output> {
        let clock = &self.scope.env.clock;
        let started_ms = clock.now_ms();
        let done = compact(&self.engine, table, compaction, &self.context).await;
        let done = done.map_err(|error| error.at(table.place))?;
        Output::columns([
            ("path", Arc::new(StringArray::from(vec![done.survey.location.as_str()])) as ArrayRef),
            ("metrics", metrics(&done, started_ms, clock.now_ms())?),
        ])
    }
}

/// Delta's fields in Delta's order. Those about Spark's own workings are zero or NULL.
fn metrics(done: &Compacted, started_ms: i64, ended_ms: i64) -> Result<ArrayRef> {
    let changes = || done.commits.iter().map(|commit| &commit.change);
    let removed = changes().flat_map(|change| &change.remove).collect_vec();
    let added = changes().flat_map(|change| &change.add).collect_vec();
    let partitions = removed.iter().map(|live| &live.file.partition).unique().count();
    let rows_before: u64 = removed.iter().map(|live| live.file.row_count).sum();
    let moved: u64 = changes().flat_map(|it| &it.moved).map(|marks| marks.all_dead.len()).sum();
    let rows_after = added.iter().map(|file| file.row_count).sum::<u64>() - moved;
    let is_marked = |live: &&&LiveFile| live.positional_deletes().next().is_some();
    let vectors = record([
        ("numDeletionVectorsRemoved", count(removed.iter().filter(is_marked).count() as u64)),
        ("numDeletionVectorRowsRemoved", count(rows_before - rows_after)),
    ])?;
    let survey = &done.survey;
    record([
        ("numFilesAdded", count(added.len() as u64)),
        ("numFilesRemoved", count(removed.len() as u64)),
        ("filesAdded", sizes(added.iter().map(|file| file.size).collect())?),
        ("filesRemoved", sizes(removed.iter().map(|live| live.file.size).collect())?),
        ("partitionsOptimized", count(partitions as u64)),
        ("zOrderStats", absent(z_order_stats()?)),
        ("clusteringStats", absent(clustering_stats()?)),
        ("numBins", count(survey.groups.len() as u64)),
        ("numBatches", count(done.commits.len() as u64)),
        ("totalConsideredFiles", count(survey.files_considered)),
        ("totalFilesSkipped", count(survey.files_considered - removed.len() as u64)),
        ("preserveInsertionOrder", Arc::new(BooleanArray::from(vec![false]))),
        ("numFilesSkippedToReduceWriteAmplification", count(0)),
        ("numBytesSkippedToReduceWriteAmplification", count(0)),
        ("startTimeMs", Arc::new(Int64Array::from(vec![started_ms]))),
        ("endTimeMs", Arc::new(Int64Array::from(vec![ended_ms]))),
        ("totalClusterParallelism", count(0)),
        ("totalScheduledTasks", count(0)),
        ("autoCompactParallelismStats", absent(parallelism_stats()?)),
        ("deletionVectorStats", vectors),
        ("numTableColumns", count(survey.columns)),
        ("numTableColumnsWithStats", count(survey.columns_with_metrics)),
    ])
}

fn sizes(sizes: Vec<u64>) -> Result<ArrayRef> {
    let bound =
        |size: Option<&u64>| Arc::new(Int64Array::from(vec![size.map(|it| it.cast_signed())]));
    let total: u64 = sizes.iter().sum();
    record([
        ("min", bound(sizes.iter().min())),
        ("max", bound(sizes.iter().max())),
        ("avg", Arc::new(Float64Array::from(vec![total as f64 / sizes.len().max(1) as f64]))),
        ("totalFiles", count(sizes.len() as u64)),
        ("totalSize", count(total)),
    ])
}

fn z_order_stats() -> Result<ArrayRef> {
    let files = || counts(["num", "size"]);
    record([
        ("strategyName", Arc::new(StringArray::from(vec![""]))),
        ("inputCubeFiles", files()?),
        ("inputOtherFiles", files()?),
        ("inputNumCubes", count(0)),
        ("mergedFiles", files()?),
        ("numOutputCubes", count(0)),
        ("mergedNumCubes", count(0)),
    ])
}

fn clustering_stats() -> Result<ArrayRef> {
    let files = || counts(["numFiles", "size"]);
    record([
        ("inputZCubeFiles", files()?),
        ("inputOtherFiles", files()?),
        ("inputNumZCubes", count(0)),
        ("mergedFiles", files()?),
        ("numOutputZCubes", count(0)),
    ])
}

fn parallelism_stats() -> Result<ArrayRef> {
    counts([
        "maxClusterActiveParallelism",
        "minClusterActiveParallelism",
        "maxSessionActiveParallelism",
        "minSessionActiveParallelism",
    ])
}

/// A NULL of the type of `shape`.
fn absent(shape: ArrayRef) -> ArrayRef {
    new_null_array(shape.data_type(), 1)
}

fn count(count: u64) -> ArrayRef {
    Arc::new(Int64Array::from(vec![count.cast_signed()]))
}

fn counts<const N: usize>(names: [&str; N]) -> Result<ArrayRef> {
    record(names.map(|name| (name, count(0))))
}

fn record<const N: usize>(fields: [(&str, ArrayRef); N]) -> Result<ArrayRef> {
    let (fields, values): (Vec<_>, Vec<_>) = fields
        .into_iter()
        .map(|(name, values)| (Field::new(name, values.data_type().clone(), true), values))
        .unzip();
    Ok(Arc::new(StructArray::try_new(fields.into(), values, None)?))
}
