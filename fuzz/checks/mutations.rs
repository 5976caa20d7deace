//! The quick, seeded stand-in for a fuzzer that the test suites run.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Passes each of `valid` to `check`, which has to accept it, and then thousands of mutants.
pub fn try_mutants(valid: Vec<Vec<u8>>, check: fn(&[u8]) -> bool) {
    for input in &valid {
        assert!(check(input), "{}", String::from_utf8_lossy(input));
    }
    let byte = prop_oneof![any::<u8>(), select(&[0, 1, 2, 0x7f, 0x80, 0xff][..])];
    let edit = (0..5_u8, any::<Index>(), any::<Index>(), byte, select(valid.clone()));
    let mutants =
        (select(valid), prop::collection::vec(edit, 1..4)).prop_map(|(mut input, edits)| {
            for (kind, at, from, byte, donor) in edits {
                let (at, from) = (at.index(input.len() + 1), from.index(donor.len()));
                let span = 1 + usize::from(byte) % 24;
                let (removed, added) = match kind {
                    0 => (1, vec![byte]),
                    1 => (4, vec![byte; 4]),
                    2 => (span, Vec::new()),
                    3 => (0, donor[from..].iter().take(span).copied().collect()),
                    _ => (input.len(), donor[from..].to_vec()),
                };
                input.splice(at..input.len().min(at + removed), added);
            }
            input
        });

    let cases = std::env::var("ROWMARK_MUTANTS").map_or(3000, |count| count.parse().unwrap());
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    let mut runner =
        TestRunner::new(Config { rng_seed, cases, failure_persistence, ..Config::default() });
    let outcome = runner.run(&mutants, |input| {
        check(&input);
        Ok(())
    });
    outcome.unwrap();
}
