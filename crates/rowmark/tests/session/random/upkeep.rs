//! Runs maintenance between the statements, and checks the table's past as well as its present.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use arrow::temporal_conversions::timestamp_ms_to_datetime;
use itertools::Itertools;
use rand::Rng;
use rand::seq::IteratorRandom;
use rowmark_table::{Clock, DataFile};

use super::chores::{CONVERT_EQUALITY_DELETES, Chore, Chores, PURGE};
use super::model::Row;
use super::value::Value;
use super::{Run, assert_same_rows};
use crate::delta_log::DeltaLog;
use crate::iceberg_files::{EQUALITY_DELETES, IcebergFiles, items};
use crate::warehouse::modified_ms;

/// Between any two statements, so that a retention of so many and a half falls between two.
pub const HOUR: Duration = Duration::from_secs(3600);
const HOUR_MS: i64 = HOUR.as_millis() as i64;

#[derive(Default)]
pub struct Past {
    /// Oldest first.
    states: Vec<State>,
    versions_seen: BTreeSet<i64>,
    columns_changed_ms: i64,
}

/// A version of the table that no clean-up has been asked to remove.
struct State {
    version: i64,
    /// Just after its commit.
    time_ms: i64,
    /// When it last ceased to be the current version. `None` while it is that.
    replaced_ms: Option<i64>,
    rows: Vec<Row>,
    /// What a query gave then.
    cells: Vec<Vec<String>>,
    tags: Vec<String>,
}

