//! Creating, replacing and altering a table: from one version of its metadata to the next.

mod columns;
mod fit;
mod formulas;
mod partitioning;
mod properties;
mod sorting;
mod validity;

use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{
    Alteration, Error, Field, NameCase, Properties, Result, Schema, TableDefinition, Transform,
    Type,
};
use uuid::Uuid;

use crate::metadata::{
    FIRST_PARTITION_FIELD_ID, NameMapping, Order, SpecField, StoredSchema, TableMetadata,
};
use crate::properties::{CURRENT_SNAPSHOT_ID, FILE_FORMAT, FORMAT_VERSION, INT_MAX};
pub(crate) use fit::unproven;
use formulas::not_in_iceberg;

/// What Spark gives a table that asks for no version.
const DEFAULT_FORMAT_VERSION: u8 = 2;

/// Metadata that is being changed. The schema and the spec are recorded only when they are final.
struct Editor {
    metadata: TableMetadata,
    schema: Schema,
    /// The schema that `schema` evolves from, unless it is a wholly new one.
    evolved_from: Option<Arc<StoredSchema>>,
    spec: Vec<SpecField>,
    case: NameCase,
}

pub(crate) fn create(
    definition: &TableDefinition,
    case: NameCase,
    uuid: Uuid,
) -> Result<TableMetadata> {
    let location = definition.location.clone();
    let asks_for_version = definition.properties.contains_key(FORMAT_VERSION);
    let blank = TableMetadata {
        format_version: if asks_for_version { 1 } else { DEFAULT_FORMAT_VERSION },
        table_uuid: Some(uuid.to_string()),
        location: location.ok_or_else(|| Error::internal("a new table has no location"))?,
        last_partition_id: FIRST_PARTITION_FIELD_ID - 1,
        sort_orders: vec![Order::default()],
        ..TableMetadata::default()
    };
    replace(&blank, definition, case)
}

/// The table keeps its history, and the properties that the definition does not set.
pub(crate) fn replace(
    base: &TableMetadata,
    definition: &TableDefinition,
    case: NameCase,
) -> Result<TableMetadata> {
    validity::check_ids_remain(base)?;
    if !definition.clustered_by.is_empty() {
        return Err(no_clustering());
    }
    let mut metadata = base.clone();
    metadata.remove_main_branch();
    metadata.location = definition.location.clone().unwrap_or(metadata.location);
    // Spark falls back to gzip where this is not said.
    metadata.properties.entry(Properties::CODEC.into()).or_insert("zstd".into());
    let spec = base.default_spec_fields().to_vec();
    let mut editor = Editor { metadata, schema: Schema::default(), evolved_from: None, spec, case };

    let previous = base.schema_by_id(base.current_schema_id);
    editor.define_columns(&definition.schema, previous.map(|it| it.columns.as_ref()))?;
    editor.define_partitioning(&definition.partitioned_by)?;
    editor.set_order(&[], None)?;
    // SHOW CREATE TABLE prints these two, and what it prints must run.
    let mut properties = definition.properties.clone();
    properties.retain(|key, _| key != CURRENT_SNAPSHOT_ID && key != FILE_FORMAT);
    editor.set_properties(&properties)?;
    editor.finish()
}

pub(crate) fn alter(
    base: &TableMetadata,
    alterations: &[Alteration],
    case: NameCase,
) -> Result<TableMetadata> {
    validity::check_ids_remain(base)?;
    let current = base.current_schema()?;
    let mut editor = Editor {
        metadata: base.clone(),
        schema: current.columns.as_ref().clone(),
        evolved_from: Some(current.clone()),
        spec: base.default_spec_fields().to_vec(),
        case,
    };
    alterations.iter().try_for_each(|alteration| editor.apply(alteration))?;
    editor.finish()
}

