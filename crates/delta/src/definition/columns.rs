//! A table's columns: the model's schema, and what the log says about them beyond it.

use std::collections::BTreeMap;

use rowmark_table::{Field, MappedField, Properties, Result, Schema, Type};
use serde_json::{Map, Value as Json};

use super::keys;

/// The keys of a column's metadata.
pub(super) const COMMENT: &str = "comment";
pub(super) const MAPPING_ID: &str = "delta.columnMapping.id";
pub(super) const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
pub(super) const DEFAULT: &str = "CURRENT_DEFAULT";
pub(super) const GENERATED: &str = "delta.generationExpression";
pub(super) const IDENTITY_START: &str = "delta.identity.start";
pub(super) const IDENTITY_STEP: &str = "delta.identity.step";
pub(super) const IDENTITY_EXPLICIT: &str = "delta.identity.allowExplicitInsert";
pub(super) const IDENTITY_LAST: &str = "delta.identity.highWaterMark";
pub(super) const INVARIANT: &str = "delta.invariants";

/// The ids from here on are our own, for fields that the table does not number.
pub(super) const FIRST_OWN_ID: i32 = 1 << 30;
/// These are no columns of the table, and lie above the ids that its fields are given.
pub(super) const ROW_ID: i32 = 2_000_000_001;
pub(super) const ROW_VERSION: i32 = 2_000_000_002;
pub(super) const CHANGE_TYPE: i32 = 2_000_000_003;

/// How the columns of a data file are found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Mapping {
    #[default]
    None,
    Name,
    Id,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Columns {
    pub schema: Schema,
    pub mapping: Mapping,
    /// By field id.
    pub notes: BTreeMap<i32, Note>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Note {
    /// All of a struct field's metadata. Comments and formulas are written from here.
    pub metadata: Map<String, Json>,
    /// How the log spells a type that we do not support.
    pub unsupported_type: Option<Json>,
    /// `char(n)` or `varchar(n)`, where a string was declared as that.
    pub char_type: Option<String>,
}

impl Mapping {
    pub fn of(properties: Properties) -> Result<Self> {
        let mode = properties.get(keys::MAPPING_MODE, "none, name or id", |mode| match mode {
            "none" => Some(Self::None),
            "name" => Some(Self::Name),
            "id" => Some(Self::Id),
            _ => None,
        })?;
        Ok(mode.unwrap_or_default())
    }
}

impl Columns {
    /// Every field at any depth, parents first.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.schema.fields.iter().flat_map(Field::descendants)
    }

    /// The fields that have a name and metadata of their own: no elements, keys or values.
    pub fn struct_fields(&self) -> impl Iterator<Item = &Field> {
        self.schema.fields.iter().chain(self.fields().flat_map(members))
    }

    pub fn metadata(&self, id: i32, key: &str) -> Option<&Json> {
        self.notes.get(&id)?.metadata.get(key)
    }

    pub fn metadata_mut(&mut self, id: i32) -> &mut Map<String, Json> {
        &mut self.notes.entry(id).or_default().metadata
    }

    /// What files, statistics and partition values call the field.
    pub fn physical_name<'a>(&'a self, field: &'a Field) -> &'a str {
        let name = self.metadata(field.id, PHYSICAL_NAME).and_then(Json::as_str);
        name.filter(|_| self.mapping != Mapping::None).unwrap_or(&field.name)
    }

    pub fn physical_path(&self, id: i32) -> Vec<&str> {
        let path = self.schema.path_to(id).unwrap_or_default();
        path.into_iter().map(|field| self.physical_name(field)).collect()
    }

    pub fn by_physical_path(&self, path: &[impl AsRef<str>]) -> Option<&Field> {
        let mut siblings: Vec<&Field> = self.schema.fields.iter().collect();
        let mut found = None;
        for name in path {
            let field = *siblings.iter().find(|it| self.physical_name(it) == name.as_ref())?;
            (siblings, found) = (field.children(), Some(field));
        }
        found
    }

    pub fn mapped(&self, field: &Field) -> MappedField {
        MappedField {
            id: Some(field.id),
            names: vec![self.physical_name(field).to_owned()],
            children: field.children().into_iter().map(|child| self.mapped(child)).collect(),
        }
    }

    /// The field's name as SQL.
    pub fn name(&self, id: i32) -> String {
        self.schema.qualified_name(id).unwrap_or_default()
    }

    /// The field's dotted name, for a message.
    pub fn label(&self, id: i32) -> String {
        let path = self.schema.path_to(id).unwrap_or_default();
        path.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(".")
    }

    /// Whether the field lies within an array or a map.
    pub fn is_repeated(&self, id: i32) -> bool {
        let path = self.schema.path_to(id).unwrap_or_default();
        path.iter().rev().skip(1).any(|parent| !matches!(parent.data_type, Type::Struct(_)))
    }
}

/// The fields of a struct, and none of any other type.
pub(super) fn members(field: &Field) -> &[Field] {
    match &field.data_type {
        Type::Struct(fields) => fields,
        _ => &[],
    }
}
