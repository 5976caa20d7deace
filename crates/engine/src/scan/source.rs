//! The scan as a DataFusion file source: its description, and its division among tasks.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileOpenFuture, FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use futures::{FutureExt, StreamExt, TryStreamExt};
use itertools::Itertools;
use object_store::ObjectStore;
use rowmark_spark::to_datafusion;
use rowmark_table::{ArrowFlavor, Delete, Environment, Error, Filter, LiveFile, RowSet, Schema};

use super::columns::Column;
use super::equality::EqualityIndex;
use super::naming::Naming;
use super::read_ahead::read_run;
use super::split::SplitReader;
use crate::Progress;

/// Below this a second task costs more than it gains, and one task keeps the rows in order.
const MIN_SPLIT_BYTES: u64 = 256 << 10;
/// Idle tasks take splits from busy ones, so a few each even out the load.
const SPLITS_PER_TASK: u64 = 16;

/// Everything that a task needs to read its splits.
#[derive(Debug)]
pub(super) struct Scan {
    pub(super) table_name: String,
    pub(super) table_schema: Arc<Schema>,
    pub(super) naming: Naming,
    pub(super) flavor: ArrowFlavor,
    /// Each with its number.
    pub(super) files: Vec<(i32, LiveFile)>,
    pub(super) files_pruned: u64,
    /// Whether the files lie on this machine and belong to no table.
    pub(super) is_drivers_own: bool,
    /// Replaces the vectors and position deletes of the files at these paths.
    pub(super) dead_rows: HashMap<String, Arc<RowSet>>,
    pub(super) output: Vec<Column>,
    pub(super) output_schema: SchemaRef,
    pub(super) conditions: Vec<Condition>,
    /// All conditions together.
    pub(super) filter: Filter,
    pub(super) equality: EqualityIndex,
    pub(super) env: Environment,
    pub(super) progress: Arc<Progress>,
}

/// One conjunct of the predicate.
#[derive(Debug)]
pub(super) struct Condition {
    pub(super) text: String,
    pub(super) filter: Filter,
    /// Over `columns`, which `schema` describes.
    pub(super) expr: Arc<dyn PhysicalExpr>,
    pub(super) columns: Vec<Column>,
    pub(super) schema: SchemaRef,
}

#[derive(Clone)]
pub(super) struct ScanCounters {
    pub(super) row_groups_read: Count,
    pub(super) row_groups_pruned: Count,
    pub(super) rows_in_pruned_pages: Count,
    pub(super) rows_masked: Count,
}

#[derive(Clone)]
struct ScanSource {
    scan: Arc<Scan>,
    tasks: usize,
    schema: TableSchema,
    counters: ScanCounters,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanCounters {
    pub(super) fn new(metrics: &ExecutionPlanMetricsSet) -> Self {
        let counter = |name: &'static str| MetricBuilder::new(metrics).global_counter(name);
        Self {
            row_groups_read: counter("row_groups_read"),
            row_groups_pruned: counter("row_groups_pruned"),
            rows_in_pruned_pages: counter("rows_in_pruned_pages"),
            rows_masked: counter("rows_masked"),
        }
    }
}

impl Scan {
    pub(super) fn into_plan(self, tasks: usize, limit: Option<usize>) -> Arc<dyn ExecutionPlan> {
        let groups = self.file_groups(tasks as u64);
        let rows: u64 = self.files.iter().map(|(_, live)| live.file.row_count).sum();
        let statistics = Statistics::new_unknown(&self.output_schema)
            .with_num_rows(Precision::Inexact(rows as usize));

        let metrics = ExecutionPlanMetricsSet::new();
        let counters = ScanCounters::new(&metrics);
        let schema = TableSchema::from(self.output_schema.clone());
        let source =
            ScanSource { scan: Arc::new(self), tasks: groups.len(), schema, counters, metrics };
        // DataFusion wants a store here, but every read goes through the scan's own storage.
        let config =
            FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
                .with_file_groups(groups)
                .with_statistics(statistics)
                .with_limit(limit);
        DataSourceExec::from_data_source(config.build())
    }