impl Editor {
    fn apply(&mut self, alteration: &Alteration) -> Result<()> {
        use Alteration::*;
        match alteration {
            SetProperties(properties) => self.set_properties(properties),
            UnsetProperties(keys) => self.unset_properties(keys),
            AddColumn { parent, field, position } => {
                self.add_column(parent, field, position.as_ref())
            }
            DropColumn { column, if_exists } => self.drop_column(column, *if_exists),
            RenameColumn { column, name } => self.rename_column(column, name),
            WidenColumn { column, to } => self.widen_column(column, to),
            CommentColumn { column, comment } => self.comment_column(column, comment),
            MoveColumn { column, position } => self.move_column(column, position),
            DropNotNull { column } => self.drop_not_null(column),
            SetNotNull { column } => self.set_not_null(column),
            SetDefault { column, sql, value } => {
                self.set_default(column, sql.as_deref(), value.as_ref())
            }
            AddConstraint(_) => Err(not_in_iceberg("ADD CONSTRAINT")),
            DropConstraint { .. } => Err(not_in_iceberg("DROP CONSTRAINT")),
            ClusterBy(_) => Err(no_clustering()),
            AddPartitionField { term, name } => self.add_partition_field(term, name.as_deref()),
            DropPartitionField(term) => self.drop_partition_field(term),
            WriteOrder { terms, distribution } => self.set_order(terms, *distribution),
        }
    }

    fn finish(mut self) -> Result<TableMetadata> {
        let has_new_schema = self.evolved_from.as_ref().is_none_or(|it| *it.columns != self.schema);
        let has_new_spec = self.record_spec();
        if has_new_schema {
            self.check_columns()?;
            self.record_schema()?;
            NameMapping::keep_in_step(&mut self.metadata.properties, &self.schema)?;
        }
        if has_new_schema || has_new_spec {
            self.check_partition_names()?;
        }
        Ok(self.metadata)
    }

    /// Makes the schema the current one, under its old id if the table has had it before.
    fn record_schema(&mut self) -> Result<()> {
        let schemas = &mut self.metadata.schemas;
        let next_id = schemas.iter().map(|schema| schema.id + 1).max().unwrap_or(0);
        let new = StoredSchema::new(next_id, &self.schema, self.evolved_from.as_deref());
        let new = new.map_err(Error::invalid)?;
        let same = |old: &&Arc<StoredSchema>| {
            old.columns == new.columns && old.identifier_ids == new.identifier_ids
        };
        self.metadata.current_schema_id = schemas.iter().find(same).map_or(next_id, |old| old.id);
        if self.metadata.current_schema_id == next_id {
            schemas.push(Arc::new(new));
        }
        Ok(())
    }

    /// The field that `column` names, and the fields around it, outermost first.
    fn resolve(&self, column: &[String]) -> Result<(&Field, Vec<&Field>)> {
        let mut path = self.schema.resolve(column, self.case)?;
        let field = path.pop().ok_or_else(|| Error::invalid("a column's name is missing"))?;
        Ok((field, path))
    }

    /// The id and the dotted name of the column that a partition or sort field is computed from.
    fn resolve_source(
        &self,
        column: &[String],
        transform: &Transform,
        purpose: &str,
    ) -> Result<(i32, String)> {
        let (source, parents) = self.resolve(column)?;
        let name = dotted_name(source, &parents);
        let data_type = &source.data_type;
        let fault = match transform {
            _ if parents.iter().any(|parent| !matches!(parent.data_type, Type::Struct(_))) => {
                "it lies within an array or a map".into()
            }
            Transform::Bucket(size) | Transform::Truncate(size)
                if !(1..=INT_MAX).contains(size) =>
            {
                format!("the number in {transform} must be from 1 to {INT_MAX}")
            }
            _ if !transform.accepts(data_type) || *data_type == Type::Void => {
                format!("the transform {transform} does not apply to {data_type}")
            }
            _ => return Ok((source.id, name)),
        };
        Err(Error::invalid(format!("cannot {purpose} by `{name}`: {fault}")))
    }
}

fn no_clustering() -> Error {
    not_in_iceberg("CLUSTER BY").with_hint("ALTER TABLE ... WRITE ORDERED BY sets a sort order")
}

fn dotted_name(field: &Field, parents: &[&Field]) -> String {
    parents.iter().chain([&field]).map(|field| &field.name).join(".")
}
