//! CSV files. Unlike Spark's, the reader takes a header and infers types unless told not to.

mod opening;

use std::io::{BufRead, Cursor, Read};

use csv::{Reader, ReaderBuilder, StringRecord, Terminator};
use itertools::Itertools;
use rowmark_table::{Error, Field, Result, Type};

use self::opening::Opening;
use super::decoding::TextFile;
use super::options::Options;
use super::text::{Cell, Records, TextFormat};
use super::typing::BadRow;

pub(super) const OPTIONS: &[&str] =
    &["header", "inferSchema", "sep", "delimiter", "quote", "escape", "nullValue", "skipRows"];

/// The opening is looked for within so much of a file.
const SAMPLE_BYTES: u64 = 256 << 10;
/// A last record after the file's own. The parser swallows it if a quote is never closed.
const END: &str = "\0";

#[derive(Clone, Debug)]
pub(super) struct Csv {
    has_header: bool,
    infers_types: bool,
    delimiter: Option<u8>,
    quote: u8,
    escape: Option<u8>,
    null_text: String,
    /// The lines before the header.
    skipped_lines: Option<usize>,
    /// Names that show a line to be the header.
    known_names: Vec<String>,
}

struct CsvRecords<'a> {
    csv: &'a Csv,
    file: &'a TextFile,
    reader: Reader<Box<dyn Read>>,
    opening: Opening,
    record: StringRecord,
    names: Vec<Option<String>>,
    /// The line of a first record that is no header, while it waits to be given out.
    waiting: Option<u64>,
    /// Whether a space follows each delimiter of the header, and so is no part of any cell.
    is_spaced: bool,
}

impl Csv {
    pub(super) fn new(options: Options<'_>, known: &[Field]) -> Result<Self> {
        let byte = |name: &str| {
            options.get(name, "one ASCII character", |text| match text.as_bytes() {
                [byte] => Some(*byte),
                br"\t" | b"tab" => Some(b'\t'),
                _ => None,
            })
        };
        let quote = byte("quote")?.unwrap_or(b'"');
        Ok(Self {
            has_header: options.flag("header")?.unwrap_or(true),
            infers_types: options.flag("inferSchema")?.unwrap_or(true),
            delimiter: byte("sep")?.or(byte("delimiter")?),
            quote,
            escape: byte("escape")?.filter(|escape| *escape != quote),
            null_text: options.text("nullValue").unwrap_or_default().to_owned(),
            skipped_lines: options.get("skipRows", "a number", |text| text.parse().ok())?,
            known_names: known.iter().map(|field| field.name.clone()).collect(),
        })
    }

    fn reader<R: Read>(&self, text: R, delimiter: u8, line_end: u8) -> Reader<R> {
        ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            // With its own reading of CRLF, the parser miscounts lines.
            .terminator(Terminator::Any(line_end))
            .quote(self.quote)
            .escape(self.escape)
            .from_reader(text)
    }
}

impl TextFormat for Csv {
    fn records<'a>(&'a self, file: &'a TextFile) -> Result<Box<dyn Records + 'a>> {
        let (mut text, mut sample) = (file.open()?, Vec::new());
        let read = text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample);
        read.map_err(|error| file.unreadable(&error))?;
        let opening = Opening::of(self, &sample);
        let mut text = Cursor::new(sample).chain(text);
        for _ in 0..opening.skipped_lines {
            if text.skip_until(opening.line_end).map_err(|error| file.unreadable(&error))? == 0 {
                break;
            }
        }
        let end = [&[opening.line_end], END.as_bytes(), &[opening.line_end]].concat();
        let text: Box<dyn Read> = Box::new(text.chain(Cursor::new(end)));
        let reader = self.reader(text, opening.delimiter, opening.line_end);
        let (record, names) = Default::default();
        let mut records = CsvRecords {
            csv: self,
            file,
            reader,
            opening,
            record,
            names,
            waiting: None,
            is_spaced: false,
        };
        if let Some(line) = records.advance()? {
            let name = |(index, name): (usize, &str)| match name.trim() {
                _ if !self.has_header => Some(format!("_c{index}")),
                name => Some(name.to_owned()).filter(|name| !name.is_empty()),
            };
            records.names = records.record.iter().enumerate().map(name).collect();
            records.is_spaced =
                self.has_header && records.record.iter().skip(1).all(|it| it.starts_with(' '));
            records.waiting = Some(line).filter(|_| !self.has_header);
        }
        Ok(Box::new(records))
    }

    fn is_tabular(&self) -> bool {
        true
    }
}

