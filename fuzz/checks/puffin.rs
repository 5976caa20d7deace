//! What has to hold for any bytes that are read as a Puffin file. Manifests say where its vectors
//! are, so of its footer only the length is ever read.

use rowmark_iceberg::puffin_blob_bytes;
use rowmark_table::{ErrorKind, RowSet};

const MAGIC_BYTES: usize = 4;

/// Returns whether a vector follows the magic of `input`.
pub fn check(input: &[u8]) -> bool {
    let blobs = puffin_blob_bytes(input, input.len() as u64) as usize;
    assert!(blobs <= input.len());
    let blobs = input.iter().skip(MAGIC_BYTES).take(blobs).copied().collect::<Vec<_>>();
    let refusal = RowSet::decode(&blobs, "p").err();
    assert!(refusal.iter().all(|error| error.kind() == ErrorKind::Corrupt));
    refusal.is_none()
}
