//! The log spells paths as URIs, relative or absolute. Storage takes locations literally.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rowmark_table::{Error, Result, is_remote, local_path};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The location that `uri` names. Every spelling of one local file gives the same.
pub(crate) fn resolve(root: &str, uri: &str) -> Result<String, String> {
    let path = percent_decode_str(uri).decode_utf8();
    let path = path.map_err(|_| format!("the path '{uri}' is not UTF-8"))?;
    let is_local = uri.starts_with('/') || uri.starts_with("file:/");
    if path.is_empty() {
        Err("a path is empty".into())
    } else if uri.starts_with('/') && is_remote(root) {
        // As in any URI, a path without a scheme keeps the bucket of its base.
        Ok(join(&root.split('/').take(3).join("/"), &path))
    } else if is_local {
        let local = local_path(&path).map_err(|error| error.to_string())?;
        Ok(join("file://", &local.to_string_lossy()))
    } else if has_scheme(uri) {
        Ok(path.into_owned())
    } else {
        Ok(join(root, &path))
    }
}

/// How the log names a new file, which lies below `root`.
pub(crate) fn relative_uri(root: &str, location: &str) -> Result<String> {
    let path = location.strip_prefix(root).and_then(|rest| rest.strip_prefix('/'));
    let path = path.ok_or_else(|| Error::internal(format!("{location} is outside {root}")))?;
    Ok(utf8_percent_encode(path, ESCAPED).to_string())
}

fn has_scheme(uri: &str) -> bool {
    uri.split_once(":/").is_some_and(|(scheme, _)| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
    })
}

fn join(folder: &str, path: &str) -> String {
    let mut joined = String::with_capacity(folder.len() + 1 + path.len());
    let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    joined.extend([folder].into_iter().chain(parts.flat_map(|part| ["/", part])));
    joined
}
