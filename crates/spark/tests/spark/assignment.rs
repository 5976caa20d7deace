//! Storing a value in a column.

use datafusion::common::DFSchema;
use datafusion::logical_expr::LogicalPlanBuilder;
use rowmark_spark::StructMatch::{self, ByName, ByPosition};
use rowmark_table::{ArrowFlavor, Field, Result, UTC};

use crate::fixture::{Fixture, data_type, expr};

async fn store(value: &str, column_type: &str, structs: StructMatch) -> Result<String> {
    let fixture = Fixture::new().await;
    let (planner, schema) = (fixture.planner(), DFSchema::empty());
    let column = Field::new(1, "target", data_type(column_type));
    let value =
        planner.assign(planner.expr(&expr(value), &schema).await?, &schema, &column, structs)?;
    let plan =
        LogicalPlanBuilder::empty(true).project([value.alias("v")]).unwrap().build().unwrap();
    let flavor = ArrowFlavor::Query { time_zone: UTC.into() };
    assert_eq!(plan.schema().field(0).data_type(), &flavor.data_type(&column.data_type));
    Ok(fixture.run(&plan).await?.remove(0))
}

#[tokio::test]
async fn a_value_takes_the_type_of_its_column() {
    for (value, column, stored) in [
        ("1", "bigint", "1"),
        ("2.9", "int", "2"),
        ("2.675", "decimal(3,2)", "2.68"),
        ("1e7", "string", "1.0E7"),
        ("NULL", "map<int,date>", "NULL"),
        ("TIMESTAMP'2024-01-02 03:04'", "date", "2024-01-02"),
        ("DATE'2024-01-02'", "timestamp_ntz(9)", "2024-01-02T00:00:00"),
        ("array()", "array<int>", "[]"),
        ("map('a', 1)", "map<string,double>", "{a: 1.0}"),
    ] {
        assert_eq!(store(value, column, ByName).await.unwrap(), stored, "{value}");
    }
}

#[tokio::test]
async fn what_spark_will_not_store_is_refused_with_the_column_and_both_types() {
    for (value, from, to) in [
        ("'1'", "string", "int"),
        ("'2024-01-01'", "string", "date"),
        ("'x'", "string", "binary"),
        ("1", "int", "boolean"),
        ("true", "boolean", "int"),
        ("1", "int", "timestamp"),
        ("array(1)", "array<int>", "string"),
        ("array('1')", "array<string>", "array<int>"),
    ] {
        let error = store(value, to, ByName).await.unwrap_err();
        assert_eq!(
            error.message(),
            format!("cannot write {from} to column `target`, which is {to}")
        );
    }
}

#[tokio::test]
async fn a_value_that_does_not_fit_fails_with_its_column() {
    for (value, column) in [
        ("2147483648", "int"),
        ("10.0", "decimal(2,1)"),
        ("array(128)", "array<byte>"),
        ("double('NaN')", "long"),
    ] {
        let error = store(value, column, ByName).await.unwrap_err();
        assert!(error.message().contains("does not fit in column `target`"), "{error}");
    }
}

#[tokio::test]
async fn struct_fields_are_paired_by_name_or_by_position() {
    let (value, column) = ("array(named_struct('B', 1, 'a', 2))", "array<struct<a:int,b:long>>");
    assert_eq!(store(value, column, ByName).await.unwrap(), "[{a: 2, b: 1}]");
    assert_eq!(store(value, column, ByPosition).await.unwrap(), "[{a: 1, b: 2}]");
    for other in
        ["array<struct<a:int,c:int>>", "array<struct<a:int>>", "array<struct<a:int,b:int,c:int>>"]
    {
        assert!(
            store(value, other, ByName).await.unwrap_err().message().starts_with("cannot write")
        );
    }
}
