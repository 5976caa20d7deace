//! What the summary of another engine's snapshot tells for certain.

use super::Statement;
use crate::metadata::StoredSnapshot;

/// Spark counts the rows of a `MERGE` under these keys, from version 4.1 on.
const MERGE_PREFIX: &str = "spark.merge-into.num-target-rows-";
const MERGE_ROWS: [(&str, &str); 8] = [
    ("numTargetRowsCopied", "copied"),
    ("numTargetRowsDeleted", "deleted"),
    ("numTargetRowsInserted", "inserted"),
    ("numTargetRowsUpdated", "updated"),
    ("numTargetRowsMatchedDeleted", "matched-deleted"),
    ("numTargetRowsMatchedUpdated", "matched-updated"),
    ("numTargetRowsNotMatchedBySourceDeleted", "not-matched-by-source-deleted"),
    ("numTargetRowsNotMatchedBySourceUpdated", "not-matched-by-source-updated"),
];

/// Every counter is optional, so one that is missing is not taken for zero.
pub(super) fn read(snapshot: &StoredSnapshot) -> Option<Statement> {
    let counter = |key: &str| snapshot.counter(key);
    let (added, removed) = (counter("added-data-files"), counter("deleted-data-files"));
    // The sizes include those of delete files.
    let bytes = |verb: &str| {
        let is_data = counter(&format!("{verb}-delete-files")).unwrap_or(0) == 0;
        counter(&format!("{verb}-files-size")).filter(|_| is_data)
    };
    let of_files = [
        ("numAddedFiles", added),
        ("numRemovedFiles", removed),
        ("numAddedBytes", bytes("added")),
        ("numRemovedBytes", bytes("removed")),
        ("numDeletionVectorsAdded", counter("added-dvs")),
        ("numDeletionVectorsRemoved", counter("removed-dvs")),
    ];
    let of_write = vec![
        ("numFiles", added),
        ("numOutputRows", counter("added-records")),
        ("numOutputBytes", bytes("added")),
        ("numRemovedFiles", removed),
        ("numRemovedBytes", bytes("removed")),
        ("numDeletionVectorsAdded", counter("added-dvs")),
        ("numDeletionVectorsRemoved", counter("removed-dvs")),
    ];
    let merged = MERGE_ROWS.map(|(name, key)| (name, counter(&format!("{MERGE_PREFIX}{key}"))));
    let of_merge = [
        ("numOutputRows", counter("added-records")),
        ("numTargetFilesAdded", added),
        ("numTargetFilesRemoved", removed),
        ("numTargetBytesAdded", bytes("added")),
        ("numTargetBytesRemoved", bytes("removed")),
        ("numTargetDeletionVectorsAdded", counter("added-dvs")),
        ("numTargetDeletionVectorsRemoved", counter("removed-dvs")),
    ];

    let (operation, mode, metrics) = match snapshot.text("operation")? {
        _ if merged.iter().any(|(_, rows)| rows.is_some()) => {
            ("MERGE", None, [&merged[..], &of_merge].concat())
        }
        "append" => ("WRITE", Some("Append"), of_write),
        // The label is also that of an UPDATE, a MERGE, and a DELETE that copies rows.
        "overwrite" => {
            let replaces_partitions = snapshot.text("replace-partitions") == Some("true");
            ("WRITE", replaces_partitions.then_some("Overwrite"), of_write)
        }
        "delete" => {
            ("DELETE", None, [&of_files[..], &[("numDeletedRows", deleted(snapshot))]].concat())
        }
        "replace" => ("OPTIMIZE", None, of_files.into()),
        _ => return None,
    };
    let metrics = metrics.into_iter().filter_map(|(name, it)| Some((name, it?))).collect();
    Some(Statement { operation, mode, metrics })
}

/// The counters include rows that were dead already, so they tell only if no row was. An equality
/// delete does not say how many rows it reaches.
fn deleted(snapshot: &StoredSnapshot) -> Option<u64> {
    let count = |key: &str| snapshot.counter(key).unwrap_or(0);
    let is_exact = snapshot.counter("total-delete-files")? == count("added-delete-files")
        && count("removed-delete-files") == 0
        && count("added-equality-deletes") == 0
        && count("added-records") == 0;
    let rows = ["deleted-records", "added-position-deletes"].map(|key| snapshot.counter(key));
    rows.into_iter().flatten().reduce(u64::saturating_add).filter(|_| is_exact)
}
