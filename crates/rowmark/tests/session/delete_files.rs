//! Rewriting the deletes that other engines leave: shared position delete files, and equality deletes.

use crate::iceberg_files::{DATA, EQUALITY_DELETES, IcebergFiles, POSITION_DELETES};
use crate::warehouse::{Connection, Warehouse};

const POSITIONS: &str = "rewrite_position_delete_files";
const KEYS: &str = "rewrite_equality_delete_files";

struct Table {
    warehouse: Warehouse,
    sql: Connection,
    files: IcebergFiles,
}

impl Table {
    /// One file of the ids 0 to 3, and one of 4 to 7.
    async fn new(version: u8) -> Self {
        let table = Self::empty(version, "").await;
        for first in [0, 4] {
            let rows = format!("SELECT id, 'a' FROM range({first}, {first} + 4)");
            table.sql.run(&format!("INSERT INTO t {rows}")).await;
        }
        table
    }

    async fn empty(version: u8, clauses: &str) -> Self {
        let warehouse = Warehouse::new();
        let (sql, files) = (warehouse.connect().await, IcebergFiles::of(&warehouse, "t"));
        sql.run(&format!(
            "CREATE TABLE t (id BIGINT, part STRING) USING iceberg {clauses} TBLPROPERTIES
             ('format-version' = '{version}', 'write.delete.mode' = 'merge-on-read')"
        ))
        .await;
        Self { warehouse, sql, files }
    }

    /// Deletes `ids` with one position delete file, which also has the entries `more`.
    async fn delete_shared(&self, ids: &str, more: &[(&str, i64)]) {
        let query = format!("SELECT _file, _pos FROM t WHERE id IN ({ids}) ORDER BY 1, 2");
        let cells = self.sql.try_cells(&query).await.unwrap();
        let rows = cells.iter().map(|row| (row[0].as_str(), row[1].parse().unwrap()));
        self.files.delete_positions(&rows.chain(more.iter().copied()).collect::<Vec<_>>()).await;
    }

    /// The numbers of delete files that were rewritten and added.
    async fn call(&self, procedure: &str, arguments: &str) -> String {
        let before = self.ids().await;
        let call = format!("CALL system.{procedure}(table => 't' {arguments})");
        let counts = self.sql.try_cells(&call).await.unwrap().remove(0);
        assert_eq!(self.ids().await, before, "{call}");
        counts[..2].join(" ")
    }

    async fn ids(&self) -> String {
        self.warehouse.connect().await.rows("SELECT id FROM t").await.join(" ")
    }

    /// The format and the number of entries of each positional delete.
    async fn positions(&self) -> Vec<String> {
        let deletes = self.files.live(POSITION_DELETES).await;
        let tell = |it: &serde_json::Value| {
            format!("{} {}", it["file_format"].as_str().unwrap(), it["record_count"])
        };
        let mut deletes: Vec<_> = deletes.iter().map(tell).collect();
        deletes.sort();
        deletes
    }

    /// Expires every snapshot but the present one, and returns the delete files still stored.
    async fn expire(&self) -> usize {
        self.sql.run("SET rowmark.retention_check = false").await;
        self.sql.run("CALL system.expire_snapshots('t', TIMESTAMP '2100-01-01 00:00:00')").await;
        let is_delete = |file: &&String| {
            file.contains("-deletes.") || file.ends_with(".parquet") && file.contains("foreign-")
        };
        self.warehouse.files().await.iter().filter(is_delete).count()
    }

    async fn keys(&self) -> usize {
        self.files.live(EQUALITY_DELETES).await.len()
    }
}

#[tokio::test]
async fn shared_delete_files_are_combined_without_mixing_positions() {
    let table = Table::new(2).await;
    table.delete_shared("0, 6", &[]).await;
    table.delete_shared("3, 5", &[]).await;
    table.files.delete_equal(&[7]).await;
    assert_eq!(table.ids().await, "1 2 4");

    assert_eq!(table.call(POSITIONS, "").await, "0 0");
    let eager = ", options => map('min-input-files', '2')";
    assert_eq!(table.call(POSITIONS, eager).await, "2 2");
    assert_eq!((table.positions().await, table.keys().await), (vec!["PARQUET 2".into(); 2], 1));
    assert_eq!(table.call(POSITIONS, eager).await, "0 0");
}

