//! The driver's side of one job: dealing out its leaves, and collecting what comes back.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, execute_stream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use rowmark_spark::{from_datafusion, to_datafusion};
use rowmark_table::{Error, Result};
use serde::de::DeserializeOwned;

use super::codec::{check_round_trip, encode_plan};
use super::node::{Body, Node, Rows};
use super::placer::leaves;
use super::staging::Stage;
use super::work::{PARCELS, Work, unpacked};
use super::{Job, Marker, Placer, Task, decode};
use crate::arrays::batch_of;
use crate::scan::TableScan;
use crate::spill::{Batches, Plan, in_our_terms, lazily};
use crate::with_planning_stack;

/// A leaf of the driver's plan, whose rows a job gives.
#[derive(Clone)]
pub(crate) struct Remote {
    pub(super) placer: Arc<Placer>,
    pub(crate) plan: Plan,
    /// What it was optimised for.
    pub(super) partitions: usize,
}

/// A leaf of a job's plan, before it has become parcels.
#[derive(Clone)]
pub(crate) struct Dealt {
    work: Work,
    /// The leaf that it stands for: a table's scan, or else rows that only the driver has.
    pub(crate) original: Plan,
}

impl Dealt {
    pub(super) fn plan(original: Plan, tasks: usize, rows: Option<usize>) -> Result<Plan> {
        let task = match TableScan::within(&original) {
            Some(scan) => Task::Scan(Box::new(scan.task()?)),
            None => Task::ReadStaged,
        };
        let schema = original.schema();
        Ok(Node::leaf(Self { work: Work::of(&task)?, original }, schema, tasks, rows))
    }

    pub(crate) fn within(plan: &Plan) -> Option<&Self> {
        Node::body_of(plan)
    }

    /// Those of each task.
    async fn parcels(
        &self,
        tasks: usize,
        stage: &mut Stage<'_>,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<Vec<Vec<u8>>>> {
        if let Some(scan) = TableScan::within(&self.original) {
            return Ok(scan.deal(tasks)?.into_iter().map(|parcel| vec![parcel]).collect());
        }
        let all = stage.put(in_our_terms(execute_stream(self.original.clone(), context.clone()))?);
        let mut all = all.await?.into_iter();
        Ok((0..tasks)
            .map(|task| {
                let share = all.len().div_ceil(tasks - task);
                all.by_ref().take(share).collect()
            })
            .collect())
    }
}

impl Body for Dealt {
    const NAME: &str = "Dealt";
}

impl Remote {
    pub(crate) fn within(plan: &Plan) -> Option<&Self> {
        Node::body_of(plan)
    }

    /// The same job with another plan, as a leaf.
    pub(crate) fn with_plan(&self, plan: Plan) -> Plan {
        let schema = plan.schema();
        Node::leaf(Self { plan, ..self.clone() }, schema, 1, None)
    }

    /// Where `plan` is a job that ends by merging sorted runs, the job of those runs.
    pub(crate) fn unmerged(plan: Plan) -> Plan {
        let runs = Self::within(&plan).and_then(|remote| {
            let merge = remote.plan.downcast_ref::<SortPreservingMergeExec>()?;
            merge.fetch().is_none().then(|| remote.with_plan(merge.input().clone()))
        });
        runs.unwrap_or(plan)
    }

    /// Fails if the plan would not arrive as it is.
    pub(super) fn check(&self) -> Result<()> {
        let no_parcels = |leaf: &Plan| vec![Vec::new(); tasks_of(leaf)];
        check_round_trip(&self.with_parcels(self.dealt().iter().map(no_parcels).collect())?)
    }

