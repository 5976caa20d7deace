//! Partition values, which the log stores as strings.

use std::collections::BTreeMap;
use std::fmt::{Debug, UpperExp};

use arrow::array::ArrayRef;
use rowmark_table::{
    Error, NameCase, Partition, PartitionField, PartitionSpec, Result, Transform, Type, Value,
};

use super::columns::Columns;
use super::stats::{array_of, struct_of};
use super::{Definition, damaged, text};

type Values = BTreeMap<String, Option<String>>;

/// What Hive calls NULL in a folder's name. Converted tables have it in the log.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn spec(columns: &Columns, names: &[String]) -> Result<PartitionSpec> {
    let field = |name: &String| {
        let find =
            |case: NameCase| columns.schema.fields.iter().find(|it| case.same(&it.name, name));
        let column = find(NameCase::Exact).or(find(NameCase::Ignore));
        let column = column.filter(|column| !column.data_type.is_nested()).ok_or_else(|| {
            damaged(format!("it is partitioned by `{name}`, which is no primitive column"))
        })?;
        Ok(PartitionField {
            id: column.id,
            name: column.name.clone(),
            source_id: column.id,
            source_type: column.data_type.clone(),
            transform: Transform::Identity,
        })
    };
    Ok(PartitionSpec { id: 0, fields: names.iter().map(field).collect::<Result<_>>()? })
}

impl Definition {
    /// `values` go by physical name. Some writers leave out those that are NULL.
    pub fn read_partition(&self, values: &Values) -> Result<Partition> {
        let value = |field: &PartitionField| {
            let (key, data_type) = (self.partition_key(field), &field.source_type);
            let alike = || values.iter().find(|(name, _)| NameCase::Ignore.same(name, key));
            let text = values.get(key).or_else(|| Some(alike()?.1)).and_then(Option::as_deref);
            match (text, data_type) {
                (None | Some(""), _) | (_, Type::Void | Type::Unsupported(_)) => Ok(None),
                (Some(text), _) => match parse(text, data_type) {
                    None if text != HIVE_NULL => Err(damaged(format!(
                        "'{text}' is no value of the partition column `{}` {data_type}",
                        field.name
                    ))),
                    value => Ok(value),
                },
            }
        };
        let values = self.spec.fields.iter().map(value).collect::<Result<_>>()?;
        Ok(Partition { spec: self.spec.clone(), values })
    }

    /// Whether each of `values` is for one of this definition's partition columns.
    pub fn knows_partition(&self, values: &Values) -> bool {
        let keys = || self.spec.fields.iter().map(|field| self.partition_key(field));
        values.keys().all(|name| keys().any(|key| NameCase::Ignore.same(name, key)))
    }

    /// Whether any of `all` has a timestamp that does not say in which zone its writer was.
    pub fn lacks_zones<'a>(&self, mut all: impl Iterator<Item = &'a Values>) -> bool {
        let zoned = self.spec.fields.iter().filter(|it| it.source_type == Type::TIMESTAMP);
        let keys: Vec<_> = zoned.map(|field| self.partition_key(field)).collect();
        let lacks_zone = |(key, text): (&String, &Option<String>)| {
            let moment = || text::parse_moment(text.as_deref()?);
            keys.iter().any(|zoned| NameCase::Ignore.same(zoned, key))
                && moment().is_some_and(|moment| moment.offset_micros.is_none())
        };
        !keys.is_empty() && all.any(|values| values.iter().any(lacks_zone))
    }

    /// Refuses a value that would not be read back as it is.
    pub fn write_partition(&self, partition: &Partition) -> Result<Values> {
        if partition.values.len() != self.spec.fields.len() {
            return Err(Error::internal("a file is not partitioned as its table is"));
        }
        let entry = |(field, value): (&PartitionField, &Option<Value>)| {
            let text = value.as_ref().map(|value| spell_exactly(value, field)).transpose()?;
            Ok((self.partition_key(field).to_owned(), text.filter(|text| !text.is_empty())))
        };
        self.spec.fields.iter().zip(&partition.values).map(entry).collect()
    }

    /// `partitionValues_parsed`, unless the table is unpartitioned.
    pub fn partitions_as_struct(&self, values: &[Option<&Values>]) -> Result<Option<ArrayRef>> {
        let read = |values: &Option<&Values>| values.map(|it| self.read_partition(it)).transpose();
        let partitions = values.iter().map(read).collect::<Result<Vec<_>>>()?;
        let mut members = Vec::new();
        for (at, field) in self.spec.fields.iter().enumerate() {
            if !matches!(field.source_type, Type::Void | Type::Unsupported(_)) {
                let column = partitions.iter().map(|it| it.as_ref()?.values.get(at)?.clone());
                members.push((self.partition_key(field), array_of(column, &field.source_type)?));
            }
        }
        struct_of(members, Some(values.iter().map(Option::is_some).collect()))
    }

    fn partition_key<'a>(&'a self, field: &'a PartitionField) -> &'a str {
        let column = self.columns.schema.fields.iter().find(|it| it.id == field.source_id);
        column.map_or(&field.name, |column| self.columns.physical_name(column))
    }
}

