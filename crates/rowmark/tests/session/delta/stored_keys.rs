//! A key from outside finds its row, although the table has stored it in another form.

use rowmark_table::local_path;
use serde_json::json;

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::warehouse::{Connection, Warehouse};

on_delta!(
    a_char_equals_its_text_whether_or_not_it_was_padded,
    an_erasure_finds_a_char_key,
    an_erasure_follows_a_char_key_to_earlier_versions,
    a_stream_finds_a_char_key,
    a_stream_finds_an_empty_partition_value,
    a_char_partition_is_named_without_its_padding,
);

const ERASE: &str = "reason => 'r', requested_by => 'w', now => true";

fn declare_char(warehouse: &Warehouse) {
    let log = DeltaLog::of(warehouse, "t");
    let mut schema = log.schema();
    schema["fields"][0]["metadata"] = json!({"__CHAR_VARCHAR_TYPE_STRING": "char(3)"});
    log.commit_schema(&schema);
}

/// `a` and `x` are as a writer leaves them that does not pad, and `b` and `y` as Spark does.
async fn mixed(on: Configuration) -> (Warehouse, Connection) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!("CREATE TABLE t (c STRING, seq INT) {}", on.using())).await;
    db.run("INSERT INTO t VALUES ('a', 1), ('x', 1)").await;
    declare_char(&warehouse);
    db.run("INSERT INTO t VALUES ('b', 1), ('y', 1)").await;
    assert_eq!(db.rows("SELECT length(c) FROM t").await, ["1", "1", "3", "3"]);
    (warehouse, db)
}

async fn apply(warehouse: &Warehouse, db: &Connection, events: &[(&str, i32, &str)]) {
    let events: Vec<_> =
        events.iter().map(|(c, seq, op)| json!({"c": c, "seq": seq, "op": op})).collect();
    let path = warehouse.input("events.json", json!(events).to_string());
    db.run(&format!("CALL system.apply('t', '{path}', 'c', 'seq', op_column => 'op')")).await;
}

async fn rows(db: &Connection) -> Vec<String> {
    db.rows("SELECT rtrim(c), seq FROM t").await
}

async fn a_char_equals_its_text_whether_or_not_it_was_padded(on: Configuration) {
    let (_warehouse, db) = mixed(on).await;
    for (condition, expected) in [
        ("c = 'a ' OR 'b' = c", ["a", "b"]),
        ("c <=> 'a' OR 'b' <=> c", ["a", "b"]),
        ("c IN ('a', 'b')", ["a", "b"]),
        ("c <> 'a' AND 'b' IS DISTINCT FROM c", ["x", "y"]),
        ("c NOT IN ('a', 'b')", ["x", "y"]),
        ("'b' < c", ["x", "y"]),
    ] {
        let found = db.rows(&format!("SELECT rtrim(c) FROM t WHERE {condition}")).await;
        assert_eq!(found, expected, "{condition}");
    }
}

async fn an_erasure_finds_a_char_key(on: Configuration) {
    for by_list in [false, true] {
        let (warehouse, db) = mixed(on).await;
        apply(&warehouse, &db, &[("z", 1, "I")]).await;
        let subject = match by_list {
            true => format!("keys => '{}'", warehouse.input("keys.csv", "c\na\nb\n")),
            false => "`where` => 'c IN (\"a\", \"b\")'".to_owned(),
        };
        let erased = db.run(&format!("CALL system.erase('t', {subject}, {ERASE})")).await;
        assert_eq!(erased.failure(), None);
        assert!(!erased.warnings().concat().contains("match no row"));
        apply(&warehouse, &db, &[("a", 9, "I"), ("b", 9, "I"), ("b ", 10, "I")]).await;
        assert_eq!(rows(&db).await, ["x 1", "y 1", "z 1"], "{subject}");
    }
}

async fn an_erasure_follows_a_char_key_to_earlier_versions(on: Configuration) {
    for key in ["a", "b"] {
        let (_warehouse, db) = mixed(on).await;
        let file = format!("SELECT _file FROM t WHERE c = '{key}'");
        let earlier = local_path(&db.rows(&file).await[0]).unwrap().to_owned();
        let source = format!("(SELECT '{key}' AS c) s ON rtrim(t.c) = s.c");
        db.run(&format!("MERGE INTO t USING {source} WHEN MATCHED THEN UPDATE SET seq = 7")).await;
        db.run(&format!("CALL system.erase('t', 'seq = 7', {ERASE})")).await;
        assert!(!earlier.exists(), "{key}");
        assert_eq!(rows(&db).await.len(), 3);
    }
}

async fn a_stream_finds_a_char_key(on: Configuration) {
    let (warehouse, db) = mixed(on).await;
    let events = [("a", 5, "D"), ("b", 5, "D"), ("x", 2, "U"), ("y", 2, "U"), ("y ", 3, "U")];
    apply(&warehouse, &db, &events).await;
    apply(&warehouse, &db, &[("a ", 4, "U"), ("b  ", 4, "U"), ("x", 4, "U")]).await;
    assert_eq!(rows(&db).await, ["x 4", "y 3"]);
}

async fn a_stream_finds_an_empty_partition_value(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!("CREATE TABLE t (c STRING, seq INT) {} PARTITIONED BY (c)", on.using())).await;
    for seq in [1, 2] {
        apply(&warehouse, &db, &[("", seq, "U")]).await;
    }
    assert_eq!(rows(&db).await, ["NULL 2"]);
    let keys = warehouse.input("keys.json", r#"{"c": "", "seq": 2}"#);
    let erase = format!("CALL system.erase('t', keys => '{keys}', {ERASE})");
    db.assert_refused(&erase, "the key has no value").await;
    apply(&warehouse, &db, &[("", 3, "D")]).await;
    assert_eq!(rows(&db).await, [""; 0]);
}

async fn a_char_partition_is_named_without_its_padding(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!("CREATE TABLE t (c STRING, seq INT) {} PARTITIONED BY (c)", on.using())).await;
    declare_char(&warehouse);
    db.run("INSERT INTO t VALUES ('a', 1), ('b', 1)").await;
    db.run("INSERT OVERWRITE t PARTITION (c = 'a') VALUES (2)").await;
    db.run("INSERT INTO t VALUES ('b', 2)").await;
    db.run("OPTIMIZE t WHERE c = 'b'").await;
    assert_eq!(rows(&db).await, ["a 2", "b 1", "b 2"]);
    assert_eq!(db.rows("SELECT count(*) FROM t.data_files").await, ["2"]);
}
