//! Which column chunks a rewrite copies, and which it encodes again.
//!
//! Each table changes its codec once it is loaded, so a chunk that still has the old one was copied.

use std::fs::{self, File};
use std::path::Path;

use parquet::basic::Compression;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter};
use rowmark_table::local_path;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse};

on_both_formats!(
    a_purge_encodes_only_the_row_groups_with_dead_rows,
    a_column_that_is_stored_differently_now_is_encoded_again,
    a_purge_takes_a_dropped_column_out_of_the_files,
    merged_files_keep_their_large_row_groups,
    a_spliced_file_has_true_statistics,
    bloom_filters_are_carried_over_or_made,
    a_sort_beyond_its_memory_spills,
    a_z_order_lets_either_column_prune,
);
on_every_configuration!(splicing_changes_no_result, an_update_encodes_only_what_it_assigns);

const ROWS: usize = 2000;
const SMALL_GROUPS: &str = "'write.parquet.row-group-size-bytes' = '40000'";
const COLUMNS: &str = "id, CAST(id % 7 AS INT) AS kind, concat('name ', id) AS name,
    CAST(id / 4 AS DECIMAL(20, 2)) AS price, named_struct('n', id, 'tags', array('a', 'b')) AS more,
    map('k', id) AS lookup, date_add(DATE '2020-01-01', CAST(id AS INT)) AS day";

struct Subject {
    warehouse: Warehouse,
    sql: Connection,
}

impl Subject {
    async fn new(configuration: Configuration, columns: &str) -> Self {
        let warehouse = Warehouse::new();
        let subject = Self { sql: warehouse.connect().await, warehouse };
        subject.create("t", configuration, columns).await;
        subject
    }

    async fn create(&self, table: &str, configuration: Configuration, columns: &str) {
        let (format, properties) = (configuration.provider(), configuration.alterable());
        let create = format!(
            "CREATE TABLE {table} USING {format} TBLPROPERTIES ({properties}, {SMALL_GROUPS})"
        );
        self.sql.run(&format!("{create} AS SELECT {columns} FROM range({ROWS})")).await;
        let key = match configuration.is_delta() {
            true => "delta.parquet.compression.codec",
            false => "write.parquet.compression-codec",
        };
        self.sql.run(&format!("ALTER TABLE {table} SET TBLPROPERTIES ('{key}' = 'snappy')")).await;
    }

    /// That of the table's only data file.
    async fn footer(&self) -> ParquetMetaData {
        let files = self.sql.rows("SELECT DISTINCT _file FROM t").await;
        assert_eq!(files.len(), 1, "{files:?}");
        let file = File::open(local_path(&files[0]).unwrap()).unwrap();
        ParquetMetaDataReader::new().parse_and_finish(&file).unwrap()
    }

    /// For each row group, the indices of the table's columns that were encoded again.
    async fn encoded(&self) -> Vec<Vec<usize>> {
        let (footer, columns) =
            (self.footer().await, self.sql.rows("SHOW COLUMNS IN t").await.len());
        let schema = footer.file_metadata().schema_descr();
        let groups = footer.row_groups().iter().map(|group| {
            let chunks = group.columns().iter().enumerate();
            let new = chunks.filter(|(_, chunk)| chunk.compression() == Compression::SNAPPY);
            let mut roots: Vec<_> = new.map(|(leaf, _)| schema.get_column_root_idx(leaf)).collect();
            roots.dedup();
            roots.retain(|root| *root < columns);
            roots
        });
        let groups: Vec<_> = groups.collect();
        assert!(groups.len() > 4, "the table has only {} row groups", groups.len());
        groups
    }

    /// Checks that `first` was encoded in the first row group, and `others` in the rest. The last
    /// group may be too small to keep.
    async fn assert_encoded(&self, first: &[usize], others: &[usize]) {
        let groups = self.encoded().await;
        assert_eq!(groups[0], first, "{groups:?}");
        assert!(groups[1..groups.len() - 1].iter().all(|group| group == others), "{groups:?}");
    }
}

const EVERY_COLUMN: &[usize] = &[0, 1, 2, 3, 4, 5, 6];

