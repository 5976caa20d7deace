//! Files that claim more than the limits allow, or that nobody would write.

#[path = "../../../../fuzz/checks/mutations.rs"]
mod mutations;
#[path = "../../../../fuzz/checks/puffin.rs"]
mod puffin;

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rowmark_table::{Delete, ErrorKind, Filter, limits};
use serde_json::json;

use crate::support::*;

const MARKER: [u8; 16] = [7; 16];

fn long(value: u64) -> Vec<u8> {
    let mut bytes: Vec<_> = (0..10).map(|at| ((value << 1) >> (7 * at)) as u8 | 0x80).collect();
    bytes[9] &= 0x7f;
    bytes
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as u64), bytes].concat()
}

/// An Avro file whose one record has a field for each of `types`.
fn avro(types: &[serde_json::Value], codec: &str, block: &[u8]) -> Vec<u8> {
    let fields: Vec<_> = types.iter().map(|it| json!({ "name": "f", "type": it })).collect();
    let schema = json!({ "type": "record", "name": "r", "fields": fields }).to_string();
    let header = ["avro.schema", &schema, "avro.codec", codec].map(|it| sized(it.as_bytes()));
    let header = [long(2), header.concat(), long(0)].concat();
    [&b"Obj\x01"[..], &header, &MARKER, &long(1), &sized(block), &MARKER].concat()
}

#[tokio::test]
async fn an_avro_file_that_claims_too_much_is_refused() {
    let lake = Lake::new(3).await;
    lake.append("f", 0..8, &[]).await;
    let list = lake.snapshot()["manifest-list"].as_str().unwrap().to_owned();

    let list_of = |items| json!({ "type": "array", "items": items });
    let empty = json!({ "type": "record", "name": "empty", "fields": [] });
    let (huge, beyond) = (long(1 << 40), "is beyond the limit of 536870912");
    let cases = [
        (avro(&[json!("string")], "null", &huge), beyond),
        (avro(&[list_of(json!("long"))], "null", &huge), beyond),
        // Snappy's length, 4 GB, and a checksum.
        (avro(&[json!("long")], "snappy", &[0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0, 0, 0]), beyond),
        (
            avro(&[list_of(json!("null"))], "null", &long(9_000_000)),
            "repeats a type without content",
        ),
        (avro(&[empty, json!("empty")], "null", &[]), "repeats a type without content"),
    ];
    for (content, words) in cases {
        fs::write(on_disk(&list), content).unwrap();
        let outcome = lake.cold().plan(&Filter::True).await;
        assert_fails(outcome.clone(), ErrorKind::Corrupt, words);
        assert_fails(outcome, ErrorKind::Corrupt, &list);
    }
}

#[tokio::test]
async fn metadata_that_inflates_beyond_the_limit_is_refused() {
    let lake = Lake::new(2).await;
    let mut megabyte = GzEncoder::new(Vec::new(), Compression::default());
    megabyte.write_all(&[b' '; 1 << 20]).unwrap();
    let eight_gigabytes = megabyte.finish().unwrap().repeat(8 << 10);
    fs::write(on_disk(&lake.metadata_location()), eight_gigabytes).unwrap();
    let words = format!("table metadata of {} bytes or more", limits::METADATA.most + 1);
    assert_fails(lake.cold().plan(&Filter::True).await, ErrorKind::Corrupt, &words);
}

#[tokio::test]
async fn a_manifest_list_beyond_the_limit_is_refused_unread() {
    let lake = Lake::new(2).await;
    lake.append("f", 0..8, &[]).await;
    let list = on_disk(lake.snapshot()["manifest-list"].as_str().unwrap());
    fs::File::create(list).unwrap().set_len(limits::WHOLE_FILE.most + 1).unwrap();
    assert_fails(lake.cold().plan(&Filter::True).await, ErrorKind::Corrupt, "beyond the limit");
}

#[tokio::test]
async fn no_puffin_file_makes_the_reader_panic() {
    let lake = Lake::new(3).await;
    lake.append("f", 0..8, &[]).await;
    lake.mark("f", &[1, 5]).await;
    let deletes = lake.live("f").await.deletes;
    let [Delete::Vector { path, .. }] = &deletes[..] else { panic!("{deletes:?}") };
    mutations::try_mutants(vec![read(path)], puffin::check);
}
