//! Everything below a local folder, with its age.

use std::fs;
use std::io;
use std::path::Path;

use super::local::{entries, if_present, modified_ms};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub location: String,
    pub kind: StoredKind,
    pub size: u64,
    pub modified_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredKind {
    File,
    Folder,
    /// A symbolic link, or anything else that is neither of the others.
    Link,
}

pub(super) fn walk_into(found: &mut Vec<Stored>, folder: &Path, prefix: &str) -> io::Result<()> {
    for entry in entries(folder)? {
        let entry = entry?;
        // No location can spell a name that is not UTF-8.
        let Ok(name) = entry.file_name().into_string() else { continue };
        let Some(status) = if_present(fs::symlink_metadata(entry.path()))? else { continue };
        let location = format!("{prefix}/{name}");
        let kind = if status.is_dir() {
            walk_into(found, &entry.path(), &location)?;
            StoredKind::Folder
        } else if status.is_file() {
            StoredKind::File
        } else {
            StoredKind::Link
        };
        let (size, modified_ms) = (status.len(), modified_ms(&status));
        found.push(Stored { location, kind, size, modified_ms });
    }
    Ok(())
}
