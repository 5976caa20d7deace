//! How locations are spelt and compared.

use std::path::{Component, Path, PathBuf};

use super::local_path;
use crate::{Error, Result};

/// Other spellings of a scheme, each with the usual one.
pub(super) const SCHEME_ALIASES: [(&str, &str); 5] =
    [("s3a", "s3"), ("s3n", "s3"), ("gcs", "gs"), ("abfs", "abfss"), ("wasb", "wasbs")];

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

/// Whether it is on no disk of this machine, so that each request takes a while.
pub fn is_remote(location: &str) -> bool {
    location.split_once(":/").is_some_and(|(scheme, _)| scheme != "file" && !scheme.contains('/'))
}

/// Whether `location` is `folder` or lies below it, however the two spell their store.
pub fn lies_within(location: &str, folder: &str) -> bool {
    let comparable = |location: &str| {
        local_path(location).unwrap_or_else(|_| {
            let (scheme, rest) = location.split_once(':').unwrap_or_default();
            let alias = SCHEME_ALIASES.iter().find(|(alias, _)| *alias == scheme);
            format!("{}:{rest}", alias.map_or(scheme, |(_, usual)| usual)).into()
        })
    };
    let (location, folder) = (comparable(location), comparable(folder));
    let rest = location.strip_prefix(&folder).ok().filter(|_| folder.components().next().is_some());
    rest.is_some_and(|rest| rest.components().all(|part| matches!(part, Component::Normal(_))))
}

/// Where Hadoop keeps its checksum of a file on a local disk.
pub fn hadoop_checksum(location: &str) -> String {
    let (folder, name) = location.rsplit_once('/').unwrap_or((".", location));
    format!("{folder}/.{name}.crc")
}

/// What follows the last slash.
pub fn file_name(location: &str) -> &str {
    location.rsplit_once('/').map_or(location, |(_, name)| name)
}
