//! One state of a table: its head, a point in its history, or a draft.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::DateTime;
use itertools::Itertools;
use rowmark_table::{
    Alteration, AsOf, Change, Error, Filter, NameCase, Result, ScanPlan, Snapshot, SortField,
    SortOrder, Storage, TableDefinition, TableInfo, Transaction, WriteRules,
};

use crate::commit::IcebergTransaction;
use crate::context::{Context, Origin};
use crate::metadata::{MAIN_BRANCH, NameMapping, StoredSnapshot, TableMetadata};
use crate::properties::{CURRENT_SNAPSHOT_ID, FILE_FORMAT, FORMAT_VERSION};
use crate::{MetadataFile, MetadataStore, define, plan, reserved, write_rules};

#[derive(Debug)]
pub(crate) struct IcebergSnapshot {
    info: TableInfo,
    context: Arc<Context>,
    snapshot: Option<Arc<StoredSnapshot>>,
    /// Or why the state is read-only.
    anchor: Result<Anchor>,
    is_draft: bool,
}

/// Where a commit on top of a state goes.
#[derive(Clone, Debug)]
pub(crate) struct Anchor {
    pub store: Arc<dyn MetadataStore>,
    /// The committed metadata that the state comes from. A new table has none.
    pub base: Option<Arc<MetadataFile>>,
}

impl IcebergSnapshot {
    /// A table that was opened by its path has no `anchor`.
    pub fn at(
        at: &AsOf,
        origin: Origin,
        file: &MetadataFile,
        anchor: Option<Anchor>,
    ) -> Result<Arc<dyn Snapshot>> {
        let metadata = &file.metadata;
        let name = &origin.name;
        let snapshot = find_snapshot(metadata, at, name)?.cloned();
        // As in Spark, a branch is read with the table's schema, and a fixed point with its own.
        let follows_table = match at {
            AsOf::Head => true,
            AsOf::Reference(name) => metadata.refs.get(name).is_none_or(|it| it.is_branch()),
            AsOf::Version(_) | AsOf::Time(_) => false,
        };
        let own_schema = snapshot.as_ref().and_then(|it| metadata.schema_by_id(it.schema_id?));
        let schema = own_schema.filter(|_| !follows_table).unwrap_or(metadata.current_schema()?);
        let anchor = match anchor {
            Some(anchor) if *at == AsOf::Head => Ok(anchor),
            Some(_) => Err(Error::invalid(format!("only the present state of {name} can change"))),
            None => Err(Error::unsupported(format!(
                "{name} was opened by its path, so it is read-only"
            ))
            .with_hint("only a table in a catalog can be changed safely")),
        };
        Self::build(Context::new(origin, metadata.clone(), schema.clone()), snapshot, anchor, false)
    }

    pub fn draft(
        origin: Origin,
        metadata: TableMetadata,
        anchor: Anchor,
    ) -> Result<Arc<dyn Snapshot>> {
        let snapshot = metadata.current_snapshot().cloned();
        Self::build(Context::current(origin, Arc::new(metadata))?, snapshot, Ok(anchor), true)
    }

    fn build(
        context: Arc<Context>,
        snapshot: Option<Arc<StoredSnapshot>>,
        anchor: Result<Anchor>,
        is_draft: bool,
    ) -> Result<Arc<dyn Snapshot>> {
        let metadata = &context.metadata;
        // A bad mapping fails the scan, and leaves it possible to set a good one.
        let name_mapping = NameMapping::of(&metadata.properties).ok().flatten();
        let info = TableInfo {
            name: context.name.clone(),
            format: "iceberg",
            location: metadata.location.clone(),
            version: snapshot.as_ref().map(|snapshot| snapshot.snapshot_id),
            schema: context.schema.columns.clone(),
            partition_spec: context.spec(metadata.default_spec_id)?.clone(),
            sort_order: sort_order(metadata),
            properties: listed_properties(metadata),
            name_mapping: name_mapping.map(|mapping| mapping.fields().into()),
            row_lineage: (metadata.format_version >= 3).then(reserved::row_lineage),
        };
        Ok(Arc::new(Self { info, context, snapshot, anchor, is_draft }))
    }