impl CsvRecords<'_> {
    /// Reads the next record that has something in it, and returns its first line.
    fn advance(&mut self) -> Result<Option<u64>> {
        loop {
            let is_read =
                self.reader.read_record(&mut self.record).map_err(|error| match error.kind() {
                    csv::ErrorKind::Io(error) => self.file.unreadable(error),
                    _ => Error::invalid(format!("cannot read {}: {error}", self.file.name)),
                })?;
            let text = self.record.as_slice();
            if !is_read || text == END {
                return Ok(None);
            }
            if text.trim().is_empty() {
                continue;
            }
            let (position, breaks) =
                (self.reader.position(), text.bytes().filter(|it| *it == b'\n').count());
            let is_unclosed = text
                .strip_suffix(char::from(self.opening.line_end))
                .is_some_and(|it| it.ends_with(END));
            let line = match self.opening.line_end {
                b'\n' => position.line() - u64::from(!is_unclosed) - breaks as u64,
                _ => position.record(),
            };
            let line = line + self.opening.skipped_lines as u64 + self.file.line_offset;
            if is_unclosed {
                let file = &self.file.name;
                return Err(Error::invalid(format!(
                    "line {line} of {file} has a quote that is never closed"
                )));
            }
            return Ok(Some(line));
        }
    }
}

impl Records for CsvRecords<'_> {
    fn next(&mut self, cell: &mut Cell<'_>) -> Result<Option<Result<u64, BadRow>>> {
        let Some(line) = self.waiting.take().map_or_else(|| self.advance(), |it| Ok(Some(it)))?
        else {
            return Ok(None);
        };
        let (found, wanted) = (self.record.len(), self.names.len());
        let texts = self.record.iter().enumerate().map(|(index, text)| match index + 1 == found {
            true => (index, text.strip_suffix('\r').unwrap_or(text)),
            false => (index, text),
        });
        let texts = texts.map(|(index, text)| {
            match text.strip_prefix(' ').filter(|_| self.is_spaced && index > 0) {
                Some(text) => (
                    index,
                    text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text),
                ),
                None => (index, text),
            }
        });
        // A delimiter at the end of a line adds nothing, and neither does one after the header.
        let is_whole = self.names.iter().skip(found).all(Option::is_none);
        if !is_whole || texts.clone().skip(wanted).any(|(_, text)| !text.is_empty()) {
            return Ok(Some(Err(BadRow {
                file: self.file.name.clone(),
                line,
                column: None,
                fault: format!("it has {found} fields, but the first line has {wanted}"),
                content: texts
                    .map(|(_, text)| text)
                    .join(&char::from(self.opening.delimiter).to_string()),
            })));
        }
        let values = texts.filter(|(_, text)| !text.is_empty() && *text != self.csv.null_text);
        values.for_each(|(index, text)| cell(line, index, text));
        Ok(Some(Ok(line)))
    }

    fn names(&self) -> Vec<Option<String>> {
        self.names.clone()
    }

    fn declared_type(&self, _: usize) -> Option<Type> {
        (!self.csv.infers_types).then_some(Type::String)
    }

    fn delimiter(&self) -> Option<u8> {
        Some(self.opening.delimiter)
    }
}
