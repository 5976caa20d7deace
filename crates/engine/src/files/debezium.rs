//! Debezium's change events in JSON, with or without their schemas, as flat records.

mod values;

use std::collections::BTreeMap;

use rowmark_table::{Field, Result, Type};
use serde_json::value::RawValue;

use self::values::{Encodings, FieldSchema};
use super::decoding::TextFile;
use super::json::{Columns, Members, Objects, text_of};
use super::options::Options;
use super::spelling::find_name;
use super::text::{Cell, Records, TextFormat};
use super::typing::BadRow;

pub(super) const OPTIONS: &[&str] = &["timeUnit", "decimals"];

/// What PostgreSQL's connector sends for a large value that did not change.
const UNAVAILABLE: [&str; 2] =
    ["\"__debezium_unavailable_value\"", "\"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==\""];

/// What to take from around the row of an event.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    pub key: Vec<String>,
    /// The column for the event's `op`.
    pub operation: String,
    /// The column for the sequence, and where an event has that, as a name or a dotted path.
    pub sequence: String,
    pub sequence_path: String,
}

#[derive(Debug)]
pub(super) struct Debezium {
    envelope: Envelope,
    known: Vec<Field>,
    encodings: Encodings,
}

struct Events<'a> {
    debezium: &'a Debezium,
    objects: Objects<'a>,
    flattener: Flattener,
    /// The second record of an event that changed its key.
    waiting: Option<(u64, Record)>,
}

#[derive(Default)]
struct Flattener {
    columns: Columns,
    /// For each column, the index of the known field that it stands for, and its type so far.
    kinds: Vec<(Option<usize>, Option<Type>)>,
    /// The last schema as it was written, and its row's fields.
    schema: (String, Vec<FieldSchema>),
}

type Record = Vec<(usize, String)>;
/// The column at fault, and the fault.
type Fault = (Option<String>, String);

impl Debezium {
    pub(super) fn new(options: Options<'_>, envelope: Envelope, known: &[Field]) -> Result<Self> {
        Ok(Self { envelope, known: known.to_vec(), encodings: Encodings::new(options)? })
    }

    fn is_key(&self, known: Option<usize>) -> bool {
        known.is_some_and(|index| self.envelope.key.contains(&self.known[index].name))
    }
}

impl TextFormat for Debezium {
    fn records<'a>(&'a self, file: &'a TextFile) -> Result<Box<dyn Records + 'a>> {
        let (objects, flattener) = (Objects::open(file)?, Flattener::default());
        Ok(Box::new(Events { debezium: self, objects, flattener, waiting: None }))
    }

    fn has_binary_as_base64(&self) -> bool {
        true
    }
}

impl Records for Events<'_> {
    fn next(&mut self, cell: &mut Cell<'_>) -> Result<Option<Result<u64, BadRow>>> {
        let (line, record) = loop {
            if let Some(waiting) = self.waiting.take() {
                break waiting;
            }
            let Some(line) = self.objects.advance()? else { return Ok(None) };
            let records = self.objects.members().and_then(|event| {
                let records = self.flattener.flatten(self.debezium, event);
                records.map_err(|(column, fault)| self.objects.bad(column.as_deref(), fault))
            });
            let mut records = match records {
                Ok(records) => records.into_iter(),
                Err(bad) => return Ok(Some(Err(bad))),
            };
            if let Some(first) = records.next() {
                self.waiting = records.next().map(|second| (line, second));
                break (line, first);
            }
        };
        record.iter().for_each(|(column, text)| cell(line, *column, text));
        Ok(Some(Ok(line)))
    }

    fn names(&self) -> Vec<Option<String>> {
        self.flattener.columns.names.iter().cloned().map(Some).collect()
    }

    fn declared_type(&self, column: usize) -> Option<Type> {
        Some(self.flattener.kinds.get(column)?.1.clone().unwrap_or(Type::String))
    }
}

