//! Where the files of a table that was moved are now.

use rowmark_table::{Error, ErrorKind, Result};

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
