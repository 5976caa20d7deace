//! What row ids and sequence numbers must do, whichever the table chooses.

use std::collections::{BTreeMap, HashSet};

use super::model::Table;

/// What the model knows of a row's lineage since the table was last read.
#[derive(Clone, Copy)]
pub enum Lineage {
    New,
    Updated { id: i64 },
    Unchanged { id: i64, sequence: i64 },
}

#[derive(Default)]
pub struct Lineages {
    ids_ever_used: HashSet<i64>,
    last_sequence: i64,
}

impl Lineage {
    pub fn updated(self) -> Self {
        match self {
            Self::New => Self::New,
            Self::Updated { id } | Self::Unchanged { id, .. } => Self::Updated { id },
        }
    }
}

impl Lineages {
    /// Each of `found` is a row's values, then its id and sequence number. The model learns those.
    pub fn check(&mut self, table: &mut Table, found: Vec<Vec<String>>) {
        let mut by_id = BTreeMap::new();
        for mut values in found {
            let mut number = || values.pop().unwrap().parse::<i64>().expect("lineage is not NULL");
            let (sequence, id) = (number(), number());
            assert!(by_id.insert(id, (values, sequence)).is_none(), "two rows have the id {id}");
        }

        let before = self.last_sequence;
        for row in &mut table.rows {
            let text = row.text();
            let id = match row.lineage {
                Lineage::Updated { id } | Lineage::Unchanged { id, .. } => id,
                Lineage::New => {
                    let mut unused =
                        by_id.iter().filter(|(id, _)| !self.ids_ever_used.contains(id));
                    let same = unused.find(|(_, (values, _))| *values == text);
                    *same.unwrap_or_else(|| panic!("the new row {text:?} has no new id")).0
                }
            };
            let (values, sequence) =
                by_id.remove(&id).unwrap_or_else(|| panic!("{text:?} lost its id {id}"));
            assert_eq!(values, text, "the id {id} went to another row");
            match row.lineage {
                Lineage::Unchanged { sequence: old, .. } => assert_eq!(sequence, old, "{text:?}"),
                _ => assert!(sequence > before, "{text:?} changed, but has sequence {sequence}"),
            }
            row.lineage = Lineage::Unchanged { id, sequence };
            self.ids_ever_used.insert(id);
            self.last_sequence = self.last_sequence.max(sequence);
        }
    }
}
