//! Where new tables go.

use rowmark_iceberg::MetadataFile;
use rowmark_table::{
    DataFile, Environment, Error, ErrorKind, Result, absolute_location, lies_within, local_path,
};

use super::{DATABASE_FILE, LOCATION, WORKSPACE};
use crate::directory::{Directory, Entry, Row};
use crate::registration::{listed_already, without_links};
use crate::{Format, TableName};

/// Leaves room for a suffix within the 255 bytes that file systems allow.
const MAX_FOLDER_BYTES: usize = 200;

/// Characters that mean something in a path, a URL or a glob to some engine.
const SPECIAL: &str = r#"/\:*?"<>|#%[]{}"#;

const DELTA_LOG: &str = "/_delta_log/";

#[derive(Clone, Debug)]
pub(super) struct Placement {
    pub warehouse: Option<String>,
    /// The folder of the catalog's namespaces.
    pub top: Option<String>,
    /// The folder of the built-in catalog of that name, if it lies in the same warehouse.
    pub workspace: Option<String>,
    pub env: Environment,
}

impl Placement {
    /// `<catalog's folder>/<namespace>/<table>`, with a unique suffix if that is in use. A nested
    /// namespace is one folder, `a.b`, since the folder `a/b` may be a table's.
    pub async fn default_for(
        &self,
        name: &TableName,
        format: Format,
        directory: &Directory,
    ) -> Result<String> {
        let parent = match directory.properties(&name.namespace).get(LOCATION) {
            Some(location) => absolute_location(location)?,
            None => {
                let top = self.top.as_ref().ok_or_else(|| {
                    let table = directory.catalog.label(name);
                    Error::invalid(format!(
                        "there is no place for {table}: its catalog has no warehouse"
                    ))
                    .with_hint("set `warehouse` in the configuration file, or give a LOCATION")
                })?;
                format!("{top}/{}", folder_name(&name.namespace.join(".")))
            }
        };
        let mut location = format!("{parent}/{}", folder_name(&name.name));
        let is_free = self.listed_overlap(&location, None, directory).await.is_none()
            && self.env.storage.list(&location).await?.is_empty();
        if !is_free {
            location = format!("{location}-{}", self.env.ids.uuid().simple());
        }
        self.check(&directory.catalog.label(name), format, &location, None, directory).await?;
        Ok(location)
    }

    /// The location of a new table whose statement gives a path. Messages call it `table`.
    pub async fn chosen(
        &self,
        table: &str,
        format: Format,
        path: &str,
        directory: &Directory,
    ) -> Result<String> {
        let location = absolute_location(path)?;
        self.check(table, format, &location, None, directory).await?;
        if format == Format::Delta {
            self.check_vacant(table, &location).await?;
        }
        Ok(location)
    }

    /// Refuses to put one table inside another, where cleaning up the outer would destroy it.
    /// `own` is the table's row, if it has one.
    pub async fn check(
        &self,
        table: &str,
        format: Format,
        location: &str,
        own: Option<&Row>,
        directory: &Directory,
    ) -> Result<()> {
        let refusal =
            |cause: &str| Error::invalid(format!("cannot put {table} at {location}: {cause}"));
        let real = without_links(location);
        let holds = |folder: &str| lies_within(&without_links(folder), &real);
        if self.warehouse.as_deref().is_some_and(holds) {
            return Err(refusal("the whole warehouse would lie inside it"));
        }
        if self.workspace.as_deref().is_some_and(holds) {
            return Err(refusal(&format!("the whole catalog {WORKSPACE} would lie inside it")));
        }
        let other = match self.listed_overlap(location, own, directory).await {
            Some((row, folder)) => Some(format!("the table {} is at {folder}", row.label())),
            None => {
                let folder = self.unlisted_overlap(&real, format).await?;
                folder.map(|folder| format!("a Delta table is at {folder}"))
            }
        };
        other.map_or(Ok(()), |other| {
            Err(refusal(&format!("{other}, and no table may lie inside another"))
                .with_hint("choose another folder"))
        })
    }

    pub async fn check_unlisted(
        &self,
        table: &str,
        location: &str,
        directory: &Directory,
    ) -> Result<()> {
        match self.listed_overlap(location, None, directory).await {
            Some((row, folder)) if without_links(&folder) == without_links(location) => {
                Err(listed_already(table, &row.label(), &folder))
            }
            _ => Ok(()),
        }
    }

