//! The first reading of text files: their columns, the types of those, and how each file spells them.

mod column;

use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{Error, Field, NameCase, Result, Type};

use self::column::{ColumnSurvey, Sample, Tally};
use super::decoding::TextFile;
use super::destination::{Binding, Expected};
use super::options::Conventions;
use super::spelling::{DateOrder, DecimalMark, find_name};
use super::text::Format;

/// How to read one file.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) format: Format,
    pub(super) file: Arc<TextFile>,
    /// For each column of the result, unless the file lacks it.
    pub(super) columns: Vec<Option<Source>>,
    pub(super) has_short_years: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// Among the file's own columns.
    pub(super) index: usize,
    pub(super) mark: DecimalMark,
    pub(super) order: DateOrder,
}

struct FileSurvey {
    file: Arc<TextFile>,
    /// Each with its index in the file.
    columns: Vec<(usize, String, ColumnSurvey)>,
    delimiter: Option<u8>,
    has_rows: bool,
}

/// The columns that hold every row of every file, and how to read each file into them.
pub(super) fn survey(
    format: &Format,
    files: &[Arc<TextFile>],
    conventions: Conventions,
    expected: &Expected,
) -> Result<(Vec<Field>, Vec<Layout>)> {
    let mut surveys: Vec<_> =
        files.iter().map(|file| FileSurvey::of(format, file, conventions)).try_collect()?;
    let own_names = surveys.iter().flat_map(FileSurvey::names).unique().collect_vec();
    let mut types = None;
    let binding = match expected.binding {
        Binding::ByPosition if own_names.len() != expected.fields.len() => Binding::Loose,
        binding => binding,
    };
    if binding == Binding::ByName {
        surveys.iter_mut().try_for_each(|survey| survey.take_names(&expected.fields))?;
    }
    if format.is_tabular() {
        check_same_columns(&surveys)?;
    }

    let mut fields = Vec::new();
    for (position, name) in surveys.iter().flat_map(FileSurvey::names).unique().enumerate() {
        let wanted = match binding {
            Binding::ByPosition => expected.fields.get(position),
            Binding::ByName => expected.fields.iter().find(|it| it.name == name),
            Binding::Loose => {
                expected.fields.iter().find(|it| NameCase::Ignore.same(&it.name, &name))
            }
        };
        let data_type = match wanted {
            Some(field) if binding != Binding::Loose => field.data_type.clone(),
            _ => {
                if types.is_none() {
                    types = Some(format.types(files)?);
                }
                let all = surveys.iter().filter_map(|it| Some((it.column(&name)?.1, it.delimiter)));
                let all = ColumnSurvey::united(all);
                let declared = types.iter().flatten().flatten().find(|it| it.name.trim() == name);
                let own = declared.map(|it| it.data_type.clone()).or(all.declared.clone());
                // A header alone has to fit whatever table its rows would have.
                let nothing = surveys.iter().all(|it| !it.has_rows).then_some(Type::Void);
                let own = own.or(nothing).unwrap_or_else(|| all.inferred());
                wanted
                    .map(|it| &it.data_type)
                    .filter(|it| all.prefers(it, &own))
                    .cloned()
                    .unwrap_or(own)
            }
        };
        fields.push(Field::new(0, name, data_type));
    }
    let layouts = surveys.iter().map(|it| it.layout(format, &fields, conventions)).try_collect()?;
    Ok((fields, layouts))
}

fn check_same_columns(surveys: &[FileSurvey]) -> Result<()> {
    let mut surveys = surveys.iter().filter(|it| !it.columns.is_empty());
    let Some(first) = surveys.next() else { return Ok(()) };
    match surveys.find(|it| it.names().sorted().ne(first.names().sorted())) {
        Some(odd) => Err(Error::invalid(format!(
            "{} has the columns {}, but the files before it {}",
            odd.file.name,
            odd.names().join(", "),
            first.names().join(", ")
        ))),
        None => Ok(()),
    }
}

impl FileSurvey {
    fn of(format: &Format, file: &Arc<TextFile>, conventions: Conventions) -> Result<Self> {
        let (mut records, mut surveys, mut has_rows) = (format.records(file)?, Vec::new(), false);
        let mut note = |line, column: usize, text: &str| {
            surveys.resize_with(surveys.len().max(column + 1), ColumnSurvey::default);
            surveys[column].note(line, text, conventions);
        };
        let mut has_good_rows = false;
        while let Some(record) = records.next(&mut note)? {
            (has_rows, has_good_rows) = (true, has_good_rows || record.is_ok());
        }
        let surveys = surveys.into_iter().chain(std::iter::repeat_with(ColumnSurvey::default));
        let mut columns = Vec::new();
        for (index, (name, mut survey)) in records.names().into_iter().zip(surveys).enumerate() {
            survey.declared = records.declared_type(index);
            // A spreadsheet saves the empty columns beside a table too.
            if name.is_some() && (has_good_rows || format.is_tabular()) || survey.has_values {
                columns.push((index, name.unwrap_or_else(|| format!("_c{index}")), survey));
            }
        }
        let survey = Self { file: file.clone(), columns, delimiter: records.delimiter(), has_rows };
        survey.check_names().map(|()| survey)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.columns.iter().map(|(_, name, _)| name.clone())
    }

