//! Puffin files of deletion vectors.

use rowmark_table::{Error, Result, RowSet};
use serde_json::json;

use crate::manifest::Blob;
use crate::reserved::ROW_POSITION_ID;

const MAGIC: &[u8] = b"PFA1";
const NO_FLAGS: [u8; 4] = [0; 4];

/// The file for these data files' dead rows, and where each vector lies in it.
pub(super) fn encode<'a>(
    vectors: impl Iterator<Item = (&'a str, &'a RowSet)>,
) -> Result<(Vec<u8>, Vec<Blob>)> {
    let mut file = MAGIC.to_vec();
    let (mut blobs, mut descriptions) = (Vec::new(), Vec::new());
    for (data_file, rows) in vectors {
        let vector = rows.encode()?;
        let blob = Blob { offset: file.len() as u64, length: vector.len() as u64 };
        file.extend(vector);
        blobs.push(blob);
        descriptions.push(json!({
            "type": "deletion-vector-v1",
            "fields": [ROW_POSITION_ID],
            "snapshot-id": -1,
            "sequence-number": -1,
            "offset": blob.offset,
            "length": blob.length,
            "properties": {
                "referenced-data-file": data_file,
                "cardinality": rows.len().to_string(),
            },
        }));
    }
    let created_by = concat!("rowmark ", env!("CARGO_PKG_VERSION"));
    let footer = json!({ "blobs": descriptions, "properties": { "created-by": created_by } });
    let footer = footer.to_string();
    let length = i32::try_from(footer.len())
        .map_err(|_| Error::unsupported("a Puffin file's footer cannot exceed 2 GB"))?;
    file.extend([MAGIC, footer.as_bytes(), &length.to_le_bytes(), &NO_FLAGS, MAGIC].concat());
    Ok((file, blobs))
}
