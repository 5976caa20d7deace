//! `DELETE`, `UPDATE` and `MERGE` on Apache Iceberg and Delta Lake tables, in Spark's SQL and
//! without Spark.
//!
//! A [`Session`] runs statements on the tables of a warehouse folder. Each gives an [`Output`]: a
//! stream of Arrow record batches and, after a write, a [`WriteReport`].
//!
//! ```
//! use rowmark::Session;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let session = Session::open(&folder).await?;
//! session.execute("CREATE TABLE orders AS SELECT id, 'open' AS status FROM range(1000)").await?;
//!
//! let update = session.execute("UPDATE orders SET status = 'paid' WHERE id < 10").await?;
//! assert_eq!(update.report().map(|report| report.rows_updated), Some(10));
//!
//! let paid = session.execute("SELECT id FROM orders WHERE status = 'paid'").await?;
//! let batches = paid.collect().await?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 10);
//! # Ok(())
//! # }
//! ```
//!
//! Statements run on the caller's Tokio runtime, which needs its time driver, and use all of its
//! worker threads. Planning recurses, so on a thread with a small stack a statement moves to a new
//! one each time it is polled. Threads with 64 MiB, as the command line has, save that cost.

#![warn(missing_docs)]

mod access;
mod builder;
mod config;
mod control;
mod ddl;
mod error;
mod inspect;
mod maintain;
mod memory_limit;
mod output;
mod records;
mod redaction;
mod scope;
#[doc(hidden)]
pub mod service;
mod session;
mod settings;
mod spelling;
mod views;

pub use arrow;
pub use builder::SessionBuilder;
pub use control::{Control, Progress};
pub use error::{Error, ErrorKind, Place, Result};
pub use memory_limit::MemoryLimit;
pub use output::{Output, WriteReport};
pub use rowmark_sql::{Parameter, Parameters};
pub use session::Session;
