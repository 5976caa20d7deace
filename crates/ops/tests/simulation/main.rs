//! Writers, a compactor and a cleaner race through the production commit and clean-up code, on a
//! store and a catalog that delay, fail and outlive their callers. See `docs/testing.md`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod audit;
mod execution;
mod files;
mod journal;
mod link;
mod model;
mod scenario;
mod simulation;
mod statement;
mod store;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use journal::{Journal, Sight, Sights};
use scenario::Format;
use simulation::Simulation;

const USUAL_SEEDS: Range<u64> = 0..300;

#[test]
fn no_fault_loses_a_commit_or_revives_a_row_on_iceberg_v2() {
    check(Format::IcebergV2, &[Sight::CleanedMetadata]);
}

#[test]
fn no_fault_loses_a_commit_or_revives_a_row_on_iceberg_v3() {
    check(Format::IcebergV3, &[Sight::CleanedMetadata]);
}

#[test]
fn no_fault_loses_a_commit_or_revives_a_row_on_delta() {
    check(Format::Delta, &[Sight::Checkpoint, Sight::TrimmedLog]);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in seeds().step_by(20) {
        let (first, second) = (simulate(seed).0.trace, simulate(seed).0.trace);
        let difference = first.iter().zip(&second).find(|(one, other)| one != other);
        assert_eq!((difference, first.len()), (None, second.len()), "seed {seed}");
    }
}

/// Runs the seeds that fall to `format`. A single seed prints its trace.
fn check(format: Format, own_sights: &[Sight]) {
    let count = seeds().end - seeds().start;
    let (mut sights, mut failed) = (Sights::new(), Vec::new());
    for seed in seeds().filter(|seed| format_of(*seed) == format) {
        let (journal, is_sound) = simulate(seed);
        if count == 1 {
            println!("{}", journal.trace.join("\n"));
        }
        if !is_sound {
            println!("that was seed {seed}, and ROWMARK_SEEDS={seed}..{} traces it", seed + 1);
            failed.push(seed);
        }
        for (sight, times) in journal.sights {
            *sights.entry(sight).or_default() += times;
        }
    }
    println!("{format:?}: {sights:?}");
    assert!(failed.is_empty(), "{} seeds failed: {failed:?}", failed.len());
    if count >= USUAL_SEEDS.end {
        for sight in Sight::ON_ANY_FORMAT.iter().chain(own_sights) {
            assert!(sights.contains_key(sight), "no run came to {sight:?}");
        }
    }
}

/// What happened up to the first violation, and whether there was none.
fn simulate(seed: u64) -> (Journal, bool) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let has_second_thread = Arc::new(AtomicBool::new(false));
    let flag = has_second_thread.clone();
    builder.on_thread_start(move || flag.store(true, Ordering::Relaxed));
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let mut journal = Journal::default();
    let run = Simulation::run(seed, format_of(seed), &mut journal);
    let is_sound = catch_unwind(AssertUnwindSafe(|| runtime.block_on(run))).is_ok();
    drop(runtime);
    // Such a race changes a run too seldom for a comparison of two traces to show it.
    assert!(!has_second_thread.load(Ordering::Relaxed), "seed {seed} raced against a thread");
    (journal, is_sound)
}

fn format_of(seed: u64) -> Format {
    Format::ALL[(seed % 3) as usize]
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("ROWMARK_SEEDS") else { return USUAL_SEEDS };
    let (first, end) = range.split_once("..").expect("ROWMARK_SEEDS is a range such as 0..100");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "ROWMARK_SEEDS={range} holds no seed");
    seeds
}
