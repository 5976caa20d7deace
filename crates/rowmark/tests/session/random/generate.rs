//! Draws statements that suit the table as it is.

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, index};
use rand::{Rng, SeedableRng};

use super::expression::{Condition, Scalar, Side, Source};
use super::model::{Action, Assignment, Clause, Column, Merge, Statement, Table};
use super::value::{Kind, Value};
use crate::configuration::{Configuration, Format};

/// The table's first columns, which stay; others of these kinds come and go. The first is the key.
const KINDS: [Kind; 4] = [Kind::Int, Kind::String, Kind::Timestamp, Kind::Double];
const KEYS: std::ops::Range<i64> = -40..160;
const DOUBLES: [f64; 8] = [f64::NEG_INFINITY, -2.5, -0.0, 0.0, 1.0, 7.25, f64::INFINITY, f64::NAN];
const TIMESTAMPS: [&str; 6] = [
    "1969-12-31 23:59:59.999999",
    "1970-01-01 00:00:00",
    "2030-01-31 23:59:59.000900",
    "2030-02-01 00:00:00",
    "2030-02-01 00:30:00",
    "2031-07-04 12:00:00",
];
/// Lengths around those at which Iceberg, Delta and Parquet cut their bounds.
const STEMS: [usize; 8] = [0, 0, 1, 15, 16, 31, 32, 64];
const ENDINGS: [&str; 5] = ["", "a", "z", "é", "😀"];
/// The transforms for each of the first three columns.
const TRANSFORMS: [&[&str]; 3] = [
    &["bucket(3, ", "truncate(50, "],
    &["bucket(2, ", "truncate(1, "],
    &["years(", "months(", "days(", "hours(", "identity("],
];
/// Small enough for a large insert to make several pages and row groups, and for manifests to be
/// merged.
const SMALL_PARTS: &str = "'write.parquet.row-group-size-bytes' = '300', \
    'write.parquet.page-row-limit' = '4', 'commit.manifest.min-count-to-merge' = '4'";

pub struct Generator {
    rng: StdRng,
    seed: u64,
    configuration: Configuration,
    names_used: usize,
    /// The partition field, if any, on each of the first three columns.
    partition_fields: [Option<String>; 3],
    key_is_wide: bool,
}

impl Generator {
    pub fn new(seed: u64, configuration: Configuration) -> Self {
        let rng = StdRng::seed_from_u64(configuration.stream(seed));
        let partition_fields = Default::default();
        Self { rng, seed, configuration, names_used: 0, partition_fields, key_is_wide: false }
    }

    /// Whether the table keeps to a few unsorted files of many row groups, which get spliced.
    pub fn has_long_files(&self) -> bool {
        self.seed % 3 == 2
    }

    pub fn creation(&mut self, table: &mut Table) -> String {
        let on = self.configuration;
        let file_bytes = if self.has_long_files() { 1_000_000 } else { 12_000 };
        let properties = &format!("{SMALL_PARTS}, 'write.target-file-size-bytes' = '{file_bytes}'");
        let columns = KINDS.map(|kind| self.add_column(table, kind)).join(", ");
        let mut sql = format!("CREATE TABLE t ({columns}) {}", on.using_with(properties));
        // A Delta table keeps its first partitioning: none, the string, or the timestamp.
        let index = (self.seed + u64::from(on.variant()) + u64::from(on.marks_rows())) as usize % 3;
        if on.is_delta() && index > 0 && !self.has_long_files() {
            sql += &format!(" PARTITIONED BY ({})", table.columns[index].name);
            table.empty_is_null = Some(index);
        }
        sql
    }

