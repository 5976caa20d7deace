//! The same statements, sent to a scheduler and two executors.

use std::sync::Arc;

use rowmark_table::LocalStorage;

use super::chores::Chores;
use super::generate::Generator;
use super::model::Table;
use super::{Runner, STEPS, Script, assert_same_rows, play_seeds, seeds};
use crate::configuration::Configuration;
use crate::site::{Hosting, Site, on_both_executors, on_cluster};
use crate::warehouse::{Connection, SECRET, Warehouse};

#[tokio::test]
async fn iceberg_in_s3_agrees_with_the_model() {
    play_in_s3(Configuration::V3_MERGE_ON_READ).await;
}

#[tokio::test]
async fn delta_in_s3_agrees_with_the_model() {
    play_in_s3(Configuration::DELTA_MERGE_ON_READ).await;
}

/// On disk the test can also make equality deletes, and check lineage, feeds and files.
#[tokio::test]
async fn tables_on_a_shared_disk_pass_every_check() {
    if !Hosting::Cluster.is_available() {
        return;
    }
    let configurations = [
        Configuration::V2_MERGE_ON_READ,
        Configuration::V3_COPY_ON_WRITE,
        Configuration::DELTA_WITH_FEATURES,
    ];
    for (configuration, seed) in configurations.into_iter().zip(seeds().cycle()) {
        on_both_executors(play_seeds(configuration, seed..seed + 1, Runner::Cluster)).await;
    }
}

pub(super) async fn connect(warehouse: &Warehouse) -> Connection {
    on_cluster(warehouse.builder(Arc::new(LocalStorage)).secret(SECRET)).await
}

async fn play_in_s3(configuration: Configuration) {
    if Hosting::Cluster.is_available() {
        for seed in seeds() {
            on_both_executors(play(configuration, seed)).await;
        }
    }
}

async fn play(configuration: Configuration, seed: u64) {
    let site = Site::new(Hosting::Cluster).await;
    let (connection, mut table) = (site.connect().await, Table::default());
    let mut script = Script { name: format!("seed {seed} on {configuration}"), lines: Vec::new() };
    let (mut generator, mut chores) =
        (Generator::new(seed, configuration), Chores::new(seed, configuration));
    let mut run = async |sql: String| {
        script.lines.push(sql.clone());
        connection.try_cells(&sql).await
    };
    run(generator.creation(&mut table)).await.unwrap();
    for step in 0..STEPS {
        if let Some(sql) = generator.alteration(&mut table) {
            run(sql).await.unwrap();
        }
        let statement = generator.statement(&table);
        let outcome = run(statement.to_string()).await;
        match table.apply(&statement) {
            Some(counts) => assert_eq!(outcome.unwrap()[0].join(" "), counts.to_string()),
            None => assert!(
                outcome.unwrap_err().to_string().contains("more than one row of the source")
            ),
        }
        let chore = match step % 8 {
            1 => Some(chores.optimize(&table)),
            3 => Some(chores.z_order(&table)),
            5 => Some(chores.sort(&table)),
            7 => Some("REORG TABLE t APPLY (PURGE)".to_owned()),
            _ => None,
        };
        if let Some(sql) = chore {
            run(sql).await.unwrap();
        }
        assert_same_rows(run("SELECT * FROM t".into()).await.unwrap(), table.text_of(&table.rows));
    }
}
