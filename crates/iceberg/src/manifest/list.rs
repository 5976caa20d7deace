//! The entries of a manifest list.

use std::sync::Arc;

use rowmark_table::PartitionSpec;

use super::summary::{self, FieldSummary};
use super::{Entry, Status};
use crate::avro::{Avro, Column, Fault, Record, list_of, long, nullable, record, record_of};
use crate::metadata::StoredSnapshot;

const PATH: Column = Column::new(500, "manifest_path");
const LENGTH: Column = Column::new(501, "manifest_length");
const SPEC_ID: Column = Column::new(502, "partition_spec_id");
const CONTENT: Column = Column::new(517, "content");
const SEQUENCE_NUMBER: Column = Column::new(515, "sequence_number");
const MIN_SEQUENCE_NUMBER: Column = Column::new(516, "min_sequence_number");
const ADDED_SNAPSHOT_ID: Column = Column::new(503, "added_snapshot_id");
const ADDED_FILES: Column = Column::new(504, "added_files_count");
const EXISTING_FILES: Column = Column::new(505, "existing_files_count");
const DELETED_FILES: Column = Column::new(506, "deleted_files_count");
const ADDED_ROWS: Column = Column::new(512, "added_rows_count");
const EXISTING_ROWS: Column = Column::new(513, "existing_rows_count");
const DELETED_ROWS: Column = Column::new(514, "deleted_rows_count");
const PARTITIONS: Column = Column::new(507, "partitions");
const KEY_METADATA: Column = Column::new(519, "key_metadata");
const FIRST_ROW_ID: Column = Column::new(520, "first_row_id");

/// What a manifest list says about one manifest.
#[derive(Clone, Debug, Default)]
pub(crate) struct ManifestFile {
    /// As recorded.
    pub path: String,
    /// A file that names the manifest, for errors.
    pub(super) named_in: Arc<str>,
    pub length: u64,
    pub spec_id: i32,
    pub holds_deletes: bool,
    pub sequence_number: i64,
    pub min_sequence_number: i64,
    pub added_snapshot_id: i64,
    /// Version 1 may leave them out.
    pub counts: Option<Counts>,
    pub(super) partitions: Option<Vec<FieldSummary>>,
    pub(super) key_metadata: Option<Box<[u8]>>,
    pub first_row_id: Option<i64>,
}

/// A manifest's entries by status.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    added: Tally,
    existing: Tally,
    deleted: Tally,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    files: u64,
    rows: u64,
}

impl Counts {
    pub fn of(entries: &[Entry]) -> Self {
        let mut counts = Self::default();
        for entry in entries {
            let tally = match entry.status {
                Status::Added => &mut counts.added,
                Status::Existing => &mut counts.existing,
                Status::Deleted => &mut counts.deleted,
            };
            tally.files += 1;
            tally.rows = tally.rows.saturating_add(entry.file.data.row_count);
        }
        counts
    }

    /// Added, existing and deleted.
    pub fn files_by_status(&self) -> [u64; 3] {
        [self.added.files, self.existing.files, self.deleted.files]
    }

    pub fn live_files(&self) -> u64 {
        self.added.files + self.existing.files
    }

    pub fn live_rows(&self) -> u64 {
        self.added.rows.saturating_add(self.existing.rows)
    }
}

impl ManifestFile {
    /// A manifest that `snapshot` adds, before anything is known of its entries.
    pub fn new(spec_id: i32, holds_deletes: bool, snapshot: &StoredSnapshot) -> Self {
        Self {
            spec_id,
            holds_deletes,
            sequence_number: snapshot.sequence_number.unwrap_or(0),
            added_snapshot_id: snapshot.snapshot_id,
            named_in: snapshot.manifest_list.as_deref().unwrap_or_default().into(),
            ..Self::default()
        }
    }

    /// The same manifest, as one that `snapshot` adds. None of its entries may inherit a number.
    pub fn added_by(&self, snapshot: &StoredSnapshot) -> Self {
        let Self { sequence_number, added_snapshot_id, named_in, .. } =
            Self::new(self.spec_id, self.holds_deletes, snapshot);
        Self { sequence_number, added_snapshot_id, named_in, ..self.clone() }
    }

    pub fn may_have_live_files(&self) -> bool {
        self.counts.is_none_or(|counts| counts.live_files() > 0)
    }

    /// Fills in what follows from the manifest's entries.
    pub(super) fn describing(self, entries: &[Entry], spec: &PartitionSpec) -> Self {
        let live = entries.iter().filter(|entry| entry.status != Status::Deleted);
        let oldest = live.map(|entry| entry.file.data.sequence_number).min();
        Self {
            min_sequence_number: oldest.unwrap_or(self.sequence_number),
            counts: Some(Counts::of(entries)),
            partitions: summary::of(entries, spec),
            ..self
        }
    }
}

