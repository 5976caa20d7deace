//! Clean-ups delete all that a table can do without, and nothing else.

mod delta;
mod expiry;
mod orphans;
mod stopping;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use arrow::array::RecordBatch;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rowmark_table::{Clock, LocalStorage, Storage, StoredKind, local_path};

use crate::warehouse::{Connection, Warehouse, cells};

const FORMATS: [&str; 2] = ["iceberg", "delta"];
const UNCHECKED: &str = "SET rowmark.retention_check = false";
const EXPIRE_ALL: &str = "CALL system.expire_snapshots('t', TIMESTAMP '2999-01-01')";
const REMOVE_ORPHANS: &str = "CALL system.remove_orphan_files('t')";
const NOTHING: [&str; 0] = [];

/// A warehouse with the table `t (id, part)`.
struct Site {
    warehouse: Warehouse,
    sql: Connection,
}

impl Site {
    async fn new(format: &str, clauses: &str) -> Self {
        let warehouse = Warehouse::new();
        let sql = warehouse.connect().await;
        sql.run(&format!("CREATE TABLE t (id INT, part STRING) USING {format} {clauses}")).await;
        Self { warehouse, sql }
    }

    /// The rows 1 and 2, and a file that held 0 until it was overwritten.
    async fn overwritten(format: &str, clauses: &str) -> Self {
        let site = Self::new(format, clauses).await;
        site.run("INSERT INTO t VALUES (0, 'a'); INSERT OVERWRITE t VALUES (1, 'a'), (2, 'a')")
            .await;
        site
    }

    async fn run(&self, script: &str) {
        for statement in script.split(';') {
            self.sql.run(statement).await;
        }
    }

    /// Through a new connection, which has nothing cached.
    async fn ids(&self, table: &str) -> String {
        self.warehouse.connect().await.rows(&format!("SELECT id FROM {table}")).await.join(" ")
    }

    /// Runs a clean-up that lists files, and checks that just those are gone.
    async fn deleted_by(&self, statement: &str) -> Vec<String> {
        let before = self.files().await;
        let reported = self.sql.rows(statement).await;
        let reported = reported.iter().map(|it| local_path(it).unwrap()).collect::<BTreeSet<_>>();
        assert_eq!(reported, &before - &self.files().await, "{statement}");
        let within =
            |file: &PathBuf| file.strip_prefix(self.path("")).unwrap().display().to_string();
        reported.iter().map(within).collect()
    }

    async fn assert_refused(&self, statement: &str, words: &str) {
        let before = self.files().await;
        let error = self.sql.error(statement).await;
        assert!(error.to_string().contains(words), "{statement}: {error}");
        assert_eq!(self.files().await, before, "{statement}");
    }

    fn path(&self, name: &str) -> PathBuf {
        self.warehouse.path().join("default/t").join(name)
    }

    fn put(&self, name: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), name).unwrap();
    }

    async fn files(&self) -> BTreeSet<PathBuf> {
        self.warehouse.files_but_audit().await.into_iter().map(PathBuf::from).collect()
    }

    async fn count(&self, ending: &str) -> usize {
        self.warehouse.files().await.iter().filter(|file| file.ends_with(ending)).count()
    }

    /// Folders age too.
    async fn pass_hours(&self, hours: u64) {
        for stored in LocalStorage.walk(self.warehouse.path().to_str().unwrap()).await.unwrap() {
            if stored.kind == StoredKind::Folder {
                self.touch(Path::new(&stored.location));
            }
        }
        self.warehouse.pass_time(Duration::from_secs(hours * 3600)).await;
    }

    fn touch(&self, file: &Path) {
        let now = Duration::from_millis(self.warehouse.clock.now_ms().unsigned_abs());
        File::open(file).unwrap().set_modified(UNIX_EPOCH + now).unwrap();
    }

    /// Whether any Parquet file, known to the table or not, holds `value`.
    async fn stores(&self, value: &str) -> bool {
        let files = self.files().await;
        let mut data = files.iter().filter(|it| it.extension().is_some_and(|it| it == "parquet"));
        data.any(|file| {
            let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(file).unwrap());
            let batches: Vec<RecordBatch> = reader.unwrap().build().unwrap().flatten().collect();
            cells(&batches).concat().iter().any(|cell| cell == value)
        })
    }
}

#[tokio::test]
async fn a_file_of_vectors_stays_until_its_last_vector_is_dead() {
    for (format, ending) in [("iceberg", ".puffin"), ("delta", ".bin")] {
        let site = Site::new(format, "PARTITIONED BY (part)").await;
        site.run(
            "INSERT INTO t SELECT id, IF(id < 4, 'f', 'g') FROM range(8);
             DELETE FROM t WHERE id IN (0, 4); DELETE FROM t WHERE id = 1",
        )
        .await;
        site.pass_hours(200).await;
        site.deleted_by("VACUUM t").await;
        assert_eq!((site.count(ending).await, site.ids("t").await), (2, "2 3 5 6 7".into()));

        site.run("DELETE FROM t WHERE id = 5").await;
        site.pass_hours(200).await;
        site.deleted_by("VACUUM t").await;
        assert_eq!((site.count(ending).await, site.ids("t").await), (2, "2 3 6 7".into()));
    }
}

