//! Deletion vectors: how the log points at them, and the file that holds those of one commit.

use std::sync::Arc;

use bytes::Bytes;
use rowmark_table::{Delete, Error, Marks, Result, RowSet, limits};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::paths;

const FILE_VERSION: u8 = 1;
/// What comes before the first vector in a file: its version.
pub(crate) const HEADER_BYTES: u64 = 1;
/// The length before a vector in a file, and the checksum after it.
const FRAME_BYTES: u32 = 8;
const ENCODED_UUID_LENGTH: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u32>,
    pub size_in_bytes: u32,
    pub cardinality: u64,
}

/// What tells apart the states of one data file. Empty without a vector.
pub(crate) fn vector_id(vector: Option<&Descriptor>) -> String {
    vector.map_or_else(String::new, |it| match it.offset {
        Some(offset) => format!("{}{}@{offset}", it.storage_type, it.path_or_inline_dv),
        None => format!("{}{}", it.storage_type, it.path_or_inline_dv),
    })
}

impl Descriptor {
    /// What the vector takes in its file, or in the log.
    pub fn bytes(&self) -> u64 {
        let frame = if self.storage_type == "i" { 0 } else { FRAME_BYTES };
        u64::from(self.size_in_bytes) + u64::from(frame)
    }

    /// Errors name `data_file`, whose vector this is.
    pub fn to_delete(&self, root: &str, data_file: &str) -> Result<Delete> {
        let source = || format!("the log's entry for {data_file}");
        match self.location(root).map_err(|fault| Error::corrupt(&source(), fault))? {
            Some(path) => Ok(Delete::Vector {
                path,
                // Nothing but the file's version can lie at 0, so the first vector is meant.
                offset: self.offset.unwrap_or_default().max(1).into(),
                length: self.bytes(),
                cardinality: self.cardinality,
            }),
            None => self.inline_rows(&source()).map(|rows| Delete::Inline(Arc::new(rows))),
        }
    }

    /// The file that holds the vector, unless it is inline.
    pub fn location(&self, root: &str) -> Result<Option<String>, String> {
        let text = &self.path_or_inline_dv;
        match self.storage_type.as_str() {
            "i" => Ok(None),
            "p" => paths::resolve(root, text).map(Some),
            "u" => match split_uuid(text) {
                Some(("", id)) => Ok(Some(file_location(root, id))),
                Some((prefix, id)) => Ok(Some(file_location(&format!("{root}/{prefix}"), id))),
                None => Err(format!("'{text}' names no deletion vector file")),
            },
            other => Err(format!("a deletion vector has the unknown storage type '{other}'")),
        }
    }

    fn inline_rows(&self, source: &str) -> Result<RowSet> {
        let corrupt = |fault: String| Error::corrupt(source, format!("a deletion vector {fault}"));
        let size = u64::from(self.size_in_bytes).max(self.path_or_inline_dv.len() as u64 / 5 * 4);
        limits::INLINE_VECTOR.check(size, source)?;
        let padded = z85::decode(&self.path_or_inline_dv)
            .map_err(|error| corrupt(format!("cannot be decoded: {error}")))?;
        let body = padded.get(..self.size_in_bytes as usize);
        let rows =
            RowSet::decode_body(body.ok_or_else(|| corrupt("is cut short".into()))?, source)?;
        if rows.len() != self.cardinality {
            let (held, recorded) = (rows.len(), self.cardinality);
            return Err(corrupt(format!("has {held} rows, not {recorded} as recorded")));
        }
        Ok(rows)
    }
}

pub(crate) fn file_location(folder: &str, id: Uuid) -> String {
    format!("{folder}/deletion_vector_{id}.bin")
}

/// The content of the file `id`, and a descriptor for each of `marks`.
pub(crate) fn encode_file(id: Uuid, marks: &[Marks]) -> Result<(Bytes, Vec<Descriptor>)> {
    let (mut content, mut descriptors) = (vec![FILE_VERSION], Vec::new());
    for Marks { all_dead, .. } in marks {
        let offset = content.len();
        content.extend(all_dead.encode()?);
        if i32::try_from(content.len()).is_err() {
            return Err(Error::unsupported("the deletion vectors of a commit cannot exceed 2 GB"));
        }
        descriptors.push(Descriptor {
            storage_type: "u".into(),
            path_or_inline_dv: z85::encode(id.as_bytes()),
            offset: Some(offset as u32),
            size_in_bytes: (content.len() - offset) as u32 - FRAME_BYTES,
            cardinality: all_dead.len(),
        });
    }
    Ok((content.into(), descriptors))
}

fn split_uuid(text: &str) -> Option<(&str, Uuid)> {
    let (prefix, encoded) = text.split_at_checked(text.len().checked_sub(ENCODED_UUID_LENGTH)?)?;
    Some((prefix, Uuid::from_slice(&z85::decode(encoded).ok()?).ok()?))
}