async fn a_purge_encodes_only_the_row_groups_with_dead_rows(configuration: Configuration) {
    let subject = Subject::new(configuration, COLUMNS).await;
    subject.sql.run("DELETE FROM t WHERE id = 3").await;
    let before = subject.sql.rows("SELECT * FROM t").await;

    subject.sql.run("REORG TABLE t APPLY (PURGE)").await;
    subject.assert_encoded(EVERY_COLUMN, &[]).await;
    assert_eq!(subject.footer().await.file_metadata().num_rows() as usize, ROWS - 1);
    assert_eq!(subject.sql.rows("SELECT * FROM t").await, before);

    subject.sql.run("SET rowmark.splice = false").await;
    subject.sql.run("DELETE FROM t WHERE id = 4").await;
    subject.sql.run("REORG TABLE t APPLY (PURGE)").await;
    subject.assert_encoded(EVERY_COLUMN, EVERY_COLUMN).await;
}

async fn an_update_encodes_only_what_it_assigns(configuration: Configuration) {
    let subject = Subject::new(configuration, COLUMNS).await;
    subject.sql.run("SET rowmark.write_mode = 'copy-on-write'").await;
    let update = "UPDATE t SET name = concat(name, kind), more.n = -1 WHERE id IN (8, 9)";
    assert_eq!(subject.sql.report(update).await.rows_updated, 2);

    subject.assert_encoded(&[2, 4], &[]).await;
    let rows = "SELECT _pos, name, more.n, more.tags FROM t WHERE id IN (7, 8, 9)";
    let expected = ["7 name 7 7 [a, b]", "8 name 81 -1 [a, b]", "9 name 92 -1 [a, b]"];
    assert_eq!(subject.sql.rows(rows).await, expected);
    assert_eq!(subject.sql.metrics("t").await["numCopiedRows"] as usize, ROWS - 2);
    if configuration.has_row_lineage() {
        let changed = "SELECT id FROM t WHERE _last_updated_sequence_number > 1 OR _row_id <> id";
        assert_eq!(subject.sql.rows(changed).await, ["8", "9"]);
    }
}

async fn a_column_that_is_stored_differently_now_is_encoded_again(configuration: Configuration) {
    let subject = Subject::new(configuration, COLUMNS).await;
    subject.sql.run("ALTER TABLE t ALTER COLUMN kind TYPE BIGINT").await;
    subject.sql.run("ALTER TABLE t ADD COLUMNS (more.note STRING, added INT)").await;
    subject.sql.run("DELETE FROM t WHERE id = 3").await;
    let before = subject.sql.rows("SELECT * FROM t").await;

    subject.sql.run("REORG TABLE t APPLY (PURGE)").await;
    subject.assert_encoded(&[0, 1, 2, 3, 4, 5, 6, 7], &[1, 4, 7]).await;
    assert_eq!(subject.sql.rows("SELECT * FROM t").await, before);
}

async fn a_purge_takes_a_dropped_column_out_of_the_files(configuration: Configuration) {
    let subject = Subject::new(configuration, COLUMNS).await;
    let leaves = async || {
        let footer = subject.footer().await;
        let columns = footer.file_metadata().schema_descr().columns().iter();
        columns.filter(|column| !column.name().starts_with('_')).count()
    };
    assert_eq!(leaves().await, 9);
    for (column, left) in [("name", 8), ("more.tags", 7)] {
        subject.sql.run(&format!("ALTER TABLE t DROP COLUMN {column}")).await;
        subject.sql.run("REORG TABLE t APPLY (PURGE)").await;
        assert_eq!(leaves().await, left);
    }
    let history = subject.sql.rows("DESCRIBE HISTORY t").await;
    subject.sql.run("REORG TABLE t APPLY (PURGE)").await;
    assert_eq!(subject.sql.rows("DESCRIBE HISTORY t").await, history, "nothing was left to do");
}

async fn merged_files_keep_their_large_row_groups(configuration: Configuration) {
    let subject = Subject::new(configuration, COLUMNS).await;
    let groups = subject.footer().await.num_row_groups();
    for id in 0..3 {
        subject.sql.run(&format!("INSERT INTO t SELECT * FROM t WHERE id = {id}")).await;
    }
    let before = subject.sql.rows("SELECT * FROM t").await;

    subject.sql.run("OPTIMIZE t").await;
    subject.assert_encoded(&[], &[]).await;
    assert!(subject.footer().await.num_row_groups() <= groups + 1, "the three rows share a group");
    assert_eq!(subject.sql.rows("SELECT * FROM t").await, before);
}

