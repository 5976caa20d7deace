//! What a statement reads and writes, as the storage sees it and as the statement reports it.

use std::collections::BTreeSet;

use rowmark::WriteReport;

use crate::configuration::Configuration;
use crate::intercept::{Log, Step};
use crate::warehouse::{Connection, Warehouse};

on_every_configuration!(
    a_delete_of_whole_files_touches_only_metadata,
    a_statement_that_changes_no_row_commits_nothing,
    only_files_that_may_match_are_opened,
    only_the_file_with_the_row_is_marked_or_rewritten,
    row_groups_that_cannot_match_are_not_read,
    small_changes_are_gathered_into_one_file_for_each_partition,
);
on_both_formats!(files_are_cut_near_the_target_size);

/// What one statement did, on a connection with nothing cached.
struct Effort {
    report: Option<WriteReport>,
    /// The data files, of those that were live before, that it read.
    opened: usize,
    bytes_read: u64,
    created: Vec<String>,
}

async fn effort(warehouse: &Warehouse, sql: &str) -> Effort {
    let data_files = warehouse.connect().await.rows("SELECT DISTINCT _file FROM t").await;
    let (before, log) = (warehouse.files().await, Log::default());
    let output = warehouse.connect_through(log.storage()).await.run(sql).await;
    let report = output.report().cloned();
    output.collect().await.unwrap();

    let (mut opened, mut bytes_read) = (BTreeSet::new(), 0);
    for (step, file) in log.take().into_iter().filter(|(_, file)| data_files.contains(file)) {
        if let Step::Read(bytes) = step {
            bytes_read += bytes.unwrap_or_else(|| size(&file));
            opened.insert(file);
        }
    }
    let created = warehouse.files().await.difference(&before).cloned().collect();
    Effort { report, opened: opened.len(), bytes_read, created }
}

fn size(location: &str) -> u64 {
    rowmark_table::local_path(location).unwrap().metadata().unwrap().len()
}

/// Data files added, removed and marked.
fn file_counts(report: &WriteReport) -> [u64; 3] {
    [report.data_files_added, report.data_files_removed, report.data_files_marked]
}

fn upsert(keys: &str) -> String {
    format!(
        "MERGE INTO t USING (SELECT * FROM VALUES {keys} AS v(id)) s ON t.id = s.id
         WHEN MATCHED THEN UPDATE SET balance = 0"
    )
}

async fn a_delete_of_whole_files_touches_only_metadata(on: Configuration) {
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    db.run("DELETE FROM t WHERE id = 1").await;
    for (sql, rows) in [
        ("DELETE FROM t WHERE branch = 'a'", 3),
        ("DELETE FROM t WHERE id BETWEEN 4 AND 7", 4),
        ("TRUNCATE TABLE t", 4),
    ] {
        let Effort { report, opened, created, .. } = effort(&warehouse, sql).await;
        let report = report.unwrap();
        assert_eq!(
            (report.rows_deleted, file_counts(&report), opened),
            (rows, [0, 1, 0], 0),
            "{sql}"
        );
        let is_metadata = |file: &String| file.ends_with(".avro") || file.ends_with(".json");
        assert!(created.iter().all(is_metadata), "{sql} wrote {created:?}");
    }
}

async fn a_statement_that_changes_no_row_commits_nothing(on: Configuration) {
    let (warehouse, _) = Warehouse::with_accounts(on).await;
    for sql in [
        "DELETE FROM t WHERE false",
        "DELETE FROM t WHERE id * 2 = 5",
        "UPDATE t SET balance = 0 WHERE id * 2 = 5",
        &upsert("(99)"),
        "INSERT INTO t SELECT * FROM t WHERE id < 0",
        "EXPLAIN DELETE FROM t",
        "EXPLAIN UPDATE t SET balance = 0",
        &format!("EXPLAIN {}", upsert("(1)")),
        "EXPLAIN INSERT OVERWRITE t VALUES (1, 'a', 1)",
    ] {
        assert_eq!(effort(&warehouse, sql).await.created, [""; 0], "{sql}");
    }
}

async fn only_files_that_may_match_are_opened(on: Configuration) {
    let everyone = "MERGE INTO t USING (SELECT * FROM range(20)) s ON t.id = s.id";
    for (sql, files) in [
        ("DELETE FROM t WHERE id = 5", 1),
        ("DELETE FROM t WHERE id IN (1, 10)", 2),
        ("UPDATE t SET balance = 0 WHERE branch IN ('b', 'x') AND id % 2 = 0", 1),
        ("UPDATE t SET balance = 0 WHERE balance IS NULL", 0),
        // The keys lie on both sides of the second file, so their range would not rule it out.
        (&upsert("(1), (10)"), 2),
        (&format!("{everyone} AND t.branch = 'c' WHEN MATCHED THEN UPDATE SET balance = 0"), 1),
        (
            "MERGE INTO t USING (SELECT * FROM range(0)) s ON t.id = s.id WHEN MATCHED THEN DELETE",
            0,
        ),
        (
            "MERGE INTO t USING (SELECT 9 AS id) s ON t.id = s.id
             WHEN NOT MATCHED BY SOURCE AND t.branch = 'c' THEN DELETE",
            1,
        ),
    ] {
        let (warehouse, _) = Warehouse::with_accounts(on).await;
        let Effort { report, opened, .. } = effort(&warehouse, sql).await;
        let report = report.unwrap();
        assert_eq!(opened as u64, files, "{sql}");
        assert_eq!((report.files_read, report.files_skipped), (files, 3 - files), "{sql}");
    }
}

