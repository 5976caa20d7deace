//! Results as text, a batch at a time.

mod csv;
mod json;
mod table;

use std::borrow::Cow;

use arrow::array::{Array, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::error::Result;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use clap::ValueEnum;
use rowmark::Output;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    /// Aligned columns, for reading
    Table,
    /// A header and rows; NULL is nothing, the empty string is ""
    Csv,
    /// One line for each statement: an array of row objects
    Json,
}

/// Turns one result into text. Each method returns what is to be printed next.
pub trait Printer {
    fn rows(&mut self, batch: &RecordBatch) -> Result<String>;

    fn finish(&mut self) -> String;

    /// Ends a result that an error has cut short, without making it look whole.
    fn abandon(&mut self) -> String {
        String::new()
    }
}

impl Format {
    pub fn printer(self, output: &Output) -> Box<dyn Printer> {
        match self {
            Self::Table if output.is_text() => Box::new(table::Text),
            Self::Table => Box::new(table::Table::new(&output.schema())),
            Self::Csv => Box::new(csv::Csv::new(&output.schema())),
            Self::Json => Box::new(json::Json::new(&output.schema())),
        }
    }
}

/// Appends the value in one row of an array.
type Cells<'a> = Box<dyn Fn(usize, &mut String) -> Result<()> + 'a>;

/// Values as Arrow displays them, except that infinity is spelt as in Spark.
fn plain<'a>(array: &'a dyn Array, options: &FormatOptions<'a>) -> Result<Cells<'a>> {
    let formatter = ArrayFormatter::try_new(array, options)?;
    let (is_float, options) = (array.data_type().is_floating(), options.clone());
    Ok(Box::new(move |row, out| {
        if let Err(error) = formatter.value(row).write(out) {
            out.push_str(&far_off_date(array, row, &options).ok_or(error)?);
        }
        if is_float && out.ends_with("inf") {
            out.replace_range(out.len() - "inf".len().., "Infinity");
        }
        Ok(())
    }))
}

/// Arrow's calendar ends before Spark's, and tables do use the last timestamp for "never". The
/// calendar repeats after 400 years, so such a date is displayed as a near one with another year.
fn far_off_date(array: &dyn Array, row: usize, options: &FormatOptions) -> Option<String> {
    const DAYS_IN_ERA: i64 = 146_097;
    let era = match array.data_type() {
        DataType::Date32 => DAYS_IN_ERA,
        DataType::Timestamp(TimeUnit::Microsecond, _) => DAYS_IN_ERA * 86_400_000_000,
        _ => return None,
    };
    let ticks =
        cast(&array.slice(row, 1), &DataType::Int64).ok()?.as_primitive::<Int64Type>().value(0);
    let near = cast(&Int64Array::from(vec![ticks.rem_euclid(era)]), array.data_type()).ok()?;
    let text = ArrayFormatter::try_new(&near, options).ok()?.value(0).try_to_string().ok()?;
    let (year, rest) = text.split_once('-')?;
    Some(format!("{:+}-{rest}", year.parse::<i64>().ok()? + 400 * ticks.div_euclid(era)))
}

/// `text` with every character escaped that would move the cursor or command a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}
