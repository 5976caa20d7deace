//! Results for a person to read.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::Result;
use arrow::util::display::{FormatOptions, array_value_to_string};
use comfy_table::{CellAlignment, ContentArrangement};

use super::{Printer, plain, printable};

/// A longer result is printed as several tables, since each is held in memory to be measured.
const PAGE_ROWS: usize = 10_000;

/// Cells wrap to fit a terminal, unless it has less room than this for each column.
const LEAST_WRAPPED_WIDTH: usize = 16;

/// In the order of `comfy_table::TableComponent`: the borders of Spark's `show()`.
const BORDERS: &str = "||--+-++|    ++++++";

const TIMESTAMP: Option<&str> = Some("%Y-%m-%d %H:%M:%S%.f");
const OPTIONS: FormatOptions = FormatOptions::new()
    .with_null("NULL")
    .with_timestamp_format(TIMESTAMP)
    .with_timestamp_tz_format(TIMESTAMP);

pub struct Table {
    /// The header, without rows.
    blank: comfy_table::Table,
    page: comfy_table::Table,
}

impl Table {
    pub fn new(schema: &Schema) -> Self {
        let fields = schema.fields();
        let mut blank = comfy_table::Table::new();
        blank.load_preset(BORDERS).set_header(fields.iter().map(|field| printable(field.name())));
        for (column, field) in blank.column_iter_mut().zip(fields) {
            if field.data_type().is_numeric() {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        if blank
            .width()
            .is_some_and(|width| usize::from(width) >= LEAST_WRAPPED_WIDTH * fields.len())
        {
            blank.set_content_arrangement(ContentArrangement::Dynamic);
        }
        Self { page: blank.clone(), blank }
    }
}

impl Printer for Table {
    fn rows(&mut self, batch: &RecordBatch) -> Result<String> {
        let columns: Vec<_> =
            batch.columns().iter().map(|array| plain(array, &OPTIONS)).collect::<Result<_>>()?;
        let mut out = String::new();
        for row in 0..batch.num_rows() {
            if self.page.row_count() == PAGE_ROWS {
                out += &self.finish();
            }
            let cells = columns.iter().map(|cells| {
                let mut text = String::new();
                cells(row, &mut text).map(|()| printable(&text).into_owned())
            });
            self.page.add_row(cells.collect::<Result<Vec<_>>>()?);
        }
        Ok(out)
    }

    fn finish(&mut self) -> String {
        let mut page = std::mem::replace(&mut self.page, self.blank.clone());
        if page.column_count() == 0 { String::new() } else { format!("{page}\n") }
    }
}

/// A plan or a definition, as its lines.
pub struct Text;

impl Printer for Text {
    fn rows(&mut self, batch: &RecordBatch) -> Result<String> {
        let mut out = String::new();
        for column in batch.columns() {
            for row in 0..batch.num_rows() {
                let text = array_value_to_string(column, row)?;
                out.extend(text.lines().map(|line| printable(line) + "\n"));
            }
        }
        Ok(out)
    }

    fn finish(&mut self) -> String {
        String::new()
    }
}
