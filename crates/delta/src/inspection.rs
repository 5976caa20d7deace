//! The metadata tables. A version stands for a snapshot, and a vector for a delete file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use rowmark_table::{
    Chronicle, DataFile, Delete, Error, FileContent, FileRecord, FileSelection, Filter,
    HistoryRecord, Inspection, LiveFile, ManifestRecord, MetadataFileRecord, MetadataLoad,
    MetadataShape, MetadataTable, Result, Snapshot, SnapshotRecord, SnapshotSpan, Value,
};

use crate::action::FileAction;
use crate::log::CONCURRENT_READS;
use crate::paths;
use crate::snapshot::DeltaSnapshot;

const DATA_FORMAT: &str = "PARQUET";
const VECTOR_FORMAT: &str = "DELETION_VECTOR";

#[async_trait]
impl Inspection for DeltaSnapshot {
    fn metadata_shape(&self, table: MetadataTable) -> Result<MetadataShape> {
        self.check_has(table)?;
        Ok(MetadataShape {
            schema: self.info.schema.clone(),
            specs: vec![self.info.partition_spec.clone()],
            may_have_vectors: true,
        })
    }

    async fn metadata_load(&self) -> Result<MetadataLoad> {
        let listing = self.log.list(0).await?;
        let first = listing.newest_checkpoint().map_or(0, |version| version + 1);
        Ok(MetadataLoad {
            versions: listing.commits.len() as u64,
            commits_since_checkpoint: Some(listing.commits.range(first..).count() as u64),
            demands: self.view.definition.demands(),
            ..MetadataLoad::default()
        })
    }

    async fn chronicle(&self) -> Result<Chronicle> {
        let mut chronicle = Chronicle::default();
        for commit in self.history(None).await?.into_iter().rev() {
            let (id, time_ms) = (commit.version, commit.time_ms);
            let parent_id = (id > 0).then(|| id - 1);
            chronicle.snapshots.push(SnapshotRecord {
                id,
                parent_id,
                time_ms,
                operation: commit.operation,
                manifest_list: None,
                summary: commit.metrics,
            });
            let step =
                HistoryRecord { time_ms, snapshot_id: id, parent_id, is_current_ancestor: true };
            chronicle.history.push(step);
            chronicle.metadata_files.push(MetadataFileRecord {
                time_ms,
                path: self.log.commit_location(id),
                snapshot_id: Some(id),
                schema_id: None,
                sequence_number: Some(id),
            });
        }
        Ok(chronicle)
    }

    async fn manifest_records(&self, span: SnapshotSpan) -> Result<Vec<ManifestRecord>> {
        self.check_has(MetadataTable::Manifests(span)).map(|()| Vec::new())
    }

    async fn file_records(&self, wanted: FileSelection) -> Result<Vec<FileRecord>> {
        self.check_has(MetadataTable::Files(wanted.span))?;
        let files = self.plan(&Filter::True).await?.files;
        let dates = if wanted.dated { self.last_changes(&files).await? } else { HashMap::new() };
        let mut records = Vec::new();
        for LiveFile { file, deletes } in &files {
            let (snapshot_id, snapshot_time_ms) = dates.get(file.path.as_str()).copied().unzip();
            let dated = |record| FileRecord { snapshot_id, snapshot_time_ms, ..record };
            records.extend(wanted.data.then(|| dated(data_record(file))));
            let vectors = deletes.iter().filter(|_| wanted.deletes);
            records.extend(vectors.map(|vector| dated(self.vector_record(vector, file))));
        }
        Ok(records)
    }
}

impl DeltaSnapshot {
    fn check_has(&self, table: MetadataTable) -> Result<()> {
        use MetadataTable::*;
        use SnapshotSpan::All;
        let (reason, instead) = match table {
            Refs => ("Delta has no branches or tags", "`snapshots`"),
            Manifests(_) => ("Delta has no manifests", "`metadata_log_entries`"),
            Entries(_) => ("Delta has no manifests", "`files`"),
            Files(All) | DataFiles(All) | DeleteFiles(All) => {
                ("Delta's log does not say which earlier files remain", "`files` VERSION AS OF n")
            }
            _ => return Ok(()),
        };
        let name = &self.log.name;
        Err(Error::unsupported(format!("{name} has no metadata table `{table}`: {reason}"))
            .with_hint(format!("try {instead}")))
    }

    fn vector_record(&self, vector: &Delete, of: &DataFile) -> FileRecord {
        let entry = self.view.files.get(&of.path);
        let descriptor = entry.and_then(|entry| entry.add.deletion_vector.as_ref());
        // The log has the size of a vector, but not that of its file.
        let (path, size) = match vector {
            Delete::Vector { path, length, .. } => (Some(path.clone()), *length),
            _ => (None, descriptor.map_or(0, |it| it.size_in_bytes.into())),
        };
        let file = DataFile {
            path: path.clone().unwrap_or_default(),
            size,
            row_count: descriptor.map_or(0, |it| it.cardinality),
            partition: of.partition.clone(),
            ..DataFile::default()
        };
        FileRecord {
            content: FileContent::PositionDeletes,
            path,
            format: VECTOR_FORMAT.into(),
            file: Arc::new(file),
            referenced_data_file: Some(of.path.clone()),
            vector: Some(vector.clone()),
            ..FileRecord::default()
        }
    }

    /// The version and time at which each file was added or got its vector. A checkpoint has
    /// neither, so this goes back through the commits that are left.
    async fn last_changes<'a>(
        &self,
        files: &'a [LiveFile],
    ) -> Result<HashMap<&'a str, (i64, i64)>> {
        let mut undated: HashSet<&str> = files.iter().map(|it| it.file.path.as_str()).collect();
        let mut dates = HashMap::new();
        let read = |(version, time_ms)| async move {
            self.log.commit(version).await.map(|actions| (actions, time_ms))
        };
        let commits: Vec<_> =
            self.history(None).await?.iter().map(|it| read((it.version, it.time_ms))).collect();
        let mut commits = stream::iter(commits).buffered(CONCURRENT_READS);
        while !undated.is_empty()
            && let Some((commit, time_ms)) = commits.try_next().await?
        {
            for action in &commit.files {
                let FileAction::Add(add) = action else { continue };
                let location = paths::resolve(&self.log.root, &add.path)
                    .map_err(|fault| Error::corrupt(&commit.source, fault))?;
                let path = undated.take(location.as_str());
                dates.extend(path.map(|path| (path, (commit.version, time_ms))));
            }
        }
        Ok(dates)
    }
}

fn data_record(file: &DataFile) -> FileRecord {
    let mut shown = file.clone();
    // Pruning pads a short maximum, in case it was cut. People want the log's own.
    for metrics in shown.metrics.values_mut() {
        if let Some(Value::String(text)) = &mut metrics.upper {
            text.truncate(text.trim_end_matches(char::MAX).len());
        }
    }
    FileRecord {
        path: Some(file.path.clone()),
        format: DATA_FORMAT.into(),
        file: Arc::new(shown),
        ..FileRecord::default()
    }
}
