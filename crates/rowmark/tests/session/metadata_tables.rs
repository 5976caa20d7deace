//! Metadata tables, where it takes more than SQL: other writers, and what the storage sees.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, StructArray};
use parking_lot::Mutex;
use parquet::arrow::ArrowWriter;
use rowmark::ErrorKind;

use crate::configuration::Configuration;
use crate::iceberg_files::IcebergFiles;
use crate::intercept::{Log, Step, intercept};
use crate::warehouse::Warehouse;

const MARKING: [Configuration; 2] =
    [Configuration::V2_MERGE_ON_READ, Configuration::V3_MERGE_ON_READ];

#[tokio::test]
async fn a_row_that_several_deletes_kill_counts_once() {
    for on in MARKING {
        let (warehouse, ours) = Warehouse::with_accounts(on).await;
        ours.run("DELETE FROM t WHERE id IN (0, 1, 9)").await;
        let theirs = IcebergFiles::of(&warehouse, "t");
        theirs.delete_equal_in(Some("a"), &[1, 2, 99]).await;
        theirs.delete_equal_in(Some("a"), &[2]).await;
        ours.run("INSERT INTO t VALUES (2, 'a', 0)").await;

        let counts = "SELECT partition.branch, record_count, position_delete_record_count,
                             equality_delete_record_count, visible_record_count FROM t.partitions";
        assert_eq!(ours.rows(counts).await, ["a 5 2 4 2", "b 4 0 0 4", "c 4 1 0 3"], "{on}");
        assert_eq!(
            ours.rows("SELECT file_path, visible_record_count FROM t.data_files").await,
            ours.rows("SELECT _file, count(*) FROM t GROUP BY _file").await,
        );
        let keys = "SELECT record_count, equality_ids FROM t.delete_files WHERE content = 2";
        assert_eq!(ours.rows(keys).await, ["1 [1]", "3 [1]"]);
    }
}

#[tokio::test]
async fn another_writers_positions_are_listed_as_stored_but_kill_each_row_once() {
    let warehouse = Warehouse::new();
    let ours = warehouse.connect().await;
    let using = Configuration::V2_MERGE_ON_READ.using();
    ours.run(&format!("CREATE TABLE t {using} AS SELECT id + 10 AS id FROM range(5)")).await;
    let [data] = ours.rows("SELECT file_path FROM t.files").await.try_into().unwrap();
    let theirs = IcebergFiles::of(&warehouse, "t");
    theirs.delete_positions(&[(&data, 1), (&data, 3), (&data, 3), ("gone.parquet", 0)]).await;
    let with_row = |file: &Path| {
        let long = |value: i64| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
        let path: ArrayRef = Arc::new(StringArray::from(vec![data.as_str()]));
        let row: ArrayRef = Arc::new(StructArray::try_from(vec![("id", long(11))]).unwrap());
        let columns = [("file_path", path), ("pos", long(1)), ("row", row)];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let writer = ArrowWriter::try_new(File::create(file).unwrap(), batch.schema(), None);
        let mut writer = writer.unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    };
    theirs.commit_deletes(None, Vec::new(), 1, with_row).await;

    assert_eq!(
        ours.rows("SELECT pos, d.row.id FROM t.position_deletes d").await,
        ["0 NULL", "1 11", "1 NULL", "3 NULL", "3 NULL"]
    );
    let counts = "SELECT position_delete_record_count, visible_record_count FROM t.partitions";
    assert_eq!(ours.rows(counts).await, ["5 3"]);
}

#[tokio::test]
async fn only_the_files_that_the_selected_columns_need_are_read() {
    for on in MARKING {
        let (warehouse, ours) = Warehouse::with_accounts(on).await;
        ours.run("DELETE FROM t WHERE id = 1").await;
        let log = Log::default();
        let opened = async |sql: &str, folder: &str| {
            warehouse.connect_through(log.storage()).await.rows(sql).await;
            let mut steps = log.take().into_iter();
            steps.any(|(_, file)| file.contains(folder))
        };
        for sql in [
            "SELECT record_count, readable_metrics FROM t.files",
            "SELECT position_delete_record_count FROM t.partitions",
            "SELECT delete_file_path, count(*) FROM t.position_deletes GROUP BY 1",
        ] {
            assert!(!opened(sql, "/t/data/").await, "{sql} on {on}");
        }
        for sql in
            ["SELECT * FROM t.snapshots", "DESCRIBE t.files", "EXPLAIN SELECT * FROM t.files"]
        {
            assert!(!opened(sql, ".avro").await, "{sql} on {on}");
        }
        assert!(opened("SELECT pos FROM t.position_deletes", "/t/data/").await);
        // A vector's size is in its manifest.
        let visible = opened("SELECT visible_record_count FROM t.files", "/t/data/").await;
        assert_eq!(visible, on == Configuration::V2_MERGE_ON_READ);
    }
}

