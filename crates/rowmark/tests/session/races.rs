//! Another writer commits while a statement is under way. The storage runs that writer at a chosen
//! moment, so nothing here depends on timing.

mod delta;
mod maintenance;
mod matrix;
mod moved_marks;
mod turns;
mod united_vectors;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark::ErrorKind;
use rowmark_table::{DataFile, local_path};

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::iceberg_files::IcebergFiles;
use crate::intercept::{Log, Step, intercept};
use crate::warehouse::{Connection, Warehouse};

on_every_configuration!(
    any_two_writes_give_the_result_of_a_serial_order,
    a_write_elsewhere_in_the_table_costs_no_second_run,
    a_write_to_the_same_rows_makes_the_statement_run_again,
    what_a_subquery_or_source_read_of_the_target_counts_as_read,
    a_change_of_definition_makes_the_statement_run_again,
    a_dropped_table_is_not_brought_back,
    a_spent_retry_budget_is_a_conflict_that_leaves_nothing,
);
on_both_formats!(
    without_a_limit_a_busy_table_only_delays_a_writer,
    statements_of_one_process_do_not_race_each_other,
    a_dynamic_overwrite_replaces_its_partitions_as_they_are_at_its_commit,
    a_change_of_definition_keeps_what_overtook_it,
    of_two_creators_of_one_table_the_first_wins,
    a_restore_that_overtakes_a_write_makes_it_run_again,
    two_merges_that_add_columns_keep_both,
);

