//! The actions that commits and checkpoints are made of.

use std::collections::BTreeMap;

use rowmark_table::{Error, Result, Secret, limits};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::definition::{Metadata, Protocol};
use crate::vector::Descriptor;

pub(crate) type Strings = BTreeMap<String, Option<String>>;

/// One action, to be written.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Action {
    CommitInfo(Value),
    Protocol(Protocol),
    MetaData(Metadata),
    DomainMetadata(Domain),
    Txn(Progress),
    Add(Add),
    Remove(Remove),
    Cdc(Cdc),
    CheckpointMetadata(CheckpointMetadata),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Add {
    pub path: String,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_values: Strings,
    pub size: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub modification_time: i64,
    #[serde(default, deserialize_with = "or_default")]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Strings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Descriptor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<String>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remove {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<i64>,
    #[serde(default, deserialize_with = "or_default")]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_file_metadata: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_values: Option<Strings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<i64>,
    /// A tombstone needs neither statistics nor tags, so they are written and never read.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub tags: Option<Strings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Descriptor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
}

/// A file of the change feed.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cdc {
    pub path: String,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_values: Strings,
    #[serde(default, deserialize_with = "or_default")]
    pub size: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub data_change: bool,
}

/// How far an application, such as a stream, has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Progress {
    pub app_id: String,
    pub version: i64,
    pub last_updated: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    pub domain: String,
    #[serde(default, deserialize_with = "or_default")]
    pub configuration: String,
    #[serde(default, deserialize_with = "or_default")]
    pub removed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CheckpointMetadata {
    pub version: i64,
    #[serde(default, deserialize_with = "or_default")]
    pub tags: Strings,
}

#[derive(Debug)]
pub(crate) enum FileAction {
    Add(Add),
    Remove(Remove),
}

/// The actions of one commit, log compaction or checkpoint, as they were read.
#[derive(Debug, Default)]
pub(crate) struct Actions {
    /// The location of the file that holds them.
    pub source: String,
    /// The version that they lead to.
    pub version: i64,
    pub info: Option<Box<RawValue>>,
    pub protocol: Option<Protocol>,
    pub metadata: Option<Metadata>,
    pub domains: Vec<Domain>,
    pub progress: Vec<Progress>,
    pub files: Vec<FileAction>,
    pub feed: Vec<Cdc>,
    pub sidecar_paths: Vec<String>,
    pub checkpoint: Option<CheckpointMetadata>,
}

/// Actions that we do not know are ignored: the protocol says when that is not safe.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    commit_info: Option<Box<RawValue>>,
    protocol: Option<Protocol>,
    meta_data: Option<Metadata>,
    domain_metadata: Option<Domain>,
    txn: Option<Progress>,
    add: Option<Add>,
    remove: Option<Remove>,
    cdc: Option<Cdc>,
    sidecar: Option<Named>,
    checkpoint_metadata: Option<CheckpointMetadata>,
}

#[derive(Deserialize)]
struct Named {
    path: String,
}

impl Actions {
    pub fn new(source: &str, version: i64) -> Self {
        Self { source: source.to_owned(), version, ..Self::default() }
    }

    pub fn parse(json: &[u8], source: &str, version: i64) -> Result<Self> {
        if json.trim_ascii().is_empty() {
            return Err(Error::corrupt(source, "it is empty"));
        }
        let mut actions = Self::new(source, version);
        actions.read_lines(json)?;
        Ok(actions)
    }

    pub fn read_lines(&mut self, json: &[u8]) -> Result<()> {
        if json.len() as u64 > limits::LOG_LINE.most {
            let mut lines = json.split(|byte| *byte == b'\n');
            lines.try_for_each(|line| limits::LOG_LINE.check(line.len() as u64, &self.source))?;
        }
        for line in serde_json::Deserializer::from_slice(json).into_iter() {
            let line: Line = line.map_err(|error| unreadable(&self.source, &error))?;
            self.info = self.info.take().or(line.commit_info);
            self.protocol = line.protocol.or(self.protocol.take());
            self.metadata = line.meta_data.or(self.metadata.take());
            self.domains.extend(line.domain_metadata);
            self.progress.extend(line.txn);
            self.files.extend(line.add.map(FileAction::Add));
            self.files.extend(line.remove.map(FileAction::Remove));
            self.feed.extend(line.cdc);
            self.sidecar_paths.extend(line.sidecar.map(|file| file.path));
            self.checkpoint = line.checkpoint_metadata.or(self.checkpoint.take());
        }
        Ok(())
    }
}

impl Add {
    /// The action that cancels this one. Other engines match the two by their exact spelling.
    pub fn removal(&self, time_ms: i64) -> Remove {
        Remove {
            path: self.path.clone(),
            deletion_timestamp: Some(time_ms),
            data_change: true,
            extended_file_metadata: Some(true),
            partition_values: Some(self.partition_values.clone()),
            size: i64::try_from(self.size).ok(),
            stats: self.stats.clone(),
            tags: self.tags.clone(),
            deletion_vector: self.deletion_vector.clone(),
            base_row_id: self.base_row_id,
            default_row_commit_version: self.default_row_commit_version,
        }
    }
}

impl Remove {
    /// Names the file without its path, which can hold a partition's values.
    pub fn fingerprint(&self) -> String {
        format!("{:032x}", Secret::plain_hash(self.path.as_bytes()))
    }
}

/// A file of the feed is read like a data file.
impl From<Cdc> for Add {
    fn from(Cdc { path, partition_values, size, .. }: Cdc) -> Self {
        Self { path, partition_values, size, ..Self::default() }
    }
}

pub(crate) fn unreadable(source: &str, error: &serde_json::Error) -> Error {
    if error.is_eof() {
        Error::corrupt(source, format!("it ends in the middle of line {}", error.line()))
    } else {
        Error::corrupt(source, error)
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
