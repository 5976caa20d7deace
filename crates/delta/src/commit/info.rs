//! What a commit says about itself, in the words that Spark uses and reads.
//!
//! A statement's predicates and values are never recorded: the log outlives the rows they name.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rowmark_table::{Alteration, Audit, Change, ENGINE, Operation, quote_name, spell_time};
use serde_json::{Value, json};
use uuid::Uuid;

use super::actions::FileActions;
use crate::history::{SCRUBBED, TIMESTAMP};
use crate::view::{Intent, View};

type Parameters = Vec<(&'static str, String)>;

pub(super) struct Provenance<'a> {
    pub view: &'a View,
    pub change: &'a Change,
    pub files: &'a FileActions,
    pub id: Uuid,
    pub now_ms: i64,
    /// The in-commit timestamp, if the table has them.
    pub timestamp: Option<i64>,
}

impl Provenance<'_> {
    pub fn commit_info(&self) -> Value {
        let (operation, parameters) = self.operation();
        let metrics = self.metrics().into_iter().map(|(name, value)| (name, value.to_string()));
        let is_blind_append = self.view.displaced_files().is_none()
            && self.files.removes.is_empty()
            && !self.change.follows_reads
            && !self.has_checked_rows()
            && matches!(self.change.operation, Operation::Define | Operation::Insert);
        let only_moves = self.change.operation.only_moves();
        let mut info = json!({
            TIMESTAMP: self.timestamp,
            "timestamp": self.timestamp.unwrap_or(self.now_ms),
            "txnId": self.id,
            "userName": self.change.audit.get(Audit::USER),
            "operation": operation,
            "operationParameters": BTreeMap::from_iter(parameters),
            "readVersion": self.view.base.as_ref().map(|base| base.version),
            "isolationLevel": if only_moves { "SnapshotIsolation" } else { "Serializable" },
            "isBlindAppend": is_blind_append,
            "operationMetrics": BTreeMap::from_iter(metrics),
            "tags": self.tags(),
            "engineInfo": ENGINE,
            SCRUBBED: self.scrubbed(),
        });
        if let Some(fields) = info.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        info
    }

    /// Whether the table's rows were read to see that they meet a new rule.
    fn has_checked_rows(&self) -> bool {
        let is_rule = |it: &Alteration| {
            matches!(it, Alteration::AddConstraint(_) | Alteration::SetNotNull { .. })
        };
        matches!(&self.view.intent, Some(Intent::Alter(all)) if all.iter().any(is_rule))
    }

    fn operation(&self) -> (String, Parameters) {
        let partition_by =
            ("partitionBy", json!(self.view.definition.partition_columns()).to_string());
        let write = |mode: &str| vec![("mode", mode.to_owned()), partition_by.clone()];
        let (name, parameters) = match (&self.view.intent, self.change.operation) {
            (Some(intent @ (Intent::Create | Intent::Replace)), _) => {
                let or_replace = if matches!(intent, Intent::Replace) { " OR REPLACE" } else { "" };
                let as_select = if self.change.add.is_empty() { "" } else { " AS SELECT" };
                return (format!("CREATE{or_replace} TABLE{as_select}"), vec![partition_by]);
            }
            (Some(Intent::Restore { time_ms: Some(time_ms), .. }), _) => {
                ("RESTORE", vec![("timestamp", spell_time(*time_ms))])
            }
            (Some(Intent::Restore { version, .. }), _) => {
                ("RESTORE", vec![("version", version.to_string())])
            }
            (Some(Intent::Record(record)), _) => (record.operation, record.parameters.clone()),
            (Some(Intent::Alter(alterations)), Operation::Define) => alteration(alterations),
            (_, Operation::Delete) => ("DELETE", Vec::new()),
            (_, Operation::Update) => ("UPDATE", Vec::new()),
            (_, Operation::Merge) => ("MERGE", Vec::new()),
            (_, Operation::Compact) => ("OPTIMIZE", self.optimization()),
            (_, Operation::Purge) => ("REORG", vec![("applyPurge", true.to_string())]),
            // Of these, only the first finds anything to do in a Delta table.
            (
                _,
                Operation::RewritePositions | Operation::ResolveKeys | Operation::RewriteManifests,
            ) => ("REWRITE POSITION DELETES", Vec::new()),
            (_, Operation::Scrub) => ("SCRUB", Vec::new()),
            (_, Operation::Overwrite) => ("WRITE", write("Overwrite")),
            (
                _,
                Operation::Define | Operation::Insert | Operation::Restore | Operation::CleanUp,
            ) => ("WRITE", write("Append")),
        };
        (name.to_owned(), parameters)
    }

    fn optimization(&self) -> Parameters {
        let definition = &self.view.definition;
        let mut orders = self.change.add.iter().map(|file| file.clustered_by.as_slice());
        let order = orders.all_equal_value().unwrap_or_default();
        let names = |ids: &[i32]| json!(definition.column_labels(ids)).to_string();
        let clustering = definition.clustering_ids();
        vec![
            ("zOrderBy", names(if clustering.is_empty() { order } else { &[] })),
            ("clusterBy", names(&clustering)),
            ("auto", false.to_string()),
        ]
    }

    fn metrics(&self) -> BTreeMap<&'static str, u64> {
        if let Some(Intent::Record(record)) = &self.view.intent {
            return record.metrics.clone();
        }
        if !matches!(self.view.intent, Some(Intent::Restore { .. })) {
            return self.change.metrics();
        }
        let FileActions { adds, removes, .. } = self.files;
        let removed_sizes = removes.iter().filter_map(|it| u64::try_from(it.size?).ok());
        BTreeMap::from([
            ("numRestoredFiles", adds.len() as u64),
            ("restoredFilesSize", adds.iter().map(|add| add.size).fold(0, u64::saturating_add)),
            ("numRemovedFiles", removes.len() as u64),
            ("removedFilesSize", removed_sizes.fold(0, u64::saturating_add)),
            ("numOfFilesAfterRestore", self.view.files.iter().len() as u64),
            ("tableSizeAfterRestore", self.view.files.total_size()),
        ])
    }

    fn tags(&self) -> Option<Value> {
        let settings = self.view.definition.log_settings();
        let moves_rows = self.change.rows.updated > 0
            || self.change.work.copied > 0
            || self.change.operation.rewrites_data();
        let preserved = settings.preserves_row_ids || !moves_rows;
        let mut tags: BTreeMap<_, _> = self.change.audit.to_notes().collect();
        if settings.assigns_row_ids {
            let preserved = if preserved { "true" } else { "false" };
            tags.insert("delta.rowTracking.preserved".into(), preserved);
        }
        (!tags.is_empty()).then(|| json!(tags))
    }

    /// The tombstones that no checkpoint of ours is to have from now on, in whichever process.
    fn scrubbed(&self) -> Option<BTreeSet<String>> {
        let forget = &self.change.repack.forget;
        let tombstones = self.view.files.tombstones().filter(|(it, _)| forget.contains(*it));
        (!forget.is_empty()).then(|| tombstones.map(|(_, remove)| remove.fingerprint()).collect())
    }
}

