//! What a table asks of its writers, as data: a format reads its properties into this.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Field, Operation, Result, RetryPolicy};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteRules {
    pub delete_mode: WriteMode,
    pub update_mode: WriteMode,
    pub merge_mode: WriteMode,
    /// Why the table cannot record marks, if it cannot.
    pub marks_refusal: Option<Error>,
    /// Why no row may be deleted or changed, if none may.
    pub removal_refusal: Option<Error>,
    /// Every new or changed row has to meet them all. `NOT NULL` and generated columns are in the
    /// schema instead.
    pub constraints: Vec<Constraint>,
    /// The string and binary columns, by id, that store an empty value as NULL.
    pub empty_is_null: BTreeSet<i32>,
    /// Whether a string may be assigned to a column of another primitive type, as by `CAST`.
    pub parses_strings: bool,
    pub change_feed: Option<ChangeFeed>,
    pub layout: FileLayout,
    #[serde(skip)]
    pub retry: RetryPolicy,
}

/// A row meets a constraint only where its condition is TRUE: NULL violates it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    /// In an [`Alteration`](crate::Alteration) the bare name. Elsewhere what messages call it,
    /// as in "the CHECK constraint `positive`".
    pub name: String,
    /// Spark SQL over the table's columns.
    pub condition: String,
}

/// Where a table wants a copy of each row that `DELETE`, `UPDATE` or `MERGE` changes. The files
/// are built and partitioned like data files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeFeed {
    /// Without a trailing slash.
    pub folder: String,
    /// A string column after the table's own, which holds `insert`, `delete`, `update_preimage`
    /// or `update_postimage`.
    pub kind: Field,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriteMode {
    /// Rewrite the files that hold changed rows.
    CopyOnWrite,
    /// Mark changed rows as dead, and leave their files.
    MergeOnRead,
}

/// Where data files go and how they are built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileLayout {
    /// The folder for new data files, without a trailing slash.
    pub folder: String,
    /// How the name of each file starts.
    pub name_prefix: String,
    pub target_file_bytes: u64,
    pub row_group_bytes: u64,
    pub page_bytes: usize,
    pub page_rows: usize,
    pub codec: Codec,
    pub compression_level: Option<i32>,
    /// Whether every reader of this table can decode `DELTA_BINARY_PACKED` integers.
    pub delta_integers: bool,
    /// The false-positive rate of each field, by id, that gets a bloom filter.
    pub bloom_filters: BTreeMap<i32, f64>,
    /// The metrics to record for each primitive field, by id. A field that is absent gets none.
    pub metrics: BTreeMap<i32, MetricsMode>,
    pub columns: StoredColumns,
}

/// How the columns of a data file differ from the table's. Fields go by id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredColumns {
    /// The fields that a file calls by another name.
    pub names: BTreeMap<i32, String>,
    /// The fields whose ids mean nothing to other engines, and stay out of the file.
    pub unnumbered: BTreeSet<i32>,
    /// The top-level columns that only the file's partition records.
    pub omitted: BTreeSet<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Uncompressed,
    Snappy,
    Gzip,
    Lz4,
    Lz4Raw,
    Brotli,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MetricsMode {
    Counts,
    /// Counts, and bounds of at most this many characters or bytes.
    Truncate(usize),
    Full,
}

impl WriteRules {
    /// The mode for `operation`: the connection's choice if it made one, else the table's.
    pub fn mode(&self, operation: Operation, chosen: Option<WriteMode>) -> WriteMode {
        match operation {
            Operation::Delete => chosen.unwrap_or(self.delete_mode),
            Operation::Update => chosen.unwrap_or(self.update_mode),
            Operation::Merge => chosen.unwrap_or(self.merge_mode),
            _ => WriteMode::CopyOnWrite,
        }
    }
}

impl FromStr for WriteMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "copy-on-write" => Ok(Self::CopyOnWrite),
            "merge-on-read" => Ok(Self::MergeOnRead),
            _ => Err(Error::invalid(format!("'{text}' is not a write mode"))
                .with_hint("use 'copy-on-write' or 'merge-on-read'")),
        }
    }
}

impl fmt::Display for WriteMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CopyOnWrite => "copy-on-write",
            Self::MergeOnRead => "merge-on-read",
        })
    }
}
