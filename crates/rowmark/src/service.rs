//! What the server needs beyond a [`Session`]. Internal to rowmark: no stability promise.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_ops::health::{Debt, Scan, Usage};
use rowmark_sql::without_literals;
use rowmark_table::{OwnFolder, Secret, Snapshot};

pub use rowmark_engine::type_name;

pub use crate::access::Role;
use crate::{Control, Session};

/// Of one table, between two writes of its history.
const MAX_WAITING_SCANS: usize = 200;

/// The state of a table that was read last, and what has yet to go into its history.
type Waiting = (Arc<dyn Snapshot>, Vec<Scan>);

/// One warehouse, for many users.
#[derive(Debug)]
pub struct Service {
    /// The keys of `[server]` in the configuration.
    pub settings: BTreeMap<String, String>,
    root: Session,
    /// By the table's location.
    scans: Mutex<HashMap<String, Waiting>>,
}

impl Service {
    pub(crate) fn new(root: Session, settings: BTreeMap<String, String>) -> Self {
        Self { settings, root, scans: Mutex::default() }
    }

    /// Its commits record `user`.
    pub fn session(&self, user: &str, role: Role) -> Session {
        self.root.fork(user, role)
    }

    /// Remembers which tables a statement has read, and by which columns. `elapsed` is for a query
    /// that was read to its end.
    pub fn note(&self, sql: &str, control: &Control, elapsed: Option<Duration>) {
        let mut notes = control.progress.take_scans();
        // A query of metadata plans all files, and reads none.
        notes.retain(|note| note.rows > 0 && control.progress().rows_to_scan > 0);
        let shape = format!(
            "{:08x}",
            Secret::plain_hash(without_literals(sql).unwrap_or_default().as_bytes()) as u32
        );
        let millis = elapsed.filter(|_| notes.len() == 1).map(|it| it.as_micros() as f64 / 1000.0);
        let time_ms = self.root.execution(control).scope.env.clock.now_ms();
        for note in notes.into_iter().filter(|note| millis.is_some() || !note.columns.is_empty()) {
            let (info, rows) = (note.snapshot.info(), note.rows);
            let filtered =
                info.schema.fields.iter().filter(|field| note.columns.contains(&field.id));
            let scan = Scan {
                time_ms,
                shape: shape.clone(),
                millis,
                rows,
                columns: filtered.map(|it| it.name.clone()).collect(),
            };
            let mut tables = self.scans.lock();
            let (snapshot, scans) = tables
                .entry(info.location.clone())
                .or_insert_with(|| (note.snapshot.clone(), Vec::new()));
            *snapshot = note.snapshot.clone();
            if scans.len() < MAX_WAITING_SCANS {
                scans.push(scan);
            }
        }
    }

    /// Adds what was noted to the histories of the tables, with the debt that they had then.
    pub async fn flush(&self) {
        let (execution, tables) =
            (self.root.execution(&Control::new()), self.scans.lock().drain().collect_vec());
        for (_, (snapshot, scans)) in tables {
            let write = async {
                let census = execution.engine.census(snapshot.clone(), &execution.context).await?;
                // The folder of a table that has been purged meanwhile is not made again.
                if let Some(debt) = census.files().next() {
                    execution.scope.env.storage.size(&debt.live.file.path).await?;
                }
                // The statement may have read a past state, whose debt is no news.
                let commit = snapshot.history(Some(1)).await?.pop();
                let debt = Debt::of(&census, commit.map_or(0, |it| it.time_ms));
                let own = OwnFolder::of(snapshot.info(), &execution.scope.env)?;
                Usage::update(&own, |usage| usage.add(scans, debt)).await
            };
            if let Err(error) = write.await {
                tracing::debug!(table = snapshot.info().name, %error, "kept no history of scans");
            }
        }
    }
}
