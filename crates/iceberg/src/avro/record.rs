//! Taking Avro records apart, and putting them together.

use std::fmt::Display;

use super::{Avro, Fault};

/// A field of a record. Only its id counts in a file that is read.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    pub id: i32,
    pub name: &'a str,
}

/// A decoded record: the id, if any, and the value of each field.
pub(crate) struct Record(Vec<(Option<i32>, Avro)>);

pub(crate) trait FromAvro: Sized {
    /// `None` if the value has another type.
    fn from_avro(value: Avro) -> Option<Self>;
}

impl<'a> Column<'a> {
    pub const fn new(id: i32, name: &'a str) -> Self {
        Self { id, name }
    }
}

impl Record {
    /// Takes a field's value out of the record. A field that is absent counts as NULL.
    pub fn optional<T: FromAvro>(&mut self, column: Column) -> Result<Option<T>, Fault> {
        let field = self.0.iter_mut().find(|(id, _)| *id == Some(column.id));
        match field.map(|(_, value)| std::mem::replace(value, Avro::Null)) {
            None | Some(Avro::Null) => Ok(None),
            Some(value) => match T::from_avro(value) {
                None => Err(format!("a record has an invalid {}", column.name)),
                converted => Ok(converted),
            },
        }
    }

    pub fn required<T: FromAvro>(&mut self, column: Column) -> Result<T, Fault> {
        self.optional(column)?.ok_or_else(|| format!("a record has no {}", column.name))
    }

    pub fn into_fields(self) -> Vec<(Option<i32>, Avro)> {
        self.0
    }
}

pub(crate) fn record<'a>(fields: impl IntoIterator<Item = (Column<'a>, Avro)>) -> Avro {
    Avro::Record(fields.into_iter().map(|(column, it)| (name_for_id(column.id), it)).collect())
}

/// The value of a field that was declared with [`Column::optional`].
pub(crate) fn nullable(value: Option<impl Into<Avro>>) -> Avro {
    match value {
        Some(value) => Avro::Union(1, Box::new(value.into())),
        None => Avro::Union(0, Box::new(Avro::Null)),
    }
}

pub(crate) fn long(count: u64) -> Avro {
    Avro::Long(count.try_into().unwrap_or(i64::MAX))
}

pub(super) fn name_for_id(id: impl Display) -> String {
    format!("_{id}")
}

fn without_union(value: Avro) -> Avro {
    match value {
        Avro::Union(_, inner) => *inner,
        plain => plain,
    }
}

impl FromAvro for Record {
    fn from_avro(value: Avro) -> Option<Self> {
        let Avro::Record(fields) = value else { return None };
        let id = |name: String| name.strip_prefix('_')?.parse().ok();
        Some(Self(fields.into_iter().map(|(name, it)| (id(name), without_union(it))).collect()))
    }
}

impl FromAvro for bool {
    fn from_avro(value: Avro) -> Option<Self> {
        if let Avro::Boolean(boolean) = value { Some(boolean) } else { None }
    }
}

impl FromAvro for i64 {
    fn from_avro(value: Avro) -> Option<Self> {
        match value {
            Avro::Int(int) => Some(int.into()),
            Avro::Long(long) => Some(long),
            _ => None,
        }
    }
}

impl FromAvro for i32 {
    fn from_avro(value: Avro) -> Option<Self> {
        i64::from_avro(value)?.try_into().ok()
    }
}

impl FromAvro for u64 {
    fn from_avro(value: Avro) -> Option<Self> {
        i64::from_avro(value)?.try_into().ok()
    }
}

impl FromAvro for String {
    fn from_avro(value: Avro) -> Option<Self> {
        if let Avro::String(text) = value { Some(text) } else { None }
    }
}

impl FromAvro for Box<[u8]> {
    fn from_avro(value: Avro) -> Option<Self> {
        if let Avro::Bytes(bytes) = value { Some(bytes.into()) } else { None }
    }
}

impl<T: FromAvro> FromAvro for Vec<T> {
    fn from_avro(value: Avro) -> Option<Self> {
        let Avro::Array(items) = value else { return None };
        items.into_iter().map(|item| T::from_avro(without_union(item))).collect()
    }
}

/// An entry of a map by field id. Some writers let its value be NULL.
impl<T: FromAvro> FromAvro for (i32, Option<T>) {
    fn from_avro(value: Avro) -> Option<Self> {
        let Avro::Record(pair) = value else { return None };
        let [(_, key), (_, value)] = pair.try_into().ok()?;
        Some((i32::from_avro(without_union(key))?, T::from_avro(without_union(value))))
    }
}
