use rowmark_table::{ArrowFlavor, TimeUnit, Transform, Type, Value, repeat_value, values_of};

const DECIMAL: Type = Type::Decimal { precision: 9, scale: 2 };
const NANOS: Type = Type::Timestamp { unit: TimeUnit::Nanos, zoned: false };

/// Applies the transform to a value and to an array of it, which have to agree.
fn apply(transform: Transform, source: Type, value: Value) -> Value {
    let array = repeat_value(Some(&value), &ArrowFlavor::File.data_type(&source), 1).unwrap();
    let from_array = values_of(&transform.apply_array(&source, &array).unwrap()).unwrap();
    let from_value = transform.apply(&source, &value).unwrap();
    assert_eq!(from_array, std::slice::from_ref(&from_value));
    from_value.unwrap()
}

#[test]
fn buckets_use_the_hashes_of_the_specification() {
    let uuid = uuid::Uuid::parse_str("f79c3e09-677c-4bbd-a479-3f349cb785e7").unwrap();
    for (source, value, hash) in [
        (Type::Int, Value::Int(34), 2_017_239_379),
        (Type::Long, Value::Int(34), 2_017_239_379),
        (DECIMAL, Value::Decimal(1420), -500_754_589),
        (Type::Date, Value::Int(17_486), -653_330_422),
        (Type::Time, Value::Int(81_068_000_000), -662_762_989),
        (Type::TIMESTAMP, Value::Int(1_510_871_468_000_000), -2_047_944_441),
        (NANOS, Value::Int(1_510_871_468_000_001_001), -1_207_196_810),
        (Type::String, Value::String("iceberg".into()), 1_210_000_089),
        (Type::Uuid, Value::Bytes(uuid.as_bytes().to_vec()), 1_488_055_340),
        (Type::Fixed(4), Value::Bytes(vec![0, 1, 2, 3]), -188_683_207),
        (Type::Binary, Value::Bytes(vec![0, 1, 2, 3]), -188_683_207),
    ] {
        let bucket = apply(Transform::Bucket(1_000_003), source.clone(), value);
        assert_eq!(bucket, Value::Int(i64::from((hash & i32::MAX) % 1_000_003)), "{source}");
    }
}

#[test]
fn truncation_rounds_down_and_counts_characters() {
    let text = |text: &str| Value::String(text.into());
    assert_eq!(apply(Transform::Truncate(10), Type::Int, Value::Int(-1)), Value::Int(-10));
    assert_eq!(apply(Transform::Truncate(50), DECIMAL, Value::Decimal(1065)), Value::Decimal(1050));
    assert_eq!(apply(Transform::Truncate(2), Type::String, text("é😀z")), text("é😀"));
    assert_eq!(
        apply(Transform::Truncate(2), Type::Binary, Value::Bytes(vec![1, 2, 3])),
        Value::Bytes(vec![1, 2])
    );
}

#[test]
fn the_last_moment_before_1970_is_in_the_period_before() {
    for transform in [Transform::Year, Transform::Month, Transform::Day, Transform::Hour] {
        assert_eq!(apply(transform.clone(), Type::TIMESTAMP, Value::Int(-1)), Value::Int(-1));
        assert_eq!(apply(transform, NANOS, Value::Int(0)), Value::Int(0));
    }
    let last_second_of_30_december_1969 = Value::Int(-86_400_000_001);
    assert_eq!(
        apply(Transform::Day, Type::TIMESTAMP, last_second_of_30_december_1969),
        Value::Int(-2)
    );
}

#[test]
fn months_follow_the_calendar_across_centuries() {
    for (year, month, day) in
        [(1, 1, 1), (1582, 10, 10), (1900, 2, 28), (2000, 2, 29), (2400, 3, 1), (9999, 12, 31)]
    {
        let date = chrono::NaiveDate::from_ymd_opt(year, month, day).unwrap();
        let months = i64::from(year - 1970) * 12 + i64::from(month) - 1;
        assert_eq!(
            apply(Transform::Month, Type::Date, Value::Int(date.to_epoch_days().into())),
            Value::Int(months)
        );
    }
}

#[test]
fn a_transform_refuses_a_type_that_it_has_no_meaning_for() {
    let error = Transform::Hour.apply(&Type::Date, &Value::Int(1)).unwrap_err();
    assert_eq!(error.message(), "cannot apply the transform hour to date");
    assert!(Transform::Bucket(0).apply(&Type::Int, &Value::Int(1)).is_err());
}
