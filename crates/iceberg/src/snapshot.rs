//! One state of a table: its head, a point in its history, or a draft.

mod travel;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use rowmark_table::{
    Alteration, AsOf, Change, CommitRecord, Constraint, Details, Error, Filter, NameCase,
    Reference, ReferenceKind, Result, ScanPlan, Schema, Snapshot, SortField, SortOrder, Storage,
    TableDefinition, TableInfo, Transaction, WriteRules,
};

use crate::commit::IcebergTransaction;
use crate::context::{Context, Origin};
use crate::manifest::{manifests_of, read_manifests};
use crate::metadata::{BOOKMARK, MAIN_BRANCH, NameMapping, StoredSnapshot, TableMetadata};
use crate::properties::{CURRENT_SNAPSHOT_ID, FILE_FORMAT, FORMAT_VERSION};
use crate::{MetadataFile, MetadataStore, define, history, plan, reserved, write_rules};
pub(crate) use travel::canonical;
use travel::find_snapshot;

#[derive(Debug)]
pub(crate) struct IcebergSnapshot {
    pub info: TableInfo,
    pub context: Arc<Context>,
    pub snapshot: Option<Arc<StoredSnapshot>>,
    /// Or why the state is read-only.
    pub anchor: Result<Anchor>,
    pub draft: Option<Draft>,
}

#[derive(Debug, Default)]
pub(crate) struct Draft {
    unproven: Vec<Constraint>,
    notices: Vec<String>,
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
        let branch = match canonical(at) {
            AsOf::Head => Some(MAIN_BRANCH.to_owned()),
            AsOf::Reference(name) => metadata.tip_id(&name).map(|_| name),
            AsOf::Version(_) | AsOf::Time(_) => None,
        };
        let own_schema = snapshot.as_ref().and_then(|it| metadata.schema_by_id(it.schema_id?));
        let schema = own_schema.filter(|_| branch.is_none()).unwrap_or(metadata.current_schema()?);
        let anchor = match (anchor, at) {
            (Some(anchor), _) if branch.is_some() => Ok(anchor),
            (Some(_), AsOf::Reference(tag)) => {
                Err(Error::invalid(format!("`{tag}` is a tag of {name}, and cannot be written to"))
                    .with_hint("CREATE BRANCH ... AS OF VERSION starts a branch at its snapshot"))
            }
            (Some(_), _) => {
                Err(Error::invalid(format!("only the present state of {name} can change")))
            }
            (None, _) => Err(Error::unsupported(format!(
                "{name} was opened by its path, so it is read-only"
            ))
            .with_hint("CALL system.register_table gives it a name, by which it can be changed")),
        };
        let origin = Origin { branch: branch.unwrap_or(origin.branch), ..origin };
        Self::build(Context::new(origin, metadata.clone(), schema.clone()), snapshot, anchor, None)
    }

    pub fn draft(
        origin: Origin,
        metadata: TableMetadata,
        anchor: Anchor,
    ) -> Result<Arc<dyn Snapshot>> {
        let context = Context::current(origin, Arc::new(metadata))?;
        let snapshot = context.tip().cloned();
        let draft = match snapshot.as_ref().zip(anchor.base.as_ref()) {
            Some((rows, base)) => Draft::of(rows, &base.metadata, &context)?,
            None => Draft::default(),
        };
        Self::build(context, snapshot, Ok(anchor), Some(draft))
    }

    fn build(
        context: Arc<Context>,
        snapshot: Option<Arc<StoredSnapshot>>,
        anchor: Result<Anchor>,
        draft: Option<Draft>,
    ) -> Result<Arc<dyn Snapshot>> {
        let metadata = &context.metadata;
        // A bad mapping fails the scan, and leaves it possible to set a good one.
        let name_mapping = NameMapping::of(&metadata.properties).ok().flatten();
        let info = TableInfo {
            name: context.name.clone(),
            format: "iceberg",
            id: metadata.table_uuid.clone(),
            identifiers: context.schema.identifier_ids.clone(),
            bookmark: metadata.bookmark(),
            location: metadata.location.clone(),
            version: snapshot.as_ref().map(|snapshot| snapshot.snapshot_id),
            schema: context.schema.columns.clone(),
            partition_spec: context.spec(metadata.default_spec_id)?.clone(),
            sort_order: sort_order(metadata),
            properties: listed_properties(metadata),
            name_mapping: name_mapping.map(|mapping| mapping.fields().into()),
            clustering: Vec::new(),
            ignores_field_ids: false,
            converts_calendars: false,
            assumes_utc: false,
            padded: BTreeMap::new(),
            row_lineage: (metadata.format_version >= 3).then(reserved::row_lineage),
        };
        Ok(Arc::new(Self { info, context, snapshot, anchor, draft }))
    }

    fn redefined(
        &self,
        redefine: impl FnOnce(&TableMetadata) -> Result<TableMetadata>,
    ) -> Result<Arc<dyn Snapshot>> {
        let anchor = self.anchor.clone()?;
        Self::draft(self.context.origin(), redefine(&self.context.metadata)?, anchor)
    }
}

