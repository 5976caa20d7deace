//! Deciding where a plan runs, and optimising it for there.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, not_impl_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};
use rowmark_spark::{from_datafusion, to_datafusion};
use rowmark_table::{Environment, Result};
use tokio::sync::OnceCell;

use super::Cluster;
use super::job::{Dealt, Remote};
use super::node::{Body, Node};
use super::staging::{INLINE_BYTES, Stage};
use crate::own_operators::OwnOperators;
use crate::scan::TableScan;
use crate::spill::Plan;

/// A lost task is work to do again, and every task leaves files of its own.
const TASK_BYTES: u64 = 256 << 20;
const MIN_TASK_BYTES: u64 = 256 << 10;
/// Each task is sent the plan, with any keys in it.
const MAX_TASKS_PER_CORE: usize = 32;
/// The driver can stage rows no faster than so many tasks write them.
const MAX_STAGED_TASKS: usize = 16;

/// Of one run of a statement. It is an extension of that run's configuration.
#[derive(Debug)]
pub(crate) struct Placer {
    pub(super) cluster: Arc<dyn Cluster>,
    min_bytes: u64,
    env: Environment,
    /// Where rows can be staged. A query has no such place.
    folder: OnceLock<String>,
    /// No plan counts as smaller than this.
    least_bytes: AtomicU64,
    cores: OnceCell<usize>,
}

/// A plan that is not optimised yet. As the only rule, this also makes one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Undecided(Option<Plan>);

/// Every join is then a shuffle. A broadcast is right only for some kinds of join, and a cluster
/// that changed its mind about one would change the partitions on which later operators rely.
pub fn configure_for_cluster(options: &mut ConfigOptions, partitions: usize) {
    options.execution.target_partitions = partitions;
    let optimizer = &mut options.optimizer;
    optimizer.hash_join_single_partition_threshold = 0;
    optimizer.hash_join_single_partition_threshold_rows = 0;
    optimizer.enable_round_robin_repartition = false;
    optimizer.repartition_file_scans = false;
}

/// A scan, on the cluster if there is one and the scan is large.
pub(crate) async fn placed(scan: Plan, state: &SessionState) -> Result<Plan> {
    match Placer::of(state) {
        Some(placer) => placer.place(scan, state, false).await,
        None => Ok(scan),
    }
}

impl Placer {
    pub(crate) fn new(cluster: Arc<dyn Cluster>, min_bytes: u64, env: Environment) -> Self {
        let (folder, least_bytes, cores) = Default::default();
        Self { cluster, min_bytes, env, folder, least_bytes, cores }
    }

    pub(crate) fn of(state: &SessionState) -> Option<Arc<Self>> {
        state.config().get_extension()
    }

    /// Whether work on so many bytes of files goes to the cluster.
    pub(crate) fn takes(&self, bytes: u64) -> bool {
        bytes.max(self.least_bytes.load(Relaxed)) >= self.min_bytes
    }

    /// Tells that the plans to come are parts of one piece of work on `bytes`.
    pub(crate) fn expect(&self, bytes: u64) {
        self.least_bytes.store(bytes, Relaxed);
    }

    pub(crate) fn stage_in(&self, folder: &str) {
        self.folder.get_or_init(|| folder.to_owned());
    }

    pub(super) fn stage(&self) -> Stage<'_> {
        Stage::new(&self.env, self.folder.get().map(String::as_str))
    }

    pub(crate) async fn cores(&self) -> Result<usize> {
        self.cores.get_or_try_init(|| self.cluster.cores()).await.copied()
    }

    pub(crate) fn tasks_for(bytes: u64, cores: usize) -> usize {
        let tasks = ((bytes / TASK_BYTES) as usize).max(1).next_multiple_of(cores);
        tasks.min(MAX_TASKS_PER_CORE * cores).min((bytes / MIN_TASK_BYTES) as usize).max(1)
    }

    /// Finishes a plan: as a job if it can be sent, or else with its scans as jobs, or for the
    /// driver alone. One that `writes` may be a job even if it reads no table.
    pub(crate) async fn place(
        self: &Arc<Self>,
        plan: Plan,
        state: &SessionState,
        writes: bool,
    ) -> Result<Plan> {
        let plan = Node::<Undecided>::body_of(&plan).and_then(|it| it.0.clone()).unwrap_or(plan);
        let scans: Vec<_> = leaves(&plan).iter().filter_map(TableScan::within).collect();
        let (bytes, options) = (scans.iter().map(TableScan::work).sum(), state.config_options());
        if !self.takes(bytes) || scans.is_empty() && !writes {
            return self.for_driver(plan, options).map_err(from_datafusion);
        }
        let cores = self.cores().await?;
        let job = |plan: &Plan| {
            let job = self.for_cluster(plan.clone(), options, bytes, cores);
            job.inspect_err(|error| tracing::debug!(%error, "a plan stays on the driver")).ok()
        };
        if let Some(job) = job(&plan) {
            return Ok(job);
        }
        let by_scan = plan.transform_up(|node| {
            let scan = TableScan::within(&node).and_then(|_| job(&node));
            Ok(scan.map_or(Transformed::no(node), Transformed::yes))
        });
        by_scan.and_then(|plan| self.for_driver(plan.data, options)).map_err(from_datafusion)
    }

    fn for_driver(&self, plan: Plan, options: &ConfigOptions) -> DataFusionResult<Plan> {
        OwnOperators(self.env.memory.clone()).optimize(optimised(plan, options)?, options)
    }

    fn for_cluster(
        self: &Arc<Self>,
        plan: Plan,
        options: &ConfigOptions,
        bytes: u64,
        cores: usize,
    ) -> DataFusionResult<Plan> {
        let (mut options, partitions) = (options.clone(), Self::tasks_for(bytes, cores));
        let partitions = partitions.min(4 * cores).max(2);
        configure_for_cluster(&mut options, partitions);
        let plan = plan.transform_up(|node| match node.children().is_empty() {
            true => self.dealt(node, cores).map(Transformed::yes),
            false => Ok(Transformed::no(node)),
        });
        let plan = optimised(plan?.data, &options)?.transform_up(with_one_left_side)?.data;
        if plan.exists(is_wrong_in_tasks)? {
            return not_impl_err!("an operator needs all its partitions in one process");
        }
        let remote = Remote { placer: self.clone(), plan: plan.clone(), partitions };
        remote.check().map_err(to_datafusion)?;
        Ok(remote.with_plan(plan))
    }

    fn dealt(&self, leaf: Plan, cores: usize) -> DataFusionResult<Plan> {
        let (tasks, rows) = match TableScan::within(&leaf) {
            Some(scan) => (Self::tasks_for(scan.bytes(), cores), Some(scan.rows())),
            None if travels_inline(&leaf) => return Ok(leaf),
            None if self.folder.get().is_some() => (cores.min(MAX_STAGED_TASKS), None),
            None => return not_impl_err!("a query has nowhere to stage {}", leaf.name()),
        };
        Dealt::plan(leaf, tasks, rows).map_err(to_datafusion)
    }
}

