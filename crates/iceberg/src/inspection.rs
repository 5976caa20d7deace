//! The metadata tables.

use rowmark_table::Inspection;

use crate::snapshot::IcebergSnapshot;

impl Inspection for IcebergSnapshot {}
