//! What the texts of one column could be.

use std::borrow::Cow;

use itertools::Itertools;
use rowmark_table::Type;

use crate::files::options::Conventions;
use crate::files::spelling::{DateOrder, DecimalMark, Guess, read_date, read_number};

/// The two readings of each kind of value, by the indexes that a [`Tally`] gives.
pub(super) const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
pub(super) const ORDERS: [DateOrder; 2] = [DateOrder::Day, DateOrder::Month];

#[derive(Clone, Default)]
pub(super) struct ColumnSurvey {
    pub(super) has_values: bool,
    pub(super) declared: Option<Type>,
    guess: Guess,
    pub(super) numbers: Tally,
    pub(super) dates: Tally,
    has_code: bool,
    has_time: bool,
    /// The most digits after the mark, where a number has just one reading.
    scale: usize,
    /// The same, where it has two.
    doubtful_scale: usize,
    /// In a file with commas between its cells, `1,2` may as well be a list.
    has_comma_delimiter: bool,
}

/// The first text of each kind: those that only one reading fits, and that both fit differently.
#[derive(Clone, Default)]
pub(super) struct Tally {
    only: [Option<Sample>; 2],
    either: Option<Sample>,
    has_misfit: bool,
}

#[derive(Clone)]
pub(super) struct Sample {
    pub(super) line: u64,
    pub(super) text: String,
}

impl ColumnSurvey {
    pub(super) fn note(&mut self, line: u64, text: &str, conventions: Conventions) {
        let text = text.trim();
        self.has_values = true;
        self.guess = self.guess.widened_by(text);
        self.has_code |= Guess::is_code(text);
        if text.len() != 8 && !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.dates.has_misfit = true;
            return;
        }

        let numbers = MARKS.map(|mark| read_number(text, conventions.mark.unwrap_or(mark)));
        let scales =
            numbers.iter().flatten().map(|it| it.split_once('.').map_or(0, |it| it.1.len()));
        let (least, most) = scales.minmax().into_option().unwrap_or_default();
        (self.scale, self.doubtful_scale) = (self.scale.max(least), self.doubtful_scale.max(most));
        self.numbers.note(line, text, &numbers);

        let read = |order| {
            read_date(text, conventions.order.unwrap_or(order), conventions.has_short_years)
        };
        let dates = match read(ORDERS[0]) {
            plain @ Some(Cow::Borrowed(_)) => [plain.clone(), plain],
            first => [first, read(ORDERS[1])],
        };
        self.has_time |= dates.iter().flatten().any(|date| date.len() > "2000-01-01".len());
        self.dates.note(line, text, &dates);
    }

    /// Of one column in several files, each with its delimiter. Each file has its own readings.
    pub(super) fn united<'a>(surveys: impl Iterator<Item = (&'a Self, Option<u8>)>) -> Self {
        surveys.fold(Self::default(), |mut all, (survey, delimiter)| {
            all.has_values |= survey.has_values;
            all.declared = all.declared.or(survey.declared.clone());
            all.guess = all.guess.widened_to(survey.guess);
            all.numbers.has_misfit |= !survey.numbers.is_consistent();
            all.dates.has_misfit |= !survey.dates.is_consistent();
            all.has_code |= survey.has_code;
            all.has_time |= survey.has_time;
            all.scale = all.scale.max(survey.scale);
            all.doubtful_scale = all.doubtful_scale.max(survey.doubtful_scale);
            all.has_comma_delimiter |= delimiter == Some(b',') && survey.numbers.only[0].is_none();
            all
        })
    }

    /// Digits in groups alone make no number: they may be an address or a telephone's.
    pub(super) fn inferred(&self) -> Type {
        let has_fraction = self.doubtful_scale > 0 && !self.has_comma_delimiter;
        match self.guess {
            Guess::String if !self.numbers.has_misfit && !self.has_code && has_fraction => {
                Type::Double
            }
            Guess::String if !self.dates.has_misfit && self.has_time => Type::TIMESTAMP,
            Guess::String if !self.dates.has_misfit && self.numbers.has_misfit => Type::Date,
            guess => guess.data_type(),
        }
    }

    /// Whether a target's type holds the texts at least as exactly as the column's `own` does.
    pub(super) fn prefers(&self, wanted: &Type, own: &Type) -> bool {
        let are_numbers = !self.numbers.has_misfit;
        match (wanted, own) {
            (_, Type::Void) => false,
            (Type::String, own) => !own.is_nested(),
            (_, Type::String) if !self.has_values => true,
            (Type::Decimal { scale, .. }, Type::String | Type::Double) => {
                are_numbers && self.doubtful_scale <= usize::from(*scale)
            }
            (Type::Int | Type::Long, Type::String) => are_numbers && self.scale == 0,
            (Type::Double, Type::String) => are_numbers,
            (Type::Date, Type::String) => !self.dates.has_misfit && !self.has_time,
            (Type::Timestamp { .. }, Type::String | Type::Timestamp { .. }) => {
                !self.dates.has_misfit
            }
            _ => false,
        }
    }
}

impl Tally {
    fn note(&mut self, line: u64, text: &str, readings: &[Option<Cow<'_, str>>; 2]) {
        let first = match readings {
            [None, None] => return self.has_misfit = true,
            [Some(one), Some(other)] if one == other => return,
            [Some(_), Some(_)] => &mut self.either,
            [Some(_), None] => &mut self.only[0],
            [None, Some(_)] => &mut self.only[1],
        };
        first.get_or_insert_with(|| Sample { line, text: text.to_owned() });
    }

    fn is_consistent(&self) -> bool {
        !self.has_misfit && self.only.iter().any(Option::is_none)
    }

    /// The reading on which all columns agree that show one.
    pub(super) fn reading_of<'a>(columns: impl Iterator<Item = &'a Self>) -> Option<usize> {
        columns.flat_map(|it| it.only.iter().positions(Option::is_some)).all_equal_value().ok()
    }

    /// The column's own, else the file's, else the `usual` one for a text; or the texts in doubt.
    pub(super) fn reading(
        &self,
        of_file: Option<usize>,
        usual: impl FnOnce(&str) -> Option<usize>,
    ) -> Result<usize, Vec<&Sample>> {
        if let [Some(one), Some(other)] = &self.only {
            return Err(vec![one, other]);
        }
        let own = self.only.iter().position(Option::is_some);
        let Some(sample) = &self.either else { return Ok(own.unwrap_or(0)) };
        // One stray value must not turn the usual reading of all others over.
        let readings = own.or(of_file).into_iter().chain(usual(&sample.text));
        readings.dedup().exactly_one().map_err(|_| vec![sample])
    }
}
