//! `apply` and `dedupe`.

mod debezium;
mod file_forms;
mod shuffled;

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rowmark::Output;

use crate::configuration::Configuration;
use crate::intercept::{Step, intercept};
use crate::warehouse::{Connection, Warehouse, assert_has};

on_both_formats!(
    operations_have_many_spellings,
    a_tombstone_lasts_for_its_retention,
    a_batch_id_commits_once,
    a_delete_that_gets_in_first_is_not_undone,
    new_columns_are_added_on_request,
    an_absent_column_keeps_its_values,
    many_tombstones_all_count,
    the_key_cannot_change_unnoticed,
    a_string_of_digits_keeps_its_length,
    a_required_column_is_needed_only_to_insert,
    a_parquet_key_is_never_rounded,
    new_files_with_other_columns_wait_for_the_next_batch,
);
on_every_marking_table!(dedupe_writes_no_data_file);

const DAY: Duration = Duration::from_secs(86_400);

/// The table `t`, by the key `id` and the sequence `seq`.
struct Stream {
    warehouse: Warehouse,
    connection: Connection,
}

impl Stream {
    async fn new(configuration: Configuration) -> Self {
        Self::with_columns(configuration, "id INT, v STRING, seq BIGINT").await
    }

    async fn with_columns(configuration: Configuration, columns: &str) -> Self {
        let warehouse = Warehouse::new();
        let connection = warehouse.connect().await;
        connection.run(&format!("CREATE TABLE t ({columns}) {}", configuration.using())).await;
        Self { warehouse, connection }
    }

    fn call(&self, name: &str, content: impl AsRef<[u8]>, arguments: &str) -> String {
        let path = self.warehouse.input(name, content);
        format!("CALL system.apply('t', '{path}', 'id', 'seq'{arguments})")
    }

    /// Each event is `id,v,seq,op`, and spaces lie between them.
    fn call_with_events(&self, events: &str, arguments: &str) -> String {
        let lines = format!("id,v,seq,op {events}").replace(' ', "\n");
        self.call("events.csv", lines, &format!(", op_column => 'op'{arguments}"))
    }

    async fn apply(&self, events: &str) -> Output {
        self.connection.run(&self.call_with_events(events, "")).await
    }

    async fn rows(&self) -> Vec<String> {
        self.connection.rows("SELECT * FROM t").await
    }
}

async fn operations_have_many_spellings(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    stream.apply("1,a,1,I 2,b,1,c 3,c,1,R 4,d,1,Insert 5,e,1,create 6,f,1,i").await;
    stream.apply("1,,2,D 2,,2,delete 3,,2,d 4,x,2,U 5,y,2,UPDATE").await;
    assert_eq!(stream.rows().await, ["4 x 2", "5 y 2", "6 f 1"]);

    let unknown = stream.call_with_events("4,z,3,U 5,z,3,X", "");
    stream
        .connection
        .assert_refused(&unknown, "events.csv, column `op`: 'X' is no operation")
        .await;
    let unordered = stream.call_with_events("4,z,,U", "");
    stream.connection.assert_refused(&unordered, "the event has no sequence").await;
    assert_eq!(stream.rows().await, ["4 x 2", "5 y 2", "6 f 1"]);
}

async fn a_tombstone_lasts_for_its_retention(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    stream.apply("1,,5,D 2,,5,D").await;
    stream.warehouse.pass_time(29 * DAY).await;
    stream.connection.run("VACUUM t").await;
    stream.apply("1,late,5,I 2,new,6,I").await;
    assert_eq!(stream.rows().await, ["2 new 6"]);

    stream.warehouse.pass_time(2 * DAY).await;
    stream.apply("1,late,5,I").await;
    assert_eq!(stream.rows().await, ["1 late 5", "2 new 6"]);
}

