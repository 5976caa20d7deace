//! Each kind of statement, overtaken at its commit by each kind of commit. In most of these pairs
//! Iceberg's Java library or Delta's Spark one fails the loser. Here both succeed, and the rows are
//! those of running the winner first.

use itertools::Itertools;

use self::Work::{Kept, Redone};
use super::{Moment, Race};
use crate::configuration::Configuration;
use crate::warehouse::Connection;

/// Each row's `id` and `n`.
type Rows = Vec<(i64, i64)>;

/// What becomes of the work that the loser has done.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Kept,
    /// The statement may run again.
    Redone,
}

#[derive(Clone, Copy)]
struct Write {
    sql: &'static str,
    copies: bool,
    /// Returns how many rows it changed.
    model: fn(&mut Rows) -> usize,
}

#[derive(Clone, Copy)]
enum Winner {
    Statement(Write),
    EqualityDelete(i64),
}

const DELETE: Write = write("DELETE FROM t WHERE id IN (2, 3)", |rows| delete(rows, &[2, 3]));
const UPDATE: Write = write("UPDATE t SET n = n + 1 WHERE id = 2", |rows| raise(rows, 2));
const MERGE: Write = write(
    "MERGE INTO t USING (SELECT 2L AS id) s ON t.id = s.id
     WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id, 9)",
    |rows| match raise(rows, 2) {
        0 => insert(rows, 2),
        raised => raised,
    },
);
const COMPACT: Write = chore("OPTIMIZE t");
const ZORDER: Write = chore("OPTIMIZE t ZORDER BY (n, id)");
const PURGE: Write = chore("REORG TABLE t APPLY (PURGE)");
const REPACK: Write =
    chore("CALL system.rewrite_position_delete_files('t', options => map('rewrite-all', 'true'))");

const APPEND: Winner = winner("INSERT INTO t VALUES (2, 9)", |rows| insert(rows, 2));
const SAME_FILE: Winner = winner("DELETE FROM t WHERE id IN (3, 4)", |it| delete(it, &[3, 4]));
const SAME_ROW: Winner = winner("DELETE FROM t WHERE id = 2", |rows| delete(rows, &[2]));
const OTHER_FILE: Winner = winner("DELETE FROM t WHERE id = 6", |rows| delete(rows, &[6]));
const WHOLE_FILE: Winner = winner("DELETE FROM t WHERE id < 5", |it| delete(it, &[2, 3, 4]));
const COPYING: Winner =
    Winner::Statement(write("UPDATE t SET n = n + 1 WHERE id = 3", |it| raise(it, 3)).copying());
const NEW_COLUMN: Winner = Winner::Statement(chore("ALTER TABLE t ADD COLUMN note STRING"));
const NEW_SPEC: Winner =
    Winner::Statement(chore("ALTER TABLE t ADD PARTITION FIELD bucket(2, id)"));
const NEW_ORDER: Winner = Winner::Statement(chore("ALTER TABLE t WRITE ORDERED BY id DESC"));
const UPGRADE: Winner =
    Winner::Statement(chore("ALTER TABLE t SET TBLPROPERTIES ('format-version' = '3')"));

const ICEBERG: [Configuration; 2] =
    [Configuration::V2_MERGE_ON_READ, Configuration::V3_MERGE_ON_READ];
const DELTA: [Configuration; 1] = [Configuration::DELTA_MERGE_ON_READ];

/// A test for each cell. The columns are the losers.
macro_rules! matrix {
    ($format:ident on $tables:ident, $columns:tt; $($row:ident $winners:tt $cells:tt)+) => {
        mod $format {
            $(matrix!(@row $row, $tables, $winners, $columns, $cells);)+
        }
    };
    (@row $row:ident, $tables:ident, $winners:tt,
     [$($column:ident: $losers:expr),+], [$($work:ident),+]) => {
        mod $row {
            use super::super::*;
            $(#[tokio::test]
            async fn $column() {
                race_all(&$tables, &$losers, &$winners, $work).await;
            })+
        }
    };
}

matrix! {
    iceberg on ICEBERG, [
        marking_delete: [DELETE],
        marking_update_or_merge: [UPDATE, MERGE],
        copy_on_write: [DELETE.copying(), UPDATE.copying(), MERGE.copying()],
        compaction: [COMPACT, ZORDER],
        delete_file_rewrite: [REPACK]
    ];
    append                 [APPEND]                          [Redone, Redone, Redone, Kept,   Kept]
    delete_in_same_file    [SAME_FILE]                       [Kept,   Kept,   Redone, Kept,   Kept]
    delete_of_same_row     [SAME_ROW]                        [Kept,   Redone, Redone, Kept,   Kept]
    delete_in_other_file   [OTHER_FILE]                      [Kept,   Kept,   Kept,   Kept,   Kept]
    equality_delete        [Winner::EqualityDelete(2)]       [Redone, Redone, Redone, Kept,   Kept]
    compaction             [Winner::Statement(COMPACT)]      [Redone, Redone, Redone, Redone, Redone]
    copy_on_write          [COPYING]                         [Redone, Redone, Redone, Kept,   Redone]
    whole_file_delete      [WHOLE_FILE]                      [Kept,   Redone, Redone, Kept,   Redone]
    delete_file_rewrite    [Winner::Statement(REPACK)]       [Kept,   Kept,   Kept,   Kept,   Kept]
    new_definition         [NEW_COLUMN, NEW_SPEC, NEW_ORDER] [Redone, Redone, Redone, Redone, Redone]
    upgrade                [UPGRADE]                         [Redone, Redone, Redone, Redone, Redone]
}

