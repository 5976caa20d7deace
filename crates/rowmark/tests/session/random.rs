//! Seeded random statements and maintenance, checked against a plain in-memory model.

mod chores;
mod cluster;
mod expression;
mod generate;
mod health;
mod lineage;
mod model;
mod replay;
mod splices;
mod upkeep;
mod value;

use std::ops::Range;

use tempfile::TempDir;

use crate::change_feed;
use crate::configuration::{Configuration, Format};
use crate::warehouse::{Connection, Warehouse};
use chores::Chores;
use generate::Generator;
use lineage::Lineages;
use model::Table;
use upkeep::{HOUR, Past};
use value::Value;

on_every_configuration!(statements_agree_with_the_model);

#[tokio::test]
async fn statements_agree_with_the_model_under_delta_features() {
    statements_agree_with_the_model(Configuration::DELTA_WITH_FEATURES).await;
}

const STEPS: usize = 30;
const USUAL_SEEDS: Range<u64> = 0..3;

async fn statements_agree_with_the_model(configuration: Configuration) {
    play_seeds(configuration, seeds(), Runner::Alone).await;
}

#[derive(Clone, Copy, PartialEq)]
enum Runner {
    Alone,
    Cluster,
}

async fn play_seeds(configuration: Configuration, seeds: Range<u64>, runner: Runner) {
    for seed in seeds {
        let warehouse = Warehouse::new();
        let mut run = Run {
            configuration,
            runner,
            has_orphans: false,
            connection: match runner {
                Runner::Alone => warehouse.connect().await,
                Runner::Cluster => cluster::connect(&warehouse).await,
            },
            warehouse: &warehouse,
            table: Table::default(),
            lineages: configuration.has_row_lineage().then(Lineages::default),
            past: Past::default(),
            log_archive: TempDir::new().unwrap(),
            script: Script { name: format!("seed {seed} on {configuration}"), lines: Vec::new() },
        };
        run.play(Generator::new(seed, configuration), Chores::new(seed, configuration)).await;
        // A new connection finds the same rows, from the files alone.
        run.connection = warehouse.connect().await;
        run.check_rows().await;
        if configuration.is_delta() {
            run.log().replay();
        }
    }
}

pub fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("ROWMARK_SEEDS") else { return USUAL_SEEDS };
    let (first, end) = range.split_once("..").expect("ROWMARK_SEEDS is a range such as 0..100");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "ROWMARK_SEEDS={range} holds no seed");
    seeds
}

struct Run<'a> {
    configuration: Configuration,
    runner: Runner,
    /// On a cluster, the files of tasks that succeeded beside one that failed stay.
    has_orphans: bool,
    warehouse: &'a Warehouse,
    connection: Connection,
    table: Table,
    lineages: Option<Lineages>,
    past: Past,
    log_archive: TempDir,
    script: Script,
}

/// The statements so far, which a failure prints in a form that `rowmark sql` can replay.
struct Script {
    name: String,
    lines: Vec<String>,
}

impl Drop for Script {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("-- {} failed at the last of:\n{};", self.name, self.lines.join(";\n"));
        }
    }
}

impl Run<'_> {
    async fn play(&mut self, mut generator: Generator, mut chores: Chores) {
        let creation = generator.creation(&mut self.table);
        self.cells(creation).await;
        self.cells("SET rowmark.retention_check = false".into()).await;
        self.check_rows().await;
        if generator.has_long_files() {
            self.splice(&mut generator).await;
        }

        for _ in 0..STEPS {
            self.warehouse.pass_time(HOUR).await;
            if let Some(sql) = generator.alteration(&mut self.table) {
                self.alter(sql).await;
            }
            self.step(&generator.statement(&self.table)).await;
            self.maintain(&mut chores).await;
            self.replay_changes().await;
            self.check_health().await;

            let filter = generator.condition(&self.table);
            let expected = self.table.text_of(self.table.rows_where(&filter));
            let found = self.cells(format!("SELECT * FROM t WHERE {filter}")).await;
            assert_same_rows(found, expected);
            self.script.lines.pop();
        }
    }

    async fn step(&mut self, statement: &model::Statement) {
        let base = self.feed_base();
        self.write(statement).await;
        self.check_rows().await;
        self.check_feed(base).await;
    }

    async fn cells(&mut self, sql: String) -> Vec<Vec<String>> {
        self.script.lines.push(sql.clone());
        self.connection.try_cells(&sql).await.unwrap()
    }

    async fn write(&mut self, statement: &model::Statement) {
        let sql = statement.to_string();
        self.script.lines.push(sql.clone());
        let found = self.connection.try_rows(&sql).await;
        match self.table.apply(statement) {
            Some(counts) => assert_eq!(found.unwrap(), [counts.to_string()]),
            None => {
                let error = found.expect_err("a target row matches several source rows");
                assert!(error.to_string().contains("more than one row of the source"), "{error}");
                self.has_orphans |= self.runner == Runner::Cluster;
                self.script.lines.pop();
            }
        }
    }

    fn select_all(&self) -> &'static str {
        match self.lineages {
            Some(_) => "SELECT *, _row_id, _last_updated_sequence_number FROM t",
            None => "SELECT * FROM t",
        }
    }

    async fn check_rows(&mut self) {
        let found = self.cells(self.select_all().into()).await;
        let values = found.iter().map(|row| row[..self.table.columns.len()].to_vec());
        assert_same_rows(values.collect(), self.table.text_of(&self.table.rows));
        if let Some(lineages) = &mut self.lineages {
            lineages.check(&mut self.table, found.clone());
        }
        self.remember(found).await;
        self.script.lines.pop();
    }

    /// The present version, if the table has a change feed.
    fn feed_base(&self) -> Option<u64> {
        (self.configuration.format == Format::DeltaWithFeatures).then(|| self.log().head())
    }

    async fn check_feed(&self, base: Option<u64>) {
        let (Some(base), log) = (base, &self.log()) else { return };
        let expected = self.table.changes.iter().map(|(kind, values)| {
            values.iter().map(Value::text).chain([(*kind).to_owned()]).collect()
        });
        assert_same_rows(change_feed::since(base, log, &self.connection).await, expected.collect());
    }
}

fn assert_same_rows(mut extra: Vec<Vec<String>>, mut missing: Vec<Vec<String>>) {
    missing.retain(|row| {
        let place = extra.iter().position(|found| found == row);
        place.map(|place| extra.swap_remove(place)).is_none()
    });
    assert!(extra.is_empty() && missing.is_empty(), "extra: {extra:?}\nmissing: {missing:?}");
}
