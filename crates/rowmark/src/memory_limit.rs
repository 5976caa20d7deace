//! How much memory a session may use.

use std::str::FromStr;

use rowmark_table::Error;

const MIN_BYTES: u64 = 32 << 20;

/// How much memory a session's statements may hold together. What does not fit is spilled to disk.
///
/// It is parsed from whole megabytes or gigabytes, as in `512MB` or `2g`. As in Spark, a megabyte is
/// 2<sup>20</sup> bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimit(pub(crate) u64);

impl MemoryLimit {
    /// Fails for less than 32MB.
    pub fn from_bytes(bytes: u64) -> crate::Result<Self> {
        if bytes < MIN_BYTES {
            let message = format!("a memory limit must be at least {}MB", MIN_BYTES >> 20);
            return Err(crate::Error(Error::invalid(message)));
        }
        Ok(Self(bytes))
    }
}

impl FromStr for MemoryLimit {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let malformed = || Error::invalid("a memory limit is written as in 512MB or 2GB");
        Self::from_bytes(bytes_in(text).ok_or_else(|| crate::Error(malformed()))?)
    }
}

/// Whole megabytes or gigabytes.
pub(crate) fn bytes_in(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (count, unit) = text.split_at(text.find(|it: char| !it.is_ascii_digit())?);
    let unit = match unit.trim() {
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return None,
    };
    count.parse::<u64>().ok()?.checked_mul(unit)
}
