//! A statement that keeps losing asks the others to wait.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rowmark_table::Clock;

use super::{Moment, Race};
use crate::configuration::Configuration;
use crate::warehouse::{Connection, TestClock};

on_both_formats!(
    after_four_losses_the_others_wait,
    a_claim_holds_a_writer_up_only_while_it_is_sound_and_lasts,
);

const INSERT: &str = "INSERT INTO t VALUES (1, 'a', 0)";

fn turn_file(race: &Race) -> PathBuf {
    race.warehouse.path().join("default/t/_rowmark/turn")
}

/// The test's clock passes a wait at once, and otherwise hardly moves.
async fn waits(writer: &Connection, clock: &TestClock) -> bool {
    let began = clock.now_ms();
    writer.run(INSERT).await;
    clock.now_ms() - began > 300
}

async fn after_four_losses_the_others_wait(on: Configuration) {
    let race = Race::new(on).await;
    let waited = Arc::new(Mutex::new(Vec::new()));
    for _ in 0..6 {
        let (rival, clock, waited) =
            (race.rival.clone(), race.warehouse.clock.clone(), waited.clone());
        race.overtake_with(Moment::LastFile, async move {
            let has_waited = waits(&rival, &clock).await;
            waited.lock().push(has_waited);
        });
    }
    assert_eq!(race.ours.rows("DELETE FROM t WHERE id = 1").await, ["7 0 7 0"]);
    assert_eq!(*waited.lock(), [false, false, false, false, true, true]);
    assert!(!turn_file(&race).exists());
}

async fn a_claim_holds_a_writer_up_only_while_it_is_sound_and_lasts(on: Configuration) {
    let race = Race::new(on).await;
    let (clock, file) = (&race.warehouse.clock, turn_file(&race));
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    for (start, lasts_ms, holds) in [
        ("1 77", 2_000, true),
        ("1 77", -1, false),
        ("1 77", 3_600_000, false),
        ("2 77", 2_000, false),
        ("1 \u{0}", 2_000, false),
    ] {
        fs::write(&file, format!("{start} {}\n", clock.now_ms() + lasts_ms)).unwrap();
        assert_eq!(waits(&race.ours, clock).await, holds, "{start} for {lasts_ms} ms");
    }
    assert_eq!(race.ours.rows("SELECT count(*) FROM t").await, ["17"]);
}
