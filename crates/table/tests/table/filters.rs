use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use rowmark_table::{
    ColumnMetrics, Comparison, DataFile, Filter, Match, Partition, PartitionField, PartitionSpec,
    Transform, Type, Value,
};

const COLUMN: i32 = 1;
const HOUR: i64 = 3_600_000_000;

type Rows = Vec<Option<Value>>;

fn matches(filter: &Filter, row: Option<&Value>) -> bool {
    match (filter, row) {
        (Filter::And(parts), _) => parts.iter().all(|part| matches(part, row)),
        (Filter::Or(parts), _) => parts.iter().any(|part| matches(part, row)),
        (Filter::IsNull(_), _) => row.is_none(),
        (_, None) => false,
        (Filter::IsNotNull(_), _) => true,
        (Filter::In(_, values), Some(row)) => values.contains(row),
        (Filter::NotIn(_, values), Some(row)) => !values.contains(row),
        (Filter::Compare(_, Comparison::Less, value), Some(row)) => row < value,
        (Filter::Compare(_, Comparison::AtMost, value), Some(row)) => row <= value,
        (Filter::Compare(_, Comparison::Greater, value), Some(row)) => row > value,
        (Filter::Compare(_, Comparison::AtLeast, value), Some(row)) => row >= value,
        _ => unreachable!(),
    }
}

fn assert_sound(filter: &Filter, file: &DataFile, rows: &[Option<Value>]) {
    let matching = rows.iter().filter(|row| matches(filter, row.as_ref())).count();
    match filter.test(file) {
        Match::None => assert_eq!(matching, 0),
        Match::All => assert_eq!(matching, rows.len()),
        Match::Some => {}
    }
}

fn with_metrics(rows: &[Option<Value>], width: usize, counts_nans: bool) -> DataFile {
    let ordinary = || rows.iter().flatten().filter(|value| !value.is_nan());
    let metrics = ColumnMetrics {
        size: None,
        value_count: Some(rows.len() as u64),
        null_count: Some(rows.iter().filter(|row| row.is_none()).count() as u64),
        nan_count: counts_nans
            .then(|| rows.iter().flatten().filter(|value| value.is_nan()).count() as u64),
        lower: ordinary().min().map(|least| least.prefix(width)),
        upper: ordinary().max().and_then(|greatest| greatest.shortened_upper_bound(width)),
    };
    DataFile {
        row_count: rows.len() as u64,
        metrics: [(COLUMN, metrics)].into(),
        ..DataFile::default()
    }
}

fn in_partition(source_type: Type, transform: Transform, value: Option<Value>) -> DataFile {
    let field =
        PartitionField { id: 1000, name: "p".into(), source_id: COLUMN, source_type, transform };
    let spec = Arc::new(PartitionSpec { id: 0, fields: vec![field] });
    DataFile { partition: Partition { spec, values: vec![value] }, ..DataFile::default() }
}

/// Few values, all at edges, so that filters and rows often meet.
fn domain(data_type: &Type) -> Vec<Value> {
    match data_type {
        Type::Double => {
            [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 2.0, f64::INFINITY, f64::NAN, -f64::NAN]
                .map(Value::Float)
                .into()
        }
        Type::String => ["", "a", "ab", "ab😀", "abc", "ac", "a\u{D7FF}z", "\u{10FFFF}\u{10FFFF}z"]
            .map(|s| Value::String(s.into()))
            .into(),
        Type::Binary => [&[][..], &[1], &[1, 255], &[1, 255, 0], &[2], &[255, 255, 1]]
            .map(|b| Value::Bytes(b.into()))
            .into(),
        Type::Int => [i32::MIN, i32::MIN + 1, -3, -1, 0, 2, 3, i32::MAX]
            .map(|int| Value::Int(int.into()))
            .into(),
        Type::Long => [i64::MIN, -3, -1, 0, 2, 3, i64::MAX].map(Value::Int).into(),
        _ => [-24 * HOUR - 1, -1, 0, HOUR - 1, HOUR, 24 * HOUR, 31 * 24 * HOUR, 365 * 24 * HOUR]
            .map(Value::Int)
            .into(),
    }
}

