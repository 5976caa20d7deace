//! Functions of strings. Positions and lengths count characters, from 1.

use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{Call, Scalar, collections};
use crate::compare::like;
use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::rows::Row;
use crate::typed::Typed;
use crate::types::{BINARY, BOOLEAN, INT, STRING, array_of};

/// The longest string that a function makes from a count.
const MAX_BYTES: usize = 1 << 30;

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("upper ucase", |call| text(call, str::to_uppercase)),
    ("lower lcase", |call| text(call, str::to_lowercase)),
    ("initcap", |call| text(call, capitalize)),
    ("reverse", |call| match call.type_of(0) {
        DataType::List(_) => collections::reverse(call),
        _ => text(call, |text| text.chars().rev().collect()),
    }),
    ("length len char_length character_length", |call| match call.type_of(0) {
        DataType::Binary => byte_length(call, 1),
        _ => call.per_row(&[STRING], INT, |row| Ok(length(row.text(0)))),
    }),
    ("octet_length", |call| byte_length(call, 1)),
    ("bit_length", |call| byte_length(call, 8)),
    ("concat", concat),
    ("concat_ws", concat_with_separator),
    ("substring substr", |call| substring(call.or_default(2, Typed::literal(i32::MAX)))),
    ("left", |call| {
        textual(call)?
            .per_row(&[STRING, INT], STRING, |row| Ok(slice(row.text(0), 1, row.int(1)).to_owned()))
    }),
    ("right", |call| {
        textual(call)?.per_row(&[STRING, INT], STRING, |row| {
            Ok(if row.int(1) > 0 { slice(row.text(0), -row.int(1), i32::MAX) } else { "" }
                .to_owned())
        })
    }),
    ("overlay", |call| {
        textual(call)?.or_default(3, Typed::literal(-1)).per_row(
            &[STRING, STRING, INT, INT],
            STRING,
            |row| {
                let (text, patch, start) = (row.text(0), row.text(1), row.int(2));
                let replaced = if row.int(3) >= 0 { row.int(3) } else { length(patch) };
                let after = slice(text, start.saturating_add(replaced), i32::MAX);
                Ok([slice(text, 1, start.saturating_sub(1)), patch, after].concat())
            },
        )
    }),
    ("trim", |call| trim(call, true, true)),
    ("ltrim", |call| trim(call, true, false)),
    ("rtrim", |call| trim(call, false, true)),
    ("btrim", |mut call| {
        call.arguments.reverse();
        trim(call, true, true)
    }),
    ("lpad", |call| pad(call, |text, padding| padding + text)),
    ("rpad", |call| pad(call, |text, padding| text.to_owned() + &padding)),
    ("repeat", |call| call.per_row(&[STRING, INT], STRING, |row| repeat(row.text(0), row.int(1)))),
    ("space", |call| call.per_row(&[INT], STRING, |row| repeat(" ", row.int(0)))),
    ("replace", |call| {
        call.or_default(2, Typed::text("")).per_row(&[STRING, STRING, STRING], STRING, |row| {
            Ok(if row.text(1).is_empty() {
                row.text(0).to_owned()
            } else {
                row.text(0).replace(row.text(1), row.text(2))
            })
        })
    }),
    ("translate", |call| {
        call.per_row(&[STRING, STRING, STRING], STRING, |row| {
            let translate = |character| match row.text(1).chars().position(|from| from == character)
            {
                Some(index) => row.text(2).chars().nth(index),
                None => Some(character),
            };
            Ok(row.text(0).chars().filter_map(translate).collect::<String>())
        })
    }),
    ("instr", |call| {
        call.per_row(&[STRING, STRING], INT, |row| Ok(locate(row.text(1), row.text(0), 1)))
    }),
    ("locate position", |call| {
        let kernel = Kernel::new("locate", INT, |batch| {
            batch.map_all(|row| match row.is_null(2) {
                true => Ok(Some(0)),
                false => Ok((!row.is_null(0) && !row.is_null(1))
                    .then(|| locate(row.text(0), row.text(1), row.int(2)))),
            })
        });
        Ok(kernel.call(call.or_default(2, Typed::literal(1)).coerced(&[STRING, STRING, INT])?))
    }),
    ("find_in_set", |call| {
        call.per_row(&[STRING, STRING], INT, |row| {
            Ok(row
                .text(1)
                .split(',')
                .position(|item| item == row.text(0))
                .map_or(0, |index| index as i32 + 1))
        })
    }),
    ("contains", |call| test(call, |text, part| text.contains(part))),
    ("startswith", starts_with),
    ("endswith", |call| test(call, |text, part| text.ends_with(part))),
    ("like", |call| call.exactly().and_then(|[text, pattern]| like(text, pattern, '\\', false))),
    ("ilike", |call| call.exactly().and_then(|[text, pattern]| like(text, pattern, '\\', true))),
    ("split_part", |call| call.per_row(&[STRING, STRING, INT], STRING, split_part)),
    ("substring_index", |call| {
        call.per_row(&[STRING, STRING, INT], STRING, |row| Ok(substring_index(row).to_owned()))
    }),
    ("ascii", |call| {
        call.per_row(&[STRING], INT, |row| {
            Ok(row.text(0).chars().next().map_or(0, |first| first as i32))
        })
    }),
    ("char chr", |call| {
        call.per_row(&[DataType::Int64], STRING, |row| {
            Ok(if row.long(0) < 0 { String::new() } else { char::from(row.long(0) as u8).into() })
        })
    }),
    ("levenshtein", |call| {
        call.per_row(&[STRING, STRING], INT, |row| {
            Ok(strsim::levenshtein(row.text(0), row.text(1)) as i32)
        })
    }),
    ("uuid", |call| {
        call.exactly().and_then(|[]| {
            Typed::new(datafusion::functions::expr_fn::uuid(), DataType::Utf8).cast(&STRING)
        })
    }),
];