async fn a_spliced_file_has_true_statistics(configuration: Configuration) {
    let columns =
        format!("{COLUMNS}, IF(id = 1000, CAST('NaN' AS DOUBLE), id) AS x, nullif(id, 900) AS y");
    let subject = Subject::new(configuration, &columns).await;
    subject.sql.run("DELETE FROM t WHERE id = 0").await;
    subject.sql.run("REORG TABLE t APPLY (PURGE)").await;
    subject.assert_encoded(&[0, 1, 2, 3, 4, 5, 6, 7, 8], &[7]).await;

    for (condition, id) in [("x > 1e9", "1000"), ("y IS NULL", "900"), ("name = 'name 999'", "999")]
    {
        assert_eq!(subject.sql.rows(&format!("SELECT id FROM t WHERE {condition}")).await, [id]);
    }
    let report = subject.sql.report("DELETE FROM t WHERE id < 1").await;
    assert_eq!((report.files_read, report.files_skipped), (0, 1), "the least id is 1 now");
}

#[tokio::test]
async fn a_float_chunk_without_bounds_does_not_narrow_those_of_its_new_file() {
    let subject = Subject::new(
        Configuration::V3_MERGE_ON_READ,
        "id, double(id) AS x, md5(string(id)) AS hash",
    )
    .await;
    let [path] = &subject.sql.rows("SELECT DISTINCT _file FROM t").await[..] else { panic!() };
    strip_statistics(&local_path(path).unwrap(), &subject.footer().await);

    let sql = subject.warehouse.connect().await;
    sql.run("INSERT INTO t VALUES (-1, -1.0, '')").await;
    sql.run("OPTIMIZE t").await;
    assert_eq!(
        sql.rows("SELECT count(DISTINCT _file), count(*) FROM t WHERE x >= -1").await,
        ["1 2001"]
    );
    assert_eq!(sql.rows("SELECT count(*) FROM t WHERE x >= 500").await, ["1500"]);
}

/// As by a writer that records none. The file keeps its size, which the table knows.
fn strip_statistics(path: &Path, footer: &ParquetMetaData) {
    let mut bare = footer.clone().into_builder();
    for mut group in bare.take_row_groups() {
        for chunk in group.columns_mut() {
            *chunk = chunk.clone().into_builder().clear_statistics().build().unwrap();
        }
        bare = bare.add_row_group(group);
    }
    let mut tail = Vec::new();
    ParquetMetaDataWriter::new(&mut tail, &bare.build()).finish().unwrap();
    let mut bytes = fs::read(path).unwrap();
    let start = bytes.len() - tail.len();
    bytes[start..].copy_from_slice(&tail);
    fs::write(path, bytes).unwrap();
}

async fn bloom_filters_are_carried_over_or_made(configuration: Configuration) {
    let subject = Subject::new(configuration, COLUMNS).await;
    let wanted = "'write.parquet.bloom-filter-enabled.column.name' = 'true'";
    subject.sql.run(&format!("ALTER TABLE t SET TBLPROPERTIES ({wanted})")).await;
    for id in [3, 4] {
        subject.sql.run(&format!("DELETE FROM t WHERE id = {id}")).await;
        subject.sql.run("REORG TABLE t APPLY (PURGE)").await;
        subject.assert_encoded(EVERY_COLUMN, &[2]).await;
        let footer = subject.footer().await;
        assert!(footer.row_groups().iter().all(|it| it.column(2).bloom_filter_offset().is_some()));
    }
}

async fn splicing_changes_no_result(configuration: Configuration) {
    let subject = Subject::new(configuration, COLUMNS).await;
    subject.create("plain", configuration, COLUMNS).await;
    let lineage = if configuration.has_row_lineage() { ", _row_id" } else { "" };
    for (mode, statement) in [
        ("table", "DELETE FROM {t} WHERE id IN (5, 700)"),
        (
            "copy-on-write",
            "UPDATE {t} SET price = price * 2, lookup = map('z', kind) WHERE id % 300 = 1",
        ),
        ("table", "UPDATE {t} SET kind = NULL WHERE id = 1500"),
        (
            "copy-on-write",
            "UPDATE {t} SET day = NULL, id = -id WHERE id IN (SELECT id * 500 FROM range(4))",
        ),
        ("copy-on-write", "UPDATE {t} SET kind = (SELECT max(id) FROM range(9)) WHERE id = 44"),
        ("copy-on-write", "DELETE FROM {t} WHERE id BETWEEN 800 AND 1300"),
        ("table", "REORG TABLE {t} APPLY (PURGE)"),
        ("table", "OPTIMIZE {t}"),
    ] {
        subject.sql.run(&format!("SET rowmark.write_mode = '{mode}'")).await;
        let mut results = Vec::new();
        for (table, splices) in [("t", true), ("plain", false)] {
            subject.sql.run(&format!("SET rowmark.splice = {splices}")).await;
            subject.sql.run(&statement.replace("{t}", table)).await;
            results.push(subject.sql.rows(&format!("SELECT *{lineage} FROM {table}")).await);
        }
        assert_eq!(results[0], results[1], "after {statement}");
    }
}