impl Draft {
    /// For a draft that comes from `base`, and has the rows of the snapshot `rows`.
    fn of(rows: &StoredSnapshot, base: &TableMetadata, context: &Context) -> Result<Self> {
        let schema = &context.schema.columns;
        if [base.current_id(), base.tip_id(&context.branch)].contains(&Some(rows.snapshot_id)) {
            let unproven = define::unproven(schema, &base.current_schema()?.columns)?;
            return Ok(Self { unproven, notices: Vec::new() });
        }
        let written = rows.schema_id.and_then(|id| base.schema_by_id(id)).map(|it| &it.columns);
        let shares_a_column =
            |written: &Schema| written.fields.iter().any(|field| schema.field(field.id).is_some());
        if written.is_some_and(|written| !shares_a_column(written)) {
            let (name, id) = (&context.name, rows.snapshot_id);
            let message = format!("{name} has none of the columns of its snapshot {id} any more");
            return Err(Error::invalid(message).with_hint(format!(
                "CREATE OR REPLACE TABLE {name} AS SELECT * FROM {name} VERSION AS OF {id} \
                 brings back both"
            )));
        }
        let unknown = Schema::default();
        let unproven = define::unproven(schema, written.map_or(&unknown, Arc::as_ref))?;
        let notice = written.is_some_and(|written| written != schema).then(|| {
            let name = &context.name;
            format!(
                "{name} keeps its present columns, which are not those of the restored snapshot"
            )
        });
        Ok(Self { unproven, notices: notice.into_iter().collect() })
    }
}

#[async_trait]
impl Snapshot for IcebergSnapshot {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn is_draft(&self) -> bool {
        self.draft.is_some()
    }

