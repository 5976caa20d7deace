//! Reads a Delta table's change feed by the protocol's rules, with the Parquet library.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::delta_log::DeltaLog;
use crate::warehouse::{Connection, cells, file_name};

/// The changes after version `base`, each as a row's values and then the kind of change.
pub async fn since(base: u64, log: &DeltaLog, db: &Connection) -> Vec<Vec<String>> {
    let mut changes = Vec::new();
    for version in base + 1..=log.head() {
        let files = log.actions(version, "cdc");
        // A commit that has change files is told by them alone.
        if files.is_empty() {
            changes.extend(of_whole_files(version, log, db).await);
        }
        changes.extend(files.iter().flat_map(|file| of_change_file(file, log)));
    }
    changes
}

async fn of_whole_files(version: u64, log: &DeltaLog, db: &Connection) -> Vec<Vec<String>> {
    let mut changes = Vec::new();
    for (action, kind, state) in [("remove", "delete", version - 1), ("add", "insert", version)] {
        let files = log.actions(version, action).into_iter();
        let files = files.filter(|file| file["dataChange"] == true);
        let files: Vec<_> = files.map(|file| log.file_of(&file)).collect();
        if files.is_empty() {
            continue;
        }
        let table = log.table.display();
        let query = format!("SELECT *, '{kind}', _file FROM delta.`{table}` VERSION AS OF {state}");
        for mut row in db.try_cells(&query).await.unwrap() {
            let home = row.pop().unwrap();
            if files.iter().any(|file| file.ends_with(file_name(&home))) {
                changes.push(row);
            }
        }
    }
    changes
}

fn of_change_file(action: &Value, log: &DeltaLog) -> Vec<Vec<String>> {
    let file = File::open(log.file_of(action)).unwrap();
    assert_eq!(action["size"], file.metadata().unwrap().len(), "{action}");
    assert_eq!(action["dataChange"], false, "{action}");
    let schema = log.schema();
    let batches = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
    let batches = batches.map(Result::unwrap).map(|batch| {
        let fields = schema["fields"].as_array().unwrap().iter();
        let values = fields.map(|field| column(field, &batch, &action["partitionValues"]));
        let kind = batch.column_by_name("_change_type").unwrap().clone();
        RecordBatch::try_from_iter(values.chain([kind]).map(|values| ("", values))).unwrap()
    });
    cells(&batches.collect::<Vec<_>>())
}

fn column(field: &Value, batch: &RecordBatch, partition: &Value) -> ArrayRef {
    let physical = field["metadata"].get("delta.columnMapping.physicalName");
    let name = physical.unwrap_or(&field["name"]).as_str().unwrap();
    let Some(value) = partition.get(name) else {
        return batch.column_by_name(name).unwrap_or_else(|| panic!("no column {name}")).clone();
    };
    let text = value.as_str().filter(|text| !text.is_empty());
    let values = StringArray::from(vec![text; batch.num_rows()]);
    match field["type"].as_str() {
        Some("timestamp") => {
            cast(&values, &DataType::Timestamp(TimeUnit::Microsecond, None)).unwrap()
        }
        _ => Arc::new(values),
    }
}
