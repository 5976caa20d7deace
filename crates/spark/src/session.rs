//! DataFusion, set up to run the plans that we make.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::{Analyzer, AnalyzerRule, Optimizer, OptimizerRule};
use datafusion::prelude::SessionConfig;
use rowmark_table::{Error, NameCase, Result, UTC};

use crate::rules::{CheckSize, FoldConstants, GuardFilters, JoinSubqueries, PadLiterals};

/// The rules of DataFusion's optimizer that we keep. Its simplifier is not among them: it turns
/// CASE into AND and OR, which are not lazy, and merges IN lists without regard to NULL.
const OPTIMIZER_RULES: [&str; 13] = [
    "optimize_unions",
    "replace_distinct_aggregate",
    "extract_equijoin_predicate",
    "eliminate_filter",
    "eliminate_cross_join",
    "eliminate_limit",
    "propagate_empty_relation",
    "eliminate_outer_join",
    "push_down_limit",
    "push_down_filter",
    "single_distinct_aggregation_to_group_by",
    "common_sub_expression_eliminate",
    "optimize_projections",
];

/// The settings that change what a query means.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Semantics {
    pub case: NameCase,
    /// A region such as `Europe/Oslo`, or an offset such as `+01:00`.
    pub time_zone: Arc<str>,
}

impl Default for Semantics {
    fn default() -> Self {
        Self { case: NameCase::Ignore, time_zone: UTC.into() }
    }
}

/// The state in which a [`Planner`](crate::Planner)'s plans and expressions run.
pub fn session_state(semantics: &Semantics, mut config: SessionConfig) -> Result<SessionState> {
    let zone = &semantics.time_zone;
    if zone.parse::<Tz>().is_err() || crate::time::Zone::parse(zone).is_none() {
        return Err(Error::invalid(format!("there is no time zone '{zone}'"))
            .with_hint("use a region such as 'Europe/Oslo' or an offset such as '+01:00'"));
    }
    // DataFusion and our planner move to a new stack when less than this is left. By default they
    // leave too little for what they copy and drop by plain recursion.
    recursive::set_minimum_stack_size(recursive::get_minimum_stack_size().max(1 << 20));
    recursive::set_stack_allocation_size(recursive::get_stack_allocation_size().max(8 << 20));

    let options = config.options_mut();
    options.execution.time_zone = Some(zone.to_string());
    options.execution.enable_ansi_mode = true;
    // It compares nullability too, on which DataFusion's two kinds of expression do not agree.
    options.execution.skip_physical_aggregate_schema_check = true;

    let mut analyzer: Vec<Arc<dyn AnalyzerRule + Send + Sync>> =
        vec![Arc::new(CheckSize), Arc::new(PadLiterals), Arc::new(JoinSubqueries)];
    analyzer.extend(Analyzer::new().rules);
    let mut optimizer: Vec<Arc<dyn OptimizerRule + Send + Sync>> = vec![Arc::new(FoldConstants)];
    optimizer.extend(
        Optimizer::new().rules.into_iter().filter(|rule| OPTIMIZER_RULES.contains(&rule.name())),
    );
    Ok(SessionStateBuilder::new()
        .with_config(config)
        .with_analyzer_rules(analyzer)
        .with_optimizer_rules(optimizer)
        .with_query_planner(Arc::new(GuardFilters))
        .build())
}
