//! One Parquet file being written, a row group at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use futures::future::try_join_all;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;
use rowmark_table::{DataFile, Error, Partition, Result, Upload};

use super::encodings::writer_properties;
use super::file_spec::FileSpec;
use super::metrics::{NanCounts, file_metrics};
use super::partitioning::partition_folder;

pub(super) struct DataFileWriter {
    spec: Arc<FileSpec>,
    path: String,
    partition: Partition,
    /// Writes to a buffer, which is emptied into the upload after each row group.
    parquet: SerializedFileWriter<Vec<u8>>,
    columns: ArrowRowGroupWriterFactory,
    upload: Box<dyn Upload>,
    size: u64,
    nans: NanCounts,
}

impl DataFileWriter {
    /// The encodings are chosen to suit `sample`.
    pub(super) async fn create(
        spec: &Arc<FileSpec>,
        partition: &Partition,
        sample: &[RecordBatch],
    ) -> Result<Self> {
        let options = ArrowWriterOptions::new()
            .with_properties(writer_properties(spec, sample)?)
            .with_parquet_schema(spec.parquet_schema.clone())
            .with_skip_arrow_metadata(true);
        let (parquet, columns) =
            ArrowWriter::try_new_with_options(Vec::new(), spec.arrow_schema.clone(), options)
                .and_then(ArrowWriter::into_serialized_writer)
                .map_err(Error::internal)?;
        let path = format!(
            "{}/{}{}{}",
            spec.layout.folder,
            partition_folder(partition),
            spec.ids.uuid(),
            DataFile::SUFFIX
        );
        let upload = spec.storage.create(&path).await?;
        let (spec, partition) = (spec.clone(), partition.clone());
        Ok(Self {
            spec,
            path,
            partition,
            parquet,
            columns,
            upload,
            size: 0,
            nans: NanCounts::default(),
        })
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) async fn write_row_group(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        batches.iter().for_each(|batch| self.nans.add(&self.spec.stored.fields, batch.columns()));
        let chunks = self.encode(batches.into()).await?;
        let append = || {
            let mut group = self.parquet.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()?;
            Ok(self.parquet.flush()?)
        };
        append().map_err(|error: ParquetError| Error::internal(error))?;
        self.spec.progress.rows_written.add(rows as u64);
        self.send().await
    }

    pub(super) async fn finish(mut self) -> Result<DataFile> {
        let footer = self.parquet.finish().map_err(Error::internal)?;
        self.send().await?;
        self.upload.finish().await?;
        Ok(DataFile {
            path: self.path,
            size: self.size,
            row_count: footer.file_metadata().num_rows() as u64,
            partition: self.partition,
            metrics: file_metrics(&footer, &self.spec, &self.nans),
            split_offsets: footer
                .row_groups()
                .iter()
                .map(|group| group.column(0).byte_range().0)
                .collect(),
            sort_order_id: self.spec.sort_order_id,
            ..DataFile::default()
        })
    }

    /// Encodes each column on a task of its own, so that even one file keeps every core busy.
    async fn encode(&mut self, batches: Arc<[RecordBatch]>) -> Result<Vec<ArrowColumnChunk>> {
        let group = self.parquet.flushed_row_groups().len();
        let mut writers =
            self.columns.create_column_writers(group).map_err(Error::internal)?.into_iter();
        let descriptor = &self.spec.parquet_schema;
        let encode_column = |(root, field): (usize, &arrow::datatypes::FieldRef)| {
            let leaves = (0..descriptor.num_columns())
                .filter(|leaf| descriptor.get_column_root_idx(*leaf) == root);
            let mut writers: Vec<_> = writers.by_ref().take(leaves.count()).collect();
            let (batches, field) = (batches.clone(), field.clone());
            SpawnedTask::spawn(async move {
                for batch in batches.iter() {
                    let leaves = compute_leaves(&field, batch.column(root))?;
                    writers
                        .iter_mut()
                        .zip(&leaves)
                        .try_for_each(|(writer, leaf)| writer.write(leaf))?;
                }
                writers.into_iter().map(|writer| writer.close()).collect::<Result<Vec<_>, _>>()
            })
        };
        let tasks: Vec<_> =
            self.spec.arrow_schema.fields().iter().enumerate().map(encode_column).collect();
        let columns = try_join_all(tasks).await.map_err(Error::internal)?;
        let columns: Vec<_> =
            columns.into_iter().collect::<Result<_, _>>().map_err(Error::internal)?;
        Ok(columns.into_iter().flatten().collect())
    }

    async fn send(&mut self) -> Result<()> {
        let bytes = std::mem::take(self.parquet.inner_mut());
        self.size += bytes.len() as u64;
        self.spec.progress.bytes_written.add(bytes.len() as u64);
        self.upload.append(bytes.into()).await
    }
}