    /// Now and then, a statement that changes no row. `table` gets its effect.
    pub fn alteration(&mut self, table: &mut Table) -> Option<String> {
        let index = self.rng.random_range(0..table.columns.len());
        let is_delta = self.configuration.is_delta();
        let maps_columns = self.configuration.format != Format::Delta;
        let alteration = match self.rng.random_range(0..24) {
            0 | 1 => {
                let kind = self.pick(&KINDS);
                format!("ADD COLUMN {}", self.add_column(table, kind))
            }
            2..=4 if maps_columns && index >= KINDS.len() => {
                table.rows.iter_mut().for_each(|row| drop(row.values.remove(index)));
                format!("DROP COLUMN {}", table.columns.remove(index).name)
            }
            5 if maps_columns => {
                let old = std::mem::replace(&mut table.columns[index].name, self.new_name());
                format!("RENAME COLUMN {old} TO {}", table.columns[index].name)
            }
            6 if maps_columns && !std::mem::replace(&mut self.key_is_wide, true) => {
                format!("ALTER COLUMN {} TYPE BIGINT", table.columns[0].name)
            }
            7..=10 if is_delta && self.configuration.marks_rows() => {
                let enabled = self.rng.random_bool(0.6);
                format!("SET TBLPROPERTIES ('delta.enableDeletionVectors' = '{enabled}')")
            }
            _ if is_delta || self.has_long_files() => return None,
            7..=11 if index < TRANSFORMS.len() => self.toggle_partition_field(table, index),
            12 if index < KINDS.len() => format!("WRITE ORDERED BY {}", table.columns[index].name),
            13 => {
                let mode = self.pick(&["copy-on-write", "merge-on-read"]);
                let operation = self.pick(&["delete", "update", "merge"]);
                format!("SET TBLPROPERTIES ('write.{operation}.mode' = '{mode}')")
            }
            _ => return None,
        };
        Some(format!("ALTER TABLE t {alteration}"))
    }

    fn add_column(&mut self, table: &mut Table, kind: Kind) -> String {
        let name = self.new_name();
        table.rows.iter_mut().for_each(|row| row.values.push(Value::Null(kind)));
        table.columns.push(Column { name: name.clone(), kind });
        format!("{name} {kind}")
    }

    fn toggle_partition_field(&mut self, table: &Table, index: usize) -> String {
        if let Some(name) = self.partition_fields[index].take() {
            return format!("DROP PARTITION FIELD {name}");
        }
        let (name, transform) = (self.new_name(), self.pick(TRANSFORMS[index]));
        self.partition_fields[index] = Some(name.clone());
        format!("ADD PARTITION FIELD {transform}{}) AS {name}", table.columns[index].name)
    }

    fn new_name(&mut self) -> String {
        self.names_used += 1;
        format!("c{}", self.names_used)
    }

    pub fn statement(&mut self, table: &Table) -> Statement {
        match self.rng.random_range(0..10) {
            choice if choice == 0 || table.rows.len() < 30 => {
                // A row group has at least a hundred rows, so only a large insert makes several.
                let count = if table.rows.is_empty() { 320 } else { self.pick(&[5, 40, 40, 150]) };
                self.insert(table, count)
            }
            1 | 2 => Statement::Delete(self.victims(table)),
            3..=5 => {
                Statement::Update(self.assignments(table, &[Side::Target]), self.victims(table))
            }
            _ => Statement::Merge(self.merge(table)),
        }
    }

    pub fn insert(&mut self, table: &Table, count: usize) -> Statement {
        Statement::Insert(self.values(table, count))
    }

    pub fn update_of_one_key(&mut self, table: &Table) -> Statement {
        let key = table.rows.iter().map(|row| &row.values[0]).find(|key| !key.is_null()).unwrap();
        let condition = Condition::In(column(table, Side::Target, 0), vec![key.clone()]);
        Statement::Update(self.assignments(table, &[Side::Target]), condition)
    }

    /// In a long file, the rows of most row groups are spared.
    fn victims(&mut self, table: &Table) -> Condition {
        if !self.has_long_files() || self.rng.random_bool(0.25) {
            return self.condition(table);
        }
        let keys = (0..2).map(|_| self.likely_value(table, 0)).collect();
        Condition::In(column(table, Side::Target, 0), keys)
    }