    /// Cleaning up a Delta table deletes every file in its folder that the log does not name.
    async fn check_vacant(&self, table: &str, location: &str) -> Result<()> {
        let refusal =
            |cause: &str| Error::invalid(format!("cannot put {table} at {location}: {cause}"));
        if rowmark_delta::is_table(location, &self.env).await? {
            return Err(refusal("a Delta table is there already").with_hint(
                "CREATE TABLE with only that LOCATION gives it a name, \
                 and CREATE OR REPLACE TABLE replaces it",
            ));
        }
        let files = self.env.storage.list(location).await?;
        match files.iter().find(|file| !is_uncommitted(file)) {
            Some(file) => Err(refusal(&format!("the folder is not empty, it holds {file}"))
                .with_hint("a Delta table needs a folder of its own")),
            None => Ok(()),
        }
    }

    /// Another table of either catalog, with its folder, that lies within or around `location`.
    async fn listed_overlap<'a>(
        &self,
        location: &str,
        own: Option<&Row>,
        directory: &'a Directory,
    ) -> Option<(&'a Row, String)> {
        let real = without_links(location);
        let overlaps = |other: &str| {
            let other = without_links(other);
            lies_within(&other, &real) || lies_within(&real, &other)
        };
        let is_own = |row: &Row| own.is_some_and(|own| own.has_name_of(row));
        let others: Vec<&Row> = directory.all_tables().filter(|row| !is_own(row)).collect();
        for row in others {
            let folder = match &row.entry {
                Entry::Delta { location } => Some(location.clone()),
                Entry::Iceberg { metadata_location } => {
                    let likely = likely_folder(metadata_location);
                    if !likely.is_none_or(overlaps) {
                        continue;
                    }
                    let file = MetadataFile::load(metadata_location, &self.env).await.ok();
                    file.as_deref().map(MetadataFile::table_location).or(likely).map(str::to_owned)
                }
                Entry::View => None,
            };
            if let Some(folder) = folder.filter(|folder| overlaps(folder)) {
                return Some((row, folder));
            }
        }
        None
    }

    /// The folder of a Delta table within or around `location`. It needs no catalog to be a table,
    /// so only the disk can tell. A Delta table's own log is not in its way.
    async fn unlisted_overlap(&self, location: &str, format: Format) -> Result<Option<String>> {
        for folder in folders_around(location)? {
            match rowmark_delta::is_table(&folder, &self.env).await {
                Ok(true) => return Ok(Some(folder)),
                Err(error)
                    if local_path(location).is_ok() && error.kind() != ErrorKind::Forbidden =>
                {
                    return Err(error);
                }
                // In a server or an object store, the right to one folder is none to those above it.
                Ok(false) | Err(_) => {}
            }
        }
        let files = self.env.storage.list(location).await?;
        let mut within = files.iter().filter_map(|file| Some(file.rsplit_once(DELTA_LOG)?.0));
        let is_other = |folder: &&str| {
            lies_within(folder, location) && (format != Format::Delta || *folder != location)
        };
        Ok(within.find(is_other).map(str::to_owned))
    }
}

/// The path of its metadata file nearly always tells a table's folder, and saves reading it.
pub(super) fn likely_folder(metadata_location: &str) -> Option<&str> {
    metadata_location.rsplit_once('/')?.0.strip_suffix("/metadata")
}

/// Up to the root of the disk, or to the bucket.
fn folders_around(location: &str) -> Result<Vec<String>> {
    if let Ok(path) = local_path(location) {
        return path
            .ancestors()
            .skip(1)
            .filter_map(|it| it.to_str())
            .map(absolute_location)
            .collect();
    }
    let (scheme, path) = location.split_once("://").unwrap_or_default();
    Ok(path.rmatch_indices('/').map(|(end, _)| format!("{scheme}://{}", &path[..end])).collect())
}

/// Whether a file looks like one of a `CREATE TABLE` that is still running, or was killed.
fn is_uncommitted(file: &str) -> bool {
    file.contains(DELTA_LOG) || file.ends_with(DataFile::SUFFIX)
}

/// One harmless path component. Two names may get the same, which the suffix then tells apart.
fn folder_name(name: &str) -> String {
    let name = &name[..name.floor_char_boundary(MAX_FOLDER_BYTES)];
    let harmless = name.replace(|it: char| it.is_control() || SPECIAL.contains(it), "_");
    let is_taken = harmless.starts_with('.') || harmless.to_lowercase().starts_with(DATABASE_FILE);
    if is_taken { format!("_{harmless}") } else { harmless }
}
