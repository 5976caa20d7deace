//! What lies in a table's folders, and in no other table's.

use std::collections::HashSet;

use itertools::Itertools;
use rowmark_table::{
    CleaningRules, Error, Normal, Result, Spellings, Stored, StoredKind, file_name,
};

use super::Cleaner;

#[derive(Default)]
pub(crate) struct Inventory {
    /// Folders too, each after all that is in it.
    pub files: Vec<(Stored, Normal)>,
    /// Those in the table's metadata folders.
    pub metadata_files: Vec<String>,
}

/// The parts of a folder that are not the table's to clean.
pub(super) struct Bounds<'a> {
    pub root: &'a Normal,
    pub visible_prefixes: &'a [String],
    pub metadata_folders: &'a [Normal],
}

impl Cleaner<'_> {
    /// Of all of the table's folders.
    pub(crate) async fn inventory(&self, table: &str, rules: &CleaningRules) -> Result<Inventory> {
        let (spellings, mut all) = (Spellings::default(), Inventory::default());
        let roots = spellings.folders(rules.folders.clone()).await?;
        for (spelt, root) in rules.folders.iter().zip(&roots).unique_by(|(_, root)| *root) {
            if roots.iter().all(|other| root.below(other).is_none()) {
                let inventory = self.walk(table, rules, spelt, root, &spellings).await?;
                all.files.extend(inventory.files);
                all.metadata_files.extend(inventory.metadata_files);
            }
        }
        Ok(all)
    }

    /// Of one of them.
    pub(super) async fn walk(
        &self,
        table: &str,
        rules: &CleaningRules,
        spelt_root: &str,
        root: &Normal,
        spellings: &Spellings,
    ) -> Result<Inventory> {
        let stored = self.env.storage.walk(spelt_root).await?;
        let normals =
            spellings.files(stored.iter().map(|it| it.location.clone()).collect()).await?;
        let metadata_folders = spellings.folders(rules.metadata_folders.clone()).await?;
        let warehouse = spellings.folders(vec![self.warehouse.to_owned()]).await?;
        let others = self.folders_of_others.iter().map(|(_, folder)| folder.clone());
        let others = spellings.folders(others.collect()).await?;
        if warehouse.contains(root) {
            return Err(shared(table, spelt_root, "it is the warehouse"));
        }
        if let Some(index) = others.iter().position(|it| it == root) {
            let cause = format!("the table {} writes to it too", self.folders_of_others[index].0);
            return Err(shared(table, spelt_root, &cause));
        }

        let bounds = Bounds {
            root,
            visible_prefixes: &rules.visible_prefixes,
            metadata_folders: &metadata_folders,
        };
        let mut foreign: HashSet<_> =
            warehouse.iter().chain(&others).filter_map(|it| it.below(root)).collect();
        let mut metadata_files = Vec::new();
        for (file, normal) in stored.iter().zip(&normals) {
            match normal.below(root).and_then(|path| table_folder(path, file.kind)) {
                _ if bounds.is_metadata(normal) => metadata_files.push(file.location.clone()),
                Some("") => {
                    let cause = format!("{} belongs to another table", file.location);
                    return Err(shared(table, spelt_root, &cause));
                }
                folder => foreign.extend(folder),
            }
        }
        let is_ours = |file: &Normal| {
            file.below(root).is_some_and(|path| !folders_of(path).any(|it| foreign.contains(it)))
        };
        let files =
            stored.into_iter().zip(normals.clone()).filter(|(_, normal)| is_ours(normal)).collect();
        Ok(Inventory { files, metadata_files })
    }
}

impl Bounds<'_> {
    /// Whether it is one of the table's metadata folders, or part of one. A visible folder within
    /// one is not: it may be anything.
    fn is_metadata(&self, file: &Normal) -> bool {
        self.metadata_folders.iter().any(|folder| match file.below(folder) {
            Some(path) => !path.contains('/') || self.is_hidden(folder.as_str()),
            None => file == folder,
        })
    }

    pub fn allow(&self, file: &Normal) -> bool {
        let Some(path) = file.below(self.root) else { return false };
        let name = file_name(path);
        // What a writer that crashed was about to publish.
        if name.starts_with('.') && name.ends_with(".tmp") && self.is_metadata(file) {
            return true;
        }
        !folders_of(path).any(|it| self.is_hidden(it))
    }

    /// By its last part.
    fn is_hidden(&self, path: &str) -> bool {
        let name = file_name(path);
        name.starts_with(['_', '.']) && !self.visible_prefixes.iter().any(|it| name.starts_with(it))
    }
}

/// Each start of `path` that ends with a whole name.
fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}

/// The folder of the table, of any format, whose metadata `path` looks like.
fn table_folder(path: &str, kind: StoredKind) -> Option<&str> {
    let (holder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let (above, holder_name) = holder.rsplit_once('/').unwrap_or(("", holder));
    let is_metadata = name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz");
    // A partition's folder can have any name.
    if is_metadata && kind != StoredKind::Folder {
        return Some(if holder_name == "metadata" { above } else { holder });
    }
    (name == "_delta_log").then_some(holder).or((holder_name == "_delta_log").then_some(above))
}

fn shared(table: &str, folder: &str, cause: &str) -> Error {
    Error::invalid(format!("cannot look for orphans of {table} in {folder}: {cause}"))
        .with_hint("expire_snapshots and VACUUM LITE delete only files that the table itself names")
}
