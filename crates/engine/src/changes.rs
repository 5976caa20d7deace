//! The rows that a range of commits changed: `table_changes`, and views of a changelog.

mod difference;

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use futures::{StreamExt, TryStreamExt};
use rowmark_spark::{Relation, from_datafusion, to_datafusion};
use rowmark_table::{
    AsOf, CommitRecord, Error, ErrorKind, Field, LiveFile, NameCase, Result, Snapshot, Start, Step,
    Table, Type, Value, repeat_value,
};
use tokio::sync::mpsc::Sender;

pub(crate) use difference::{Difference, Kind, Pairing, Sink};

use crate::Offered;
use crate::arrays::batch_of;
use crate::run::Run;
use crate::scan::{Column, ColumnKind, FileRows, Pinned};

#[derive(Clone)]
pub struct Changes {
    /// As in [`Source::Table`](crate::Source).
    pub id: String,
    pub table: Arc<dyn Table>,
    pub since: Since,
    pub until: AsOf,
    /// With it, the rows are labelled as Iceberg's changelog labels them, and not as Delta's feed.
    pub changelog: Option<Changelog>,
}

#[derive(Clone, Debug)]
pub enum Since {
    Beginning,
    /// With the commit of that version, or at that time.
    At(AsOf),
    After(AsOf),
}

#[derive(Clone, Debug)]
pub struct Changelog {
    /// Without it, an update is a delete and an insert.
    pub pairs_updates: bool,
    /// The columns that tell two versions of a row, in place of what the table knows.
    pub identifiers: Vec<String>,
}

struct Reader {
    table: Arc<Pinned>,
    snapshot: Arc<dyn Snapshot>,
    state: SessionState,
    start: Start,
    changelog: Option<Changelog>,
    identifiers: Vec<usize>,
    schema: SchemaRef,
}

/// Labels the rows of one commit, and sends them on.
struct Labeller<'a> {
    reader: &'a Reader,
    commit: &'a CommitRecord,
    /// Counts the commits that changed rows.
    ordinal: i64,
    has_sent: bool,
    sender: &'a Sender<DataFusionResult<RecordBatch>>,
}

impl Changes {
    pub(crate) async fn relation(&self, run: &Run<'_>) -> Result<Relation> {
        let pinned = run.pin(&self.id, self.table.as_ref(), &self.until).await?;
        pinned.note_metadata_read();
        let snapshot =
            pinned.snapshot().ok_or_else(|| Error::internal("a table has no snapshot"))?;
        let (info, start) = (snapshot.info(), self.start().await?);
        // A range that cannot be read fails now, and not after some of its rows.
        drop(snapshot.steps(start).await?);

        let labels = match self.changelog {
            None => [("_commit_version", Type::Long), ("_commit_timestamp", Type::TIMESTAMP)],
            Some(_) => [("_change_ordinal", Type::Int), ("_commit_snapshot_id", Type::Long)],
        };
        let mut fields = info.schema.fields.clone();
        for (name, data_type) in [("_change_type", Type::String)].into_iter().chain(labels) {
            if fields.iter().any(|field| NameCase::Ignore.same(&field.name, name)) {
                return Err(Error::unsupported(format!(
                    "cannot read the changes of {}: it has a column `{name}` of its own",
                    info.name
                )));
            }
            fields.push(Field::new(0, name, data_type));
        }
        let fields: Vec<_> = fields.into_iter().map(|field| field.with_required(false)).collect();
        let schema = Arc::new(Schema::new(run.flavor().fields(&fields)));
        let named = self.changelog.as_ref().map(|it| &it.identifiers).filter(|it| !it.is_empty());
        let identifiers = named.map(|it| info.schema.key_columns(it, run.settings.semantics.case));
        let reader = Arc::new(Reader {
            table: pinned.beside(info.clone(), Vec::new(), None),
            snapshot: snapshot.clone(),
            state: run.state.clone(),
            start,
            changelog: self.changelog.clone(),
            identifiers: identifiers.transpose()?.unwrap_or_default(),
            schema: schema.clone(),
        });
        let start = move || {
            let mut stream = RecordBatchReceiverStream::builder(reader.schema.clone(), 2);
            let (reader, sender) = (reader.clone(), stream.tx());
            stream.spawn(async move { reader.send(&sender).await.map_err(to_datafusion) });
            stream.build().map_err(from_datafusion).boxed()
        };
        Ok(Offered::new(schema, start).relation())
    }

