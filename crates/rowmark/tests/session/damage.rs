//! A table's files are missing, cut short or corrupt.

use std::collections::BTreeSet;
use std::fs;

use parquet::file::metadata::ParquetMetaDataReader;
use rowmark::{Error, ErrorKind};

use crate::configuration::Configuration;
use crate::iceberg_files::IcebergFiles;
use crate::intercept::{Log, Step, is_hint};
use crate::warehouse::{Warehouse, file_name};

on_every_configuration!(
    an_unreadable_file_is_named_and_nothing_is_committed,
    a_changed_byte_never_causes_a_panic,
);
on_both_formats!(
    a_failed_read_is_not_remembered,
    a_table_whose_files_are_gone_can_still_be_dropped
);

const READ: &str = "SELECT * FROM t";
/// Needs every column of every file, and cannot be settled from statistics.
const WRITE: &str = "UPDATE t SET balance = balance + 1 WHERE id % 4 = 2";

/// A table from which rows were deleted, and the files that reading it takes.
struct Subject {
    warehouse: Warehouse,
    rows: Vec<String>,
    files: Vec<(String, Vec<u8>)>,
}

impl Subject {
    async fn new(configuration: Configuration) -> Self {
        let (warehouse, connection) = Warehouse::with_accounts(configuration).await;
        connection.run("DELETE FROM t WHERE branch = 'c'").await;
        connection.run("DELETE FROM t WHERE id IN (1, 3, 5)").await;

        let log = Log::default();
        let rows = warehouse.connect_through(log.storage()).await.rows(READ).await;
        assert_eq!(rows, ["0 a 100", "2 a 100", "4 b 100", "6 b 100", "7 b 100"]);
        let steps = log.take().into_iter();
        let needed = steps.filter(|(step, file)| *step != Step::List && !is_hint(file));
        let read: BTreeSet<_> = needed.map(|(_, location)| location).collect();
        let files = read.iter().map(|location| {
            let path = rowmark_table::local_path(location).unwrap();
            (path.display().to_string(), fs::read(path).unwrap())
        });
        Self { warehouse, rows, files: files.collect() }
    }

    /// Runs `sql` on a connection that has not seen the files whole.
    async fn try_rows(&self, sql: &str) -> Result<Vec<String>, Error> {
        self.warehouse.connect().await.try_rows(sql).await
    }
}

fn assert_blames(error: &Error, file: &str, kind: ErrorKind, case: &str) {
    assert!(error.to_string().contains(file_name(file)), "{case}: {error}");
    assert_eq!(error.kind(), kind, "{case}: {error}");
}

/// The ways to spoil `content` that no reader can overlook. `None` removes the file.
fn ruins(file: &str, content: &[u8]) -> Vec<(&'static str, Option<Vec<u8>>)> {
    let mut ruins = vec![
        ("empty", Some(Vec::new())),
        ("cut after a few bytes", Some(content[..10].to_vec())),
        ("overwritten", Some(content.iter().map(|byte| byte.wrapping_mul(7) ^ 0x55).collect())),
    ];
    // A Delta log without its newest commit, or without that commit's last lines, is a valid one.
    if !file.ends_with("00002.json") {
        ruins.push(("missing", None));
    }
    let ends_a_line =
        |cut: usize| file.ends_with(".json") && content[cut - 1..=cut].contains(&b'\n');
    // A vector is found by its offset, so what follows it in its file is never needed.
    if !file.ends_with(".puffin") {
        let half = (content.len() / 2..).find(|cut| !ends_a_line(*cut)).unwrap();
        ruins.push(("cut in half", Some(content[..half].to_vec())));
        ruins.push(("cut before its end", Some(content[..content.len() - 3].to_vec())));
    }
    // Avro ends its header and each block with one marker: cut there, it is a valid empty file.
    if file.ends_with(".avro") {
        let marker = &content[content.len() - 16..];
        let header = content.windows(16).position(|bytes| bytes == marker).unwrap() + 16;
        ruins.push(("cut after its header", Some(content[..header].to_vec())));
    }
    ruins
}

async fn an_unreadable_file_is_named_and_nothing_is_committed(configuration: Configuration) {
    let subject = Subject::new(configuration).await;
    // Three files of metadata and two of data, and at least one more for marks.
    assert!(subject.files.len() >= 5 + usize::from(configuration.marks_rows()));

    for (file, content) in &subject.files {
        for (how, ruin) in ruins(file, content) {
            let is_damage = ruin.is_some() || file.contains("/_delta_log/");
            let kind = if is_damage { ErrorKind::Corrupt } else { ErrorKind::NotFound };
            ruin.map_or_else(|| fs::remove_file(file), |ruin| fs::write(file, ruin)).unwrap();
            let before = subject.warehouse.files().await;
            let connection = subject.warehouse.connect().await;
            for sql in [READ, WRITE] {
                let case = format!("{sql}, with {file} {how}");
                assert_blames(&connection.try_rows(sql).await.expect_err(&case), file, kind, &case);
                assert_eq!(subject.warehouse.files().await, before, "{case}");
            }
        }
        fs::write(file, content).unwrap();
    }
    assert_eq!(subject.try_rows(READ).await.unwrap(), subject.rows);
}

/// A dozen places spread over a file, or with `ROWMARK_EVERY_BYTE` all of them.
pub fn places(content: &[u8]) -> impl Iterator<Item = usize> + use<> {
    let step = std::env::var_os("ROWMARK_EVERY_BYTE").map_or(content.len() / 12, |_| 1);
    (0..content.len()).rev().step_by(step).skip(usize::from(step > 1))
}