fn optimised(plan: Plan, options: &ConfigOptions) -> DataFusionResult<Plan> {
    PhysicalOptimizer::new().rules.iter().try_fold(plan, |plan, rule| rule.optimize(plan, options))
}

fn travels_inline(leaf: &Plan) -> bool {
    let source = leaf.downcast_ref::<DataSourceExec>().map(|it| it.data_source());
    let is_small = |rows: &MemorySourceConfig| {
        let batches = rows.partitions().iter().flatten();
        batches.map(|batch| batch.get_array_memory_size()).sum::<usize>() <= INLINE_BYTES
    };
    leaf.is::<EmptyExec>()
        || leaf.is::<PlaceholderRowExec>()
        || source.and_then(|it| it.downcast_ref()).is_some_and(is_small)
}

/// Each task of a join without keys would work out the left side again, and with a `LIMIT` or a
/// random value in it they could disagree. Ballista ends a stage where partitions are coalesced.
fn with_one_left_side(node: Plan) -> DataFusionResult<Transformed<Plan>> {
    let is_keyless = node.is::<CrossJoinExec>() || node.is::<NestedLoopJoinExec>();
    let sides: Vec<Plan> = match node.children()[..] {
        [left, right] if is_keyless && right.output_partitioning().partition_count() > 1 => {
            vec![Arc::new(CoalescePartitionsExec::new(left.clone())), right.clone()]
        }
        _ => return Ok(Transformed::no(node)),
    };
    replace_children_if_necessary(node, sides).map(Transformed::yes)
}

fn is_wrong_in_tasks(node: &Plan) -> DataFusionResult<bool> {
    if node.is::<DataSourceExec>() {
        // Ballista forgets the limit of a source when it divides that among tasks.
        return Ok(node.fetch().is_some());
    }
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        return Ok(*join.partition_mode() != PartitionMode::Partitioned || join.null_aware);
    }
    if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
        // Only all partitions together know which rows of the left side have no match.
        let goes_by_right =
            matches!(join.join_type(), Inner | Right | RightSemi | RightAnti | RightMark);
        return Ok(!goes_by_right && join.right().output_partitioning().partition_count() > 1);
    }
    if node.is::<RepartitionExec>() && node.output_ordering().is_some() {
        // A shuffle keeps no order.
        return Ok(true);
    }
    match node.downcast_ref::<RepartitionExec>().map(RepartitionExec::partitioning) {
        // Ballista encodes the keys of a shuffle without our codec.
        Some(Partitioning::Hash(keys, _)) => keys.iter().try_fold(false, |found, key| {
            Ok(found || key.exists(|part| Ok(part.is::<ScalarFunctionExpr>()))?)
        }),
        other => Ok(other.is_some()),
    }
}

/// From left to right.
pub(super) fn leaves(plan: &Plan) -> Vec<Plan> {
    let (mut leaves, mut ahead) = (Vec::new(), vec![plan]);
    while let Some(node) = ahead.pop() {
        match node.children() {
            children if children.is_empty() => leaves.push(node.clone()),
            children => ahead.extend(children.into_iter().rev()),
        }
    }
    leaves
}

impl Body for Undecided {
    const NAME: &str = "Undecided";
}

impl PhysicalOptimizerRule for Undecided {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> DataFusionResult<Plan> {
        let schema = plan.schema();
        Ok(Node::leaf(Self(Some(plan)), schema, 1, None))
    }

    fn name(&self) -> &str {
        "undecided"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
