//! What has to hold for any bytes that are read as a deletion vector.

use rowmark_table::{ErrorKind, RowSet};

const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];
/// A few bytes can stand for billions of positions.
const MAX_VISITED: usize = 10_000;

/// Returns whether `input` is a bitmap. It is also tried within a true frame, since no search
/// would find the checksum.
pub fn check(input: &[u8]) -> bool {
    let body = [&MAGIC, input].concat();
    let [length, checksum] = [body.len() as u32, crc32fast::hash(&body)].map(u32::to_be_bytes);
    check_framed(input);
    check_framed(&[&length[..], &body, &checksum].concat())
}

fn check_framed(bytes: &[u8]) -> bool {
    let rows = match RowSet::decode(bytes, "v") {
        Ok(rows) => rows,
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Corrupt);
            return false;
        }
    };
    let first: Vec<u64> = rows.iter().take(MAX_VISITED).collect();
    assert_eq!(first.len() as u64, rows.len().min(MAX_VISITED as u64));
    assert_eq!(rows.is_empty(), first.is_empty());
    assert!(first.is_sorted_by(|a, b| a < b) && first.iter().all(|row| rows.contains(*row)));

    let group = 0..MAX_VISITED as u64;
    let alive = group.clone().filter(|row| first.binary_search(row).is_err());
    let mask = rows.complement_mask(group.clone());
    assert!(mask.set_indices().map(|row| row as u64).eq(alive));
    assert_eq!(rows.count_in(group), (MAX_VISITED - mask.count_set_bits()) as u64);

    let again = RowSet::decode(&rows.encode().unwrap(), "v").unwrap();
    assert!(again.len() == rows.len() && again.without(&rows).is_empty());
    true
}
