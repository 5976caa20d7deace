//! Manifests, which list files, and manifest lists, which list the manifests of a snapshot.

mod binary;
mod entry;
mod list;
mod metrics;
mod partition;
mod read;
mod records;
mod summary;
mod write;

use std::sync::Arc;

use rowmark_table::{DataFile, DeleteId, Error, Result, Value};

pub(crate) use list::{Counts, ManifestFile};
pub(crate) use read::{
    Loose, ManifestList, manifests_of, read_loose, read_manifest, read_manifests,
};
pub(crate) use write::{NewList, NewManifest, encode_list, encode_manifests};

use crate::context::Context;
use crate::reserved;
use metrics::EncodedBounds;

const PARQUET: &str = "PARQUET";
const PUFFIN: &str = "PUFFIN";

/// The entries of one manifest, with all that they inherit filled in.
#[derive(Debug)]
pub(crate) struct Manifest {
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub status: Status,
    /// The snapshot that added the file, or that deleted it.
    pub snapshot_id: i64,
    /// Early writers of version 2 did not record it.
    pub file_sequence_number: Option<i64>,
    pub file: Arc<ContentFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Data = 0,
    PositionDeletes = 1,
    EqualityDeletes = 2,
}

/// A data file, a delete file or a deletion vector.
#[derive(Clone, Debug)]
pub(crate) struct ContentFile {
    pub content: Content,
    format: String,
    /// What files of every content have. Its path is where the file is now.
    pub data: Arc<DataFile>,
    /// The path as the metadata has it, if the table has moved since.
    former_path: Option<String>,
    /// Kept beside the decoded bounds, so that a rewrite loses none that we cannot decode.
    bounds: EncodedBounds,
    key_metadata: Option<Box<[u8]>>,
    pub equality_ids: Vec<i32>,
    referenced_data_file: Option<String>,
    pub blob: Option<Blob>,
}

/// Where a deletion vector lies in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Blob {
    pub offset: u64,
    pub length: u64,
}

impl Manifest {
    pub fn live(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.status != Status::Deleted)
    }

    fn size_in_memory(&self) -> usize {
        const PER_ENTRY: usize = 512;
        const PER_COLUMN: usize = 320;
        let size = |entry: &Entry| {
            let data = &entry.file.data;
            PER_ENTRY + 2 * data.path.len() + PER_COLUMN * data.metrics.len()
        };
        self.entries.iter().map(size).sum()
    }
}

impl Entry {
    /// A file that the snapshot adds, with the numbers that it will have. Only a rewrite's content
    /// is older than its file.
    pub fn added(mut file: ContentFile, snapshot_id: i64, of_content: i64, of_file: i64) -> Self {
        Arc::make_mut(&mut file.data).sequence_number = of_content;
        let file_sequence_number = Some(of_file);
        Self { status: Status::Added, snapshot_id, file_sequence_number, file: Arc::new(file) }
    }

    /// The entry of a live file, as a later manifest has it.
    pub fn carried(&self) -> Self {
        Self { status: Status::Existing, ..self.clone() }
    }

    /// Whether the file takes its row ids from its manifest's range.
    pub fn awaits_row_ids(&self) -> bool {
        self.status != Status::Deleted && self.file.data.first_row_id.is_none()
    }
}

impl ContentFile {
    /// A Parquet file of rows that is about to be added.
    pub fn data(file: &DataFile, context: &Context) -> Self {
        let edition = DataFile::edition_of(&context.metadata.table_uuid);
        let mut data =
            DataFile { first_row_id: None, clustered_by: Vec::new(), edition, ..file.clone() };
        let bounds = EncodedBounds::of(&data.metrics, context);
        // From here on the file is as a reader will see it.
        metrics::replace_bounds(&mut data.metrics, &bounds, context);
        Self {
            content: Content::Data,
            format: PARQUET.into(),
            data: Arc::new(data),
            former_path: None,
            bounds,
            key_metadata: None,
            equality_ids: Vec::new(),
            referenced_data_file: None,
            blob: None,
        }
    }

    /// The dead positions of the data file `target`, or of several: a vector if there is a blob, else Parquet.
    pub fn positions(
        file: &DataFile,
        target: Option<&str>,
        blob: Option<Blob>,
        context: &Context,
    ) -> Self {
        Self {
            content: Content::PositionDeletes,
            format: if blob.is_some() { PUFFIN } else { PARQUET }.into(),
            referenced_data_file: target.map(str::to_owned),
            blob,
            ..Self::data(file, context)
        }
    }

    /// The path by which other metadata refers to the file.
    pub fn recorded_path(&self) -> &str {
        self.former_path.as_deref().unwrap_or(&self.data.path)
    }

    /// Tells the file from every other: vectors can share a path.
    pub fn identity(&self) -> (&str, Option<Blob>) {
        (self.recorded_path(), self.blob)
    }

    /// What the model knows a delete by.
    pub fn id(&self) -> DeleteId {
        DeleteId { path: self.data.path.clone(), offset: self.blob.map(|blob| blob.offset) }
    }

    /// Whether these are position deletes that may name several data files.
    pub fn is_shared(&self) -> bool {
        self.content == Content::PositionDeletes && self.sole_target().is_none()
    }

    pub fn is_vector(&self) -> bool {
        self.blob.is_some()
    }

    /// The recorded path of the one data file that these position deletes are for, if it is one.
    pub fn sole_target(&self) -> Option<&str> {
        let by_bounds = || match self.target_range() {
            (Some(first), Some(last)) if first == last => Some(first),
            _ => None,
        };
        let target = self.referenced_data_file.as_deref().or_else(by_bounds);
        target.filter(|_| self.content == Content::PositionDeletes)
    }

    /// Bounds on the paths in a position delete file.
    pub fn target_range(&self) -> (Option<&str>, Option<&str>) {
        fn text(bound: Option<&Value>) -> Option<&str> {
            if let Value::String(text) = bound? { Some(text) } else { None }
        }
        let paths = self.data.metrics.get(&reserved::FILE_PATH_ID);
        paths.map_or((None, None), |paths| (text(paths.lower.as_ref()), text(paths.upper.as_ref())))
    }

    /// The bytes that the file takes, which for a vector are those of its blob.
    pub fn content_bytes(&self) -> u64 {
        self.blob.map_or(self.data.size, |blob| blob.length)
    }

    /// Refuses a file that we cannot read.
    pub fn check_readable(&self) -> Result<()> {
        let Self { format, data, .. } = self;
        if !self.is_vector() && !format.eq_ignore_ascii_case(PARQUET) {
            let (path, format) = (&data.path, format.to_ascii_uppercase());
            return Err(Error::unsupported(format!(
                "{path} is in the {format} format; only Parquet data and delete files are supported"
            )));
        }
        refuse_encrypted(self.key_metadata.as_deref(), &data.path)
    }
}

fn refuse_encrypted(key_metadata: Option<&[u8]>, path: &str) -> Result<()> {
    match key_metadata {
        None | Some([]) => Ok(()),
        Some(_) => {
            Err(Error::unsupported(format!("{path} uses encryption, which is not supported")))
        }
    }
}
