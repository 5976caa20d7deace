//! The second reading of a text file: its cells as values, and the rows that have none.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringViewArray,
    StringViewBuilder, new_null_array,
};
use arrow::compute::{concat, filter_record_batch};
use arrow::datatypes::{self, DataType, SchemaRef};
use arrow::json::ReaderBuilder;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use rowmark_spark::parse_strings;
use rowmark_table::{Error, Field, Result, Type, exact_cast};
use uuid::Uuid;

use super::spelling::{DecimalMark, read_date, read_number};
use super::survey::{Layout, Source, is_date, is_number};
use crate::arrays::batch_of;

const BATCH_ROWS: usize = 8192;
/// So much of a value stands in a message.
const SHOWN_CHARACTERS: usize = 60;
/// What exports write for NULL. In a column of strings they are just strings.
const NULLS: [&str; 4] = ["", "null", "NULL", "\\N"];

/// Some rows of one file.
pub struct Portion {
    pub file: Arc<str>,
    pub rows: RecordBatch,
    /// Where each row starts. In Parquet it is the row's number.
    pub lines: Vec<u64>,
    pub bad: Vec<BadRow>,
}

#[derive(Clone, Debug)]
pub struct BadRow {
    pub file: Arc<str>,
    pub line: u64,
    pub column: Option<String>,
    pub fault: String,
    /// Its cells as a JSON object, or its text if it has none.
    pub content: String,
}

impl Portion {
    /// Fails on the first bad one.
    pub fn good_rows(self) -> Result<RecordBatch> {
        self.bad.iter().min_by_key(|bad| bad.line).map_or(Ok(self.rows), |bad| Err(bad.to_error()))
    }

    /// Moves the rows that have a fault, each with its column, among the bad ones.
    pub fn reject(
        &mut self,
        faults: Vec<(usize, &str, String)>,
        content: impl Fn(usize) -> String,
    ) -> Result<()> {
        if faults.is_empty() {
            return Ok(());
        }
        let mut is_good = vec![true; self.lines.len()];
        for (row, column, fault) in faults {
            if std::mem::take(&mut is_good[row]) {
                let (file, line, column) =
                    (self.file.clone(), self.lines[row], Some(column.to_owned()));
                self.bad.push(BadRow { file, line, column, fault, content: content(row) });
            }
        }
        self.bad.sort_by_key(|bad| bad.line);
        self.lines =
            self.lines.iter().zip(&is_good).filter(|(_, it)| **it).map(|(it, _)| *it).collect();
        self.rows = filter_record_batch(&self.rows, &BooleanArray::from(is_good))?;
        Ok(())
    }
}

impl BadRow {
    pub fn to_error(&self) -> Error {
        let Self { file, line, column, fault, .. } = self;
        let column = column.as_ref().map(|name| format!(", column `{name}`")).unwrap_or_default();
        Error::invalid(format!("line {line} of {file}{column}: {fault}"))
    }
}

