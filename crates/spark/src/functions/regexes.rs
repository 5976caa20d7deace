//! Regular expressions in Java's syntax, on an engine that does not backtrack.
//!
//! What needs backtracking (look-around, back-references, possessive quantifiers) is refused.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::Arc;

use arrow::datatypes::DataType;
use parking_lot::Mutex;
use regex::{Captures, Regex};

use super::{Call, Scalar};
use crate::error::{Fault, Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::rows::{Output, Row};
use crate::typed::Typed;
use crate::types::{BOOLEAN, INT, STRING, array_of};

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("rlike regexp regexp_like", |call| {
        search(call, &[], BOOLEAN, |pattern, row| {
            Ok(pattern.for_text(row.text(0))?.is_match(row.text(0)))
        })
    }),
    ("regexp_count", |call| {
        search(call, &[], INT, |pattern, row| Ok(pattern.matches(row.text(0))?.count() as i32))
    }),
    ("regexp_substr", |call| {
        search(call, &[], STRING, |pattern, row| {
            Ok(pattern
                .matches(row.text(0))?
                .next()
                .map(|found| found[0].to_owned())
                .filter(|found| !found.is_empty()))
        })
    }),
    ("regexp_extract", |call| {
        search(call.or_default(2, Typed::literal(1)), &[INT], STRING, |pattern, row| {
            pattern
                .matches(row.text(0))?
                .next()
                .map_or(Ok(String::new()), |found| group(&found, row.int(2)).map(str::to_owned))
        })
    }),
    ("regexp_extract_all", |call| {
        search(call.or_default(2, Typed::literal(1)), &[INT], array_of(STRING), |pattern, row| {
            pattern
                .matches(row.text(0))?
                .map(|found| group(&found, row.int(2)).map(str::to_owned))
                .collect::<Result<Vec<_>>>()
        })
    }),
    ("regexp_replace", |call| search(call, &[STRING], STRING, replace)),
    ("split", |call| {
        search(call.or_default(2, Typed::literal(-1)), &[INT], array_of(STRING), split)
    }),
];

/// A function of a text, a pattern and `others`.
fn search<T: Output + 'static>(
    call: Call,
    others: &[DataType],
    returns: DataType,
    body: fn(&Pattern, &Row) -> Result<T>,
) -> Result<Typed> {
    let latest = Mutex::new(None::<Arc<Pattern>>);
    let kernel = Kernel::new(call.name, returns, move |batch| {
        let mut compiled = latest.lock().clone();
        let results = batch.map(|row| {
            let pattern = match compiled.take().filter(|pattern| pattern.source == row.text(1)) {
                Some(pattern) => pattern,
                None => Arc::new(Pattern::new(row.text(1))?),
            };
            body(compiled.insert(pattern), row)
        });
        *latest.lock() = compiled;
        results
    });
    Ok(kernel.call(call.coerced(&[&[STRING, STRING], others].concat())?))
}

struct Pattern {
    source: String,
    regex: Regex,
    /// Java's `$` also matches before a line break that ends the text. This one matches before any.
    by_line: Option<Regex>,
}

impl Pattern {
    fn new(source: &str) -> Result<Self> {
        let compile = |translated: &str| {
            Regex::new(translated).map_err(|error| {
                let cause =
                    error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                invalid!("cannot use the regular expression '{source}': {cause}")
            })
        };
        let (plain, by_line) = (translate(source, "$")?, translate(source, "(?m:$)")?);
        let by_line = (by_line != plain).then(|| compile(&by_line)).transpose()?;
        Ok(Self { source: source.to_owned(), regex: compile(&plain)?, by_line })
    }

    fn for_text(&self, text: &str) -> Result<&Regex> {
        let Some(by_line) = self.by_line.as_ref().filter(|_| text.ends_with(['\n', '\r'])) else {
            return Ok(&self.regex);
        };
        if text[..text.len() - 1].contains(['\n', '\r']) {
            return Err(unsupported!("`$` on a text of several lines that ends with a line break")
                .with_hint("\\z matches at the very end, and (?m)$ at the end of each line"));
        }
        Ok(by_line)
    }

    /// Unlike the engine's own iterator, Java finds an empty match right after another match.
    fn matches<'t>(&self, text: &'t str) -> Result<impl Iterator<Item = Captures<'t>>> {
        let (regex, mut start) = (self.for_text(text)?, Some(0));
        Ok(std::iter::from_fn(move || {
            let found = regex.captures_at(text, start?)?;
            let range = found.get_match().range();
            start = match range.is_empty() {
                true => text[range.end..].chars().next().map(|next| range.end + next.len_utf8()),
                false => Some(range.end),
            };
            Some(found)
        }))
    }
}

