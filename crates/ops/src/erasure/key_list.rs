//! The keys that name a subject. They outlast a change of their columns' types.

use std::collections::BTreeSet;

use arrow::array::ArrayRef;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType;
use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_engine::{Context, Engine, Intake, Tuple};
use rowmark_table::{
    ArrowFlavor, Digest, Error, Field, NameCase, Result, RowKeys, Secret, Snapshot, StoredForm,
    Type, UTC, Value, array_of, values_of,
};
use serde::{Deserialize, Serialize};

const MAX_PRECISION: u8 = 38;

#[derive(Serialize, Deserialize)]
pub(super) struct KeyList {
    /// One for each column.
    units: Vec<Unit>,
    pub keys: BTreeSet<Tuple>,
}

/// What a [`Value`] counts, which it does not tell by itself.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Unit {
    Whole,
    /// With its scale.
    Decimal(u8),
    Float,
    Days,
    Text,
    /// The name of its type.
    Other(String),
}

impl Unit {
    fn of(data_type: &Type) -> Self {
        match data_type {
            Type::Byte | Type::Short | Type::Int | Type::Long => Self::Whole,
            Type::Decimal { scale, .. } => Self::Decimal(*scale),
            Type::Float | Type::Double => Self::Float,
            Type::Date => Self::Days,
            Type::String | Type::Uuid => Self::Text,
            other => Self::Other(other.to_string()),
        }
    }

    /// Whether a value means the same in the type `to`, which a `REPLACE` can choose freely.
    fn carries_over(&self, to: &Type) -> bool {
        match (self, to) {
            (Self::Whole | Self::Decimal(_), _) if Self::of(to).is_number() => true,
            (Self::Days, Type::Timestamp { zoned, .. }) => !zoned,
            (Self::Whole | Self::Decimal(_) | Self::Days, Type::String) => true,
            (Self::Text, _) => !matches!(Self::of(to), Self::Other(_)),
            _ => Self::of(to) == *self,
        }
    }

    fn is_number(&self) -> bool {
        matches!(self, Self::Whole | Self::Decimal(_) | Self::Float)
    }
}

impl KeyList {
    /// With the name and id of each of its columns. Errors call it `path`.
    pub async fn read(
        path: &str,
        intake: &Intake,
        head: &dyn Snapshot,
        engine: &Engine,
        context: &Context,
    ) -> Result<(Vec<(String, i32)>, Self)> {
        let (table, mut taken) = (head.info(), engine.take_in(intake, context).await?);
        let (own, names) =
            (&table.schema.fields, taken.fields.iter().map(|field| &field.name).collect_vec());
        if let Some(name) = names.iter().find(|name| own.iter().all(|it| it.name != ***name)) {
            return Err(Error::invalid(format!(
                "the key list {path} has a column `{name}`, which {} lacks",
                table.name
            ))
            .with_hint(
                "its first line has to name the columns that identify a subject, and no others",
            )
            .suggesting(name, own.iter().map(|it| it.name.as_str())));
        }
        let empty = || Error::invalid(format!("the key list {path} has no keys"));
        if names.is_empty() {
            return Err(empty());
        }
        // By name, so that neither the list's order nor the table's makes a difference.
        let indexes = table.schema.key_columns(&names, NameCase::Exact)?;
        let order = indexes.into_iter().map(|index| &own[index]).zip(0..);
        let order = order.sorted_by_key(|(field, _)| &field.name).collect_vec();
        let form = head.write_rules().ok().map(|rules| StoredForm::of(table, &rules));
        let mut keys = BTreeSet::new();
        while let Some(portion) = taken.portions.try_next().await? {
            let (file, lines) = (portion.file.clone(), portion.lines.clone());
            let rows = portion.good_rows()?;
            let mut columns = Vec::new();
            for (field, place) in &order {
                let given = rows.column(*place);
                let stored = form.as_ref().map(|it| it.apply(&field.name, given)).transpose()?;
                // It would stand for everybody who has no value there.
                let nulls = stored.as_ref().unwrap_or(given).logical_nulls();
                if let Some(row) = nulls.and_then(|it| it.iter().position(|is_valid| !is_valid)) {
                    return Err(Error::invalid(format!(
                        "line {} of {file}, column `{}`: the key has no value",
                        lines[row], field.name
                    )));
                }
                columns.push(values_of(given)?);
            }
            keys.extend(rows_of(&columns, lines.len()));
        }
        if keys.is_empty() {
            return Err(empty());
        }
        let units = order.iter().map(|(field, _)| Unit::of(&field.data_type)).collect();
        Ok((order.iter().map(|(it, _)| (it.name.clone(), it.id)).collect(), Self { units, keys }))
    }

    /// The keys in the types that their `columns` have now, without those that no row can have.
    pub fn fitted(&self, columns: &[&Field]) -> Result<Vec<Tuple>> {
        if self.units.iter().zip(columns).all(|(unit, it)| *unit == Unit::of(&it.data_type)) {
            return Ok(self.keys.iter().cloned().collect());
        }
        let flavor = ArrowFlavor::Query { time_zone: UTC.into() };
        let fit = |(index, Field { name, data_type, .. }): (usize, &Field)| {
            if !self.units[index].carries_over(data_type) {
                return Err(Error::invalid(format!(
                    "the column `{name}` has become a {data_type}"
                )));
            }
            if self.units[index] == Unit::of(data_type) {
                return Ok(self.keys.iter().map(|key| key[index].clone()).collect());
            }
            let then = self.column(index)?;
            let now = cast(&then, &flavor.data_type(data_type))?;
            // A rounded number would be somebody else's.
            match self.units[index].is_number() {
                true => {
                    values_of(&nullif(&now, &distinct(&then, &cast(&now, then.data_type())?)?)?)
                }
                false => values_of(&now),
            }
        };
        let columns: Vec<_> = columns.iter().copied().enumerate().map(fit).try_collect()?;
        let keys = rows_of(&columns, self.keys.len());
        Ok(keys.filter(|key| key.iter().all(Option::is_some)).collect())
    }

    /// Sorted. They stay the same when a column is widened.
    pub fn digests(&self, secret: &Secret) -> Result<Vec<Digest>> {
        let columns: Vec<_> = (0..self.units.len()).map(|it| self.column(it)).try_collect()?;
        let digests = RowKeys::new(&columns, self.keys.len())?.digests(|bytes| secret.hash(bytes));
        Ok(digests.into_iter().sorted().collect())
    }

    fn column(&self, index: usize) -> Result<ArrayRef> {
        let values = self.keys.iter().map(|key| key[index].as_ref()).collect_vec();
        let data_type = match (&self.units[index], values.first().copied().flatten()) {
            (Unit::Decimal(scale), _) => DataType::Decimal128(MAX_PRECISION, scale.cast_signed()),
            (Unit::Days, _) => DataType::Date32,
            (Unit::Float, _) => DataType::Float64,
            (_, Some(Value::Boolean(_))) => DataType::Boolean,
            (Unit::Text, _) => DataType::Utf8View,
            (_, Some(Value::Bytes(_))) => DataType::Binary,
            _ => DataType::Int64,
        };
        array_of(&values, &data_type)
    }
}

fn rows_of(columns: &[Vec<Option<Value>>], count: usize) -> impl Iterator<Item = Tuple> {
    (0..count).map(|row| columns.iter().map(|column| column[row].clone()).collect())
}
