//! Rewriting deletes and metadata, and no data.

use rowmark_table::Repacking;

use crate::snapshot::IcebergSnapshot;

impl Repacking for IcebergSnapshot {}