fn text(call: Call, function: fn(&str) -> String) -> Result<Typed> {
    call.per_row(&[STRING], STRING, move |row| Ok(function(row.text(0))))
}

/// Refuses binary values, on which Spark's function would count bytes.
fn textual(call: Call) -> Result<Call> {
    if *call.type_of(0) == BINARY { Err(unsupported!("a binary argument")) } else { Ok(call) }
}

fn test(call: Call, passes: fn(&str, &str) -> bool) -> Result<Typed> {
    textual(call)?
        .per_row(&[STRING, STRING], BOOLEAN, move |row| Ok(passes(row.text(0), row.text(1))))
}

/// With a constant prefix this is a LIKE, which prunes files.
fn starts_with(call: Call) -> Result<Typed> {
    let call = textual(call)?;
    let [text, prefix] = call.exactly()?;
    match prefix.as_literal().and_then(|prefix| prefix.try_as_str()?) {
        Some(prefix) if !prefix.contains(['%', '_', '\\']) => {
            like(text, Typed::text(format!("{prefix}%")), '\\', false)
        }
        _ => test(call, |text, prefix| text.starts_with(prefix)),
    }
}

fn length(text: &str) -> i32 {
    text.chars().count() as i32
}

fn byte_length(call: Call, unit: i32) -> Result<Typed> {
    let kernel = Kernel::per_row(call.name, INT, move |row| {
        Ok((row.bytes(0).len() as i32).wrapping_mul(unit))
    });
    let [value] = call.exactly()?;
    let bytes =
        if value.data_type == BINARY { value } else { value.coerce(&STRING)?.cast(&BINARY)? };
    Ok(kernel.call([bytes]))
}

fn capitalize(text: &str) -> String {
    let word = |word: &str| {
        let mut characters = word.chars();
        let first = characters.next().into_iter().flat_map(char::to_uppercase);
        first
            .enumerate()
            .map(|(index, upper)| if index == 0 { upper } else { upper.to_ascii_lowercase() })
            .chain(characters)
            .collect::<String>()
    };
    text.to_lowercase().split(' ').map(word).join(" ")
}

fn concat(call: Call) -> Result<Typed> {
    let count = call.arguments.len();
    if call.arguments.iter().any(|part| matches!(part.data_type, DataType::List(_))) {
        collections::concat(call)
    } else if count > 0 && call.arguments.iter().all(|part| part.data_type == BINARY) {
        call.per_row(&vec![BINARY; count], BINARY, |row| {
            Ok((0..row.len()).flat_map(|part| row.bytes(part)).copied().collect_vec())
        })
    } else {
        let kernel = Kernel::per_row("concat", STRING, |row| {
            Ok((0..row.len()).map(|part| row.text(part)).collect::<String>())
        });
        Ok(kernel.infallible().call(call.coerced(&vec![STRING; count])?))
    }
}

