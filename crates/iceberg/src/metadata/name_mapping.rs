//! Field ids for the columns of imported files, which have only names.

use std::collections::BTreeMap;

use rowmark_table::{Error, Field, MappedField, Result, Schema};
use serde::{Deserialize, Serialize};

use super::JsonObject;

#[derive(Debug)]
pub(crate) struct NameMapping(Vec<Mapped>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Mapped {
    #[serde(skip_serializing_if = "Option::is_none")]
    field_id: Option<i32>,
    #[serde(default)]
    names: Vec<String>,
    #[serde(default, deserialize_with = "super::or_empty", skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Mapped>,
    #[serde(flatten)]
    other: JsonObject,
}

impl NameMapping {
    pub const PROPERTY: &str = "schema.name-mapping.default";

    pub fn of(properties: &BTreeMap<String, String>) -> Result<Option<Self>> {
        let parsed =
            properties.get(Self::PROPERTY).map(|json| serde_json::from_str(json).map(Self));
        parsed.transpose().map_err(|error| {
            Error::invalid(format!(
                "the table property {} is no name mapping: {error}",
                Self::PROPERTY
            ))
        })
    }

    pub fn fields(&self) -> Vec<MappedField> {
        self.0.iter().map(Mapped::to_model).collect()
    }

    /// Adds the new fields and names of `schema` to the mapping in `properties`, if there is one.
    pub fn keep_in_step(properties: &mut BTreeMap<String, String>, schema: &Schema) -> Result<()> {
        if let Some(Self(mut mapped)) = Self::of(properties)? {
            extend(&mut mapped, schema.fields.iter().collect());
            let json = serde_json::to_string(&mapped).map_err(Error::internal)?;
            properties.insert(Self::PROPERTY.into(), json);
        }
        Ok(())
    }
}

impl Mapped {
    fn to_model(&self) -> MappedField {
        let children = self.fields.iter().map(Self::to_model).collect();
        MappedField { id: self.field_id, names: self.names.clone(), children }
    }
}

/// A name never moves to another field: the imported files still mean the old one by it, and would
/// show a dropped or renamed column's values in the column that took its name.
fn extend(mapped: &mut Vec<Mapped>, fields: Vec<&Field>) {
    for field in fields {
        let is_taken = mapped.iter().any(|sibling| sibling.names.contains(&field.name));
        let known = mapped.iter().position(|sibling| sibling.field_id == Some(field.id));
        let at = known.unwrap_or_else(|| {
            mapped.push(Mapped { field_id: Some(field.id), ..Mapped::default() });
            mapped.len() - 1
        });
        if !is_taken {
            mapped[at].names.push(field.name.clone());
        }
        extend(&mut mapped[at].fields, field.children());
    }
}
