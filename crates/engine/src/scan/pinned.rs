//! One snapshot as one statement sees it, and the record of what the statement read there.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rowmark_table::{
    ArrowFlavor, Delete, Environment, Error, Field, Filter, LiveFile, MappedField, Match, Reads,
    Result, ScanPlan, Snapshot, TableInfo, UTC,
};

use super::naming::Naming;
use crate::{Progress, ScanNote};

#[derive(Debug)]
pub(crate) struct Pinned {
    listing: Listing,
    pub(crate) env: Environment,
    pub(crate) flavor: ArrowFlavor,
    pub(super) progress: Arc<Progress>,
    /// A column beside the table's own, which files have by its name alone.
    unnumbered: Option<Field>,
    log: Mutex<Log>,
}

/// Where the list of files comes from.
#[derive(Debug)]
pub(crate) enum Listing {
    Table(Arc<dyn Snapshot>),
    /// Parquet files that belong to no table.
    Plain {
        info: Box<TableInfo>,
        files: Vec<LiveFile>,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FileCounts {
    pub(crate) read: u64,
    pub(crate) skipped: u64,
}

#[derive(Debug, Default)]
struct Log {
    reads: Reads,
    /// The files handed to scans. A file's number is its index here.
    scanned: Vec<LiveFile>,
    numbers: HashMap<String, i32>,
    /// `None` until the table has been planned.
    live_files: Option<u64>,
    /// Whether a query, source or view of the statement names the table.
    is_queried: bool,
    /// Why the rows of some planned file cannot be changed.
    refusal: Option<Error>,
}

impl Pinned {
    pub(crate) fn new(
        listing: Listing,
        env: Environment,
        flavor: ArrowFlavor,
        progress: Arc<Progress>,
    ) -> Arc<Self> {
        Arc::new(Self { listing, env, flavor, progress, unnumbered: None, log: Mutex::default() })
    }

    /// For reading files that are not the table's present ones, as `info` describes its rows.
    pub(crate) fn beside(
        &self,
        info: TableInfo,
        files: Vec<LiveFile>,
        unnumbered: Option<Field>,
    ) -> Arc<Self> {
        Arc::new(Self {
            listing: Listing::Plain { info: Box::new(info), files },
            env: self.env.clone(),
            flavor: self.flavor.clone(),
            progress: self.progress.clone(),
            unnumbered,
            log: Mutex::default(),
        })
    }

    pub(crate) fn info(&self) -> &TableInfo {
        match &self.listing {
            Listing::Table(snapshot) => snapshot.info(),
            Listing::Plain { info, .. } => info,
        }
    }

    pub(crate) fn snapshot(&self) -> Option<&Arc<dyn Snapshot>> {
        match &self.listing {
            Listing::Table(snapshot) => Some(snapshot),
            Listing::Plain { .. } => None,
        }
    }

    /// The files that may match. From now on the statement's result depends on them.
    pub(crate) async fn plan(&self, filter: &Filter) -> Result<ScanPlan> {
        self.check_time_zone()?;
        let plan = match &self.listing {
            Listing::Table(snapshot) => snapshot.plan(filter).await?,
            Listing::Plain { files: all, .. } => {
                let may_match = |live: &&LiveFile| filter.test(live.file.as_ref()) != Match::None;
                let files: Vec<_> = all.iter().filter(may_match).cloned().collect();
                ScanPlan { files_pruned: (all.len() - files.len()) as u64, files }
            }
        };
        let refusal = plan.check_files_are_distinct(&self.info().name).err();
        self.note_scan(filter, &plan);
        let mut log = self.log.lock();
        log.refusal = log.refusal.take().or(refusal);
        log.reads.record(filter, &plan);
        log.live_files = Some(plan.files.len() as u64 + plan.files_pruned);
        Ok(plan)
    }

    /// A statement that runs again leaves only its last notes of a table.
    fn note_scan(&self, filter: &Filter, plan: &ScanPlan) {
        let Some(snapshot) = self.snapshot().cloned() else { return };
        let alive = |live: &LiveFile| match live.deletes[..] {
            [Delete::Vector { cardinality, .. }] => live.file.row_count.saturating_sub(cardinality),
            _ => live.file.row_count,
        };
        let rows = plan.files.iter().map(alive).fold(0, u64::saturating_add);
        let mut scans = self.progress.scans.lock();
        scans.retain(|it| {
            Arc::ptr_eq(&it.snapshot, &snapshot)
                || it.snapshot.info().location != snapshot.info().location
        });
        scans.push(ScanNote { snapshot, rows, columns: filter.columns() });
    }

    fn check_time_zone(&self) -> Result<()> {
        match &self.flavor {
            ArrowFlavor::Query { time_zone } if self.info().assumes_utc && **time_zone != *UTC => {
                Err(Error::unsupported(format!(
                    "{} has partition timestamps without a time zone, which can be read only in UTC",
                    self.info().name
                ))
                .with_hint("after SET TIME ZONE 'UTC' they show the time on their writer's clock"))
            }
            _ => Ok(()),
        }
    }

    /// Numbers files that are about to be scanned. A file keeps its number across scans.
    pub(crate) fn number(&self, files: Vec<LiveFile>) -> Vec<(i32, LiveFile)> {
        let Log { scanned, numbers, .. } = &mut *self.log.lock();
        let number = |live: LiveFile| {
            let number = *numbers.entry(live.file.path.clone()).or_insert_with(|| {
                scanned.push(live.clone());
                scanned.len() as i32 - 1
            });
            (number, live)
        };
        files.into_iter().map(number).collect()
    }

    pub(crate) fn file(&self, number: i32) -> Result<LiveFile> {
        let file = self.log.lock().scanned.get(number as usize).cloned();
        file.ok_or_else(|| Error::internal("a row came from a file that was never scanned"))
    }

    pub(crate) fn note_metadata_read(&self) {
        self.log.lock().reads.record_metadata();
    }

    pub(crate) fn note_queried(&self) {
        self.log.lock().is_queried = true;
    }

    /// `is_row_local` tells of the statement's own clauses. A query on the table overrules it.
    pub(crate) fn reads(&self, is_row_local: bool) -> Reads {
        let log = self.log.lock();
        let mut reads = log.reads.clone();
        reads.is_row_local = is_row_local && !log.is_queried;
        reads
    }

    /// Whether each row that was planned has an address of its own.
    pub(crate) fn check_addresses(&self) -> Result<()> {
        self.log.lock().refusal.clone().map_or(Ok(()), Err)
    }

    /// Counts the files as skipped if the statement needed no scan of the table at all.
    pub(crate) async fn skip_if_unplanned(&self) -> Result<()> {
        if self.log.lock().live_files.is_none() {
            self.plan(&Filter::False).await?;
        }
        Ok(())
    }

    pub(crate) fn file_counts(&self) -> FileCounts {
        let log = self.log.lock();
        let read = log.scanned.len() as u64;
        FileCounts { read, skipped: log.live_files.unwrap_or_default().saturating_sub(read) }
    }

    pub(crate) fn naming(&self) -> Naming {
        let info = self.info();
        let lineage = info.row_lineage.iter().flat_map(|it| [&it.row_id, &it.last_updated]);
        Naming {
            mapping: info.name_mapping.clone(),
            ignore_ids: info.ignores_field_ids,
            unnumbered: lineage.chain(&self.unnumbered).map(MappedField::from).collect(),
            converts_calendars: info.converts_calendars,
        }
    }
}
