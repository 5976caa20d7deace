//! The range of each partition field within a manifest, which saves opening it.

use itertools::Itertools;
use rowmark_table::{
    Bounds, Filter, Match, Partition, PartitionField, PartitionRange, PartitionSpec, Type, Value,
};

use super::binary::{self, Side};
use super::{Entry, ManifestFile};
use crate::avro::{Avro, Column, Fault, Record, nullable, record, record_of};
use crate::metadata::Json;

const CONTAINS_NULL: Column = Column::new(509, "contains_null");
const CONTAINS_NAN: Column = Column::new(518, "contains_nan");
const LOWER_BOUND: Column = Column::new(510, "lower_bound");
const UPPER_BOUND: Column = Column::new(511, "upper_bound");

#[derive(Clone, Debug)]
pub(super) struct FieldSummary {
    pub contains_null: bool,
    pub contains_nan: Option<bool>,
    pub lower: Option<Box<[u8]>>,
    pub upper: Option<Box<[u8]>>,
}

/// A manifest's summaries, decoded. There are none if it has none that fit its spec.
pub(crate) struct PartitionRanges<'a>(Vec<FieldRange<'a>>);

struct FieldRange<'a> {
    field: &'a PartitionField,
    summary: &'a FieldSummary,
    lower: Option<Value>,
    upper: Option<Value>,
}

impl ManifestFile {
    pub fn ranges<'a>(&'a self, spec: &'a PartitionSpec) -> PartitionRanges<'a> {
        let summaries = self.partitions.as_ref().filter(|it| it.len() == spec.fields.len());
        let ranges = spec.fields.iter().zip(summaries.into_iter().flatten());
        let ranges = ranges.map(|(field, summary)| {
            let data_type = field.result_type();
            let decode = |bound: &Option<Box<[u8]>>| binary::decode(bound.as_ref()?, &data_type);
            FieldRange {
                field,
                summary,
                lower: decode(&summary.lower),
                upper: decode(&summary.upper),
            }
        });
        PartitionRanges(ranges.collect())
    }
}

impl PartitionRanges<'_> {
    pub fn may_match(&self, filter: &Filter) -> bool {
        let ranges =
            self.0.iter().map(|it| PartitionRange { field: it.field, bounds: it.bounds() });
        filter.test(&ranges.collect_vec()) != Match::None
    }

    /// `partition` has the manifest's spec.
    pub fn may_include(&self, partition: &Partition) -> bool {
        self.0.iter().zip(&partition.values).all(|(range, value)| {
            let id = range.field.id;
            let is_value = |value: &Value| Filter::one_of(id, vec![value.clone()]);
            range.bounds().test(&value.as_ref().map_or(Filter::IsNull(id), is_value)) != Match::None
        })
    }
}

impl FieldRange<'_> {
    fn bounds(&self) -> Bounds<'_> {
        let FieldSummary { contains_null, contains_nan, lower, upper } = self.summary;
        let may_have_nan = self.field.result_type().is_floating() && *contains_nan != Some(false);
        Bounds {
            lower: self.lower.as_ref(),
            upper: self.upper.as_ref(),
            may_have_null: *contains_null,
            may_have_nan,
            only_nulls: *contains_null && !may_have_nan && lower.is_none() && upper.is_none(),
        }
    }
}

/// `None` where a summary would mislead a reader.
pub(super) fn of(entries: &[Entry], spec: &PartitionSpec) -> Option<Vec<FieldSummary>> {
    let summarize = |(at, field): (usize, &PartitionField)| {
        let values = || entries.iter().map(|it| it.file.data.partition.values.get(at)?.as_ref());
        let data_type = field.result_type();
        let mut summary = FieldSummary {
            contains_null: values().any(|value| value.is_none()),
            contains_nan: Some(values().flatten().any(Value::is_nan)),
            lower: None,
            upper: None,
        };
        let ordered = values().flatten().filter(|value| !value.is_nan());
        if let Some((least, greatest)) = ordered.minmax().into_option() {
            let lower = binary::encode(least, Side::Lower, &data_type)?;
            let upper = binary::encode(greatest, Side::Upper, &data_type)?;
            // Java compares the halves of a UUID as signed numbers, and the rest of us as bytes.
            if data_type == Type::Uuid && lower != upper {
                return None;
            }
            (summary.lower, summary.upper) = (Some(lower), Some(upper));
        }
        Some(summary)
    };
    spec.fields.iter().enumerate().map(summarize).collect()
}

pub(super) fn schema() -> Json {
    let fields = [
        CONTAINS_NULL.required("boolean"),
        CONTAINS_NAN.optional("boolean"),
        LOWER_BOUND.optional("bytes"),
        UPPER_BOUND.optional("bytes"),
    ];
    record_of("r508", fields)
}

pub(super) fn read(mut summary: Record) -> Result<FieldSummary, Fault> {
    Ok(FieldSummary {
        contains_null: summary.required(CONTAINS_NULL)?,
        contains_nan: summary.optional(CONTAINS_NAN)?,
        lower: summary.optional(LOWER_BOUND)?,
        upper: summary.optional(UPPER_BOUND)?,
    })
}

pub(super) fn write(summary: &FieldSummary) -> Avro {
    record([
        (CONTAINS_NULL, summary.contains_null.into()),
        (CONTAINS_NAN, nullable(summary.contains_nan)),
        (LOWER_BOUND, nullable(summary.lower.as_deref())),
        (UPPER_BOUND, nullable(summary.upper.as_deref())),
    ])
}
