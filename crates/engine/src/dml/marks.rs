//! Collecting the addresses of the rows that a statement acts on.

use std::collections::BTreeMap;

use rowmark_table::{Error, Result, RowSet};

/// Positions by file number.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Touched {
    files: BTreeMap<i32, FileRows>,
    has_repeat: bool,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct FileRows {
    dead: RowSet,
    /// Matched by a `MERGE`, but left as they are.
    kept: RowSet,
}

impl Touched {
    /// Notes rows, given as their file, their position and whether they die.
    pub(super) fn add(&mut self, rows: impl Iterator<Item = (i32, i64, bool)>) {
        let mut rows = rows.peekable();
        while let Some(&(number, ..)) = rows.peek() {
            let file = self.files.entry(number).or_default();
            while let Some((_, position, dies)) = rows.next_if(|(next, ..)| *next == number) {
                let set = if dies { &mut file.dead } else { &mut file.kept };
                self.has_repeat |= !set.insert(position as u64);
            }
        }
    }

    pub(super) fn unite(&mut self, other: Self) {
        self.has_repeat |= other.has_repeat;
        for (number, theirs) in other.files {
            let ours = self.files.entry(number).or_default();
            self.has_repeat |=
                !ours.dead.is_disjoint(&theirs.dead) || !ours.kept.is_disjoint(&theirs.kept);
            ours.dead.unite(&theirs.dead);
            ours.kept.unite(&theirs.kept);
        }
    }

    /// Fails if a repeat has been seen. One among dead and kept rows shows only in `into_dead`.
    pub(super) fn check(&self, allows_repeats: bool) -> Result<()> {
        if allows_repeats || !self.has_repeat {
            return Ok(());
        }
        Err(Error::invalid("a row of the target matches more than one row of the source, so the result is ambiguous")
            .with_hint("remove the duplicates from the source, or make the ON condition stricter"))
    }

    /// The rows that die, for each file that has any.
    pub(super) fn into_dead(mut self, allows_repeats: bool) -> Result<Vec<(i32, RowSet)>> {
        self.has_repeat |= self.files.values().any(|file| !file.dead.is_disjoint(&file.kept));
        self.check(allows_repeats)?;
        let dead = self.files.into_iter().map(|(number, file)| (number, file.dead));
        Ok(dead.filter(|(_, rows)| !rows.is_empty()).collect())
    }
}
