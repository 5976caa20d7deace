//! How a table's rows are divided among files, and ordered within them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Transform, Type, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionSpec {
    pub id: i32,
    pub fields: Vec<PartitionField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionField {
    pub id: i32,
    pub name: String,
    pub source_id: i32,
    pub source_type: Type,
    pub transform: Transform,
}

/// The partition of one file: a value for each field of the spec that the file was written under.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partition {
    pub spec: Arc<PartitionSpec>,
    pub values: Vec<Option<Value>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SortOrder {
    pub id: i32,
    pub fields: Vec<SortField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortField {
    pub source_id: i32,
    pub transform: Transform,
    pub descending: bool,
    pub nulls_first: bool,
}

impl PartitionSpec {
    pub fn is_unpartitioned(&self) -> bool {
        self.fields.iter().all(|field| field.transform == Transform::Void)
    }
}

impl PartitionField {
    pub fn result_type(&self) -> Type {
        self.transform.result_type(&self.source_type)
    }
}

impl Partition {
    pub fn fields(&self) -> impl Iterator<Item = (&PartitionField, Option<&Value>)> {
        self.spec.fields.iter().zip(self.values.iter().map(Option::as_ref))
    }

    /// The value that every row of the partition has in the column `source_id`, if there is one.
    pub fn identity_value(&self, source_id: i32) -> Option<Option<&Value>> {
        self.fields()
            .find(|(field, _)| {
                field.source_id == source_id && field.transform == Transform::Identity
            })
            .map(|(_, value)| value)
    }
}

/// Partitions are equal when their spec ids and values are. Unlike values, `-0.0` and `0.0` are
/// two partitions: a delete scoped to one must not reach the other.
impl PartialEq for Partition {
    fn eq(&self, other: &Self) -> bool {
        let is_negative_zero = |value: &Option<Value>| matches!(value, Some(Value::Float(float)) if *float == 0.0 && float.is_sign_negative());
        self.spec.id == other.spec.id
            && self.values == other.values
            && self
                .values
                .iter()
                .map(is_negative_zero)
                .eq(other.values.iter().map(is_negative_zero))
    }
}

impl Eq for Partition {}

impl Hash for Partition {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.spec.id, &self.values).hash(state);
    }
}
