//! The local disk, with the syncs that make a commit durable.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use bytes::Bytes;

use super::walk::walk_into;
use super::{Listed, Storage, Stored, Upload};
use crate::limits::WHOLE_FILE;
use crate::{Attempt, Error, Result};

#[derive(Debug)]
pub struct LocalStorage;

/// The path of `/a`, `file:/a` or `file:///a`. Any other scheme is refused.
pub fn local_path(location: &str) -> Result<PathBuf> {
    if let Some(rest) = location.strip_prefix("file:") {
        let path = rest.strip_prefix("//localhost/").map(|path| format!("/{path}"));
        return Ok(path.unwrap_or_else(|| format!("/{}", rest.trim_start_matches('/'))).into());
    }
    match location.split_once(":/") {
        Some((scheme, _)) if !scheme.contains('/') => Err(Error::unsupported(format!(
            "cannot reach {location}: {scheme} storage is not supported here"
        ))),
        _ => Ok(location.into()),
    }
}

#[async_trait]
impl Storage for LocalStorage {
    async fn read(&self, location: &str) -> Result<Bytes> {
        let name = location.to_owned();
        blocking("read", location, move |path| {
            let mut file = File::open(path)?;
            if let Err(refusal) = WHOLE_FILE.check(file.metadata()?.len(), &name) {
                return Ok(Err(refusal));
            }
            let mut content = Vec::new();
            file.read_to_end(&mut content).map(|_| Ok(content.into()))
        })
        .await?
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let ranges = ranges.to_vec();
        blocking("read", location, move |path| {
            let mut file = File::open(path)?;
            let size = file.metadata()?.len();
            ranges.into_iter().map(|range| read_range(&mut file, size, range)).collect()
        })
        .await
    }

    async fn size(&self, location: &str) -> Result<u64> {
        blocking("read", location, |path| Ok(fs::metadata(path)?.len())).await
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        blocking("create", location, |path| create_file(path).map(drop)).await?;
        Ok(Box::new(LocalUpload { location: location.to_owned() }))
    }

    async fn write(&self, location: &str, content: Bytes) -> Result<()> {
        blocking("write", location, move |path| {
            let mut file = create_file(path)?;
            file.write_all(&content)?;
            sync_with_folder(&file, path)
        })
        .await
    }

    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt> {
        let name = location.to_owned();
        blocking("write", location, move |path| {
            let (file, draft) = write_beside(path, &content)?;
            // Unlike a rename, a link never replaces its target.
            let linked = file.sync_all().map(|()| fs::hard_link(&draft, path));
            let _ = fs::remove_file(&draft);
            let unsure = |error: io::Error| {
                Attempt::Unknown(Error::unavailable(format!("cannot write {name}: {error}")))
            };
            match linked? {
                Ok(()) => {
                    let synced = path.parent().map_or(Ok(()), sync_folder);
                    Ok(synced.map_or_else(unsure, |()| Attempt::Committed))
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(Attempt::Lost),
                Err(error) if matches!(path.try_exists(), Ok(false)) => Err(error),
                Err(error) => Ok(unsure(error)),
            }
        })
        .await
    }

    async fn replace(&self, location: &str, content: Bytes) -> Result<()> {
        blocking("write", location, move |path| {
            let (_, draft) = write_beside(path, &content)?;
            fs::rename(&draft, path).inspect_err(|_| drop(fs::remove_file(&draft)))
        })
        .await
    }

    async fn delete(&self, location: &str) -> Result<()> {
        blocking("delete", location, |path| if_present(fs::remove_file(path)).map(drop)).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let prefix = folder.trim_end_matches('/').to_owned();
        blocking("list", folder, move |path| {
            let mut files = Vec::new();
            list_into(&mut files, path, &prefix)?;
            files.sort();
            Ok(files)
        })
        .await
    }

    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>> {
        let first = first.to_owned();
        blocking("list", folder, move |path| {
            let mut files = Vec::new();
            for entry in entries(path)? {
                let entry = entry?;
                let name = entry.file_name().into_string().ok().filter(|name| *name >= first);
                files.extend(name.map(|name| listed(name, &entry.path())).transpose()?.flatten());
            }
            files.sort_by(|one, other| one.name.cmp(&other.name));
            Ok(files)
        })
        .await
    }

    async fn walk(&self, folder: &str) -> Result<Vec<Stored>> {
        let prefix = folder.trim_end_matches('/').to_owned();
        blocking("list", folder, move |path| {
            let mut found = Vec::new();
            walk_into(&mut found, path, &prefix).map(|()| found)
        })
        .await
    }

    async fn delete_if_empty(&self, folder: &str) -> Result<()> {
        blocking("delete", folder, |path| match fs::remove_dir(path) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => if_present(removed).map(drop),
        })
        .await
    }
}

