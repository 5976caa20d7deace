//! Draws maintenance: statements that change no row, and so need no model.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::model::Table;
use super::value::Value;
use crate::configuration::Configuration;

pub const PURGE: &str = "REORG TABLE t APPLY (PURGE)";
pub const CONVERT_EQUALITY_DELETES: &str = "CALL system.rewrite_equality_delete_files('t')";

#[derive(Clone, Copy, Debug)]
pub enum Chore {
    Optimize,
    ZOrder,
    Purge,
    BinPack,
    Sort,
    RewritePositionDeletes,
    RewriteEqualityDeletes,
    RewriteManifests,
    Checkpoint,
    Expire,
    RemoveOrphans,
    Vacuum,
    Rollback,
    Tag,
    /// Another engine's, so that the others have some to deal with.
    EqualityDelete,
}

const OF_BOTH_FORMATS: [Chore; 12] = [
    Chore::Optimize,
    Chore::ZOrder,
    Chore::Purge,
    Chore::BinPack,
    Chore::Sort,
    Chore::RewritePositionDeletes,
    Chore::RewriteEqualityDeletes,
    Chore::RewriteManifests,
    Chore::Expire,
    Chore::RemoveOrphans,
    Chore::Vacuum,
    Chore::Rollback,
];
const OF_ICEBERG: [Chore; 5] =
    [Chore::Tag, Chore::Tag, Chore::EqualityDelete, Chore::EqualityDelete, Chore::EqualityDelete];

pub struct Chores {
    pub rng: StdRng,
    configuration: Configuration,
    /// Those that have yet to come before any comes again.
    deck: Vec<Chore>,
}

impl Chores {
    pub fn new(seed: u64, configuration: Configuration) -> Self {
        let rng = StdRng::seed_from_u64(!configuration.stream(seed));
        Self { rng, configuration, deck: Vec::new() }
    }

    pub fn draw(&mut self) -> Chore {
        if self.deck.is_empty() {
            self.deck.extend(OF_BOTH_FORMATS);
            match self.configuration.is_delta() {
                true => self.deck.push(Chore::Checkpoint),
                false => self.deck.extend(OF_ICEBERG),
            }
        }
        self.deck.swap_remove(self.rng.random_range(0..self.deck.len()))
    }

    pub fn optimize(&mut self, table: &Table) -> String {
        let full = self.pick(&["", "", " FULL"]);
        let condition = self.condition(table).map(|it| format!(" WHERE {it}"));
        format!("OPTIMIZE t{full}{}", condition.unwrap_or_default())
    }

    pub fn z_order(&mut self, table: &Table) -> String {
        // No table is partitioned by the value of either.
        let columns = format!("{}, {}", table.columns[0].name, table.columns[3].name);
        match self.rng.random() {
            true => format!("OPTIMIZE t ZORDER BY ({columns})"),
            false => self.rewrite(table, &format!("sort_order => 'zorder({columns})'")),
        }
    }

    pub fn bin_pack(&mut self, table: &Table) -> String {
        self.rewrite(table, "strategy => 'binpack'")
    }

    pub fn sort(&mut self, table: &Table) -> String {
        let column = &table.columns.choose(&mut self.rng).unwrap().name;
        let direction = self.pick(&["ASC", "DESC", "ASC NULLS LAST"]);
        self.rewrite(table, &format!("strategy => 'sort', sort_order => '{column} {direction}'"))
    }

    pub fn rewrite_position_deletes(&mut self) -> String {
        let arguments = self.pick(&[
            "options => map('rewrite-all', 'true')",
            "options => map('rewrite-all', 'true'), target_file_size_bytes => 100",
            "options => map('min-input-files', '2')",
        ]);
        format!("CALL system.rewrite_position_delete_files('t', {arguments})")
    }

    /// Some of the keys that the table holds.
    pub fn keys(&mut self, table: &Table) -> Vec<i64> {
        let rows = table.rows.choose_multiple(&mut self.rng, 4);
        rows.filter_map(|row| if let Value::Int(key) = row.values[0] { Some(key) } else { None })
            .collect()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn rewrite(&mut self, table: &Table, strategy: &str) -> String {
        let choice = self.pick(&[
            "'rewrite-all', 'true'",
            "'min-input-files', '2'",
            "'delete-file-threshold', '1'",
            "'delete-ratio-threshold', '0.01', 'min-input-files', '3'",
        ]);
        let limit = self.pick(&[
            "",
            ", 'partial-progress.enabled', 'true', 'partial-progress.max-commits', '2'",
            ", 'max-files-to-rewrite', '3', 'rewrite-job-order', 'bytes-desc'",
            ", 'max-file-group-input-files', '2'",
            ", 'target-file-size-bytes', '5000'",
        ]);
        let condition = self.condition(table).map(|it| format!(", where => '{it}'"));
        let condition = condition.unwrap_or_default();
        format!(
            "CALL system.rewrite_data_files('t', {strategy}, options => map({choice}{limit}){condition})"
        )
    }

    fn condition(&mut self, table: &Table) -> Option<String> {
        let (operator, key) = (self.pick(&["<", ">"]), self.rng.random_range(0..400));
        self.rng.random_bool(0.3).then(|| format!("{} {operator} {key}", table.columns[0].name))
    }
}