    /// Has each task end in `task`, and returns their reports. If they write files, it gets a marker.
    pub(crate) async fn reports<R: DeserializeOwned>(
        &self,
        writes: bool,
        task: impl FnOnce(Option<Marker>) -> Task,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<R>> {
        let mut stage = self.placer.stage();
        let reports = async {
            let marker = if writes { Some(stage.marker().await?) } else { None };
            let rows = self.deal(&mut stage, context).await?;
            let plan = Node::over(Work::of(&task(marker))?, PARCELS.clone(), rows, None);
            decoded(self.submit(plan, true).await?).await
        };
        let reports = reports.await;
        stage.clear().await;
        reports
    }

    async fn rows(self, context: Arc<TaskContext>) -> Result<Batches> {
        let mut stage = self.placer.stage();
        let rows = async { self.submit(self.deal(&mut stage, &context).await?, false).await }.await;
        stage.clear().await;
        let schema = self.plan.schema();
        let as_planned = move |batch: Result<arrow::array::RecordBatch>| {
            let (_, columns, rows) = batch?.into_parts();
            batch_of(&schema, columns, rows)
        };
        Ok(rows?.map(as_planned).boxed())
    }

    async fn submit(&self, plan: Plan, is_report: bool) -> Result<Batches> {
        let plan = with_planning_stack(async { encode_plan(plan) }).await?;
        let rows = self.placer.cluster.run(Job { plan, partitions: self.partitions, is_report });
        let rows = rows.await?;
        let dealt = self.dealt();
        let scans = dealt.iter().filter_map(|it| TableScan::within(&Dealt::within(it)?.original));
        scans.for_each(|scan| scan.count_as_read());
        Ok(rows)
    }

    fn dealt(&self) -> Vec<Plan> {
        leaves(&self.plan).into_iter().filter(|leaf| Dealt::within(leaf).is_some()).collect()
    }

    async fn deal(&self, stage: &mut Stage<'_>, context: &Arc<TaskContext>) -> Result<Plan> {
        let mut parcels = Vec::new();
        for leaf in self.dealt() {
            if let Some(dealt) = Dealt::within(&leaf) {
                parcels.push(dealt.parcels(tasks_of(&leaf), stage, context).await?);
            }
        }
        self.with_parcels(parcels)
    }

    /// Takes those of each dealt leaf, from left to right.
    fn with_parcels(&self, parcels: Vec<Vec<Vec<Vec<u8>>>>) -> Result<Plan> {
        let mut parcels = parcels.into_iter();
        let plan = self.plan.clone().transform_up(|node| {
            let Some(leaf) = node.downcast_ref::<Node<Dealt>>() else {
                return Ok(Transformed::no(node));
            };
            let parcels = parcels.next().ok_or_else(|| Error::internal("a leaf has no parcels"));
            let work =
                parcels.and_then(|it| leaf.body.work.on_parcels(node.schema(), it, leaf.rows));
            work.map(Transformed::yes).map_err(to_datafusion)
        });
        Ok(plan.map_err(from_datafusion)?.data)
    }
}

impl Body for Remote {
    const NAME: &str = "Remote";

    fn start(node: &Node<Self>, _: usize, context: Arc<TaskContext>) -> Result<Rows> {
        Ok(lazily(node.body.clone().rows(context)).map_err(to_datafusion).boxed())
    }
}

impl Placer {
    /// A job without a query, in which each task makes files of its parcels.
    pub(crate) async fn reports<R: DeserializeOwned>(
        &self,
        task: impl FnOnce(Marker) -> Task,
        parcels: Vec<Vec<Vec<u8>>>,
    ) -> Result<Vec<R>> {
        let mut stage = self.stage();
        let reports = async {
            let work = Work::of(&task(stage.marker().await?))?;
            let plan = encode_plan(work.on_parcels(PARCELS.clone(), parcels, None)?)?;
            decoded(self.cluster.run(Job { plan, partitions: 1, is_report: true }).await?).await
        };
        let reports = reports.await;
        stage.clear().await;
        reports
    }
}

async fn decoded<R: DeserializeOwned>(reports: Batches) -> Result<Vec<R>> {
    let reports: Vec<_> = unpacked(reports).try_collect().await?;
    reports.iter().map(|report| decode(report)).try_collect()
}

fn tasks_of(leaf: &Plan) -> usize {
    leaf.output_partitioning().partition_count()
}
