//! The procedures that move a table's head or its branches, and `register_table`.

use super::Procedure;

pub(super) const PROCEDURES: &[Procedure] = &[];