/// `schema` has `fields` as a query does.
pub(super) fn portions<'a>(
    layout: &'a Layout,
    fields: &'a [Field],
    schema: &'a SchemaRef,
) -> Result<impl Iterator<Item = Result<Portion>> + 'a> {
    let mut records = layout.format.records(&layout.file)?;
    let sources = layout.columns.iter().map(|it| it.as_ref().map(|it| it.index)).collect_vec();
    let width = sources.iter().flatten().max().map_or(0, |last| last + 1);
    let places = (0..width).map(|own| sources.iter().position(|it| *it == Some(own))).collect_vec();
    let mut next = move || {
        let mut cells = fields.iter().map(|_| StringViewBuilder::new()).collect_vec();
        let (mut lines, mut bad) = (Vec::new(), Vec::new());
        while lines.len() + bad.len() < BATCH_ROWS {
            let mut keep = |_, own: usize, text: &str| {
                places
                    .get(own)
                    .into_iter()
                    .flatten()
                    .for_each(|place| cells[*place].append_value(text));
            };
            match records.next(&mut keep)? {
                None => break,
                Some(Err(row)) => bad.push(row),
                Some(Ok(line)) => lines.push(line),
            }
            let lacking = cells.iter_mut().filter(|it| it.len() < lines.len());
            lacking.for_each(StringViewBuilder::append_null);
        }
        if lines.is_empty() && bad.is_empty() {
            return Ok(None);
        }
        let cells = cells.iter_mut().map(StringViewBuilder::finish).collect_vec();
        typed(layout, fields, schema, &cells, lines, bad).map(Some)
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

fn typed(
    layout: &Layout,
    fields: &[Field],
    schema: &SchemaRef,
    cells: &[StringViewArray],
    lines: Vec<u64>,
    bad: Vec<BadRow>,
) -> Result<Portion> {
    let (mut columns, mut faults) = (Vec::new(), Vec::new());
    for (field, texts, source, to) in
        itertools::izip!(fields, cells, &layout.columns, schema.fields())
    {
        let Some(source) = source.as_ref().filter(|_| field.data_type != Type::Void) else {
            columns.push(new_null_array(to.data_type(), lines.len()));
            continue;
        };
        let values = convert(layout, source, texts, &field.data_type, to.data_type())?;
        if values.null_count() > texts.null_count() {
            let rows = texts.iter().enumerate().filter(|(row, _)| values.is_null(*row));
            let rows = rows.filter_map(|(row, text)| {
                Some((row, text.filter(|it| !NULLS.contains(&it.trim()))?))
            });
            faults.extend(rows.map(|(row, text)| {
                (row, field.name.as_str(), misfit(text, source, &field.data_type))
            }));
        }
        columns.push(values);
    }
    let rows = batch_of(schema, columns, lines.len())?;
    let mut portion = Portion { file: layout.file.name.clone(), rows, lines, bad };
    portion.reject(faults, |row| {
        let cells = fields.iter().zip(cells).filter(|(_, texts)| texts.is_valid(row));
        serde_json::Value::from_iter(cells.map(|(field, texts)| (&field.name, texts.value(row))))
            .to_string()
    })?;
    Ok(portion)
}

/// With NULL for each text that is no value of the type.
fn convert(
    layout: &Layout,
    source: &Source,
    texts: &StringViewArray,
    data_type: &Type,
    to: &DataType,
) -> Result<ArrayRef> {
    fn respelt<'a>(
        texts: &'a StringViewArray,
        read: impl Fn(&'a str) -> Option<Cow<'a, str>>,
    ) -> StringViewArray {
        texts.iter().map(|text| read(text?.trim())).collect()
    }
    let is_whole = to.is_integer();
    match data_type {
        Type::String => Ok(Arc::new(texts.clone())),
        Type::Uuid => {
            Ok(Arc::new(respelt(texts, |it| Some(Uuid::parse_str(it).ok()?.to_string().into()))))
        }
        Type::Binary | Type::Fixed(_) if layout.format.has_binary_as_base64() => {
            let bytes: BinaryArray =
                texts.iter().map(|it| BASE64_STANDARD.decode(it?).ok()).collect();
            exact_cast(&bytes, to)
        }
        Type::Binary | Type::Fixed(_) => exact_cast(texts, to),
        nested if nested.is_nested() => from_json(texts, to),
        number if is_number(number) => {
            // JSON's own numbers have a point, whatever its strings have.
            let is_native = |text: &str| !layout.format.is_tabular() && text.parse::<f64>().is_ok();
            let mark_of = |text| if is_native(text) { DecimalMark::Point } else { source.mark };
            let read = |text| {
                read_number(text, mark_of(text))
                    .map(|it| if is_whole { without_zeros(it) } else { it })
            };
            parse_strings(&respelt(texts, read), to)
        }
        date if is_date(date) => {
            // Cutting off a time would make equals of two keys, or of two sequences.
            let fits = |text: &Cow<'_, str>| *date != Type::Date || is_midnight(text);
            parse_strings(
                &respelt(texts, |it| {
                    read_date(it, source.order, layout.has_short_years).filter(fits)
                }),
                to,
            )
        }
        _ => parse_strings(texts, to),
    }
}

/// Of a date as SQL spells it.
fn is_midnight(text: &str) -> bool {
    let time = text.get("2000-01-01 ".len()..).unwrap_or_default();
    time.chars()
        .take_while(|it| it.is_ascii_digit() || ":.".contains(*it))
        .all(|it| "0:.".contains(it))
}

/// A column with gaps has often passed through floats, and has `7.0` for 7.
fn without_zeros(number: Cow<'_, str>) -> Cow<'_, str> {
    match number.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => {
            whole.to_owned().into()
        }
        _ => number,
    }
}

fn from_json(texts: &StringViewArray, to: &DataType) -> Result<ArrayRef> {
    let decode = |texts: &[Option<&str>]| {
        let field = datatypes::Field::new("value", to.clone(), true);
        let builder = ReaderBuilder::new_with_field(field).with_batch_size(texts.len() + 1);
        let mut decoder =
            builder.with_coerce_primitive(true).with_strict_mode(true).build_decoder().ok()?;
        for text in texts {
            decoder.decode(text.unwrap_or("null").as_bytes()).and(decoder.decode(b"\n")).ok()?;
        }
        let values = decoder.flush().ok()??.column(0).clone();
        (values.len() == texts.len()).then_some(values)
    };
    let texts = texts.iter().collect_vec();
    if let Some(values) = decode(&texts).or(texts.is_empty().then(|| new_null_array(to, 0))) {
        return Ok(values);
    }
    let each = texts
        .chunks(1)
        .map(|text| decode(text).unwrap_or_else(|| new_null_array(to, 1)))
        .collect_vec();
    Ok(concat(&each.iter().map(Arc::as_ref).collect_vec())?)
}

fn misfit(text: &str, source: &Source, data_type: &Type) -> String {
    let cut =
        text.char_indices().nth(SHOWN_CHARACTERS).map(|(end, _)| format!("{}...", &text[..end]));
    let shown = cut.as_deref().unwrap_or(text);
    let has_short_year = is_date(data_type)
        && read_date(text.trim(), source.order, false).is_none()
        && read_date(text.trim(), source.order, true).is_some();
    match has_short_year {
        true => format!(
            "'{shown}' has a year of two digits, which needs the option `dateFormat` (--date-format)"
        ),
        false => format!("'{shown}' is no value of the type {data_type}"),
    }
}