/// The engine's spelling of a Java pattern, with `end` for `$`.
fn translate(source: &str, end: &str) -> Result<String> {
    let refuse =
        |feature: &str| unsupported!("{feature}, as in the regular expression '{source}',");
    let mut characters = source.chars().peekable();
    // R: a carriage return, too, ends a line.
    let (mut translated, mut class_depth, mut is_multiline) =
        (String::from("(?R)"), 0_usize, false);
    while let Some(character) = characters.next() {
        let next = characters.peek().copied();
        match (character, class_depth) {
            ('\\', _) => {
                translated += &escape(&mut characters, end).map_err(|feature| refuse(&feature))?
            }
            ('[', _) => {
                class_depth += 1;
                translated.push('[');
                translated.extend(characters.next_if_eq(&'^'));
                translated.extend(
                    characters
                        .next_if(|first| matches!(first, ']' | ':'))
                        .map(|first| format!("\\x{:02x}", first as u8)),
                );
            }
            (']', 1..) => {
                class_depth -= 1;
                translated.push(']');
            }
            ('~', 1..) => translated += "\\~",
            ('-', 1..) if next == Some('-') => return Err(refuse("`--` in a character class")),
            ('*' | '+' | '?' | '}', 0) if next == Some('+') => {
                return Err(refuse("a possessive quantifier"));
            }
            ('$', 0) if !is_multiline => translated += end,
            ('(', 0) if next == Some('?') => {
                let flags: String =
                    characters.clone().skip(1).take_while(char::is_ascii_alphabetic).collect();
                if flags.contains(['U', 'x', 'd']) {
                    return Err(refuse("a flag other than i, m, s and u"));
                }
                is_multiline |= flags.contains('m');
                translated.push('(');
            }
            _ => translated.push(character),
        }
    }
    Ok(translated)
}

/// What follows a backslash, or the feature that we lack. Java's classes are ASCII only.
fn escape(characters: &mut Peekable<Chars>, end: &str) -> std::result::Result<String, String> {
    let class =
        |name: &str, negated: bool| format!("[[:{}{name}:]]", if negated { "^" } else { "" });
    let letter = characters.next().ok_or("a backslash at the end")?;
    Ok(match letter {
        'd' | 'D' => class("digit", letter == 'D'),
        's' | 'S' => class("space", letter == 'S'),
        'w' | 'W' => class("word", letter == 'W'),
        'p' | 'P' if characters.next_if_eq(&'{').is_some() => {
            let name: String = characters.take_while(|character| *character != '}').collect();
            let posix = [
                "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print",
                "Punct", "Space", "Upper", "XDigit",
            ];
            if posix.contains(&name.as_str()) {
                class(&name.to_lowercase(), letter == 'P')
            } else {
                format!("\\{letter}{{{name}}}")
            }
        }
        'Q' => {
            let mut quoted = String::new();
            while let Some(character) =
                characters.next().filter(|c| *c != '\\' || characters.next_if_eq(&'E').is_none())
            {
                quoted.push(character);
            }
            regex::escape(&quoted)
        }
        'Z' => end.to_owned(),
        'a' | 'A' | 'b' | 'B' | 'f' | 'n' | 'p' | 'P' | 'r' | 't' | 'u' | 'x' | 'z' => {
            format!("\\{letter}")
        }
        '1'..='9' | 'k' => return Err("a back-reference".to_owned()),
        _ if letter.is_ascii_alphanumeric() => return Err(format!("`\\{letter}`")),
        _ => format!("\\x{{{:x}}}", letter as u32),
    })
}

fn group<'t>(found: &Captures<'t>, index: i32) -> Result<&'t str> {
    let index = (usize::try_from(index).ok().filter(|index| *index < found.len()))
        .ok_or_else(|| invalid!("the regular expression has no group {index}"))?;
    Ok(found.get(index).map_or("", |group| group.as_str()))
}

fn replace(pattern: &Pattern, row: &Row) -> Result<String> {
    let (text, mut replaced, mut copied) = (row.text(0), String::new(), 0);
    for found in pattern.matches(text)? {
        replaced += &text[copied..found.get_match().start()];
        expand(row.text(2), &found, &mut replaced)?;
        copied = found.get_match().end();
    }
    Ok(replaced + &text[copied..])
}

/// `$1` is a group, with as many digits as still name one; a backslash makes the next one plain.
fn expand(template: &str, found: &Captures, output: &mut String) -> Result<()> {
    let malformed = || -> Fault {
        invalid!(
            "in the replacement '{template}', $ must come before a digit and \\ before a character"
        )
    };
    let mut characters = template.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => output.push(characters.next().ok_or_else(malformed)?),
            '$' => {
                let mut index =
                    characters.next().and_then(|digit| digit.to_digit(10)).ok_or_else(malformed)?;
                while let Some(longer) =
                    characters.peek().and_then(|digit| Some(index * 10 + digit.to_digit(10)?))
                    && (longer as usize) < found.len()
                {
                    index = longer;
                    characters.next();
                }
                *output += group(found, index as i32)?;
            }
            plain => output.push(plain),
        }
    }
    Ok(())
}

fn split(pattern: &Pattern, row: &Row) -> Result<Vec<String>> {
    let text = row.text(0);
    let most = usize::try_from(row.int(2)).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    if pattern.source.is_empty() && !text.is_empty() {
        let starts: Vec<_> =
            text.char_indices().map(|(start, _)| start).take(most).chain([text.len()]).collect();
        return Ok(starts.windows(2).map(|ends| text[ends[0]..ends[1]].to_owned()).collect());
    }
    let (mut parts, mut start) = (Vec::new(), 0);
    let separators = pattern.matches(text)?.map(|found| found.get_match().range());
    for separator in separators.filter(|separator| separator.end > 0).take(most - 1) {
        parts.push(text[start..separator.start].to_owned());
        start = separator.end;
    }
    parts.push(text[start..].to_owned());
    Ok(parts)
}
