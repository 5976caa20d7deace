//! Partition specs and sort orders.

use rowmark_table::{SortField, Transform};
use serde::{Deserialize, Serialize};

use super::JsonObject;

pub(crate) const FIRST_PARTITION_FIELD_ID: i32 = 1000;

/// Stands for the source of a transform that has several. No column has this id.
const NO_SOURCE: i32 = -1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Spec {
    pub spec_id: i32,
    pub fields: Vec<SpecField>,
    #[serde(flatten)]
    other: JsonObject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct SpecField {
    pub name: String,
    #[serde(with = "transform_name")]
    pub transform: Transform,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_id: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field_id: Option<i32>,
    #[serde(flatten)]
    other: JsonObject,
}

/// The default is the unsorted order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Order {
    pub order_id: i32,
    pub fields: Vec<OrderField>,
    #[serde(flatten)]
    pub other: JsonObject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct OrderField {
    #[serde(with = "transform_name")]
    pub transform: Transform,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_id: Option<i32>,
    direction: Direction,
    null_order: NullOrder,
    #[serde(flatten)]
    other: JsonObject,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Direction {
    #[serde(alias = "ASC")]
    Asc,
    #[serde(alias = "DESC")]
    Desc,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum NullOrder {
    NullsFirst,
    NullsLast,
}

impl Spec {
    pub fn new(spec_id: i32, fields: Vec<SpecField>) -> Self {
        Self { spec_id, fields, other: JsonObject::new() }
    }

    /// Version 1 may leave out field ids, which then count up within each spec.
    pub(super) fn number_fields(&mut self) {
        for (field, id) in self.fields.iter_mut().zip(FIRST_PARTITION_FIELD_ID..) {
            field.field_id.get_or_insert(id);
        }
    }
}

impl SpecField {
    pub fn new(id: i32, name: String, source_id: i32, transform: Transform) -> Self {
        let other = JsonObject::new();
        Self { name, transform, source_id: Some(source_id), field_id: Some(id), other }
    }

    pub fn id(&self) -> i32 {
        self.field_id.unwrap_or(FIRST_PARTITION_FIELD_ID)
    }

    pub fn source(&self) -> i32 {
        source_of(self.source_id, &self.other)
    }

    pub fn computes(&self, source_id: i32, transform: &Transform) -> bool {
        self.source() == source_id && self.transform == *transform
    }
}

impl OrderField {
    pub fn source(&self) -> i32 {
        source_of(self.source_id, &self.other)
    }
}

impl From<&OrderField> for SortField {
    fn from(field: &OrderField) -> Self {
        Self {
            source_id: field.source(),
            transform: field.transform.clone(),
            descending: field.direction == Direction::Desc,
            nulls_first: field.null_order == NullOrder::NullsFirst,
        }
    }
}

impl From<SortField> for OrderField {
    fn from(field: SortField) -> Self {
        Self {
            transform: field.transform,
            source_id: Some(field.source_id),
            direction: if field.descending { Direction::Desc } else { Direction::Asc },
            null_order: if field.nulls_first {
                NullOrder::NullsFirst
            } else {
                NullOrder::NullsLast
            },
            other: JsonObject::new(),
        }
    }
}

fn source_of(source_id: Option<i32>, other: &JsonObject) -> i32 {
    let only_source = || match other.get("source-ids")?.as_array()?.as_slice() {
        [only] => only.as_i64()?.try_into().ok(),
        _ => None,
    };
    source_id.or_else(only_source).unwrap_or(NO_SOURCE)
}

mod transform_name {
    use rowmark_table::Transform;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(transform: &Transform, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(transform)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Transform, D::Error> {
        let name = String::deserialize(from)?;
        Ok(parse(&name.to_ascii_lowercase()).unwrap_or(Transform::Unknown(name)))
    }

    fn parse(name: &str) -> Option<Transform> {
        use Transform::*;
        match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
            Some(("bucket", count)) => count.trim().parse().ok().map(Bucket),
            Some(("truncate", width)) => width.trim().parse().ok().map(Truncate),
            _ => [Identity, Year, Month, Day, Hour, Void]
                .into_iter()
                .find(|transform| transform.to_string() == name),
        }
    }
}