// Delta has no equality deletes. Serializable is the only isolation level that it accepts, and
// what it allows is allowed at the weaker one too.
matrix! {
    delta on DELTA, [
        marking_delete: [DELETE],
        marking_update_or_merge: [UPDATE, MERGE],
        copy_on_write: [DELETE.copying(), UPDATE.copying(), MERGE.copying()],
        optimize_or_purge: [COMPACT, ZORDER, PURGE]
    ];
    blind_append           [APPEND]                          [Redone, Redone, Redone, Kept]
    delete_in_same_file    [SAME_FILE]                       [Kept,   Kept,   Redone, Kept]
    delete_of_same_row     [SAME_ROW]                        [Kept,   Redone, Redone, Kept]
    delete_in_other_file   [OTHER_FILE]                      [Kept,   Kept,   Kept,   Kept]
    compaction             [Winner::Statement(COMPACT)]      [Redone, Redone, Redone, Redone]
    copy_on_write          [COPYING]                         [Redone, Redone, Redone, Kept]
    new_schema             [NEW_COLUMN]                      [Redone, Redone, Redone, Redone]
}

/// Each loser and each winner meets each kind of table, though not in every combination.
async fn race_all(tables: &[Configuration], losers: &[Write], winners: &[Winner], work: Work) {
    for (shift, on) in tables.iter().enumerate() {
        let race = Race::new(*on).await;
        for turn in 0..losers.len().max(winners.len()) {
            let (loser, winner) =
                (losers[turn % losers.len()], winners[(turn + shift) % winners.len()]);
            // There is nothing to upgrade from version 3.
            if winner.sql().contains("format-version") && on.has_row_lineage() {
                continue;
            }
            race_once(&race, *on, loser, winner, work).await;
        }
    }
}

async fn race_once(race: &Race, on: Configuration, loser: Write, winner: Winner, work: Work) {
    let case = format!("{on}: {}, overtaken by {}", loser.sql, winner.sql());
    race.rival.run("RESET rowmark.write_mode").await;
    race.three_files(&on.using()).await;
    let mut rows: Rows = (1..=12).filter(|id| ![1, 5].contains(id)).map(|id| (id, 0)).collect();
    match winner {
        Winner::Statement(write) => {
            (write.model)(&mut rows);
            write.choose_mode(&race.rival).await;
            race.overtake(Moment::LastFile, write.sql);
        }
        Winner::EqualityDelete(id) => {
            delete(&mut rows, &[id]);
            let files = race.iceberg();
            race.overtake_with(Moment::LastFile, async move { files.delete_equal(&[id]).await });
        }
    }
    loser.choose_mode(&race.ours).await;
    let result = race.ours.records(loser.sql).await;
    assert!(race.waiting.lock().is_empty(), "{case}: there was no race");
    assert!(work == Redone || !race.worked_again(), "{case}: the work was done again");

    let changed = (loser.model)(&mut rows).to_string();
    assert_eq!(result[0].get("num_affected_rows").unwrap_or(&"0".into()), &changed, "{case}");
    let expected = rows.iter().map(|(id, n)| format!("{id} {n}")).sorted().collect_vec();
    assert_eq!(
        race.warehouse.connect().await.rows("SELECT id, n FROM t").await,
        expected,
        "{case}"
    );
    race.assert_tidy(on).await;
}

impl Write {
    const fn copying(self) -> Self {
        Self { copies: true, ..self }
    }

    async fn choose_mode(self, connection: &Connection) {
        let mode = if self.copies { "copy-on-write" } else { "merge-on-read" };
        connection.run(&format!("SET rowmark.write_mode = '{mode}'")).await;
    }
}

impl Winner {
    fn sql(self) -> &'static str {
        match self {
            Self::Statement(write) => write.sql,
            Self::EqualityDelete(_) => "an equality delete",
        }
    }
}

const fn write(sql: &'static str, model: fn(&mut Rows) -> usize) -> Write {
    Write { sql, copies: false, model }
}

const fn chore(sql: &'static str) -> Write {
    write(sql, |_| 0)
}

const fn winner(sql: &'static str, model: fn(&mut Rows) -> usize) -> Winner {
    Winner::Statement(write(sql, model))
}

fn insert(rows: &mut Rows, id: i64) -> usize {
    rows.push((id, 9));
    1
}

fn delete(rows: &mut Rows, ids: &[i64]) -> usize {
    rows.extract_if(.., |(id, _)| ids.contains(id)).count()
}

fn raise(rows: &mut Rows, id: i64) -> usize {
    rows.iter_mut().filter(|row| row.0 == id).map(|row| row.1 += 1).count()
}
