//! A snapshot's label and counters.

use std::collections::HashSet;

use rowmark_table::{Change, DeleteTally, Regrouping};

use crate::history::ours::ENGINE_NAME;
use crate::manifest::{Content, ContentFile, Entry, Status};
use crate::metadata::{StoredSnapshot, Summary};

/// Something that a summary counts, under `added-`, `total-`, and its own word for removed.
struct Counter {
    name: &'static str,
    removed: &'static str,
    has_total: bool,
    of: fn(&ContentFile) -> u64,
}

const COUNTERS: [Counter; 9] = [
    total("data-files", "deleted", |file| is(file, Content::Data)),
    total("records", "deleted", |file| rows(file, Content::Data)),
    total("files-size", "removed", ContentFile::content_bytes),
    total("delete-files", "removed", |file| 1 - is(file, Content::Data)),
    total("position-deletes", "removed", |file| rows(file, Content::PositionDeletes)),
    total("equality-deletes", "removed", |file| rows(file, Content::EqualityDeletes)),
    change("dvs", |file| file.is_vector().into()),
    change("position-delete-files", |it| {
        is(it, Content::PositionDeletes) - u64::from(it.is_vector())
    }),
    change("equality-delete-files", |file| is(file, Content::EqualityDeletes)),
];

const fn total(name: &'static str, removed: &'static str, of: fn(&ContentFile) -> u64) -> Counter {
    Counter { name, removed, has_total: true, of }
}

const fn change(name: &'static str, of: fn(&ContentFile) -> u64) -> Counter {
    Counter { name, removed: "removed", has_total: false, of }
}

fn is(file: &ContentFile, content: Content) -> u64 {
    (file.content == content).into()
}

fn rows(file: &ContentFile, content: Content) -> u64 {
    is(file, content) * file.data.row_count
}

/// The summary of the snapshot whose new manifests have these entries.
pub(super) fn of<'a>(
    change: &Change,
    entries: impl Iterator<Item = &'a Entry>,
    parent: Option<&StoredSnapshot>,
) -> Summary {
    let (added, removed): (Vec<_>, Vec<_>) = entries
        .filter(|entry| entry.status != Status::Existing)
        .partition(|entry| entry.status == Status::Added);
    let mut summary = Summary::default();
    let mut put = |key: &str, value: &str| summary.set(key, value);
    let label = if change.operation.only_moves() { "replace" } else { label(&added, &removed) };
    put("operation", label);
    for Counter { name, removed: removed_word, has_total, of } in COUNTERS {
        let sum =
            |entries: &[&Entry]| entries.iter().map(|it| of(&it.file)).fold(0, u64::saturating_add);
        let (plus, minus) = (sum(&added), sum(&removed));
        for (word, count) in [("added", plus), (removed_word, minus)] {
            if count > 0 {
                put(&format!("{word}-{name}"), &count.to_string());
            }
        }
        // A total that the parent does not have, or has wrong, is better left out than guessed.
        let key = format!("total-{name}");
        let before = parent.map_or(Some(0), |parent| parent.counter(&key)).filter(|_| has_total);
        if let Some(total) = before.and_then(|it| it.checked_add(plus)?.checked_sub(minus)) {
            put(&key, &total.to_string());
        }
    }
    let changed = added.iter().chain(&removed).map(|entry| &entry.file.data.partition);
    put("changed-partition-count", &changed.collect::<HashSet<_>>().len().to_string());
    put("engine-name", ENGINE_NAME);
    put("engine-version", env!("CARGO_PKG_VERSION"));
    summary
}

/// `listed` is the length of the snapshot's manifest list.
pub(super) fn count_manifests(regrouping: &Regrouping, listed: usize, summary: &mut Summary) {
    let Regrouping { replaced, added, .. } = regrouping;
    let counts = [("created", *added), ("kept", listed - added), ("replaced", replaced.len())];
    for (word, count) in counts {
        summary.set(&format!("manifests-{word}"), &count.to_string());
    }
}

pub(super) fn tally<'a>(entries: impl Iterator<Item = &'a Entry>) -> DeleteTally {
    let mut tally = DeleteTally::default();
    for entry in entries.filter(|entry| entry.file.content != Content::Data) {
        let (files, bytes) = match entry.status {
            Status::Added => (&mut tally.files_added, &mut tally.bytes_added),
            Status::Deleted => (&mut tally.files_removed, &mut tally.bytes_removed),
            Status::Existing => continue,
        };
        (*files, *bytes) = (*files + 1, bytes.saturating_add(entry.file.content_bytes()));
    }
    tally
}

/// Other engines' conflict checks go by the label, so it says exactly what the snapshot holds.
fn label(added: &[&Entry], removed: &[&Entry]) -> &'static str {
    let data_files = added.iter().filter(|entry| entry.file.content == Content::Data).count();
    match data_files {
        0 if added.len() + removed.len() > 0 => "delete",
        all if all == added.len() && removed.is_empty() => "append",
        _ => "overwrite",
    }
}
