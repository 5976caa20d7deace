//! Files that the driver leaves for executors during one job, in the folder of its target's data.

use std::io::Cursor;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use rowmark_table::{Environment, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::{decode, encode};
use crate::arrays::{batch_of, compacted_batch};
use crate::spill::Batches;

/// Of the name of a staged file. A driver that is killed leaves them behind.
pub const STAGED_ENDING: &str = ".rowmark.staged";
const FILE_BYTES: usize = 16 << 20;
/// So few rows travel within the plan.
pub(super) const INLINE_BYTES: usize = 256 << 10;

pub(super) struct Stage<'a> {
    env: &'a Environment,
    folder: Option<&'a str>,
    files: Vec<String>,
}

/// Arrow streams.
#[derive(Serialize, Deserialize)]
enum Parcel {
    Inline(Vec<u8>),
    File(String),
}

/// An empty file that an executor must see before it writes. If it saw another disk or store at the
/// table's location, the commit would name files that nobody can read.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Marker(String);

impl<'a> Stage<'a> {
    pub(super) fn new(env: &'a Environment, folder: Option<&'a str>) -> Self {
        Self { env, folder, files: Vec::new() }
    }

    /// Returns parcels that hold the rows, in their order.
    pub(super) async fn put(&mut self, mut rows: Batches) -> Result<Vec<Vec<u8>>> {
        let mut parcels = Vec::new();
        while let Some(first) = rows.try_next().await? {
            let mut writer = StreamWriter::try_new(Vec::new(), &first.schema())?;
            writer.write(&compacted_batch(&first)?)?;
            let mut has_ended = false;
            while !has_ended && writer.get_ref().len() < FILE_BYTES {
                match rows.try_next().await? {
                    Some(batch) => writer.write(&compacted_batch(&batch)?)?,
                    None => has_ended = true,
                }
            }
            parcels.push(encode(&match writer.into_inner()? {
                bytes if bytes.len() <= INLINE_BYTES => Parcel::Inline(bytes),
                bytes => Parcel::File(self.write(bytes.into()).await?),
            })?);
            if has_ended {
                break;
            }
        }
        Ok(parcels)
    }

    pub(super) async fn marker(&mut self) -> Result<Marker> {
        self.write(Bytes::new()).await.map(Marker)
    }

    async fn write(&mut self, content: Bytes) -> Result<String> {
        let folder = self.folder.ok_or_else(|| Error::internal("a query has staged rows"))?;
        let path = format!("{folder}/{}{STAGED_ENDING}", self.env.ids.uuid());
        self.files.push(path.clone());
        self.env.storage.write(&path, content).await?;
        Ok(path)
    }

    /// A file that cannot be deleted is an orphan for clean-up.
    pub(super) async fn clear(self) {
        self.env.storage.delete_many(&self.files).await;
    }
}

pub(super) async fn read(parcel: Vec<u8>, schema: SchemaRef, env: Environment) -> Result<Batches> {
    let bytes = match decode(&parcel)? {
        Parcel::Inline(bytes) => bytes.into(),
        Parcel::File(path) => env.storage.read(&path).await?,
    };
    let as_planned = move |batch: Result<RecordBatch, _>| {
        let (_, columns, rows) = batch?.into_parts();
        batch_of(&schema, columns, rows)
    };
    Ok(stream::iter(StreamReader::try_new(Cursor::new(bytes), None)?).map(as_planned).boxed())
}

impl Marker {
    pub(crate) async fn check(&self, env: &Environment) -> Result<()> {
        match env.storage.size(&self.0).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let folder = self.0.rsplit_once('/').unwrap_or_default().0;
                Err(Error::unavailable(format!("what the driver writes to {folder} is not there")))
            }
            outcome => outcome.map(drop),
        }
    }
}
