//! However a log of events is shuffled, repeated and cut, the table is that log applied in order.

use std::collections::BTreeMap;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde_json::json;

use super::Stream;
use crate::configuration::Configuration;
use crate::random::seeds;

on_every_configuration!(the_table_is_the_log_in_order);

#[derive(Clone)]
struct Event {
    key: (Option<u8>, Option<&'static str>),
    sequence: usize,
    /// `None` in a delete.
    value: Option<u32>,
}

async fn the_table_is_the_log_in_order(configuration: Configuration) {
    for seed in seeds() {
        let mut rng = StdRng::seed_from_u64(configuration.stream(seed));
        let stream =
            Stream::with_columns(configuration, "id INT, part STRING, v INT, seq BIGINT").await;
        let mut events = (0..60).map(|sequence| Event::draw(sequence, &mut rng)).collect_vec();
        events.extend(events.choose_multiple(&mut rng, 20).cloned().collect_vec());
        events.shuffle(&mut rng);

        let mut sent = 0;
        while sent < events.len() {
            // Some batches start with a replay of the one before.
            let start = sent - rng.random_range(0..=sent.min(3));
            sent = events.len().min(sent + rng.random_range(1..20));
            let lines = events[start..sent].iter().map(Event::json).join("\n");
            let call =
                stream.call("batch.json", lines, ", 'op'").replace("'id'", "array('id', 'part')");
            stream.warehouse.connect().await.run(&call).await;
            if rng.random_ratio(1, 4) {
                stream.connection.run("OPTIMIZE t").await;
            }
            assert_eq!(
                stream.rows().await,
                in_order(&events[..sent]),
                "seed {seed}, after {sent} events"
            );
        }
    }
}

fn in_order(events: &[Event]) -> Vec<String> {
    let mut rows = BTreeMap::new();
    for Event { key, sequence, value } in events.iter().sorted_by_key(|event| event.sequence) {
        let (id, part) =
            (key.0.map_or("NULL".into(), |id| id.to_string()), key.1.unwrap_or("NULL"));
        match value {
            Some(value) => rows.insert(key, format!("{id} {part} {value} {sequence}")),
            None => rows.remove(key),
        };
    }
    rows.into_values().sorted().collect()
}

impl Event {
    fn draw(sequence: usize, rng: &mut StdRng) -> Self {
        let id = Some(rng.random_range(0..5)).filter(|id| *id > 0);
        let part = *[None, Some("a"), Some("")].choose(rng).unwrap();
        Self {
            key: (id, part),
            sequence,
            value: rng.random_ratio(3, 5).then(|| rng.random_range(0..1000)),
        }
    }

    fn json(&self) -> String {
        let op = if self.value.is_some() { "u" } else { "d" };
        json!({"id": self.key.0, "part": self.key.1, "v": self.value, "seq": self.sequence, "op": op}).to_string()
    }
}
