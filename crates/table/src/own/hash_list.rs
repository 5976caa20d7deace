//! An immutable file of keyed hashes, in which a few can be looked up without reading the rest.
//!
//! It has `RMHL` and the format version; then, for each bucket, where it ends and its CRC-32; then
//! the buckets. The first bits of a hash choose its bucket. An entry is a hash of 16 bytes, the
//! length of its payload in 2, and the payload. Numbers are big-endian, and entries in order.

use std::ops::Range;

use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Digest, FORMAT_VERSION, OwnFolder, check_version};
use crate::{Error, Result};

const MAGIC: &[u8; 4] = b"RMHL";
const HEADER_BYTES: usize = MAGIC.len() + 1;
const SLOT_BYTES: usize = 12;
const ENTRIES_PER_BUCKET: u64 = 32;
/// So many are read at once, which bounds the memory of a look-up.
const BUCKETS_PER_READ: usize = 8192;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashList {
    /// Within the table's own folder.
    pub name: String,
    pub entries: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HashEntry {
    pub hash: Digest,
    pub payload: Vec<u8>,
}

/// The bytes of each bucket in the file, and their checksum.
struct Directory(Vec<(Range<u64>, u32)>);

impl HashEntry {
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        let length = u16::try_from(self.payload.len()).map_err(Error::internal)?;
        out.extend(
            self.hash.to_be_bytes().iter().chain(&length.to_be_bytes()).chain(&self.payload),
        );
        Ok(())
    }

    /// The hashes and payloads in `bytes`. It ends early if they are cut short.
    pub fn decode(mut bytes: &[u8]) -> impl Iterator<Item = (Digest, &[u8])> {
        std::iter::from_fn(move || {
            let (hash, rest) = bytes.split_first_chunk()?;
            let (length, rest) = rest.split_first_chunk()?;
            let payload;
            (payload, bytes) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
            Some((Digest::from_be_bytes(*hash), payload))
        })
    }
}

impl HashList {
    pub async fn write(own: &OwnFolder, name: String, mut entries: Vec<HashEntry>) -> Result<Self> {
        let list = Self { name, entries: entries.len() as u64 };
        entries.sort_unstable();
        let mut file = [&MAGIC[..], &[FORMAT_VERSION]].concat();
        file.resize(list.directory_end(), 0);
        let mut entries = entries.iter().peekable();
        for bucket in 0..list.buckets() {
            let start = file.len();
            while let Some(entry) = entries.next_if(|it| list.bucket_of(it.hash) == bucket) {
                entry.encode(&mut file)?;
            }
            let (end, checksum) = (file.len() as u64, crc32fast::hash(&file[start..]));
            let slot = [&end.to_be_bytes()[..], &checksum.to_be_bytes()].concat();
            file[HEADER_BYTES + bucket * SLOT_BYTES..][..SLOT_BYTES].copy_from_slice(&slot);
        }
        own.storage().write(&own.location_of(&list.name), file.into()).await?;
        Ok(list)
    }

    /// Gives `found` each entry whose hash is among the sorted `hashes`, with its index there.
    pub async fn find(
        &self,
        own: &OwnFolder,
        hashes: &[Digest],
        mut found: impl FnMut(usize, &[u8]) + Send,
    ) -> Result<()> {
        let buckets = hashes.iter().map(|hash| self.bucket_of(*hash)).dedup().collect_vec();
        let mut next = 0;
        self.visit(own, &buckets, |hash, payload| {
            while hashes.get(next).is_some_and(|wanted| *wanted < hash) {
                next += 1;
            }
            if hashes.get(next) == Some(&hash) {
                found(next, payload);
            }
        })
        .await
    }

    pub async fn read(&self, own: &OwnFolder) -> Result<Vec<HashEntry>> {
        let (buckets, mut entries) = (Vec::from_iter(0..self.buckets()), Vec::new());
        let keep = |hash, payload: &[u8]| entries.push(HashEntry { hash, payload: payload.into() });
        self.visit(own, &buckets, keep).await?;
        Ok(entries)
    }

    async fn visit(
        &self,
        own: &OwnFolder,
        buckets: &[usize],
        mut visit: impl FnMut(Digest, &[u8]) + Send,
    ) -> Result<()> {
        let location = own.location_of(&self.name);
        let directory =
            own.env.cache.get_or_load(&location, self.directory(own, &location)).await?;
        for buckets in buckets.chunks(BUCKETS_PER_READ) {
            let stretches = buckets.chunk_by(|one, next| one + 1 == *next).collect_vec();
            let bytes_of =
                |it: &&[usize]| directory.0[it[0]].0.start..directory.0[it[it.len() - 1]].0.end;
            let ranges = stretches.iter().map(bytes_of).collect_vec();
            let contents = own.storage().read_ranges(&location, &ranges).await?;
            for (stretch, mut content) in stretches.into_iter().zip(contents) {
                for (range, checksum) in stretch.iter().map(|bucket| &directory.0[*bucket]) {
                    let bucket: Bytes = content.split_to((range.end - range.start) as usize);
                    if crc32fast::hash(&bucket) != *checksum {
                        return Err(Error::corrupt(&location, "it fails its checksum"));
                    }
                    HashEntry::decode(&bucket).for_each(|(hash, payload)| visit(hash, payload));
                }
            }
        }
        Ok(())
    }

    async fn directory(&self, own: &OwnFolder, location: &str) -> Result<(Directory, usize)> {
        let mut start = self.directory_end() as u64;
        let range = 0..start;
        let bytes = own.storage().read_ranges(location, &[range]).await?.concat();
        let Some([version, slots @ ..]) = bytes.strip_prefix(MAGIC) else {
            return Err(Error::corrupt(location, "it is no list of hashes"));
        };
        check_version((*version).into(), location)?;
        let mut buckets = Vec::with_capacity(self.buckets());
        for slot in slots.as_chunks::<SLOT_BYTES>().0 {
            let end = u64::from_be_bytes(std::array::from_fn(|at| slot[at]));
            if end < start {
                return Err(Error::corrupt(location, "its buckets are out of order"));
            }
            buckets.push((start..end, u32::from_be_bytes(std::array::from_fn(|at| slot[8 + at]))));
            start = end;
        }
        let size = size_of_val(&buckets[..]);
        Ok((Directory(buckets), size))
    }

    fn bits(&self) -> u32 {
        (self.entries / ENTRIES_PER_BUCKET).checked_ilog2().unwrap_or(0).min(u32::BITS)
    }

    fn buckets(&self) -> usize {
        1 << self.bits()
    }

    fn bucket_of(&self, hash: Digest) -> usize {
        hash.checked_shr(Digest::BITS - self.bits()).unwrap_or(0) as usize
    }

    fn directory_end(&self) -> usize {
        HEADER_BYTES + self.buckets() * SLOT_BYTES
    }
}
