//! Which columns to decode from one file, and how they become the columns that were asked for.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array};
use arrow::compute::is_null;
use arrow::compute::kernels::numeric::add;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Int64Type};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use rowmark_table::{
    ArrowFlavor, DataFile, Environment, Error, ErrorKind, Field, Result, Value, repeat_value,
};

use super::columns::{Column, ColumnKind};
use super::conform::{conform, fill, locate};
use super::decode::{Decoded, Decoder, Wanted};
use super::footer::Footer;
use super::naming::{Naming, StoredColumn};

/// A file whose footer has been read.
pub(super) struct OpenFile {
    pub(super) file: Arc<DataFile>,
    pub(super) number: i32,
    pub(super) footer: Arc<Footer>,
    pub(super) columns: Vec<StoredColumn>,
}

pub(super) struct Projection {
    file: Arc<OpenFile>,
    columns: Vec<(Column, DataType)>,
    /// The file's top-level columns that are decoded, in the order that batches have them.
    roots: Vec<usize>,
}

impl OpenFile {
    /// Opens a file of the table's rows, whose number the table records.
    pub(super) async fn open_data(
        env: &Environment,
        file: Arc<DataFile>,
        number: i32,
        naming: &Naming,
    ) -> Result<Arc<Self>> {
        let open = Self::open(env, file, number, naming).await?;
        let (rows, file) = (open.footer.group_sizes().fold(0, u64::saturating_add), &open.file);
        if rows != file.row_count {
            let fault = format!("it has {rows} rows, but the table records {}", file.row_count);
            return Err(Error::corrupt(&file.path, fault));
        }
        Ok(open)
    }

    async fn open(
        env: &Environment,
        file: Arc<DataFile>,
        number: i32,
        naming: &Naming,
    ) -> Result<Arc<Self>> {
        let footer = Footer::load(env, &file).await?;
        let columns = footer.columns(naming)?;
        Ok(Arc::new(Self { file, number, footer, columns }))
    }

    /// Opens a file of deletes, which has no partition values or lineage to fill in.
    pub(super) async fn open_deletes(
        env: &Environment,
        path: &str,
        size: u64,
        naming: &Naming,
    ) -> Result<Arc<Self>> {
        let file = DataFile { path: path.to_owned(), size, ..DataFile::default() };
        Self::open(env, Arc::new(file), 0, naming).await
    }

    pub(super) fn check_has(&self, fields: &[Field]) -> Result<()> {
        let is_missing = |field: &&Field| {
            field.descendants().iter().any(|part| {
                !part.data_type.is_nested()
                    && StoredColumn::find_leaf(&self.columns, part.id).is_none()
            })
        };
        if let Some(field) = fields.iter().find(is_missing) {
            return Err(Error::corrupt(
                &self.file.path,
                format!("it lacks the column `{}`", field.name),
            ));
        }
        Ok(())
    }

    /// Passes all of `fields` to `visit`, batch by batch. The file must have each of them.
    pub(super) async fn read_whole(
        self: &Arc<Self>,
        env: &Environment,
        fields: &[Field],
        flavor: &ArrowFlavor,
        mut visit: impl FnMut(&[ArrayRef]) -> Result<()>,
    ) -> Result<()> {
        self.check_has(fields)?;
        let mut batches = self.read_all(env, fields, flavor);
        while let Some(columns) = batches.try_next().await? {
            visit(&columns)?;
        }
        Ok(())
    }

    /// The columns for `fields` of every row, in order.
    pub(super) fn read_all(
        self: &Arc<Self>,
        env: &Environment,
        fields: &[Field],
        flavor: &ArrowFlavor,
    ) -> BoxStream<'static, Result<Vec<ArrayRef>>> {
        let projection = Arc::new(Projection::new(self, fields.iter().map(Column::stored), flavor));
        let (env, groups) = (env.clone(), Vec::from_iter(self.footer.group_sizes().enumerate()));
        let read = move |(group, rows): (usize, u64)| {
            let (projection, env) = (projection.clone(), env.clone());
            async move {
                let mut decoder =
                    projection.decoder(&env, group, &Wanted::All(rows as usize)).await?;
                let batches = std::iter::from_fn(move || decoder.next_batch().transpose());
                Ok::<_, Error>(stream::iter(batches).map(move |it| projection.build(&it?, None)))
            }
        };
        stream::iter(groups).then(read).try_flatten().boxed()
    }
}

