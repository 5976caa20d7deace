//! CSV files. Unlike Spark's, the reader takes a header and infers types unless told not to.

use std::io::BufRead;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use arrow::datatypes::SchemaRef;
use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord};
use itertools::Itertools;
use rowmark_table::{Error, Field, Result, Type};

use super::Files;
use super::text::{BATCH_ROWS, Batches, Guess, TextFile, TextFormat, open};
use crate::arrays::batch_of;

pub(super) const OPTIONS: &[&str] =
    &["header", "inferSchema", "sep", "delimiter", "quote", "escape", "nullValue"];

/// Without an option, the one of these that the first line has most of.
const DELIMITERS: [u8; 4] = [b'|', b'\t', b';', b','];

#[derive(Clone, Debug)]
pub(super) struct Csv {
    has_header: bool,
    infers_types: bool,
    delimiter: Option<u8>,
    quote: u8,
    escape: Option<u8>,
    null_text: String,
}

impl Csv {
    pub(super) fn new(files: &Files) -> Result<Self> {
        let flag = |name: &str| match files.option(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("true") => Ok(true),
            Some("false") => Ok(false),
            Some(other) => Err(Error::invalid(format!(
                "the option `{name}` must be true or false, not '{other}'"
            ))),
        };
        let byte = |name: &str| match files.option(name).map(str::as_bytes) {
            None => Ok(None),
            Some([byte]) => Ok(Some(*byte)),
            Some(_) => {
                Err(Error::invalid(format!("the option `{name}` must be one ASCII character")))
            }
        };
        let quote = byte("quote")?.unwrap_or(b'"');
        Ok(Self {
            has_header: flag("header")?,
            infers_types: flag("inferSchema")?,
            delimiter: byte("sep")?.or(byte("delimiter")?),
            quote,
            escape: byte("escape")?.filter(|escape| *escape != quote),
            null_text: files.option("nullValue").unwrap_or_default().to_owned(),
        })
    }

    fn reader(&self, file: &TextFile) -> Result<Reader<impl BufRead + use<>>> {
        let (mut text, path) = (open(file)?, file.path());
        let start = text
            .fill_buf()
            .map_err(|error| Error::invalid(format!("cannot read {path}: {error}")))?;
        let first_line =
            start.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
        let unquoted = || first_line.split(|byte| *byte == self.quote).step_by(2).flatten();
        let commonest = DELIMITERS
            .into_iter()
            .max_by_key(|delimiter| unquoted().filter(|byte| *byte == delimiter).count());
        Ok(ReaderBuilder::new()
            .has_headers(self.has_header)
            .delimiter(self.delimiter.or(commonest).unwrap_or(b','))
            .quote(self.quote)
            .escape(self.escape)
            .from_reader(text))
    }

    fn names(&self, reader: &mut Reader<impl BufRead>, path: &str) -> Result<Vec<String>> {
        let name = |(index, name): (usize, &str)| match name.trim() {
            name if self.has_header && !name.is_empty() => name.to_owned(),
            _ => format!("_c{index}"),
        };
        let first = reader.headers().map_err(|error| malformed(path, &error))?;
        let names: Vec<String> = first.iter().enumerate().map(name).collect();
        match names.iter().duplicates().next() {
            Some(name) => {
                Err(Error::invalid(format!("the header of {path} has the column `{name}` twice")))
            }
            None => Ok(names),
        }
    }

    fn value<'a>(&self, text: &'a str) -> Option<&'a str> {
        (!text.is_empty() && text != self.null_text).then_some(text)
    }
}

impl TextFormat for Csv {
    const READS_STRINGS: bool = true;

    fn infer(&self, files: &[TextFile]) -> Result<Vec<Field>> {
        let (mut names, mut guesses) = (Vec::new(), Vec::new());
        let (mut record, mut is_empty) = (StringRecord::new(), self.infers_types);
        for file in files {
            let (mut reader, path) = (self.reader(file)?, file.path());
            let theirs = self.names(&mut reader, path)?;
            if names.is_empty() {
                guesses = vec![Guess::Nothing; theirs.len()];
                names = theirs;
            } else if !theirs.is_empty() && theirs != names {
                let (theirs, names) = (theirs.join(", "), names.join(", "));
                return Err(Error::invalid(format!(
                    "{path} has the columns {theirs}, but the files before it {names}"
                )));
            }
            while self.infers_types
                && reader.read_record(&mut record).map_err(|error| malformed(path, &error))?
            {
                is_empty = false;
                for (guess, text) in guesses.iter_mut().zip(&record) {
                    *guess = self.value(text).map_or(*guess, |text| guess.widened_by(text));
                }
            }
        }
        if names.is_empty() {
            return Err(Error::invalid(format!(
                "{} is empty, so it has no columns",
                files.iter().map(TextFile::path).join(", ")
            )));
        }
        // A header alone has to fit whatever table its rows would have.
        let data_type = |guess: Guess| if is_empty { Type::Void } else { guess.data_type() };
        Ok(names
            .into_iter()
            .zip(guesses)
            .map(|(name, guess)| Field::new(0, name, data_type(guess)))
            .collect())
    }

    fn read(&self, file: &TextFile, schema: &SchemaRef) -> Result<Batches> {
        let (csv, path, schema) = (self.clone(), file.path().to_owned(), schema.clone());
        let mut reader = self.reader(file)?;
        let mut record = StringRecord::new();
        let mut next_batch = move || {
            let mut columns: Vec<_> =
                schema.fields().iter().map(|_| StringViewBuilder::new()).collect();
            let mut rows = 0;
            while rows < BATCH_ROWS
                && reader.read_record(&mut record).map_err(|error| malformed(&path, &error))?
            {
                columns
                    .iter_mut()
                    .zip(&record)
                    .for_each(|(column, text)| column.append_option(csv.value(text)));
                rows += 1;
            }
            let columns = columns.iter_mut().map(|column| Arc::new(column.finish()) as ArrayRef);
            (rows > 0).then(|| batch_of(&schema, columns.collect(), rows)).transpose()
        };
        Ok(Box::new(std::iter::from_fn(move || next_batch().transpose())))
    }
}

fn malformed(path: &str, error: &csv::Error) -> Error {
    let line = error.position().map_or(1, csv::Position::line);
    match error.kind() {
        ErrorKind::UnequalLengths { expected_len, len, .. } => Error::invalid(format!(
            "line {line} of {path} has {len} fields, but the first line has {expected_len}"
        )),
        ErrorKind::Utf8 { .. } => Error::invalid(format!("line {line} of {path} is not UTF-8"))
            .with_hint("save the file as UTF-8"),
        _ => Error::invalid(format!("cannot read {path}: {error}")),
    }
}
