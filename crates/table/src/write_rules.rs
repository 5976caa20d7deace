//! What a table asks of its writers, as data: a format reads its properties into this.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Operation, Result, RetryPolicy};

#[derive(Clone, Debug)]
pub struct WriteRules {
    pub delete_mode: WriteMode,
    pub update_mode: WriteMode,
    pub merge_mode: WriteMode,
    /// Why the table cannot record marks, if it cannot.
    pub marks_refusal: Option<Error>,
    pub layout: FileLayout,
    pub retry: RetryPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
            Operation::Define | Operation::Insert | Operation::Overwrite => WriteMode::CopyOnWrite,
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