fn parse(text: &str, data_type: &Type) -> Option<Value> {
    Some(match data_type {
        Type::Boolean => Value::Boolean(text.to_ascii_lowercase().parse().ok()?),
        Type::Byte | Type::Short | Type::Int | Type::Long => {
            Value::Int(text::parse_integer(text, data_type)?)
        }
        Type::Float | Type::Double => Value::Float(text::parse_float(text, data_type)?),
        Type::Decimal { precision, scale } => Value::Decimal(
            text::parse_exact_decimal(text, *scale)
                .filter(|digits| text::fits_precision(*digits, *precision))?,
        ),
        Type::Date => Value::Int(text::parse_date(text)?),
        // The log does not say in which zone an old writer was, so it is taken to be UTC.
        Type::Timestamp { zoned, .. } => {
            let moment = text::parse_moment(text)?;
            Value::Int(moment.local_micros - moment.offset_micros.filter(|_| *zoned).unwrap_or(0))
        }
        Type::String => Value::String(text.to_owned()),
        Type::Binary => Value::Bytes(text.into()),
        _ => return None,
    })
}

fn spell_exactly(value: &Value, field: &PartitionField) -> Result<String> {
    let PartitionField { name, source_type, .. } = field;
    let text = spell(value, source_type);
    text.filter(|text| parse(text, source_type).as_ref() == Some(value)).ok_or_else(|| {
        let fault = match value {
            Value::Bytes(_) => "bytes that are not UTF-8",
            _ => "a value so far out of range",
        };
        Error::invalid(format!(
            "the partition column `{name}` {source_type} of a Delta table cannot hold {fault}"
        ))
    })
}

fn spell(value: &Value, data_type: &Type) -> Option<String> {
    Some(match (value, data_type) {
        (Value::Boolean(boolean), _) => boolean.to_string(),
        (Value::Int(days), Type::Date) => text::midnight_of(*days)?.date().to_string(),
        (Value::Int(micros), Type::Timestamp { zoned, .. }) => {
            let pattern = match (zoned, micros % 1_000_000) {
                (true, _) => "%Y-%m-%dT%H:%M:%S%.6fZ",
                (false, 0) => "%Y-%m-%d %H:%M:%S",
                (false, _) => "%Y-%m-%d %H:%M:%S%.6f",
            };
            text::time_at(*micros)?.format(pattern).to_string()
        }
        (Value::Int(int), _) => int.to_string(),
        (Value::Float(float), Type::Float) => as_java_prints(*float as f32),
        (Value::Float(float), _) => as_java_prints(*float),
        (Value::Decimal(digits), Type::Decimal { scale, .. }) => text::decimal(*digits, *scale),
        (Value::String(text), _) => text.clone(),
        (Value::Bytes(bytes), _) => String::from_utf8(bytes.clone()).ok()?,
        _ => return None,
    })
}

fn as_java_prints(float: impl Into<f64> + Copy + Debug + UpperExp) -> String {
    let wide: f64 = float.into();
    let scientific = format!("{float:E}");
    match wide {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) => {
            format!("{float:?}")
        }
        _ if scientific.contains('.') => scientific,
        _ => scientific.replace('E', ".0E"),
    }
}