async fn a_batch_id_commits_once(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    let (connection, id) = (&stream.connection, ", batch_id => 'monday'");
    connection.run(&stream.call_with_events("1,a,1,I", id)).await;
    connection.run("DELETE FROM t").await;
    let files = stream.warehouse.files().await;

    let again = connection.run(&stream.call_with_events("1,a,1,I", id)).await;
    assert_has(&again.warnings().concat(), "was applied before");
    assert_eq!(stream.warehouse.files().await, files);
    assert_eq!(
        connection.rows("SELECT operation FROM t.audit WHERE source_batch = 'monday'").await,
        ["MERGE"]
    );
}

/// The delete finds no row, so that only the tombstones tell the two commits to conflict.
async fn a_delete_that_gets_in_first_is_not_undone(configuration: Configuration) {
    let stream = Arc::new(Stream::new(configuration).await);
    stream.apply("9,z,1,I").await;
    let late = stream.call("late.csv", "id,v,seq\n1,late,1\n2,b,1", "");
    let (rival, is_first) = (stream.clone(), Arc::new(AtomicBool::new(true)));
    let storage = intercept(move |step, location| {
        let is_due = step == Step::Create
            && location.ends_with(".parquet")
            && is_first.swap(false, Ordering::SeqCst);
        let rival = rival.clone();
        async move {
            if is_due {
                rival.apply("1,,2,D").await;
            }
            Ok(())
        }
    });
    stream.warehouse.connect_through(storage).await.run(&late).await;
    assert_eq!(stream.rows().await, ["2 b 1", "9 z 1"]);
}

async fn new_columns_are_added_on_request(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    let call = |id, how| stream.call("wide.csv", format!("id,v,seq,tier\n{id},a,1,3"), how);
    stream.connection.assert_refused(&call(1, ""), "a column `tier`").await;
    stream.connection.run(&call(1, ", new_columns => 'skip'")).await;
    assert_eq!(stream.rows().await, ["1 a 1"]);
    stream.connection.run(&call(2, ", new_columns => 'add'")).await;
    assert_eq!(stream.rows().await, ["1 a 1 NULL", "2 a 1 3"]);
}