#[tokio::test]
async fn many_data_files_come_to_share_one_delete_file() {
    for (granularity, result, files) in [("file", "0 0", 6), ("partition", "6 1", 1)] {
        let table = Table::new(2).await;
        let property = format!("'write.delete.granularity' = '{granularity}'");
        table.sql.run(&format!("ALTER TABLE t SET TBLPROPERTIES ({property})")).await;
        for id in [10, 20, 30, 40] {
            table
                .sql
                .run(&format!("INSERT INTO t (id) VALUES ({id}), ({id} + 1), ({id} + 2)"))
                .await;
        }
        table.sql.run("DELETE FROM t WHERE id IN (0, 5, 10, 21, 32, 40, 42)").await;
        let in_parts = ", options => map('partial-progress.enabled', 'true')";
        assert_eq!(table.call(POSITIONS, in_parts).await, "0 0");
        assert_eq!(
            (table.call(POSITIONS, "").await, table.positions().await.len()),
            (result.into(), files)
        );
        assert_eq!(table.call(POSITIONS, "").await, "0 0");
        assert_eq!(table.ids().await, "1 11 12 2 20 22 3 30 31 4 41 6 7");
        table.sql.run("DELETE FROM t WHERE id IN (1, 11, 12)").await;
        assert_eq!(table.ids().await, "2 20 22 3 30 31 4 41 6 7");
    }
}

#[tokio::test]
async fn compaction_keeps_a_shared_delete_file_for_the_files_that_it_leaves() {
    let table = Table::new(2).await;
    table.delete_shared("0, 6", &[]).await;
    table.delete_shared("3, 5", &[]).await;
    for (condition, left) in [("id < 4", 2), ("id >= 4", 0)] {
        table.sql.run(&format!("REORG TABLE t WHERE {condition} APPLY (PURGE)")).await;
        assert_eq!((table.ids().await, table.positions().await.len()), ("1 2 4 7".into(), left));
    }
}

#[tokio::test]
async fn dangling_entries_and_files_go_whatever_the_thresholds() {
    let table = Table::new(2).await;
    table.delete_shared("1", &[("file:///gone.parquet", 0)]).await;
    table.files.delete_positions(&[("file:///gone.parquet", 1)]).await;
    assert_eq!(table.call(POSITIONS, "").await, "2 1");
    assert_eq!(table.positions().await, ["PARQUET 1"]);
}

#[tokio::test]
async fn after_an_upgrade_every_position_delete_file_becomes_vectors() {
    let table = Table::new(2).await;
    let first = table.sql.rows("SELECT _file FROM t WHERE id = 4").await.remove(0);
    table.delete_shared("0, 4", &[(&first, 1000)]).await;
    table.sql.run("ALTER TABLE t SET TBLPROPERTIES ('format-version' = '3')").await;
    table.sql.run("DELETE FROM t WHERE id = 1").await;
    assert_eq!(table.positions().await, ["PARQUET 3", "PUFFIN 2"]);
    assert_eq!(table.ids().await, "2 3 5 6 7");

    assert_eq!(table.call(POSITIONS, "").await, "1 1");
    assert_eq!(table.positions().await, ["PUFFIN 1", "PUFFIN 2"]);
    assert_eq!(table.call(POSITIONS, "").await, "0 0");
    assert_eq!((table.expire().await, table.ids().await), (2, "2 3 5 6 7".into()));
}

