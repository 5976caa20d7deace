//! What a changed definition must satisfy for every engine to load it.

use std::collections::HashMap;

use itertools::Itertools;
use rowmark_table::limits::TABLE_TYPE_DEPTH;
use rowmark_table::{Error, Field, Result, TimeUnit, Type};

use super::Editor;
use crate::metadata::TableMetadata;
use crate::reserved;

/// No table comes near it by counting, and the reserved ids lie above it.
const MAX_ID: i32 = 2_000_000_000;

pub(super) fn check_ids_remain(metadata: &TableMetadata) -> Result<()> {
    let mut ids = [metadata.last_column_id, metadata.last_partition_id]
        .into_iter()
        .chain(metadata.schemas.iter().map(|schema| schema.id))
        .chain(metadata.partition_specs.iter().map(|spec| spec.spec_id))
        .chain(metadata.sort_orders.iter().map(|order| order.order_id));
    match ids.find(|id| *id > MAX_ID) {
        Some(id) => {
            Err(Error::unsupported(format!("the table has the id {id}, and none is left after it")))
        }
        None => Ok(()),
    }
}

impl Editor {
    /// Only what changed is checked: another engine's columns may break a rule of ours.
    pub(super) fn check_columns(&self) -> Result<()> {
        let columns = &self.schema.fields;
        if columns.is_empty() {
            return Err(Error::invalid("a table needs at least one column"));
        }
        for column in columns.iter().filter(|column| self.is_newly_named(column)) {
            if reserved::NAMES.iter().any(|name| self.case.same(name, &column.name)) {
                let name = &column.name;
                return Err(Error::invalid(format!("`{name}` is the name of a metadata column"))
                    .with_hint("give the column another name"));
            }
        }
        if let Some(Field { name, .. }) =
            columns.iter().find(|column| column.depth() > TABLE_TYPE_DEPTH)
        {
            return Err(Error::unsupported(format!(
                "`{name}` is nested over {TABLE_TYPE_DEPTH} levels deep"
            )));
        }
        self.check_siblings(columns)?;
        for field in columns.iter().flat_map(Field::descendants) {
            if let Type::Struct(fields) = &field.data_type {
                self.check_siblings(fields)?;
            }
            if self.has_new_default(field)
                || self.previous(field).is_none_or(|old| old.data_type != field.data_type)
            {
                self.check_type(field)?;
            }
        }
        // Iceberg finds fields by dotted name, so `a.b` would clash with a `b` in a struct `a`.
        match self.schema.dotted_names().into_iter().map(|(name, _)| name).duplicates().next() {
            Some(name) => Err(Error::invalid(format!("two columns have the full name `{name}`"))),
            None => Ok(()),
        }
    }

    fn check_siblings(&self, fields: &[Field]) -> Result<()> {
        let counts = fields.iter().counts_by(|field| self.case.fold(&field.name));
        for field in fields.iter().filter(|field| self.is_newly_named(field)) {
            let name = &field.name;
            if name.is_empty() {
                return Err(Error::invalid("a column's name cannot be empty"));
            }
            if counts.get(&self.case.fold(name)).is_some_and(|count| *count > 1) {
                return Err(Error::invalid(format!("there is already a column named `{name}`")));
            }
        }
        Ok(())
    }

    fn check_type(&self, field: &Field) -> Result<()> {
        let Field { name, data_type, .. } = field;
        let has_default = field.initial_default.is_some() || field.write_default.is_some();
        let newer = match data_type {
            Type::Unsupported(_) => return field.check_supported(),
            Type::Struct(fields) if fields.is_empty() => {
                return Err(Error::invalid(format!(
                    "the struct `{name}` needs at least one field"
                )));
            }
            Type::Decimal { precision, scale }
                if !(1..=38).contains(precision) || scale > precision =>
            {
                return Err(Error::invalid(format!("`{name}` has the invalid type {data_type}")));
            }
            Type::Void if field.required || has_default => {
                return Err(Error::invalid(format!("`{name}` is void, so it can only be NULL")));
            }
            Type::Void | Type::Timestamp { unit: TimeUnit::Nanos, .. } => {
                format!("type {data_type}")
            }
            _ if self.has_new_default(field) => "default value".into(),
            _ => return Ok(()),
        };
        let version = self.metadata.format_version;
        if version >= 3 {
            return Ok(());
        }
        Err(Error::unsupported(format!(
            "the {newer} of `{name}` needs Iceberg format version 3, and the table has {version}"
        ))
        .with_hint("set the table property 'format-version' = '3'"))
    }

    /// Java cannot load a table in which any spec, even an old one, has a field that is named for
    /// another column than its source.
    pub(super) fn check_partition_names(&self) -> Result<()> {
        let columns: HashMap<String, i32> = self.schema.dotted_names().into_iter().collect();
        let fields = self.metadata.partition_specs.iter().flat_map(|spec| &spec.fields);
        let mut fields = fields.filter(|field| self.schema.field(field.source()).is_some());
        match fields.find(|field| columns.get(&field.name).is_some_and(|id| *id != field.source()))
        {
            Some(field) => Err(Error::invalid(format!(
                "`{}` cannot name both a column and a partition field of another column",
                field.name
            ))),
            None => Ok(()),
        }
    }

    fn previous(&self, field: &Field) -> Option<&Field> {
        self.evolved_from.as_ref()?.columns.field(field.id)
    }

    fn has_new_default(&self, field: &Field) -> bool {
        field.write_default.is_some()
            && self.previous(field).is_none_or(|old| old.write_default != field.write_default)
    }

    fn is_newly_named(&self, field: &Field) -> bool {
        self.previous(field).is_none_or(|old| old.name != field.name)
    }
}