    fn redefined(
        &self,
        redefine: impl FnOnce(&TableMetadata) -> Result<TableMetadata>,
    ) -> Result<Arc<dyn Snapshot>> {
        let anchor = self.anchor.clone()?;
        Self::draft(self.context.origin(), redefine(&self.context.metadata)?, anchor)
    }
}

#[async_trait]
impl Snapshot for IcebergSnapshot {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn is_draft(&self) -> bool {
        self.is_draft
    }

    async fn plan(&self, filter: &Filter) -> Result<ScanPlan> {
        if self.info.name_mapping.is_none() {
            let properties = &self.context.metadata.properties;
            NameMapping::of(properties).map_err(|error| error.context(&self.info.name))?;
        }
        plan::plan(self.snapshot.as_ref(), filter, &self.context).await
    }

    fn write_rules(&self) -> Result<WriteRules> {
        self.anchor.as_ref().map_err(Error::clone)?;
        let name = &self.info.name;
        write_rules::of(&self.context)
            .map_err(|error| error.context(format!("cannot write to {name}")))
    }

    fn alter(&self, alterations: &[Alteration], case: NameCase) -> Result<Arc<dyn Snapshot>> {
        self.redefined(|metadata| define::alter(metadata, alterations, case))
    }

    fn replace(&self, definition: &TableDefinition, case: NameCase) -> Result<Arc<dyn Snapshot>> {
        self.redefined(|metadata| define::replace(metadata, definition, case))
    }

    fn begin(
        &self,
        change: Arc<Change>,
        storage: Arc<dyn Storage>,
    ) -> Result<Box<dyn Transaction>> {
        let (anchor, context) = (self.anchor.clone()?, self.context.clone());
        Ok(Box::new(IcebergTransaction::new(anchor, context, self.is_draft, change, storage)?))
    }
}

fn find_snapshot<'a>(
    metadata: &'a TableMetadata,
    at: &AsOf,
    table: &str,
) -> Result<Option<&'a Arc<StoredSnapshot>>> {
    let id = match at {
        AsOf::Head => return Ok(metadata.current_snapshot()),
        AsOf::Reference(name) if name == MAIN_BRANCH => return Ok(metadata.current_snapshot()),
        AsOf::Version(id) => *id,
        AsOf::Reference(name) => {
            let missing = || {
                Error::not_found(format!("{table} has no branch or tag `{name}`"))
                    .suggesting(name, metadata.refs.keys().map(String::as_str))
            };
            metadata.refs.get(name).ok_or_else(missing)?.snapshot_id
        }
        AsOf::Time(time) => {
            let log = &metadata.snapshot_log;
            let entry = log.iter().rfind(|entry| entry.timestamp_ms <= *time).ok_or_else(|| {
                let error = format!("{table} has no snapshot at or before {}", spell_time(*time));
                log.first().into_iter().fold(Error::not_found(error), |error, first| {
                    error
                        .with_hint(format!("its oldest is from {}", spell_time(first.timestamp_ms)))
                })
            });
            entry?.snapshot_id
        }
    };
    let missing = || Error::not_found(format!("{table} has no snapshot with the id {id}"));
    metadata.snapshot_by_id(id).map(Some).ok_or_else(missing)
}

fn spell_time(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis).map_or(format!("{millis} ms"), |time| time.to_string())
}

fn sort_order(metadata: &TableMetadata) -> SortOrder {
    let fields = metadata.default_order_fields().iter().map(SortField::from).collect_vec();
    SortOrder { id: if fields.is_empty() { 0 } else { metadata.default_sort_order_id }, fields }
}

/// The stored properties, and those that Spark derives.
fn listed_properties(metadata: &TableMetadata) -> BTreeMap<String, String> {
    let mut properties = metadata.properties.clone();
    let file_format = properties.get(write_rules::DATA_FORMAT).map_or("parquet", String::as_str);
    let derived = [
        (FILE_FORMAT, format!("iceberg/{file_format}")),
        (FORMAT_VERSION, metadata.format_version.to_string()),
        (CURRENT_SNAPSHOT_ID, metadata.current_id().map_or("none".into(), |id| id.to_string())),
    ];
    properties.extend(derived.map(|(key, value)| (key.to_owned(), value)));
    properties
}
