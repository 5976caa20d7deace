//! Reading the table from outside, while every actor stands still.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{AsOf, Delete, Environment, Filter, LiveFile, Result, Snapshot, Table};
use serde_json::Value as Json;

use crate::files::Contents;
use crate::link::{Link, World, empty_cache};
use crate::scenario::Format;
use crate::statement::Row;

pub struct Auditor {
    table: Arc<dyn Table>,
    env: Environment,
}

pub struct Reading {
    pub files: Vec<LiveFile>,
    /// Sorted.
    pub rows: Vec<Row>,
}

/// The files of a Delta table as its protocol defines them: a path together with a vector. Our own
/// reader would let a second vector of one path replace the first, where others read both.
#[derive(Default)]
pub struct LogReplay {
    pub next_version: i64,
    live: BTreeSet<(String, String)>,
}

impl Auditor {
    /// It has nothing cached, so it misses every file that is gone.
    pub fn new(world: &Arc<World>, format: Format) -> Self {
        let link = Link::new(world, None, 0);
        let env = link.environment(empty_cache());
        Self { table: format.open(&link, &env), env }
    }

    pub async fn open(&self, at: AsOf) -> Result<Arc<dyn Snapshot>> {
        self.table.snapshot(&at).await
    }

    pub async fn read(&self, snapshot: &dyn Snapshot) -> Result<Reading> {
        let (files, mut rows) = (snapshot.plan(&Filter::True).await?.files, Vec::new());
        assert!(files.iter().map(|live| &live.file.path).all_unique(), "a file is listed twice");
        for live in &files {
            let vectors = live.deletes.iter().filter(|it| matches!(it, Delete::Vector { .. }));
            assert!(vectors.count() <= 1, "{} has several vectors", live.file.path);
            let contents = Contents::read(&*self.env.storage, live.clone()).await?;
            let within = contents.dead.count_in(0..live.file.row_count);
            assert_eq!(within, contents.dead.len(), "marks past the end of {}", live.file.path);
            rows.extend(contents.visible().map(|(_, row)| row));
        }
        rows.sort();
        Ok(Reading { files, rows })
    }
}

impl Reading {
    pub fn needs(&self, location: &str) -> bool {
        let deletes = self.files.iter().flat_map(|live| &live.deletes);
        self.files.iter().any(|live| live.file.path == location)
            || deletes.filter_map(Delete::id).any(|id| id.path == location)
    }
}

impl LogReplay {
    pub fn apply(&mut self, commit: &[u8]) {
        let actions = serde_json::Deserializer::from_slice(commit).into_iter::<Json>();
        let actions = actions.map(Result::unwrap).collect_vec();
        let files = |kind: &'static str| {
            actions.iter().filter_map(move |action| action.get(kind)).map(|file| {
                let vector = &file["deletionVector"];
                let vector = format!("{}@{}", vector["pathOrInlineDv"], vector["offset"]);
                (file["path"].to_string(), vector)
            })
        };
        for file in files("remove") {
            assert!(self.live.remove(&file), "{file:?} is removed, but was not live");
        }
        for file in files("add") {
            assert!(self.live.iter().all(|it| it.0 != file.0), "{file:?} is live twice");
            self.live.insert(file);
        }
        self.next_version += 1;
    }
}
