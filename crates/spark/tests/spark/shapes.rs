//! Conditions keep the shapes that pruning and joins recognise.

use datafusion::physical_plan::displayable;

use crate::fixture::{Fixture, expr};

#[tokio::test]
async fn a_column_stays_bare_beside_a_constant() {
    let fixture = Fixture::new().await;
    let scope = fixture.scope("t", "t");
    for (sql, shape) in [
        ("big = 1 + 2", "t.big = Int64(3)"),
        ("'5' < k", "t.k > Int32(5)"),
        ("k >= 2.0", "t.k >= Int32(2)"),
        ("k < 2.5", "CAST(t.k AS Decimal128(11, 1)) < Decimal128(2.5,11,1)"),
        ("price = 3", "t.price = Decimal128(3.00,5,2)"),
        (
            "day BETWEEN '2024-01-01' AND DATE'2024-01-01' + 1",
            r#"t.day >= Date32("2024-01-01") AND t.day <= Date32("2024-01-02")"#,
        ),
        ("NOT k IN (1, 2L)", "t.k NOT IN ([Int32(1), Int32(2)])"),
        ("k = 1 OR k = 2", "t.k IN ([Int32(1), Int32(2)])"),
        (
            "name LIKE 'o%' AND NOT day IS NULL",
            r#"t.name LIKE Utf8View("o%") AND t.day IS NOT NULL"#,
        ),
        ("k <=> 1", "t.k IS NOT DISTINCT FROM Int32(1)"),
        ("x > 1", "normalize_float(t.x) > Float64(1)"),
        ("k > 0 AND big % 100 = 1", "t.k > Int32(0) AND remainder(t.big, Int64(100)) = Int64(1)"),
    ] {
        let condition = fixture.planner().condition(&expr(sql), scope.schema()).await.unwrap();
        assert_eq!(condition.to_string(), shape);
    }
}

#[tokio::test]
async fn equalities_become_hash_joins() {
    let fixture = Fixture::new().await;
    for sql in [
        "SELECT 1 FROM t a JOIN t b ON a.name <> '' AND a.k + 1 = b.big AND 1 / a.k < b.x",
        "SELECT 1 FROM t a, t b WHERE a.x = b.x",
        "SELECT 1 FROM t a FULL JOIN t b ON a.k <=> b.k",
        "SELECT 1 FROM t WHERE k IN (SELECT big FROM t) OR x > 1",
        "SELECT 1 FROM t a WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.x > 0 AND t.k = a.k + 1)",
        "SELECT (SELECT count(*) FROM t WHERE t.k = a.k) FROM t a",
        "SELECT k FROM t EXCEPT SELECT big FROM t",
    ] {
        let plan =
            fixture.state.create_physical_plan(&fixture.plan(sql).await.unwrap()).await.unwrap();
        let text = displayable(plan.as_ref()).indent(false).to_string();
        assert!(text.contains("HashJoinExec") && !text.contains("NestedLoop"), "{sql}\n{text}");
    }
}
