//! All that is known of the state of a table, as plain data.

mod report;
mod usage;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rowmark_engine::{Census, Context, Engine, ScanTimes};
use rowmark_table::{
    AsOf, CommitRecord, DeleteFamily, Filter, MetadataLoad, MetadataTable, OwnFolder, Result,
    Snapshot, SnapshotSpan, StoredDelete, Table, TableInfo,
};

pub use self::report::Line;
pub use self::usage::{Debt, Scan, Usage};
use crate::erasure::{self, Request, State};

const RECENT_COMMITS: usize = 100;

#[derive(Clone, Debug)]
pub struct Health {
    pub info: TableInfo,
    pub now_ms: i64,
    pub census: Census,
    pub load: MetadataLoad,
    /// The deletes that kill no row of any file.
    pub dangling: Vec<(DeleteFamily, StoredDelete)>,
    /// Whether the table can record dead positions.
    pub can_mark: bool,
    pub open_erasures: Vec<Request>,
    pub usage: Usage,
    /// From asking the catalog to having all files.
    pub planning: Duration,
    /// The rest takes more reading, and is there only if it was asked for.
    pub write_amplification: Option<f64>,
    pub scan_times: Option<ScanTimes>,
    pub expired_files: u64,
    pub orphan_files: u64,
}

impl Health {
    /// Returns the state that it is of, too.
    pub async fn of(
        engine: &Engine,
        table: &dyn Table,
        context: &Context,
    ) -> Result<(Self, Arc<dyn Snapshot>)> {
        let started = Instant::now();
        let head = table.snapshot(&AsOf::Head).await?;
        head.plan(&Filter::True).await?;
        let planning = started.elapsed();

        let own = OwnFolder::of(head.info(), engine.env()).ok();
        let records = async {
            match &own {
                Some(own) => futures::try_join!(erasure::requests(own), Usage::read(own)),
                None => Ok(Default::default()),
            }
        };
        let (census, load, dangling, (mut open_erasures, usage)) = futures::try_join!(
            engine.census(head.clone(), context),
            head.metadata_load(),
            dangling(head.as_ref()),
            records
        )?;
        open_erasures.retain(|request| request.state != State::Verified);
        let health = Self {
            info: head.info().clone(),
            now_ms: engine.env().clock.now_ms(),
            can_mark: head.write_rules().is_ok_and(|rules| rules.marks_refusal.is_none()),
            census,
            load,
            dangling,
            open_erasures,
            usage,
            planning,
            write_amplification: None,
            scan_times: None,
            expired_files: 0,
            orphan_files: 0,
        };
        Ok((health, head))
    }

    /// The bytes of the data files that recent commits wrote, over those of the rows that they changed.
    pub async fn add_write_amplification(&mut self, head: &dyn Snapshot) -> Result<()> {
        let commits = head.history(Some(RECENT_COMMITS)).await?;
        let total = |groups: &[&[&str]]| {
            let first = |commit: &CommitRecord, names: &[&str]| {
                names
                    .iter()
                    .find_map(|name| commit.metrics.as_ref()?.get(*name)?.parse::<f64>().ok())
            };
            commits
                .iter()
                .flat_map(|commit| groups.iter().filter_map(move |names| first(commit, names)))
                .sum::<f64>()
        };
        let written = total(&[&["numTargetBytesAdded", "numAddedBytes", "numOutputBytes"]]);
        let changed = total(&[
            &["numTargetRowsInserted", "numOutputRows"],
            &["numTargetRowsUpdated", "numUpdatedRows"],
            &["numTargetRowsDeleted", "numDeletedRows"],
        ]);
        let debt = Debt::of(&self.census, self.now_ms);
        let row_bytes = debt.data_bytes as f64 / (debt.live_rows + debt.dead_rows) as f64;
        self.write_amplification =
            Some(written / (changed * row_bytes)).filter(|ratio| ratio.is_finite());
        Ok(())
    }

    /// Times scans, and adds that to the table's history of them.
    pub async fn probe(
        &mut self,
        engine: &Engine,
        head: Arc<dyn Snapshot>,
        context: &Context,
    ) -> Result<()> {
        let times = engine.time_scans(head, context).await?;
        self.scan_times = Some(times);
        let millis = Some(times.with_deletes.as_secs_f64() * 1000.0);
        let scan = Scan {
            time_ms: self.now_ms,
            shape: Scan::PROBE.into(),
            millis,
            rows: times.rows,
            columns: Vec::new(),
        };
        let (own, debt) =
            (OwnFolder::of(&self.info, engine.env())?, Debt::of(&self.census, self.now_ms));
        self.usage = Usage::update(&own, |usage| usage.add(vec![scan], debt)).await?;
        Ok(())
    }
}

async fn dangling(head: &dyn Snapshot) -> Result<Vec<(DeleteFamily, StoredDelete)>> {
    let mut all = Vec::new();
    // A format without manifests keeps each delete with its file.
    if head.metadata_shape(MetadataTable::Manifests(SnapshotSpan::This)).is_ok() {
        for family in [DeleteFamily::Positional, DeleteFamily::Equality] {
            let deletes = head.survey_deletes(family, &Filter::True).await?.deletes.into_iter();
            all.extend(deletes.filter(StoredDelete::is_dangling).map(|delete| (family, delete)));
        }
    }
    Ok(all)
}