    async fn start(&self) -> Result<Start> {
        let (at, start): (_, fn(i64) -> Start) = match &self.since {
            Since::Beginning => return Ok(Start::Beginning),
            Since::At(AsOf::Time(time_ms)) => (AsOf::Time(time_ms.saturating_sub(1)), Start::After),
            Since::At(at) => (at.clone(), Start::At),
            Since::After(at) => (at.clone(), Start::After),
        };
        if let AsOf::Version(version) = at {
            return Ok(start(version));
        }
        match self.table.snapshot(&at).await {
            Err(error) if error.kind() == ErrorKind::NotFound && matches!(at, AsOf::Time(_)) => {
                Ok(Start::Beginning)
            }
            snapshot => Ok(snapshot?.info().version.map_or(Start::Beginning, start)),
        }
    }
}

impl Reader {
    async fn send(&self, sender: &Sender<DataFusionResult<RecordBatch>>) -> Result<()> {
        let (mut steps, mut ordinal) = (self.snapshot.steps(self.start).await?, 0);
        while let Some(Step { commit, before, after, feed }) = steps.try_next().await? {
            let mut labeller =
                Labeller { reader: self, commit: &commit, ordinal, has_sent: false, sender };
            match feed.filter(|_| self.changelog.is_none()) {
                Some((files, kind)) => self.send_feed(files, kind, &mut labeller).await?,
                None => {
                    let pairing = self.pairing(&commit, before.iter().chain(&after));
                    let mut rows = Difference::of(&self.table, &self.state, before, after).await?;
                    rows.drops_copies |= self.changelog.is_some();
                    rows.send(&pairing, &mut labeller).await?;
                }
            }
            ordinal += i64::from(labeller.has_sent);
        }
        Ok(())
    }

    async fn send_feed(
        &self,
        files: Vec<LiveFile>,
        kind: Field,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let info = self.table.info();
        let table = self.table.beside(info.clone(), Vec::new(), Some(kind.clone()));
        let columns = info.schema.fields.iter().chain([&kind]).map(Column::stored).collect();
        let rows = files.into_iter().map(|file| FileRows { file, except: Arc::default() });
        let mut batches = difference::read(&table, &self.state, rows.collect(), columns)?;
        while let Some(mut batch) = batches.try_next().await? {
            let words = batch.remove_column(batch.num_columns() - 1);
            let kind_of = |word| Kind::ALL.into_iter().find(|kind| Some(kind.words()[0]) == word);
            let kinds: Vec<_> = words.as_string_view().iter().map(kind_of).collect();
            difference::send_by_kind(&batch, &kinds, sink).await?;
        }
        Ok(())
    }

    /// The best that is known of which new row is a version of which old one.
    fn pairing<'a>(
        &self,
        commit: &CommitRecord,
        mut files: impl Iterator<Item = &'a LiveFile>,
    ) -> Pairing {
        let info = self.table.info();
        let fields = &info.schema.fields;
        let by = |key: &[usize]| {
            Pairing::By(key.iter().map(|it| Column::stored(&fields[*it])).collect())
        };
        let is_zero =
            |name| commit.metrics.as_ref().and_then(|it| it.get(name)).is_some_and(|it| it == "0");
        let only_updates = commit.operation.as_deref() == Some("UPDATE")
            || is_zero("numTargetRowsInserted") && is_zero("numTargetRowsDeleted");
        let matched_by = commit.audit.matched_by(info);
        let declared = info.identifiers.iter().map(|id| fields.iter().position(|it| it.id == *id));
        match &info.row_lineage {
            _ if self.changelog.as_ref().is_some_and(|it| !it.pairs_updates) => Pairing::None,
            _ if !self.identifiers.is_empty() => by(&self.identifiers),
            _ if only_updates => Pairing::All,
            Some(lineage) if files.all(|live| live.file.first_row_id.is_some()) => {
                Pairing::By(vec![Column::new("#row_id", ColumnKind::RowId(lineage.row_id.clone()))])
            }
            _ => match matched_by.or(declared.collect()) {
                Some(key) if !key.is_empty() => by(&key),
                _ => Pairing::None,
            },
        }
    }
}

#[async_trait]
impl Sink for Labeller<'_> {
    async fn take(&mut self, kind: Kind, rows: RecordBatch) -> Result<()> {
        let (Reader { schema, changelog, .. }, commit) = (self.reader, self.commit);
        let (word, numbers) = match changelog {
            None => (kind.words()[0], [commit.version, commit.time_ms.saturating_mul(1000)]),
            Some(_) => (kind.words()[1], [self.ordinal, commit.version]),
        };
        let (_, mut columns, count) = rows.into_parts();
        for label in [Value::String(word.into())].into_iter().chain(numbers.map(Value::Int)) {
            columns.push(repeat_value(
                Some(&label),
                schema.field(columns.len()).data_type(),
                count,
            )?);
        }
        self.has_sent = true;
        self.sender
            .send(Ok(batch_of(schema, columns, count)?))
            .await
            .map_err(|_| Error::cancelled())
    }
}