impl Run<'_> {
    pub async fn maintain(&mut self, chores: &mut Chores) {
        self.warehouse.pass_time(HOUR).await;
        let sql = match chores.draw() {
            Chore::Optimize => chores.optimize(&self.table),
            Chore::ZOrder => chores.z_order(&self.table),
            Chore::Purge => PURGE.to_owned(),
            Chore::BinPack => chores.bin_pack(&self.table),
            Chore::Sort => chores.sort(&self.table),
            Chore::RewritePositionDeletes => chores.rewrite_position_deletes(),
            Chore::RewriteEqualityDeletes => CONVERT_EQUALITY_DELETES.to_owned(),
            Chore::RewriteManifests => "CALL system.rewrite_manifests('t')".to_owned(),
            Chore::Checkpoint => "CALL system.checkpoint('t')".to_owned(),
            chore @ (Chore::Expire | Chore::RemoveOrphans | Chore::Vacuum) => {
                return self.clean_up(chore, chores).await;
            }
            Chore::Rollback => return self.roll_back(chores).await,
            Chore::Tag => return self.tag(chores).await,
            Chore::EqualityDelete => return self.delete_equal(&chores.keys(&self.table)).await,
        };
        self.rewrite(sql).await;
    }

    pub async fn alter(&mut self, sql: String) {
        if sql.contains(" COLUMN ") {
            self.past.columns_changed_ms = self.warehouse.clock.now_ms();
        }
        self.cells(sql).await;
        self.check_rows().await;
    }

    /// Notes that each version which is new has the present rows.
    pub async fn remember(&mut self, cells: Vec<Vec<String>>) {
        for version in self.versions().await {
            if self.past.versions_seen.insert(version) {
                self.past.states.push(State {
                    version,
                    time_ms: self.warehouse.clock.now_ms(),
                    replaced_ms: None,
                    rows: self.table.rows.clone(),
                    cells: cells.clone(),
                    tags: Vec::new(),
                });
            }
        }
        let (current, now_ms) =
            (self.ancestors().await.first().copied(), self.warehouse.clock.now_ms());
        for state in &mut self.past.states {
            let is_current = Some(state.version) == current;
            state.replaced_ms = (!is_current).then_some(state.replaced_ms.unwrap_or(now_ms));
        }
    }

    pub async fn rewrite(&mut self, sql: String) {
        let base = self.feed_base();
        self.cells(sql.clone()).await;
        self.check_rows().await;
        self.table.changes.clear();
        self.check_feed(base).await;

        if sql == PURGE {
            let gaps = "SELECT _file FROM t GROUP BY _file HAVING max(_pos) >= count(*)";
            assert_eq!(self.connection.rows(gaps).await, [""; 0], "dead rows are left");
        }
        if sql == CONVERT_EQUALITY_DELETES && !self.configuration.is_delta() {
            assert_eq!(self.iceberg().live(EQUALITY_DELETES).await.len(), 0);
        }
    }

    async fn delete_equal(&mut self, keys: &[i64]) {
        if keys.is_empty() {
            return;
        }
        self.script.lines.push(format!("-- Another engine's equality delete of {keys:?}"));
        self.iceberg().delete_equal(keys).await;
        self.table.rows.retain(|row| !matches!(row.values[0], Value::Int(k) if keys.contains(&k)));
        self.check_rows().await;
    }

    async fn tag(&mut self, chores: &mut Chores) {
        let Some(state) = self.past.states.iter_mut().choose(&mut chores.rng) else { return };
        let sql = match state.tags.pop_if(|_| chores.rng.random()) {
            Some(tag) => format!("ALTER TABLE t DROP TAG {tag}"),
            None => {
                let tag = format!("tag{}", self.script.lines.len());
                state.tags.push(tag.clone());
                format!("ALTER TABLE t CREATE TAG {tag} AS OF VERSION {}", state.version)
            }
        };
        self.cells(sql).await;
        self.check_rows().await;
    }

    /// To a state with the present columns: Delta would restore those too, and Iceberg would not.
    async fn roll_back(&mut self, chores: &mut Chores) {
        let (ancestors, since_ms) = (self.ancestors().await, self.past.columns_changed_ms);
        let alike = self.past.states.iter().rev().take_while(|state| state.time_ms > since_ms);
        let Some(state) = alike.take(6).choose(&mut chores.rng) else { return };
        let version = state.version;
        self.table.rows = state.rows.clone();
        let sql = match chores.rng.random_range(0..3) {
            0 => format!("RESTORE TABLE t TO VERSION AS OF {version}"),
            1 if ancestors.contains(&version) => {
                format!("CALL system.rollback_to_snapshot('t', {version})")
            }
            _ => format!("CALL system.set_current_snapshot('t', {version})"),
        };
        self.cells(sql).await;
        self.check_rows().await;
    }

    async fn clean_up(&mut self, chore: Chore, chores: &mut Chores) {
        let stray = self.warehouse.path().join("default/t/stray.parquet");
        let removes_orphans = !matches!(chore, Chore::Expire);
        let hours = chores.pick(&[0, 2, 5, 12]);
        let cutoff_ms = self.warehouse.clock.now_ms() - hours * HOUR_MS - HOUR_MS / 2;
        if removes_orphans {
            let file = fs::File::create(&stray).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + HOUR).unwrap();
        }
        let cutoff = format!("TIMESTAMP '{}'", timestamp_ms_to_datetime(cutoff_ms).unwrap());
        let sql = match chore {
            Chore::Expire => format!("CALL system.expire_snapshots('t', {cutoff})"),
            Chore::RemoveOrphans => format!("CALL system.remove_orphan_files('t', {cutoff})"),
            _ => format!("VACUUM t RETAIN {hours}.5 HOURS"),
        };
        self.cells(sql).await;
        self.check_rows().await;

        if !matches!(chore, Chore::RemoveOrphans) {
            self.forget_before(cutoff_ms, chore).await;
        }
        self.check_past().await;
        let (found, needed) = (self.files_on_disk().await, self.referenced().await);
        let is_excused = |file: &&PathBuf| {
            // Expiry leaves the metadata files that have dropped out of the metadata's log.
            let may_wait = !removes_orphans || modified_ms(file) > cutoff_ms;
            let ends_with = |ending| file.to_str().unwrap().ends_with(ending);
            may_wait
                && (ends_with(".metadata.json") || self.has_orphans && ends_with(DataFile::SUFFIX))
        };
        let left = found.difference(&needed).filter(|file| !is_excused(file)).collect_vec();
        assert!(left.is_empty(), "nothing needs {left:?}");
    }

    /// Drops the states that a clean-up with this cutoff is to remove.
    async fn forget_before(&mut self, cutoff_ms: i64, chore: Chore) {
        let is_delta = self.configuration.is_delta();
        // Only Iceberg's expiry goes by when a state was made, and not by when it was last current.
        let spares_readers = is_delta || matches!(chore, Chore::Vacuum);
        self.past.states.retain(|state| {
            let is_recent = |replaced_ms| match spares_readers {
                true => replaced_ms > cutoff_ms,
                false => state.time_ms > cutoff_ms,
            };
            state.replaced_ms.is_none_or(is_recent) || !state.tags.is_empty()
        });
        if !is_delta {
            let retained = self.past.states.iter().map(|state| state.version);
            assert_eq!(self.versions().await, retained.collect_vec());
        }
    }

    async fn check_past(&self) {
        let connection = self.warehouse.connect().await;
        for state in &self.past.states {
            let tags = state.tags.iter().map(|tag| format!("'{tag}'"));
            for version in tags.chain([state.version.to_string()]) {
                let sql = format!("{} VERSION AS OF {version}", self.select_all());
                let found = connection.try_cells(&sql).await;
                assert_same_rows(found.expect(&sql), state.cells.clone());
            }
        }
    }

    /// The readable versions that lead to the present one and have its columns, newest first. Each
    /// comes with the version after it, and with its rows.
    pub async fn forerunners(&self) -> Vec<(i64, &[Vec<String>])> {
        let alike = self.past.states.iter().filter(|it| it.time_ms > self.past.columns_changed_ms);
        let states: HashMap<_, _> = alike.map(|state| (state.version, &state.cells[..])).collect();
        let steps = self.ancestors().await.into_iter().tuple_windows();
        steps.map_while(|(next, version)| Some((next, *states.get(&version)?))).collect()
    }

    /// Oldest first.
    async fn versions(&self) -> Vec<i64> {
        if self.configuration.is_delta() {
            return (0..=self.log().head().cast_signed()).collect();
        }
        let metadata = self.iceberg().metadata().await;
        let snapshots = items(&metadata["snapshots"]);
        let snapshots = snapshots.sorted_by_key(|it| it["sequence-number"].as_i64());
        snapshots.map(|it| it["snapshot-id"].as_i64().unwrap()).collect()
    }

    /// From the current version back.
    async fn ancestors(&self) -> Vec<i64> {
        if self.configuration.is_delta() {
            return self.versions().await.into_iter().rev().collect();
        }
        let metadata = self.iceberg().metadata().await;
        let find = |id: &serde_json::Value| {
            items(&metadata["snapshots"]).find(|it| it["snapshot-id"] == *id)
        };
        let current = find(&metadata["current-snapshot-id"]);
        let line = std::iter::successors(current, |it| find(&it["parent-snapshot-id"]));
        line.map(|it| it["snapshot-id"].as_i64().unwrap()).collect()
    }

    async fn referenced(&self) -> BTreeSet<PathBuf> {
        match self.configuration.is_delta() {
            true => self.log().referenced_from(self.past.states[0].version.cast_unsigned()),
            false => self.iceberg().referenced().await,
        }
    }

    async fn files_on_disk(&self) -> BTreeSet<PathBuf> {
        let files = self.warehouse.files_but_audit().await.into_iter().map(PathBuf::from);
        let log = DeltaLog::of(self.warehouse, "t").folder();
        files.filter(|file| !file.starts_with(&log)).collect()
    }

    pub fn log(&self) -> DeltaLog {
        DeltaLog::of(self.warehouse, "t").archived_in(self.log_archive.path())
    }

    fn iceberg(&self) -> IcebergFiles {
        IcebergFiles::of(self.warehouse, "t")
    }
}
