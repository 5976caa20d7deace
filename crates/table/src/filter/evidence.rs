//! The things that a filter can be tested against.

use super::{Bounds, Filter, Match};
use crate::{DataFile, Partition, PartitionField, Transform, Value};

/// Hashing more keys than this for each file costs more than it prunes: they hit every bucket.
const MAX_BUCKETED_KEYS: usize = 1024;

/// Knowledge about a group of rows.
pub trait Evidence {
    /// Tests `condition`, which is about `column` alone and has no parts.
    fn test(&self, column: i32, condition: &Filter) -> Match;
}

/// The values that one partition field takes in a group of files.
#[derive(Clone, Copy, Debug)]
pub struct PartitionRange<'a> {
    pub field: &'a PartitionField,
    /// Of the partition values, not of the source column.
    pub bounds: Bounds<'a>,
}

impl Evidence for PartitionRange<'_> {
    fn test(&self, column: i32, condition: &Filter) -> Match {
        let PartitionField { source_id, source_type, transform, .. } = self.field;
        if *source_id != column {
            return Match::Some;
        }
        match (transform, condition) {
            (Transform::Identity, _) => self.bounds.test(condition),
            _ if *transform == Transform::Void || !transform.accepts(source_type) => Match::Some,
            (Transform::Bucket(_), Filter::In(_, keys)) if keys.len() <= MAX_BUCKETED_KEYS => {
                let buckets: Option<Vec<Value>> =
                    keys.iter().map(|key| transform.apply(source_type, key).ok()?).collect();
                buckets.map_or(Match::Some, |buckets| {
                    self.bounds.test(&Filter::one_of(column, buckets)).min(Match::Some)
                })
            }
            _ => {
                let Bounds { lower, upper, .. } = self.bounds;
                let lower = lower.filter(|_| !transform.may_wrap_below(upper));
                let lower = lower.and_then(|least| transform.least_source(source_type, least));
                let upper = upper.and_then(|most| transform.greatest_source(source_type, most));
                Bounds { lower: lower.as_ref(), upper: upper.as_ref(), ..self.bounds }
                    .test(condition)
            }
        }
    }
}

impl<E: Evidence> Evidence for Vec<E> {
    fn test(&self, column: i32, condition: &Filter) -> Match {
        Match::first_decisive(self.iter().map(|evidence| evidence.test(column, condition)))
    }
}

impl Evidence for Partition {
    fn test(&self, column: i32, condition: &Filter) -> Match {
        Match::first_decisive(self.fields().map(|(field, value)| {
            let bounds = Bounds {
                lower: value,
                upper: value,
                may_have_null: value.is_none(),
                may_have_nan: value.is_some_and(Value::is_nan),
                only_nulls: value.is_none(),
            };
            PartitionRange { field, bounds }.test(column, condition)
        }))
    }
}

impl Evidence for DataFile {
    fn test(&self, column: i32, condition: &Filter) -> Match {
        match (self.partition.test(column, condition), self.metrics.get(&column)) {
            (Match::Some, Some(metrics)) => Bounds::of(metrics, self.row_count).test(condition),
            (answer, _) => answer,
        }
    }
}
