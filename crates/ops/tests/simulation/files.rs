//! Data files in a trivial encoding, and the real files that say which of their rows are dead.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use itertools::Itertools;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use rowmark_table::{
    ColumnMetrics, DataFile, Delete, Environment, LiveFile, Partition, Result, RowSet, Snapshot,
    Storage, Value,
};

use crate::statement::Row;

/// A data file, with what it holds.
pub struct Contents {
    pub live: LiveFile,
    pub rows: Vec<Row>,
    pub dead: RowSet,
}

impl Contents {
    pub async fn read(storage: &dyn Storage, live: LiveFile) -> Result<Self> {
        let content = storage.read(&live.file.path).await?;
        let rows = serde_json::from_slice::<Vec<(i64, i64)>>(&content).unwrap();
        let rows = rows.into_iter().map(|(id, n)| Row { id, n }).collect();
        Ok(Self { rows, dead: dead_rows(storage, &live).await?, live })
    }

    /// Each with its position.
    pub fn visible(&self) -> impl Iterator<Item = (u64, Row)> {
        (0..).zip(self.rows.iter().copied()).filter(|(at, _)| !self.dead.contains(*at))
    }
}

pub async fn write(env: &Environment, base: &dyn Snapshot, rows: &[Row]) -> Result<DataFile> {
    let info = base.info();
    let path = format!("{}/data/{:016x}.json", info.location, env.ids.random());
    let content = serde_json::to_vec(&rows.iter().map(|it| (it.id, it.n)).collect_vec()).unwrap();
    let (size, row_count) = (content.len() as u64, rows.len() as u64);
    env.storage.write(&path, content.into()).await?;

    let metrics = |column: fn(&Row) -> i64| ColumnMetrics {
        value_count: Some(row_count),
        null_count: Some(0),
        lower: rows.iter().map(column).min().map(Value::Int),
        upper: rows.iter().map(column).max().map(Value::Int),
        ..ColumnMetrics::default()
    };
    let fields = info.schema.fields.iter().map(|field| field.id);
    Ok(DataFile {
        path,
        size,
        row_count,
        partition: Partition { spec: info.partition_spec.clone(), values: Vec::new() },
        metrics: fields.zip([metrics(|row| row.id), metrics(|row| row.n)]).collect(),
        ..DataFile::default()
    })
}

pub async fn dead_rows(storage: &dyn Storage, live: &LiveFile) -> Result<RowSet> {
    let mut dead = RowSet::default();
    for delete in &live.deletes {
        match delete {
            Delete::Vector { path, offset, length, cardinality } => {
                let range = *offset..offset + length;
                let rows = RowSet::decode(&storage.read_ranges(path, &[range]).await?[0], path)?;
                assert_eq!(rows.len(), *cardinality, "the cardinality of a vector in {path}");
                dead.unite(&rows);
            }
            Delete::Positions { path, target, .. } => {
                let content = storage.read(path).await?;
                for batch in ParquetRecordBatchReader::try_new(content, 1024).unwrap() {
                    let batch = batch.unwrap();
                    let paths = batch.column(0).as_string::<i32>();
                    assert!(paths.iter().all(|it| it == Some(target)), "{path} names another file");
                    let positions = batch.column(1).as_primitive::<Int64Type>().values();
                    dead.unite(&positions.iter().map(|at| *at as u64).collect());
                }
            }
            other => panic!("no statement writes {other:?}"),
        }
    }
    Ok(dead)
}
