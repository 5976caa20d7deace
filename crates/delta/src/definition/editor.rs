//! Creating, replacing, altering and restoring a table: from one definition to the next.

mod columns;
mod layout;
mod new_columns;
mod properties;
mod requirements;
mod validity;

use std::collections::BTreeMap;

use itertools::Itertools;
use rowmark_table::{Alteration, Environment, Error, Formula, NameCase, Result, TableDefinition};

use super::columns::{Columns, IDENTITY_LAST, Mapping};
use super::{Definition, Metadata, Protocol, clustering, features, keys, schema_json};

/// In-commit timestamps stay as they are when the rest of a definition is swapped.
const TIMESTAMP_KEYS: [&str; 3] =
    [keys::TIMESTAMPS, keys::TIMESTAMPS_VERSION, keys::TIMESTAMPS_TIME];
const ROW_TRACKING_KEYS: [&str; 2] = [keys::ROW_ID_COLUMN, keys::ROW_VERSION_COLUMN];

/// A definition that is being changed. The schema is recorded only when it is final.
struct Editor<'a> {
    table: &'a str,
    /// The definition whose files the table keeps, if it keeps any.
    base: Option<&'a Definition>,
    protocol: Protocol,
    metadata: Metadata,
    columns: Columns,
    /// The clustering columns, by id, if they are being set.
    clustering: Option<Vec<i32>>,
    /// The features that properties have asked for by name or by version.
    requested: Vec<&'static str>,
    /// New fields count down from zero, until the schema is read back.
    last_new_id: i32,
    case: NameCase,
}

impl Definition {
    pub fn create(definition: &TableDefinition, case: NameCase, env: &Environment) -> Result<Self> {
        let metadata = Metadata::new(env.ids.uuid().to_string(), env.clock.now_ms());
        Editor::blank("the table", Protocol::LOWEST, metadata, case).define(definition, env)
    }

    /// The table keeps its identity and its protocol. As in Spark, its properties are replaced.
    pub fn replace(
        &self,
        definition: &TableDefinition,
        case: NameCase,
        env: &Environment,
    ) -> Result<Self> {
        self.check_writable()?;
        self.removal_refusal().map_or(Ok(()), Err)?;
        let mut metadata = self.metadata.clone();
        metadata.description = None;
        metadata.configuration.retain(|key, _| keys::is_internal(key) || key == keys::TIMESTAMPS);
        Editor::blank(&self.table, self.protocol.clone(), metadata, case).define(definition, env)
    }

    pub fn alter(
        &self,
        alterations: &[Alteration],
        case: NameCase,
        env: &Environment,
    ) -> Result<Self> {
        self.check_writable()?;
        let mut editor = Editor::of(self, case);
        alterations.iter().try_for_each(|alteration| editor.apply(alteration))?;
        editor.complete(env)
    }

    /// The `earlier` definition, with what must never go back taken from this one.
    pub fn restored(&self, earlier: &Self) -> Result<Self> {
        self.check_writable()?;
        earlier.check_writable()?;
        let mut editor = Editor::of(earlier, NameCase::Exact);
        editor.protocol =
            self.protocol.with(&earlier.protocol.features().into_iter().collect_vec());
        editor.metadata.id.clone_from(&self.metadata.id);

        let (now, then) = (&self.metadata.configuration, &mut editor.metadata.configuration);
        then.retain(|key, _| !TIMESTAMP_KEYS.contains(&key.as_str()));
        for key in TIMESTAMP_KEYS.into_iter().chain(ROW_TRACKING_KEYS) {
            if let Some(value) = now.get(key) {
                then.entry(key.to_owned()).or_insert(value.clone());
            }
        }
        let last_id =
            |it: &Self| it.metadata.configuration.get(keys::MAX_COLUMN_ID)?.parse::<i64>().ok();
        then.extend(
            last_id(self)
                .max(last_id(earlier))
                .map(|id| (keys::MAX_COLUMN_ID.into(), id.to_string())),
        );

        for field in &self.columns.schema.fields {
            let old = earlier.columns.by_physical_path(&[self.columns.physical_name(field)]);
            if let (Some(old), Some(Formula::Identity(identity))) = (old, &field.formula) {
                identity.last.into_iter().for_each(|last| editor.advance_identity(old.id, last));
            }
        }
        editor.check_layout()?;
        editor.finish()
    }

    /// Records the furthest value that each of these identity columns, by id, has been given.
    pub fn with_last_identities(&self, last: &BTreeMap<i32, i64>) -> Result<Self> {
        let mut editor = Editor::of(self, NameCase::Exact);
        last.iter().for_each(|(id, last)| editor.advance_identity(*id, *last));
        editor.finish()
    }

