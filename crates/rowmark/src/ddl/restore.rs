//! `RESTORE TABLE`, as a draft that the engine commits.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rowmark_engine::Drafter;
use rowmark_sql::{Name, RestorePoint, ast};
use rowmark_table::{
    AsOf, Delete, Error, ErrorKind, Filter, LiveFile, Operation, Result, Schema, Snapshot, Type,
    Value,
};

use crate::Output;
use crate::scope::Address;
use crate::session::Execution;

const COLUMNS: [&str; 6] = [
    "table_size_after_restore",
    "num_of_files_after_restore",
    "num_removed_files",
    "num_restored_files",
    "removed_files_size",
    "restored_files_size",
];

/// How many files are looked for at a time.
const LOOKUPS: usize = 16;

struct Restorer<'a> {
    execution: &'a Execution,
    address: Address<'a>,
    to: AsOf,
    /// Of the latest draft, which is the one that gets committed.
    counts: Mutex<[u64; 6]>,
}

impl Execution {
    pub(super) async fn restore_table(&self, name: &Name, to: &RestorePoint) -> Result<Output> {
        let address = self.scope.existing_address(name).await?;
        let to = match to {
            RestorePoint::Version(version) => version.clone(),
            RestorePoint::Time(time) => self.moment(time).await?,
        };
        let restorer = Restorer { execution: self, address, to, counts: Mutex::default() };
        let report = self.engine.define(&restorer, None, &self.context).await;
        let notices = report.map_err(|error| error.at(name.place))?.notices;
        let counts = COLUMNS.into_iter().zip(restorer.counts.into_inner());
        Ok(Output::counts(counts)?.with_warnings(notices))
    }

    async fn moment(&self, time: &ast::Expr) -> Result<AsOf> {
        let cast = ast::Expr::Cast {
            kind: ast::CastKind::Cast,
            expr: Box::new(time.clone()),
            data_type: ast::DataType::Timestamp(None, ast::TimezoneInfo::None),
            array: false,
            format: None,
        };
        match self.engine.constant(&cast, &Type::TIMESTAMP, &self.context).await? {
            Some(Value::Int(micros)) => Ok(AsOf::Time(micros.div_euclid(1000))),
            _ => Err(Error::invalid("TIMESTAMP AS OF must not be NULL")),
        }
    }

    /// Refuses a draft that brings back files which are gone, or guards that the role may not change.
    pub(crate) async fn check_restorable(
        &self,
        head: &dyn Snapshot,
        draft: &dyn Snapshot,
    ) -> Result<()> {
        self.authorise_restoring(head, draft)?;
        let before = head.plan(&Filter::True).await?.files;
        let after = draft.plan(&Filter::True).await?.files;
        self.check_present(&head.info().name, &only_in(&after, &before)).await
    }

    /// A clean-up may have deleted files that only the history still names.
    async fn check_present(&self, table: &str, files: &[&LiveFile]) -> Result<()> {
        let storage = &self.scope.env.storage;
        let paths: BTreeSet<&str> = files.iter().flat_map(|live| paths_of(live)).collect();
        let lookups: Vec<_> = paths
            .into_iter()
            .map(|path| async move {
                storage.size(path).await.map(drop).map_err(|error| match error.kind() {
                    ErrorKind::NotFound => Error::not_found(format!(
                        "cannot restore {table}: it needs {path}, which is gone"
                    )),
                    _ => error,
                })
            })
            .collect();
        stream::iter(lookups).buffered(LOOKUPS).try_collect().await
    }
}

#[async_trait]
impl Drafter for Restorer<'_> {
    fn operation(&self) -> Operation {
        Operation::Restore
    }

    async fn draft(&self, _: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        let head = self.address.head(self.execution.scope.case()).await?;
        let draft = head.restore(&self.to).await?;
        self.execution.authorise_restoring(head.as_ref(), draft.as_ref())?;
        let before = head.plan(&Filter::True).await?.files;
        let after = draft.plan(&Filter::True).await?.files;
        let (removed, restored) = (only_in(&before, &after), only_in(&after, &before));
        self.execution.check_present(&head.info().name, &restored).await?;
        *self.counts.lock() = [
            bytes(&after),
            after.len() as u64,
            removed.len() as u64,
            restored.len() as u64,
            bytes(removed),
            bytes(restored),
        ];
        Ok(Some(draft))
    }
}

/// Those of `files` that `others` lacks, or has with other deletes.
fn only_in<'a>(files: &'a [LiveFile], others: &[LiveFile]) -> Vec<&'a LiveFile> {
    let others: HashMap<_, _> = others.iter().map(|it| (&it.file.path, &it.deletes)).collect();
    let is_shared = |live: &LiveFile| {
        others.get(&live.file.path).is_some_and(|deletes| {
            deletes.len() == live.deletes.len()
                && deletes.iter().all(|it| live.deletes.contains(it))
        })
    };
    files.iter().filter(|live| !is_shared(live)).collect()
}

fn bytes<'a>(files: impl IntoIterator<Item = &'a LiveFile>) -> u64 {
    files.into_iter().map(|live| live.file.size).fold(0, u64::saturating_add)
}

fn paths_of(live: &LiveFile) -> impl Iterator<Item = &str> {
    let of_deletes = live.deletes.iter().filter_map(|delete| match delete {
        Delete::Vector { path, .. } | Delete::Positions { path, .. } => Some(path.as_str()),
        Delete::Equality(equality) => Some(equality.path.as_str()),
        Delete::Inline(_) => None,
    });
    of_deletes.chain([live.file.path.as_str()])
}
