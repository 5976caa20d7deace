//! What our summaries tell beyond the standard counters. Tables keep this for good, so no name and
//! no sum here may change.

use std::collections::HashMap;

use itertools::Itertools;
use rowmark_table::{Change, Operation};

use super::Statement;
use crate::metadata::StoredSnapshot;

pub(crate) const ENGINE_NAME: &str = "rowmark";

/// A word of `STATEMENTS`. Left out for an `INSERT`, which the label `append` implies.
const STATEMENT_KEY: &str = "rowmark.statement";
/// `name=number,...` for each of `FIGURES` that is not what the standard counters imply.
const FIGURES_KEY: &str = "rowmark.metrics";

const INSERT: &str = "insert";

/// The stored word, the kind of change, and Delta's operation and mode.
const STATEMENTS: [(&str, Operation, &str, Option<&str>); 13] = [
    ("create", Operation::Define, "CREATE TABLE AS SELECT", None),
    ("replace", Operation::Define, "CREATE OR REPLACE TABLE AS SELECT", None),
    (INSERT, Operation::Insert, "WRITE", Some("Append")),
    ("overwrite", Operation::Overwrite, "WRITE", Some("Overwrite")),
    ("delete", Operation::Delete, "DELETE", None),
    ("update", Operation::Update, "UPDATE", None),
    ("merge", Operation::Merge, "MERGE", None),
    ("compact", Operation::Compact, "OPTIMIZE", None),
    ("purge", Operation::Purge, "REORG", None),
    ("rewrite-positions", Operation::RewritePositions, "REWRITE POSITION DELETES", None),
    ("resolve-keys", Operation::ResolveKeys, "REWRITE EQUALITY DELETES", None),
    ("rewrite-manifests", Operation::RewriteManifests, "REWRITE MANIFESTS", None),
    ("scrub", Operation::Scrub, "SCRUB", None),
];

/// A number that each kind of statement may report under a name of its own.
struct Figure {
    name: &'static str,
    metrics: &'static [&'static str],
    /// Its usual value is the sum of these less the sum of `less`, and never below zero. Each is
    /// a standard counter or an earlier figure.
    sum: &'static [&'static str],
    less: &'static [&'static str],
}

const FIGURES: [Figure; 31] = [
    figure("files", &["numFiles", "numAddedFiles", "numTargetFilesAdded"])
        .of(&["added-data-files"]),
    figure("files-removed", &["numRemovedFiles", "numTargetFilesRemoved"])
        .of(&["deleted-data-files"]),
    figure("bytes", &["numOutputBytes", "numAddedBytes", "numTargetBytesAdded"])
        .of(&["added-files-size"]),
    figure("bytes-removed", &["numRemovedBytes", "numTargetBytesRemoved"])
        .of(&["removed-files-size"]),
    figure("feed", &["numAddedChangeFiles", "numTargetChangeFilesAdded"]),
    figure("dvs", &["numDeletionVectorsAdded", "numTargetDeletionVectorsAdded"])
        .of(&["added-delete-files"]),
    figure("dvs-removed", &["numDeletionVectorsRemoved", "numTargetDeletionVectorsRemoved"])
        .of(&["removed-delete-files"]),
    figure("dvs-updated", &["numDeletionVectorsUpdated", "numTargetDeletionVectorsUpdated"])
        .of(&["dvs-removed"]),
    figure("source", &["numSourceRows"]),
    figure("output", &["numOutputRows"]).of(&["added-records"]),
    figure("copied", &["numCopiedRows", "numTargetRowsCopied"]),
    figure("inserted", &["numTargetRowsInserted"]),
    figure("updated", &["numUpdatedRows", "numTargetRowsUpdated"])
        .of(&["added-records"])
        .less(&["copied", "inserted"]),
    figure("deleted", &["numDeletedRows", "numTargetRowsDeleted"])
        .of(&["deleted-records", "added-position-deletes"])
        .less(&["removed-position-deletes", "copied", "updated"]),
    figure("unmatched-updated", &["numTargetRowsNotMatchedBySourceUpdated"]),
    figure("unmatched-deleted", &["numTargetRowsNotMatchedBySourceDeleted"]),
    figure("matched-updated", &["numTargetRowsMatchedUpdated"])
        .of(&["updated"])
        .less(&["unmatched-updated"]),
    figure("matched-deleted", &["numTargetRowsMatchedDeleted"])
        .of(&["deleted"])
        .less(&["unmatched-deleted"]),
    figure("ms", &["executionTimeMs"]),
    figure("source-ms", &["materializeSourceTimeMs"]),
    figure("scan-ms", &["scanTimeMs"]),
    figure("rewrite-ms", &["rewriteTimeMs"]),
    figure("min", &["minFileSize"]).of(&["bytes"]),
    figure("p25", &["p25FileSize"]).of(&["min"]),
    figure("p50", &["p50FileSize"]).of(&["p25"]),
    figure("p75", &["p75FileSize"]).of(&["p50"]),
    figure("max", &["maxFileSize"]).of(&["p75"]),
    figure("deletes", &["numAddedDeleteFiles"]).of(&["added-delete-files"]),
    figure("deletes-rewritten", &["numRewrittenDeleteFiles"]).of(&["removed-delete-files"]),
    figure("manifests", &["numAddedManifests"]).of(&["manifests-created"]),
    figure("manifests-rewritten", &["numRewrittenManifests"]).of(&["manifests-replaced"]),
];

