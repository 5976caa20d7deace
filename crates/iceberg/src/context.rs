//! What it takes to read and write the files of one state of a table.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rowmark_table::{Environment, Error, Field, PartitionField, PartitionSpec, Result, Type};

use crate::locations::Whereabouts;
use crate::metadata::{MAIN_BRANCH, Spec, StoredSchema, StoredSnapshot, TableMetadata};
use crate::reserved;

/// What the states along one branch of an opened table share.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub env: Environment,
    /// What messages call the table.
    pub name: String,
    pub whereabouts: Whereabouts,
    pub branch: String,
}

#[derive(Debug)]
pub(crate) struct Context {
    pub env: Environment,
    pub name: String,
    pub metadata: Arc<TableMetadata>,
    /// The current schema, or an older one when travelling in time.
    pub schema: Arc<StoredSchema>,
    pub whereabouts: Whereabouts,
    /// The branch that a commit advances.
    pub branch: String,
    /// Of every primitive field that the table has ever had.
    types: BTreeMap<i32, Type>,
    specs: BTreeMap<i32, Arc<PartitionSpec>>,
    /// Covers all of the above that decoding a manifest depends on.
    pub fingerprint: u64,
}

impl Origin {
    pub fn new(name: &str, whereabouts: Whereabouts, env: &Environment) -> Self {
        Self { env: env.clone(), name: name.to_owned(), whereabouts, branch: MAIN_BRANCH.into() }
    }
}

impl Context {
    pub fn new(
        origin: Origin,
        metadata: Arc<TableMetadata>,
        schema: Arc<StoredSchema>,
    ) -> Arc<Self> {
        let Origin { env, name, whereabouts, branch } = origin;
        let mut types: BTreeMap<i32, Type> =
            reserved::stored_columns().map(|field| (field.id, field.data_type)).collect();
        for known in metadata.schemas.iter().chain([&schema]) {
            let fields = known.columns.fields.iter().flat_map(Field::descendants);
            let primitives = fields.filter(|field| !field.data_type.is_nested());
            types.extend(primitives.map(|field| (field.id, field.data_type.clone())));
        }
        let specs = metadata.partition_specs.iter();
        let specs: BTreeMap<_, _> = specs.map(|spec| (spec.spec_id, bind(spec, &types))).collect();

        let mut hasher = DefaultHasher::new();
        (format!("{types:?}{specs:?}"), &whereabouts, &metadata.table_uuid).hash(&mut hasher);
        let fingerprint = hasher.finish();
        Arc::new(Self {
            env,
            name,
            metadata,
            schema,
            whereabouts,
            branch,
            types,
            specs,
            fingerprint,
        })
    }

    pub fn current(origin: Origin, metadata: Arc<TableMetadata>) -> Result<Arc<Self>> {
        let schema = metadata.current_schema()?.clone();
        Ok(Self::new(origin, metadata, schema))
    }

    pub fn origin(&self) -> Origin {
        let Self { env, name, whereabouts, branch, .. } = self;
        Origin { branch: branch.clone(), ..Origin::new(name, whereabouts.clone(), env) }
    }

    /// The snapshot that the branch has reached, which is the parent of its next.
    pub fn tip(&self) -> Option<&Arc<StoredSnapshot>> {
        self.metadata.snapshot_by_id(self.metadata.tip_id(&self.branch)?)
    }

    pub fn format_version(&self) -> u8 {
        self.metadata.format_version
    }

    pub fn type_of(&self, field_id: i32) -> Option<&Type> {
        self.types.get(&field_id)
    }

    pub fn spec(&self, id: i32) -> Result<&Arc<PartitionSpec>> {
        self.specs.get(&id).ok_or_else(|| {
            Error::corrupt(&self.name, format!("its metadata lacks the partition spec {id}"))
        })
    }

    /// The schema in use, then the others from the newest to the oldest.
    pub fn schemas(&self) -> impl Iterator<Item = &Arc<StoredSchema>> {
        [&self.schema].into_iter().chain(self.metadata.schemas.iter().rev())
    }
}

fn bind(spec: &Spec, types: &BTreeMap<i32, Type>) -> Arc<PartitionSpec> {
    let fields = spec.fields.iter().map(|field| PartitionField {
        id: field.id(),
        name: field.name.clone(),
        source_id: field.source(),
        source_type: types.get(&field.source()).cloned().unwrap_or(Type::Void),
        transform: field.transform.clone(),
    });
    Arc::new(PartitionSpec { id: spec.spec_id, fields: fields.collect() })
}
