//! What is checked before any catalog gives a name to a table that exists.

use std::sync::Arc;

use rowmark_iceberg::MetadataFile;
use rowmark_table::{Environment, Error, Result, lies_within, local_path};

/// Reads the metadata file of an Iceberg table that is to be registered.
pub(crate) async fn unmoved_metadata(
    location: &str,
    env: &Environment,
) -> Result<Arc<MetadataFile>> {
    let file = MetadataFile::reload(location, env).await?;
    let folder = file.table_location();
    // A copy's metadata names the original's files, which its commits and clean-ups would change.
    let holds = |folder: &str| lies_within(&without_links(location), &without_links(folder));
    let is_relative = local_path(folder).is_ok_and(|folder| folder.is_relative());
    if is_relative || !(holds(folder) || holds(&file.metadata_folder())) {
        return Err(Error::invalid(format!(
            "cannot register {location}: it says that its table is at {folder}"
        ))
        .with_hint("a table that was moved can be copied with CREATE TABLE ... AS SELECT"));
    }
    Ok(file)
}

/// Under two names, a table would fork, and cleaning up either half would destroy the other.
pub(crate) fn listed_already(table: &str, other: &str, folder: &str) -> Error {
    Error::invalid(format!("cannot register {table}: the table {other} is at {folder} already"))
        .with_hint("rename that table, or drop it without PURGE")
}

/// The one spelling of a location, whatever links lead to it. It need not exist yet.
pub(crate) fn without_links(location: &str) -> String {
    let resolved = local_path(location).ok().and_then(|path| {
        path.ancestors().find_map(|known| {
            let mut real = known.canonicalize().ok()?;
            real.extend(path.strip_prefix(known).ok()?);
            Some(format!("file://{}", real.to_str()?))
        })
    });
    resolved.unwrap_or_else(|| location.into())
}
