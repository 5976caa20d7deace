//! The rows of one result, encoded as they come.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, make_array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::ipc::writer::StreamWriter;
use itertools::Itertools;
use rowmark_table::arrow_text::{json_objects, json_values};
use serde_json::value::RawValue;

use crate::answer::Rows;
use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// JSON, with an array for each row.
    Arrays,
    Objects,
    Arrow,
}

pub(crate) struct Encoder {
    encoding: Encoding,
    schema: SchemaRef,
    json: String,
    /// They wait for the time, which goes before them.
    batches: Vec<RecordBatch>,
    pub rows: usize,
    pub bytes: usize,
}

impl Encoder {
    pub fn new(encoding: Encoding, schema: SchemaRef) -> Self {
        Self { encoding, schema, json: "[".into(), batches: Vec::new(), rows: 0, bytes: 0 }
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<(), Problem> {
        match self.encoding {
            Encoding::Arrow => {
                let columns = batch.columns().iter().map(compacted).collect_vec();
                self.bytes += columns.iter().map(|it| it.get_buffer_memory_size()).sum::<usize>();
                self.batches.push(
                    RecordBatch::try_new(batch.schema(), columns).unwrap_or_else(|_| batch.clone()),
                );
            }
            _ => {
                self.add_json(batch)?;
                self.bytes = self.json.len();
            }
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    /// An Arrow stream has `notes` as the metadata of its schema.
    pub fn finish(self, notes: HashMap<String, String>) -> Result<Rows, Problem> {
        if self.encoding != Encoding::Arrow {
            return RawValue::from_string(self.json + "]")
                .map(Rows::Json)
                .map_err(Problem::internal);
        }
        let mut writer =
            StreamWriter::try_new(Vec::new(), &Schema::clone(&self.schema).with_metadata(notes))?;
        self.batches.iter().try_for_each(|batch| writer.write(batch))?;
        Ok(Rows::Arrow(writer.into_inner()?))
    }

    fn add_json(&mut self, batch: &RecordBatch) -> Result<(), Problem> {
        let (cells, [open, close]) = match self.encoding {
            Encoding::Objects => {
                (vec![json_objects(self.schema.fields(), batch.columns())?], ["", ""])
            }
            _ => (
                batch.columns().iter().map(|column| json_values(column)).try_collect()?,
                ["[", "]"],
            ),
        };
        for row in 0..batch.num_rows() {
            self.json.extend([if self.rows + row > 0 { "," } else { "" }, open]);
            for (index, cell) in cells.iter().enumerate() {
                self.json.push_str(if index > 0 { "," } else { "" });
                cell(row, &mut self.json)?;
            }
            self.json.push_str(close);
        }
        Ok(())
    }
}

/// Views share their buffers with rows that are not in the result, and may have been deleted.
fn compacted(column: &ArrayRef) -> ArrayRef {
    let children = || {
        column
            .to_data()
            .child_data()
            .iter()
            .map(|it| compacted(&make_array(it.clone())).to_data())
            .collect_vec()
    };
    match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        nested if nested.is_nested() => column
            .to_data()
            .into_builder()
            .child_data(children())
            .build()
            .map_or_else(|_| column.clone(), make_array),
        _ => column.clone(),
    }
}
