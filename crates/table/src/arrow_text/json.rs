//! The one spelling of each type in JSON.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Fields};
use arrow::error::Result;
use arrow::util::display::FormatOptions;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Cells, plain};

pub fn values(array: &dyn Array) -> Result<Cells<'_>> {
    let cells = present_values(array)?;
    let Some(nulls) = array.logical_nulls() else { return Ok(cells) };
    Ok(Box::new(move |row, out| {
        if nulls.is_valid(row) {
            return cells(row, out);
        }
        out.push_str("null");
        Ok(())
    }))
}

fn present_values(array: &dyn Array) -> Result<Cells<'_>> {
    use DataType::*;
    match array.data_type() {
        data_type if data_type.is_integer() || *data_type == Boolean => {
            plain(array, &FormatOptions::new())
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => base64(array),
        Struct(fields) => objects(fields, array.as_struct().columns()),
        List(_) => {
            let list = array.as_list::<i32>();
            Ok(sequences("[", values(list.values())?, "]", |row| span(list.offsets(), row)))
        }
        LargeList(_) => {
            let list = array.as_list::<i64>();
            Ok(sequences("[", values(list.values())?, "]", |row| span(list.offsets(), row)))
        }
        FixedSizeList(_, size) => {
            let (items, size) = (values(array.as_fixed_size_list().values())?, *size as usize);
            Ok(sequences("[", items, "]", move |row| row * size..(row + 1) * size))
        }
        Map(..) => maps(array),
        Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let (keys, entries) = (dictionary.normalized_keys(), values(dictionary.values())?);
            Ok(Box::new(move |row, out| entries(keys[row], out)))
        }
        data_type => {
            let is_float = data_type.is_floating();
            let is_finite =
                move |text: &str| is_float && text.ends_with(|last: char| last.is_ascii_digit());
            Ok(quoted_unless(plain(array, &FormatOptions::new())?, is_finite))
        }
    }
}

pub fn objects<'a>(fields: &Fields, columns: &'a [ArrayRef]) -> Result<Cells<'a>> {
    let members = fields.iter().zip(columns).enumerate().map(|(at, (field, column))| {
        let comma = if at > 0 { "," } else { "" };
        Ok((format!("{comma}{}:", string(field.name())), values(column)?))
    });
    let members: Vec<_> = members.collect::<Result<_>>()?;
    Ok(Box::new(move |row, out| {
        out.push('{');
        for (lead, cells) in &members {
            out.push_str(lead);
            cells(row, out)?;
        }
        out.push('}');
        Ok(())
    }))
}

/// A key that is not a string becomes one, which holds its JSON.
fn maps(array: &dyn Array) -> Result<Cells<'_>> {
    let map = array.as_map();
    let keys = quoted_unless(values(map.keys())?, |key| key.starts_with('"'));
    let items = values(map.values())?;
    let entries = Box::new(move |entry, out: &mut String| {
        keys(entry, out)?;
        out.push(':');
        items(entry, out)
    });
    Ok(sequences("{", entries, "}", |row| span(map.offsets(), row)))
}

fn sequences<'a>(
    open: &'a str,
    items: Cells<'a>,
    close: &'a str,
    range: impl Fn(usize) -> Range<usize> + 'a,
) -> Cells<'a> {
    Box::new(move |row, out| {
        out.push_str(open);
        for (at, item) in range(row).enumerate() {
            out.push_str(if at > 0 { "," } else { "" });
            items(item, out)?;
        }
        out.push_str(close);
        Ok(())
    })
}

fn span(offsets: &[impl arrow::datatypes::ArrowNativeType], row: usize) -> Range<usize> {
    offsets[row].as_usize()..offsets[row + 1].as_usize()
}

fn base64<'a>(array: &dyn Array) -> Result<Cells<'a>> {
    let binary = cast(array, &DataType::LargeBinary)?;
    Ok(Box::new(move |row, out| {
        out.extend(["\"", &BASE64_STANDARD.encode(binary.as_binary::<i64>().value(row)), "\""]);
        Ok(())
    }))
}

fn quoted_unless<'a>(cells: Cells<'a>, is_json: impl Fn(&str) -> bool + 'a) -> Cells<'a> {
    Box::new(move |row, out| {
        let start = out.len();
        cells(row, out)?;
        let text = &out[start..];
        if is_json(text) {
            return Ok(());
        }
        if text.bytes().any(|byte| matches!(byte, 0..b' ' | b'"' | b'\\')) {
            let quoted = string(text);
            out.replace_range(start.., &quoted);
        } else {
            out.insert(start, '"');
            out.push('"');
        }
        Ok(())
    })
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
