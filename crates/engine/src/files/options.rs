//! The options that say what a text file leaves open. Their names ignore case.

use std::collections::BTreeMap;

use encoding_rs::Encoding;
use rowmark_table::{Error, Result};

use super::spelling::{DateOrder, DecimalMark};

/// Of every text format.
pub(super) const OF_TEXT: &[&str] = &["dateFormat", "decimal", "encoding"];

#[derive(Clone, Copy)]
pub(super) struct Options<'a>(pub(super) &'a BTreeMap<String, String>);

/// Whatever is not given is found out from each file.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Conventions {
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) mark: Option<DecimalMark>,
    pub(super) order: Option<DateOrder>,
    pub(super) has_short_years: bool,
}

impl<'a> Options<'a> {
    pub(super) fn check(self, known: &[&[&str]]) -> Result<()> {
        let known = known.concat();
        match self.0.keys().find(|key| !known.iter().any(|it| it.eq_ignore_ascii_case(key))) {
            Some(key) => Err(Error::unsupported(format!("the option `{key}` is not supported"))
                .suggesting(key, known)),
            None => Ok(()),
        }
    }

    pub(super) fn text(self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, it)| it.as_str())
    }

    /// `expected` ends the sentence "it must be".
    pub(super) fn get<T>(
        self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let refusal =
            || Error::invalid(format!("the option `{name}` must be {expected}, not '{text}'"));
        parse(text).map(Some).ok_or_else(refusal)
    }

    pub(super) fn flag(self, name: &str) -> Result<Option<bool>> {
        self.get(name, "true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    pub(super) fn conventions(self) -> Result<Conventions> {
        let encoding = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
        let mark = |text: &str| match text.to_ascii_lowercase().as_str() {
            "." | "point" => Some(DecimalMark::Point),
            "," | "comma" => Some(DecimalMark::Comma),
            _ => None,
        };
        let pattern = self.text("dateFormat").unwrap_or_default();
        Ok(Conventions {
            encoding: self.get(
                "encoding",
                "one such as utf-8, utf-16 or windows-1252",
                encoding,
            )?,
            mark: self.get("decimal", "'.' or ','", mark)?,
            order: self.get("dateFormat", "a pattern such as dd/MM/yyyy", DateOrder::of_pattern)?,
            has_short_years: pattern.matches(['y', 'Y']).count() == 2 || pattern.contains("%y"),
        })
    }
}