fn filter_over(values: Vec<Value>) -> impl Strategy<Value = Filter> {
    let comparisons =
        vec![Comparison::Less, Comparison::AtMost, Comparison::Greater, Comparison::AtLeast];
    let set = || prop::collection::vec(select(values.clone()), 1..3);
    let condition = prop_oneof![
        Just(Filter::IsNull(COLUMN)),
        Just(Filter::IsNotNull(COLUMN)),
        set().prop_map(|values| Filter::one_of(COLUMN, values)),
        set().prop_map(|values| Filter::none_of(COLUMN, values)),
        (select(comparisons), select(values.clone()))
            .prop_map(|(how, value)| Filter::Compare(COLUMN, how, value)),
    ];
    condition.prop_recursive(2, 4, 2, |part| {
        let parts = || prop::collection::vec(part.clone(), 1..3);
        prop_oneof![parts().prop_map(Filter::And), parts().prop_map(Filter::Or)]
    })
}

fn case() -> impl Strategy<Value = (Type, Rows, Filter)> {
    let types =
        vec![Type::Double, Type::String, Type::Binary, Type::Int, Type::Long, Type::TIMESTAMP];
    select(types).prop_flat_map(|data_type| {
        let rows =
            prop::collection::vec(prop::option::weighted(0.8, select(domain(&data_type))), 1..4);
        (Just(data_type.clone()), rows, filter_over(domain(&data_type)))
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn metrics_never_mislead((_, rows, filter) in case(), width in 1_usize..4, counts_nans: bool) {
        assert_sound(&filter, &with_metrics(&rows, width, counts_nans), &rows);
    }

    #[test]
    fn partition_values_never_mislead((data_type, rows, filter) in case()) {
        use Transform::*;
        for transform in [Identity, Bucket(3), Truncate(2), Truncate(3), Year, Month, Day, Hour, Void] {
            if transform.accepts(&data_type) {
                let value = rows[0].as_ref().and_then(|row| transform.apply(&data_type, row).unwrap());
                assert_sound(&filter, &in_partition(data_type.clone(), transform, value), &rows[..1]);
            }
        }
    }
}

#[test]
fn bounds_decide_where_they_can() {
    let file = with_metrics(&[Some(Value::Int(10)), Some(Value::Int(20))], 16, true);
    let keys =
        |keys: &[i64]| Filter::one_of(COLUMN, keys.iter().copied().map(Value::Int).collect());
    assert_eq!(keys(&[5, 25]).test(&file), Match::None);
    assert_eq!(keys(&[5, 15]).test(&file), Match::Some);
    assert_eq!(Filter::Compare(COLUMN, Comparison::AtMost, Value::Int(20)).test(&file), Match::All);
    assert_eq!(Filter::IsNull(COLUMN).test(&file), Match::None);
    assert_eq!(
        Filter::And(vec![Filter::IsNotNull(COLUMN), Filter::Opaque]).test(&file),
        Match::Some
    );
}

#[test]
fn a_day_partition_is_covered_by_exactly_its_range() {
    let file = in_partition(Type::TIMESTAMP, Transform::Day, Some(Value::Int(2)));
    let between = |from: i64, to: i64| {
        let from = Filter::Compare(COLUMN, Comparison::AtLeast, Value::Int(from));
        Filter::And(vec![from, Filter::Compare(COLUMN, Comparison::Less, Value::Int(to))])
    };
    assert_eq!(between(48 * HOUR, 72 * HOUR).test(&file), Match::All);
    assert_eq!(between(48 * HOUR + 1, 72 * HOUR).test(&file), Match::Some);
    assert_eq!(between(72 * HOUR, 96 * HOUR).test(&file), Match::None);
}

#[test]
fn a_key_prunes_all_buckets_but_its_own() {
    let key = Filter::one_of(COLUMN, vec![Value::Int(34)]);
    let answer =
        |bucket| key.test(&in_partition(Type::Int, Transform::Bucket(4), Some(Value::Int(bucket))));
    assert_eq!([0, 1, 2, 3].map(answer), [Match::None, Match::None, Match::None, Match::Some]);
}
