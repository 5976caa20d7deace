//! Puffin files of deletion vectors.

use rowmark_table::{Environment, Error, Result, RowSet};
use serde_json::{Value, json};

use crate::manifest::Blob;
use crate::reserved::ROW_POSITION_ID;

const MAGIC: &[u8] = b"PFA1";
const TARGET_KEY: &str = "referenced-data-file";
const NO_FLAGS: [u8; 4] = [0; 4];
/// The footer's length, the flags and the magic.
const TAIL_BYTES: u64 = 12;

/// The file for these data files' dead rows, and where each vector lies in it.
pub(super) fn encode<'a>(
    vectors: impl Iterator<Item = (&'a str, &'a RowSet)>,
) -> Result<(Vec<u8>, Vec<Blob>)> {
    let vectors: Vec<_> = vectors.collect();
    let encoded = vectors.iter().map(|(_, rows)| rows.encode()).collect::<Result<Vec<_>>>()?;
    let mut file = MAGIC.to_vec();
    let blobs = lay_out(&mut file, &encoded);
    let mut descriptions = Vec::new();
    for ((data_file, rows), blob) in vectors.iter().zip(&blobs) {
        descriptions.push(json!({
            "type": "deletion-vector-v1",
            "fields": [ROW_POSITION_ID],
            "snapshot-id": -1,
            "sequence-number": -1,
            "offset": blob.offset,
            "length": blob.length,
            "properties": {
                TARGET_KEY: data_file,
                "cardinality": rows.len().to_string(),
            },
        }));
    }
    descriptions.sort_by_key(|description| description["offset"].as_u64());
    let created_by = concat!("rowmark ", env!("CARGO_PKG_VERSION"));
    let footer = json!({ "blobs": descriptions, "properties": { "created-by": created_by } });
    let footer = footer.to_string();
    let length = i32::try_from(footer.len())
        .map_err(|_| Error::unsupported("a Puffin file's footer cannot exceed 2 GB"))?;
    file.extend([MAGIC, footer.as_bytes(), &length.to_le_bytes(), &NO_FLAGS, MAGIC].concat());
    Ok((file, blobs))
}

/// How many of the `size` bytes of a file are those of its blobs.
pub(crate) async fn blob_bytes(path: &str, size: u64, env: &Environment) -> Result<u64> {
    let tail = size.saturating_sub(TAIL_BYTES)..size;
    let tail = env.storage.read_ranges(path, &[tail]).await?.concat();
    Ok(puffin_blob_bytes(&tail, size))
}

/// The data files that a file's footer names.
pub(crate) async fn referenced_files(path: &str, env: &Environment) -> Result<Vec<String>> {
    let size = env.storage.size(path).await?;
    let start = blob_bytes(path, size, env).await?.saturating_add(2 * MAGIC.len() as u64);
    let range = start..size.saturating_sub(TAIL_BYTES);
    if range.is_empty() {
        return Ok(Vec::new());
    }
    let footer = env.storage.read_ranges(path, &[range]).await?.concat();
    let footer: Value = serde_json::from_slice(&footer).map_err(|it| Error::corrupt(path, it))?;
    let blobs = footer["blobs"].as_array().into_iter().flatten();
    Ok(blobs.filter_map(|it| Some(it["properties"][TARGET_KEY].as_str()?.to_owned())).collect())
}

/// Like [`blob_bytes`], given the end of the file.
pub fn puffin_blob_bytes(end: &[u8], size: u64) -> u64 {
    let tail = &end[end.len().saturating_sub(TAIL_BYTES as usize)..];
    // DuckDB 1.5.3 wrote vectors with nothing around them.
    let Some(footer) = tail.first_chunk().filter(|_| tail.ends_with(MAGIC)) else {
        return size;
    };
    let frame = u64::from(u32::from_le_bytes(*footer)) + 2 * MAGIC.len() as u64 + TAIL_BYTES;
    size.saturating_sub(frame)
}

/// Appends the vectors to `file`, and returns their places in the order given.
///
/// DuckDB 1.5 extends a read up to the next range in its cache if that at most doubles it, and
/// then mistakes a vector within the extension for the one before it, which revives rows. So each
/// vector is followed by a longer stretch: the shortest come first, and a spare byte breaks a tie.
fn lay_out(file: &mut Vec<u8>, vectors: &[Vec<u8>]) -> Vec<Blob> {
    let mut order: Vec<usize> = (0..vectors.len()).collect();
    order.sort_by_key(|index| vectors[*index].len());
    let mut blobs = vec![Blob { offset: 0, length: 0 }; vectors.len()];
    for (rank, &index) in order.iter().enumerate() {
        if rank >= 2 && vectors[order[rank - 2]].len() == vectors[order[rank - 1]].len() {
            file.push(0);
        }
        blobs[index] = Blob { offset: file.len() as u64, length: vectors[index].len() as u64 };
        file.extend(&vectors[index]);
    }
    blobs
}
