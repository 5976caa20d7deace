//! Results as text, a batch at a time.

mod csv;
mod json;
mod table;

use std::borrow::Cow;

use arrow::array::RecordBatch;
use arrow::error::Result;
use clap::ValueEnum;
use rowmark::Output;
use rowmark_table::arrow_text::{json_values, plain};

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