/// Each writes something to the accounts in `{t}`, and most of them meet in branch `a`.
const WRITES: [&str; 8] = [
    "INSERT INTO {t} VALUES (1, 'a', 7), (20, 'a', 7)",
    "DELETE FROM {t} WHERE id = 1",
    "DELETE FROM {t} WHERE branch = 'a'",
    "UPDATE {t} SET balance = balance + 1 WHERE id IN (1, 2)",
    "UPDATE {t} SET branch = 'a', id = 2 WHERE id = 9",
    "MERGE INTO {t} t USING (SELECT * FROM VALUES (2L), (20L) AS v(id)) s ON t.id = s.id
     WHEN MATCHED THEN UPDATE SET balance = balance * 2
     WHEN NOT MATCHED THEN INSERT (id, branch, balance) VALUES (s.id, 'd', 0)",
    "MERGE INTO {t} t USING (SELECT * FROM range(3, 12)) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE",
    "INSERT OVERWRITE {t} PARTITION (branch = 'a') VALUES (1, 50)",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Moment {
    /// It has chosen a snapshot, and starts to read that one's manifests.
    FirstManifest,
    /// The statement has pinned its snapshot and starts to write.
    FirstFile,
    /// It has checked for other commits and is about to swap the catalog's pointer, or to add to
    /// the log.
    LastFile,
}

const MOMENTS: [Moment; 2] = [Moment::FirstFile, Moment::LastFile];

/// The last moment at which a change in the catalog alone comes before our commit. A Delta commit
/// does not go through the catalog.
fn last_seen_by_catalog(on: Configuration) -> Moment {
    if on.is_delta() { Moment::FirstFile } else { Moment::LastFile }
}

type Rivalry = BoxFuture<'static, ()>;

/// A connection whose statements are overtaken by those of a rival.
struct Race {
    warehouse: Warehouse,
    ours: Connection,
    rival: Arc<Connection>,
    waiting: Arc<Mutex<VecDeque<(Moment, Rivalry)>>>,
    log: Log,
}

impl Moment {
    fn has_come(self, step: Step, location: &str) -> bool {
        match self {
            Self::FirstManifest => matches!(step, Step::Read(_)) && location.ends_with(".avro"),
            Self::FirstFile => matches!(step, Step::Create | Step::Publish),
            Self::LastFile => match step {
                Step::Finish => location.ends_with(".metadata.json"),
                step => step == Step::Publish && location.ends_with(".json"),
            },
        }
    }
}

impl Race {
    async fn new(configuration: Configuration) -> Self {
        let (warehouse, rival) = Warehouse::with_accounts(configuration).await;
        let (rival, log) = (Arc::new(rival), Log::default());
        let waiting = Arc::new(Mutex::new(VecDeque::<(Moment, Rivalry)>::new()));
        let shared = (waiting.clone(), log.clone());
        let storage = intercept(move |step, location| {
            let (waiting, log) = &shared;
            log.record(step, &location);
            let due = waiting.lock().pop_front_if(|(moment, _)| moment.has_come(step, &location));
            async move {
                if let Some((_, rivalry)) = due {
                    rivalry.await;
                }
                Ok(())
            }
        });
        let ours = warehouse.connect_through(storage).await;
        Self { warehouse, ours, rival, waiting, log }
    }

    /// Has the rival run `script` the next time that `moment` comes.
    fn overtake(&self, moment: Moment, script: &str) {
        let (rival, script) = (self.rival.clone(), script.to_owned());
        self.overtake_with(moment, async move {
            for sql in script.split(';') {
                rival.run(sql).await;
            }
        });
    }

    fn overtake_with(&self, moment: Moment, rivalry: impl Future<Output = ()> + Send + 'static) {
        self.waiting.lock().push_back((moment, rivalry.boxed()));
    }

    async fn run(&self, ours: &str, moment: Moment, theirs: &str) -> Vec<String> {
        self.overtake(moment, theirs);
        let counts = self.ours.rows(ours).await;
        assert!(self.waiting.lock().is_empty(), "{ours} never reached {moment:?}");
        counts
    }

    /// Whether a data file was written and then thrown away, since the last call.
    fn ran_again(&self) -> bool {
        let steps = self.log.take();
        steps.iter().any(|(step, file)| *step == Step::Delete && file.ends_with(DataFile::SUFFIX))
    }

    /// Whether a data file was read or written after the first attempt to commit, since the last
    /// call. It cannot see a new run of a statement that needs none.
    fn worked_again(&self) -> bool {
        let steps = self.log.take().into_iter();
        let mut later = steps.skip_while(|(step, file)| !Moment::LastFile.has_come(*step, file));
        later.any(|(step, file)| step != Step::Delete && file.ends_with(DataFile::SUFFIX))
    }

    fn iceberg(&self) -> IcebergFiles {
        IcebergFiles::of(&self.warehouse, "t")
    }

    /// Makes `t` anew, with `n` at 0: ids 1 to 4 are in one file, 5 to 8 and 9 to 12 in two more,
    /// and 1 and 5 are deleted.
    async fn three_files(&self, using: &str) {
        for sql in [
            "DROP TABLE t PURGE",
            &format!("CREATE TABLE t {using} AS SELECT id, 0L AS n FROM range(1, 5)"),
            "INSERT INTO t SELECT id, 0 FROM range(5, 9)",
            "INSERT INTO t SELECT id, 0 FROM range(9, 13)",
            "DELETE FROM t WHERE id IN (1, 5)",
        ] {
            self.rival.run(sql).await;
        }
        self.log.take();
    }

    /// The ids in `t`, as a connection with nothing cached sees them.
    async fn ids(&self) -> String {
        let rows = self.warehouse.connect().await.try_cells("SELECT id FROM t ORDER BY id").await;
        rows.unwrap().concat().join(" ")
    }

    /// Every file in the table's folder belongs to one of its versions.
    async fn assert_tidy(&self, on: Configuration) {
        let needed = match on.is_delta() {
            true => DeltaLog::of(&self.warehouse, "t").referenced_from(0),
            false => self.iceberg().referenced().await,
        };
        let mut stray = self.warehouse.files().await;
        stray.retain(|file| !file.contains("/_delta_log/") && !needed.contains(Path::new(file)));
        assert!(stray.is_empty(), "{on}: {stray:?}");
    }

    /// The files that our connection made and that are still there.
    async fn files_left(&self) -> Vec<String> {
        let files = self.warehouse.files().await;
        let created = self.log.take().into_iter().filter(|(step, _)| *step == Step::Create);
        let paths = created.map(|(_, file)| local_path(&file).unwrap().display().to_string());
        paths.filter(|path| files.contains(path)).collect()
    }

    /// Races two statements on one table, and runs them one after the other on a second.
    async fn assert_serial(&self, on: Configuration, ours: &str, moment: Moment, theirs: &str) {
        let case = format!("{ours}\novertaken at {moment:?} by\n{theirs}");
        let [raced, serial] = ["raced", "serial"].map(|t| move |sql: &str| sql.replace("{t}", t));
        self.rival.create_accounts("raced", on).await;
        self.rival.create_accounts("serial", on).await;

        let counts = self.run(&raced(ours), moment, &raced(theirs)).await;
        for sql in theirs.split(';') {
            self.rival.run(&serial(sql)).await;
        }
        assert_eq!(counts, self.rival.rows(&serial(ours)).await, "{case}");
        let rows = self.rival.rows("SELECT * FROM raced").await;
        assert_eq!(rows, self.rival.rows("SELECT * FROM serial").await, "{case}");
        if on.has_row_lineage() {
            let ids = self.rival.rows("SELECT count(DISTINCT _row_id) FROM raced").await;
            assert_eq!(ids, [rows.len().to_string()], "{case}");
        }
        self.rival.run("DROP TABLE raced PURGE").await;
        self.rival.run("DROP TABLE serial PURGE").await;
    }
}

async fn any_two_writes_give_the_result_of_a_serial_order(on: Configuration) {
    let race = Race::new(on).await;
    for (i, ours) in WRITES.iter().enumerate() {
        for (j, theirs) in WRITES.iter().enumerate() {
            // The configurations share the work: on Iceberg each pair meets both modes, versions
            // and moments.
            let mode = usize::from(on.marks_rows());
            if (i + j + mode) % 2 == usize::from(on.variant()) % 2 {
                race.assert_serial(on, ours, MOMENTS[(i + mode) % 2], theirs).await;
            }
        }
    }
}

async fn a_write_elsewhere_in_the_table_costs_no_second_run(on: Configuration) {
    let race = Race::new(on).await;
    let ours = "UPDATE t SET balance = balance + 1 WHERE branch = 'a' AND id = 1";
    for (moment, theirs) in [
        (Moment::FirstFile, "INSERT INTO t VALUES (1, 'd', 0)"),
        (Moment::LastFile, "INSERT INTO t VALUES (30, 'a', 0)"),
        (Moment::FirstFile, "DELETE FROM t WHERE id = 5"),
        (Moment::LastFile, "DELETE FROM t WHERE branch = 'c'; UPDATE t SET id = 16 WHERE id = 6"),
    ] {
        assert_eq!(race.run(ours, moment, theirs).await, ["1 1 0 0"]);
        assert!(!race.ran_again(), "ran again after {theirs}");
    }
    race.run("INSERT INTO t VALUES (40, 'b', 0)", Moment::LastFile, "DELETE FROM t WHERE id = 4")
        .await;
    assert!(!race.ran_again(), "an insert reads nothing");
    assert_eq!(
        race.rival.rows("SELECT id, balance FROM t").await,
        ["0 100", "1 0", "1 104", "16 100", "2 100", "3 100", "30 0", "40 0", "7 100"]
    );
}

async fn a_write_to_the_same_rows_makes_the_statement_run_again(on: Configuration) {
    let race = Race::new(on).await;
    let add = |amount| format!("UPDATE t SET balance = balance + {amount} WHERE id = 1");
    for moment in [Moment::FirstFile, Moment::LastFile, Moment::LastFile] {
        race.overtake(moment, &add(10));
    }
    assert_eq!(race.ours.report(&add(1)).await.retries, 3);
    assert!(race.ran_again());
    assert_eq!(race.rival.rows("SELECT balance FROM t WHERE id = 1").await, ["131"]);

    // The second run may find nothing to do.
    let counts = race.run(&add(1), Moment::LastFile, "DELETE FROM t WHERE id = 1").await;
    assert_eq!(counts, ["0 0 0 0"]);
    assert_eq!(race.files_left().await, [""; 0]);
}

/// The rival changes branch `c` alone, which our statements read but do not write.
async fn what_a_subquery_or_source_read_of_the_target_counts_as_read(on: Configuration) {
    let race = Race::new(on).await;
    race.ours.run("CREATE TEMPORARY VIEW t_in_c AS SELECT * FROM t WHERE branch = 'c'").await;
    for ours in [
        "DELETE FROM {t} WHERE branch = 'a' AND id + 9 IN (SELECT id FROM {t} WHERE branch = 'c')",
        "UPDATE {t} SET balance = (SELECT sum(id) FROM {t} WHERE branch = 'c') WHERE id = 1",
        "MERGE INTO {t} t USING (SELECT id - 9 AS id FROM {t} WHERE branch = 'c') s
         ON t.id = s.id AND t.branch = 'a' WHEN MATCHED THEN UPDATE SET balance = 0",
        "INSERT INTO {t} SELECT count(*), 'd', 0 FROM {t} WHERE branch = 'c'",
    ] {
        race.assert_serial(on, ours, Moment::FirstFile, "DELETE FROM {t} WHERE id = 9").await;
        race.assert_serial(on, ours, Moment::LastFile, "INSERT INTO {t} VALUES (12, 'c', 0)").await;
    }

    let folder = race.warehouse.path().join("default/t");
    let by_path = format!(
        "UPDATE t SET balance = (SELECT count(*) FROM {}.`{}` WHERE branch = 'c') WHERE id = 2",
        on.provider(),
        folder.display()
    );
    race.run(&by_path, Moment::FirstFile, "INSERT INTO t VALUES (12, 'c', 0)").await;
    assert_eq!(race.rival.rows("SELECT balance FROM t WHERE id = 2").await, ["5"]);

    let through_a_view = "UPDATE t SET balance = (SELECT count(*) FROM t_in_c) WHERE id = 1";
    race.run(through_a_view, Moment::LastFile, "DELETE FROM t WHERE id = 9").await;
    assert_eq!(race.rival.rows("SELECT balance FROM t WHERE id = 1").await, ["4"]);
}

async fn a_change_of_definition_makes_the_statement_run_again(on: Configuration) {
    let race = Race::new(on).await;
    let ours = "UPDATE {t} SET balance = 0 WHERE id = 1";
    let alterable = format!("ALTER TABLE {{t}} SET TBLPROPERTIES ({})", on.alterable());
    let swap = "ALTER TABLE {t} RENAME COLUMN id TO x; ALTER TABLE {t} RENAME COLUMN balance TO id;
                ALTER TABLE {t} RENAME COLUMN x TO balance";
    let new_rows = format!("{} AS SELECT 1 AS id, 5 AS balance", on.using());
    let layout =
        if on.is_delta() { &alterable } else { "ALTER TABLE {t} DROP PARTITION FIELD branch" };
    for (moment, theirs) in [
        (Moment::LastFile, "ALTER TABLE {t} ADD COLUMN note STRING"),
        (Moment::LastFile, layout),
        (Moment::LastFile, &format!("{alterable}; {swap}")),
        (Moment::LastFile, &format!("CREATE OR REPLACE TABLE {{t}} {new_rows}")),
        (last_seen_by_catalog(on), &format!("DROP TABLE {{t}}; CREATE TABLE {{t}} {new_rows}")),
    ] {
        race.assert_serial(on, ours, moment, theirs).await;
        assert!(race.ran_again(), "did not run again after {theirs}");
    }

    race.rival.run(&alterable.replace("{t}", "t")).await;
    race.overtake(Moment::LastFile, "ALTER TABLE t DROP COLUMN balance");
    let error = race.ours.error("UPDATE t SET balance = 0").await;
    assert!(error.to_string().contains("balance"), "{error}");
    assert_eq!(race.files_left().await, [""; 0]);
}

async fn a_dropped_table_is_not_brought_back(on: Configuration) {
    for moment in [Moment::FirstFile, last_seen_by_catalog(on)].into_iter().dedup() {
        for theirs in ["DROP TABLE t", "ALTER TABLE t RENAME TO u"] {
            let race = Race::new(on).await;
            race.overtake(moment, theirs);
            let error = race.ours.error("UPDATE t SET balance = 0 WHERE id = 1").await;
            assert_eq!(error.kind(), ErrorKind::NotFound, "{theirs} at {moment:?}: {error}");
            assert_eq!(race.files_left().await, [""; 0]);
            assert_eq!(race.rival.error("SELECT * FROM t").await.kind(), ErrorKind::NotFound);
        }
    }
}

async fn a_spent_retry_budget_is_a_conflict_that_leaves_nothing(on: Configuration) {
    for (limit, attempts) in [
        ("'commit.retry.num-retries' = '2'", 3),
        // The first wait alone is longer than the total.
        (
            "'commit.retry.total-timeout-ms' = '1000', 'commit.retry.min-wait-ms' = '9000',
             'commit.retry.max-wait-ms' = '9000'",
            2,
        ),
    ] {
        let race = Race::new(on).await;
        race.rival.run(&format!("ALTER TABLE t SET TBLPROPERTIES ({limit})")).await;
        for _ in 0..10 {
            race.overtake(Moment::LastFile, "UPDATE t SET balance = balance + 1 WHERE id = 1");
        }
        let error = race.ours.error("DELETE FROM t WHERE id = 1").await;
        assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
        assert_eq!(race.files_left().await, [""; 0]);
        let balance = race.rival.rows("SELECT balance FROM t WHERE id = 1").await;
        assert_eq!(balance, [(100 + attempts).to_string()], "{limit}");
    }
}

async fn without_a_limit_a_busy_table_only_delays_a_writer(on: Configuration) {
    let race = Race::new(on).await;
    for _ in 0..12 {
        race.overtake(Moment::LastFile, "INSERT INTO t VALUES (20, 'd', 0)");
    }
    assert_eq!(race.ours.report("DELETE FROM t WHERE id = 1").await.retries, 12);
    assert_eq!(race.rival.rows("SELECT count(*) FROM t").await, ["23"]);
}

async fn statements_of_one_process_do_not_race_each_other(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    let inserts = (0..8).map(|_| db.report("INSERT INTO t VALUES (20, 'd', 0)"));
    let reports = futures::future::join_all(inserts).await;
    assert_eq!(reports.iter().map(|report| report.retries).collect_vec(), [0; 8]);
    assert_eq!(db.rows("SELECT count(*) FROM t WHERE id = 20").await, ["8"]);
}

#[tokio::test]
async fn position_deletes_never_land_on_a_table_that_has_become_version_3() {
    for moment in MOMENTS {
        let race = Race::new(Configuration::V2_MERGE_ON_READ).await;
        let upgrade = "ALTER TABLE t SET TBLPROPERTIES ('format-version' = '3')";
        assert_eq!(race.run("DELETE FROM t WHERE id = 1", moment, upgrade).await, ["1 0 1 0"]);
        let files = race.files_left().await;
        assert!(files.iter().any(|file| file.ends_with(".puffin")), "{files:?}");
        assert!(!files.iter().any(|file| file.ends_with(".parquet")), "{files:?}");
        assert_eq!(race.rival.rows("SELECT id FROM t WHERE id < 4").await, ["0", "2", "3"]);
    }
}

async fn a_dynamic_overwrite_replaces_its_partitions_as_they_are_at_its_commit(on: Configuration) {
    let race = Race::new(on).await;
    for connection in [&race.ours, &race.rival] {
        connection.run("SET spark.sql.sources.partitionOverwriteMode = dynamic").await;
    }
    let ours = "INSERT OVERWRITE {t} VALUES (30, 'a', 0), (31, 'd', 0)";
    for theirs in WRITES.iter().chain(&["INSERT INTO {t} VALUES (32, 'd', 0)"]) {
        race.assert_serial(on, ours, Moment::LastFile, theirs).await;
    }
}

async fn a_change_of_definition_keeps_what_overtook_it(on: Configuration) {
    let race = Race::new(on).await;
    let add_column = "ALTER TABLE {t} ADD COLUMN note STRING";
    let replace = format!("CREATE OR REPLACE TABLE {{t}} {} AS SELECT id FROM {{t}}", on.using());
    for ours in [add_column, &replace] {
        for theirs in ["DELETE FROM {t} WHERE id = 1", "ALTER TABLE {t} ADD COLUMN other INT"] {
            race.assert_serial(on, ours, Moment::LastFile, theirs).await;
        }
    }
}

async fn of_two_creators_of_one_table_the_first_wins(on: Configuration) {
    let race = Race::new(on).await;
    let create = |table: &str, maker: &str| {
        format!("CREATE TABLE {table} USING {} AS SELECT '{maker}' AS maker", on.provider())
    };
    for (moment, table) in [(Moment::FirstFile, "u"), (last_seen_by_catalog(on), "v")] {
        race.overtake(moment, &create(table, "theirs"));
        let error = race.ours.error(&create(table, "ours")).await;
        assert!(error.to_string().contains("exists"), "{error}");
        assert_eq!(race.files_left().await, [""; 0]);
        assert_eq!(race.ours.rows(&format!("SELECT * FROM {table}")).await, ["theirs"]);
    }
    let ours = create("IF NOT EXISTS w", "ours");
    race.run(&ours, last_seen_by_catalog(on), &create("w", "theirs")).await;
    assert_eq!(race.ours.rows("SELECT * FROM w").await, ["theirs"]);
}

async fn a_restore_that_overtakes_a_write_makes_it_run_again(on: Configuration) {
    let race = Race::new(on).await;
    let first = race.rival.records("DESCRIBE HISTORY t").await.remove(0);
    let restore = format!("RESTORE TABLE t TO VERSION AS OF {}", first["version"]);
    let totals = "SELECT count(*), sum(balance) FROM t";
    // The rows come back by losing their marks, or with their whole file.
    for delete in ["DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE branch = 'a'"] {
        race.rival.run(delete).await;
        let ours = "UPDATE t SET balance = 0 WHERE id IN (1, 5)";
        assert_eq!(race.run(ours, Moment::LastFile, &restore).await, ["2 2 0 0"], "{delete}");
        assert_eq!(race.rival.rows(totals).await, ["12 1000"], "{delete}");
    }

    // A restore that is overtaken undoes that write as well.
    race.run(&restore, Moment::LastFile, "INSERT INTO t VALUES (20, 'd', 7)").await;
    assert_eq!(race.rival.rows(totals).await, ["12 1200"]);
}

async fn two_merges_that_add_columns_keep_both(on: Configuration) {
    let race = Race::new(on).await;
    let merge = |id: u8, column: &str| {
        format!(
            "MERGE WITH SCHEMA EVOLUTION INTO {{t}} t USING (SELECT {id}L AS id, 'x' AS {column}) s
             ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"
        )
    };
    for theirs in [&merge(5, "memo"), &merge(5, "note"), "DELETE FROM {t} WHERE id = 2"] {
        race.assert_serial(on, &merge(1, "note"), Moment::LastFile, theirs).await;
    }
}
