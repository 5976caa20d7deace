//! Columns as functions of a record, and the batches that they make.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::error::Result as DataFusionResult;
use itertools::Itertools;
use rowmark_table::{Error, Field, Result, Type, Value, array_of};
use tokio::sync::mpsc::Sender;

use crate::arrays::batch_of;

/// A file's record can hold the metrics of hundreds of columns.
const RECORDS_PER_BATCH: usize = 1024;

pub(super) struct Column<R> {
    pub(super) field: Field,
    value: Box<Getter<R>>,
}

type Getter<R> = dyn Fn(&R) -> Option<Value> + Send + Sync;

/// Where the rows go. It has the columns that the query selects.
pub(super) struct Output {
    pub(super) schema: SchemaRef,
    pub(super) sender: Sender<DataFusionResult<RecordBatch>>,
}

impl<R: 'static> Column<R> {
    pub(super) fn new(
        name: &str,
        data_type: Type,
        value: impl Fn(&R) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self { field: Field::new(0, name, data_type), value: Box::new(value) }
    }

    pub(super) fn int<N: Number + 'static>(name: &str, value: fn(&R) -> N) -> Self {
        Self::new(name, Type::Int, move |record| value(record).value())
    }

    pub(super) fn long<N: Number + 'static>(name: &str, value: fn(&R) -> N) -> Self {
        Self::new(name, Type::Long, move |record| value(record).value())
    }

    pub(super) fn time(name: &str, millis: fn(&R) -> Option<i64>) -> Self {
        Self::new(name, Type::TIMESTAMP, move |record| millis(record)?.checked_mul(1000).value())
    }

    pub(super) fn boolean(name: &str, value: fn(&R) -> Option<bool>) -> Self {
        Self::new(name, Type::Boolean, move |record| value(record).map(Value::Boolean))
    }

    pub(super) fn text(name: &str, value: fn(&R) -> Option<&str>) -> Self {
        Self::new(name, Type::String, move |record| Some(Value::String(value(record)?.into())))
    }

    pub(super) fn binary(name: &str, value: fn(&R) -> Option<&[u8]>) -> Self {
        Self::new(name, Type::Binary, move |record| Some(Value::Bytes(value(record)?.into())))
    }

    /// A struct of `members`.
    pub(super) fn nest(name: &str, members: Vec<Self>) -> Self {
        let data_type = Type::Struct(members.iter().map(|it| it.field.clone()).collect());
        Self::new(name, data_type, move |record| {
            Some(Value::Sequence(members.iter().map(|it| it.of(record)).collect()))
        })
    }

    pub(super) fn of(&self, record: &R) -> Option<Value> {
        (self.value)(record)
    }
}

pub(super) trait Number {
    fn value(self) -> Option<Value>;
}

impl Number for i64 {
    fn value(self) -> Option<Value> {
        Some(Value::Int(self))
    }
}

impl Number for i32 {
    fn value(self) -> Option<Value> {
        i64::from(self).value()
    }
}

impl Number for u64 {
    fn value(self) -> Option<Value> {
        i64::try_from(self).ok().value()
    }
}

impl<N: Number> Number for Option<N> {
    fn value(self) -> Option<Value> {
        self?.value()
    }
}

pub(super) fn list_of(element: Type) -> Type {
    Type::List(Box::new(Field::new(0, "element", element)))
}

pub(super) fn map_of(key: Type, value: Type) -> Type {
    let key = Box::new(Field::new(0, "key", key));
    Type::Map { key, value: Box::new(Field::new(0, "value", value)) }
}

pub(super) fn fields_of<R>(columns: Vec<Column<R>>) -> Vec<Field> {
    columns.into_iter().map(|column| column.field).collect()
}

pub(super) fn find<'a, R>(columns: &'a [Column<R>], name: &str) -> Result<&'a Column<R>> {
    let column = columns.iter().find(|column| column.field.name == name);
    column.ok_or_else(|| Error::internal(format!("a metadata table lost its column `{name}`")))
}

impl Output {
    pub(super) fn has(&self, column: &str) -> bool {
        self.schema.column_with_name(column).is_some()
    }

    /// One row for each of `records`.
    pub(super) async fn send_all<R: Sync + 'static>(
        &self,
        columns: Vec<Column<R>>,
        records: &[R],
    ) -> Result<()> {
        for records in records.chunks(RECORDS_PER_BATCH) {
            let mut arrays = Vec::new();
            for field in self.schema.fields() {
                let column = find(&columns, field.name())?;
                let values = records.iter().map(|record| column.of(record)).collect_vec();
                let array =
                    array_of(&values.iter().map(Option::as_ref).collect_vec(), field.data_type());
                arrays.push(array.map_err(|it| it.context(format!("column `{}`", field.name())))?);
            }
            self.send(arrays, records.len()).await?;
        }
        Ok(())
    }

    pub(super) async fn send(&self, arrays: Vec<ArrayRef>, rows: usize) -> Result<()> {
        let batch = batch_of(&self.schema, arrays, rows)?;
        self.sender.send(Ok(batch)).await.map_err(|_| Error::cancelled())
    }
}
