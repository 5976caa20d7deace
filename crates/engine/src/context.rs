//! What the engine needs from the connection that runs a statement.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_spark::Semantics;
use rowmark_sql::{Name, ast};
use rowmark_table::{Audit, Keyring, MetadataTable, Result, Table, WriteMode};
use tokio_util::sync::CancellationToken;

use crate::{Changes, ClusterHandle, Files, Frame, Progress};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub semantics: Semantics,
    /// Overrides the write modes of every table.
    pub write_mode: Option<WriteMode>,
    /// Whether `INSERT OVERWRITE` replaces only the partitions that it writes to.
    pub dynamic_overwrite: bool,
    /// Whether a rewrite may copy column chunks without decoding them.
    pub splices: bool,
    /// The bytes that a rewrite's sort holds before it spills to disk.
    pub sort_memory: u64,
    pub cluster: Option<ClusterHandle>,
    /// Work on fewer bytes of table files stays on the driver.
    pub cluster_min_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            semantics: Semantics::default(),
            write_mode: None,
            dynamic_overwrite: false,
            splices: true,
            sort_memory: 1 << 30,
            cluster: None,
            cluster_min_bytes: 1 << 30,
        }
    }
}

/// The surroundings of one statement.
#[derive(Clone)]
pub struct Context {
    pub resolver: Arc<dyn Resolver>,
    pub progress: Arc<Progress>,
    pub cancel: CancellationToken,
    /// What each of its commits records.
    pub audit: Audit,
    pub keyring: Arc<Keyring>,
}

/// Says what the names in a statement stand for.
#[async_trait]
pub trait Resolver: Send + Sync {
    async fn resolve(&self, name: &Name) -> Result<Source>;
}

#[derive(Clone)]
pub enum Source {
    /// Every name for one table gives the same `id`, so that a statement sees one snapshot of it.
    Table {
        id: String,
        table: Arc<dyn Table>,
    },
    /// A metadata table of the table `id`.
    Metadata {
        id: String,
        table: Arc<dyn Table>,
        kind: MetadataTable,
    },
    View(View),
    Files(Files),
    Frame(Frame),
    Changes(Changes),
}

/// A stored query. It is planned afresh at each use, and so reads its tables as they are then.
#[derive(Clone)]
pub struct View {
    pub query: Arc<ast::Query>,
    /// Other names for the query's columns, or none.
    pub columns: Vec<String>,
    /// Resolves the query's names, in the namespace where the view was created.
    pub resolver: Arc<dyn Resolver>,
}
