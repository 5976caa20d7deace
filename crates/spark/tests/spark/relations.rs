//! How tables are found, and how their columns are seen.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int8Type, Int32Type};
use datafusion::common::JoinType;
use datafusion::logical_expr::LogicalPlanBuilder;
use itertools::Itertools;
use rowmark_table::AsOf;

use crate::fixture::{Fixture, expr};

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn ints(value: i32) -> ArrayRef {
    Arc::new(Int32Array::from(vec![value]))
}

#[tokio::test]
async fn time_travel_reaches_the_catalog_in_every_spelling() {
    let fixture = Fixture::new().await;
    for (clause, at) in [
        ("", AsOf::Head),
        ("VERSION AS OF 8744736658442914487", AsOf::Version(8_744_736_658_442_914_487)),
        ("FOR SYSTEM_VERSION AS OF '12'", AsOf::Version(12)),
        ("FOR VERSION AS OF 'audit'", AsOf::Reference("audit".to_owned())),
        ("TIMESTAMP AS OF '1970-01-01 00:00:01.5'", AsOf::Time(1500)),
        ("FOR SYSTEM_TIME AS OF 2", AsOf::Time(2000)),
        ("FOR TIMESTAMP AS OF DATE'1970-01-01' + INTERVAL 1 MINUTE", AsOf::Time(60_000)),
    ] {
        fixture.plan(&format!("SELECT u.k FROM t {clause} u")).await.unwrap();
        assert_eq!(fixture.lookups.lock().unwrap().pop(), Some(("t".to_owned(), at)));
    }
}

#[tokio::test]
async fn a_table_is_looked_up_once_and_a_name_from_with_never() {
    let fixture = Fixture::new().await;
    fixture
        .plan("WITH w AS (SELECT k FROM t) SELECT 1 FROM W, t WHERE EXISTS (SELECT 1 FROM t)")
        .await
        .unwrap();
    assert_eq!(*fixture.lookups.lock().unwrap(), [("t".to_owned(), AsOf::Head)]);
}

#[tokio::test]
async fn hidden_columns_can_be_named_but_star_leaves_them_out() {
    let mut fixture = Fixture::new().await;
    fixture.add("db.h", batch([("a", ints(1)), ("_pos", ints(7))]), 1);
    assert_eq!(fixture.rows("SELECT *, h.* FROM db.h").await, ["1,1"]);
    assert_eq!(fixture.rows("SELECT _POS, db.h._pos FROM db.h").await, ["7,7"]);
    assert_eq!(fixture.rows("SELECT b, _pos FROM db.h AS x(b)").await, ["1,7"]);
}

#[tokio::test]
async fn columns_that_differ_only_by_case_answer_star_but_not_their_name() {
    let mut fixture = Fixture::new().await;
    fixture.add("twins", batch([("id", ints(1)), ("ID", ints(2))]), 0);
    assert_eq!(fixture.rows("SELECT * FROM twins").await, ["1,2"]);
    assert!(
        fixture.plan("SELECT id FROM twins").await.unwrap_err().message().contains("ambiguous")
    );
}

#[tokio::test]
async fn output_columns_may_share_a_name() {
    let mut fixture = Fixture::new().await;
    let plan = fixture.plan("SELECT k, K, k, count(*) FROM t GROUP BY k").await.unwrap();
    assert_eq!(plan.schema().fields().iter().map(|field| field.name()).join(" "), "k K k count(1)");

    fixture.define("twice", "SELECT 1 AS a, 2 AS a, 3 AS b").await;
    let scope = fixture.scope("twice", "s");
    assert_eq!(fixture.run(&scope).await.unwrap(), ["1,2,3"]);
    assert!(
        fixture
            .planner()
            .expr(&expr("s.a"), scope.schema())
            .await
            .unwrap_err()
            .message()
            .contains("ambiguous")
    );
}

#[tokio::test]
async fn columns_of_files_take_the_types_that_spark_gives_them() {
    let mut fixture = Fixture::new().await;
    let columns: [(_, ArrayRef); 6] = [
        ("a", Arc::new(UInt32Array::from(vec![u32::MAX]))),
        ("b", Arc::new(UInt64Array::from(vec![u64::MAX]))),
        ("c", Arc::new(DictionaryArray::<Int8Type>::from_iter(["x"]))),
        ("d", Arc::new(TimestampMillisecondArray::from(vec![1500]).with_timezone("+05:00"))),
        ("e", Arc::new(LargeListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]))),
        ("f", Arc::new(TimestampNanosecondArray::from(vec![-1]))),
    ];
    fixture.add("file", batch(columns), 0);
    assert_eq!(
        fixture.rows("SELECT a + 1, b + 1, c || c, string(d), e[0], string(f), year(f), f < DATE'1970-01-01' FROM file").await,
        ["4294967296,18446744073709551616,xx,1970-01-01 00:00:01.5,1,1969-12-31 23:59:59.999999999,1969,true"]
    );
}

#[tokio::test]
async fn two_scopes_join_on_a_condition_with_a_subquery() {
    let fixture = Fixture::new().await;
    let (target, source) = (fixture.scope("t", "db.t"), fixture.scope("t", "S"));
    let schema = target.schema().join(source.schema()).unwrap();
    let planner = fixture.planner();
    let on = expr("db.t.K = s.k AND EXISTS (SELECT 1 FROM t WHERE t.big > s.big)");
    let on = planner.condition(&on, &schema).await.unwrap();
    let value = planner
        .expr(&expr("t.name || (SELECT count(*) FROM t u WHERE u.k > s.k)"), &schema)
        .await
        .unwrap();
    let joined = LogicalPlanBuilder::new(target).join_on(source, JoinType::Left, [on]).unwrap();
    let plan = joined.project([value.alias("v")]).unwrap().build().unwrap();
    assert_eq!(fixture.run(&plan).await.unwrap(), ["NULL", "one1", "two0"]);
}