#[tokio::test]
async fn positions_come_in_batches() {
    for using in MARKING.map(Configuration::using).into_iter().chain(["USING delta".into()]) {
        let warehouse = Warehouse::new();
        let ours = warehouse.connect().await;
        ours.run(&format!("CREATE TABLE t {using} AS SELECT * FROM range(40000)")).await;
        ours.run("DELETE FROM t WHERE id % 2 = 1").await;

        let batches = ours.run("SELECT * FROM t.position_deletes").await.collect().await.unwrap();
        assert!(batches.len() > 1, "{using}");
        let totals = "SELECT count(DISTINCT file_path, pos), sum(pos % 2) FROM t.position_deletes";
        assert_eq!(ours.rows(totals).await, ["20000 20000"], "{using}");
        assert_eq!(ours.rows("SELECT count(*) FROM t.position_deletes").await, ["20000"]);
        assert_eq!(ours.rows("SELECT pos FROM t.position_deletes LIMIT 1").await, ["1"]);
    }
}

#[tokio::test]
async fn a_write_that_read_its_own_metadata_runs_again_after_any_commit() {
    let (warehouse, rival) = Warehouse::with_accounts(Configuration::V3_MERGE_ON_READ).await;
    let rival = Arc::new(Mutex::new(Some(rival)));
    let storage = intercept(move |step, _| {
        let due = rival.lock().take_if(|_| step == Step::Create);
        async move {
            if let Some(rival) = due {
                rival.run("INSERT INTO t VALUES (20, 'z', 0)").await;
            }
            Ok(())
        }
    });
    let ours = warehouse.connect_through(storage).await;
    ours.run("UPDATE t SET balance = (SELECT count(*) FROM t.snapshots) WHERE id = 1").await;
    assert_eq!(ours.rows("SELECT balance FROM t WHERE id = 1").await, ["2"]);
}

#[tokio::test]
async fn a_delta_table_has_versions_for_snapshots_and_vectors_for_delete_files() {
    let warehouse = Warehouse::new();
    let ours = warehouse.connect().await;
    let t = format!("delta.`{}/default/t`", warehouse.path().display());
    ours.run(
        "CREATE TABLE t USING delta PARTITIONED BY (part) AS SELECT id, id DIV 4 AS part FROM range(8)",
    )
    .await;
    ours.run("DELETE FROM t WHERE id IN (5, 7)").await;

    let past =
        format!("SELECT snapshot_id, parent_id, summary['numDeletedRows'] FROM {t}.snapshots");
    assert_eq!(ours.rows(&past).await, ["0 NULL NULL", "1 0 2"]);
    let files = "SELECT content, file_format, partition.part, record_count, visible_record_count,
                        readable_metrics.id.lower_bound, lower_bounds FROM t.files";
    assert_eq!(
        ours.rows(files).await,
        [
            "0 PARQUET 0 4 4 0 NULL",
            "0 PARQUET 1 4 2 4 NULL",
            "1 DELETION_VECTOR 1 2 NULL NULL NULL"
        ]
    );
    let deleted =
        "SELECT id FROM t.position_deletes d JOIN (SELECT id, _file, _pos FROM t VERSION AS OF 0)
                   ON d.file_path = _file AND d.pos = _pos";
    assert_eq!(ours.rows(deleted).await, ["5", "7"]);
    let partitions = "SELECT partition.part, last_updated_snapshot_id, visible_record_count";
    assert_eq!(ours.rows(&format!("{partitions} FROM {t}.partitions")).await, ["0 0 4", "1 1 2"]);
    let before = format!("{partitions} FROM t.partitions VERSION AS OF 0");
    assert_eq!(ours.rows(&before).await, ["0 0 4", "1 0 4"]);

    for name in
        "refs manifests all_manifests entries all_entries all_files all_data_files all_delete_files"
            .split(' ')
    {
        let error = ours.error(&format!("SELECT * FROM t.{name}")).await;
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(&format!("has no metadata table `{name}`")), "{error}");
    }
}
