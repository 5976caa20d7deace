//! CSV as in RFC 4180. It is written here because only a NULL may be an empty field without
//! quotes, and CSV libraries choose quotes by the text alone.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::Result;
use arrow::util::display::FormatOptions;

use super::{Printer, json_values, plain};

pub struct Csv {
    /// Until it is printed.
    header: String,
}

impl Csv {
    pub fn new(schema: &Schema) -> Self {
        let mut header = String::new();
        for (column, field) in schema.fields().iter().enumerate() {
            push_field(field.name(), &mut header);
            header.push(if column + 1 == schema.fields().len() { '\n' } else { ',' });
        }
        Self { header }
    }
}

impl Printer for Csv {
    fn rows(&mut self, batch: &RecordBatch) -> Result<String> {
        let columns = batch.columns().iter().map(|array| {
            let is_nested = array.data_type().is_nested();
            let cells =
                if is_nested { json_values(array) } else { plain(array, &FormatOptions::new()) };
            Ok((cells?, array.logical_nulls()))
        });
        let columns: Vec<_> = columns.collect::<Result<_>>()?;

        let (mut out, mut value) = (self.finish(), String::new());
        for row in 0..batch.num_rows() {
            for (column, (cells, nulls)) in columns.iter().enumerate() {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    value.clear();
                    cells(row, &mut value)?;
                    push_field(&value, &mut out);
                }
                out.push(if column + 1 == columns.len() { '\n' } else { ',' });
            }
        }
        Ok(out)
    }

    fn finish(&mut self) -> String {
        std::mem::take(&mut self.header)
    }
}

fn push_field(text: &str, out: &mut String) {
    if text.is_empty() || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(text);
    }
}
