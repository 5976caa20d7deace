//! Taking in new columns, and giving them their place in a column mapping.

use itertools::Itertools;
use rowmark_table::{Error, Field, Formula, Result, Type};
use serde_json::Value as Json;

use super::Editor;
use crate::definition::columns::{self, FIRST_OWN_ID, MAPPING_ID, PHYSICAL_NAME};
use crate::definition::keys;

pub(super) fn default_without_sql(column: &str) -> Error {
    Error::invalid(format!("a Delta table needs the default of `{column}` as SQL"))
}

impl Editor<'_> {
    /// A top-level column of a new table: the only kind that may come with a formula.
    pub(super) fn adopt_column(&mut self, field: &Field) -> Result<Field> {
        let name = &field.name;
        let entries: Vec<(&str, Json)> = match &field.formula {
            None => return self.adopt(field),
            Some(Formula::Default(sql)) => vec![(columns::DEFAULT, sql.as_str().into())],
            Some(Formula::Generated(sql)) => vec![(columns::GENERATED, sql.as_str().into())],
            Some(Formula::Identity(_)) if field.data_type != Type::Long => {
                return Err(Error::invalid(format!(
                    "the identity column `{name}` must be a bigint"
                )));
            }
            Some(Formula::Identity(identity)) if identity.step == 0 => {
                return Err(Error::invalid(format!(
                    "the identity column `{name}` cannot step by 0"
                )));
            }
            Some(Formula::Identity(identity)) => vec![
                (columns::IDENTITY_START, identity.start.into()),
                (columns::IDENTITY_STEP, identity.step.into()),
                (columns::IDENTITY_EXPLICIT, identity.allows_explicit.into()),
            ],
        };
        let plain =
            Field { formula: None, initial_default: None, write_default: None, ..field.clone() };
        let column = Field { formula: field.formula.clone(), ..self.adopt(&plain)? };
        let entries = entries.into_iter().map(|(key, value)| (key.to_owned(), value));
        self.columns.metadata_mut(column.id).extend(entries);
        Ok(column)
    }

    /// A copy of `field` in which every field has an id and metadata.
    pub(super) fn adopt(&mut self, field: &Field) -> Result<Field> {
        if field.formula.is_some() {
            return Err(Error::unsupported(format!(
                "`{}` is a nested field, so it can neither have a default nor be generated",
                field.name
            )));
        }
        if field.initial_default.is_some() || field.write_default.is_some() {
            return Err(default_without_sql(&field.name));
        }
        self.last_new_id -= 1;
        let id = self.last_new_id;
        if let Some(comment) = &field.comment {
            self.columns.metadata_mut(id).insert(columns::COMMENT.into(), comment.as_str().into());
        }
        Ok(Field { id, data_type: self.adopt_type(&field.data_type)?, ..field.clone() })
    }

    pub(super) fn adopt_type(&mut self, data_type: &Type) -> Result<Type> {
        let mut part = |name: &str, field: &Field| {
            Ok::<_, Error>(Box::new(Field { name: name.into(), ..self.adopt(field)? }))
        };
        Ok(match data_type {
            Type::List(element) => Type::List(part("element", element)?),
            Type::Map { key, value } => {
                Type::Map { key: part("key", key)?, value: part("value", value)? }
            }
            Type::Struct(fields) => {
                Type::Struct(fields.iter().map(|field| self.adopt(field)).collect::<Result<_>>()?)
            }
            other => other.clone(),
        })
    }

    /// Gives each field that has none an id that the table has never used, and a physical name.
    pub(super) fn map_columns(&mut self, physical_name: impl Fn(&Field) -> String) -> Result<()> {
        let id_of = |field: &Field| self.columns.metadata(field.id, MAPPING_ID)?.as_i64();
        let recorded =
            self.metadata.properties().number(keys::MAX_COLUMN_ID, 0..=i64::from(i32::MAX))?;
        let mut last =
            self.columns.struct_fields().filter_map(id_of).fold(recorded.unwrap_or(0), i64::max);
        let unmapped = self.columns.struct_fields().filter(|field| id_of(field).is_none());
        for (id, name) in unmapped.map(|field| (field.id, physical_name(field))).collect_vec() {
            last += 1;
            if last >= FIRST_OWN_ID.into() {
                return Err(Error::unsupported("the table has run out of column ids"));
            }
            let entries = [(MAPPING_ID.into(), last.into()), (PHYSICAL_NAME.into(), name.into())];
            self.columns.metadata_mut(id).extend(entries);
        }
        self.metadata.configuration.insert(keys::MAX_COLUMN_ID.into(), last.to_string());
        Ok(())
    }

    /// Starts a mapping in which the files that exist keep their meaning.
    pub(super) fn map_columns_to_their_names(&mut self) -> Result<()> {
        for note in self.columns.notes.values_mut() {
            note.metadata.shift_remove(MAPPING_ID);
        }
        self.map_columns(|field| field.name.clone())
    }
}
