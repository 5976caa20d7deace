//! Ranges of data files that a session keeps reading, on the local disk.
//!
//! They lie in one file without a name, written as a ring. So no other user can open it, it never
//! outgrows its bound, and nothing is left however the process ends.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

/// Bounds what the index and the memory of first reads take.
const MAX_ENTRIES: usize = 100_000;
/// How many ranges before a wanted one are asked whether they contain it.
const NEIGHBOURS: usize = 8;
/// The read of a footer brings all of so small a file, whose pages are wanted next.
const SMALL_FILE_BYTES: u64 = 64 << 10;

/// `get` and `offer` block. A disk that fails only makes the cache miss.
pub(crate) struct DiskCache {
    folder: PathBuf,
    capacity: u64,
    /// A range is kept on its second read, so one pass over a table pushes nothing out.
    seen: Mutex<HashSet<u64>>,
    ring: Mutex<Ring>,
}

/// Positions grow for ever; a position's place in the file is its remainder by the capacity.
#[derive(Default)]
struct Ring {
    file: Option<File>,
    head: u64,
    /// The oldest first.
    entries: VecDeque<(u64, Arc<str>, (u64, u64))>,
    /// Has a key for every file of which the ring may still hold a byte.
    positions: HashMap<Arc<str>, BTreeMap<(u64, u64), u64>>,
}

impl DiskCache {
    pub fn new(folder: PathBuf, capacity: u64) -> Self {
        Self { folder, capacity, seen: Mutex::default(), ring: Mutex::default() }
    }

    /// Whoever reads a data file knows when to [`forget`](Self::forget) it. Nobody does for a log.
    pub fn takes(&self, location: &str) -> bool {
        self.capacity > 0
            && [".parquet", ".puffin", ".bin"].iter().any(|ending| location.ends_with(ending))
            && !location.contains("/_delta_log/")
    }

    pub fn get(&self, location: &str, range: &Range<u64>) -> Option<Bytes> {
        let ring = self.ring.lock();
        let earlier = ring.positions.get(location)?.range(..=(range.start, u64::MAX)).rev();
        let contains = |(_, end): &(u64, u64)| !range.is_empty() && range.end <= *end;
        let ((start, _), position) = earlier.take(NEIGHBOURS).find(|(held, _)| contains(held))?;
        let mut file = ring.file.as_ref()?;
        let mut content = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(position % self.capacity + range.start - start)).ok()?;
        file.read_exact(&mut content).ok()?;
        Some(content.into())
    }

    pub fn offer(&self, location: &str, range: &Range<u64>, content: &[u8]) {
        if content.is_empty() || content.len() as u64 > self.capacity / 4 {
            return;
        }
        if (range.start == 0 && range.end <= SMALL_FILE_BYTES) || self.was_seen(location, range) {
            let mut ring = self.ring.lock();
            if let Err(error) = self.keep(&mut ring, location, range, content) {
                tracing::debug!("cannot cache in {}: {error}", self.folder.display());
                *ring = Ring::default();
            }
        }
    }

    /// For a file that may have been overwritten.
    pub fn forget(&self, location: &str) {
        if let Some(ranges) = self.ring.lock().positions.get_mut(location) {
            ranges.clear();
        }
    }

    /// For a file that is deleted, perhaps to erase somebody: none of its bytes stay here.
    pub fn erase(&self, location: &str) {
        let mut ring = self.ring.lock();
        if ring.positions.contains_key(location) {
            *ring = Ring::default();
        }
    }

    fn was_seen(&self, location: &str, range: &Range<u64>) -> bool {
        let (mut hasher, mut seen) = (DefaultHasher::new(), self.seen.lock());
        (location, range).hash(&mut hasher);
        if seen.len() >= MAX_ENTRIES {
            seen.clear();
        }
        !seen.insert(hasher.finish())
    }

    fn keep(
        &self,
        ring: &mut Ring,
        location: &str,
        range: &Range<u64>,
        content: &[u8],
    ) -> io::Result<()> {
        if ring.positions.len() >= MAX_ENTRIES {
            *ring = Ring::default();
        }
        let length = content.len() as u64;
        let fits = ring.head % self.capacity + length <= self.capacity;
        let position = if fits { ring.head } else { ring.head.next_multiple_of(self.capacity) };
        ring.head = position + length;
        while let Some((oldest, name, held)) = ring.entries.front()
            && (ring.head - oldest > self.capacity || ring.entries.len() >= MAX_ENTRIES)
        {
            if let Some(ranges) = ring.positions.get_mut(name)
                && ranges.get(held) == Some(oldest)
            {
                ranges.remove(held);
            }
            ring.entries.pop_front();
        }

        let file = match &mut ring.file {
            Some(file) => file,
            none => none.insert(self.create_file()?),
        };
        file.seek(SeekFrom::Start(position % self.capacity))?;
        file.write_all(content)?;
        let name = ring.positions.get_key_value(location).map(|(name, _)| name.clone());
        let (name, held) = (name.unwrap_or_else(|| location.into()), (range.start, range.end));
        ring.positions.entry(name.clone()).or_default().insert(held, position);
        ring.entries.push_back((position, name, held));
        Ok(())
    }

    fn create_file(&self) -> io::Result<File> {
        std::fs::create_dir_all(&self.folder)?;
        let file = tempfile::tempfile_in(&self.folder)?;
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        Ok(file)
    }
}
