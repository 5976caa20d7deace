//! The columns of the checkpoints that we write.

use arrow::datatypes::DataType::{Boolean, Int32, Int64, Utf8};
use arrow::datatypes::{DataType, Field, Schema};

use crate::definition::LogSettings;

pub(super) const ADD: &str = "add";
pub(super) const REMOVE: &str = "remove";
pub(super) const PARSED_STATS: &str = "stats_parsed";
pub(super) const PARSED_PARTITION: &str = "partitionValues_parsed";

/// Without the parsed columns of `add`, which depend on the table's.
pub(super) fn schema(settings: &LogSettings) -> Schema {
    let vector = record(
        "deletionVector",
        [
            column("storageType", Utf8),
            column("pathOrInlineDv", Utf8),
            column("offset", Int32),
            column("sizeInBytes", Int32),
            column("cardinality", Int64),
        ],
    );
    let of_file = [
        column("path", Utf8),
        strings("partitionValues"),
        column("size", Int64),
        column("dataChange", Boolean),
        vector,
        column("baseRowId", Int64),
        column("defaultRowCommitVersion", Int64),
    ];
    let of_add =
        [column("modificationTime", Int64), strings("tags"), column("clusteringProvider", Utf8)];
    let stats = settings.stats_as_json.then(|| column("stats", Utf8));
    let of_remove = [column("deletionTimestamp", Int64), column("extendedFileMetadata", Boolean)];

    let mut columns = vec![
        record(
            "txn",
            [column("appId", Utf8), column("version", Int64), column("lastUpdated", Int64)],
        ),
        record(ADD, of_file.iter().cloned().chain(of_add).chain(stats)),
        record(REMOVE, of_file.into_iter().chain(of_remove)),
        record(
            "metaData",
            [
                column("id", Utf8),
                column("name", Utf8),
                column("description", Utf8),
                record("format", [column("provider", Utf8), strings("options")]),
                column("schemaString", Utf8),
                names("partitionColumns"),
                strings("configuration"),
                column("createdTime", Int64),
            ],
        ),
        record(
            "protocol",
            [
                column("minReaderVersion", Int32),
                column("minWriterVersion", Int32),
                names("readerFeatures"),
                names("writerFeatures"),
            ],
        ),
        record(
            "domainMetadata",
            [column("domain", Utf8), column("configuration", Utf8), column("removed", Boolean)],
        ),
    ];
    if settings.v2_checkpoints {
        columns.push(record("checkpointMetadata", [column("version", Int64), strings("tags")]));
        columns.push(record(
            "sidecar",
            [
                column("path", Utf8),
                column("sizeInBytes", Int64),
                column("modificationTime", Int64),
                strings("tags"),
            ],
        ));
    }
    Schema::new(columns)
}

pub(super) fn column(name: &str, data_type: DataType) -> Field {
    Field::new(name, data_type, true)
}

fn record(name: &str, fields: impl IntoIterator<Item = Field>) -> Field {
    column(name, DataType::Struct(fields.into_iter().collect()))
}

fn names(name: &str) -> Field {
    Field::new_list(name, column("element", Utf8), true)
}

fn strings(name: &str) -> Field {
    let (key, value) = (Field::new("key", Utf8, false), column("value", Utf8));
    Field::new_map(name, "key_value", key, value, false, true)
}
