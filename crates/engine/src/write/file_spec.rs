//! What all files of one write have in common.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{self, SchemaRef};
use itertools::Itertools;
use parquet::schema::types::SchemaDescriptor;
use rowmark_table::{
    ArrowFlavor, DataFile, Environment, Error, Field, FileLayout, Ids, Memory, Partition,
    PartitionSpec, Result, Schema, Storage, TableInfo, Type,
};

use super::parquet_schema::{leaf_ids, parquet_schema};
use super::partitioning::split_by_partition;
use super::to_stored::to_stored;
use super::trail::Trail;
use crate::Progress;
use crate::arrays::batch_of;

#[derive(Clone)]
pub(crate) struct FileSpec {
    /// The columns of the rows to write.
    fields: Vec<Field>,
    /// Those that can hold values, in the file flavour.
    unpartitioned_schema: SchemaRef,
    /// Which of these the files store.
    kept: Vec<usize>,
    partition_spec: Arc<PartitionSpec>,
    pub(crate) stored: Schema,
    pub(crate) arrow_schema: SchemaRef,
    pub(crate) parquet_schema: SchemaDescriptor,
    /// The field id of each column of `parquet_schema`, which may not record it.
    pub(crate) leaf_ids: Vec<i32>,
    pub(super) sort_order_id: Option<i32>,
    pub(crate) layout: FileLayout,
    pub(super) storage: Arc<dyn Storage>,
    pub(super) ids: Arc<dyn Ids>,
    pub(super) memory: Arc<Memory>,
    pub(crate) progress: Arc<Progress>,
    /// If there is one, each row has its origin after the columns that are stored.
    pub(super) trail: Option<Arc<Trail>>,
}

/// A [`FileSpec`] without a trail, for another machine.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct PortableSpec {
    info: TableInfo,
    pub(crate) layout: FileLayout,
}

impl PortableSpec {
    pub(crate) fn rebuild(self, env: &Environment) -> Result<Arc<FileSpec>> {
        FileSpec::new(&self.info, Vec::new(), self.layout, env, Arc::default())
    }
}

impl FileSpec {
    /// For rows that have the table's columns, and then `extra`.
    pub(crate) fn new(
        info: &TableInfo,
        extra: Vec<Field>,
        layout: FileLayout,
        env: &Environment,
        progress: Arc<Progress>,
    ) -> Result<Arc<Self>> {
        let fields = [info.schema.fields.clone(), extra].concat();
        let with_values = || fields.iter().filter(|field| field.data_type != Type::Void);
        let is_kept = |field: &Field| !layout.columns.omitted.contains(&field.id);
        let stored = with_values().filter(|field| is_kept(field)).cloned().collect_vec();
        let parquet_schema = parquet_schema(&stored, &layout.columns)
            .map_err(|error| Error::unsupported(error.to_string()))?;
        if parquet_schema.num_columns() == 0 {
            let message = format!("{} has no column that a file can store", info.name);
            return Err(Error::unsupported(message));
        }
        let in_arrow = |fields| Arc::new(datatypes::Schema::new(ArrowFlavor::File.fields(fields)));
        Ok(Arc::new(Self {
            unpartitioned_schema: in_arrow(&fields),
            kept: with_values().positions(is_kept).collect(),
            partition_spec: info.partition_spec.clone(),
            arrow_schema: in_arrow(&stored),
            parquet_schema,
            leaf_ids: leaf_ids(&stored),
            stored: Schema::new(stored),
            fields,
            sort_order_id: Some(info.sort_order.id),
            layout,
            storage: env.storage.clone(),
            ids: env.ids.clone(),
            memory: env.memory.clone(),
            progress,
            trail: None,
        }))
    }

    /// The same files, for rows that have one more column: their origin, which goes to `trail`.
    pub(crate) fn traced(&self, trail: &Arc<Trail>) -> Arc<Self> {
        let mut spec = Self { trail: Some(trail.clone()), ..self.clone() };
        spec.kept.push(spec.unpartitioned_schema.fields().len());
        spec.fields.push(Field::new(-1, "#origin", Type::Long));
        let fields = ArrowFlavor::File.fields(&spec.fields);
        spec.unpartitioned_schema = Arc::new(datatypes::Schema::new(fields));
        Arc::new(spec)
    }

    pub(crate) fn portable(&self) -> PortableSpec {
        let mut info = TableInfo {
            schema: Arc::new(Schema::new(self.fields.clone())),
            partition_spec: self.partition_spec.clone(),
            ..TableInfo::default()
        };
        info.sort_order.id = self.sort_order_id.unwrap_or_default();
        PortableSpec { info, layout: self.layout.clone() }
    }

    /// Makes files that executors have written the statement's own.
    pub(crate) fn adopt<'a>(&self, files: impl IntoIterator<Item = &'a DataFile>) {
        for file in files {
            self.storage.adopt(&file.path, file.size);
            self.progress.rows_written.add(file.row_count);
            self.progress.bytes_written.add(file.size);
        }
    }

    /// The Parquet columns of the stored column `root`.
    pub(crate) fn leaves_of(&self, root: usize) -> impl Iterator<Item = usize> {
        let schema = &self.parquet_schema;
        (0..schema.num_columns()).filter(move |leaf| schema.get_column_root_idx(*leaf) == root)
    }

    /// The rows as each partition's file stores them. `columns` are in the query flavour.
    pub(super) fn stored_rows(
        &self,
        columns: &[ArrayRef],
        rows: usize,
    ) -> Result<Vec<(Partition, RecordBatch)>> {
        let with_values = self.fields.iter().zip(columns);
        let with_values = with_values.filter(|(field, _)| field.data_type != Type::Void);
        let columns = with_values.map(|(field, column)| to_stored(column, field)).try_collect()?;
        let batch = batch_of(&self.unpartitioned_schema, columns, rows)?;
        let parts = split_by_partition(batch, &self.fields, &self.partition_spec)?;
        let stored =
            |(partition, rows): (_, RecordBatch)| Ok((partition, rows.project(&self.kept)?));
        parts.into_iter().map(stored).collect()
    }
}