pub(super) fn schema(version: u8) -> String {
    let since = |first: u8, field| (version >= first).then_some(field);
    let count = |column: Column, data_type: &str| {
        Some(if version == 1 { column.optional(data_type) } else { column.required(data_type) })
    };
    let fields = [
        since(1, PATH.required("string")),
        since(1, LENGTH.required("long")),
        since(1, SPEC_ID.required("int")),
        since(2, CONTENT.required("int")),
        since(2, SEQUENCE_NUMBER.required("long")),
        since(2, MIN_SEQUENCE_NUMBER.required("long")),
        since(1, ADDED_SNAPSHOT_ID.required("long")),
        count(ADDED_FILES, "int"),
        count(EXISTING_FILES, "int"),
        count(DELETED_FILES, "int"),
        count(ADDED_ROWS, "long"),
        count(EXISTING_ROWS, "long"),
        count(DELETED_ROWS, "long"),
        since(1, PARTITIONS.optional(list_of(508, summary::schema()))),
        since(1, KEY_METADATA.optional("bytes")),
        since(3, FIRST_ROW_ID.optional("long")),
    ];
    record_of("manifest_file", fields.into_iter().flatten()).to_string()
}

pub(super) fn read(mut manifest: Record, list: &Arc<str>) -> Result<ManifestFile, Fault> {
    let mut tally = |files: Column, rows: Column| {
        let mut count = |column| manifest.optional(column).ok().flatten();
        Some(Tally { files: count(files)?, rows: count(rows)? })
    };
    let mut counts = || {
        Some(Counts {
            added: tally(ADDED_FILES, ADDED_ROWS)?,
            existing: tally(EXISTING_FILES, EXISTING_ROWS)?,
            deleted: tally(DELETED_FILES, DELETED_ROWS)?,
        })
    };
    let counts = counts();
    let holds_deletes = match manifest.optional(CONTENT)?.unwrap_or(0) {
        0 => false,
        1 => true,
        other => return Err(format!("a manifest has the unknown content {other}")),
    };
    let partitions: Option<Vec<Record>> = manifest.optional(PARTITIONS)?;
    let partitions = partitions.map(|fields| fields.into_iter().map(summary::read).collect());
    Ok(ManifestFile {
        path: manifest.required(PATH)?,
        named_in: list.clone(),
        length: manifest.required(LENGTH)?,
        spec_id: manifest.required(SPEC_ID)?,
        holds_deletes,
        sequence_number: manifest.optional(SEQUENCE_NUMBER)?.unwrap_or(0),
        min_sequence_number: manifest.optional(MIN_SEQUENCE_NUMBER)?.unwrap_or(0),
        added_snapshot_id: manifest.optional(ADDED_SNAPSHOT_ID)?.unwrap_or(0),
        counts,
        partitions: partitions.transpose()?,
        key_metadata: manifest.optional(KEY_METADATA)?,
        first_row_id: manifest.optional(FIRST_ROW_ID)?.filter(|_| !holds_deletes),
    })
}

/// The schema picks the fields that its version has.
pub(super) fn write(manifest: &ManifestFile, counts: Counts, version: u8) -> Avro {
    // An int and a long are the same bytes.
    let count = |count: u64| if version == 1 { nullable(Some(long(count))) } else { long(count) };
    let partitions = manifest.partitions.as_ref();
    let partitions = partitions.map(|it| Avro::Array(it.iter().map(summary::write).collect()));
    record([
        (PATH, manifest.path.as_str().into()),
        (LENGTH, long(manifest.length)),
        (SPEC_ID, manifest.spec_id.into()),
        (CONTENT, i32::from(manifest.holds_deletes).into()),
        (SEQUENCE_NUMBER, manifest.sequence_number.into()),
        (MIN_SEQUENCE_NUMBER, manifest.min_sequence_number.into()),
        (ADDED_SNAPSHOT_ID, manifest.added_snapshot_id.into()),
        (ADDED_FILES, count(counts.added.files)),
        (EXISTING_FILES, count(counts.existing.files)),
        (DELETED_FILES, count(counts.deleted.files)),
        (ADDED_ROWS, count(counts.added.rows)),
        (EXISTING_ROWS, count(counts.existing.rows)),
        (DELETED_ROWS, count(counts.deleted.rows)),
        (PARTITIONS, nullable(partitions)),
        (KEY_METADATA, nullable(manifest.key_metadata.as_deref())),
        (FIRST_ROW_ID, nullable(manifest.first_row_id)),
    ])
}
