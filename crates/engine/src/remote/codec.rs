//! Plans as bytes.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::not_impl_err;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::registry::FunctionRegistry;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{PhysicalExpr, displayable};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf::PhysicalExprNode;
use prost::Message;
use rowmark_spark::{from_datafusion, is_restarting, restarting, to_datafusion};
use rowmark_table::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::node::Node;
use super::work::Work;
use super::{VERSION, functions};
use crate::spill::Plan;

/// How our bytes start. No protocol buffer does, so they can be told from Ballista's.
const OURS: u8 = 0;

/// Knows DataFusion's own functions, which plans call by name.
static FUNCTIONS: LazyLock<Arc<TaskContext>> =
    LazyLock::new(|| SessionStateBuilder::new().with_default_features().build().task_ctx());

/// Encodes our operator and our functions, and leaves other operators to a cluster's own codec.
#[derive(Debug, Default)]
pub struct PlanCodec(pub Option<Arc<dyn PhysicalExtensionCodec>>);

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::internal)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(Error::internal)
}

/// Fails unless the expression comes back the same.
pub(crate) fn encode_expr(expr: &Arc<dyn PhysicalExpr>, input: &Schema) -> Result<Vec<u8>> {
    let message = serialize_physical_expr(expr, &PlanCodec::default()).map_err(from_datafusion)?;
    let bytes = message.encode_to_vec();
    check_same(&expr.to_string(), &decode_expr(&bytes, input)?.to_string())?;
    Ok(bytes)
}

pub(crate) fn decode_expr(bytes: &[u8], input: &Schema) -> Result<Arc<dyn PhysicalExpr>> {
    let message = PhysicalExprNode::decode(bytes).map_err(Error::internal)?;
    parse_physical_expr(&message, &FUNCTIONS, input, &PlanCodec::default()).map_err(from_datafusion)
}

pub(super) fn encode_plan(plan: Plan) -> Result<Vec<u8>> {
    let bytes = physical_plan_to_bytes_with_extension_codec(plan, &PlanCodec::default());
    Ok(bytes.map_err(from_datafusion)?.into())
}

/// DataFusion's encoding drops what it does not know, and limits the depth of a plan.
pub(super) fn check_round_trip(plan: &Plan) -> Result<()> {
    let (bytes, codec) = (encode_plan(plan.clone())?, PlanCodec::default());
    let copy = physical_plan_from_bytes_with_extension_codec(&bytes, &FUNCTIONS, &codec);
    let [plan, copy] = [plan, &copy.map_err(from_datafusion)?]
        .map(|it| format!("{}{}", displayable(it.as_ref()).indent(true), window_details(it)));
    check_same(&plan, &copy)
}

/// What a plan does not show of its windows: whether they skip NULLs, or have been reversed.
fn window_details(plan: &Plan) -> String {
    let windows = (plan.downcast_ref().map(BoundedWindowAggExec::window_expr))
        .or_else(|| plan.downcast_ref().map(WindowAggExec::window_expr));
    let own = windows.into_iter().flatten().map(|window| {
        let window = window.as_any();
        let function = window.downcast_ref().map(StandardWindowExpr::get_standard_func_expr);
        let aggregate = (window.downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr))
            .or_else(|| window.downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr));
        format!("{function:?} {:?}\n", aggregate.map(|it| it.is_reversed()))
    });
    own.chain(plan.children().into_iter().map(window_details)).collect()
}

fn check_same(sent: &str, received: &str) -> Result<()> {
    match sent == received {
        true => Ok(()),
        false => Err(Error::internal(format!("{sent} would arrive as {received}"))),
    }
}

fn seal(value: &impl Serialize, buffer: &mut Vec<u8>) -> DataFusionResult<()> {
    buffer.push(OURS);
    buffer.extend(encode(&(VERSION, value)).map_err(to_datafusion)?);
    Ok(())
}

fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (version, rest) = postcard::take_from_bytes::<&str>(bytes.get(1..).unwrap_or_default())
        .map_err(Error::internal)?;
    if version != VERSION {
        let message = format!("a plan of rowmark {version} has reached rowmark {VERSION}");
        return Err(Error::unavailable(message));
    }
    decode(rest)
}

impl PhysicalExtensionCodec for PlanCodec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> DataFusionResult<Plan> {
        match (bytes, inputs, &self.0) {
            ([OURS, ..], [input], _) => {
                let (work, schema, rows): (Work, SchemaRef, _) =
                    unseal(bytes).map_err(to_datafusion)?;
                Ok(Node::over(work, schema, input.clone(), rows))
            }
            (.., Some(other)) => other.try_decode(bytes, inputs, context, converter),
            _ => not_impl_err!("an operator is unknown"),
        }
    }

    fn try_encode(
        &self,
        plan: Plan,
        buffer: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> DataFusionResult<()> {
        match (plan.downcast_ref::<Node<Work>>(), &self.0) {
            (Some(node), _) => seal(&(&node.body, plan.schema(), node.rows), buffer),
            (None, Some(other)) => other.try_encode(plan, buffer, converter),
            (None, None) => not_impl_err!("{} cannot be sent", plan.name()),
        }
    }

    fn try_decode_udf(&self, _: &str, bytes: &[u8]) -> DataFusionResult<Arc<ScalarUDF>> {
        unseal(bytes).and_then(functions::rebuild).map(Arc::new).map_err(to_datafusion)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, buffer: &mut Vec<u8>) -> DataFusionResult<()> {
        functions::portable(function).map_or(Ok(()), |function| seal(&function, buffer))
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> DataFusionResult<Arc<AggregateUDF>> {
        FUNCTIONS.udaf(name).map(restarting)
    }

    fn try_encode_udaf(
        &self,
        function: &AggregateUDF,
        buffer: &mut Vec<u8>,
    ) -> DataFusionResult<()> {
        if is_restarting(function) { seal(&(), buffer) } else { Ok(()) }
    }
}