impl Flattener {
    /// None for a message or a tombstone, and two for an update that changes the key.
    fn flatten(
        &mut self,
        debezium: &Debezium,
        mut event: Members<'_>,
    ) -> Result<Vec<Record>, Fault> {
        let schema = event.get("schema").map_or("", RawValue::get);
        if schema != self.schema.0 {
            self.schema = (schema.to_owned(), FieldSchema::of_row(schema));
        }
        if event.0.iter().any(|(name, _)| name == "payload") {
            let Some(payload) = event.get("payload").and_then(Members::of) else {
                return Ok(Vec::new());
            };
            event = payload;
        }
        let refusal = |fault: &str| Err((None, fault.to_owned()));
        let [before, after] = ["before", "after"].map(|name| event.get(name).and_then(Members::of));
        let operation = event.get("op").and_then(text_of).unwrap_or_default();
        match (operation.to_ascii_lowercase().as_str(), &before, &after) {
            ("m", ..) => Ok(Vec::new()),
            ("t", ..) => refusal("the event truncates the table, which only TRUNCATE TABLE can do"),
            ("d", Some(before), _) => Ok(vec![self.record(debezium, &event, "d", before, None)?]),
            ("" | "d", ..) | (.., None) => {
                refusal("it is no Debezium event with an `op` and its row")
            }
            (_, before, Some(after)) => {
                let new = self.record(debezium, &event, &operation, after, before.as_ref())?;
                let old = before
                    .as_ref()
                    .and_then(|it| self.record(debezium, &event, "d", it, None).ok());
                let key = |record: &Record| {
                    let cells =
                        record.iter().filter(|(column, _)| debezium.is_key(self.kinds[*column].0));
                    cells.cloned().collect::<BTreeMap<_, _>>()
                };
                // Where only some columns are logged, the old row lacks the others.
                let moved = old.filter(|old| {
                    key(old).len() == debezium.envelope.key.len() && key(old) != key(&new)
                });
                Ok(moved.into_iter().chain([new]).collect())
            }
        }
    }

    /// A delete keeps only its key: its other values may be stand-ins.
    fn record(
        &mut self,
        debezium: &Debezium,
        event: &Members<'_>,
        operation: &str,
        row: &Members<'_>,
        before: Option<&Members<'_>>,
    ) -> Result<Record, Fault> {
        let Envelope { sequence, sequence_path, .. } = &debezium.envelope;
        let mut record =
            vec![(self.column(debezium, &debezium.envelope.operation, 0), operation.to_owned())];
        let mut has_sequence = false;
        for (name, value) in &row.0 {
            let column = self.column(debezium, name, record.len());
            let known = self.kinds[column].0;
            let is_sequence =
                name == sequence || known.is_some_and(|it| debezium.known[it].name == *sequence);
            let is_replaced = is_sequence && sequence_path.contains('.');
            if is_replaced || operation == "d" && !is_sequence && !debezium.is_key(known) {
                continue;
            }
            let is_sent = |value: &&RawValue| !UNAVAILABLE.contains(&value.get());
            let value = Some(*value).filter(is_sent).or_else(|| before?.get(name).filter(is_sent));
            let lost =
                "the event lacks this value, since the source table is not REPLICA IDENTITY FULL";
            let value = value.ok_or_else(|| (Some(name.to_string()), lost.to_owned()))?;
            let is_stand_in = matches!(value.get(), "0" | "\"\"")
                || value.get().starts_with("\"1970-01-01T00:00:00");
            if is_sequence && operation == "d" && is_stand_in {
                let fault = "a delete has only a stand-in here: use a sequence such as source.lsn, or REPLICA IDENTITY FULL";
                return Err((Some(name.to_string()), fault.into()));
            }
            has_sequence |= is_sequence;
            self.put(debezium, column, value, &mut record)?;
        }
        if let Some(value) = find_sequence(event, sequence_path).filter(|_| !has_sequence) {
            let column = self.column(debezium, sequence, record.len());
            self.put(debezium, column, value, &mut record)?;
        }
        Ok(record)
    }

    fn column(&mut self, debezium: &Debezium, name: &str, likely: usize) -> usize {
        let column = self.columns.index_of(name, likely);
        if column == self.kinds.len() {
            self.kinds
                .push((find_name(name, debezium.known.iter().map(|it| it.name.as_str())), None));
        }
        column
    }

    fn put(
        &mut self,
        debezium: &Debezium,
        column: usize,
        value: &RawValue,
        record: &mut Record,
    ) -> Result<(), Fault> {
        let (name, (known, own)) = (&self.columns.names[column], &mut self.kinds[column]);
        let schema = self.schema.1.iter().find(|it| it.field.as_ref() == Some(name));
        *own = values::type_of(value, schema, own.take());
        if record.iter().any(|(taken, _)| *taken == column) {
            return Err((Some(name.clone()), "the row has this field twice".into()));
        }
        let wanted = known.map(|index| &debezium.known[index].data_type);
        let text = debezium
            .encodings
            .decode(value, schema, wanted)
            .map_err(|it| (Some(name.clone()), it))?;
        record.extend(text.map(|text| (column, text.into_owned())));
        Ok(())
    }
}

/// A plain name is looked for in `source` first, whose `ts_ms` is the time of the change itself.
fn find_sequence<'a>(event: &Members<'a>, path: &str) -> Option<&'a RawValue> {
    if let Some((holder, rest)) = path.split_once('.') {
        return find_sequence(&Members::of(event.get(holder)?)?, rest);
    }
    let name = path.trim_start_matches('_').to_lowercase();
    let source = event.get("source").and_then(Members::of);
    source.and_then(|it| it.get(name.strip_prefix("source_").unwrap_or(&name))).or(event.get(&name))
}