/// Opens the file for each step, so that a write to many partitions holds no descriptors.
struct LocalUpload {
    location: String,
}

#[async_trait]
impl Upload for LocalUpload {
    async fn append(&mut self, content: Bytes) -> Result<()> {
        blocking("write", &self.location, move |path| reopen(path)?.write_all(&content)).await
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        blocking("write", &self.location, |path| sync_with_folder(&reopen(path)?, path)).await
    }
}

async fn blocking<T: Send + 'static>(
    verb: &str,
    location: &str,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let path = local_path(location)?;
    let outcome =
        tokio::task::spawn_blocking(move || work(&path)).await.map_err(Error::internal)?;
    outcome.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::not_found(format!("the file {location} is missing")),
        io::ErrorKind::UnexpectedEof => Error::corrupt(location, error),
        io::ErrorKind::NotADirectory
        | io::ErrorKind::IsADirectory
        | io::ErrorKind::InvalidFilename
        | io::ErrorKind::InvalidInput => {
            Error::invalid(format!("cannot {verb} {location}: {error}"))
        }
        _ => Error::unavailable(format!("cannot {verb} {location}: {error}")),
    })
}

fn read_range(file: &mut File, size: u64, range: Range<u64>) -> io::Result<Bytes> {
    let truncated = || {
        let message = format!("it is truncated: {size} bytes long, but {} are needed", range.end);
        io::Error::new(io::ErrorKind::UnexpectedEof, message)
    };
    // Checked before allocating: the range may come from a damaged file.
    let length = range.end.checked_sub(range.start).filter(|_| range.end <= size);
    let length = length.ok_or_else(truncated)?;
    let mut content = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    if (file.take(length).read_to_end(&mut content)? as u64) < length {
        return Err(truncated());
    }
    Ok(content.into())
}

fn create_file(path: &Path) -> io::Result<File> {
    let create = || {
        path.parent().map_or(Ok(()), create_folder)?;
        File::create_new(path)
    };
    // A clean-up may delete the folders, one after the other, while they are still empty.
    let mut tries = path.ancestors().filter_map(|_| if_present(create()).transpose());
    tries.next().unwrap_or_else(create)
}

/// Writes `content` under a new, hidden name in the folder of `path`.
fn write_beside(path: &Path, content: &[u8]) -> io::Result<(File, PathBuf)> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let in_folder = || path.parent().is_some_and(Path::is_dir);
    loop {
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = path.with_file_name(format!(".{}-{number}.tmp", std::process::id()));
        let mut file = match create_file(&draft) {
            // A process on another machine, or one that crashed, had the same id.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && in_folder() => continue,
            file => file?,
        };
        file.write_all(content).inspect_err(|_| drop(fs::remove_file(&draft)))?;
        return Ok((file, draft));
    }
}

/// Unlike `fs::create_dir_all`, makes each new folder's name durable.
fn create_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    match fs::create_dir(folder) {
        Err(error) if !folder.is_dir() => Err(error),
        _ => sync_folder(parent),
    }
}

fn reopen(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).open(path)
}

fn sync_with_folder(file: &File, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    path.parent().map_or(Ok(()), sync_folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Only Unix can open a folder, and only Unix needs it synced.
    if cfg!(unix) { File::open(Path::new(".").join(folder))?.sync_all() } else { Ok(()) }
}

pub(super) fn entries(folder: &Path) -> io::Result<impl Iterator<Item = io::Result<fs::DirEntry>>> {
    Ok(if_present(fs::read_dir(folder))?.into_iter().flatten())
}

pub(super) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// `None` for a folder, and for a file that has gone since its folder was read.
fn listed(name: String, path: &Path) -> io::Result<Option<Listed>> {
    let status = if_present(fs::metadata(path))?.filter(fs::Metadata::is_file);
    Ok(status.map(|status| Listed { name, size: status.len(), modified_ms: modified_ms(&status) }))
}

/// File systems that keep no times answer with the epoch.
pub(super) fn modified_ms(status: &fs::Metadata) -> Option<i64> {
    let modified = status.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    i64::try_from(modified.as_millis()).ok().filter(|millis| *millis > 0)
}

fn list_into(files: &mut Vec<String>, folder: &Path, prefix: &str) -> io::Result<()> {
    for entry in entries(folder)? {
        let entry = entry?;
        let location = format!("{prefix}/{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            list_into(files, &entry.path(), &location)?;
        } else {
            files.push(location);
        }
    }
    Ok(())
}
