//! The events of one batch, and the one of each key that counts.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use rowmark_engine::{Offered, Portion, Spool};
use rowmark_table::{
    Digest, Environment, Error, Reservation, Result, RowKeys, Secret, Value, exact_cast, values_of,
};

use super::columns::{Columns, IS_DELETE};
use super::ledger::{Entry, Ledger};
use super::rejects::Rejects;

const MAX_SEQUENCE_BYTES: usize = 1024;

const WRITES: &str =
    "i u c r +i +u insert update upsert create read inserted updated update_postimage update_after";
const DELETES: &str = "d -d delete deleted";
/// The old row of an update, which says nothing that the new one does not.
const OLD_IMAGES: &str = "-u update_preimage update_before";

pub(super) struct Batch {
    rows: Spool,
    schema: SchemaRef,
    /// In order of their keys' hashes.
    winners: Vec<Event>,
    pub events: u64,
    /// For each column of the key.
    pub has_null_key: Vec<bool>,
    pub has_deletes: bool,
    /// The length of its sequences, if they are strings of digits.
    pub digits: Option<usize>,
    reservation: Reservation,
}

/// Of two events for one key the greater wins, by these fields in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    key: Digest,
    sequence: Value,
    is_delete: bool,
    file: u32,
    line: u64,
    /// Within the batch.
    row: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Write,
    Delete,
    OldImage,
}

pub(super) struct Decision {
    /// The source of the `MERGE`.
    pub rows: Offered,
    /// New tombstones.
    pub entries: Vec<(Digest, Entry)>,
    /// How many keys have an event, but were erased.
    pub erased: u64,
}

impl Batch {
    pub async fn read(
        mut portions: BoxStream<'static, Result<Portion>>,
        columns: &Columns,
        secret: &Secret,
        rejects: &mut Rejects<'_>,
        env: &Environment,
    ) -> Result<Self> {
        let is_delete = Arc::new(Field::new(IS_DELETE, DataType::Boolean, true));
        let fields = columns.stored.iter().map(|(.., field)| field.clone()).chain([is_delete]);
        let mut batch = Self {
            rows: Spool::new(&env.memory),
            schema: Arc::new(Schema::new(fields.collect_vec())),
            winners: Vec::new(),
            events: 0,
            has_null_key: vec![false; columns.key.len()],
            has_deletes: false,
            digits: None,
            reservation: env.memory.reserve(env.memory.for_work()),
        };
        let (mut file, mut files) = (Arc::<str>::from(""), 0);
        while let Some(mut portion) = portions.try_next().await? {
            files +=
                u32::from(!Arc::ptr_eq(&std::mem::replace(&mut file, portion.file.clone()), &file));
            portion.rows = columns.as_stored(&portion.rows)?;
            let kinds = reject_unusable(&mut portion, columns)?;
            portion.bad.iter().try_for_each(|row| rejects.add(row))?;
            batch.add(&portion, &kinds, files, columns, secret)?;
        }
        batch.digits = digits_of(&batch.winners)?;
        batch
            .winners
            .sort_unstable_by(|one, other| one.key.cmp(&other.key).then_with(|| other.cmp(one)));
        batch.winners.dedup_by_key(|event| event.key);
        Ok(batch)
    }

    pub async fn decide(self: &Arc<Self>, ledger: &Ledger) -> Result<Decision> {
        let keys = self.winners.iter().map(|event| event.key).collect_vec();
        let (mut is_erased, mut is_outdone) = (vec![false; keys.len()], vec![false; keys.len()]);
        let note = |index: usize, entry| match entry {
            Entry::Deleted(sequence) => {
                is_outdone[index] |= sequence >= self.winners[index].sequence
            }
            Entry::Erased => is_erased[index] = true,
            Entry::Batch => {}
        };
        ledger.find(&keys, note).await?;

        let (mut mask, mut entries, mut erased) = (BooleanBufferBuilder::new(0), Vec::new(), 0);
        mask.append_n(self.events as usize, false);
        for (event, is_erased, is_outdone) in itertools::izip!(&self.winners, is_erased, is_outdone)
        {
            // A delete that is known still applies: a rollback may have brought its row back.
            mask.set_bit(event.row as usize, event.is_delete || !is_erased && !is_outdone);
            erased += u64::from(is_erased && !event.is_delete);
            if event.is_delete && !is_outdone {
                entries.push((event.key, Entry::Deleted(event.sequence.clone())));
            }
        }
        let (batch, mask) = (self.clone(), BooleanArray::from(mask.finish()));
        let rows = Offered::new(self.schema.clone(), move || {
            let (mask, mut start) = (mask.clone(), 0);
            let chosen = move |rows: Result<RecordBatch>| {
                let rows = rows?;
                start += rows.num_rows();
                Ok(filter_record_batch(
                    &rows,
                    &mask.slice(start - rows.num_rows(), rows.num_rows()),
                )?)
            };
            batch.rows.batches().map(chosen).boxed()
        });
        Ok(Decision { rows, entries, erased })
    }

