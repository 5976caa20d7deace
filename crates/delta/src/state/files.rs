//! The data files of a table, and the tombstones of those that left it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rowmark_table::{DataFile, Delete, Error, Filter, Match, Partition, Result};

use crate::action::{Add, FileAction, Remove};
use crate::definition::Definition;
use crate::paths;
use crate::vector::vector_id;

/// Files go by their locations, however the log spells them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Files {
    live: HashMap<Arc<str>, Arc<Entry>>,
    /// By location and vector id. Each commit copies the map, so it holds only pointers.
    tombstones: HashMap<Arc<(Arc<str>, String)>, Arc<Remove>>,
    arrivals: u64,
    live_bytes: usize,
}

/// A live file. What it decodes is kept, so it is only ever used with one definition.
#[derive(Debug)]
pub(crate) struct Entry {
    pub location: Arc<str>,
    pub add: Arc<Add>,
    /// Counts the files in the order in which the log first names them.
    arrival: u64,
    /// Of the commit or checkpoint that the action was read from.
    version: i64,
    partition: OnceLock<Partition>,
    file: OnceLock<Arc<DataFile>>,
}

impl Files {
    pub fn get(&self, location: &str) -> Option<&Arc<Entry>> {
        self.live.get(location)
    }

    /// In no order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Entry>> {
        self.live.values()
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.iter().sorted_by_cached_key(|entry| entry.age())
    }

    pub fn total_size(&self) -> u64 {
        self.iter().fold(0, |total, entry| total.saturating_add(entry.add.size))
    }

    /// The files that `other` lacks, or has with another vector. Oldest first.
    pub fn not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.oldest_first().filter(|entry| {
            other.get(&entry.location).is_none_or(|it| it.vector_id() != entry.vector_id())
        })
    }

    /// Each with the location of its data file, in no order.
    pub fn tombstones(&self) -> impl Iterator<Item = (&str, &Remove)> {
        self.tombstones.iter().map(|(key, remove)| (key.0.as_ref(), remove.as_ref()))
    }

    pub fn keep_tombstones(&mut self, is_kept: impl Fn(&str, &Remove) -> bool) {
        self.tombstones.retain(|key, remove| is_kept(&key.0, remove));
    }

    /// Of the files that `actions` name.
    pub fn locations(actions: &[FileAction], root: &str) -> Result<BTreeSet<String>, String> {
        let location = |action: &FileAction| match action {
            FileAction::Add(add) => paths::resolve(root, &add.path),
            FileAction::Remove(remove) => paths::resolve(root, &remove.path),
        };
        actions.iter().map(location).collect()
    }

    /// The live files at these locations, and no tombstones.
    pub fn among(&self, locations: &BTreeSet<String>) -> Self {
        let entries = locations.iter().filter_map(|location| self.get(location));
        Self {
            live: entries.map(|it| (it.location.clone(), it.clone())).collect(),
            ..Self::default()
        }
    }

    /// The same files, for use with another definition.
    pub fn undecoded(&self) -> Self {
        let mut files = self.clone();
        for entry in files.live.values_mut() {
            let Entry { location, add, arrival, version, .. } = entry.as_ref();
            *entry = Entry::new(location.clone(), add.clone(), *arrival, *version);
        }
        files
    }

    pub fn weight(&self) -> usize {
        self.live_bytes + self.tombstones.len() * 2 * size_of::<Remove>()
    }

    /// A remove cancels only the add with the same vector, so the order of a commit's actions
    /// does not matter.
    pub fn apply(
        &mut self,
        actions: Vec<FileAction>,
        version: i64,
        root: &str,
    ) -> Result<(), String> {
        for action in actions {
            match action {
                FileAction::Add(add) => {
                    self.add(paths::resolve(root, &add.path)?.into(), add, version)?;
                }
                FileAction::Remove(remove) => {
                    self.remove(paths::resolve(root, &remove.path)?.into(), remove, version);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, location: Arc<str>, add: Add, version: i64) -> Result<(), String> {
        let id = vector_id(add.deletion_vector.as_ref());
        let earlier = self.take(&location);
        if earlier.as_ref().is_some_and(|it| it.version == version && it.vector_id() != id) {
            return Err(format!("it lists {location} twice, with different deletion vectors"));
        }
        self.arrivals += 1;
        let arrival = earlier.map_or(self.arrivals, |earlier| earlier.arrival);
        let entry = Entry::new(location.clone(), Arc::new(add), arrival, version);
        self.tombstones.remove(&(location.clone(), id));
        self.live_bytes += entry.weight();
        self.live.insert(location, entry);
        Ok(())
    }

    fn remove(&mut self, location: Arc<str>, remove: Remove, version: i64) {
        let id = vector_id(remove.deletion_vector.as_ref());
        if let Some(entry) = self.get(&location).filter(|entry| entry.vector_id() == id) {
            // To a writer that compares spellings, this commit swaps one file for another.
            if entry.version == version && entry.add.path != remove.path {
                return;
            }
            self.take(&location);
        }
        self.tombstones.insert(Arc::new((location, id)), Arc::new(remove));
    }

    fn take(&mut self, location: &str) -> Option<Arc<Entry>> {
        self.live.remove(location).inspect(|entry| self.live_bytes -= entry.weight())
    }
}

impl Entry {
    /// The `row_count` of a file whose statistics have none. No count of NULLs can equal it.
    pub const UNCOUNTED: u64 = u64::MAX;

    fn new(location: Arc<str>, add: Arc<Add>, arrival: u64, version: i64) -> Arc<Self> {
        let (partition, file) = (OnceLock::new(), OnceLock::new());
        Arc::new(Self { location, add, arrival, version, partition, file })
    }

    /// Sorts older files first, also where a checkpoint has lost their order.
    pub fn age(&self) -> (i64, u64) {
        (self.add.modification_time, self.arrival)
    }

    pub fn vector_id(&self) -> String {
        vector_id(self.add.deletion_vector.as_ref())
    }

    pub fn deletes(&self, root: &str) -> Result<Vec<Delete>> {
        self.add.deletion_vector.iter().map(|it| it.to_delete(root, &self.location)).collect()
    }

    /// The file, unless `filter` rules it out. Statistics are parsed only if the partition cannot.
    pub fn matching(
        &self,
        filter: &Filter,
        definition: &Definition,
    ) -> Result<Option<&Arc<DataFile>>> {
        if self.file.get().is_none() && filter.test(self.partition(definition)?) == Match::None {
            return Ok(None);
        }
        Ok(Some(self.file(definition)?).filter(|file| filter.test(file.as_ref()) != Match::None))
    }

    pub fn file(&self, definition: &Definition) -> Result<&Arc<DataFile>> {
        let partition = self.partition(definition)?;
        Ok(self.file.get_or_init(|| {
            let stats = self.add.stats.as_deref().map(|json| definition.read_stats(json));
            let (rows, metrics) = stats.unwrap_or_default();
            Arc::new(DataFile {
                path: self.location.to_string(),
                size: self.add.size,
                row_count: rows.unwrap_or(Self::UNCOUNTED),
                partition: partition.clone(),
                metrics,
                clustered_by: definition.clustered_by(&self.add),
                sequence_number: self.add.default_row_commit_version.unwrap_or_default(),
                first_row_id: self.add.base_row_id,
                edition: DataFile::edition_of((
                    &definition.metadata.id,
                    self.add.modification_time,
                )),
                ..DataFile::default()
            })
        }))
    }

    fn partition(&self, definition: &Definition) -> Result<&Partition> {
        if let Some(partition) = self.partition.get() {
            return Ok(partition);
        }
        let partition = definition
            .read_partition(&self.add.partition_values)
            .map_err(|error: Error| error.context(format!("the partition of {}", self.location)))?;
        Ok(self.partition.get_or_init(|| partition))
    }

    /// Allows for the statistics being parsed.
    fn weight(&self) -> usize {
        let stats = self.add.stats.as_ref().map_or(0, String::len);
        size_of::<(Self, Add, DataFile)>() + 3 * self.location.len() + 4 * stats
    }
}
