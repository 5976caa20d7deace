//! Comparing, suggesting and quoting names.

use std::borrow::Cow;

/// Whether names that differ only by case are the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum NameCase {
    #[default]
    Ignore,
    Exact,
}

impl NameCase {
    pub fn same(self, left: &str, right: &str) -> bool {
        left == right || self.fold(left) == self.fold(right)
    }

    /// The spelling that all names equal to `name` share.
    pub fn fold(self, name: &str) -> Cow<'_, str> {
        match self {
            Self::Ignore if name.chars().any(char::is_uppercase) => name.to_lowercase().into(),
            _ => name.into(),
        }
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest_name<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let wanted = name.to_lowercase();
    let tolerance = (wanted.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&wanted, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| {
            let is_cut_short = wanted.len() >= 3 && candidate.to_lowercase().starts_with(&wanted);
            *distance <= tolerance || is_cut_short
        })
        .min()
        .map(|(_, candidate)| candidate)
}

/// `name` as SQL: bare where that reads back the same, else in backticks.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let is_bare = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.into() } else { format!("`{}`", name.replace('`', "``")).into() }
}

/// As a string literal of SQL.
pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
