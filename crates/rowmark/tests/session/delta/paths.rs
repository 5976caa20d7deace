//! A file's path is escaped once on disk and once more in the log, and neither is its partition.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::warehouse::{Warehouse, file_name};

on_delta!(paths_and_partitions_with_special_characters_stay_as_their_writer_spelt_them);

/// A partition value, and its folder as another writer spells it in the log.
const PLACES: [(Option<&str>, &str); 8] = [
    (Some("x y"), "name=x%20y"),
    (Some("x/y"), "name=x%252Fy"),
    (Some("x%20y"), "name=x%252520y"),
    (Some("x+y"), "name=x+y"),
    (Some("x=y"), "name=x%253Dy"),
    (Some("é"), "name=é"),
    (Some("ü"), "name%3d%c3%bc"),
    (None, "name=__HIVE_DEFAULT_PARTITION__"),
];

/// Moves the file of an `add` into the other writer's folder.
fn respell(add: &mut Value, log: &DeltaLog) {
    let value = add["partitionValues"]["name"].as_str();
    let (_, folder) = PLACES.iter().find(|(name, _)| *name == value).unwrap();
    let from = log.file_of(add);
    add["path"] = format!("{folder}/{}", file_name(from.to_str().unwrap())).into();
    let to = log.file_of(add);
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::rename(from, to).unwrap();
}

async fn paths_and_partitions_with_special_characters_stay_as_their_writer_spelt_them(
    on: Configuration,
) {
    let warehouse = Warehouse::new();
    let log = DeltaLog::at(&warehouse.path().join("a b%20c"));
    let table = format!("delta.`{}`", log.table.display());
    let names =
        PLACES.iter().map(|(name, _)| name.map_or("(NULL)".into(), |it| format!("('{it}')")));
    let names = format!("VALUES {} AS n(name)", names.format(", "));
    let rows = format!("SELECT id, name FROM range(3), {names}");
    let create = format!("CREATE TABLE {table} {} PARTITIONED BY (name) AS {rows}", on.using());
    warehouse.connect().await.run(&create).await;
    log.edit_adds(|add| respell(add, &log));

    let merge = format!(
        "MERGE INTO {table} t USING ({rows} WHERE id = 0) s ON t.id = s.id AND t.name <=> s.name
         WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    );
    for (sql, counts, left) in [
        (&merge, "8 8 0 0", "true"),
        (&merge, "8 8 0 0", "true"),
        (&format!("DELETE FROM {table} WHERE id = 1"), "8 0 8 0", "id <> 1"),
        (&format!("DELETE FROM {table} WHERE id = 2"), "8 0 8 0", "id = 0"),
    ] {
        let db = warehouse.connect().await;
        assert_eq!(db.rows(sql).await, [counts], "{sql}");
        let expected = db.rows(&format!("{rows} WHERE {left}")).await;
        assert_eq!(db.rows(&format!("SELECT * FROM {table}")).await, expected, "{sql}");
        for add in log.replay() {
            assert!(log.file_of(&add).is_file(), "{add}");
            assert!(!add["path"].as_str().unwrap().contains(' '), "{add}");
        }
    }
}
