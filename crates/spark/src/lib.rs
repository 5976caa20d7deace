//! Spark's meaning for queries and expressions, on DataFusion. Internal to rowmark: no stability
//! promise.
//!
//! The [`Planner`] resolves names and types itself, by the rules of Spark 4 in ANSI mode, and
//! leaves DataFusion plans in which nothing is left to interpret. Where DataFusion's own operation
//! means the same as Spark's it is used as it is, so that joins and pruning recognise it; the
//! others are kernels of ours.

mod arithmetic;
mod cast;
mod compare;
mod decimal;
mod error;
mod functions;
mod kernel;
mod logic;
mod planner;
mod plans;
mod portable;
mod rows;
mod rules;
mod session;
mod time;
mod typed;
mod types;

pub use cast::{parse_strings, try_convert};
pub use error::{from_datafusion, to_datafusion};
pub use functions::{function_names, is_restarting, restarting};
pub use planner::{Planner, Relation, Relations, StructMatch};
pub use portable::PortableKernel;
pub use rules::{evaluator, right_trimmed};
pub use session::{Semantics, session_state};
pub use types::name as type_name;