#[tokio::test]
async fn equality_deletes_become_positions_and_spare_newer_rows() {
    for (version, format) in [(2, "PARQUET"), (3, "PUFFIN")] {
        let table = Table::new(version).await;
        table.sql.run("DELETE FROM t WHERE id = 0").await;
        table.files.delete_equal(&[0, 1, 5]).await;
        table.sql.run("INSERT INTO t VALUES (5, 'new')").await;
        table.files.delete_equal(&[99]).await;
        let data = table.files.live(DATA).await;

        assert_eq!(table.call(KEYS, "").await, "2 2");
        assert_eq!(table.ids().await, "2 3 4 5 6 7");
        assert_eq!(table.positions().await, [1, 2].map(|rows| format!("{format} {rows}")));
        assert_eq!((table.keys().await, table.files.live(DATA).await), (0, data));
        assert_eq!(table.call(KEYS, "").await, "0 0");
    }
}

#[tokio::test]
async fn equality_deletes_are_resolved_oldest_first_and_in_parts() {
    let table = Table::new(3).await;
    for id in [0, 1, 4, 5] {
        table.files.delete_equal(&[id]).await;
    }
    assert_eq!(table.call(KEYS, ", options => map('min-input-files', '5')").await, "0 0");
    assert_eq!(table.call(KEYS, ", options => map('max-files-to-rewrite', '1')").await, "1 1");
    assert_eq!((table.positions().await, table.keys().await), (vec!["PUFFIN 1".into()], 3));

    assert_eq!(
        table.call(KEYS, ", options => map('partial-progress.enabled', 'true')").await,
        "3 3"
    );
    assert_eq!((table.positions().await, table.keys().await), (vec!["PUFFIN 2".into(); 2], 0));
    let history = table.sql.rows("DESCRIBE HISTORY t").await;
    assert_eq!(history.iter().filter(|it| it.contains("REWRITE EQUALITY DELETES")).count(), 4);
}

#[tokio::test]
async fn a_global_equality_delete_stays_until_every_partition_is_covered() {
    let table = Table::empty(3, "").await;
    table.sql.run("ALTER TABLE t ADD PARTITION FIELD part").await;
    table.sql.run("INSERT INTO t VALUES (1, 'x'), (2, 'x'), (1, 'y'), (3, 'y')").await;
    table.files.delete_equal(&[1]).await;
    let only_x = ", where => 'part = \"x\"'";
    assert_eq!((table.call(KEYS, only_x).await, table.keys().await), ("0 1".into(), 1));
    assert_eq!(table.call(KEYS, only_x).await, "0 0");
    assert_eq!((table.call(KEYS, "").await, table.keys().await), ("1 1".into(), 0));
    assert_eq!(table.ids().await, "2 3");
}

#[tokio::test]
async fn a_lone_file_is_rewritten_and_its_partition_keeps_no_delete() {
    for version in [2, 3] {
        let table = Table::empty(version, "PARTITIONED BY (part)").await;
        table.sql.run("INSERT INTO t VALUES (9, 'old')").await;
        table.sql.run("INSERT INTO t VALUES (1, 'hot'), (2, 'hot'), (3, 'hot')").await;
        table.sql.run("DELETE FROM t WHERE id = 1").await;
        table.files.delete_equal_in(Some("hot"), &[2]).await;

        let call = "CALL system.rewrite_data_files(table => 't', where => 'part = \"hot\"')";
        let counts = table.sql.try_cells(call).await.unwrap().remove(0);
        assert_eq!([&counts[0], &counts[1], &counts[4]], ["1", "1", "2"]);
        assert_eq!((table.positions().await.len(), table.keys().await), (0, 0));
        assert_eq!((table.expire().await, table.ids().await), (0, "3 9".into()));
    }
}

#[tokio::test]
async fn compacted_rows_report_the_sequence_number_of_their_data() {
    let table = Table::new(2).await;
    table.sql.run("OPTIMIZE t").await;
    table.sql.run("ALTER TABLE t SET TBLPROPERTIES ('format-version' = '3')").await;
    table.sql.run("INSERT INTO t VALUES (8, 'a')").await;
    let numbers = "SELECT _last_updated_sequence_number, count(*) FROM t GROUP BY 1";
    assert_eq!(table.warehouse.connect().await.rows(numbers).await, ["2 8", "4 1"]);
}