    /// A condition on the target, perhaps with a subquery.
    pub fn condition(&mut self, table: &Table) -> Condition {
        let plain = self.plain_condition(table, &[Side::Target], 2);
        if self.rng.random_bool(0.65) {
            return plain;
        }
        let (source, index) = (self.source(table), self.likely_key(table));
        let [ours, theirs] = [Side::Target, Side::Source].map(|side| column(table, side, index));
        let mut subquery = if self.rng.random() {
            Condition::InQuery(ours, theirs, source)
        } else {
            let operator = self.pick(&["=", "=", "<=>", "<"]);
            Condition::Exists(source, Box::new(Condition::Compare(ours, operator, theirs)))
        };
        if self.rng.random_bool(0.3) {
            subquery = Condition::Not(Box::new(subquery));
        }
        if self.rng.random() { subquery } else { self.join(plain, subquery) }
    }

    fn plain_condition(&mut self, table: &Table, sides: &[Side], depth: u32) -> Condition {
        let index = self.likely_key(table);
        let (subject, kind) = (column(table, self.pick(sides), index), table.columns[index].kind);
        match self.rng.random_range(if depth == 0 { 4..12 } else { 0..12 }) {
            0 => Condition::Not(Box::new(self.plain_condition(table, sides, depth - 1))),
            1..=3 => {
                let [a, b] = [(); 2].map(|()| self.plain_condition(table, sides, depth - 1));
                self.join(a, b)
            }
            4 => Condition::IsNull(subject),
            5 | 6 => {
                let length = self.rng.random_range(1..6);
                Condition::In(
                    subject,
                    (0..length).map(|_| self.likely_value(table, index)).collect(),
                )
            }
            7 | 8 if kind == Kind::String => Condition::StartsWith(subject, self.string()),
            _ => {
                let operator = self.pick(&["=", "<=>", "<>", "<", "<=", ">", ">="]);
                Condition::Compare(subject, operator, self.scalar(table, sides, index, 0.15))
            }
        }
    }

    fn join(&mut self, a: Condition, b: Condition) -> Condition {
        let join = if self.rng.random_bool(0.65) { Condition::And } else { Condition::Or };
        join(Box::new(a), Box::new(b))
    }

