//! What the actors do to `t (id, n)`, and what each statement means.

use std::ops::Range;

use rand::Rng;
use rand::rngs::SmallRng;
use rowmark_table::{RowCounts, WriteMode};

/// The table starts with one row for each id below this. So few make statements collide.
pub const IDS: i64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub id: i64,
    pub n: i64,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Dml(Dml, WriteMode),
    /// Rewrites up to `inputs` files as `outputs`, with the rows in another order if it `sorts`.
    Compact {
        inputs: usize,
        outputs: usize,
        sorts: bool,
    },
    RewriteDeletes,
    RewriteManifests,
    SetProperty,
    Clean(Cleanup),
}

#[derive(Clone, Debug)]
pub enum Dml {
    Insert(Range<i64>),
    Delete(Predicate),
    /// `SET n = n + 1`.
    Increment(Predicate),
    /// A `MERGE` that increments the rows with this id, or else inserts one.
    Upsert(i64),
    /// `DELETE WHERE id = (SELECT min(id) FROM t)`: two of them must not settle for one row.
    DeleteLowest,
}

#[derive(Clone, Debug)]
pub enum Predicate {
    Ids(Vec<i64>),
    /// On the column that updates change.
    Count(i64),
}

#[derive(Clone, Copy, Debug)]
pub enum Cleanup {
    Vacuum,
    Expire,
    /// Keeps only the present version, though others are reading and committing.
    ExpireAll,
    RemoveOrphans,
    Checkpoint,
}

/// What a statement does to the rows that it sees.
#[derive(Default)]
pub struct Effect {
    /// Indexes of those rows, in ascending order.
    pub dying: Vec<usize>,
    pub born: Vec<Row>,
    pub counts: RowCounts,
}

impl Statement {
    pub fn of_writer(dice: &mut SmallRng) -> Self {
        let id = dice.random_range(0..IDS);
        let dml = match dice.random_range(0..20) {
            0..9 => Dml::Delete(Predicate::random(dice)),
            9..14 => Dml::Increment(Predicate::random(dice)),
            14..16 => Dml::Insert(id..id + 3),
            16..18 => Dml::Upsert(id % 3),
            _ => Dml::DeleteLowest,
        };
        let mode =
            if dice.random_ratio(1, 8) { WriteMode::CopyOnWrite } else { WriteMode::MergeOnRead };
        Self::Dml(dml, mode)
    }

    pub fn of_compactor(dice: &mut SmallRng) -> Self {
        match dice.random_range(0..10) {
            0 => Self::RewriteDeletes,
            1 => Self::RewriteManifests,
            2 => Self::SetProperty,
            _ => Self::Compact {
                inputs: dice.random_range(1..6),
                outputs: dice.random_range(1..4),
                sorts: dice.random(),
            },
        }
    }

    pub fn effect(&self, rows: &[Row]) -> Effect {
        match self {
            Self::Dml(dml, _) => dml.effect(rows),
            _ => Effect::default(),
        }
    }
}

impl Dml {
    pub fn effect(&self, rows: &[Row]) -> Effect {
        let lowest = rows.iter().map(|row| row.id).min();
        let matches = |row: &Row| match self {
            Self::Insert(_) => false,
            Self::Delete(predicate) | Self::Increment(predicate) => predicate.matches(row),
            Self::Upsert(id) => row.id == *id,
            Self::DeleteLowest => Some(row.id) == lowest,
        };
        let dying: Vec<_> = (0..rows.len()).filter(|index| matches(&rows[*index])).collect();
        let born: Vec<_> = match self {
            Self::Insert(ids) => ids.clone().map(|id| Row { id, n: 0 }).collect(),
            Self::Upsert(id) if dying.is_empty() => vec![Row { id: *id, n: 0 }],
            Self::Upsert(_) | Self::Increment(_) => {
                dying.iter().map(|index| rows[*index]).map(|it| Row { n: it.n + 1, ..it }).collect()
            }
            Self::Delete(_) | Self::DeleteLowest => Vec::new(),
        };
        let updated = dying.len().min(born.len()) as u64;
        let (inserted, deleted) = (born.len() as u64 - updated, dying.len() as u64 - updated);
        Effect { dying, born, counts: RowCounts { inserted, updated, deleted } }
    }
}

impl Predicate {
    fn random(dice: &mut SmallRng) -> Self {
        if dice.random_ratio(1, 6) {
            return Self::Count(dice.random_range(1..3));
        }
        let (first, count) = (dice.random_range(0..IDS), dice.random_range(1..5));
        Self::Ids((0..count).map(|_| (first + dice.random_range(0..10)) % IDS).collect())
    }

    fn matches(&self, row: &Row) -> bool {
        match self {
            Self::Ids(ids) => ids.contains(&row.id),
            Self::Count(n) => row.n == *n,
        }
    }
}

impl Effect {
    /// The rows afterwards, sorted.
    pub fn on(&self, rows: &[Row]) -> Vec<Row> {
        let kept = rows.iter().enumerate().filter(|(index, _)| !self.dying.contains(index));
        let mut rows: Vec<_> = kept.map(|(_, row)| row).chain(&self.born).copied().collect();
        rows.sort();
        rows
    }
}
