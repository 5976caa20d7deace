//! A throwaway warehouse, and connections that give their results as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rowmark::{Error, Output, Session, SessionBuilder, WriteReport};
use rowmark_table::{Clock, Environment, Ids, LocalStorage, Storage};
use tempfile::TempDir;

use crate::configuration::Configuration;

/// 2030-01-01 00:00:00 UTC.
const START_MS: i64 = 1_893_456_000_000;
pub const SECRET: &str = "the secret of all tests";

pub struct Warehouse {
    folder: TempDir,
    inputs: TempDir,
    pub clock: Arc<TestClock>,
    ids: Arc<SeededIds>,
    stamped: Mutex<BTreeSet<String>>,
}

/// Moves by a millisecond when it is read, and by the whole wait, at once, when it is slept on.
#[derive(Debug)]
pub struct TestClock(AtomicI64);

/// The same in every run, so that neither a file's name nor its bytes vary by chance.
#[derive(Debug)]
struct SeededIds(Mutex<StdRng>);

pub struct Connection(pub Session);

impl Warehouse {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            inputs: TempDir::new().unwrap(),
            clock: Arc::new(TestClock(START_MS.into())),
            ids: Arc::new(SeededIds(Mutex::new(StdRng::seed_from_u64(0)))),
            stamped: Mutex::default(),
        }
    }

    /// A warehouse with [`Connection::create_accounts`] in it, as `t`.
    pub async fn with_accounts(configuration: Configuration) -> (Self, Connection) {
        let warehouse = Self::new();
        let connection = warehouse.connect().await;
        connection.create_accounts("t", configuration).await;
        (warehouse, connection)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A new connection, which has nothing cached.
    pub async fn connect(&self) -> Connection {
        self.connect_through(Arc::new(LocalStorage)).await
    }

    pub async fn connect_through(&self, storage: Arc<dyn Storage>) -> Connection {
        Connection(self.builder(storage).secret(SECRET).open().await.unwrap())
    }

    /// Of a session without a secret.
    pub fn builder(&self, storage: Arc<dyn Storage>) -> SessionBuilder {
        let (clock, ids) = (self.clock.clone(), self.ids.clone());
        let env = Environment { storage, clock, ids, ..Environment::system() };
        Session::builder(self.path()).environment(env)
    }

    /// Writes a file that lies outside the warehouse, and returns its path.
    pub fn input(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.inputs.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Every file but the catalog's own. A commit always adds one, so while these stay the same,
    /// so does every table.
    pub async fn files(&self) -> BTreeSet<String> {
        let files = LocalStorage.list(self.path().to_str().unwrap()).await.unwrap();
        files.into_iter().filter(|file| !file_name(file).starts_with("catalog.db")).collect()
    }

    /// Without the copies of what expired commits said, which no metadata names.
    pub async fn files_but_audit(&self) -> BTreeSet<String> {
        self.files().await.into_iter().filter(|file| !file.contains("/audit/commits/")).collect()
    }

    /// Gives the files that are new since the last call the time of the test's clock.
    pub async fn stamp_files(&self) {
        let now = UNIX_EPOCH + Duration::from_millis(self.clock.now_ms().cast_unsigned());
        for file in self.files().await {
            if self.stamped.lock().insert(file.clone()) {
                File::open(file).unwrap().set_modified(now).unwrap();
            }
        }
    }

    /// Makes every file and commit older by so much.
    pub async fn pass_time(&self, duration: Duration) {
        self.stamp_files().await;
        self.clock.sleep(duration).await;
    }
}

#[async_trait]
impl Clock for TestClock {
    fn now_ms(&self) -> i64 {
        self.0.fetch_add(1, Ordering::SeqCst)
    }

    async fn sleep(&self, duration: Duration) {
        self.0.fetch_add(duration.as_millis().try_into().unwrap(), Ordering::SeqCst);
    }
}

impl Ids for SeededIds {
    fn random(&self) -> u64 {
        self.0.lock().random()
    }
}

impl Connection {
    /// Ids 0 to 3 in one file of branch `a`, 4 to 7 in `b`, 8 to 11 in `c`; each with 100.
    pub async fn create_accounts(&self, table: &str, configuration: Configuration) {
        self.run(&format!(
            "CREATE TABLE {table} {} PARTITIONED BY (branch) AS
             SELECT id, CASE WHEN id < 4 THEN 'a' WHEN id < 8 THEN 'b' ELSE 'c' END AS branch,
                    100L AS balance
             FROM range(12)",
            configuration.using()
        ))
        .await;
    }

    pub async fn try_cells(&self, sql: &str) -> Result<Vec<Vec<String>>, Error> {
        Ok(cells(&self.0.execute(sql).await?.collect().await?))
    }

    /// The result's rows, sorted, with a space between values.
    pub async fn try_rows(&self, sql: &str) -> Result<Vec<String>, Error> {
        let mut rows: Vec<_> = self.try_cells(sql).await?.iter().map(|row| row.join(" ")).collect();
        rows.sort();
        Ok(rows)
    }

    pub async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The result's rows in their order, each with its values by column.
    pub async fn records(&self, sql: &str) -> Vec<BTreeMap<String, String>> {
        let output = self.run(sql).await;
        let schema = output.schema();
        let names = schema.fields().iter().map(|field| field.name().clone());
        let rows = cells(&output.collect().await.unwrap());
        rows.into_iter().map(|row| names.clone().zip(row).collect()).collect()
    }

    /// The `operationMetrics` of a table's newest commit.
    pub async fn metrics(&self, table: &str) -> BTreeMap<String, u64> {
        let history = self.records(&format!("DESCRIBE HISTORY {table} LIMIT 1")).await;
        let entries = history[0]["operationMetrics"].trim_matches(['{', '}']).split(", ");
        let entries = entries.filter_map(|entry| entry.split_once(": "));
        entries.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
    }

    /// Runs a statement that is not a query.
    pub async fn run(&self, sql: &str) -> Output {
        self.0.execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub async fn report(&self, sql: &str) -> WriteReport {
        self.run(sql).await.report().expect("a write has a report").clone()
    }

    /// What a statement that runs finds to be wrong.
    pub async fn failure(&self, sql: &str) -> String {
        self.run(sql).await.failure().expect(sql).to_owned()
    }

    /// The error's message has `part` in it, or its hint has.
    pub async fn assert_refused(&self, sql: &str, part: &str) {
        let error = self.error(sql).await;
        assert_has(&format!("{error} {}", error.hint().unwrap_or_default()), part);
    }

    pub async fn error(&self, sql: &str) -> Error {
        self.try_rows(sql).await.expect_err(sql)
    }
}

pub fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let time = Some("%Y-%m-%d %H:%M:%S%.f");
    let options = FormatOptions::new()
        .with_null("NULL")
        .with_timestamp_format(time)
        .with_timestamp_tz_format(time);
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter();
        let columns: Vec<_> =
            columns.map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        for row in 0..batch.num_rows() {
            rows.push(columns.iter().map(|column| column.value(row).to_string()).collect());
        }
    }
    rows
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

pub fn modified_ms(file: &Path) -> i64 {
    let time = fs::metadata(file).unwrap().modified().unwrap();
    time.duration_since(UNIX_EPOCH).unwrap().as_millis().try_into().unwrap()
}

pub fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap()
}
