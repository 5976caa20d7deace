//! How large an input may be, or claim to be. Each limit is far above real use, and is there so
//! that a damaged or hostile input is refused before it exhausts the memory or the stack.

use crate::{Error, Result};

/// The text of one statement, or of an expression that a table stores.
pub const SQL_BYTES: usize = 16 << 20;
/// How deep brackets, calls and subqueries may nest.
pub const SQL_NESTING: usize = 100;
/// How many operators may follow one another, other than AND, OR and `||`.
pub const SQL_CHAIN: usize = 200;
/// The `UNION`s, `EXCEPT`s and `INTERSECT`s of one statement.
pub const SQL_SET_OPERATORS: usize = 1000;
/// How deep a type may nest in SQL.
pub const SQL_TYPE_DEPTH: usize = 64;
/// And in a table: metadata that is nested much deeper is more than a JSON parser will read back.
pub const TABLE_TYPE_DEPTH: usize = 32;
/// The operators, calls and brackets that may lie above one value of an expression.
pub const SQL_EXPRESSION_DEPTH: usize = 250;
/// Views may be built on views, but one that is built on itself would never end.
pub const VIEW_DEPTH: usize = 32;
/// The scans, joins, filters and other steps on top of one another, with views written out.
pub const PLAN_DEPTH: usize = 400;
/// All steps of a query. A named query counts each time it is used.
pub const PLAN_STEPS: usize = 20_000;

/// A file that is read in one piece: a metadata file, manifest, commit or checkpoint, as stored.
pub const WHOLE_FILE: Limit = Limit::of_bytes("a file that is read whole", 4 << 30);
/// Iceberg's table metadata, after decompression.
pub const METADATA: Limit = Limit::of_bytes("table metadata", 512 << 20);
/// A manifest or manifest list, after decompression.
pub const MANIFEST: Limit = Limit::of_bytes("a manifest", 1 << 30);
/// One block of those after decompression, and one string or list in it.
pub const AVRO_BLOCK: Limit = Limit::of_bytes("an Avro block", 512 << 20);
/// In a Puffin file, or in a Delta table's vector file.
pub const VECTOR: Limit = Limit::of_bytes("a deletion vector", 512 << 20);
pub const INLINE_VECTOR: Limit = Limit::of_bytes("an inline deletion vector", 16 << 20);
pub const LOG_LINE: Limit = Limit::of_bytes("a line of the log", 64 << 20);
/// Also the page indexes that a footer points at.
pub const PARQUET_FOOTER: Limit = Limit::of_bytes("a Parquet footer", 256 << 20);
pub const ROW_GROUP: Limit = Limit { what: "a row group", most: 1 << 30, unit: "rows" };

/// A limit on one part of a table's files.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    what: &'static str,
    pub most: u64,
    unit: &'static str,
}

impl Limit {
    const fn of_bytes(what: &'static str, most: u64) -> Self {
        Self { what, most, unit: "bytes" }
    }

    /// Refuses the file at `path` if `size` is beyond the limit.
    pub fn check(self, size: u64, path: &str) -> Result<()> {
        self.admit(size).map_err(|fault| Error::corrupt(path, fault))
    }

    /// The same, for a caller that names the file itself.
    pub fn admit(self, size: u64) -> Result<(), String> {
        let Self { what, most, unit } = self;
        if size <= most {
            return Ok(());
        }
        Err(format!("{what} of {size} {unit} or more is beyond the limit of {most}"))
    }
}
