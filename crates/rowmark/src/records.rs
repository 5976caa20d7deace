//! Results of a few rows, written cell by cell.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::concat;
use itertools::Itertools;
use rowmark_table::{ArrowFlavor, Field, Result, Type, Value, repeat_value};

use crate::Output;
use crate::session::Execution;

/// A value with its type, which a NULL has too.
#[derive(Clone)]
pub(crate) struct Cell(pub Type, pub Option<Value>);

impl Execution {
    /// The columns are those of `model`, so that there may be no rows.
    pub(crate) fn records<const N: usize>(
        &self,
        model: &[(&str, Cell); N],
        rows: impl IntoIterator<Item = [(&'static str, Cell); N]>,
    ) -> Result<Output> {
        let time_zone = self.scope.settings.engine.semantics.time_zone.clone();
        let flavor = ArrowFlavor::Query { time_zone };
        let types = model.each_ref().map(|(_, Cell(data_type, _))| flavor.data_type(data_type));
        let mut columns = types.each_ref().map(|data_type| vec![new_empty_array(data_type)]);
        for row in rows {
            for (at, (_, Cell(_, value))) in row.iter().enumerate() {
                columns[at].push(repeat_value(value.as_ref(), &types[at], 1)?);
            }
        }
        let whole = |parts: &Vec<ArrayRef>| {
            concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())
        };
        let columns: Vec<_> = columns.iter().map(whole).try_collect()?;
        Output::columns(model.iter().map(|(name, _)| *name).zip(columns))
    }
}

fn text(text: &str) -> Value {
    Value::String(text.into())
}

fn string_field(name: &str) -> Field {
    Field::new(0, name, Type::String)
}

pub(crate) fn string(value: Option<&str>) -> Cell {
    Cell(Type::String, value.map(text))
}

pub(crate) fn long(value: Option<i64>) -> Cell {
    Cell(Type::Long, value.map(Value::Int))
}

pub(crate) fn double(value: Option<f64>) -> Cell {
    Cell(Type::Double, value.map(Value::Float))
}

pub(crate) fn boolean(value: Option<bool>) -> Cell {
    Cell(Type::Boolean, value.map(Value::Boolean))
}

pub(crate) fn count(value: Option<u64>) -> Cell {
    long(value.and_then(|count| count.try_into().ok()))
}

pub(crate) fn time(ms: Option<i64>) -> Cell {
    Cell(Type::TIMESTAMP, ms.and_then(|ms| ms.checked_mul(1000)).map(Value::Int))
}

pub(crate) fn list(items: impl IntoIterator<Item = String>) -> Cell {
    let items = items.into_iter().map(|item| Some(Value::String(item))).collect();
    Cell(Type::List(string_field("element").into()), Some(Value::Sequence(items)))
}

pub(crate) fn map(entries: Option<&BTreeMap<String, String>>) -> Cell {
    let value = entries.map(|entries| {
        Value::Map(entries.iter().map(|(key, value)| (text(key), Some(text(value)))).collect())
    });
    Cell(Type::Map { key: string_field("key").into(), value: string_field("value").into() }, value)
}

pub(crate) fn structure(names: &[&str], fields: Option<&BTreeMap<String, String>>) -> Cell {
    let value = fields.map(|fields| {
        Value::Sequence(names.iter().map(|name| fields.get(*name).map(|it| text(it))).collect())
    });
    Cell(Type::Struct(names.iter().copied().map(string_field).collect()), value)
}
