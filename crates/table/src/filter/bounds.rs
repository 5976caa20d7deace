//! One condition against what is known of one column.

use super::{Comparison, Filter, Match};
use crate::{ColumnMetrics, Value};

static NAN: Value = Value::Float(f64::NAN);

/// What is known of one column in a group of rows.
#[derive(Clone, Copy, Debug)]
pub struct Bounds<'a> {
    /// At or below every value other than NULL and NaN.
    pub lower: Option<&'a Value>,
    /// At or above every value other than NULL and NaN.
    pub upper: Option<&'a Value>,
    pub may_have_null: bool,
    /// Ignored unless the column is compared with a float.
    pub may_have_nan: bool,
    pub only_nulls: bool,
}

impl<'a> Bounds<'a> {
    /// The bounds of a column that has `metrics` over `rows` rows.
    pub fn of(metrics: &'a ColumnMetrics, rows: u64) -> Self {
        // Some writers count the NULLs of a nested field only where its parent is not NULL.
        let counts_every_row = metrics.value_count.is_none_or(|values| values == rows);
        Self {
            lower: metrics.lower.as_ref(),
            upper: metrics.upper.as_ref(),
            may_have_null: metrics.null_count != Some(0) || !counts_every_row,
            may_have_nan: metrics.nan_count != Some(0),
            only_nulls: metrics.null_count == Some(rows) && counts_every_row,
        }
    }

    /// Tests a condition on this column.
    pub fn test(&self, condition: &Filter) -> Match {
        let of_values = match condition {
            Filter::IsNull(_) if self.only_nulls => return Match::All,
            Filter::IsNull(_) if self.may_have_null => return Match::Some,
            Filter::IsNull(_) => return Match::None,
            _ if self.only_nulls => return Match::None,
            Filter::IsNotNull(_) => Match::All,
            Filter::Compare(_, comparison, value) => self.compare(*comparison, value),
            Filter::In(_, values) => self.contained_in(values),
            Filter::NotIn(_, values) => match self.contained_in(values) {
                Match::None => Match::All,
                Match::Some => Match::Some,
                Match::All => Match::None,
            },
            _ => Match::Some,
        };
        if self.may_have_null { of_values.min(Match::Some) } else { of_values }
    }

    /// The bounds that can be trusted beside `like`, with NaN as the largest value.
    fn range(&self, like: &Value) -> (Option<&'a Value>, Option<&'a Value>) {
        let is_unsound = |bound: &Value| bound.is_nan() || bound.kind() != like.kind();
        let is_inverted = self.lower.zip(self.upper).is_some_and(|(lower, upper)| lower > upper);
        if is_inverted || self.lower.into_iter().chain(self.upper).any(is_unsound) {
            return (None, None);
        }
        let has_nan = self.may_have_nan && matches!(like, Value::Float(_));
        (self.lower, if has_nan { Some(&NAN) } else { self.upper })
    }

    fn compare(&self, comparison: Comparison, value: &Value) -> Match {
        let holds = |bound: &Value| match comparison {
            Comparison::Less => bound < value,
            Comparison::AtMost => bound <= value,
            Comparison::Greater => bound > value,
            Comparison::AtLeast => bound >= value,
        };
        let (lower, upper) = self.range(value);
        let (likeliest, unlikeliest) = match comparison {
            Comparison::Less | Comparison::AtMost => (lower, upper),
            Comparison::Greater | Comparison::AtLeast => (upper, lower),
        };
        if likeliest.is_some_and(|bound| !holds(bound)) {
            Match::None
        } else if unlikeliest.is_some_and(holds) {
            Match::All
        } else {
            Match::Some
        }
    }

    fn contained_in(&self, values: &[Value]) -> Match {
        let Some(like) = values.first() else { return Match::None };
        let (lower, upper) = self.range(like);
        let start = lower.map_or(0, |lower| values.partition_point(|value| value < lower));
        match values.get(start) {
            None => Match::None,
            Some(first) if upper.is_some_and(|upper| first > upper) => Match::None,
            Some(_) if lower.is_some() && lower == upper => Match::All,
            Some(_) => Match::Some,
        }
    }
}
