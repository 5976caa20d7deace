//! Applying change events: one `MERGE` for a batch, in which the highest sequence of a key wins.

mod arrivals;
mod batch;
mod columns;
mod ledger;
mod rejects;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_engine::{
    Chore, Context, Engine, InputFormat, Intake, Upkeep, WriteReport, input_files,
};
use rowmark_sql::Name;
use rowmark_table::{
    AsOf, Audit, Change, Committed, Digest, Error, ErrorKind, Operation, OwnFolder, Proposal,
    Reads, Result, Snapshot, StoredForm, Table,
};

use self::batch::{Batch, Decision};
use self::columns::{Columns, Roles, SOURCE};
pub(crate) use self::ledger::{Entry, Ledger};
use self::rejects::Rejects;

#[derive(Clone, Debug, Default)]
pub struct Application {
    /// Files, folders and globs.
    pub paths: Vec<String>,
    pub format: Option<InputFormat>,
    /// Of the format.
    pub options: BTreeMap<String, String>,
    pub key: Vec<String>,
    pub sequence: String,
    /// Without one, every event is a row to insert or update.
    pub op_column: Option<String>,
    pub batch_id: Option<String>,
    pub new_columns: NewColumns,
    /// Whether a column that no event has becomes NULL. Otherwise it keeps its values.
    pub nulls_absent_columns: bool,
    /// A local file that collects the bad rows. Without one, the first is an error.
    pub rejects: Option<String>,
    /// With it, only files that have not been applied are taken, up to about this many bytes.
    pub new_files_bytes: Option<u64>,
}

/// What becomes of a column that the table lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewColumns {
    #[default]
    Refuse,
    Add,
    Skip,
}

#[derive(Clone, Debug, Default)]
pub struct Applied {
    /// The files that it counts as read are those of the events.
    pub report: WriteReport,
    /// Without the rejected ones.
    pub events: u64,
    pub rejected: u64,
    pub warnings: Vec<String>,
}

struct Round<'a> {
    own: &'a OwnFolder,
    table_id: Option<String>,
    columns: &'a Columns,
    batch: &'a Arc<Batch>,
    /// The batch is applied if all of these are known.
    ids: Vec<Digest>,
    /// What the last run found: that the batch was applied, and how many keys were erased.
    outcome: Mutex<(bool, u64)>,
}

struct Reset<'a> {
    own: &'a OwnFolder,
    everything: bool,
}

pub async fn apply(
    engine: &Engine,
    name: &Name,
    table: &dyn Table,
    application: &Application,
    context: &Context,
) -> Result<Applied> {
    let head = table.snapshot(&AsOf::Head).await?;
    let info = head.info();
    let form = StoredForm::of(info, &head.write_rules()?);
    let roles = Roles::of(application, info, engine.settings().semantics.case)?;
    let own = OwnFolder::of(info, engine.env())?;
    let secret = context.keyring.secret(&own).await?;
    let repeated = |applied: Applied| {
        let warning = application
            .batch_id
            .iter()
            .map(|id| format!("the batch '{id}' was applied before; nothing was changed"));
        Applied { warnings: warning.collect(), ..applied }
    };

    let (mut files, mut ids) = (Vec::new(), Vec::new());
    if let Some(most_bytes) = application.new_files_bytes {
        (files, ids) = arrivals::find(&application.paths, most_bytes, table, &own, &secret).await?;
        if files.is_empty() {
            return Ok(Applied::default());
        }
    } else {
        ids.extend(application.batch_id.iter().map(|id| ledger::batch_hash(id, &secret)));
        if !ids.is_empty() && !are_applied(&own, table, &ids).await?.contains(&false) {
            return Ok(repeated(Applied::default()));
        }
        for path in &application.paths {
            files.extend(input_files(own.storage().as_ref(), path).await?);
        }
    }

    let (format, options) = (application.format, application.options.clone());
    let mut intake = Intake {
        files,
        format,
        options,
        known: roles.known_fields(info),
        envelope: roles.envelope(application),
    };
    let mut taken = engine.take_in(&intake, context).await?;
    // Files that arrive by themselves make a batch only for as long as they have the same columns.
    if let Some(count) =
        arrivals::alike(&taken, &intake.files).filter(|_| application.new_files_bytes.is_some())
    {
        intake.files.truncate(count);
        ids.truncate(count);
        taken = engine.take_in(&intake, context).await?;
    }
    let columns = Columns::of(roles, form, &taken, info, application)?;
    let mut rejects = Rejects::new(application.rejects.as_deref(), &application.paths)?;
    let batch = Batch::read(taken.portions, &columns, &secret, &mut rejects, engine.env());
    let batch =
        Arc::new(context.cancel.run_until_cancelled(batch).await.ok_or_else(Error::cancelled)??);
    let rejected = rejects.finish()?;

    let mut context = context.clone();
    application.batch_id.iter().for_each(|id| context.audit.set(Audit::SOURCE_BATCH, id));
    let (table_id, outcome) = (info.id.clone(), Mutex::default());
    let round = Round { own: &own, table_id, columns: &columns, batch: &batch, ids, outcome };
    let committed = commit_with_ledger(engine, name, table, &round, &context).await?;

    let (is_repeat, erased) = round.outcome.into_inner();
    let report =
        WriteReport { files_read: intake.files.len() as u64, ..WriteReport::from(&committed) };
    let mut applied = Applied { report, events: batch.events, rejected, warnings: Vec::new() };
    if is_repeat {
        return Ok(repeated(applied));
    }
    applied
        .warnings
        .extend((batch.events + rejected == 0).then(|| "the batch has no events".to_owned()));
    applied.warnings.extend(columns.absence_warning().filter(|_| applied.report.rows.updated > 0));
    applied
        .warnings
        .extend((erased > 0).then(|| format!("the events of {erased} erased keys were left out")));
    applied.warnings.extend(
        application
            .rejects
            .iter()
            .filter(|_| rejected > 0)
            .map(|file| format!("{rejected} bad rows went to {file}")),
    );
    Ok(applied)
}

