//! Sets of row positions, and the deletion-vector encoding that Iceberg and Delta share.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Error, Result};

const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

/// Positions within one file. A position is the physical row number, whatever was pruned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RowSet(RoaringTreemap);

impl RowSet {
    /// The key under which the footer of a position delete file for one data file may hold the
    /// [`checksum`](Self::checksum) of its rows. Parquet itself would not notice a flipped bit.
    pub const CHECKSUM_KEY: &str = "rowmark.positions-crc32";

    /// The CRC-32 of the positions in ascending order, each as 8 little-endian bytes, in decimal.
    pub fn checksum(&self) -> String {
        let mut hasher = crc32fast::Hasher::new();
        self.iter().for_each(|position| hasher.update(&position.to_le_bytes()));
        hasher.finalize().to_string()
    }

    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, position: u64) -> bool {
        self.0.contains(position)
    }

    /// Returns whether the position is new.
    pub fn insert(&mut self, position: u64) -> bool {
        self.0.try_push(position).is_ok() || self.0.insert(position)
    }

    pub fn unite(&mut self, other: &Self) {
        self.0 |= &other.0;
    }

    /// The positions below `end` that are not in the set.
    #[must_use]
    pub fn complement(&self, end: u64) -> Self {
        let mut all = RoaringTreemap::new();
        all.insert_range(0..end);
        Self(all - &self.0)
    }

    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    /// Those of `rows` that are below `end`. A position past the end of its file kills nothing,
    /// but in a vector it would count as a row.
    pub fn below(mut rows: Arc<Self>, end: u64) -> Arc<Self> {
        if rows.0.max().is_some_and(|last| last >= end) {
            Arc::make_mut(&mut rows).0.remove_range(end..);
        }
        rows
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.0.is_disjoint(&other.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> + '_ {
        self.0.iter()
    }

    pub fn count_in(&self, rows: Range<u64>) -> u64 {
        let below = |end: u64| end.checked_sub(1).map_or(0, |last| self.0.rank(last));
        below(rows.end) - below(rows.start)
    }

    /// One bit for each of `rows`, set where the row is *not* in the set.
    pub fn complement_mask(&self, rows: Range<u64>) -> BooleanBuffer {
        let length = (rows.end - rows.start) as usize;
        let mut words = vec![u64::MAX; length.div_ceil(64)];
        for (high, bitmap) in self.0.bitmaps() {
            let base = u64::from(high) << u32::BITS;
            let (start, end) = (rows.start.max(base), rows.end.min(base.saturating_add(1 << 32)));
            if start < end {
                // Several times as fast as asking for one position after the other.
                bitmap.range(start as u32..=(end - 1) as u32).for_each(|low| {
                    let row = (base + u64::from(low) - rows.start) as usize;
                    words[row / 64] &= !(1_u64 << (row % 64)).to_le();
                });
            }
        }
        BooleanBuffer::new(words.into(), 0, length)
    }

    pub fn size_in_memory(&self) -> usize {
        self.0.serialized_size()
    }

    /// Length, magic, portable 64-bit Roaring bitmap, CRC-32.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut compact = self.0.clone();
        compact.optimize();
        let mut body = MAGIC.to_vec();
        compact.serialize_into(&mut body).map_err(Error::internal)?;
        let length = i32::try_from(body.len())
            .map_err(|_| Error::unsupported("a deletion vector cannot exceed 2 GB"))?;
        Ok([&length.to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat())
    }

    /// Reads what [`encode`](Self::encode) writes. Errors name `path`.
    pub fn decode(bytes: &[u8], path: &str) -> Result<Self> {
        let corrupt = |fault: &str| Error::corrupt(path, format!("a deletion vector {fault}"));
        let (length, rest) = bytes.split_first_chunk().ok_or_else(|| corrupt("is cut short"))?;
        let (body, checksum) = rest.split_last_chunk().ok_or_else(|| corrupt("is cut short"))?;
        if u32::from_be_bytes(*length) as usize != body.len() {
            return Err(corrupt("has another length than the table records"));
        }
        if u32::from_be_bytes(*checksum) != crc32fast::hash(body) {
            return Err(corrupt("fails its checksum"));
        }
        Self::decode_body(body, path)
    }

    /// Reads the magic and the bitmap, without a length before or a checksum after them.
    pub fn decode_body(body: &[u8], path: &str) -> Result<Self> {
        let corrupt = |fault: &str| Error::corrupt(path, format!("a deletion vector {fault}"));
        let mut bitmap = body.strip_prefix(&MAGIC).ok_or_else(|| corrupt("has the wrong magic"))?;
        match RoaringTreemap::deserialize_from(&mut bitmap) {
            Ok(positions) if bitmap.is_empty() => Ok(Self(positions)),
            Ok(_) => Err(corrupt("has bytes after its bitmap")),
            Err(error) => Err(corrupt(&format!("holds no valid bitmap: {error}"))),
        }
    }
}

impl Serialize for RowSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.encode().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RowSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::decode(&Vec::deserialize(deserializer)?, "a plan").map_err(de::Error::custom)
    }
}

impl FromIterator<u64> for RowSet {
    fn from_iter<I: IntoIterator<Item = u64>>(positions: I) -> Self {
        Self(positions.into_iter().collect())
    }
}
