//! One partition struct for the files of every spec that a table has had.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{
    Error, Field, Partition, PartitionField, PartitionSpec, Result, Transform, Type, Value,
};

use super::Subject;
use super::columns::Column;

/// The fields of all specs in the order of their ids, but for those whose column is gone.
#[derive(Clone)]
pub(super) struct UnitedSpec(Arc<PartitionSpec>);

impl UnitedSpec {
    pub(super) fn of(subject: &Subject) -> Result<Self> {
        let shape = &subject.shape;
        let newest_first = shape.specs.iter().sorted_by_key(|spec| spec.id).rev();
        let fields = newest_first.flat_map(|spec| &spec.fields);
        let mut united = BTreeMap::<i32, PartitionField>::new();
        for field in fields.filter(|field| shape.schema.field(field.source_id).is_some()) {
            let newer = united.entry(field.id).or_insert_with(|| field.clone());
            // A field that was dropped may live on as a void one.
            if newer.transform == Transform::Void {
                newer.transform = field.transform.clone();
            }
            if newer.source_id != field.source_id
                || ![&newer.transform, &Transform::Void].contains(&&field.transform)
            {
                return Err(Error::unsupported(format!(
                    "the partition fields `{}` and `{}` of {} share an id, so no struct holds both",
                    field.name,
                    newer.name,
                    subject.snapshot.info().name
                )));
            }
        }
        Ok(Self(Arc::new(PartitionSpec { id: 0, fields: united.into_values().collect() })))
    }

    /// The column `partition`. A table that was never partitioned has none.
    pub(super) fn column<R: 'static>(&self, partition: fn(&R) -> &Partition) -> Option<Column<R>> {
        let members = self.0.fields.iter().map(|it| Field::new(0, &it.name, it.result_type()));
        let (data_type, spec) = (Type::Struct(members.collect()), self.clone());
        let value = move |record: &R| Some(Value::Sequence(spec.values(partition(record))));
        (!self.0.fields.is_empty()).then(|| Column::new("partition", data_type, value))
    }

    /// Equal for files that share a row of `partitions`. A NULL is not a field that a spec lacks.
    pub(super) fn key(&self, partition: &Partition) -> (Vec<i32>, Partition) {
        let ids = self.0.fields.iter().map(|field| field.id);
        let present = ids.filter(|id| partition.spec.fields.iter().any(|field| field.id == *id));
        (present.collect(), Partition { spec: self.0.clone(), values: self.values(partition) })
    }

    fn values(&self, partition: &Partition) -> Vec<Option<Value>> {
        let value = |id| partition.fields().find(|(field, _)| field.id == id)?.1.cloned();
        self.0.fields.iter().map(|field| value(field.id)).collect()
    }
}
