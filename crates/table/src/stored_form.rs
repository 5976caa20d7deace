//! What a table makes of a string before it stores it. A key that comes from outside has to take
//! the same form, or it would miss its row.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, StringViewArray};
use arrow::compute::nullif;
use arrow::datatypes::DataType;
use itertools::Itertools;

use crate::{Result, TableInfo, Value, WriteRules};

/// The key under which the Arrow field of a `char(n)` column has its length.
pub const PADDED_KEY: &str = "rowmark:padded";

/// Columns go by their names.
#[derive(Debug)]
pub struct StoredForm {
    padded: BTreeMap<String, usize>,
    empty_is_null: BTreeSet<String>,
}

impl StoredForm {
    pub fn of(table: &TableInfo, rules: &WriteRules) -> Self {
        let fields = || table.schema.fields.iter();
        let padded = fields().filter_map(|it| Some((it.name.clone(), *table.padded.get(&it.id)?)));
        let emptied = fields().filter(|it| rules.empty_is_null.contains(&it.id));
        Self {
            padded: padded.collect(),
            empty_is_null: emptied.map(|it| it.name.clone()).collect(),
        }
    }

    /// Whether every value is stored as it is.
    pub fn is_plain(&self) -> bool {
        self.padded.is_empty() && self.empty_is_null.is_empty()
    }

    pub fn is_padded(&self, column: &str) -> bool {
        self.padded.contains_key(column)
    }

    pub fn apply(&self, column: &str, values: &ArrayRef) -> Result<ArrayRef> {
        let values: ArrayRef = match self.padded.get(column).zip(values.as_string_view_opt()) {
            Some((length, texts)) => {
                Arc::new(StringViewArray::from_iter(texts.iter().map(|it| Some(pad(it?, *length)))))
            }
            None => values.clone(),
        };
        if self.empty_is_null.contains(column) { empty_as_null(&values) } else { Ok(values) }
    }
}

/// `text` at `length` characters, unless that would cut off more than spaces.
pub fn pad(text: &str, length: usize) -> String {
    let text = text.trim_end_matches(' ');
    text.chars().chain(std::iter::repeat(' ')).take(length.max(text.chars().count())).collect()
}

/// The ways in which files may have `key`, a value for each of the columns `ids`. Spark pads a
/// `char(n)`, and other writers do not know that they should.
pub fn paddings(
    key: Vec<Option<Value>>,
    ids: &[i32],
    lengths: &BTreeMap<i32, usize>,
) -> Vec<Vec<Option<Value>>> {
    if !ids.iter().any(|id| lengths.contains_key(id)) {
        return vec![key];
    }
    let up_to = |most: usize| {
        let padded = |(value, id): (&Option<Value>, _)| match (value, lengths.get(id)) {
            (Some(Value::String(text)), Some(length)) => {
                Some(Value::String(pad(text, most.min(*length))))
            }
            _ => value.clone(),
        };
        key.iter().zip(ids).map(padded).collect_vec()
    };
    [up_to(usize::MAX), up_to(0), key.clone()].into_iter().unique().collect()
}

fn empty_as_null(values: &ArrayRef) -> Result<ArrayRef> {
    let is_empty = match values.data_type() {
        DataType::Utf8View => BooleanArray::from_unary(values.as_string_view(), str::is_empty),
        DataType::Binary => BooleanArray::from_unary(values.as_binary::<i32>(), <[u8]>::is_empty),
        _ => return Ok(values.clone()),
    };
    Ok(nullif(values, &is_empty)?)
}
