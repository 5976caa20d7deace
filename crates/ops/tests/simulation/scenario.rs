//! What a seed decides before the run: the table, and how badly the world behaves.

use std::sync::Arc;

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rowmark_table::{
    Environment, Field, NameCase, Result, Schema, Snapshot, Table, TableDefinition, Type,
};

use crate::link::Link;
use crate::statement::{Cleanup, Statement};
use crate::store::Call;

const NAME: &str = "t";
pub const LOCATION: &str = "sim://lake/t";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    IcebergV2,
    IcebergV3,
    Delta,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub format: Format,
    properties: Vec<(&'static str, &'static str)>,
    pub writers: usize,
    /// Whether the cleaner also expires the versions that running statements began on.
    pub is_hasty: bool,
    /// The chance of a fault in a call that commits, and in any other.
    commit_faults: f64,
    other_faults: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// No effect, and the caller is told so.
    Refused,
    /// No effect, and no answer.
    Dropped,
    /// The effect, and no answer.
    Unanswered,
    /// No answer, and then the effect.
    Late,
    /// Something on the way sends the call twice, and passes on the second answer.
    Repeated,
    /// No answer, whatever the effect, and the caller's next reads fail too.
    Outage,
    /// The caller dies while it waits. The effect may come before that, after it, or never.
    Crash,
    /// The user cancels the statement while it waits.
    Cancel,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::IcebergV2, Self::IcebergV3, Self::Delta];

    pub fn open(self, link: &Arc<Link>, env: &Environment) -> Arc<dyn Table> {
        match self {
            Self::Delta => rowmark_delta::open_table(NAME, LOCATION, None, env),
            _ => rowmark_iceberg::open_table(NAME, link.clone(), env),
        }
    }
}

impl Scenario {
    pub fn new(format: Format, dice: &mut SmallRng) -> Self {
        let mut one_of = |key, values: &[&'static str]| (key, *values.choose(dice).unwrap());
        let properties = match format {
            Format::Delta => vec![
                one_of("delta.enableDeletionVectors", &["true"]),
                one_of("delta.parquet.compression.codec", &["uncompressed"]),
                one_of("delta.checkpointInterval", &["3", "5", "10"]),
                one_of("delta.enableRowTracking", &["true", "false"]),
                one_of("delta.enableInCommitTimestamps", &["true", "false"]),
            ],
            _ => vec![
                one_of("format-version", &[if format == Format::IcebergV2 { "2" } else { "3" }]),
                one_of("write.parquet.compression-codec", &["uncompressed"]),
                one_of("write.delete.mode", &["merge-on-read", "copy-on-write"]),
                one_of("write.metadata.delete-after-commit.enabled", &["true", "false"]),
                one_of("write.metadata.previous-versions-max", &["1", "3", "100"]),
                one_of("commit.manifest.min-count-to-merge", &["3", "100"]),
            ],
        };
        let rates = [(0.0, 0.0), (0.25, 0.0), (0.25, 0.01), (0.5, 0.01), (0.1, 0.04)];
        let (commit_faults, other_faults) = *rates.choose(dice).unwrap();
        let (writers, is_hasty) = (dice.random_range(2..5), dice.random_ratio(1, 3));
        Self { format, properties, writers, is_hasty, commit_faults, other_faults }
    }

    pub fn stage(&self, link: &Arc<Link>, env: &Environment) -> Result<Arc<dyn Snapshot>> {
        let properties = self.properties.iter().map(|(key, it)| (key.to_string(), it.to_string()));
        let definition = TableDefinition {
            schema: Schema::new(["id", "n"].map(|name| Field::new(0, name, Type::Long)).into()),
            properties: properties.collect(),
            location: Some(LOCATION.into()),
            ..TableDefinition::default()
        };
        let case = NameCase::Ignore;
        match self.format {
            Format::Delta => rowmark_delta::stage_table(NAME, &definition, case, None, env),
            _ => rowmark_iceberg::stage_table(NAME, &definition, case, link.clone(), env),
        }
    }

    /// The actors are the cleaner, the compactor, and then the writers.
    pub fn actors(&self) -> usize {
        2 + self.writers
    }

    pub fn statement(&self, actor: usize, dice: &mut SmallRng) -> Statement {
        match actor {
            0 => Statement::Clean(match dice.random_range(0..4) {
                _ if self.is_hasty && dice.random_ratio(3, 4) => Cleanup::ExpireAll,
                0 if self.format == Format::Delta => Cleanup::Checkpoint,
                1 => Cleanup::Expire,
                2 => Cleanup::RemoveOrphans,
                _ => Cleanup::Vacuum,
            }),
            1 => Statement::of_compactor(dice),
            _ => Statement::of_writer(dice),
        }
    }

    pub fn fault(&self, call: &Call, dice: &mut SmallRng) -> Option<Fault> {
        use Fault::*;
        let chance = if call.is_commit() { self.commit_faults } else { self.other_faults };
        let faults = [Refused, Dropped, Unanswered, Late, Repeated, Outage, Crash, Cancel];
        faults.choose(dice).copied().filter(|_| dice.random_bool(chance))
    }
}

/// One way of one call. Now and then it takes as long as many statements.
pub fn latency_ms(dice: &mut SmallRng) -> i64 {
    if dice.random_ratio(1, 50) { stall_ms(dice) } else { dice.random_range(1..10) }
}

pub fn stall_ms(dice: &mut SmallRng) -> i64 {
    let longest = 1 << dice.random_range(5..12);
    dice.random_range(10..longest)
}
