//! Data files, and the deletes that apply to them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Field, Partition, RowSet, Value};

/// An immutable Parquet file of rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    pub path: String,
    pub size: u64,
    /// Physical rows, dead ones included.
    pub row_count: u64,
    pub partition: Partition,
    pub metrics: Metrics,
    /// Where each row group starts.
    pub split_offsets: Vec<u64>,
    pub sort_order_id: Option<i32>,
    /// The fields, by id, that maintenance clustered the rows by, where the format records that.
    pub clustered_by: Vec<i32>,
    /// Orders the file's rows against equality deletes, and is the last update of rows that store
    /// none. Zero until the file is committed.
    pub sequence_number: i64,
    /// A row that stores no id has this one plus its position.
    pub first_row_id: Option<i64>,
    /// Tells the file from an earlier one at its path, as a table that is built again has them.
    pub edition: u64,
}

impl DataFile {
    /// How the name of every data file of ours ends, which tells it from a stranger's.
    pub const SUFFIX: &str = ".rowmark.parquet";

    pub fn edition_of(origin: impl Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(origin)
    }

    /// A name for caches, which no other content has had.
    pub fn cache_key(&self) -> String {
        format!("{}/{}/{}@{}", self.edition, self.sequence_number, self.size, self.path)
    }
}

/// Metrics by field id.
pub type Metrics = BTreeMap<i32, ColumnMetrics>;

/// What is recorded about one column of a file. Anything may be missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnMetrics {
    pub size: Option<u64>,
    /// NULLs and NaNs included.
    pub value_count: Option<u64>,
    pub null_count: Option<u64>,
    pub nan_count: Option<u64>,
    /// At or below every value other than NULL and NaN; not necessarily a value of the column.
    pub lower: Option<Value>,
    /// At or above every value other than NULL and NaN.
    pub upper: Option<Value>,
}

/// A data file of a snapshot, with every delete that applies to it there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveFile {
    pub file: Arc<DataFile>,
    pub deletes: Vec<Delete>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Delete {
    /// An encoded [`RowSet`](crate::RowSet) of `cardinality` rows, within another file.
    Vector {
        path: String,
        offset: u64,
        length: u64,
        cardinality: u64,
    },
    /// A vector that lies in the table's metadata.
    Inline(Arc<RowSet>),
    /// A Parquet file of `file_path` and `pos`. It calls the data file `target`, and may name others.
    Positions {
        path: String,
        size: u64,
        target: String,
    },
    Equality(Arc<EqualityDelete>),
}

/// A Parquet file of keys. It deletes the rows with those keys from older files in its scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EqualityDelete {
    pub path: String,
    pub size: u64,
    /// One top-level field for each key column, in order of the key's field id. A key within a
    /// struct is that struct, cut down to the key. The table may since have dropped the column.
    pub keys: Vec<Field>,
    /// The delete reaches data files with a lower sequence number.
    pub sequence_number: i64,
    /// The partition that the delete is confined to; `None` reaches all of them.
    pub scope: Option<Partition>,
}

impl LiveFile {
    /// Its vector, or its position delete files.
    pub fn positional_deletes(&self) -> impl Iterator<Item = &Delete> {
        self.deletes.iter().filter(|delete| !matches!(delete, Delete::Equality(_)))
    }

    pub fn equality_deletes(&self) -> impl Iterator<Item = &Arc<EqualityDelete>> {
        self.deletes.iter().filter_map(|delete| match delete {
            Delete::Equality(equality) => Some(equality),
            _ => None,
        })
    }
}