    fn add(
        &mut self,
        portion: &Portion,
        kinds: &[Kind],
        file: u32,
        columns: &Columns,
        secret: &Secret,
    ) -> Result<()> {
        let (rows, count) = (&portion.rows, portion.rows.num_rows());
        let Some(sequence) = columns.sequence.filter(|_| count > 0) else { return Ok(()) };
        let key = rows.project(&columns.key)?;
        for (has_null, column) in self.has_null_key.iter_mut().zip(key.columns()) {
            *has_null |= column.null_count() > 0;
        }
        let keys = RowKeys::new(key.columns(), count)?.digests(|bytes| secret.hash(bytes));
        let events = itertools::izip!(
            keys,
            values_of(rows.column(sequence))?,
            kinds,
            &portion.lines,
            self.events..
        );
        self.winners.extend(events.filter_map(|(key, sequence, kind, line, row)| {
            let (sequence, is_delete) =
                (sequence.filter(|_| *kind != Kind::OldImage)?, *kind == Kind::Delete);
            Some(Event { key, sequence, is_delete, file, line: *line, row })
        }));
        self.reservation
            .require(self.winners.capacity() * size_of::<Event>(), "a batch of this many events")?;
        self.events += count as u64;
        self.has_deletes |= kinds.contains(&Kind::Delete);

        let is_delete: ArrayRef =
            Arc::new(BooleanArray::from_iter(kinds.iter().map(|it| Some(*it == Kind::Delete))));
        let stored = columns.stored.iter().map(|(index, ..)| rows.column(*index).clone());
        self.rows
            .push(&RecordBatch::try_new(self.schema.clone(), stored.chain([is_delete]).collect())?)
    }
}

/// Moves the rows that are no events among the bad ones, and returns the kind of each other.
fn reject_unusable(portion: &mut Portion, columns: &Columns) -> Result<Vec<Kind>> {
    let (rows, mut faults) = (portion.rows.clone(), Vec::new());
    let name = |index: usize| rows.schema_ref().field(index).name().as_str();
    let mut kinds = vec![Some(Kind::Write); rows.num_rows()];
    if let Some(index) = columns.operation {
        let words = exact_cast(rows.column(index), &DataType::Utf8View)?;
        let mut known: Vec<(&str, Kind)> = Vec::new();
        for (row, word) in words.as_string_view().iter().map(Option::unwrap_or_default).enumerate()
        {
            let seen = known.iter().find(|(known, _)| *known == word).map(|(_, kind)| *kind);
            kinds[row] = seen.or_else(|| kind_of(word).inspect(|kind| known.push((word, *kind))));
            if kinds[row].is_none() {
                faults.push((
                    row,
                    name(index),
                    format!(
                        "'{word}' is no operation: use I, U or D, c, r, u or d, or their words"
                    ),
                ));
            }
        }
    }
    for (index, field, _) in &columns.stored {
        let (column, is_sequence) = (rows.column(*index), columns.sequence == Some(*index));
        if (is_sequence || field.required) && column.null_count() > 0 {
            let is_needed = |row: &usize| {
                is_sequence || kinds[*row] == Some(Kind::Write) || columns.key.contains(index)
            };
            let fault = if is_sequence {
                "the event has no sequence"
            } else {
                "the value is missing, and the column is NOT NULL"
            };
            let missing = (0..rows.num_rows()).filter(|row| column.is_null(*row)).filter(is_needed);
            faults.extend(missing.map(|row| (row, name(*index), fault.to_owned())));
        }
        if is_sequence && !column.data_type().is_primitive() {
            let bytes = exact_cast(column, &DataType::BinaryView)?;
            let long = bytes
                .as_binary_view()
                .iter()
                .positions(|it| it.is_some_and(|it| it.len() > MAX_SEQUENCE_BYTES));
            faults.extend(long.map(|row| {
                (row, name(*index), format!("a sequence has at most {MAX_SEQUENCE_BYTES} bytes"))
            }));
        }
    }
    faults.iter().for_each(|(row, ..)| kinds[*row] = None);
    portion.reject(faults, |row| {
        let cells = rows.columns().iter().enumerate().filter(|(_, column)| column.is_valid(row));
        let cells = cells.map(|(index, column)| {
            (name(index), array_value_to_string(column, row).unwrap_or_default())
        });
        serde_json::Value::from_iter(cells).to_string()
    })?;
    Ok(kinds.into_iter().flatten().collect())
}

fn kind_of(word: &str) -> Option<Kind> {
    let kinds = [(WRITES, Kind::Write), (DELETES, Kind::Delete), (OLD_IMAGES, Kind::OldImage)];
    let has_word = |words: &str| words.split(' ').any(|it| it.eq_ignore_ascii_case(word.trim()));
    kinds.into_iter().find(|(words, _)| has_word(words)).map(|(_, kind)| kind)
}

/// The length of the sequences, if all are strings of digits.
fn digits_of(events: &[Event]) -> Result<Option<usize>> {
    let lengths = events.iter().map_while(|event| match &event.sequence {
        Value::String(text) if text.bytes().all(|byte| byte.is_ascii_digit()) => Some(text.len()),
        _ => None,
    });
    if lengths.clone().count() < events.len() { Ok(None) } else { common_length(lengths) }
}

/// As strings, 9 comes after 10.
pub(super) fn common_length(lengths: impl Iterator<Item = usize>) -> Result<Option<usize>> {
    lengths.dedup().at_most_one().map_err(|_| {
        Error::invalid(
            "the sequence is a string of digits of varying length, and would put 9 after 10",
        )
        .with_hint("make its column a number, or pad it with zeros")
    })
}
