//! Finding and reading plain files in an object store.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use glob::{MatchOptions, Pattern};
use rowmark_table::{Error, ErrorKind, Result, Storage};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::listing::{Found, folder_column, is_hidden, table_refusal};

/// Small, since a header may be all that is wanted.
const FIRST_CHUNK_BYTES: u64 = 1 << 20;
const CHUNK_BYTES: u64 = 8 << 20;

/// As on a disk, a name that exists is taken literally before it is taken for a glob.
pub(super) async fn find(storage: &dyn Storage, pattern: &str) -> Result<Vec<Found>> {
    let literal = pattern.trim_end_matches('/');
    let is_bucket = literal.matches('/').count() < 3;
    let size = match is_bucket || literal != pattern {
        true => None,
        false => match storage.size(literal).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            size => Some(size?),
        },
    };
    // On Azure, a folder answers like an empty file.
    let mut found =
        if size > Some(0) { Vec::new() } else { matching(storage, literal, &[]).await? };
    if found.is_empty() {
        found.extend(size.map(|size| Found { path: literal.into(), size, folders: Vec::new() }));
    }
    let fixed = literal.find(['*', '?', '[']).and_then(|wildcard| literal[..wildcard].rfind('/'));
    let Some((folder, glob)) = fixed.filter(|_| found.is_empty()).map(|at| literal.split_at(at))
    else {
        return Ok(found);
    };
    let level = |text| {
        Pattern::new(text).map_err(|error| {
            Error::invalid(format!("{pattern} is not a valid glob: {}", error.msg))
        })
    };
    matching(storage, folder, &glob.split('/').skip(1).map(level).collect::<Result<Vec<_>>>()?)
        .await
}

/// The files that `levels` match below `folder`, and those in the folders that they match.
async fn matching(storage: &dyn Storage, folder: &str, levels: &[Pattern]) -> Result<Vec<Found>> {
    let files = storage.walk(folder).await?;
    let (mut found, mut folders) = (Vec::new(), BTreeSet::new());
    for file in &files {
        let parts: Vec<&str> = file.location[folder.len() + 1..].split('/').collect();
        let Some(depth) = matched_depth(levels, &parts) else { continue };
        let inner_folders = parts.get(depth..parts.len() - 1).unwrap_or_default();
        if depth > 0 && is_hidden(parts[depth - 1]) {
            continue;
        }
        let visible = inner_folders.iter().take_while(|name| !is_hidden(name)).count();
        for (level, name) in inner_folders.iter().enumerate().take(visible + 1) {
            folders.insert(([&[folder], &parts[..depth + level]].concat().join("/"), *name));
        }
        if !parts[depth..].iter().any(|name| is_hidden(name)) {
            let columns = inner_folders.iter().filter_map(|name| folder_column(name)).collect();
            found.push(Found { path: file.location.clone(), size: file.size, folders: columns });
        }
    }
    let is_table = |(parent, name): &&(String, &str)| {
        *name == "_delta_log"
            || (*name == "metadata" && folders.contains(&(parent.clone(), "data")))
    };
    folders.iter().find(is_table).map_or(Ok(found), |(table, _)| Err(table_refusal(table)))
}

/// How many of the first `parts` it takes at least to match all `levels`.
fn matched_depth(levels: &[Pattern], parts: &[&str]) -> Option<usize> {
    let Some((level, deeper)) = levels.split_first() else { return Some(0) };
    if level.as_str() == "**" {
        let after = |skipped| Some(skipped + matched_depth(deeper, &parts[skipped..])?);
        return (0..parts.len()).find_map(after);
    }
    let (name, rest) = parts.split_first()?;
    level.matches_with(name, MatchOptions::new()).then_some(())?;
    Some(1 + matched_depth(deeper, rest)?)
}

/// For a thread that may block. The next chunk is fetched while this one is read.
pub(super) struct ObjectReader {
    storage: Arc<dyn Storage>,
    location: String,
    size: u64,
    requested: u64,
    chunk: Bytes,
    next: Option<JoinHandle<Result<Vec<Bytes>>>>,
}

impl ObjectReader {
    pub(super) fn new(storage: Arc<dyn Storage>, location: &str, size: u64) -> Self {
        let location = location.to_owned();
        let mut reader =
            Self { storage, location, size, requested: 0, chunk: Bytes::new(), next: None };
        reader.request(FIRST_CHUNK_BYTES);
        reader
    }

    fn request(&mut self, bytes: u64) {
        let range = self.requested..self.size.min(self.requested + bytes);
        let (storage, location) = (self.storage.clone(), self.location.clone());
        self.requested = range.end;
        self.next = (!range.is_empty())
            .then(|| tokio::spawn(async move { storage.read_ranges(&location, &[range]).await }));
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.is_empty()
            && let Some(next) = self.next.take()
        {
            let mut chunks = Handle::current().block_on(next)?.map_err(io::Error::other)?;
            self.chunk = chunks.pop().unwrap_or_default();
            self.request(CHUNK_BYTES);
        }
        let length = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl Drop for ObjectReader {
    fn drop(&mut self) {
        self.next.iter().for_each(JoinHandle::abort);
    }
}
