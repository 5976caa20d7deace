//! The Delta Lake format. Internal to rowmark: no stability promise.
//!
//! A table is its log. [`open_table`] and [`stage_table`] make a table of the model out of a
//! location; a catalog that lists the table supplies a [`Registration`].

mod action;
mod checkpoint;
mod cleaning;
mod commit;
mod definition;
mod history;
mod inspection;
mod log;
mod paths;
mod plan;
mod purge;
mod repacking;
mod snapshot;
mod state;
mod table;
mod vector;
mod view;

pub use purge::Purge;
pub use table::{Registration, is_table, open_table, stage_table};
pub use vector::Descriptor;

use rowmark_table::{Error, Result};

/// The word after `USING`.
pub const FORMAT: &str = "delta";
pub const ENABLE_VECTORS: &str = "delta.enableDeletionVectors";

/// Runs work that can keep a core busy for long off the runtime's threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

type Decoded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Like [`blocking`], for the bytes of the Parquet file at `location`. Any failure is the file's,
/// even a panic of the decoder.
async fn decoding<T: Send + 'static>(
    location: &str,
    work: impl FnOnce() -> Decoded<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|panic| Err(panic.into())).map_err(|it| Error::corrupt(location, it))
}
