//! Reading what was stored, without the code that stored it.

use std::path::PathBuf;

use apache_avro::types::Value as Avro;
use rowmark_table::{LiveFile, local_path};
use serde_json::{Value as Json, json};

pub fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap().trim_end_matches(".parquet")
}

pub fn names(files: &[LiveFile]) -> Vec<String> {
    files.iter().map(|live| name_of(&live.file.path).to_owned()).collect()
}

pub fn on_disk(location: &str) -> PathBuf {
    local_path(location).unwrap()
}

pub fn read(location: &str) -> Vec<u8> {
    std::fs::read(on_disk(location)).unwrap()
}

/// An Avro file as `apache-avro`'s own reader sees it, by field name.
pub fn records(location: &str) -> Vec<Json> {
    let content = read(location);
    let reader = apache_avro::Reader::new(content.as_slice()).unwrap();
    reader.map(|record: Result<Avro, _>| record.unwrap().try_into().unwrap()).collect()
}

/// The header of an Avro file, with its schema as JSON.
pub fn header(location: &str) -> Json {
    let schema = apache_avro::Schema::map(apache_avro::Schema::Bytes).build();
    let reader = apache_avro::reader::datum::GenericDatumReader::builder(&schema).build().unwrap();
    let Ok(Avro::Map(pairs)) = reader.read_value(&mut &read(location)[4..]) else { panic!() };
    let mut header = json!({});
    for (key, value) in pairs {
        let Avro::Bytes(bytes) = value else { panic!() };
        let is_json = matches!(bytes.first(), Some(b'{' | b'['));
        let text = String::from_utf8(bytes).unwrap();
        header[key] = if is_json { serde_json::from_str(&text).unwrap() } else { text.into() };
    }
    header
}

/// One member of each of some JSON objects, by its pointer.
pub fn pluck<'a>(objects: impl IntoIterator<Item = &'a Json>, pointer: &str) -> Json {
    objects.into_iter().map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect()
}
