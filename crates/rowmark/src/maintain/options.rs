//! The `options` map of a procedure. None is ever dropped in silence.

use std::collections::BTreeMap;
use std::str::FromStr;

use rowmark_table::{Error, Result};

pub(super) struct Options {
    procedure: &'static str,
    /// Those that have not been asked for.
    left: BTreeMap<String, String>,
    known: Vec<&'static str>,
    warnings: Vec<String>,
}

impl Options {
    pub(super) fn new(procedure: &'static str, pairs: Vec<(String, String)>) -> Self {
        let left = pairs.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        Self { procedure, left, known: Vec::new(), warnings: Vec::new() }
    }

    /// The option `key`, if `parse` takes its value. Otherwise the error says what was `expected`.
    pub(super) fn take<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        let Some(value) = self.left.remove(key) else { return Ok(None) };
        match parse(value.trim().to_lowercase().as_str()) {
            None => Err(Error::invalid(format!("the option '{key}' is '{value}', not {expected}"))),
            parsed => Ok(parsed),
        }
    }

    pub(super) fn flag(&mut self, key: &'static str) -> Result<Option<bool>> {
        self.take(key, "true or false", |value| value.parse().ok())
    }

    pub(super) fn count<T: FromStr>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.take(key, "a whole number of 0 or more", |value| value.parse().ok())
    }

    pub(super) fn positive<T>(&mut self, key: &'static str) -> Result<Option<T>>
    where
        T: FromStr + Default + PartialOrd,
    {
        let parse = |value: &str| value.parse().ok().filter(|number| *number > T::default());
        self.take(key, "a whole number above 0", parse)
    }

    /// Warns of those of `keys` that are given: they only tune Spark.
    pub(super) fn ignore(&mut self, keys: &[&'static str]) {
        self.known.extend(keys);
        let given = keys.iter().filter(|key| self.left.remove(**key).is_some());
        self.warnings
            .extend(given.map(|key| format!("the option '{key}' has no effect in rowmark")));
    }

    /// Refuses any option that was not asked for, and gives the warnings.
    pub(super) fn finish(self) -> Result<Vec<String>> {
        match self.left.keys().next() {
            Some(key) => Err(Error::invalid(format!("{} has no option '{key}'", self.procedure))
                .suggesting(key, self.known)),
            None => Ok(self.warnings),
        }
    }
}
