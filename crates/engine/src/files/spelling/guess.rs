//! The type of a column that is spelt as SQL spells values.

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::{NaiveDate, Utc};
use rowmark_table::Type;

/// The narrowest type that holds some texts without changing what they say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::files) enum Guess {
    #[default]
    Nothing,
    Int,
    Long,
    Double,
    Boolean,
    Date,
    Timestamp,
    String,
}

impl Guess {
    #[must_use]
    pub(in crate::files) fn widened_by(self, text: &str) -> Self {
        if self == Self::String { self } else { self.widened_to(Self::of(text.trim())) }
    }

    #[must_use]
    pub(in crate::files) fn widened_to(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Nothing, wider) | (Self::Date, wider @ Self::Timestamp) => wider,
            (narrower, wider) if narrower == wider || wider <= Self::Double => wider,
            _ => Self::String,
        }
    }

    pub(in crate::files) fn data_type(self) -> Type {
        match self {
            Self::Int => Type::Int,
            Self::Long => Type::Long,
            Self::Double => Type::Double,
            Self::Boolean => Type::Boolean,
            Self::Date => Type::Date,
            Self::Timestamp => Type::TIMESTAMP,
            Self::Nothing | Self::String => Type::String,
        }
    }

    /// `007` and `+49...` are codes, which a number would spoil.
    pub(in crate::files) fn is_code(text: &str) -> bool {
        let digits = text.strip_prefix('-').unwrap_or(text);
        matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..])
    }

    fn of(text: &str) -> Self {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let is_code = Self::is_code(text);
        let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit());
        match text.len() {
            _ if is_whole && !is_code && text.parse::<i32>().is_ok() => Self::Int,
            _ if is_whole && !is_code && text.parse::<i64>().is_ok() => Self::Long,
            _ if !is_whole
                && !is_code
                && text.parse::<f64>().is_ok_and(|f| f.is_finite() || text == "NaN") =>
            {
                Self::Double
            }
            _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
                Self::Boolean
            }
            10 if text.parse::<NaiveDate>().is_ok() => Self::Date,
            19.. if text.as_bytes()[13] == b':' && string_to_datetime(&Utc, text).is_ok() => {
                Self::Timestamp
            }
            _ => Self::String,
        }
    }
}
