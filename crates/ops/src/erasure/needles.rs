//! Finding the values that identify a subject where they stand outside of any row.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use percent_encoding::percent_decode_str;
use rowmark_engine::folder_spelling;
use rowmark_table::{Audit, DataFile, Error, Result, TableInfo, Transform, Type, Value};

use super::Owners;
use super::subject::Case;

/// A shorter string turns up in text by chance, and one below the second in any bytes.
const MIN_IN_TEXT: usize = 3;
const MIN_IN_BYTES: usize = 8;
/// Likewise for numbers.
const MIN_DIGITS: usize = 7;
const MIN_DIGITS_IN_REQUEST: usize = 5;
const REDACTED: &str = "[erased]";

pub(super) struct Needles {
    strings: AhoCorasick,
    /// The case of each of those.
    cases: Vec<usize>,
    values: HashMap<(i32, Value), Owners>,
    /// The names of partition folders, as we spell them.
    folders: HashMap<String, Owners>,
}

impl Needles {
    pub fn of(cases: &[Case], table: &TableInfo) -> Result<Self> {
        let (mut strings, mut values, mut folders) =
            (Vec::new(), HashMap::<_, Owners>::new(), HashMap::<_, Owners>::new());
        for (case, (id, value)) in
            cases.iter().enumerate().flat_map(|(at, it)| it.values.iter().map(move |it| (at, it)))
        {
            values.entry((*id, value.clone())).or_default().insert(case);
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Int(number) => number.to_string(),
                _ => continue,
            };
            let fields = table.partition_spec.fields.iter();
            let fields = fields
                .filter(|it| it.source_id == *id && it.transform == Transform::Identity)
                .map(|it| &it.name);
            for name in fields.chain(table.schema.field(*id).map(|field| &field.name)) {
                folders.entry(folder(name, &text)).or_default().insert(case);
            }
            let is_whole = table
                .schema
                .field(*id)
                .is_some_and(|it| matches!(it.data_type, Type::Int | Type::Long));
            if matches!(value, Value::String(_)) || is_whole && text.len() >= MIN_DIGITS {
                strings.push((text, case));
            }
        }
        Ok(Self { values, folders, ..Self::of_strings(strings)? })
    }

    /// For what a request says of itself, where even a part of the subject's values is too much.
    pub fn of_literals(literals: Vec<String>) -> Result<Self> {
        let is_telling =
            |text: &String| !is_number(text.as_bytes()) || text.len() >= MIN_DIGITS_IN_REQUEST;
        Self::of_strings(literals.into_iter().filter(is_telling).map(|text| (text, 0)).collect())
    }

    fn of_strings(strings: Vec<(String, usize)>) -> Result<Self> {
        let (strings, cases): (Vec<_>, _) =
            strings.into_iter().filter(|(text, _)| text.len() >= MIN_IN_TEXT).unzip();
        let (strings, (values, folders)) =
            (AhoCorasick::new(strings).map_err(Error::internal)?, Default::default());
        Ok(Self { strings, cases, values, folders })
    }

    pub fn has_strings(&self) -> bool {
        !self.cases.is_empty()
    }

    pub fn in_value<'a>(&'a self, text: &'a str) -> impl Iterator<Item = usize> + 'a {
        self.find(text.as_bytes(), MIN_IN_TEXT).map(|(case, _)| case)
    }

    /// As it is, and with the escapes of a URL undone.
    pub fn in_text(&self, text: &str) -> Owners {
        let decoded = unescaped(text);
        [text, &decoded]
            .into_iter()
            .flat_map(|text| self.find(text.as_bytes(), MIN_IN_TEXT))
            .map(|it| it.0)
            .collect()
    }

    /// Any file may be full of counts and sizes, so numbers do not count here.
    pub fn in_bytes(&self, bytes: &[u8]) -> Owners {
        let decoded = str::from_utf8(bytes).map(unescaped).ok();
        let least = if decoded.is_some() { MIN_IN_TEXT } else { MIN_IN_BYTES };
        let spellings = [bytes].into_iter().chain(decoded.as_ref().map(String::as_bytes));
        let found = spellings.flat_map(|bytes| {
            self.find(bytes, least).filter(|(_, range)| !is_number(&bytes[range.clone()]))
        });
        found.map(|(case, _)| case).collect()
    }

    /// In the folders of a partition.
    pub fn in_path(&self, path: &str) -> Owners {
        let parts = path.split('/').filter_map(|part| part.split_once('='));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        parts
            .filter_map(|(name, value)| self.folders.get(&folder(&decoded(name), &decoded(value))))
            .flatten()
            .copied()
            .collect()
    }

    pub fn in_partition(&self, file: &DataFile) -> Owners {
        let values =
            file.partition.fields().filter(|(field, _)| field.transform == Transform::Identity);
        self.among(values.filter_map(|(field, value)| Some((field.source_id, value?.clone()))))
    }

    pub fn in_bounds(&self, file: &DataFile) -> Owners {
        // A format may pad a maximum, in case it was cut.
        let plain = |bound: &Value| match bound {
            Value::String(text) => Value::String(text.trim_end_matches(char::MAX).to_owned()),
            other => other.clone(),
        };
        let bounds = file
            .metrics
            .iter()
            .flat_map(|(id, it)| it.lower.iter().chain(&it.upper).map(move |it| (*id, it)));
        self.among(bounds.map(|(id, bound)| (id, plain(bound))))
    }

    /// Returns whether anything was taken out.
    pub fn redact(&self, facts: &mut Audit) -> bool {
        let before = facts.clone();
        for fact in Audit::STATED.into_iter().chain([Audit::STATEMENT]) {
            let Some(text) =
                before.get(fact).filter(|it| fact != Audit::STATEMENT || it.contains('`'))
            else {
                continue;
            };
            let mut found: Vec<_> =
                self.find(text.as_bytes(), MIN_IN_TEXT).map(|(_, range)| range).collect();
            found.sort_by_key(|range| range.start);
            let (mut clean, mut end) = (String::new(), 0);
            for range in found {
                if range.start >= end {
                    clean.extend([&text[end..range.start], REDACTED]);
                }
                end = end.max(range.end);
            }
            clean += &text[end..];
            facts.set(fact, if self.in_text(&clean).is_empty() { &clean } else { "[]" });
        }
        *facts != before
    }

    fn among(&self, values: impl Iterator<Item = (i32, Value)>) -> Owners {
        values.filter_map(|value| self.values.get(&value)).flatten().copied().collect()
    }

    /// Within a longer word, a string is somebody else's.
    fn find<'a>(
        &'a self,
        bytes: &'a [u8],
        least: usize,
    ) -> impl Iterator<Item = (usize, Range<usize>)> + 'a {
        let is_word = |at: Option<usize>| {
            at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric)
        };
        let found = self.strings.find_overlapping_iter(bytes).filter(move |it| it.len() >= least);
        let whole =
            found.filter(move |it| !is_word(it.start().checked_sub(1)) && !is_word(Some(it.end())));
        whole.map(|it| (self.cases[it.pattern()], it.range()))
    }
}

fn folder(name: &str, value: &str) -> String {
    format!("{}={}", folder_spelling(name), folder_spelling(value))
}

fn is_number(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

fn unescaped(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}
