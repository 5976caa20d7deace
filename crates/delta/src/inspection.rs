//! The metadata tables.

use rowmark_table::Inspection;

use crate::snapshot::DeltaSnapshot;

impl Inspection for DeltaSnapshot {}
