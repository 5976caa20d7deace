//! What a scan can return: the table's columns, and facts about each row's place.

use std::sync::Arc;

use arrow::datatypes::{self, DataType, Schema, SchemaRef};
use rowmark_table::{ArrowFlavor, Field, NameCase, PADDED_KEY, TableInfo};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) kind: ColumnKind,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum ColumnKind {
    Stored(Field),
    FilePath,
    /// The number that [`Pinned`](super::Pinned) gave the file.
    FileNumber,
    Position,
    /// Stored in this field, or inherited from the file.
    RowId(Field),
    LastUpdated(Field),
}

impl Column {
    pub(crate) fn new(name: &str, kind: ColumnKind) -> Self {
        Self { name: name.to_owned(), kind }
    }

    pub(crate) fn stored(field: &Field) -> Self {
        Self::new(&field.name, ColumnKind::Stored(field.clone()))
    }

    /// The table's columns, then the metadata columns whose names it leaves free.
    pub(crate) fn all_of(info: &TableInfo) -> Vec<Self> {
        let mut metadata =
            vec![Self::new("_file", ColumnKind::FilePath), Self::new("_pos", ColumnKind::Position)];
        if let Some(lineage) = &info.row_lineage {
            let (row_id, last_updated) = (&lineage.row_id, &lineage.last_updated);
            metadata.push(Self::new("_row_id", ColumnKind::RowId(row_id.clone())));
            metadata.push(Self::new(
                "_last_updated_sequence_number",
                ColumnKind::LastUpdated(last_updated.clone()),
            ));
        }
        let fields = &info.schema.fields;
        metadata
            .retain(|column| !fields.iter().any(|f| NameCase::Ignore.same(&f.name, &column.name)));
        fields.iter().map(Self::stored).chain(metadata).collect()
    }

    /// The field to look for in a data file.
    pub(crate) fn field(&self) -> Option<&Field> {
        match &self.kind {
            ColumnKind::Stored(field)
            | ColumnKind::RowId(field)
            | ColumnKind::LastUpdated(field) => Some(field),
            ColumnKind::FilePath | ColumnKind::FileNumber | ColumnKind::Position => None,
        }
    }

    pub(crate) fn data_type(&self, flavor: &ArrowFlavor) -> DataType {
        match &self.kind {
            ColumnKind::Stored(field) => flavor.data_type(&field.data_type),
            ColumnKind::FilePath => DataType::Utf8View,
            ColumnKind::FileNumber => DataType::Int32,
            ColumnKind::Position | ColumnKind::RowId(_) | ColumnKind::LastUpdated(_) => {
                DataType::Int64
            }
        }
    }
}

pub(crate) fn schema_of(columns: &[Column], flavor: &ArrowFlavor) -> SchemaRef {
    let field =
        |column: &Column| datatypes::Field::new(&column.name, column.data_type(flavor), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// `schema`, which starts with the table's columns, with the lengths of its `char(n)` ones.
pub(crate) fn with_padding(schema: SchemaRef, info: &TableInfo) -> SchemaRef {
    let mut fields = schema.fields().to_vec();
    for (column, field) in info.schema.fields.iter().zip(&mut fields) {
        if let Some(length) = info.padded.get(&column.id) {
            Arc::make_mut(field).metadata_mut().insert(PADDED_KEY.into(), length.to_string());
        }
    }
    Arc::new(Schema::new(fields))
}

/// A name for a column of our own, which starts with `stem` and is none of the user's `taken`.
pub(crate) fn free_name<'a>(stem: &str, taken: impl IntoIterator<Item = &'a String>) -> String {
    let clashing = taken.into_iter().filter(|name| name.to_lowercase().starts_with(stem));
    let longest = clashing.map(String::len).max();
    format!("{stem:#<width$}", width = longest.map_or(0, |length| length + 1))
}
