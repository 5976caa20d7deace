//! The values of the configuration file, as text with its variables filled in.

use std::collections::BTreeMap;
use std::env::{self, VarError};

use rowmark_table::{Error, Result};
use toml::{Table, Value};

/// `s3.region = ...` is a table within a table to TOML, and means the same as `"s3.region" = ...`.
pub(super) fn flattened(table: Table) -> Result<BTreeMap<String, String>> {
    let (mut flat, mut pending) = (BTreeMap::new(), Vec::from_iter(table));
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Table(inner) => {
                pending.extend(inner.into_iter().map(|(part, it)| (format!("{key}.{part}"), it)));
            }
            _ if flat.contains_key(&key) => {
                return Err(Error::invalid(format!("`{key}` is set twice")));
            }
            value => drop(flat.insert(key.clone(), text(&key, value)?)),
        }
    }
    Ok(flat)
}

pub(super) fn text(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => expanded(&text).map_err(|error| error.context(format!("`{key}`"))),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        _ => Err(Error::invalid(format!(
            "`{key}` must be text in quotes, a whole number, true or false"
        ))),
    }
}

/// Replaces `${NAME}` by that environment variable, and `$${` by `${`.
fn expanded(mut text: &str) -> Result<String> {
    let mut done = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        done += before;
        if before.ends_with('$') {
            done.push('{');
            text = rest;
            continue;
        }
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let Some((name, after)) = rest.split_once('}').filter(|(name, _)| is_name(name)) else {
            return Err(Error::invalid("a variable is written as ${NAME}")
                .with_hint("$${ stands for ${ itself"));
        };
        done += &env::var(name).map_err(|error| {
            let fault = if error == VarError::NotPresent { "is not set" } else { "is not UTF-8" };
            Error::invalid(format!("the environment variable {name} {fault}"))
        })?;
        text = after;
    }
    Ok(done + text)
}