impl Projection {
    pub(super) fn new(
        file: &Arc<OpenFile>,
        columns: impl IntoIterator<Item = Column>,
        flavor: &ArrowFlavor,
    ) -> Self {
        let typed = |column: Column| {
            let data_type = column.data_type(flavor);
            (column, data_type)
        };
        let columns: Vec<_> = columns.into_iter().map(typed).collect();
        let fields = columns.iter().filter_map(|(column, _)| column.field());
        let mut roots: Vec<usize> =
            fields.filter_map(|field| locate(field, &file.columns, &file.file.partition)).collect();
        roots.sort_unstable();
        roots.dedup();
        Self { file: file.clone(), columns, roots }
    }

    pub(super) fn needs_positions(&self) -> bool {
        let from_position =
            |kind: &ColumnKind| matches!(kind, ColumnKind::Position | ColumnKind::RowId(_));
        self.columns.iter().any(|(column, _)| from_position(&column.kind))
    }

    pub(super) async fn decoder(
        &self,
        env: &Environment,
        group: usize,
        wanted: &Wanted,
    ) -> Result<Decoder> {
        let leaves = self.roots.iter().map(|root| self.file.columns[*root].leaves.clone());
        let leaves: Vec<_> = leaves.collect();
        Decoder::open(env.storage.as_ref(), &self.file.footer, group, &leaves, wanted).await
    }

    /// The columns for a batch from this projection's decoder, whose rows are at `positions`.
    pub(super) fn build(
        &self,
        batch: &Decoded,
        positions: Option<&Int64Array>,
    ) -> Result<Vec<ArrayRef>> {
        let OpenFile { file, number, .. } = self.file.as_ref();
        let rows = batch.rows;
        let positions = || positions.ok_or_else(|| Error::internal("a scan lost its positions"));
        let build = |(column, to): &(Column, DataType)| -> Result<ArrayRef> {
            Ok(match (&column.kind, file.first_row_id) {
                (ColumnKind::Stored(field), _) => self.stored(batch, field, to)?,
                (ColumnKind::FilePath, _) => {
                    repeat_value(Some(&Value::String(file.path.clone())), to, rows)?
                }
                (ColumnKind::FileNumber, _) => Arc::new(Int32Array::from_value(*number, rows)),
                (ColumnKind::Position, _) => Arc::new(positions()?.clone()),
                (ColumnKind::RowId(_) | ColumnKind::LastUpdated(_), None) => {
                    repeat_value(None, to, rows)?
                }
                (ColumnKind::RowId(field), Some(first)) => {
                    let inherited = add(positions()?, &Int64Array::new_scalar(first))?;
                    or_inherited(self.stored(batch, field, to)?, inherited)?
                }
                (ColumnKind::LastUpdated(field), Some(_)) => {
                    let inherited = Int64Array::from_value(file.sequence_number, rows);
                    or_inherited(self.stored(batch, field, to)?, Arc::new(inherited))?
                }
            })
        };
        self.columns.iter().map(build).collect()
    }

    fn stored(&self, batch: &Decoded, field: &Field, to: &DataType) -> Result<ArrayRef> {
        let OpenFile { file, columns, .. } = self.file.as_ref();
        let Some(root) = locate(field, columns, &file.partition) else {
            return fill(field, to, &file.partition, batch.rows);
        };
        let array = &batch.columns[self.roots.partition_point(|earlier| *earlier < root)];
        conform(array, &columns[root], field, to, &file.partition).map_err(|error| {
            match error.kind() {
                ErrorKind::Unsupported => error.context(&file.path),
                _ => Error::corrupt(&file.path, error),
            }
        })
    }
}

fn or_inherited(stored: ArrayRef, inherited: ArrayRef) -> Result<ArrayRef> {
    Ok(match stored.null_count() {
        0 => stored,
        nulls if nulls == stored.len() => inherited,
        _ => zip(&is_null(&stored)?, &inherited, stored.as_primitive::<Int64Type>())?,
    })
}
