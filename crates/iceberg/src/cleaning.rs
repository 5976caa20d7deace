//! Forgetting old states, and finding the files that nothing needs.

use rowmark_table::Cleaning;

use crate::snapshot::IcebergSnapshot;

impl Cleaning for IcebergSnapshot {}