    fn column(&self, name: &str) -> Option<(usize, &ColumnSurvey)> {
        self.columns.iter().find(|it| it.1 == name).map(|(index, _, survey)| (*index, survey))
    }

    fn take_names(&mut self, fields: &[Field]) -> Result<()> {
        let taken = self.names().collect_vec();
        for (_, name, _) in &mut self.columns {
            let field =
                find_name(name, fields.iter().map(|it| it.name.as_str())).map(|it| &fields[it]);
            if let Some(field) = field.filter(|field| !taken.contains(&field.name)) {
                name.clone_from(&field.name);
            }
        }
        self.check_names()
    }

    fn check_names(&self) -> Result<()> {
        match self.names().duplicates().next() {
            Some(name) => Err(Error::invalid(format!(
                "the header of {} has the column `{name}` twice",
                self.file.name
            ))),
            None => Ok(()),
        }
    }

    fn layout(
        &self,
        format: &Format,
        fields: &[Field],
        conventions: Conventions,
    ) -> Result<Layout> {
        let columns =
            || fields.iter().filter_map(|field| Some((field, self.column(&field.name)?.1)));
        let numbers =
            columns().filter(|(it, _)| is_number(&it.data_type)).map(|(_, it)| &it.numbers);
        let dates = columns().filter(|(it, _)| is_date(&it.data_type)).map(|(_, it)| &it.dates);
        let [numbers, dates] = [Tally::reading_of(numbers), Tally::reading_of(dates)];
        let source = |field: &Field| {
            let Some((index, survey)) = self.column(&field.name) else { return Ok(None) };
            let mut source = Source {
                index,
                mark: conventions.mark.unwrap_or(DecimalMark::Point),
                order: conventions.order.unwrap_or(DateOrder::Day),
            };
            if is_number(&field.data_type) && conventions.mark.is_none() {
                let reading = survey.numbers.reading(numbers, |it| self.usual_mark(field, it));
                source.mark = column::MARKS[reading.map_err(|it| self.ambiguous(field, &it))?];
            } else if is_date(&field.data_type) && conventions.order.is_none() {
                // Where dates have points, the day comes first.
                let reading = survey
                    .dates
                    .reading(dates, |it| it.split(' ').next()?.contains('.').then_some(0));
                source.order = column::ORDERS[reading.map_err(|it| self.ambiguous(field, &it))?];
            }
            Ok(Some(source))
        };
        Ok(Layout {
            format: format.clone(),
            file: self.file.clone(),
            columns: fields.iter().map(source).collect::<Result<_>>()?,
            has_short_years: conventions.has_short_years,
        })
    }

    /// For a number such as `1.234`. Semicolons are for those who write commas in their numbers,
    /// and nobody gives a whole number three decimals.
    fn usual_mark(&self, field: &Field, number: &str) -> Option<usize> {
        let is_whole = matches!(field.data_type, Type::Short | Type::Int | Type::Long);
        match number.contains('.') {
            true if self.delimiter != Some(b';') => Some(0),
            has_point => is_whole.then_some(usize::from(has_point)),
        }
    }

    fn ambiguous(&self, field: &Field, samples: &[&Sample]) -> Error {
        let (file, column) = (&self.file.name, &field.name);
        let (either, hint) = match is_number(&field.data_type) {
            true => ("a decimal point or a decimal comma", "`decimal` (--decimal): '.' or ','"),
            false => (
                "the day or the month first",
                "`dateFormat` (--date-format), such as 'dd/MM/yyyy' or 'MM/dd/yyyy'",
            ),
        };
        let shown =
            samples.iter().map(|it| format!("'{}' in line {}", it.text, it.line)).join(" and ");
        let verb = if samples.len() == 1 { "is ambiguous" } else { "contradict each other" };
        Error::invalid(format!(
            "{file}, column `{column}`: {shown} {verb}: the file may have {either}"
        ))
        .with_hint(format!(
            "give the option {hint}; in SQL, a view USING csv OPTIONS (...) takes it"
        ))
    }
}

pub(super) fn is_number(data_type: &Type) -> bool {
    use Type::*;
    matches!(data_type, Byte | Short | Int | Long | Float | Double | Decimal { .. })
}

pub(super) fn is_date(data_type: &Type) -> bool {
    matches!(data_type, Type::Date | Type::Timestamp { .. })
}
