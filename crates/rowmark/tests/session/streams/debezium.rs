//! Events as Debezium's PostgreSQL connector writes them, through Kafka Connect's JSON converter.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Stream;
use crate::configuration::Configuration;

on_both_formats!(
    events_apply_with_and_without_their_schema,
    a_schema_types_new_columns,
    what_cannot_be_applied_is_refused
);

const COLUMNS: &str =
    "id INT, price DECIMAL(10, 2), born DATE, seen TIMESTAMP, paid TIMESTAMP, lsn BIGINT";
const FIRST: &str = "1 123.45 2018-06-20 2018-06-20 15:13:16.945104 2018-06-20 13:13:16.945104 10";

fn row(id: u32, price: &str) -> Value {
    json!({"id": id, "price": price, "born": 17702, "seen": 1_529_507_596_945_104_i64, "paid": "2018-06-20T13:13:16.945104Z"})
}

fn event(op: &str, before: Value, after: Value, lsn: u32) -> Value {
    let source = json!({"connector": "postgresql", "ts_ms": 1_559_033_904_863_i64, "table": "t", "txId": 555, "lsn": lsn});
    json!({"before": before, "after": after, "source": source, "op": op, "ts_ms": 1_559_033_904_961_i64})
}

fn with_schema(payload: Value) -> Value {
    let decimal = json!({"scale": "2", "connect.decimal.precision": "10"});
    let fields = json!([
        {"field": "id", "type": "int32", "optional": false},
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "version": 1, "parameters": decimal},
        {"field": "born", "type": "int32", "name": "io.debezium.time.Date", "version": 1},
        {"field": "seen", "type": "int64", "name": "io.debezium.time.MicroTimestamp", "version": 1},
        {"field": "paid", "type": "string", "name": "io.debezium.time.ZonedTimestamp", "version": 1},
    ]);
    let rows = ["before", "after"]
        .map(|name| json!({"field": name, "type": "struct", "optional": true, "fields": fields}));
    json!({"schema": {"type": "struct", "name": "shop.public.t.Envelope", "fields": rows}, "payload": payload})
}

fn call(stream: &Stream, events: &[Value], arguments: &str) -> String {
    let call = stream.call(
        "topic.json",
        events.iter().join("\n"),
        &format!(", input_format => 'debezium'{arguments}"),
    );
    call.replace("'seq'", "'source.lsn'")
}

async fn events_apply_with_and_without_their_schema(configuration: Configuration) {
    // 0x3039 is 12345, and 0xff6a is -150.
    let events = [
        event("r", Value::Null, row(1, "MDk="), 10),
        event("u", Value::Null, row(2, "/2o="), 12),
        event("c", Value::Null, row(2, "MDk="), 11),
        event("c", Value::Null, row(3, "MDk="), 13),
        event(
            "d",
            json!({"id": 3, "price": "AA==", "born": 0, "seen": 0, "paid": ""}),
            Value::Null,
            14,
        ),
        // Kafka's own tombstone.
        Value::Null,
        event("c", Value::Null, row(4, "MDk="), 15),
        event("u", row(4, "MDk="), row(5, "MDk="), 16),
    ];
    for events in [events.clone(), events.map(with_schema)] {
        let stream = Stream::with_columns(configuration, COLUMNS).await;
        stream.connection.run(&call(&stream, &events, "")).await;
        assert_eq!(stream.rows().await[0], FIRST);
        let rows = stream.connection.rows("SELECT id, price, lsn FROM t").await;
        assert_eq!(rows, ["1 123.45 10", "2 -1.50 12", "5 123.45 16"]);
    }
}

async fn a_schema_types_new_columns(configuration: Configuration) {
    let stream = Stream::with_columns(configuration, "id INT").await;
    let events = [with_schema(event("c", Value::Null, row(1, "MDk="), 10))];
    stream.connection.run(&call(&stream, &events, ", new_columns => 'add'")).await;
    assert_eq!(
        stream.connection.rows("SELECT id, price, born, seen, paid, lsn FROM t").await,
        [FIRST]
    );
    assert_eq!(
        stream.connection.rows("SELECT typeof(price), typeof(born) FROM t").await,
        ["decimal(10,2) date"]
    );
}

async fn what_cannot_be_applied_is_refused(configuration: Configuration) {
    let stream = Stream::with_columns(
        configuration,
        "id INT, v STRING, price DECIMAL(9, 2), seen TIMESTAMP, lsn BIGINT",
    )
    .await;
    let by_row = call(&stream, &[event("d", json!({"id": 1, "lsn": 0}), Value::Null, 1)], "")
        .replace("source.lsn", "lsn");
    stream.connection.assert_refused(&by_row, "only a stand-in").await;
    let toasted = json!({"id": 1, "v": "__debezium_unavailable_value"});
    for (event, cause) in [
        (event("u", Value::Null, toasted, 1), "REPLICA IDENTITY FULL"),
        (event("c", Value::Null, json!({"id": 1, "price": "1000"}), 1), "digits or Base64"),
        (
            event("c", Value::Null, json!({"id": 1, "seen": 1_700_000_000}), 1),
            "seconds or milliseconds",
        ),
        (event("t", Value::Null, Value::Null, 1), "truncates the table"),
        (json!({"id": 1, "v": "flat"}), "no Debezium event"),
    ] {
        stream.connection.assert_refused(&call(&stream, &[event], ""), cause).await;
    }
}