async fn an_absent_column_keeps_its_values(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    stream.apply("1,a,1,I").await;
    let output = stream.connection.run(&stream.call("e.json", r#"{"id": 1, "seq": 2}"#, "")).await;
    assert_has(&output.warnings().concat(), "no event has `v`");
    assert_eq!(stream.rows().await, ["1 a 2"]);
    stream
        .connection
        .run(&stream.call("e.json", r#"{"id": 1, "seq": 3}"#, ", null_if_absent => true"))
        .await;
    assert_eq!(stream.rows().await, ["1 NULL 3"]);
}

/// Enough for several lists, some of which are merged.
async fn many_tombstones_all_count(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    let events =
        |ids: std::ops::Range<u32>, rest| ids.map(|id| format!("{id},{rest} ")).collect::<String>();
    for ids in [0..3000, 3000..3500, 3500..4600, 4600..5700, 5700..5710] {
        stream.apply(&events(ids, ",2,D")).await;
    }
    stream.apply(&events(0..5712, "late,1,I")).await;
    assert_eq!(stream.rows().await, ["5710 late 1", "5711 late 1"]);

    let own = stream.warehouse.files().await.into_iter().filter(|file| file.contains("/stream/"));
    let own: Vec<_> = own.collect();
    assert!(own.len() <= 4, "{own:?}");
    own.iter().for_each(|file| fs::remove_file(file).unwrap());
    let (fresh, late) =
        (stream.warehouse.connect().await, stream.call_with_events("1,late,1,I", ""));
    fresh.assert_refused(&late, "are lost").await;
}

async fn the_key_cannot_change_unnoticed(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    stream.apply("1,a,1,D").await;
    let by_value = stream.call_with_events("1,a,2,I", "").replace("'seq'", "'v'");
    stream.connection.assert_refused(&by_value, "are by the sequence `seq`").await;
    let by_another = stream.call_with_events("1,a,2,I", "").replace("'id'", "'v'");
    stream.connection.assert_refused(&by_another, "are by the key id").await;
    stream.connection.run("CALL system.reset_stream('t', everything => true)").await;
    stream.connection.run(&by_another).await;
    assert_eq!(stream.rows().await, ["1 a 2"]);
}

async fn dedupe_writes_no_data_file(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    let connection = &stream.connection;
    connection.run("INSERT INTO t VALUES (1, 'a', 3), (2, 'b', 1), (2, 'b', 1), (NULL, 'c', 1), (4, 'd', 1)").await;
    connection
        .run("INSERT INTO t VALUES (1, 'x', 2), (NULL, 'y', 2), (4, 'z', NULL), (5, 'e', 1)")
        .await;
    connection.run("SET rowmark.write_mode = 'copy-on-write'").await;
    let files = connection.rows("SELECT file_path FROM t.data_files").await;

    let report = connection.report("CALL system.dedupe('t', 'id', keep_latest => 'seq')").await;
    assert_eq!(report.rows_deleted, 4);
    assert_eq!(stream.rows().await, ["1 a 3", "2 b 1", "4 d 1", "5 e 1", "NULL y 2"]);
    assert_eq!(connection.rows("SELECT file_path FROM t.data_files").await, files);

    connection.run("INSERT INTO t VALUES (1, 'last', 0)").await;
    connection.run("CALL system.dedupe('t', 'id')").await;
    assert_eq!(connection.rows("SELECT v FROM t WHERE id = 1").await, ["last"]);
}

async fn a_string_of_digits_keeps_its_length(configuration: Configuration) {
    let stream = Stream::with_columns(configuration, "id INT, v STRING, seq STRING").await;
    stream.apply("1,nine,9,I").await;
    stream
        .connection
        .assert_refused(&stream.call_with_events("1,ten,10,U", ""), "9 after 10")
        .await;
}

async fn a_required_column_is_needed_only_to_insert(configuration: Configuration) {
    let stream = Stream::with_columns(configuration, "id INT, v STRING NOT NULL, seq INT").await;
    stream.apply("1,a,1,I 2,b,1,I").await;
    let call = |events| stream.call("narrow.csv", format!("id,seq,op\n{events}"), ", 'op'");
    stream.connection.run(&call("1,2,D\n2,2,U")).await;
    assert_eq!(stream.rows().await, ["2 b 2"]);
    stream.connection.assert_refused(&call("3,2,I"), "`v`").await;
}

async fn a_parquet_key_is_never_rounded(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    let rows = "VALUES (1D, 'a', '1'), (1.5D, 'b', '2'), (1e12, 'c', '1'), (2D, 'd', 'x') AS s(id, v, seq)";
    stream.connection.run(&format!("CREATE TABLE events AS SELECT * FROM {rows}")).await;
    let file = stream.connection.rows("SELECT DISTINCT _file FROM events").await.remove(0);
    let call = |more: &str| format!("CALL system.apply('t', '{file}', 'id', 'seq'{more})");
    stream.connection.assert_refused(&call(""), "column `id`: '1.5' is no value").await;

    let rejects = stream.warehouse.input("rejects.json", "");
    stream
        .connection
        .assert_refused(&call(&format!(", rejects => '{file}'")), "would be read as events")
        .await;
    stream.connection.run(&call(&format!(", rejects => '{rejects}'"))).await;
    assert_eq!(stream.rows().await, ["1 a 1"]);
    let collected = format!("SELECT line, `column` FROM json.`{rejects}`");
    assert_eq!(stream.connection.rows(&collected).await, ["2 id", "3 id", "4 seq"]);
}

async fn new_files_with_other_columns_wait_for_the_next_batch(configuration: Configuration) {
    let stream = Stream::new(configuration).await;
    stream.warehouse.input("inbox/1.csv", "id,v,seq\n1,a,1\n");
    let call = stream
        .call("inbox/2.csv", "id,seq\n1,2\n", ", new_files_bytes => 1000")
        .replace("/2.csv", "");
    for (files, row) in [("1", "1 a 1"), ("1", "1 a 2"), ("0", "1 a 2")] {
        assert_eq!(stream.connection.records(&call).await[0]["num_files"], files);
        assert_eq!(stream.rows().await, [row]);
    }
}
