//! Our functions, in a form from which another process can make them again.
//!
//! A kernel's body is a closure, which cannot be sent. So each kernel remembers its [`Origin`]: the
//! step of planning that made it, with the types and constants of that step's operands. The other
//! process takes the same step, and picks the kernel out of its result.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{ScalarUDF, ident, lit};
use datafusion_proto::protobuf;
use itertools::Itertools;
use prost::Message;
use rowmark_table::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::arithmetic::{Arithmetic, negate};
use crate::cast::Conversion;
use crate::compare::like;
use crate::error::Result;
use crate::functions::{self, Session};
use crate::kernel::Kernel;
use crate::logic::coalesce;
use crate::typed::Typed;

thread_local! {
    /// The innermost step that this thread is taking. Planning an expression never awaits.
    static PRESENT: RefCell<Option<Arc<Origin>>> = const { RefCell::new(None) };
}

/// Each function that makes kernels, with its arguments other than operands.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Step {
    Function(String, Session),
    Arithmetic(Arithmetic),
    Negation,
    Conversion(DataType, Conversion),
    Key,
    Like { escape: char, ignores_case: bool },
    Coalesce,
    Struct(Vec<String>),
    Extraction(Session),
    Fields,
    Ticks,
    OnlyRow,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Origin {
    step: Step,
    operands: Vec<Outline>,
}

/// What planning can see of an operand.
#[derive(Serialize, Deserialize)]
struct Outline {
    data_type: DataType,
    constant: Option<Constant>,
    is_written: bool,
}

struct Constant(ScalarValue);

/// Until it is dropped, new kernels have the step as their origin.
#[must_use]
pub(crate) struct Taking {
    outer: Option<Arc<Origin>>,
}

#[derive(Serialize, Deserialize)]
pub struct PortableKernel {
    origin: Option<Arc<Origin>>,
    identity: (String, DataType, Vec<DataType>),
    is_pinned: bool,
}

impl Step {
    pub fn on<'a>(self, operands: impl IntoIterator<Item = &'a Typed>) -> Taking {
        let outline = |operand: &Typed| Outline {
            data_type: operand.data_type.clone(),
            constant: operand.as_literal().cloned().map(Constant),
            is_written: operand.is_written,
        };
        let origin = Origin { step: self, operands: operands.into_iter().map(outline).collect() };
        Taking { outer: PRESENT.replace(Some(Arc::new(origin))) }
    }

    fn take(self, operands: Vec<Typed>) -> Result<Vec<Typed>> {
        let result = match (self, &operands.clone()[..]) {
            (Self::Function(name, session), _) => functions::call(&name, operands, &session),
            (Self::Arithmetic(op), [left, right]) => op.apply(left.clone(), right.clone()),
            (Self::Negation, [value]) => negate(value.clone()),
            (Self::Conversion(to, how), [value]) => value.clone().convert(&to, how),
            (Self::Key, [value]) => value.clone().into_key(),
            (Self::Like { escape, ignores_case }, [text, pattern]) => {
                like(text.clone(), pattern.clone(), escape, ignores_case)
            }
            (Self::Coalesce, _) => coalesce(operands),
            (Self::Struct(names), _) => {
                functions::make_struct(names.into_iter().zip(operands).collect())
            }
            (Self::Extraction(session), [value, key]) => {
                functions::extract_value(value.clone(), key.clone(), &session)
            }
            (Self::Fields, [value]) => {
                let fields = functions::all_fields(value).into_iter().flatten();
                return Ok(fields.map(|(_, field)| field).collect());
            }
            (Self::Ticks, [value]) => Ok(value.clone().into_ticks()),
            (Self::OnlyRow, [value, rows]) => Ok(value.clone().of_only_row(rows.clone())),
            _ => return Ok(Vec::new()),
        };
        Ok(vec![result?])
    }
}

impl Origin {
    pub fn present() -> Option<Arc<Self>> {
        PRESENT.with_borrow(Clone::clone)
    }
}

impl Drop for Taking {
    fn drop(&mut self) {
        PRESENT.set(self.outer.take());
    }
}

impl PortableKernel {
    /// `None` if the function is no kernel.
    pub fn of(function: &ScalarUDF) -> Option<Self> {
        let kernel: &Kernel = function.inner().downcast_ref()?;
        let is_pinned = kernel.is_pinned();
        Some(Self { origin: kernel.origin.clone(), identity: kernel.identity(), is_pinned })
    }

    pub fn rebuild(&self) -> rowmark_table::Result<ScalarUDF> {
        let lost = || Error::internal(format!("{} cannot be made again", self.identity.0));
        let Origin { step, operands } = self.origin.as_deref().ok_or_else(lost)?;
        let operand = |(index, outline): (usize, &Outline)| Typed {
            expr: match &outline.constant {
                Some(Constant(value)) => lit(value.clone()),
                None => ident(index.to_string()),
            },
            data_type: outline.data_type.clone(),
            is_written: outline.is_written,
        };
        let mut found = None;
        for result in step.clone().take(operands.iter().enumerate().map(operand).collect_vec())? {
            _ = result.expr.exists(|part| {
                let same = Kernel::of(part).filter(|it| it.identity() == self.identity);
                found = found.take().or(same.cloned());
                Ok(found.is_some())
            });
        }
        let kernel = found.ok_or_else(lost)?;
        Ok(ScalarUDF::new_from_impl(if self.is_pinned { kernel.pinned() } else { kernel }))
    }
}

impl Serialize for Constant {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let message = protobuf::ScalarValue::try_from(&self.0).map_err(ser::Error::custom)?;
        message.encode_to_vec().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Constant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let message = protobuf::ScalarValue::decode(&Vec::<u8>::deserialize(deserializer)?[..]);
        let value = ScalarValue::try_from(&message.map_err(de::Error::custom)?);
        value.map(Self).map_err(de::Error::custom)
    }
}
