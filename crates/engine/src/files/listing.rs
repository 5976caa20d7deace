//! The files that a path stands for, and the columns that their folders' names add.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use percent_encoding::percent_decode_str;
use rowmark_table::{
    Confinement, Error, Field, Result, Storage, Type, Value, is_remote, local_path,
};

use super::objects;
use super::spelling::Guess;

/// What Hive and Spark call the folder of a NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// At least one file, in order of path.
pub(super) struct Listed {
    pub(super) files: Vec<ListedFile>,
    /// One unnumbered column for each level of `name=value` folders.
    pub(super) folder_columns: Vec<Field>,
}

#[derive(Debug)]
pub(super) struct ListedFile {
    pub(super) path: String,
    pub(super) size: u64,
    pub(super) folder_values: Vec<Option<Value>>,
}

pub(super) struct Found {
    pub(super) path: String,
    pub(super) size: u64,
    pub(super) folders: Vec<(String, Option<String>)>,
}

pub(super) async fn list(storage: &dyn Storage, pattern: &str) -> Result<Listed> {
    let mut found = if is_remote(pattern) {
        objects::find(storage, pattern).await?
    } else {
        let (pattern, confinement) = (pattern.to_owned(), storage.confinement());
        tokio::task::spawn_blocking(move || find_on_disk(&pattern, confinement.as_deref()))
            .await
            .map_err(Error::internal)??
    };
    if found.is_empty() {
        return Err(Error::not_found(format!("there are no files at {pattern}")));
    }
    found.sort_by(|left, right| left.path.cmp(&right.path));
    with_folder_columns(found)
}

fn find_on_disk(pattern: &str, confinement: Option<&Confinement>) -> Result<Vec<Found>> {
    confinement.map_or(Ok(()), |it| it.admit(pattern))?;
    let literal = local_path(pattern)?;
    let mut found = Vec::new();
    if literal.exists() {
        add_files(&mut found, &literal, &[], confinement)?;
    } else {
        // The refusal names only the pattern, since a match outside is a secret too.
        let admit = |path: &str| {
            confinement
                .map_or(Ok(()), |it| it.admit(path).map_err(|_| Confinement::refusal(pattern)))
        };
        let climbs = |part: &str| {
            part.starts_with('.') && glob::Pattern::new(part).is_ok_and(|it| it.matches(".."))
        };
        if literal.iter().any(|part| climbs(&part.to_string_lossy())) {
            admit("..")?;
        }
        let matches = glob::glob(&literal.to_string_lossy());
        for path in matches.map_err(|error| {
            Error::invalid(format!("{pattern} is not a valid glob: {}", error.msg))
        })? {
            let path = path.map_err(|error| Error::unavailable(error.to_string()))?;
            if !is_hidden(&name_of(&path)) {
                admit(&path.to_string_lossy())?;
                add_files(&mut found, &path, &[], confinement)?;
            }
        }
    }
    Ok(found)
}

fn add_files(
    found: &mut Vec<Found>,
    path: &Path,
    folders: &[(String, Option<String>)],
    confinement: Option<&Confinement>,
) -> Result<()> {
    confinement.map_or(Ok(()), |it| it.admit(&path.to_string_lossy()))?;
    let unreadable = |error| Error::unavailable(format!("cannot read {}: {error}", path.display()));
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_dir() && !metadata.is_file() {
        return Err(Error::invalid(format!(
            "{} is a pipe or a device, not a file",
            path.display()
        )));
    }
    if !metadata.is_dir() {
        let path = std::path::absolute(path).map_err(unreadable)?.to_string_lossy().into_owned();
        found.push(Found { path, size: metadata.len(), folders: folders.to_vec() });
        return Ok(());
    }
    if path.join("_delta_log").is_dir()
        || (path.join("metadata").is_dir() && path.join("data").is_dir())
    {
        return Err(table_refusal(&path.to_string_lossy()));
    }
    for entry in fs::read_dir(path).map_err(unreadable)? {
        let child = entry.map_err(unreadable)?.path();
        if !is_hidden(&name_of(&child)) {
            let level = child.is_dir().then(|| folder_column(&name_of(&child))).flatten();
            add_files(found, &child, &[folders, level.as_slice()].concat(), confinement)?;
        }
    }
    Ok(())
}

/// Reading a table's files as plain ones would bring its deleted rows back.
pub(super) fn table_refusal(folder: &str) -> Error {
    Error::invalid(format!("{folder} is a table, and its files hold deleted rows too"))
        .with_hint("read it as delta.`path` or iceberg.`path`")
}

fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Such as `_SUCCESS` and `.part-0.crc`, which Spark skips too.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

pub(super) fn folder_column(folder: &str) -> Option<(String, Option<String>)> {
    let (name, value) = folder.split_once('=')?;
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(name), (value != NULL_FOLDER).then(|| decode(value))))
}

fn with_folder_columns(found: Vec<Found>) -> Result<Listed> {
    let names =
        |file: &Found| file.folders.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    if let Some(odd) = found.iter().find(|file| names(file) != names(&found[0])) {
        let (first, odd) = (&found[0].path, &odd.path);
        return Err(Error::invalid(format!(
            "{first} and {odd} lie in different kinds of name=value folders"
        )));
    }
    let column = |(level, name): (usize, String)| {
        let values = found.iter().filter_map(|file| file.folders[level].1.as_deref());
        let guess = values.fold(Guess::Nothing, Guess::widened_by).data_type();
        let is_kept = matches!(guess, Type::Int | Type::Long | Type::Date);
        Field::new(0, name, if is_kept { guess } else { Type::String })
    };
    let folder_columns: Vec<Field> = names(&found[0]).into_iter().enumerate().map(column).collect();

    let file = |Found { path, size, folders }| {
        let value = |((_, text), column): ((String, Option<String>), &Field)| match column.data_type
        {
            Type::Date => Some(Value::Int(
                text?.trim().parse::<chrono::NaiveDate>().ok()?.to_epoch_days().into(),
            )),
            Type::Int | Type::Long => text?.trim().parse().ok().map(Value::Int),
            _ => text.map(Value::String),
        };
        ListedFile {
            path,
            size,
            folder_values: folders.into_iter().zip(&folder_columns).map(value).collect(),
        }
    };
    Ok(Listed { files: found.into_iter().map(file).collect(), folder_columns })
}
