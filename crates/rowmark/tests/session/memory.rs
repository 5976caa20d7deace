//! Statements on more rows than the memory limit holds.

mod queries;
mod writes;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use rowmark::Session;
use rowmark_table::{Environment, LocalStorage, Memory, Storage};

use crate::warehouse::{Connection, Warehouse};

/// Small, so that few rows exceed it.
const MEGABYTES: u64 = 8;

/// A connection with a memory limit.
pub struct Limited {
    connection: Connection,
    memory: Arc<Memory>,
}

impl Limited {
    pub async fn to(warehouse: &Warehouse, megabytes: u64) -> Self {
        Self::through(warehouse, megabytes, Arc::new(LocalStorage)).await
    }

    async fn through(warehouse: &Warehouse, megabytes: u64, storage: Arc<dyn Storage>) -> Self {
        let (clock, limited) =
            (warehouse.clock.clone(), Environment::with_memory_limit(megabytes << 20));
        let env = Environment { storage, clock, ..limited };
        let memory = env.memory.clone();
        Self {
            connection: Connection(Session::open_in(warehouse.path(), env).await.unwrap()),
            memory,
        }
    }

    /// The sorted rows of a statement that has to spill, keep to the limit and leave nothing.
    pub async fn spilling(&self, sql: &str) -> Vec<String> {
        let before = self.spilled();
        let rows = self.rows(sql).await;
        assert!(self.spilled() > before, "nothing was spilled by {sql}");
        self.assert_tidy().await;
        rows
    }

    fn spilled(&self) -> usize {
        self.memory.usage().spilled
    }

    async fn assert_tidy(&self) {
        let is_tidy = || self.memory.usage().reserved + self.memory.usage().on_disk == 0;
        // The tasks of a statement that was stopped end soon after it.
        let wait = async {
            while !is_tidy() {
                tokio::task::yield_now().await;
            }
        };
        let outcome = tokio::time::timeout(Duration::from_secs(60), wait).await;
        let usage = self.memory.usage();
        assert!(outcome.is_ok() && usage.peak <= self.memory.for_work(), "{usage:?}");
    }
}

impl Deref for Limited {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}