    fn merge(&mut self, table: &Table) -> Merge {
        const BOTH: &[Side] = &[Side::Target, Side::Source];
        let mut on = self.key_equality(table, 0);
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]) {
            let index = self.rng.random_range(1..table.columns.len());
            let more = match self.rng.random() {
                true => self.key_equality(table, index),
                false => self.plain_condition(table, BOTH, 1),
            };
            on = match self.rng.random_bool(0.9) {
                true => Condition::And(Box::new(on), Box::new(more)),
                false => more,
            };
        }
        let counts = loop {
            let counts =
                [&[0, 1, 1, 2, 3][..], &[0, 1, 1, 2], &[0, 0, 0, 1, 2]].map(|n| self.pick(n));
            if counts != [0; 3] {
                break counts;
            }
        };
        Merge {
            source: self.source(table),
            on,
            matched: self.clauses(table, BOTH, counts[0]),
            not_matched: self.clauses(table, &[Side::Source], counts[1]),
            not_matched_by_source: self.clauses(table, &[Side::Target], counts[2]),
        }
    }

    fn key_equality(&mut self, table: &Table, index: usize) -> Condition {
        let [ours, theirs] = [Side::Target, Side::Source].map(|side| column(table, side, index));
        Condition::Compare(ours, self.pick(&["=", "=", "<=>"]), theirs)
    }

    fn clauses(&mut self, table: &Table, sides: &[Side], count: usize) -> Vec<Clause> {
        let clause = |number| {
            let conditional = number < count || self.rng.random();
            let condition = conditional.then(|| self.plain_condition(table, sides, 1));
            let action = match (sides, self.rng.random_range(0..4)) {
                ([Side::Source], 0 | 1) => Action::InsertAll,
                ([Side::Source], _) => Action::Insert(self.assignments(table, sides)),
                (_, 0) => Action::Delete,
                ([_, _], 1) => Action::UpdateAll,
                _ => Action::Update(self.assignments(table, sides)),
            };
            Clause { condition, action }
        };
        (1..=count).map(clause).collect()
    }

    fn assignments(&mut self, table: &Table, sides: &[Side]) -> Vec<Assignment> {
        let count = self.rng.random_range(1..=3);
        let indexes = index::sample(&mut self.rng, table.columns.len(), count);
        let assignment = |index: usize| {
            // A constant key would soon make all rows alike.
            let value = self.scalar(table, sides, index, if index == 0 { 0.95 } else { 0.4 });
            Assignment { index, name: table.columns[index].name.clone(), value }
        };
        indexes.into_iter().map(assignment).collect()
    }

    /// Something of the same kind as the column at `index`.
    fn scalar(&mut self, table: &Table, sides: &[Side], index: usize, of_row: f64) -> Scalar {
        if !self.rng.random_bool(of_row) {
            return Scalar::Literal(self.likely_value(table, index));
        }
        let kind = table.columns[index].kind;
        let alike = table.columns.iter().positions(|column| column.kind == kind).collect_vec();
        let other = column(table, self.pick(sides), self.pick(&alike));
        match kind {
            Kind::Int => Scalar::Plus(Box::new(other), self.rng.random_range(0..30)),
            _ => other,
        }
    }

    fn source(&mut self, table: &Table) -> Source {
        if self.rng.random_bool(0.25) {
            return Source::Table(Box::new(self.plain_condition(table, &[Side::Target], 1)));
        }
        let count = self.rng.random_range(1..=12);
        self.values(table, count)
    }

    /// Keys rise through a narrow range, so that bounds can rule out files and row groups.
    fn values(&mut self, table: &Table, count: usize) -> Source {
        let mut key = match self.likely_value(table, 0) {
            Value::Int(key) => key,
            _ => KEYS.start,
        };
        let mut rows = Vec::new();
        for _ in 0..count {
            let mut row = table.columns.iter().map(|column| self.value(column.kind)).collect_vec();
            key += if self.rng.random_bool(0.03) { 0 } else { self.rng.random_range(1..5) };
            row[0] =
                if self.rng.random_bool(0.04) { Value::Null(Kind::Int) } else { Value::Int(key) };
            rows.push(row);
        }
        Source::Values { names: table.columns.iter().map(|c| c.name.clone()).collect(), rows }
    }

    fn likely_key(&mut self, table: &Table) -> usize {
        if self.rng.random_bool(0.3) { 0 } else { self.rng.random_range(0..table.columns.len()) }
    }

    /// Usually a value that the column holds.
    fn likely_value(&mut self, table: &Table, index: usize) -> Value {
        let held = table.rows.choose(&mut self.rng).map(|row| row.values[index].clone());
        let held = held.filter(|value| !value.is_null() && self.rng.random_bool(0.7));
        held.unwrap_or_else(|| self.value(table.columns[index].kind))
    }

    fn value(&mut self, kind: Kind) -> Value {
        match kind {
            _ if self.rng.random_bool(0.12) => Value::Null(kind),
            Kind::Int => Value::Int(self.rng.random_range(KEYS)),
            Kind::Double => Value::Double(self.pick(&DOUBLES)),
            Kind::String => Value::String(self.string()),
            Kind::Timestamp => Value::Timestamp(self.pick(&TIMESTAMPS)),
        }
    }

    fn string(&mut self) -> String {
        "k".repeat(self.pick(&STEMS)) + self.pick(&ENDINGS)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }
}

fn column(table: &Table, side: Side, index: usize) -> Scalar {
    Scalar::Column { side, index, name: table.columns[index].name.clone() }
}
