//! A position delete file as it is stored, batch by batch.

use std::iter::Enumerate;
use std::vec::IntoIter;

use arrow::array::ArrayRef;
use rowmark_table::{ArrowFlavor, DataFile, Environment, Field, Result, Schema, Type};

use super::columns::Column;
use super::decode::{Decoder, Wanted};
use super::naming::Naming;
use super::projection::{OpenFile, Projection};

/// The reserved field ids of its columns.
const FILE_PATH_ID: i32 = 2_147_483_546;
const POSITION_ID: i32 = 2_147_483_545;
const ROW_ID: i32 = 2_147_483_544;

pub(crate) struct PositionFile {
    projection: Projection,
    /// The sizes of the row groups that are yet to be opened.
    groups: Enumerate<IntoIter<u64>>,
    decoder: Option<Decoder>,
}

/// The columns that every such file has.
pub(super) fn address_fields() -> [Field; 2] {
    [
        Field::new(FILE_PATH_ID, "file_path", Type::String),
        Field::new(POSITION_ID, "pos", Type::Long),
    ]
}

impl PositionFile {
    /// Its batches have `file_path` and `pos`; given the table's columns, also the deleted `row`
    /// if the file stores it.
    pub(crate) async fn open(
        env: &Environment,
        file: &DataFile,
        row: Option<&Schema>,
        flavor: &ArrowFlavor,
    ) -> Result<Self> {
        let row = row.map(|it| Field::new(ROW_ID, "row", Type::Struct(it.fields.clone())));
        let fields: Vec<_> = address_fields().into_iter().chain(row).collect();
        let naming = Naming::by_name(&fields);
        let file = OpenFile::open_deletes(env, &file.path, file.size, &naming).await?;
        file.check_has(&address_fields())?;
        let is_stored = |field: &&Field| file.columns.iter().any(|it| it.id == Some(field.id));
        let columns = fields.iter().filter(is_stored).map(Column::stored);
        let groups = Vec::from_iter(file.footer.group_sizes()).into_iter().enumerate();
        Ok(Self { projection: Projection::new(&file, columns, flavor), groups, decoder: None })
    }

    /// The columns, and their length.
    pub(crate) async fn next_batch(
        &mut self,
        env: &Environment,
    ) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        loop {
            if let Some(decoder) = &mut self.decoder
                && let Some(batch) = decoder.next_batch()?
            {
                return Ok(Some((self.projection.build(&batch, None)?, batch.rows)));
            }
            let Some((group, rows)) = self.groups.next() else { return Ok(None) };
            let wanted = Wanted::All(rows as usize);
            self.decoder = Some(self.projection.decoder(env, group, &wanted).await?);
        }
    }
}
