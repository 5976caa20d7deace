//! One Parquet file being written, a row group at a time.

use std::sync::Arc;

use parquet::file::writer::SerializedFileWriter;
use rowmark_table::{DataFile, Error, Partition, Result, Upload};

use super::encodings::file_properties;
use super::file_spec::FileSpec;
use super::metrics::{LeafStatistics, NanCounts, file_metrics};
use super::partitioning::partition_folder;
use super::row_group::RowGroup;

/// The files of one partition: each is finished when it reaches the target size.
pub(crate) struct FileSeries {
    spec: Arc<FileSpec>,
    pub(super) partition: Partition,
    open: Option<DataFileWriter>,
    finished: Vec<DataFile>,
}

struct DataFileWriter {
    path: String,
    /// Writes to a buffer, which is emptied into the upload after each row group.
    parquet: SerializedFileWriter<Vec<u8>>,
    upload: Box<dyn Upload>,
    size: u64,
    rows: u64,
    nans: NanCounts,
    withheld: Vec<LeafStatistics>,
}

impl FileSeries {
    pub(crate) fn new(spec: &Arc<FileSpec>, partition: &Partition) -> Self {
        Self { spec: spec.clone(), partition: partition.clone(), open: None, finished: Vec::new() }
    }

    pub(super) fn has_open_file(&self) -> bool {
        self.open.is_some()
    }

    pub(crate) async fn append(&mut self, mut group: RowGroup) -> Result<()> {
        let file = match self.open.take() {
            Some(file) => file,
            None => DataFileWriter::create(&self.spec, &self.partition).await?,
        };
        let file = self.open.insert(file);
        self.spec.progress.rows_written.add(group.rows as u64);
        if let Some(trail) = &self.spec.trail {
            trail.record(&file.path, file.rows, &group.origins)?;
        }
        file.rows += group.rows as u64;
        file.nans.extend(&group.nans);
        file.withheld.push(group.withhold_bounds(&self.spec).map_err(Error::internal)?);
        group.append_to(&mut file.parquet).map_err(Error::internal)?;
        file.send(&self.spec).await?;
        if file.size >= self.spec.layout.target_file_bytes {
            self.close_file().await?;
        }
        Ok(())
    }

    pub(crate) async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close_file().await?;
        Ok(self.finished)
    }

    pub(super) async fn close_file(&mut self) -> Result<()> {
        let Some(mut file) = self.open.take() else { return Ok(()) };
        let footer = file.parquet.finish().map_err(Error::internal)?;
        file.send(&self.spec).await?;
        file.upload.finish().await?;
        let starts = footer.row_groups().iter().map(|group| group.column(0).byte_range().0);
        self.finished.push(DataFile {
            path: file.path,
            size: file.size,
            row_count: footer.file_metadata().num_rows() as u64,
            partition: self.partition.clone(),
            metrics: file_metrics(&footer, &file.withheld, &self.spec, &file.nans),
            split_offsets: starts.collect(),
            sort_order_id: self.spec.sort_order_id,
            ..DataFile::default()
        });
        Ok(())
    }
}

impl DataFileWriter {
    async fn create(spec: &FileSpec, partition: &Partition) -> Result<Self> {
        let properties = Arc::new(file_properties(&spec.layout)?.build());
        let schema = spec.parquet_schema.root_schema_ptr();
        let parquet =
            SerializedFileWriter::new(Vec::new(), schema, properties).map_err(Error::internal)?;
        let (folder, name) = (partition_folder(partition), spec.ids.uuid());
        let (root, prefix) = (&spec.layout.folder, &spec.layout.name_prefix);
        let path = format!("{root}/{folder}{prefix}{name}{}", DataFile::SUFFIX);
        let upload = spec.storage.create(&path).await?;
        Ok(Self {
            path,
            parquet,
            upload,
            size: 0,
            rows: 0,
            nans: NanCounts::default(),
            withheld: Vec::new(),
        })
    }

    async fn send(&mut self, spec: &FileSpec) -> Result<()> {
        let bytes = std::mem::take(self.parquet.inner_mut());
        self.size += bytes.len() as u64;
        spec.progress.bytes_written.add(bytes.len() as u64);
        self.upload.append(bytes.into()).await
    }
}
