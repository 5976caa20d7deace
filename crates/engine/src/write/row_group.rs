//! One row group, encoded and ready to go into a file.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use bytes::{Buf, Bytes};
use datafusion::common::runtime::SpawnedTask;
use futures::future::try_join_all;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;
use rowmark_table::{Error, Result};

use super::encodings::group_properties;
use super::file_spec::FileSpec;
use super::metrics::{LeafStatistics, NanCounts};
use crate::scan::RawChunk;

pub(crate) struct RowGroup {
    pub(super) rows: usize,
    pub(super) nans: NanCounts,
    /// Empty unless the write is traced.
    pub(super) origins: Vec<ArrayRef>,
    chunks: Vec<Chunk>,
}

/// One top-level column of a row group.
pub(crate) enum ColumnData {
    /// In the file flavour.
    Values(Vec<ArrayRef>),
    /// From another file. It must hold no NaN.
    Raw(Vec<RawChunk>),
}

enum Chunk {
    Encoded(ArrowColumnChunk),
    Raw(RawChunk),
}

impl RowGroup {
    pub(crate) async fn of_batches(spec: &FileSpec, batches: &[RecordBatch]) -> Result<Self> {
        let values = |index| batches.iter().map(|batch| batch.column(index).clone()).collect();
        let columns = (0..spec.stored.fields.len()).map(|index| ColumnData::Values(values(index)));
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let origins = spec.trail.as_ref().map(|_| values(spec.stored.fields.len()));
        let group = Self::of_columns(spec, columns.collect(), rows).await?;
        Ok(Self { origins: origins.unwrap_or_default(), ..group })
    }

    /// Encodes each column on a task of its own, so that even one file keeps every core busy.
    pub(crate) async fn of_columns(
        spec: &FileSpec,
        columns: Vec<ColumnData>,
        rows: usize,
    ) -> Result<Self> {
        // Column writers come only from a file's writer, and take its properties.
        let properties = Arc::new(group_properties(spec, &columns)?);
        let schema = spec.parquet_schema.root_schema_ptr();
        let writers =
            SerializedFileWriter::new(std::io::sink(), schema, properties).and_then(|it| {
                ArrowRowGroupWriterFactory::new(&it, spec.arrow_schema.clone())
                    .create_column_writers(0)
            });
        let mut writers = writers.map_err(Error::internal)?.into_iter();

        let mut nans = NanCounts::default();
        let encode = |(root, column): (usize, ColumnData)| {
            let mut writers: Vec<_> = writers.by_ref().take(spec.leaves_of(root).count()).collect();
            let field = &spec.stored.fields[root];
            match &column {
                ColumnData::Values(arrays) => arrays.iter().for_each(|it| nans.add(field, it)),
                ColumnData::Raw(_) => nans.add_none(field),
            }
            let field = spec.arrow_schema.fields()[root].clone();
            SpawnedTask::spawn(async move {
                let arrays = match column {
                    ColumnData::Raw(chunks) => {
                        return Ok(chunks.into_iter().map(Chunk::Raw).collect());
                    }
                    ColumnData::Values(arrays) => arrays,
                };
                for array in arrays {
                    let leaves = compute_leaves(&field, &array)?;
                    writers
                        .iter_mut()
                        .zip(&leaves)
                        .try_for_each(|(writer, it)| writer.write(it))?;
                }
                writers.into_iter().map(|writer| writer.close().map(Chunk::Encoded)).collect()
            })
        };
        let tasks: Vec<_> = columns.into_iter().enumerate().map(encode).collect();
        let columns = try_join_all(tasks).await.map_err(Error::internal)?.into_iter();
        let columns: Vec<Vec<_>> =
            columns.collect::<ParquetResult<_>>().map_err(Error::internal)?;
        Ok(Self {
            rows,
            nans,
            origins: Vec::new(),
            chunks: columns.into_iter().flatten().collect(),
        })
    }

    /// Takes the bounds off each chunk that holds a NaN, and returns them by leaf. They leave NaN
    /// out, and Spark, to which it is the greatest value, would skip its row by them.
    pub(super) fn withhold_bounds(&mut self, spec: &FileSpec) -> ParquetResult<LeafStatistics> {
        let mut withheld = LeafStatistics::new();
        for (leaf, chunk) in self.chunks.iter_mut().enumerate() {
            let Chunk::Encoded(chunk) = chunk else { continue };
            if !self.nans.has_any(spec.leaf_ids[leaf]) {
                continue;
            }
            let chunk = chunk.close_mut();
            let Some(statistics) = chunk.metadata.statistics().cloned() else { continue };
            let nulls = statistics.null_count_opt();
            let counts = match statistics {
                Statistics::Float(_) => Statistics::float(None, None, None, nulls, false),
                _ => Statistics::double(None, None, None, nulls, false),
            };
            chunk.metadata =
                chunk.metadata.clone().into_builder().set_statistics(counts).build()?;
            chunk.column_index = None;
            withheld.insert(leaf, statistics);
        }
        Ok(withheld)
    }

    pub(super) fn append_to(self, file: &mut SerializedFileWriter<Vec<u8>>) -> ParquetResult<()> {
        let mut group = file.next_row_group()?;
        for chunk in self.chunks {
            match chunk {
                Chunk::Encoded(chunk) => chunk.append_to_row_group(&mut group)?,
                Chunk::Raw(RawChunk { bytes, description }) => {
                    let start = description.metadata.byte_range().0;
                    group.append_column(&Excerpt { start, bytes }, description)?;
                }
            }
        }
        group.close()?;
        Ok(file.flush()?)
    }
}

/// The bytes of a file from `start` on.
struct Excerpt {
    start: u64,
    bytes: Bytes,
}

impl Length for Excerpt {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Excerpt {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        Ok(self.get_bytes(start, self.bytes.len())?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let is_whole = start == self.start && length == self.bytes.len();
        let refusal = || ParquetError::General("a chunk can only be copied whole".into());
        is_whole.then(|| self.bytes.clone()).ok_or_else(refusal)
    }
}