    /// Records the commit that turns in-commit timestamps on.
    pub fn with_timestamps_since(&self, version: i64, time_ms: i64) -> Result<Self> {
        let mut next = self.clone();
        let since = [(keys::TIMESTAMPS_VERSION, version), (keys::TIMESTAMPS_TIME, time_ms)];
        next.metadata.configuration.extend(since.map(|(key, it)| (key.to_owned(), it.to_string())));
        Ok(next)
    }
}

impl<'a> Editor<'a> {
    fn blank(table: &'a str, protocol: Protocol, metadata: Metadata, case: NameCase) -> Self {
        let columns = Columns::default();
        Self {
            table,
            base: None,
            protocol,
            metadata,
            columns,
            clustering: None,
            requested: Vec::new(),
            last_new_id: 0,
            case,
        }
    }

    fn of(base: &'a Definition, case: NameCase) -> Self {
        let mut editor = Self {
            base: Some(base),
            columns: base.columns.as_ref().clone(),
            ..Self::blank(&base.table, base.protocol.clone(), base.metadata.clone(), case)
        };
        editor.forget_idle_formulas();
        editor
    }

    fn define(mut self, definition: &TableDefinition, env: &Environment) -> Result<Definition> {
        let columns = definition.schema.fields.iter().map(|field| self.adopt_column(field));
        self.columns.schema.fields = columns.collect::<Result<_>>()?;
        self.partition_by(&definition.partitioned_by)?;
        self.cluster_by(&definition.clustered_by)?;
        self.define_properties(&definition.properties)?;
        self.complete(env)
    }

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
            DropNotNull { column } => self.set_required(column, false),
            SetNotNull { column } => self.set_required(column, true),
            SetDefault { column, sql: None, value: Some(_) } => {
                Err(new_columns::default_without_sql(&column.join(".")))
            }
            SetDefault { column, sql, .. } => self.set_default(column, sql.as_deref()),
            AddConstraint(constraint) => self.add_constraint(constraint),
            DropConstraint { name, if_exists } => self.drop_constraint(name, *if_exists),
            ClusterBy(columns) => self.cluster_by(columns),
            AddPartitionField { .. } | DropPartitionField(_) => {
                Err(Error::unsupported("the partitioning of a Delta table cannot be changed")
                    .with_hint("CREATE OR REPLACE TABLE ... AS SELECT rewrites it with another"))
            }
            WriteOrder { .. } => Err(Error::unsupported("a Delta table has no sort order")
                .with_hint("CLUSTER BY names the columns whose near values belong together")),
        }
    }

    /// Adds what follows from the user's changes, and checks the whole.
    fn complete(mut self, env: &Environment) -> Result<Definition> {
        self.check_columns()?;
        if self.columns.mapping != Mapping::None {
            self.map_columns(|_| format!("col-{}", env.ids.uuid()))?;
        }
        self.upgrade_protocol();
        self.keep_internal_properties(env);
        self.check_reserved_names()?;
        self.check_layout()?;
        let is_newly_clustered = self.clustering.is_some();
        let definition = self.finish()?;
        definition.check_writable()?;
        if is_newly_clustered {
            layout::check_clustering_has_stats(&definition)?;
        }
        Ok(definition)
    }

    fn finish(mut self) -> Result<Definition> {
        // An untouched schema keeps its spelling, so that no engine takes it for a changed one.
        if self.base.is_none_or(|base| *base.columns != self.columns) {
            self.metadata.schema_string = schema_json::write(&self.columns)?;
        }
        let kept = self.base.and_then(|base| base.clustering.clone());
        let clustering = match (&self.clustering, kept) {
            (None, Some(kept)) => Some(kept),
            (ids, _) => self.protocol.has(features::CLUSTERING).then(|| {
                clustering::configuration(&self.columns, ids.as_deref().unwrap_or_default())
            }),
        };
        Definition::read(self.table, self.protocol, self.metadata, clustering)
    }

    fn advance_identity(&mut self, id: i32, last: i64) {
        let formula = self.columns.schema.field(id).and_then(|field| field.formula.as_ref());
        if let Some(Formula::Identity(identity)) = formula
            && identity.last.is_none_or(|old| last.cmp(&old) == identity.step.cmp(&0))
        {
            self.columns.metadata_mut(id).insert(IDENTITY_LAST.into(), last.into());
        }
    }
}
