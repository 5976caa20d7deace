//! The ways in which people write numbers and dates.

mod dates;
mod guess;
mod numbers;

use itertools::Itertools;

pub(super) use dates::{DateOrder, read_date};
pub(super) use guess::Guess;
pub(super) use numbers::{DecimalMark, read_number};

/// What all spellings of a column's name share: `Order ID` is `order_id`.
pub(super) fn fold(name: &str) -> String {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The index of the one of `names` that a file's column `name` stands for.
pub(super) fn find_name<'a>(
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Option<usize> {
    let sole = |same: &dyn Fn(&str) -> bool| names.clone().positions(same).exactly_one().ok();
    let (lower, folded) = (name.to_lowercase(), fold(name));
    sole(&|it| it == name)
        .or_else(|| sole(&|it| it.to_lowercase() == lower))
        .or_else(|| sole(&|it| !folded.is_empty() && fold(it) == folded))
}
