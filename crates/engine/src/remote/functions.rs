//! Every scalar function of ours that a plan may call.

use datafusion::logical_expr::ScalarUDF;
use rowmark_spark::PortableKernel;
use rowmark_table::Result;
use serde::{Deserialize, Serialize};

use crate::dml::{FillFields, SetFields};
use crate::scan::{KeySet, PortableKeys};
use crate::write::{Ranges, SortKey, ZOrder};

#[derive(Serialize, Deserialize)]
pub(super) enum Function {
    Kernel(PortableKernel),
    Keys(PortableKeys),
    FillFields(FillFields),
    SetFields(SetFields),
    SortKey(Box<SortKey>),
    ZOrder(ZOrder),
    Ranges(Ranges),
}

/// `None` for one of DataFusion's, whose name is enough.
pub(super) fn portable(function: &ScalarUDF) -> Option<Function> {
    let inner = function.inner();
    (PortableKernel::of(function).map(Function::Kernel))
        .or_else(|| inner.downcast_ref().map(KeySet::portable).map(Function::Keys))
        .or_else(|| inner.downcast_ref().cloned().map(Function::FillFields))
        .or_else(|| inner.downcast_ref().cloned().map(Function::SetFields))
        .or_else(|| inner.downcast_ref().cloned().map(Box::new).map(Function::SortKey))
        .or_else(|| inner.downcast_ref().cloned().map(Function::ZOrder))
        .or_else(|| inner.downcast_ref().cloned().map(Function::Ranges))
}

pub(super) fn rebuild(function: Function) -> Result<ScalarUDF> {
    Ok(match function {
        Function::Kernel(kernel) => kernel.rebuild()?,
        Function::Keys(keys) => KeySet::from(keys).into(),
        Function::FillFields(function) => function.into(),
        Function::SetFields(function) => function.into(),
        Function::SortKey(function) => (*function).into(),
        Function::ZOrder(function) => function.into(),
        Function::Ranges(function) => function.into(),
    })
}
