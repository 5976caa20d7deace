//! Where new tables go.

use rowmark_iceberg::{MetadataFile, absolute_location, lies_within};
use rowmark_table::{Environment, Error, Result};

use super::directory::{Directory, Row};
use super::{DATABASE_FILE, LOCATION};
use crate::TableName;

/// Leaves room for a suffix within the 255 bytes that file systems allow.
const MAX_FOLDER_BYTES: usize = 200;

/// Characters that mean something in a path, a URL or a glob to some engine.
const SPECIAL: &str = r#"/\:*?"<>|#%[]{}"#;

#[derive(Clone, Debug)]
pub(super) struct Placement {
    pub warehouse: String,
    pub env: Environment,
}

impl Placement {
    /// `<warehouse>/<namespace>/<table>`, with a unique suffix if that is in use. A nested
    /// namespace is one folder, `a.b`, since the folder `a/b` may be a table's.
    pub async fn default_for(&self, name: &TableName, directory: &Directory) -> Result<String> {
        let parent = match directory.properties(&name.namespace).get(LOCATION) {
            Some(location) => absolute_location(location)?,
            None => format!("{}/{}", self.warehouse, folder_name(&name.namespace.join("."))),
        };
        let plain = format!("{parent}/{}", folder_name(&name.name));
        let is_free = self.overlapping(&plain, name, directory).await.is_none()
            && self.env.storage.list(&plain).await?.is_empty();
        if is_free {
            return Ok(plain);
        }
        let unique = format!("{plain}-{}", self.env.ids.uuid().simple());
        self.check(&unique, name, directory).await?;
        Ok(unique)
    }

    /// The location for a `LOCATION` clause.
    pub async fn chosen(
        &self,
        path: &str,
        name: &TableName,
        directory: &Directory,
    ) -> Result<String> {
        let location = absolute_location(path)?;
        if lies_within(&self.warehouse, &location) {
            return Err(Error::invalid(format!(
                "cannot put {name} at {location}: the whole warehouse would lie inside it"
            )));
        }
        self.check(&location, name, directory).await?;
        Ok(location)
    }

    /// Refuses to put one table inside another, where cleaning up the outer would destroy it.
    pub async fn check(
        &self,
        location: &str,
        name: &TableName,
        directory: &Directory,
    ) -> Result<()> {
        match self.overlapping(location, name, directory).await {
            Some((other, folder)) => Err(Error::invalid(format!(
                "cannot put {name} at {location}: the table {other} is at {folder}, \
                 and no table may lie inside another"
            ))
            .with_hint("give it another LOCATION")),
            None => Ok(()),
        }
    }

    /// Another table, with its folder, that lies within or around `location`.
    async fn overlapping<'a>(
        &self,
        location: &str,
        name: &TableName,
        directory: &'a Directory,
    ) -> Option<(&'a TableName, String)> {
        let overlaps = |other: &str| lies_within(other, location) || lies_within(location, other);
        let others: Vec<&Row> = directory.tables().filter(|row| row.name != *name).collect();
        for row in others {
            // The path of the metadata file nearly always tells, and saves reading every table.
            let holder = row.metadata_location.rsplit_once('/').map(|(holder, _)| holder);
            let likely = holder.and_then(|holder| holder.strip_suffix("/metadata"));
            if likely.is_none_or(overlaps) {
                let file = MetadataFile::load(&row.metadata_location, &self.env).await.ok();
                let folder = file.as_deref().map(MetadataFile::table_location).or(likely);
                if let Some(folder) = folder.filter(|folder| overlaps(folder)) {
                    return Some((&row.name, folder.to_owned()));
                }
            }
        }
        None
    }
}

/// One harmless path component. Two names may get the same, which the suffix then tells apart.
fn folder_name(name: &str) -> String {
    let name = &name[..name.floor_char_boundary(MAX_FOLDER_BYTES)];
    let harmless = name.replace(|it: char| it.is_control() || SPECIAL.contains(it), "_");
    let is_taken = harmless.starts_with('.') || harmless.to_lowercase().starts_with(DATABASE_FILE);
    if is_taken { format!("_{harmless}") } else { harmless }
}
