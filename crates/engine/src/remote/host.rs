//! An executor's side: the surroundings in which a stage of a plan runs.

use std::sync::{Arc, OnceLock};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::{DataFusionError, Result as DataFusionResult};
use datafusion::execution::TaskContext;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use rowmark_spark::from_datafusion;
use rowmark_table::{Environment, Error, ErrorKind, Memory, Result};

use super::node::{Body, Node, Rows};
use super::{decode, encode};
use crate::own_operators::OwnOperators;
use crate::spill::{self, Adapted, Plan};
use crate::stack::with_operator_stack;

/// A cluster hands errors on as text, with words of its own around them.
const AROUND_FAILURE: &str = "<rowmark>";

/// What an executor lends to its tasks.
#[derive(Clone, Debug)]
pub struct Host {
    env: Environment,
    cores: usize,
}

#[derive(Clone)]
struct Hosted {
    env: Environment,
    /// The input with our operators in it, which its partitions share.
    ready: Arc<OnceLock<Result<Plan>>>,
    /// The first error of a leaf. The cluster must get it back as it was, since by its type it
    /// decides to run an earlier stage again.
    leaf_failure: Arc<Mutex<Option<DataFusionError>>>,
}

impl Host {
    pub fn new(env: Environment, cores: usize) -> Self {
        Self { env, cores }
    }

    /// `plan` as one task, with a core's share of the memory.
    pub fn hosting(&self, plan: Plan) -> Plan {
        let memory = Arc::new(Memory::new((self.env.memory.limit() / self.cores.max(1)) as u64));
        let (env, (ready, leaf_failure)) =
            (Environment { memory, ..self.env.clone() }, Default::default());
        Node::over(Hosted { env, ready, leaf_failure }, plan.schema(), plan, None)
    }
}

impl Hosted {
    fn prepare(&self, plan: &Plan, context: &TaskContext) -> DataFusionResult<Plan> {
        let watch = |node: Plan| {
            if !node.children().is_empty() {
                return Ok(Transformed::no(node));
            }
            let (leaf, slot) = (node.clone(), self.leaf_failure.clone());
            Ok(Transformed::yes(Adapted::plan(&node, move |partition, context| {
                let slot = slot.clone();
                let keep = move |error: DataFusionError| {
                    let summary = Error::unavailable(error.to_string());
                    slot.lock().get_or_insert(error);
                    summary
                };
                Ok(leaf.execute(partition, context).map_err(&keep)?.map_err(keep).boxed())
            })))
        };
        let plan = plan.clone().transform_up(watch)?.data;
        OwnOperators(self.env.memory.clone()).optimize(plan, context.session_config().options())
    }

    fn run(&self, plan: &Plan, partition: usize, outer: &TaskContext) -> Result<Rows> {
        let config = outer.session_config().clone().with_extension(Arc::new(self.env.clone()));
        let runtime = spill::runtime(&self.env.memory, 1).map_err(from_datafusion)?;
        let context = TaskContext::default().with_session_config(config).with_runtime(runtime);
        let plan = self.ready.get_or_init(|| self.prepare(plan, &context).map_err(from_datafusion));
        let rows = plan.clone()?.execute(partition, Arc::new(context)).map_err(from_datafusion)?;
        Ok(with_operator_stack(rows).boxed())
    }
}

impl Body for Hosted {
    const NAME: &str = "Hosted";

    fn start(node: &Node<Self>, partition: usize, context: Arc<TaskContext>) -> Result<Rows> {
        let slot = node.body.leaf_failure.clone();
        let for_cluster = move |error| slot.lock().take().unwrap_or_else(|| as_text(error));
        Ok(match node.body.run(node.input()?, partition, &context) {
            Ok(rows) => rows.map_err(move |error| for_cluster(from_datafusion(error))).boxed(),
            Err(error) => futures::stream::iter([Err(for_cluster(error))]).boxed(),
        })
    }
}

fn as_text(error: Error) -> DataFusionError {
    let error = match error.kind() {
        // What an executor misses may well be there, and an erasure must not take it as gone.
        ErrorKind::NotFound | ErrorKind::Unavailable => {
            let hint = error.hint().unwrap_or(
                "each executor needs the tables' storage in its own configuration, or their folder at the same path",
            );
            Error::unavailable(error.message()).context("on an executor").with_hint(hint)
        }
        _ => error,
    };
    let text = URL_SAFE_NO_PAD.encode(encode(&error).unwrap_or_default());
    DataFusionError::Execution(format!("{AROUND_FAILURE}{text}{AROUND_FAILURE}"))
}

/// The error of a task, in what a cluster says of its job.
pub fn failure_in(message: &str) -> Option<Error> {
    decode(&URL_SAFE_NO_PAD.decode(message.split(AROUND_FAILURE).nth(1)?).ok()?).ok()
}