#[tokio::test]
async fn an_update_in_place_recomputes_generated_columns_and_checks_constraints() {
    let warehouse = Warehouse::new();
    let sql = warehouse.connect().await;
    let using = Configuration::DELTA_COPY_ON_WRITE.using_with(SMALL_GROUPS);
    let columns = "id BIGINT NOT NULL, net BIGINT, cap BIGINT, gross BIGINT GENERATED ALWAYS AS (net + id), hash STRING";
    sql.run(&format!("CREATE TABLE t ({columns}) {using}")).await;
    sql.run("ALTER TABLE t ADD CONSTRAINT capped CHECK (gross <= cap)").await;
    sql.run("INSERT INTO t (id, net, cap, hash) SELECT id, 1, id + 10, md5(string(id)) FROM range(8000)").await;

    let update = "UPDATE t SET net = 5 WHERE id = 7";
    assert!(sql.rows(&format!("EXPLAIN {update}")).await[0].contains("rows change in place"));
    sql.run(update).await;
    assert_eq!(
        sql.rows("SELECT id, net, cap, gross FROM t WHERE gross <> id + 1").await,
        ["7 5 17 12"]
    );

    sql.run("UPDATE t SET gross = gross, hash = 'x' WHERE id = 8").await;
    assert_eq!(sql.rows("SELECT gross FROM t WHERE hash = 'x'").await, ["9"]);

    let files = warehouse.files().await;
    for (set, cause) in [
        ("net = 11", "capped"),
        ("gross = gross, net = NULL", "`gross`"),
        ("gross = 0", "`gross`"),
        ("cap = NULL", "capped"),
    ] {
        let error = sql.error(&format!("UPDATE t SET {set} WHERE id = 7000")).await;
        assert_eq!(error.kind(), rowmark::ErrorKind::InvalidInput, "{error}");
        assert!(error.message().contains(cause), "{error}");
        assert_eq!(warehouse.files().await, files);
    }
}

async fn a_sort_beyond_its_memory_spills(configuration: Configuration) {
    let warehouse = Warehouse::new();
    let sql = warehouse.connect().await;
    let using = configuration.using();
    // About 80 MB of rows, for a sort with 32.
    let rows =
        "SELECT id * 7919 % 40000 AS id, concat(id, repeat('x', 2000)) AS filler FROM range(40000)";
    sql.run(&format!("CREATE TABLE t {using} AS {rows}")).await;
    sql.run("SET rowmark.sort_memory = '32MB'").await;
    sql.run("CALL system.rewrite_data_files('t', 'sort', 'id DESC', map('rewrite-all', 'true'))")
        .await;
    let check = "SELECT count(*), count(DISTINCT _file), max(abs(39999 - id - _pos)) FROM t";
    assert_eq!(sql.rows(check).await, ["40000 1 0"]);
}

async fn a_z_order_lets_either_column_prune(configuration: Configuration) {
    let warehouse = Warehouse::new();
    let sql = warehouse.connect().await;
    let using = configuration.using_with("'write.parquet.row-group-size-bytes' = '1'");
    // One column is skewed, and the other is text.
    let rows = "SELECT CAST(pow(2, id * 37 % 101 / 4) AS BIGINT) AS a, md5(string(id % 97)) AS b FROM range(12800)";
    sql.run(&format!("CREATE TABLE t {using} AS {rows}")).await;
    let before = sql.rows("SELECT * FROM t").await;
    sql.run("OPTIMIZE t ZORDER BY (a, b)").await;
    assert_eq!(sql.rows("SELECT * FROM t").await, before);

    for condition in ["a = 1024", "b = md5('5')"] {
        let plan = sql.rows(&format!("EXPLAIN ANALYZE SELECT * FROM t WHERE {condition}")).await;
        let (_, counts) = plan[0].split_once("row groups: ").unwrap();
        let mut counts = counts.split([' ', '\n']).filter_map(|word| word.parse::<u32>().ok());
        let (read, pruned) = (counts.next().unwrap(), counts.next().unwrap());
        assert_eq!(read + pruned, 128, "{}", plan[0]);
        assert!(read <= 32, "{condition} reads {read} row groups of 128");
    }

    let files = "SELECT DISTINCT _file FROM t";
    let ordered = sql.rows(files).await;
    sql.run("OPTIMIZE t ZORDER BY (a, b)").await;
    let is_unchanged = sql.rows(files).await == ordered;
    assert_eq!(is_unchanged, configuration.is_delta(), "only Delta records a file's order");
}
