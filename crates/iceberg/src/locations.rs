//! How locations are spelt, compared and mapped.

use std::path::{Component, Path, PathBuf};

use rowmark_table::{Error, ErrorKind, Result, local_path};

/// The location that a table records for `path`: `file://` and the absolute path, with nothing
/// escaped. A URL of another store stays as it is.
pub fn absolute_location(path: &str) -> Result<String> {
    let Ok(local) = local_path(path) else { return Ok(path.trim_end_matches('/').to_owned()) };
    let refusal =
        |cause: String| Error::invalid(format!("'{path}' is no usable location: {cause}"));
    let absolute = std::path::absolute(local).map_err(|error| refusal(error.to_string()))?;
    let resolved = resolve_parents(&absolute);
    let text = resolved.to_str().ok_or_else(|| refusal("its full path is not UTF-8".into()))?;
    Ok(format!("file://{text}"))
}

/// Links stay as they were given, except where `..` leads out of one.
fn resolve_parents(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}

/// Whether `location` is `folder` or lies below it, however the two spell the local disk.
pub fn lies_within(location: &str, folder: &str) -> bool {
    let comparable = |location: &str| local_path(location).unwrap_or_else(|_| location.into());
    let (location, folder) = (comparable(location), comparable(folder));
    let rest = location.strip_prefix(&folder).ok().filter(|_| folder.components().next().is_some());
    rest.is_some_and(|rest| rest.components().all(|part| matches!(part, Component::Normal(_))))
}

/// Where the files that a table's metadata names are to be found.
#[derive(Clone, Debug, Hash)]
pub(crate) enum Whereabouts {
    AsRecorded,
    /// As recorded, although the metadata was found outside the table's location.
    PerhapsMoved,
    /// The table was written at `from`, and is now in the folder `to`.
    Moved {
        from: String,
        to: String,
    },
}

impl Whereabouts {
    /// Adds the likely way out to the failure to read a file.
    pub fn explain(&self, error: Error) -> Error {
        let is_out_of_reach = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported);
        if !(is_out_of_reach && matches!(self, Self::PerhapsMoved)) {
            return error;
        }
        error.with_hint("if the table was moved, SET rowmark.iceberg.allow_moved_paths = true")
    }

    pub fn locate(&self, recorded: &str) -> Result<String> {
        let Self::Moved { from, to } = self else { return Ok(recorded.to_owned()) };
        let path = bare_path(recorded);
        let below_table = path.strip_prefix(bare_path(from)).and_then(|it| it.strip_prefix('/'));
        // A table that moved more than once records several locations.
        let below_folder = || {
            let at = path.rfind("/metadata/").max(path.rfind("/data/"))?;
            path.get(at + 1..)
        };
        match below_table.or_else(below_folder) {
            Some(rest) if !rest.split('/').any(|part| part == "..") => Ok(format!("{to}/{rest}")),
            _ => Err(Error::not_found(format!(
                "cannot find {recorded} under {to}: it lay outside the table's location, {from}"
            ))),
        }
    }
}

/// The path without its scheme, host, and leading or trailing slashes.
fn bare_path(location: &str) -> &str {
    let path = match location.split_once(":/") {
        Some((scheme, rest)) if !scheme.contains('/') => match rest.strip_prefix('/') {
            Some(host_and_path) => host_and_path.split_once('/').map_or("", |(_, path)| path),
            None => rest,
        },
        _ => location,
    };
    path.trim_start_matches("./").trim_matches('/')
}
