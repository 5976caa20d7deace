//! A Delta table's log as plain JSON, to check what was written and to stand in for other writers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::warehouse::Warehouse;

pub struct DeltaLog {
    pub table: PathBuf,
    folder: PathBuf,
}

impl DeltaLog {
    /// Of a table in the namespace `default`.
    pub fn of(warehouse: &Warehouse, table: &str) -> Self {
        Self::at(&warehouse.path().join("default").join(table))
    }

    pub fn at(table: &Path) -> Self {
        Self { table: table.to_owned(), folder: table.join("_delta_log") }
    }

    /// Adds the newer commits to a copy in `folder`, which no clean-up reaches, and reads that.
    pub fn archived_in(&self, folder: &Path) -> Self {
        let copy = Self { table: self.table.clone(), folder: folder.to_owned() };
        let missing = (0..).skip_while(|version| copy.entry(*version).exists());
        for version in missing.take_while(|version| self.entry(*version).exists()) {
            fs::copy(self.entry(version), copy.entry(version)).unwrap();
        }
        copy
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.clone()
    }

    pub fn entry(&self, version: u64) -> PathBuf {
        self.folder().join(format!("{version:020}.json"))
    }

    pub fn head(&self) -> u64 {
        (0..).take_while(|version| self.entry(*version).exists()).last().expect("there is a log")
    }

    /// The bodies of one commit's actions of one kind.
    pub fn actions(&self, version: u64, kind: &str) -> Vec<Value> {
        let entry = fs::read_to_string(self.entry(version)).unwrap();
        let actions = entry.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        actions.filter_map(|action| action.get(kind).cloned()).collect()
    }

    /// The newest action of a kind, such as the `protocol` that is in force.
    pub fn latest(&self, kind: &str) -> Value {
        (0..=self.head()).rev().find_map(|version| self.actions(version, kind).pop()).unwrap()
    }

    pub fn schema(&self) -> Value {
        serde_json::from_str(self.latest("metaData")["schemaString"].as_str().unwrap()).unwrap()
    }

    /// The `add` of each live file, from the commits alone. Checks on the way that each `remove`
    /// spells its file, partition and vector exactly as the `add` that it cancels.
    pub fn replay(&self) -> Vec<Value> {
        self.replay_to(self.head())
    }

    fn replay_to(&self, last: u64) -> Vec<Value> {
        let path = |action: &Value| action["path"].as_str().unwrap().to_owned();
        let mut live = BTreeMap::<String, Value>::new();
        for version in 0..=last {
            for remove in self.actions(version, "remove") {
                let add = live.remove(&path(&remove));
                let add = add.unwrap_or_else(|| panic!("{remove} of {version} cancels no add"));
                for key in ["deletionVector", "partitionValues"] {
                    assert_eq!(remove[key], add[key], "{remove} of version {version}");
                }
            }
            for add in self.actions(version, "add") {
                let earlier = live.insert(path(&add), add);
                assert_eq!(earlier, None, "version {version} adds a file that is live");
            }
        }
        live.into_values().collect()
    }

    /// The files that version `first` and the later ones need, and the changes between them.
    pub fn referenced_from(&self, first: u64) -> BTreeSet<PathBuf> {
        let later = (first + 1..=self.head()).cartesian_product(["add", "cdc"]);
        let later = later.flat_map(|(version, kind)| self.actions(version, kind));
        let files = |action: Value| {
            let vector = action["deletionVector"]["pathOrInlineDv"].as_str();
            vector.map(|name| self.vector_file(name)).into_iter().chain([self.file_of(&action)])
        };
        self.replay_to(first).into_iter().chain(later).flat_map(files).collect()
    }

    fn vector_file(&self, encoded: &str) -> PathBuf {
        let (folder, id) = encoded.split_at(encoded.len() - 20);
        let id = uuid::Uuid::from_slice(&z85::decode(id).unwrap()).unwrap();
        self.table.join(folder).join(format!("deletion_vector_{id}.bin"))
    }

    /// Where the file of an `add`, `remove` or `cdc` lies.
    pub fn file_of(&self, action: &Value) -> PathBuf {
        let path = percent_decode_str(action["path"].as_str().unwrap());
        self.table.join(&*path.decode_utf8().unwrap())
    }

    /// Commits the next version, as another writer.
    pub fn commit(&self, actions: &[Value]) {
        self.write(self.head() + 1, actions);
    }

    pub fn commit_schema(&self, schema: &Value) {
        let mut metadata = self.latest("metaData");
        metadata["schemaString"] = schema.to_string().into();
        self.commit(&[json!({ "metaData": metadata })]);
    }

    /// Makes the newest commit look as if another writer had made it, by editing each `add`.
    pub fn edit_adds(&self, edit: impl Fn(&mut Value)) {
        let entry = fs::read_to_string(self.entry(self.head())).unwrap();
        let mut actions: Vec<Value> =
            entry.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        actions.iter_mut().filter_map(|action| action.get_mut("add")).for_each(edit);
        self.write(self.head(), &actions);
    }

    /// Without in-commit timestamps, a commit's time is that of its file.
    pub fn set_time(&self, version: u64, time_ms: i64) {
        let time = UNIX_EPOCH + Duration::from_millis(time_ms.try_into().unwrap());
        fs::File::open(self.entry(version)).unwrap().set_modified(time).unwrap();
    }

    fn write(&self, version: u64, actions: &[Value]) {
        fs::write(self.entry(version), actions.iter().join("\n") + "\n").unwrap();
    }
}

/// The statistics of an `add`.
pub fn statistics(add: &Value) -> Value {
    serde_json::from_str(add["stats"].as_str().unwrap()).unwrap()
}