const fn figure(name: &'static str, metrics: &'static [&'static str]) -> Figure {
    Figure { name, metrics, sum: &[], less: &[] }
}

impl Figure {
    const fn of(self, sum: &'static [&'static str]) -> Self {
        Self { sum, ..self }
    }

    const fn less(self, less: &'static [&'static str]) -> Self {
        Self { less, ..self }
    }

    fn implied(&self, snapshot: &StoredSnapshot, earlier: &HashMap<&str, u64>) -> u64 {
        let known = |name: &&str| earlier.get(name).copied().or_else(|| snapshot.counter(name));
        let total = |names: &[&str]| names.iter().filter_map(known).fold(0, u64::saturating_add);
        total(self.sum).saturating_sub(total(self.less))
    }
}

/// Completes a summary that has its standard counters.
pub(crate) fn record(change: &Change, is_new_table: bool, snapshot: &mut StoredSnapshot) {
    change.audit.to_notes().for_each(|(key, text)| snapshot.summary.set(&key, text));
    let mut words = STATEMENTS.iter().filter(|it| it.1 == change.operation).map(|it| it.0);
    let Some(word) = (if is_new_table { words.next() } else { words.next_back() }) else { return };
    let metrics = change.metrics();
    let (mut known, mut unusual) = (HashMap::new(), Vec::new());
    for figure in &FIGURES {
        let Some(value) = figure.metrics.iter().find_map(|name| metrics.get(name)) else {
            continue;
        };
        if *value != figure.implied(snapshot, &known) {
            unusual.push(format!("{}={value}", figure.name));
        }
        known.insert(figure.name, *value);
    }
    if implied_word(snapshot) != Some(word) {
        snapshot.summary.set(STATEMENT_KEY, word);
    }
    if !unusual.is_empty() {
        snapshot.summary.set(FIGURES_KEY, &unusual.join(","));
    }
}

/// `None` unless the summary is one that [`record`] completed.
pub(super) fn read(snapshot: &StoredSnapshot) -> Option<Statement> {
    let word = snapshot.text(STATEMENT_KEY).or_else(|| implied_word(snapshot))?;
    let (_, kind, operation, mode) = STATEMENTS.into_iter().find(|it| it.0 == word)?;
    let stored = snapshot.text(FIGURES_KEY).unwrap_or_default().split_terminator(',');
    let stored: HashMap<&str, u64> = stored
        .map(|pair| pair.split_once('=').and_then(|(name, it)| Some((name, it.parse().ok()?))))
        .collect::<Option<_>>()?;

    // A definition that comes with rows reports what an insert does.
    let kind = if kind == Operation::Define { Operation::Insert } else { kind };
    let names = Change { operation: kind, ..Change::default() }.metrics().into_keys().collect_vec();
    let mut statement = Statement { operation, mode, metrics: Default::default() };
    let mut known = HashMap::new();
    for figure in &FIGURES {
        let Some(metric) = figure.metrics.iter().find(|name| names.contains(name)) else {
            continue;
        };
        let value = stored.get(figure.name).copied();
        let value = value.unwrap_or_else(|| figure.implied(snapshot, &known));
        known.insert(figure.name, value);
        statement.metrics.insert(metric, value);
    }
    Some(statement)
}

fn implied_word(snapshot: &StoredSnapshot) -> Option<&'static str> {
    let is_ours = snapshot.text("engine-name") == Some(ENGINE_NAME);
    (is_ours && snapshot.text("operation") == Some("append")).then_some(INSERT)
}