/// NULLs are left out, and arrays spread.
fn concat_with_separator(call: Call) -> Result<Typed> {
    let call = call.counted(1..)?;
    let parameters = (call.arguments.iter().enumerate())
        .map(
            |(index, part)| {
                if index > 0 && part.data_type.is_nested() { array_of(STRING) } else { STRING }
            },
        )
        .collect_vec();
    let kernel = Kernel::new("concat_ws", STRING, |batch| {
        batch.map_all(|row| {
            let parts = (1..row.len()).filter(|&part| !row.is_null(part)).flat_map(|part| {
                let (values, index) = row.cell(part);
                let (texts, range) = match values.as_list_opt::<i32>() {
                    Some(lists) => (lists.values(), super::nested::span(row, part)),
                    None => (values, index..index + 1),
                };
                range
                    .filter(|&index| texts.is_valid(index))
                    .map(|index| texts.as_string_view().value(index))
            });
            Ok((!row.is_null(0)).then(|| parts.collect_vec().join(row.text(0))))
        })
    });
    Ok(kernel.infallible().call(call.coerced(&parameters)?))
}

fn substring(call: Call) -> Result<Typed> {
    if *call.type_of(0) == BINARY {
        return call.per_row(&[BINARY, INT, INT], BINARY, |row| {
            let bytes = row.bytes(0);
            let Range { start, end } = window(|| bytes.len() as i32, row.int(1), row.int(2));
            Ok(bytes[start.min(bytes.len())..end.min(bytes.len())].to_vec())
        });
    }
    call.per_row(&[STRING, INT, INT], STRING, |row| {
        Ok(slice(row.text(0), row.int(1), row.int(2)).to_owned())
    })
}

/// A negative position counts from the end, and 0 is the same as 1.
fn window(total: impl FnOnce() -> i32, position: i32, count: i32) -> Range<usize> {
    let start = if position < 0 { total() + position } else { (position - 1).max(0) };
    start.max(0) as usize..start.saturating_add(count).max(start).max(0) as usize
}

fn slice(text: &str, position: i32, count: i32) -> &str {
    let offset = |text: &str, characters| {
        text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset)
    };
    let window = window(|| length(text), position, count);
    let rest = &text[offset(text, window.start)..];
    &rest[..offset(rest, window.len())]
}

/// The characters to remove come first, if they are given.
fn trim(mut call: Call, at_start: bool, at_end: bool) -> Result<Typed> {
    call.arguments.reverse();
    call.or_default(1, Typed::text(" ")).per_row(&[STRING, STRING], STRING, move |row| {
        let is_unwanted = |character| row.text(1).contains(character);
        let text = if at_start { row.text(0).trim_start_matches(is_unwanted) } else { row.text(0) };
        Ok(if at_end { text.trim_end_matches(is_unwanted) } else { text }.to_owned())
    })
}

fn checked_size(count: i32, unit: usize) -> Result<usize> {
    let count = count.max(0) as usize;
    if count.saturating_mul(unit) > MAX_BYTES {
        Err(invalid!("a string would be longer than 1 GiB"))
    } else {
        Ok(count)
    }
}

fn repeat(text: &str, count: i32) -> Result<String> {
    Ok(text.repeat(checked_size(count, text.len())?))
}

fn pad(call: Call, attach: fn(&str, String) -> String) -> Result<Typed> {
    textual(call)?.or_default(2, Typed::text(" ")).per_row(
        &[STRING, INT, STRING],
        STRING,
        move |row| {
            let text = slice(row.text(0), 1, row.int(1));
            let missing =
                checked_size(row.int(1).saturating_sub(length(text)), char::MAX.len_utf8())?;
            Ok(attach(text, row.text(2).chars().cycle().take(missing).collect()))
        },
    )
}

fn locate(part: &str, text: &str, start: i32) -> i32 {
    if start < 1 || part.is_empty() {
        return (start >= 1).into();
    }
    let rest = slice(text, start, i32::MAX);
    rest.find(part).map_or(0, |offset| start + length(&rest[..offset]))
}

fn split_part(row: &Row) -> Result<String> {
    let (text, delimiter, number) = (row.text(0), row.text(1), row.int(2));
    let parts = if delimiter.is_empty() { vec![text] } else { text.split(delimiter).collect() };
    let skipped = (number.unsigned_abs() as usize)
        .checked_sub(1)
        .ok_or_else(|| invalid!("split_part counts from 1, not 0"))?;
    let part = if number > 0 { parts.get(skipped) } else { parts.iter().nth_back(skipped) };
    Ok(part.copied().unwrap_or_default().to_owned())
}

/// Delimiters may overlap.
fn substring_index<'a>(row: &Row<'a>) -> &'a str {
    let (text, delimiter, count) = (row.text(0), row.text(1), row.int(2));
    let mut starts = text
        .char_indices()
        .map(|(start, _)| start)
        .filter(|&start| text[start..].starts_with(delimiter));
    match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => starts.nth(count as usize - 1).map_or(text, |start| &text[..start]),
        _ => starts
            .nth_back(count.unsigned_abs() as usize - 1)
            .map_or(text, |start| &text[start + delimiter.len()..]),
    }
}