/// Forgets the deleted keys and the batches. With `everything`, also the erased keys and which
/// columns make a key.
pub async fn reset(
    engine: &Engine,
    name: &Name,
    table: &dyn Table,
    everything: bool,
    context: &Context,
) -> Result<()> {
    let own = OwnFolder::of(table.snapshot(&AsOf::Head).await?.info(), engine.env())?;
    commit_with_ledger(engine, name, table, &Reset { own: &own, everything }, context)
        .await
        .map(drop)
}

/// Commits a chore that reads the ledger, and then deletes the ledger's files that it has outdated.
pub(crate) async fn commit_with_ledger(
    engine: &Engine,
    name: &Name,
    table: &dyn Table,
    chore: &dyn Chore,
    context: &Context,
) -> Result<Committed> {
    let (head, committed) = on_present_ledger(table, |head| async {
        Ok((head, engine.maintain(name, chore, context).await?))
    })
    .await?;
    if let Some(number) = committed.change.bookmark {
        Ledger::tidy(&OwnFolder::of(head.info(), engine.env())?, number).await;
    }
    Ok(committed)
}

/// Another's commit may delete the ledger's files while `work` reads them. It then runs again.
pub(crate) async fn on_present_ledger<T, F: Future<Output = Result<T>>>(
    table: &dyn Table,
    work: impl Fn(Arc<dyn Snapshot>) -> F,
) -> Result<T> {
    let mut head = table.snapshot(&AsOf::Head).await?;
    loop {
        let error = match work(head.clone()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => error,
            outcome => return outcome,
        };
        let before = std::mem::replace(&mut head, table.snapshot(&AsOf::Head).await?);
        if before.info().bookmark == head.info().bookmark {
            return Err(error);
        }
    }
}

/// For each of `ids`, whether its batch has been applied.
async fn are_applied(own: &OwnFolder, table: &dyn Table, ids: &[Digest]) -> Result<Vec<bool>> {
    on_present_ledger(table, |head| async move {
        Ledger::read(own, head.info()).await?.has_batches(ids).await
    })
    .await
}

#[async_trait]
impl Chore for Round<'_> {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let info = upkeep.snapshot().info();
        if info.id != self.table_id {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("{} was replaced by another table meanwhile", info.name),
            ));
        }
        let mut ledger = Ledger::read(self.own, info).await?;
        if !self.ids.is_empty() && !ledger.has_batches(&self.ids).await?.contains(&false) {
            *self.outcome.lock() = (true, 0);
            return Ok(None);
        }
        ledger.bind_key(info, &self.columns.roles.key)?;
        if let Some(field) = self.columns.sequence_field().filter(|_| self.batch.events > 0) {
            ledger.bind_sequence(info, field, self.batch.digits)?;
        }
        let Decision { rows, mut entries, erased } = self.batch.decide(&ledger).await?;
        *self.outcome.lock() = (false, erased);
        entries.extend(self.ids.iter().map(|id| (*id, Entry::Batch)));

        let merge = async {
            match self.columns.statement(self.batch)? {
                Some(statement) => {
                    upkeep
                        .change(statement, Name { parts: vec![SOURCE.into()], place: None }, rows)
                        .await
                }
                None => Ok(proposal_without_rows(upkeep)),
            }
        };
        let (mut proposal, bookmark) =
            futures::try_join!(merge, ledger.write(entries, upkeep.env()))?;
        (proposal.change.bookmark, proposal.reads.has_bookmark) = (bookmark, true);
        Ok(Some(proposal))
    }
}

#[async_trait]
impl Chore for Reset<'_> {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let info = upkeep.snapshot().info();
        let ledger = match self.everything {
            true => Ledger::blank(self.own, info).await?,
            false => Ledger::read(self.own, info).await?.with_only_erased().await?,
        };
        let mut proposal = proposal_without_rows(upkeep);
        proposal.change.bookmark = ledger.write(Vec::new(), upkeep.env()).await?;
        Ok(Some(proposal))
    }
}

fn proposal_without_rows(upkeep: &Upkeep<'_>) -> Proposal {
    let mut reads = Reads::default();
    reads.has_bookmark = true;
    let change = Change { operation: Operation::Merge, ..Change::default() };
    Proposal { base: upkeep.snapshot().clone(), reads, change, retry: upkeep.rules().retry.clone() }
}
