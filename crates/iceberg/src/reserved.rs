//! The columns that Iceberg defines for every table.

use rowmark_table::{Field, RowLineage, Type};

/// A position delete's data file.
pub(crate) const FILE_PATH_ID: i32 = 2_147_483_546;
/// A position delete's row.
pub(crate) const POS_ID: i32 = 2_147_483_545;
/// `_pos`, the column that a deletion vector is computed from.
pub(crate) const ROW_POSITION_ID: i32 = 2_147_483_645;
const ROW_ID: i32 = 2_147_483_540;
const LAST_UPDATED_ID: i32 = 2_147_483_539;

const ROW_ID_NAME: &str = "_row_id";
const LAST_UPDATED_NAME: &str = "_last_updated_sequence_number";

/// Names that no column of a table may have.
pub(crate) const NAMES: [&str; 7] =
    ["_file", "_pos", "_deleted", "_spec_id", "_partition", ROW_ID_NAME, LAST_UPDATED_NAME];

pub(crate) fn row_lineage() -> RowLineage {
    RowLineage {
        row_id: Field::new(ROW_ID, ROW_ID_NAME, Type::Long),
        last_updated: Field::new(LAST_UPDATED_ID, LAST_UPDATED_NAME, Type::Long),
    }
}

pub(crate) fn position_delete_columns() -> [Field; 2] {
    [Field::new(FILE_PATH_ID, "file_path", Type::String), Field::new(POS_ID, "pos", Type::Long)]
        .map(|field| field.with_required(true))
}

/// The reserved columns that files store, and so may have metrics for.
pub(crate) fn stored_columns() -> impl Iterator<Item = Field> {
    let RowLineage { row_id, last_updated } = row_lineage();
    position_delete_columns().into_iter().chain([row_id, last_updated])
}