/// Which bytes are tried depends on the folder's random name, so this has to hold for every one.
/// The change leaves no text valid UTF-8, and Avro files and vectors have checksums. Only in
/// Parquet can it go unnoticed, and there any rows will do.
async fn a_changed_byte_never_causes_a_panic(configuration: Configuration) {
    let subject = Subject::new(configuration).await;
    for (file, content) in &subject.files {
        for place in places(content) {
            let mut changed = content.clone();
            changed[place] ^= 0xA5;
            fs::write(file, changed).unwrap();
            let case = format!("byte {place} of {file}");
            match subject.try_rows(READ).await {
                Ok(_) if file.ends_with(".parquet") => {}
                Ok(rows) => assert_eq!(rows, subject.rows, "{case}"),
                Err(error) => assert_blames(&error, file, ErrorKind::Corrupt, &case),
            }
        }
        fs::write(file, content).unwrap();
    }
}

#[tokio::test]
async fn a_vector_with_any_byte_changed_is_an_error() {
    let subject = Subject::new(Configuration::V3_MERGE_ON_READ).await;
    let (file, content) = subject.files.iter().find(|(f, _)| f.ends_with(".puffin")).unwrap();
    // The vectors lie between the magic that opens the file and the one that opens its footer.
    let footer = 4 + content[4..].windows(4).position(|bytes| bytes == b"PFA1").unwrap();
    assert!(footer > 60, "two vectors take more than {footer} bytes");

    for place in 4..footer {
        let mut changed = content.clone();
        changed[place] ^= 0x02;
        fs::write(file, changed).unwrap();
        let case = format!("byte {place} of {file}");
        let sql = if place % 8 == 0 { WRITE } else { READ };
        let error = subject.try_rows(sql).await.expect_err(&case);
        assert_blames(&error, file, ErrorKind::Corrupt, &case);
    }
}

#[tokio::test]
async fn a_changed_position_never_revives_a_row() {
    let subject = Subject::new(Configuration::V2_MERGE_ON_READ).await;
    let (file, content) =
        subject.files.iter().find(|(f, _)| f.ends_with("deletes.parquet")).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&fs::File::open(file).unwrap());
    let (start, length) = footer.unwrap().row_group(0).column(1).byte_range();

    for place in start as usize..(start + length) as usize {
        let mut changed = content.clone();
        changed[place] ^= 0x04;
        fs::write(file, changed).unwrap();
        match subject.try_rows(READ).await {
            Ok(rows) => assert_eq!(rows, subject.rows, "byte {place}"),
            Err(error) => assert_blames(&error, file, ErrorKind::Corrupt, &format!("byte {place}")),
        }
    }
}

#[tokio::test]
async fn a_long_manifest_list_has_no_place_where_a_cut_goes_unnoticed() {
    let (warehouse, connection) = Warehouse::with_accounts(Configuration::V3_MERGE_ON_READ).await;
    // Each manifest's entry in the list has its partition's long value twice.
    let create = "CREATE TABLE long PARTITIONED BY (p) TBLPROPERTIES ('commit.manifest.target-size-bytes' = '1')
                  AS SELECT id, concat(id, repeat('x', 4000)) AS p FROM range(20)";
    connection.run(create).await;
    let log = Log::default();
    warehouse.connect_through(log.storage()).await.rows("SELECT id FROM long").await;
    let (_, list) = log.take().into_iter().find(|(_, file)| file.contains("/snap-")).unwrap();

    let content = fs::read(rowmark_table::local_path(&list).unwrap()).unwrap();
    let markers = content.windows(16).filter(|bytes| *bytes == &content[content.len() - 16..]);
    assert_eq!(markers.count(), 2, "one after the header, and one at the end");
}

async fn a_failed_read_is_not_remembered(configuration: Configuration) {
    let subject = Subject::new(configuration).await;
    for (file, content) in &subject.files {
        let connection = subject.warehouse.connect().await;
        fs::write(file, b"").unwrap();
        connection.error(READ).await;
        fs::write(file, content).unwrap();
        assert_eq!(connection.rows(READ).await, subject.rows, "after {file} was restored");
    }
}

async fn a_table_whose_files_are_gone_can_still_be_dropped(configuration: Configuration) {
    let subject = Subject::new(configuration).await;
    subject.files.iter().for_each(|(file, _)| fs::remove_file(file).unwrap());
    subject.try_rows("DROP TABLE t").await.unwrap();
    assert_eq!(subject.try_rows("SHOW TABLES").await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn rows_of_a_file_that_is_listed_twice_are_read_twice_and_never_changed() {
    for on in [Configuration::V2_COPY_ON_WRITE, Configuration::V3_MERGE_ON_READ] {
        let (warehouse, connection) = Warehouse::with_accounts(on).await;
        IcebergFiles::of(&warehouse, "t").list_files_twice().await;
        let files = warehouse.files().await;
        for sql in [
            "DELETE FROM t WHERE id = 1",
            "UPDATE t SET balance = 0 WHERE id = 1",
            "MERGE INTO t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE",
            "OPTIMIZE t ZORDER BY (id, balance)",
            "CALL system.rewrite_data_files('t', options => map('partial-progress.enabled', 'true'))",
        ] {
            let error = connection.error(sql).await;
            assert!(error.to_string().contains("twice"), "{sql}: {error}");
        }
        assert_eq!(warehouse.files().await, files);
        assert_eq!(connection.rows("SELECT count(*) FROM t").await, ["24"]);

        connection.run("INSERT OVERWRITE t SELECT DISTINCT * FROM t").await;
        connection.run("DELETE FROM t WHERE id = 1").await;
        assert_eq!(connection.rows("SELECT count(*) FROM t").await, ["11"]);
    }
}
