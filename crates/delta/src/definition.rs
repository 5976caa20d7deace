//! What a table is, as opposed to which files it has: its protocol, schema and properties, and
//! the partition values and statistics that only they give a meaning to.

mod actions;
mod char_types;
mod clustering;
mod columns;
mod constraints;
mod editor;
mod features;
mod keys;
mod partition;
mod schema_json;
mod settings;
mod stats;
mod text;
mod widening;
mod write_rules;

use std::collections::BTreeMap;
use std::sync::Arc;

use rowmark_table::{
    Details, Error, ErrorKind, Field, MappedField, PartitionSpec, Result, RowLineage, TableInfo,
    Type,
};

pub(crate) use self::actions::{Metadata, Protocol};
use self::columns::{Columns, Mapping, ROW_ID, ROW_VERSION};
pub(crate) use self::settings::LogSettings;
use self::stats::StatsColumn;
pub(crate) use self::write_rules::change_type_field;

/// A table's protocol, metadata and clustering, understood.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub protocol: Protocol,
    pub metadata: Metadata,
    /// The configuration of the domain `delta.clustering`.
    pub clustering: Option<String>,
    /// What messages call the table.
    table: String,
    columns: Arc<Columns>,
    spec: Arc<PartitionSpec>,
    stats_columns: Arc<[StatsColumn]>,
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        (&self.protocol, &self.metadata, &self.clustering)
            == (&other.protocol, &other.metadata, &other.clustering)
    }
}

impl Definition {
    /// Refuses, by the feature's name, what we cannot read.
    pub fn read(
        table: &str,
        protocol: Protocol,
        metadata: Metadata,
        clustering: Option<String>,
    ) -> Result<Self> {
        let understand = || {
            protocol.check_readable()?;
            metadata.check_format()?;
            let columns = schema_json::read(&protocol, &metadata)?;
            widening::check_recorded_changes(&columns)?;
            Ok::<_, Error>((partition::spec(&columns, &metadata.partition_columns)?, columns))
        };
        let (spec, columns) =
            understand().map_err(|error| error.context(format!("cannot read {table}")))?;
        Ok(Self {
            stats_columns: StatsColumn::all(&columns, &spec).into(),
            table: table.to_owned(),
            columns: Arc::new(columns),
            spec: Arc::new(spec),
            protocol,
            metadata,
            clustering,
        })
    }

    pub fn info(&self, name: &str, location: &str, version: Option<i64>) -> TableInfo {
        let goes_by_name = self.columns.mapping != Mapping::Id;
        TableInfo {
            name: name.to_owned(),
            format: crate::FORMAT,
            id: Some(self.metadata.id.clone()),
            location: location.to_owned(),
            version,
            schema: Arc::new(self.columns.schema.clone()),
            partition_spec: self.spec.clone(),
            properties: self.listed_properties(),
            clustering: self.clustering_ids(),
            name_mapping: goes_by_name.then(|| self.name_mapping()),
            ignores_field_ids: goes_by_name,
            converts_calendars: true,
            padded: char_types::padded(&self.columns),
            row_lineage: self.row_lineage(),
            ..TableInfo::default()
        }
    }

    /// The facts that need no file of the log.
    pub fn details(&self) -> Details {
        Details {
            id: Some(self.metadata.id.clone()),
            created_ms: self.metadata.created_time,
            reader_version: self.protocol.min_reader_version,
            writer_version: self.protocol.min_writer_version,
            features: self.protocol.features().into_iter().map(str::to_owned).collect(),
            ..Details::default()
        }
    }

    /// `base` is `None` for a new table, which shuts nobody out.
    pub fn notices(&self, base: Option<&Self>) -> Vec<String> {
        base.map(|base| self.protocol.notices(&base.protocol)).unwrap_or_default()
    }

    /// The features that a reader has to know.
    pub fn demands(&self) -> Vec<String> {
        self.protocol.demands()
    }

    pub fn partition_columns(&self) -> &[String] {
        &self.metadata.partition_columns
    }

    fn listed_properties(&self) -> BTreeMap<String, String> {
        let mut properties = self.metadata.configuration.clone();
        properties.extend(self.protocol.as_properties());
        properties.extend(self.metadata.description.clone().map(|it| (keys::COMMENT.into(), it)));
        properties
    }

    /// A partition column has its value from the log even where a file holds it, so it has no name.
    fn name_mapping(&self) -> Arc<[MappedField]> {
        let stored = self.columns.schema.fields.iter().filter(|it| !self.is_partition(it.id));
        let lineage = self.row_lineage().map(|it| [it.row_id, it.last_updated]);
        let lineage = lineage.iter().flatten().map(MappedField::from);
        stored.map(|field| self.columns.mapped(field)).chain(lineage).collect()
    }

    fn row_lineage(&self) -> Option<RowLineage> {
        let field =
            |id, key| Some(Field::new(id, self.metadata.configuration.get(key)?, Type::Long));
        self.tracks_rows().then_some(())?;
        Some(RowLineage {
            row_id: field(ROW_ID, keys::ROW_ID_COLUMN)?,
            last_updated: field(ROW_VERSION, keys::ROW_VERSION_COLUMN)?,
        })
    }

    fn is_partition(&self, id: i32) -> bool {
        self.spec.fields.iter().any(|field| field.source_id == id)
    }
}

/// The log holds something that the protocol does not allow.
fn damaged(fault: impl Into<String>) -> Error {
    Error::new(ErrorKind::Corrupt, fault)
}
