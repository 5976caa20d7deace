//! Replays `table_changes` onto older versions, which has to give the present one.

use itertools::Itertools;

use super::{Run, assert_same_rows};

impl Run<'_> {
    /// From the version before the last two, and from one further back.
    pub async fn replay_changes(&self) {
        let (older, width) = (self.forerunners().await, self.table.columns.len());
        let chosen = [1, self.script.lines.len() % older.len().max(1)];
        for (next, cells) in chosen.into_iter().dedup().filter_map(|index| older.get(index)) {
            let sql = format!("SELECT * FROM table_changes('t', {next})");
            let changes = self.connection.try_cells(&sql).await.expect(&sql);
            let mut rows = cells.iter().map(|row| row[..width].to_vec()).collect_vec();
            for commit in changes.chunk_by(|one, other| one[width + 1] == other[width + 1]) {
                let of_kind = |kind| commit.iter().filter(move |row| row[width] == kind);
                assert_eq!(
                    of_kind("update_preimage").count(),
                    of_kind("update_postimage").count(),
                    "{sql}"
                );
                for old in of_kind("delete").chain(of_kind("update_preimage")) {
                    let place = rows.iter().position(|row| *row == old[..width]);
                    rows.swap_remove(place.unwrap_or_else(|| panic!("{sql}: there is no {old:?}")));
                }
                let new = of_kind("insert").chain(of_kind("update_postimage"));
                rows.extend(new.map(|row| row[..width].to_vec()));
            }
            assert_same_rows(rows, self.table.text_of(&self.table.rows));
        }
    }
}