    fn committed_properties(&self) -> Option<&BTreeMap<String, String>> {
        Some(&self.anchor.as_ref().ok()?.base.as_ref()?.metadata.properties)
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

    async fn restore(&self, to: &AsOf) -> Result<Arc<dyn Snapshot>> {
        let Context { env, name, metadata, branch, .. } = self.context.as_ref();
        let missing = || Error::not_found(format!("{name} has no snapshot to go back to"));
        let earlier = find_snapshot(metadata, to, name)?.ok_or_else(missing)?;
        let id = earlier.snapshot_id;
        let refusal =
            |error: Error| error.context(format!("cannot restore {name} to the snapshot {id}"));
        // The commit itself reads no manifest, and must not leave a table that nobody can read.
        let list = manifests_of(Some(earlier), &self.context).await.map_err(refusal)?;
        read_manifests(&list, &self.context).await.map_err(refusal)?;
        let draft = self.redefined(|metadata| {
            let mut metadata = metadata.clone();
            metadata.last_updated_ms = env.clock.now_ms().max(metadata.last_updated_ms);
            metadata.move_reference(branch, id, metadata.last_updated_ms);
            Ok(metadata)
        });
        draft.map_err(refusal)
    }

    fn reference(&self, name: &str) -> Result<Option<Reference>> {
        Ok(self.context.metadata.reference(name))
    }

    fn with_reference(&self, name: &str, to: Option<Reference>) -> Result<Arc<dyn Snapshot>> {
        let anchor = self.anchor.clone()?;
        check_reference(name, to, &self.context)?;
        let (mut origin, mut metadata) = (self.context.origin(), (*self.context.metadata).clone());
        metadata.last_updated_ms = origin.env.clock.now_ms().max(metadata.last_updated_ms);
        match &to {
            Some(to) => metadata.set_reference(name, to, metadata.last_updated_ms),
            None => drop(metadata.refs.remove(name)),
        }
        if metadata.tip_id(name).is_some() {
            name.clone_into(&mut origin.branch);
        }
        Self::draft(origin, metadata, anchor)
    }

    fn leads_to(&self, earlier: i64, later: i64) -> bool {
        self.context.metadata.descends_from(Some(later), earlier)
    }

    async fn ancestor_before(&self, time_ms: i64) -> Result<Option<i64>> {
        Ok(travel::ancestor_before(&self.context.metadata, self.info.version, time_ms))
    }

    fn unproven(&self) -> Vec<Constraint> {
        self.draft.as_ref().map(|draft| draft.unproven.clone()).unwrap_or_default()
    }

    fn notices(&self) -> Vec<String> {
        self.draft.as_ref().map(|draft| draft.notices.clone()).unwrap_or_default()
    }

    async fn history(&self, limit: Option<usize>) -> Result<Vec<CommitRecord>> {
        Ok(history::commits(self.snapshot.as_deref(), &self.context.metadata, limit))
    }

    async fn details(&self) -> Result<Details> {
        history::details(self.snapshot.as_ref(), &self.context).await
    }

    fn begin(
        &self,
        change: Arc<Change>,
        storage: Arc<dyn Storage>,
    ) -> Result<Box<dyn Transaction>> {
        let (anchor, context) = (self.anchor.clone()?, self.context.clone());
        Ok(Box::new(IcebergTransaction::new(anchor, context, self.is_draft(), change, storage)?))
    }
}

fn check_reference(name: &str, to: Option<Reference>, context: &Context) -> Result<()> {
    let Context { name: table, metadata, .. } = context;
    let is_branch = to.is_some_and(|to| to.kind == ReferenceKind::Branch);
    let fault = match to.map(|to| to.version) {
        _ if name.is_empty() => "a branch or tag needs a name".into(),
        _ if name == MAIN_BRANCH && !is_branch => {
            format!("`{name}` has to stay a branch of {table}")
        }
        Some(Some(id)) => return find_snapshot(metadata, &AsOf::Version(id), table).map(drop),
        // Only a new branch can start from nothing.
        Some(None) if !is_branch || metadata.reference(name).is_some() => {
            format!("{table} has no current snapshot for `{name}` to point at")
        }
        Some(None) | None => return Ok(()),
    };
    Err(Error::invalid(fault))
}

fn sort_order(metadata: &TableMetadata) -> SortOrder {
    let fields = metadata.default_order_fields().iter().map(SortField::from).collect_vec();
    SortOrder { id: if fields.is_empty() { 0 } else { metadata.default_sort_order_id }, fields }
}

/// The stored properties, and those that Spark derives.
fn listed_properties(metadata: &TableMetadata) -> BTreeMap<String, String> {
    let mut properties = metadata.properties.clone();
    properties.remove(BOOKMARK);
    let file_format = properties.get(write_rules::DATA_FORMAT).map_or("parquet", String::as_str);
    let derived = [
        (FILE_FORMAT, format!("iceberg/{file_format}")),
        (FORMAT_VERSION, metadata.format_version.to_string()),
        (CURRENT_SNAPSHOT_ID, metadata.current_id().map_or("none".into(), |id| id.to_string())),
    ];
    properties.extend(derived.map(|(key, value)| (key.to_owned(), value)));
    properties
}
