//! Files as people save them give what the clean file gives, or a message that says why not.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;

use super::Stream;
use crate::configuration::Configuration;
use crate::warehouse::assert_has;

const COLUMNS: &str = "id STRING, full_name STRING, price DECIMAL(8, 2), born DATE, seq INT";
const CLEAN: &str =
    "id,full_name,price,born,seq\n007,Zoë,1234.50,2026-04-03,1\n8,Åke,0.25,2026-12-25,1\n";
const LINES: &str = r#"{"id": "007", "full_name": "Zoë", "price": 1234.50, "born": "2026-04-03", "seq": 1}
{"id": 8, "full_name": "Åke", "price": 0.25, "born": "2026-12-25", "seq": 1}"#;
const ROWS: [&str; 2] = ["007 Zoë 1234.50 2026-04-03 1", "8 Åke 0.25 2026-12-25 1"];

async fn stream() -> Stream {
    Stream::with_columns(Configuration::DELTA_MERGE_ON_READ, COLUMNS).await
}

/// The forms that either format can have.
fn encodings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let marked = format!("\u{feff}{text}");
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(text.as_bytes()).unwrap();
    vec![
        ("clean", text.into()),
        ("marked", marked.clone().into()),
        ("utf-16le", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("unmarked utf-16", text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("windows-1252", text.chars().map(|it| u8::try_from(it).unwrap()).collect()),
        ("crlf", text.replace('\n', "\r\n").into()),
        ("blank lines", format!("\n{}\n", text.replace('\n', "\n\n")).into()),
        ("gzip", gzip.finish().unwrap()),
    ]
}

fn csv_forms() -> Vec<(&'static str, Vec<u8>)> {
    let dated = |first, second| CLEAN.replace("2026-04-03", first).replace("2026-12-25", second);
    let semicolons = CLEAN.replace(',', ";");
    let forms = [
        ("cr", CLEAN.replace('\n', "\r")),
        ("spaced", CLEAN.replace("Zoë", "\"Zoë\"").replace(',', ", ")),
        ("tabs", CLEAN.replace(',', "\t")),
        ("decimal commas", semicolons.replace('.', ",")),
        ("thousands", semicolons.replace('.', ",").replace("1234", "1.234")),
        ("quoted thousands", CLEAN.replace("1234.50", "\"1,234.50\"")),
        ("named separator", format!("sep=;\n{semicolons}")),
        ("semicolons", semicolons),
        ("title", format!("Customers, as of May\n\n{CLEAN}")),
        ("padded title", format!("Customers,,,,\n,,,,\n{CLEAN}")),
        ("headers", CLEAN.replace("id,full_name,price", "ID, Full Name ,PRICE")),
        ("day first", dated("03/04/2026", "25/12/2026")),
        ("month first", dated("4/3/2026", "12/25/2026")),
        ("points", dated("03.04.2026", "25.12.2026")),
        ("names", dated("3 Apr 2026", "\"December 25, 2026\"")),
        ("compact", dated("20260403", "20261225")),
    ];
    [encodings(CLEAN), forms.map(|(name, text)| (name, text.into())).into()].concat()
}

fn json_forms() -> Vec<(&'static str, Vec<u8>)> {
    let array = format!("[{}]", LINES.replace('\n', ","));
    let forms = [
        ("indented", array.replace(", ", ",\n    ").replace('{', "\n  {\n    ")),
        ("array", array),
        ("headers", LINES.replace("\"full_name\"", "\"Full Name\"").replace("\"id\"", "\"ID\"")),
    ];
    [encodings(LINES), forms.map(|(name, text)| (name, text.into())).into()].concat()
}

async fn each_form_gives_the_same_rows(format: &str, forms: Vec<(&str, Vec<u8>)>) {
    for (form, content) in forms {
        let (stream, name) = (stream().await, format!("{form}.{format}"));
        let (connection, path) = (&stream.connection, stream.warehouse.input(&name, &content));
        connection.run(&stream.call(&name, &content, "")).await;
        assert_eq!(stream.rows().await, ROWS, "applying {name}");

        connection
            .run(&format!("INSERT OVERWRITE t BY NAME SELECT * FROM {format}.`{path}`"))
            .await;
        assert_eq!(stream.rows().await, ROWS, "inserting {name}");

        let erase = format!(
            "CALL system.erase('t', keys => '{path}', reason => 'r', requested_by => 'w', dry_run => true)"
        );
        assert_eq!(connection.records(&erase).await[0]["num_rows"], "2", "with the keys of {name}");
    }
}

#[tokio::test]
async fn each_form_of_csv_gives_the_same_rows() {
    each_form_gives_the_same_rows("csv", csv_forms()).await;
}

#[tokio::test]
async fn each_form_of_json_gives_the_same_rows() {
    each_form_gives_the_same_rows("json", json_forms()).await;
}

#[tokio::test]
async fn what_is_ambiguous_names_the_option_that_settles_it() {
    for (cells, sample, option, value, row) in [
        ("1;03/04/2026", "'03/04/2026' in line 2", "dateFormat", "MM/dd/yyyy", "1.00 2026-03-04"),
        ("1;03/04/2026", "ambiguous", "dateFormat", "dd/MM/yyyy", "1.00 2026-04-03"),
        ("1;25.12.26", "two digits", "dateFormat", "dd.MM.yy", "1.00 2026-12-25"),
        ("1.230;2026-01-01", "'1.230' in line 2", "decimal", ",", "1230.00 2026-01-01"),
    ] {
        let (stream, text) = (stream().await, format!("id;seq;price;born\n1;1;{cells}"));
        for part in [sample, option] {
            stream.connection.assert_refused(&stream.call("doubt.csv", &text, ""), part).await;
        }
        stream
            .connection
            .run(&stream.call(
                "doubt.csv",
                &text,
                &format!(", options => map('{option}', '{value}')"),
            ))
            .await;
        assert_eq!(stream.connection.rows("SELECT price, born FROM t").await, [row]);
    }
}

#[tokio::test]
async fn a_bad_row_stops_the_batch_unless_it_is_collected() {
    let stream = stream().await;
    let text = format!("{CLEAN}\n9,\"two\nlines\",cheap,,1\n=10,short\n").replace('\n', "\r\n");
    let (call, files) = (stream.call("bad.csv", &text, ""), stream.warehouse.files().await);
    for part in ["line 5 of ", "bad.csv, column `price`: 'cheap'"] {
        stream.connection.assert_refused(&call, part).await;
    }
    assert!(
        stream
            .warehouse
            .files()
            .await
            .difference(&files)
            .all(|file| file.ends_with("/secret.json"))
    );

    let rejects = stream.warehouse.input("rejects.csv", "");
    let counts = stream
        .connection
        .records(&stream.call("bad.csv", &text, &format!(", rejects => '{rejects}'")))
        .await;
    assert_eq!([&counts[0]["num_events"], &counts[0]["num_rejected_rows"]], ["2", "2"]);
    assert_eq!(stream.rows().await, ROWS);
    let collected =
        stream.connection.rows(&format!("SELECT line, `column` FROM csv.`{rejects}`")).await;
    assert_eq!(collected, ["5 price", "7 NULL"]);
    assert_has(&fs::read_to_string(rejects).unwrap(), "'=10,short");
}

#[tokio::test]
async fn a_file_that_is_not_what_it_should_be_is_named() {
    let stream = stream().await;
    let cases: [(&[u8], &str); 9] = [
        (b"PK\x03\x04 a workbook", "save it as CSV"),
        (b"id,seq\n1,1\n\"2,1\n3,1\n", "line 3"),
        (b"id,seq,full_name\n1,1,\xc3\xa9\n2,1,\xe9\n", "line 3 is not UTF-8"),
        (b"[{\"id\": 1, \"seq\": 1},\n{\"id\": 2, \"se", "odd"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb", "cannot read"),
        (b"<html>502 Bad Gateway</html>", "no key `id`"),
        (b"id,seq,price\n1,1,1.125\n2,1,\"1,50\"\n", "'1.125' in line 2 is ambiguous"),
        (b"id,seq,born\n1,1,2026-01-01 12:00:00\n", "no value of the type"),
        (b"key,seq\n1,1\n", "no key `id`"),
    ];
    for (content, cause) in cases {
        stream.connection.assert_refused(&stream.call("odd", content, ""), cause).await;
    }
    assert_eq!(stream.rows().await, [""; 0]);
}

#[tokio::test]
async fn a_number_of_json_has_a_point_whatever_its_strings_have() {
    let (stream, lines) = (
        stream().await,
        r#"{"id": 1, "seq": 1, "price": 1.230} {"id": 2, "seq": 1, "price": "2,5"}"#,
    );
    stream
        .connection
        .run(&stream.call("mixed.json", lines, ", options => map('decimal', ',')"))
        .await;
    assert_eq!(stream.connection.rows("SELECT price FROM t").await, ["1.23", "2.50"]);
}

#[tokio::test]
async fn a_header_without_its_first_name_is_no_title() {
    let stream = stream().await;
    let path = stream.warehouse.input("pandas.csv", ",city\nalice,Paris\nbob,Rome\n");
    assert_eq!(
        stream.connection.rows(&format!("SELECT city FROM csv.`{path}`")).await,
        ["Paris", "Rome"]
    );
}