    /// Cuts the files into splits, and gives each task a contiguous run of about the same size.
    fn file_groups(&self, tasks: u64) -> Vec<FileGroup> {
        let total: u64 = self.files.iter().map(|(_, live)| live.file.size).sum();
        let tasks = tasks.min(total / MIN_SPLIT_BYTES).max(1);
        if self.reads_ahead() {
            return self.runs(tasks);
        }
        let split_bytes = (total / (tasks * SPLITS_PER_TASK)).max(MIN_SPLIT_BYTES);
        let mut groups = vec![Vec::new(); tasks as usize];
        let mut bytes_before = 0;
        for (index, (_, live)) in self.files.iter().enumerate() {
            let size = live.file.size.max(1);
            for start in (0..size).step_by(split_bytes as usize) {
                let end = size.min(start + split_bytes);
                let task = (bytes_before + start) / total.div_ceil(tasks).max(1);
                // A split names its file by index, so that it needs nothing but its own fields.
                let split = PartitionedFile::new_with_range(
                    index.to_string(),
                    size,
                    start as i64,
                    end as i64,
                );
                groups[task.min(tasks - 1) as usize].push(split);
            }
            bytes_before += size;
        }
        groups.into_iter().map(FileGroup::new).collect()
    }
}

impl FileSource for ScanSource {
    fn create_file_opener(
        &self,
        _store: Arc<dyn ObjectStore>,
        _config: &FileScanConfig,
        _partition: usize,
    ) -> DataFusionResult<Arc<dyn FileOpener>> {
        Ok(Arc::new(self.clone()))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, _batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "rowmark"
    }

    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        // Conditions are fixed at planning and bound to columns of their own.
        Ok(TreeNodeRecursion::Continue)
    }
}

impl FileOpener for ScanSource {
    fn open(&self, split: PartitionedFile) -> DataFusionResult<FileOpenFuture> {
        let (start, end) = split.range();
        if self.scan.reads_ahead() {
            let batches =
                read_run(self.scan.clone(), self.counters.clone(), start..end, self.tasks);
            return Ok(std::future::ready(Ok(batches.map_err(to_datafusion).boxed())).boxed());
        }
        let index =
            split.path().as_ref().parse().map_err(|error| to_datafusion(Error::internal(error)))?;
        let reader = SplitReader::open(self.scan.clone(), self.counters.clone(), index, start..end);
        Ok(async move {
            let batches = futures::stream::try_unfold(
                reader.await.map_err(to_datafusion)?,
                |mut reader| async { Ok(reader.next_batch().await?.map(|batch| (batch, reader))) },
            );
            Ok(batches.map_err(to_datafusion).boxed())
        }
        .boxed())
    }
}

/// The lines of `EXPLAIN` for `plan`, if it is one of our scans.
pub(crate) fn describe_scan(plan: &dyn ExecutionPlan, has_run: bool) -> Option<String> {
    let (ScanSource { scan, counters, .. }, _) = source_within(plan)?;
    Some(if has_run { format!("{scan}\n{counters}") } else { scan.to_string() })
}

/// With the number of rows after which it may stop.
pub(super) fn scan_within(plan: &dyn ExecutionPlan) -> Option<(Arc<Scan>, Option<usize>)> {
    source_within(plan).map(|(source, limit)| (source.scan.clone(), limit))
}

fn source_within(plan: &dyn ExecutionPlan) -> Option<(&ScanSource, Option<usize>)> {
    let config =
        plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref::<FileScanConfig>()?;
    Some((config.file_source().downcast_ref()?, config.limit))
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Scan {}", self.table_name)?;
        writeln!(f, "  columns: [{}]", self.output.iter().map(|column| &column.name).join(", "))?;
        if !self.conditions.is_empty() {
            writeln!(f, "  filter: {}", self.conditions.iter().map(|c| &c.text).join(" AND "))?;
        }
        writeln!(f, "  files: {} to read, {} pruned", self.files.len(), self.files_pruned)?;
        let (mut vectors, mut positions, mut equalities) = (0, Vec::new(), Vec::new());
        for delete in self.files.iter().flat_map(|(_, live)| &live.deletes) {
            match delete {
                Delete::Vector { .. } | Delete::Inline(_) => vectors += 1,
                Delete::Positions { path, .. } => positions.push(path),
                Delete::Equality(equality) => equalities.push(&equality.path),
            }
        }
        let [positions, equalities] =
            [positions, equalities].map(|paths| paths.iter().unique().count());
        write!(
            f,
            "  deletes applied: {vectors} vectors, {positions} position delete files, {equalities} equality delete files"
        )
    }
}

impl fmt::Display for ScanCounters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { row_groups_read, row_groups_pruned, rows_in_pruned_pages, rows_masked } = self;
        writeln!(
            f,
            "  row groups: {} read, {} pruned",
            row_groups_read.value(),
            row_groups_pruned.value()
        )?;
        write!(
            f,
            "  rows skipped: {} in pruned pages, {} deleted",
            rows_in_pruned_pages.value(),
            rows_masked.value()
        )
    }
}
