//! The procedures that rewrite a table's deletes and manifests.

use super::Procedure;

pub(super) const PROCEDURES: &[Procedure] = &[];
