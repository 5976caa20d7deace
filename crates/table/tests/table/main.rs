//! Tests of the table model.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commit_loop;
mod conflicts;
mod filters;
mod hostile;
mod memory;
mod row_sets;
mod spellings;
mod storage;
mod transforms;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        cases: 2000,
        failure_persistence: None,
        ..Config::default()
    }
}
