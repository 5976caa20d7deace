//! A bounded history of how a table is read, and of its debt. It has no statement's values.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use futures::lock::Mutex;
use itertools::Itertools;
use rowmark_engine::Census;
use rowmark_table::{ErrorKind, OwnFolder, Result};
use serde::{Deserialize, Serialize};

const FILE: &str = "usage.json";
const MAX_SCANS: usize = 500;
/// So that one frequent query leaves room for others, and for its own earlier times.
const MAX_OF_A_SHAPE: usize = 100;
const MAX_DEBTS: usize = 500;
/// The median of so many times stands for one.
const SAMPLE: usize = 5;
/// Less than this is noise, whatever its ratio.
const MIN_SLOWDOWN_MS: f64 = 10.0;

/// Each list is oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Usage {
    pub scans: Vec<Scan>,
    pub debts: Vec<Debt>,
    /// When maintenance last reacted to a slowdown. Earlier scans no longer count for one.
    pub treated_ms: i64,
    /// The columns for whose filters it has clustered the table. It does that only once.
    pub clustered_for: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Scan {
    pub time_ms: i64,
    /// The same for statements that differ only in their literals.
    pub shape: String,
    /// Only of a query that read nothing else.
    pub millis: Option<f64>,
    pub rows: u64,
    /// The names of those that it filtered by.
    pub columns: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Debt {
    pub time_ms: i64,
    pub live_rows: u64,
    pub dead_rows: u64,
    pub data_files: u64,
    pub data_bytes: u64,
}

impl Scan {
    pub const PROBE: &str = "probe";
}

impl Debt {
    pub fn of(census: &Census, time_ms: i64) -> Self {
        census.partitions.iter().fold(Self { time_ms, ..Self::default() }, |sum, it| Self {
            time_ms,
            live_rows: sum.live_rows.saturating_add(it.rows() - it.dead_rows()),
            dead_rows: sum.dead_rows.saturating_add(it.dead_rows()),
            data_files: sum.data_files + it.files.len() as u64,
            data_bytes: sum.data_bytes.saturating_add(it.bytes()),
        })
    }

    pub fn density(&self) -> f64 {
        self.dead_rows as f64 / self.live_rows.saturating_add(self.dead_rows).max(1) as f64
    }
}

impl Usage {
    /// A crash may have left the file damaged, and it then counts as empty.
    pub async fn read(own: &OwnFolder) -> Result<Self> {
        match own.read(FILE).await {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => {
                Ok(Self::default())
            }
            usage => usage,
        }
    }

    /// What another process adds at the same moment may be lost.
    pub async fn update(own: &OwnFolder, change: impl FnOnce(&mut Self) + Send) -> Result<Self> {
        static TURN: LazyLock<Mutex<()>> = LazyLock::new(Mutex::default);
        let _turn = TURN.lock().await;
        let mut usage = Self::read(own).await?;
        change(&mut usage);
        own.replace(FILE, &usage).await.map(|()| usage)
    }

    pub fn add(&mut self, scans: Vec<Scan>, debt: Debt) {
        for scan in scans {
            let alike = self.scans.iter().positions(|it| it.shape == scan.shape).collect_vec();
            if alike.len() >= MAX_OF_A_SHAPE {
                self.scans.remove(
                    alike[most_crowded(
                        &alike.iter().map(|it| self.scans[*it].time_ms).collect_vec(),
                    )],
                );
            }
            self.scans.push(scan);
        }
        self.scans.drain(..self.scans.len().saturating_sub(MAX_SCANS));
        let is_news = |last: &Debt| {
            last.time_ms <= debt.time_ms && Debt { time_ms: debt.time_ms, ..*last } != debt
        };
        if self.debts.last().is_none_or(is_news) {
            self.debts.push(debt);
        }
        if self.debts.len() > MAX_DEBTS {
            self.debts.remove(most_crowded(&self.debts.iter().map(|it| it.time_ms).collect_vec()));
        }
    }

    /// How many times as long the worst statement takes as it once did, beyond the growth of its rows.
    pub fn slowdown(&self) -> Option<f64> {
        let timed = self
            .scans
            .iter()
            .filter(|scan| scan.time_ms > self.treated_ms && scan.millis.is_some());
        let of_shape = |scans: Vec<&Scan>| {
            let typical = |scans: &[&Scan]| {
                let median = |figure: fn(&Scan) -> f64| {
                    scans.iter().map(|it| figure(it)).sorted_by(f64::total_cmp).nth(SAMPLE / 2)
                };
                median(|it| it.millis.unwrap_or_default()).zip(median(|it| it.rows.max(1) as f64))
            };
            let (earlier, latest) = scans
                .split_at_checked(scans.len().checked_sub(SAMPLE).filter(|it| *it >= SAMPLE)?)?;
            let ((then_ms, then_rows), (now_ms, now_rows)) =
                (typical(&earlier[..SAMPLE])?, typical(latest)?);
            let expected_ms = then_ms * (now_rows / then_rows).max(1.0);
            Some(if now_ms - expected_ms < MIN_SLOWDOWN_MS {
                1.0
            } else {
                now_ms / expected_ms.max(f64::MIN_POSITIVE)
            })
        };
        timed
            .into_group_map_by(|scan| &scan.shape)
            .into_values()
            .filter_map(of_shape)
            .max_by(f64::total_cmp)
    }

    /// Most often first, and only those that at least a quarter of all filtering scans use.
    pub fn filtered_columns(&self) -> Vec<&str> {
        let filtering = self.scans.iter().filter(|scan| !scan.columns.is_empty());
        let least = SAMPLE.max(filtering.clone().count() / 4);
        let counts = filtering
            .flat_map(|scan| &scan.columns)
            .counts()
            .into_iter()
            .filter(|(_, count)| *count >= least);
        counts
            .sorted_by_key(|(name, count)| (usize::MAX - count, *name))
            .map(|(name, _)| name.as_str())
            .collect()
    }
}

/// The index of the time that is least missed: the closest to its neighbours, for its age. So the
/// past thins out, and is never all gone.
fn most_crowded(times: &[i64]) -> usize {
    let newest = times.last().copied().unwrap_or_default();
    let room = |index: &usize| {
        (times[index + 1] - times[index - 1]) as f64 / (newest - times[*index] + 1) as f64
    };
    (SAMPLE..times.len().saturating_sub(SAMPLE))
        .min_by(|one, other| room(one).total_cmp(&room(other)))
        .unwrap_or(0)
}
