//! What a table's definition and properties ask of whoever writes its rows.

use std::collections::BTreeSet;

use rowmark_table::{
    ChangeFeed, Error, Field, FileLayout, LayoutDefaults, NameCase, Properties, Result, Schema,
    StoredColumns, Type, WriteMode, WriteRules,
};

use super::columns::{CHANGE_TYPE, Columns, FIRST_OWN_ID, Mapping, ROW_ID, ROW_VERSION};
use super::{Definition, features, keys};

const CHANGE_TYPE_NAME: &str = "_change_type";
/// Readers of the change feed add these to the table's columns.
const FEED_COLUMNS: [&str; 3] = [CHANGE_TYPE_NAME, "_commit_version", "_commit_timestamp"];

impl Definition {
    pub fn write_rules(&self, location: &str) -> Result<WriteRules> {
        self.check_writable()?;
        self.rules(location.trim_end_matches('/')).map_err(|error| self.unwritable(error))
    }

    /// Why no row may be deleted or changed, if none may.
    pub(super) fn removal_refusal(&self) -> Option<Error> {
        let (table, key) = (&self.table, keys::APPEND_ONLY);
        self.metadata.is_on(key).then(|| {
            Error::invalid(format!(
                "{table} is append-only ({key} = true): its rows cannot be deleted or changed"
            ))
            .with_hint(format!("set the table property '{key}' = 'false' first"))
        })
    }

    fn rules(&self, location: &str) -> Result<WriteRules> {
        check_storable(&self.columns)?;
        let settings = self.log_settings();
        if settings.change_feed {
            check_feed_columns(&self.columns)?;
        }
        let (mode, marks_refusal) = match settings.writes_vectors {
            true => (WriteMode::MergeOnRead, None),
            false => (WriteMode::CopyOnWrite, Some(self.marks_refusal())),
        };
        let partitions = self.spec.fields.iter();
        let may_be_empty =
            partitions.filter(|it| matches!(it.source_type, Type::String | Type::Binary));
        Ok(WriteRules {
            delete_mode: mode,
            update_mode: mode,
            merge_mode: mode,
            marks_refusal,
            removal_refusal: self.removal_refusal(),
            constraints: self.constraints()?,
            empty_is_null: may_be_empty.map(|field| field.source_id).collect(),
            parses_strings: true,
            change_feed: settings.change_feed.then(|| ChangeFeed {
                folder: format!("{location}/_change_data"),
                kind: change_type_field(),
            }),
            layout: FileLayout {
                metrics: self.metrics_modes()?,
                columns: self.stored_columns(),
                ..layout(self.metadata.properties(), location, &self.columns.schema)?
            },
            retry: self.metadata.properties().retry()?,
        })
    }

    fn marks_refusal(&self) -> Error {
        let key = keys::VECTORS;
        Error::unsupported(format!(
            "{} does not have deletion vectors turned on, so it cannot record merge-on-read \
             deletes; set the table property '{key}' = 'true'",
            self.table
        ))
        .with_hint("older readers will need support for them; copy-on-write works on every table")
    }

    fn stored_columns(&self) -> StoredColumns {
        let columns = &self.columns;
        let renamed = columns.fields().filter(|it| columns.physical_name(it) != it.name);
        let is_own = |id: &i32| columns.mapping == Mapping::None || *id >= FIRST_OWN_ID;
        let own_ids = columns.fields().map(|field| field.id).filter(is_own);
        let keeps_partitions = self.protocol.has(features::MATERIALIZED_PARTITIONS)
            || self.metadata.is_on(keys::WRITE_PARTITIONS);
        StoredColumns {
            names: renamed.map(|it| (it.id, columns.physical_name(it).to_owned())).collect(),
            unnumbered: own_ids.chain([ROW_ID, ROW_VERSION, CHANGE_TYPE]).collect(),
            omitted: match keeps_partitions {
                true => BTreeSet::new(),
                false => self.spec.fields.iter().map(|field| field.source_id).collect(),
            },
        }
    }
}

/// Reads every property of the layout, so it also serves to check them.
pub(super) fn layout(properties: Properties, folder: &str, schema: &Schema) -> Result<FileLayout> {
    let defaults = LayoutDefaults {
        target_file_bytes: keys::target_file_bytes(properties)?.unwrap_or(512 << 20),
        codec: keys::codec(properties)?,
        // A table that asks for the first version of Parquet has readers that know no other.
        delta_integers: properties.0.get(keys::PARQUET_VERSION).is_none_or(|it| it != "1.0.0"),
    };
    properties.layout(folder.to_owned(), schema, defaults)
}

pub(super) fn check_feed_columns(columns: &Columns) -> Result<()> {
    for column in &columns.schema.fields {
        let names = [&column.name, columns.physical_name(column)];
        let is_named = |reserved: &&str| names.iter().any(|it| NameCase::Ignore.same(it, reserved));
        if let Some(name) = FEED_COLUMNS.into_iter().find(is_named) {
            return Err(Error::invalid(format!(
                "a table with a change data feed ({}) cannot have a column `{name}`",
                keys::CHANGE_FEED
            )));
        }
    }
    Ok(())
}

/// Files leave out void fields, and Parquet has no form for what that would leave empty.
fn check_storable(columns: &Columns) -> Result<()> {
    for column in &columns.schema.fields {
        let is_variant =
            |it: &&Field| matches!(&it.data_type, Type::Unsupported(it) if it == "variant");
        column.check_supported().map_err(|error| {
            match column.descendants().iter().any(is_variant) {
                true => {
                    error.with_hint(format!("it needs the table feature {}", features::VARIANT))
                }
                false => error,
            }
        })?;
    }
    let is_void = |field: &Field| field.data_type == Type::Void;
    if columns.schema.fields.iter().all(is_void) {
        return Err(Error::invalid("all of its columns are void"));
    }
    let is_unstorable = |field: &&Field| match &field.data_type {
        Type::Struct(fields) => fields.iter().all(is_void),
        _ => is_void(field) && columns.is_repeated(field.id),
    };
    match columns.fields().find(is_unstorable) {
        Some(field) => Err(Error::invalid(format!(
            "a file cannot store `{}`, which has the type {}",
            columns.label(field.id),
            field.data_type
        ))
        .with_hint("give it a type other than void")),
        None => Ok(()),
    }
}

pub(crate) fn change_type_field() -> Field {
    Field::new(CHANGE_TYPE, CHANGE_TYPE_NAME, Type::String)
}
