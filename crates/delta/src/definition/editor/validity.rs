//! What a changed schema must satisfy for every engine to load it.

use itertools::Itertools;
use rowmark_table::limits::TABLE_TYPE_DEPTH;
use rowmark_table::{Error, Field, NameCase, Result, Type};

use super::{Editor, ROW_TRACKING_KEYS};
use crate::definition::columns::{Mapping, members};
use crate::definition::write_rules::check_feed_columns;

pub(super) const MAPPING_HINT: &str = "set the table property 'delta.columnMapping.mode' = 'name'; \
                                       older readers will need support for column mapping";

/// Spark writes no Parquet column whose name has one of these.
const NEED_MAPPING: [char; 10] = [' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '='];

pub(super) fn repeated_not_null(name: &str) -> Error {
    Error::unsupported(format!(
        "`{name}` lies within an array or a map, where a Delta table has no NOT NULL"
    ))
}

impl Editor<'_> {
    /// Only what changed is checked: another engine's columns may break a rule of ours.
    pub(super) fn check_columns(&self) -> Result<()> {
        let columns = &self.columns.schema.fields;
        if columns.is_empty() {
            return Err(Error::invalid("a table needs at least one column"));
        }
        if let Some(Field { name, .. }) =
            columns.iter().find(|column| column.depth() > TABLE_TYPE_DEPTH)
        {
            return Err(Error::unsupported(format!(
                "`{name}` is nested over {TABLE_TYPE_DEPTH} levels deep"
            )));
        }
        self.check_siblings(columns)?;
        for field in self.columns.fields() {
            self.check_siblings(members(field))?;
            let is_hollow = matches!(&field.data_type, Type::Struct(fields) if fields.is_empty());
            if is_hollow && self.previous(field) != Some(field) {
                let name = &field.name;
                return Err(Error::invalid(format!(
                    "the struct `{name}` needs at least one field"
                )));
            }
        }
        for field in self.columns.struct_fields().filter(|field| field.required) {
            if self.previous(field).is_none() && self.columns.is_repeated(field.id) {
                return Err(repeated_not_null(&self.columns.label(field.id)));
            }
            if field.data_type == Type::Void {
                let name = &field.name;
                return Err(Error::invalid(format!("`{name}` is void, so it can only be NULL")));
            }
        }
        Ok(())
    }

    /// Refuses the names of the columns that files hold beside the table's own.
    pub(super) fn check_reserved_names(&self) -> Result<()> {
        if self.metadata.wants_change_feed() {
            check_feed_columns(&self.columns)?;
        }
        for name in ROW_TRACKING_KEYS.iter().filter_map(|key| self.metadata.configuration.get(*key))
        {
            if self.columns.schema.fields.iter().any(|it| NameCase::Ignore.same(&it.name, name)) {
                return Err(Error::invalid(format!("row tracking uses the column name `{name}`")));
            }
        }
        Ok(())
    }

    /// Names that differ only by case are the same name here, whatever the session says.
    fn check_siblings(&self, fields: &[Field]) -> Result<()> {
        let counts = fields.iter().counts_by(|field| NameCase::Ignore.fold(&field.name));
        let is_newly_named = |it: &&Field| self.previous(it).is_none_or(|old| old.name != it.name);
        for Field { name, .. } in fields.iter().filter(is_newly_named) {
            if name.is_empty() {
                return Err(Error::invalid("a column's name cannot be empty"));
            }
            if counts.get(&NameCase::Ignore.fold(name)).is_some_and(|count| *count > 1) {
                return Err(Error::invalid(format!("there is already a column named `{name}`")));
            }
            if self.columns.mapping == Mapping::None
                && let Some(found) = name.chars().find(|c| NEED_MAPPING.contains(c))
            {
                return Err(Error::invalid(format!(
                    "the column name `{name}` has {found:?} in it, which needs column mapping"
                ))
                .with_hint(MAPPING_HINT));
            }
        }
        Ok(())
    }

    fn previous(&self, field: &Field) -> Option<&Field> {
        self.base?.columns.schema.field(field.id)
    }
}
