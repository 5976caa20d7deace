//! One line of JSON for each result.

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema};
use arrow::error::Result;
use rowmark_table::arrow_text::json_objects;

use super::Printer;

pub struct Json {
    fields: Fields,
    is_open: bool,
}

impl Json {
    pub fn new(schema: &Schema) -> Self {
        Self { fields: schema.fields().clone(), is_open: false }
    }
}

impl Printer for Json {
    fn rows(&mut self, batch: &RecordBatch) -> Result<String> {
        let objects = json_objects(&self.fields, batch.columns())?;
        let mut out = String::new();
        for row in 0..batch.num_rows() {
            out.push(if self.is_open || row > 0 { ',' } else { '[' });
            objects(row, &mut out)?;
        }
        self.is_open |= !out.is_empty();
        Ok(out)
    }

    fn finish(&mut self) -> String {
        if self.is_open { "]\n" } else { "[]\n" }.into()
    }

    fn abandon(&mut self) -> String {
        if self.is_open { "\n" } else { "" }.into()
    }
}