/// One statement makes alterations of one kind.
fn alteration(alterations: &[Alteration]) -> (&'static str, Parameters) {
    let dotted = |path: &[String]| path.iter().map(|part| quote_name(part)).join(".");
    let columns = alterations.iter().filter_map(|alteration| match alteration {
        Alteration::AddColumn { parent, field, .. } => {
            let name = dotted(&[parent, std::slice::from_ref(&field.name)].concat());
            Some(json!({ "column": { "name": name } }))
        }
        Alteration::DropColumn { column, .. } => Some(dotted(column).into()),
        _ => None,
    });
    let columns = vec![("columns", Value::from_iter(columns).to_string())];
    match alterations.first() {
        Some(Alteration::SetProperties(properties)) => {
            ("SET TBLPROPERTIES", vec![("properties", json!(properties).to_string())])
        }
        Some(Alteration::UnsetProperties(keys)) => {
            ("UNSET TBLPROPERTIES", vec![("properties", json!(keys).to_string())])
        }
        Some(Alteration::AddColumn { .. }) => ("ADD COLUMNS", columns),
        Some(Alteration::DropColumn { .. }) => ("DROP COLUMNS", columns),
        Some(Alteration::RenameColumn { column, name }) => {
            let parent = column.split_last().map_or(&[][..], |(_, parent)| parent);
            let renamed = dotted(&[parent, std::slice::from_ref(name)].concat());
            ("RENAME COLUMN", vec![("oldColumnPath", dotted(column)), ("newColumnPath", renamed)])
        }
        Some(
            Alteration::WidenColumn { column, .. }
            | Alteration::CommentColumn { column, .. }
            | Alteration::MoveColumn { column, .. }
            | Alteration::DropNotNull { column }
            | Alteration::SetNotNull { column }
            | Alteration::SetDefault { column, .. },
        ) => ("CHANGE COLUMN", vec![("column", json!({ "name": dotted(column) }).to_string())]),
        Some(Alteration::AddConstraint(it)) => {
            ("ADD CONSTRAINT", vec![("name", it.name.clone()), ("expr", it.condition.clone())])
        }
        Some(Alteration::DropConstraint { name, .. }) => {
            ("DROP CONSTRAINT", vec![("name", name.clone())])
        }
        Some(Alteration::ClusterBy(columns)) => {
            let columns = columns.iter().map(|column| dotted(column)).join(",");
            ("CLUSTER BY", vec![("newClusteringColumns", columns)])
        }
        _ => ("ALTER TABLE", Vec::new()),
    }
}