async fn only_the_file_with_the_row_is_marked_or_rewritten(on: Configuration) {
    // No statistic tells which file holds these rows.
    for (sql, new_versions) in [
        ("DELETE FROM t WHERE id * 2 = 2", 0),
        ("UPDATE t SET balance = 0 WHERE id * 2 = 2", 1),
        ("MERGE INTO t USING (SELECT 2 AS n) s ON t.id * 2 = s.n WHEN MATCHED THEN DELETE", 0),
    ] {
        let (warehouse, _) = Warehouse::with_accounts(on).await;
        let Effort { report, created, .. } = effort(&warehouse, sql).await;
        let report = report.unwrap();
        let expected = if on.marks_rows() { [new_versions, 0, 1] } else { [1, 1, 0] };
        assert_eq!(file_counts(&report), expected, "{sql}");
        assert_eq!(
            report.bytes_written,
            created.iter().map(|file| size(file)).sum::<u64>(),
            "{sql}"
        );
    }
}

async fn row_groups_that_cannot_match_are_not_read(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!(
        "CREATE TABLE t {} AS
         SELECT id, md5(CAST(id AS STRING)) AS token, 100L AS balance FROM range(60000) ORDER BY id",
        on.using_with("'write.parquet.row-group-size-bytes' = '50000'")
    ))
    .await;
    let whole = effort(&warehouse, "SELECT max(token) FROM t").await.bytes_read;

    let mut statements = vec![
        "SELECT * FROM t WHERE id = 31000".to_owned(),
        // The condition's own column is read throughout, the wide one only where it holds.
        "SELECT token FROM t WHERE id * 2 = 62000".to_owned(),
    ];
    if on.marks_rows() {
        statements.extend(["UPDATE t SET balance = 0 WHERE id = 7".into(), upsert("(9), (59000)")]);
    }
    for sql in statements {
        let read = effort(&warehouse, &sql).await.bytes_read;
        assert!(read < whole / 2, "{sql} read {read} bytes, and a full scan {whole}");
    }
}

async fn small_changes_are_gathered_into_one_file_for_each_partition(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    for _ in 0..2 {
        assert_eq!(db.report("INSERT INTO t SELECT * FROM t").await.data_files_added, 3);
    }
    let report = db.report("UPDATE t SET balance = 0 WHERE id % 2 = 0").await;
    assert_eq!(report.rows_updated, 24);
    let expected = if on.marks_rows() { [3, 0, 9] } else { [3, 9, 0] };
    assert_eq!(file_counts(&report), expected);
}

#[tokio::test]
async fn each_operation_follows_its_own_write_mode() {
    let (_warehouse, db) = Warehouse::with_accounts(Configuration::V3_COPY_ON_WRITE).await;
    let marks = async |db: &Connection, sql: &str| db.report(sql).await.data_files_marked > 0;
    for (id, operation) in [(0, "delete"), (4, "update"), (8, "merge")] {
        let property = format!("'write.{operation}.mode'");
        db.run(&format!("ALTER TABLE t SET TBLPROPERTIES ({property} = 'merge-on-read')")).await;
        let marked = [
            marks(&db, &format!("DELETE FROM t WHERE id = {id}")).await,
            marks(&db, &format!("UPDATE t SET balance = 0 WHERE id = {id} + 1")).await,
            marks(&db, &upsert(&format!("({id} + 2)"))).await,
        ];
        assert_eq!(marked, ["delete", "update", "merge"].map(|other| other == operation));
        // Without the property, Spark's default holds, and that is copy-on-write.
        db.run(&format!("ALTER TABLE t UNSET TBLPROPERTIES ({property})")).await;
    }
}

async fn files_are_cut_near_the_target_size(on: Configuration) {
    const TARGET: u64 = 100_000;
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!(
        "CREATE TABLE t {} AS SELECT md5(CAST(id AS STRING)) AS token FROM range(50000)",
        on.using_with(&format!("'write.target-file-size-bytes' = '{TARGET}'"))
    ))
    .await;
    let files = db.rows("SELECT DISTINCT _file FROM t").await;
    let sizes: Vec<_> = files.iter().map(|file| size(file)).collect();
    let mean = sizes.iter().sum::<u64>() / sizes.len() as u64;
    assert!(mean > TARGET / 3 && sizes.iter().all(|size| *size < TARGET * 2), "{sizes:?}");
}
