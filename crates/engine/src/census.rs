//! The debt of a table: its dead rows, their deletes, and its small files.

mod ages;
mod timing;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::execution::SessionState;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Delete, Error, Filter, LiveFile, Partition, Properties, Result, Snapshot};

pub use timing::ScanTimes;

use crate::engine::cancellable;
use crate::run::Run;
use crate::scan::{FileRows, Pinned, count_dead_rows, dead_rows, with_equality_deletes};
use crate::{Context, Engine};

const CONCURRENT_READS: usize = 16;
const SMALL_FILE_BYTES: &str = "rowmark.maintenance.small-file-bytes";
/// Of a table that cannot be written to, and so has no target size.
const USUAL_TARGET_BYTES: u64 = 512 << 20;

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub partitions: Vec<PartitionDebt>,
    /// A data file below this size is small.
    pub small_file_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct PartitionDebt {
    pub partition: Partition,
    pub files: Vec<FileDebt>,
    pub small_files: u64,
    pub vectors: u64,
    /// One that reaches several partitions counts in each.
    pub position_delete_files: u64,
    pub equality_delete_files: u64,
    /// The rows of these files that the last day's commits marked.
    pub churn: u64,
    pub oldest_delete_ms: Option<i64>,
    /// Whether the oldest delete may be older still, or the churn greater.
    pub is_age_a_bound: bool,
    pub is_churn_a_bound: bool,
}

#[derive(Clone, Debug)]
pub struct FileDebt {
    pub live: LiveFile,
    /// A row that several deletes kill counts once.
    pub dead_rows: u64,
}

impl Engine {
    pub async fn census(&self, snapshot: Arc<dyn Snapshot>, context: &Context) -> Result<Census> {
        let run = Run::new(self, context, self.env.storage.clone());
        cancellable(context, Census::of(&run.pin_snapshot(snapshot), &run.state, true)).await
    }
}

impl Census {
    /// Unless `is_dated`, no history is read, and there are neither ages nor churn.
    pub(crate) async fn of(
        table: &Arc<Pinned>,
        state: &SessionState,
        is_dated: bool,
    ) -> Result<Self> {
        let snapshot =
            table.snapshot().ok_or_else(|| Error::internal("a table has no snapshot"))?;
        let target =
            snapshot.write_rules().map_or(USUAL_TARGET_BYTES, |it| it.layout.target_file_bytes);
        let small =
            Properties(&snapshot.info().properties).number(SMALL_FILE_BYTES, 0..=u64::MAX)?;
        // Beyond half the target, merged files could come out small again.
        let small_file_bytes = small.unwrap_or(target / 4).min(target / 2);

        let (mut partitions, mut places) = (Vec::<PartitionDebt>::new(), HashMap::new());
        for file in FileDebt::all(table, state).await? {
            let partition = &file.live.file.partition;
            let place = *places.entry(partition.clone()).or_insert_with(|| {
                partitions.push(PartitionDebt {
                    partition: partition.clone(),
                    ..PartitionDebt::default()
                });
                partitions.len() - 1
            });
            partitions[place].files.push(file);
        }
        partitions.iter_mut().for_each(|partition| partition.count(small_file_bytes));
        if is_dated {
            ages::add(&mut partitions, snapshot.as_ref(), table.env.clock.now_ms()).await?;
        }
        Ok(Self { partitions, small_file_bytes })
    }

    pub fn files(&self) -> impl Iterator<Item = &FileDebt> + Clone {
        self.partitions.iter().flat_map(|partition| &partition.files)
    }
}

impl PartitionDebt {
    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.live.file.row_count).fold(0, u64::saturating_add)
    }

    pub fn dead_rows(&self) -> u64 {
        self.files.iter().map(|file| file.dead_rows).fold(0, u64::saturating_add)
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.live.file.size).fold(0, u64::saturating_add)
    }

    pub fn reclaimable_bytes(&self) -> u64 {
        self.files.iter().map(FileDebt::reclaimable_bytes).fold(0, u64::saturating_add)
    }

    pub fn density(&self) -> f64 {
        self.dead_rows() as f64 / self.rows().max(1) as f64
    }

    fn count(&mut self, small_file_bytes: u64) {
        self.small_files =
            self.files.iter().filter(|it| it.live.file.size < small_file_bytes).count() as u64;
        let (mut positions, mut keys) = (HashSet::new(), HashSet::new());
        for delete in self.files.iter().flat_map(|file| &file.live.deletes) {
            match delete {
                Delete::Vector { .. } | Delete::Inline(_) => self.vectors += 1,
                Delete::Positions { path, .. } => positions.extend([path]),
                Delete::Equality(equality) => keys.extend([&equality.path]),
            }
        }
        (self.position_delete_files, self.equality_delete_files) =
            (positions.len() as u64, keys.len() as u64);
    }
}

impl FileDebt {
    /// In the order of the plan. Metadata tells only of a lone vector; other deletes are read.
    pub(crate) async fn all(table: &Arc<Pinned>, state: &SessionState) -> Result<Vec<Self>> {
        let files = table.plan(&Filter::True).await?.files.into_iter();
        let mut debts = files.map(|live| Self { live, dead_rows: 0 }).collect_vec();
        let marked = debts.iter_mut().filter(|debt| !debt.live.deletes.is_empty());
        let (keyed, others): (Vec<_>, Vec<_>) =
            marked.partition(|it| it.live.equality_deletes().next().is_some());

        let counts = others.into_iter().map(|debt| async {
            debt.dead_rows =
                count_dead_rows(&table.env, &debt.live).await?.min(debt.live.file.row_count);
            Ok::<_, Error>(())
        });
        stream::iter(counts.collect_vec()).buffered(CONCURRENT_READS).try_collect::<()>().await?;

        let rows = keyed.iter().map(|debt| debt.live.clone()).map(|file| async move {
            dead_rows(&table.env, &file).await.map(|except| FileRows { file, except })
        });
        let rows =
            stream::iter(rows.collect_vec()).buffered(CONCURRENT_READS).try_collect().await?;
        let rows = with_equality_deletes(state, table, rows).await?;
        let dead: HashMap<_, _> = rows.iter().map(|it| (&it.file.file.path, &it.except)).collect();
        for debt in keyed {
            let file = &debt.live.file;
            debt.dead_rows =
                dead.get(&file.path).map_or(0, |rows| rows.count_in(0..file.row_count));
        }
        Ok(debts)
    }

    pub fn density(&self) -> f64 {
        self.dead_rows as f64 / self.live.file.row_count.max(1) as f64
    }

    /// As if all rows were of one size.
    pub fn reclaimable_bytes(&self) -> u64 {
        (self.live.file.size as f64 * self.density()) as u64
    }

    /// What a rewrite of it would write, likewise.
    pub fn live_bytes(&self) -> u64 {
        self.live.file.size.saturating_sub(self.reclaimable_bytes())
    }
}
