//! Seeded random statements, checked against a plain in-memory model.

mod expression;
mod generate;
mod lineage;
mod model;
mod value;

use std::ops::Range;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse};
use generate::Generator;
use lineage::Lineages;
use model::Table;

on_every_configuration!(statements_agree_with_the_model);

const STEPS: usize = 30;
const USUAL_SEEDS: Range<u64> = 0..2;

/// Small enough for a large insert to make several pages, row groups and files, and for manifests to
/// be merged.
const SMALL_FILES: &str = "'write.target-file-size-bytes' = '12000', \
    'write.parquet.row-group-size-bytes' = '300', 'write.parquet.page-row-limit' = '4', \
    'commit.manifest.min-count-to-merge' = '4'";

async fn statements_agree_with_the_model(configuration: Configuration) {
    for seed in seeds() {
        let warehouse = Warehouse::new();
        let mut run = Run {
            connection: warehouse.connect().await,
            table: Table::default(),
            lineages: configuration.has_row_lineage().then(Lineages::default),
            script: Script { name: format!("seed {seed} on {configuration}"), lines: Vec::new() },
        };
        run.play(Generator::new(seed, configuration), configuration).await;
    }
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("ROWMARK_SEEDS") else { return USUAL_SEEDS };
    let (first, end) = range.split_once("..").expect("ROWMARK_SEEDS is a range such as 0..100");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "ROWMARK_SEEDS={range} holds no seed");
    seeds
}

struct Run {
    connection: Connection,
    table: Table,
    lineages: Option<Lineages>,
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

impl Run {
    async fn play(&mut self, mut generator: Generator, configuration: Configuration) {
        let using = configuration.using_with(SMALL_FILES);
        let columns = generator.first_columns(&mut self.table);
        self.cells(format!("CREATE TABLE t ({columns}) {using}")).await;

        for _ in 0..STEPS {
            if let Some(sql) = generator.alteration(&mut self.table) {
                self.cells(sql).await;
            }
            self.write(&generator.statement(&self.table)).await;
            self.check_rows().await;

            let filter = generator.condition(&self.table);
            let expected = self.table.text_of(self.table.rows_where(&filter));
            let found = self.cells(format!("SELECT * FROM t WHERE {filter}")).await;
            assert_same_rows(found, expected);
            self.script.lines.pop();
        }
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
                self.script.lines.pop();
            }
        }
    }

    async fn check_rows(&mut self) {
        let lineage =
            self.lineages.as_ref().map_or("", |_| ", _row_id, _last_updated_sequence_number");
        let found = self.cells(format!("SELECT *{lineage} FROM t")).await;
        let values = found.iter().map(|row| row[..self.table.columns.len()].to_vec());
        assert_same_rows(values.collect(), self.table.text_of(&self.table.rows));
        if let Some(lineages) = &mut self.lineages {
            lineages.check(&mut self.table, found);
        }
        self.script.lines.pop();
    }
}

fn assert_same_rows(mut extra: Vec<Vec<String>>, mut missing: Vec<Vec<String>>) {
    missing.retain(|row| {
        let place = extra.iter().position(|found| found == row);
        place.map(|place| extra.swap_remove(place)).is_none()
    });
    assert!(extra.is_empty() && missing.is_empty(), "extra: {extra:?}\nmissing: {missing:?}");
}