#[tokio::test]
async fn deleted_values_leave_the_disk_whatever_their_partitions_are_called() {
    for format in FORMATS {
        let site = Site::new(format, "PARTITIONED BY (part)").await;
        site.run(
            "INSERT INTO t SELECT id, part FROM VALUES (1), (424242) AS i(id),
                 VALUES ('north east'), ('5%'), ('2024-01-01 10:00:00'), ('a%20b') AS p(part);
             SET rowmark.write_mode = copy-on-write; DELETE FROM t WHERE id = 424242",
        )
        .await;
        site.pass_hours(0).await;
        assert!(site.stores("424242").await);
        site.run(UNCHECKED).await;
        site.deleted_by("VACUUM t RETAIN 0 HOURS").await;
        assert!(!site.stores("424242").await, "{format}");
        assert_eq!(site.ids("t").await, "1 1 1 1");
    }
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_reports_what_the_real_one_does() {
    let orphans = "CALL system.remove_orphan_files('t', dry_run => $)";
    let expiry = "CALL system.expire_snapshots('t', dry_run => $)";
    let calls = [orphans, expiry].map(|it| ["true", "false"].map(|flag| it.replace('$', flag)));
    let vacuums = ["VACUUM t", "VACUUM t LITE"].map(|it| [format!("{it} DRY RUN"), it.into()]);
    // The commit of an expiry pushes a metadata file out of so short a log.
    let short_log = "TBLPROPERTIES ('write.metadata.previous-versions-max' = '2')";
    for format in FORMATS {
        for [dry, real] in calls.iter().chain(&vacuums) {
            let site = Site::overwritten(format, short_log).await;
            site.put("stray");
            site.pass_hours(1000).await;
            let (before, foretold) = (site.files().await, site.sql.rows(dry).await);
            assert_eq!(site.files().await, before, "{dry}");
            assert_eq!(site.sql.rows(real).await, foretold, "{real} on {format}");
            let after = site.files().await;
            assert!(!after.is_superset(&before), "{real} on {format} deleted nothing");

            let again = site.sql.rows(real).await;
            assert!(again.iter().all(|row| row == "0 0 0 0 0 0"), "{real}: {again:?}");
            assert_eq!(site.files().await, after, "{real} on {format} ran twice");
            assert_eq!(site.ids("t").await, "1 2");
        }
    }
}

#[tokio::test]
async fn a_retention_longer_than_the_tables_is_honoured() {
    let iceberg = "ALTER TABLE t REPLACE BRANCH main WITH SNAPSHOT RETENTION 1 HOURS";
    // The checkpoint drops the tombstone.
    for (format, step) in [("iceberg", iceberg), ("delta", "CALL system.checkpoint('t')")] {
        let mut site = Site::new(format, "").await;
        site.run("INSERT INTO t VALUES (424242, 'a')").await;
        let old = site.files().await.into_iter().find(|it| it.extension().unwrap() == "parquet");
        site.run("INSERT OVERWRITE t VALUES (1, 'a')").await;
        site.pass_hours(300).await;
        File::open(old.unwrap()).unwrap().set_modified(UNIX_EPOCH + Duration::new(1, 0)).unwrap();
        site.run(step).await;
        site.sql = site.warehouse.connect().await;
        assert_eq!(site.deleted_by("VACUUM t RETAIN 301 HOURS").await, NOTHING, "{format}");
        site.deleted_by("VACUUM t RETAIN 299.5 HOURS").await;
        assert!(!site.stores("424242").await, "{format}");
    }
}

#[tokio::test]
async fn an_old_state_that_was_replaced_lately_survives_a_vacuum() {
    for format in FORMATS {
        let site = Site::overwritten(format, "").await;
        let history = site.sql.records("DESCRIBE HISTORY t").await;
        let [second, first] =
            [0, 1].map(|it| format!("t VERSION AS OF {}", history[it]["version"]));
        site.pass_hours(1000).await;
        site.run(&format!("RESTORE {first}; INSERT OVERWRITE t VALUES (3, 'a')")).await;
        site.pass_hours(1).await;
        assert_eq!(site.deleted_by("VACUUM t").await, NOTHING, "{format}");
        assert_eq!((site.ids(&first).await, site.ids(&second).await), ("0".into(), "1 2".into()));
    }
}

#[tokio::test]
async fn a_warehouse_within_the_tables_folder_is_left_alone() {
    let site = Site::overwritten("delta", "").await;
    let inner = rowmark::Session::open(site.path("warehouse")).await.unwrap();
    inner.execute("CREATE NAMESPACE n").await.unwrap();
    ["warehouse/notes", "stray"].iter().for_each(|name| site.put(name));
    site.pass_hours(0).await;
    let inner = Connection(inner);
    inner.run(UNCHECKED).await;
    let table = format!("delta.`{}`", site.path("").display());
    inner.run(&format!("CALL system.remove_orphan_files('{table}', TIMESTAMP '2999-01-01')")).await;
    let names = ["warehouse/catalog.db", "warehouse/notes", "stray"];
    assert_eq!(names.map(|name| site.path(name).exists()), [true, true, false]);
}
