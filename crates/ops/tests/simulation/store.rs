//! An object store and a catalog in memory. Every call takes effect at one instant.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use crc32fast::hash;
use rowmark_table::{Stored, StoredKind};

#[derive(Debug, Default)]
pub struct Store {
    files: BTreeMap<String, File>,
    /// The catalog's entry for the one table.
    pointer: Option<String>,
}

#[derive(Debug)]
struct File {
    content: Bytes,
    modified_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    Read(String),
    List { folder: String, began_ms: i64 },
    Write(String, Bytes),
    Publish(String, Bytes),
    Delete(String),
    Current,
    Swap { base: Option<String>, next: String },
    Sleep(i64),
}

#[derive(Debug)]
pub enum Reply {
    Done,
    /// A publication or a swap came second.
    Taken,
    Missing,
    Content(Bytes),
    Files(Vec<Stored>),
    Pointer(String),
    /// The call had no effect, and says so.
    Refused,
    /// The call may have had its effect, or may yet have it.
    Silence,
}

impl Store {
    pub fn apply(&mut self, call: &Call, now_ms: i64) -> Reply {
        match call {
            Call::Read(location) => match self.files.get(location) {
                Some(file) => Reply::Content(file.content.clone()),
                None => Reply::Missing,
            },
            Call::List { folder, began_ms } => Reply::Files(self.list(folder, *began_ms)),
            Call::Publish(location, _) if self.files.contains_key(location) => Reply::Taken,
            Call::Write(location, content) | Call::Publish(location, content) => {
                let file = File { content: content.clone(), modified_ms: now_ms };
                self.files.insert(location.clone(), file);
                Reply::Done
            }
            Call::Delete(location) => match self.files.remove(location) {
                Some(_) => Reply::Done,
                None => Reply::Missing,
            },
            Call::Current => self.pointer.clone().map_or(Reply::Missing, Reply::Pointer),
            Call::Swap { base, .. } if *base != self.pointer => Reply::Taken,
            Call::Swap { next, .. } => {
                self.pointer = Some(next.clone());
                Reply::Done
            }
            Call::Sleep(_) => Reply::Done,
        }
    }

    /// A listing is no snapshot: it misses half of the files that appear while it runs.
    fn list(&self, folder: &str, began_ms: i64) -> Vec<Stored> {
        let below = self.files.range(format!("{folder}/")..format!("{folder}0"));
        let seen = below.filter(|(_, it)| it.modified_ms <= began_ms || it.modified_ms % 2 == 0);
        let stored = |(location, file): (&String, &File)| Stored {
            location: location.clone(),
            kind: StoredKind::File,
            size: file.content.len() as u64,
            modified_ms: Some(file.modified_ms),
        };
        seen.map(stored).collect()
    }
}

impl Call {
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Read(_) | Self::List { .. } | Self::Current)
    }

    pub fn is_commit(&self) -> bool {
        matches!(self, Self::Swap { .. }) || self.log_entry().is_some()
    }

    /// The version and the actions of a Delta commit.
    pub fn log_entry(&self) -> Option<(i64, &Bytes)> {
        let Self::Publish(location, content) = self else { return None };
        let (_, name) = location.rsplit_once("/_delta_log/")?;
        Some((name.strip_suffix(".json")?.parse().ok()?, content))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(location) => write!(f, "read {location}"),
            Self::List { folder, .. } => write!(f, "list {folder}"),
            Self::Write(location, it) => write!(f, "write {location} {:08x}", hash(it)),
            Self::Publish(location, it) => write!(f, "publish {location} {:08x}", hash(it)),
            Self::Delete(location) => write!(f, "delete {location}"),
            Self::Current => write!(f, "ask the catalog"),
            Self::Swap { next, .. } => write!(f, "swap to {next}"),
            Self::Sleep(millis) => write!(f, "sleep {millis} ms"),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Content(content) => write!(f, "{} bytes", content.len()),
            Self::Files(files) => write!(f, "{} files", files.len()),
            other => write!(f, "{other:?}"),
        }
    }
}
