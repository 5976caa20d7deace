//! Partition values as text.

use rowmark_table::Partition;
use rowmark_table::Value::{self, Boolean, Bytes, Decimal, Float, Int};

use super::*;

async fn partitioned_by(data_type: &Type) -> Scratch {
    let fields = vec![field("id", Type::Int), field("p", data_type.clone())];
    Scratch::create(partitioned(table_of(fields, &[]), "p")).await
}

async fn insert(table: &Scratch, value: &Value) -> Result<()> {
    let spec = table.head().await.info().partition_spec.clone();
    let partition = Partition { spec, values: vec![Some(value.clone())] };
    table.insert(DataFile { partition, ..DataFile::default() }).await
}

async fn read(data_type: &Type, values: Json) -> Result<Option<Value>> {
    let table = partitioned_by(data_type).await;
    table.add(values, r#"{"numRecords":1}"#);
    Ok(table.newest_file().await?.partition.values[0].clone())
}

#[tokio::test]
async fn values_are_written_as_spark_writes_them_and_read_back() {
    for (data_type, value, text) in [
        (Type::Boolean, Boolean(true), "true"),
        (Type::Long, Int(i64::MIN), "-9223372036854775808"),
        (Type::Float, Float(0.1_f32.into()), "0.1"),
        (Type::Double, Float(1e7), "1.0E7"),
        (Type::Double, Float(-1.5e-4), "-1.5E-4"),
        (Type::Double, Float(-0.0), "-0.0"),
        (Type::Double, Float(f64::NAN), "NaN"),
        (Type::Float, Float(f64::NEG_INFINITY), "-Infinity"),
        (decimal(5, 3), Decimal(-50), "-0.050"),
        (decimal(38, 0), Decimal(10_i128.pow(38) - 1), &"9".repeat(38)),
        (Type::Date, Int(-1), "1969-12-31"),
        (Type::Date, Int(2_932_897), "+10000-01-01"),
        (Type::Date, Int(-719_529), "-0001-12-31"),
        (Type::TIMESTAMP, Int(-1), "1969-12-31T23:59:59.999999Z"),
        (Type::TIMESTAMP_NTZ, Int(1_000_000), "1970-01-01 00:00:01"),
        (Type::TIMESTAMP_NTZ, Int(1500), "1970-01-01 00:00:00.001500"),
        (Type::String, Value::String("x%20y/é".into()), "x%20y/é"),
        (Type::String, Value::String("null".into()), "null"),
        (Type::Binary, Bytes(vec![1, 0xc3, 0xa9]), "\u{1}é"),
    ] {
        let table = partitioned_by(&data_type).await;
        insert(&table, &value).await.unwrap();
        assert_eq!(table.latest("add")["partitionValues"], json!({"p": text}));
        assert_eq!(table.newest_file().await.unwrap().partition.values, [Some(value)]);
    }
}

#[tokio::test]
async fn a_value_that_would_not_come_back_is_refused() {
    for (data_type, value, words) in [
        (Type::Binary, Bytes(vec![0xff]), "not UTF-8"),
        (Type::Date, Int(i32::MAX.into()), "out of range"),
        (Type::TIMESTAMP, Int(i64::MIN), "out of range"),
    ] {
        let table = partitioned_by(&data_type).await;
        refused(insert(&table, &value).await, words);
        assert_eq!(table.versions(), 1);
    }
}

#[tokio::test]
async fn other_writers_spellings_are_understood() {
    for (data_type, values, value) in [
        (Type::TIMESTAMP, json!({"p": "1970-01-01 00:00:01.5"}), Some(Int(1_500_000))),
        (Type::TIMESTAMP, json!({"p": "1970-01-01T05:30:00+05:30"}), Some(Int(0))),
        (Type::TIMESTAMP_NTZ, json!({"p": "1970-01-02"}), Some(Int(86_400_000_000))),
        (decimal(12, 10), json!({"p": "1.5E-9"}), Some(Decimal(15))),
        (decimal(12, 2), json!({"P": "3"}), Some(Decimal(300))),
        (Type::Double, json!({"p": "inf"}), Some(Float(f64::INFINITY))),
        (Type::String, json!({"p": ""}), None),
        (Type::Int, json!({"p": null}), None),
        (Type::Int, json!({}), None),
        (Type::Int, json!({"p": "__HIVE_DEFAULT_PARTITION__"}), None),
    ] {
        assert_eq!(read(&data_type, values.clone()).await.unwrap(), value, "{values}");
    }
    for (data_type, text) in [
        (Type::Byte, "128"),
        (decimal(3, 1), "100"),
        (decimal(3, 1), "0.05"),
        (Type::Date, "2023-02-29"),
        (Type::TIMESTAMP, "2023-01-01 25:00:00"),
    ] {
        refused(read(&data_type, json!({"p": text})).await, &format!("'{text}' is no value"));
    }
}
