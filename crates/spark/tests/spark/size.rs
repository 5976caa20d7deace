//! Long statements, such as programs write.

use itertools::Itertools;

use crate::fixture::Fixture;

fn chain(count: usize, separator: &str, term: impl Fn(usize) -> String) -> String {
    (2..count + 2).map(term).join(separator)
}

#[tokio::test]
async fn long_conditions_work() {
    let fixture = Fixture::new().await;
    for (condition, kept) in [
        (format!("k IN ({})", chain(5000, ",", |n| n.to_string())), "2"),
        (chain(5000, " OR ", |n| format!("k = {n}")), "2"),
        (chain(1000, " OR ", |n| format!("(k = {n} AND name = 'two')")), "2"),
        (chain(500, " OR ", |n| format!("big - k = {n} * 9")), "2"),
        (format!("length({}) = 3000 AND k > 1", chain(1000, " || ", |_| "name".to_owned())), "2"),
        (chain(3000, " AND ", |n| format!("k <> {n}")), "1"),
        (format!("CASE k {} END", chain(2000, " ", |n| format!("WHEN {n} THEN true"))), "2"),
    ] {
        assert_eq!(fixture.rows(&format!("SELECT k FROM t WHERE {condition}")).await, [kept]);
    }
}

#[tokio::test]
async fn long_tables_work() {
    let fixture = Fixture::new().await;
    let values = chain(10_000, ",", |n| format!("({n}, 'x')"));
    assert_eq!(fixture.rows(&format!("SELECT count(*) FROM VALUES {values}")).await, ["10000"]);
    let union = chain(500, " UNION ALL ", |n| format!("SELECT {n}"));
    assert_eq!(fixture.rows(&format!("SELECT count(*) FROM ({union})")).await, ["500"]);
}

#[tokio::test]
async fn the_longest_run_of_operators_works() {
    let fixture = Fixture::new().await;
    let sum = chain(100, " + ", |_| "k".to_owned());
    assert_eq!(fixture.rows(&format!("SELECT {sum} AS total FROM t WHERE k = 1")).await, ["100"]);
}

#[tokio::test]
async fn what_is_too_deep_is_refused() {
    let fixture = Fixture::new().await;
    let nested =
        |open: &str, close: &str, depth| format!("{}k{}", open.repeat(depth), close.repeat(depth));
    for value in [
        chain(100_000, " + ", |_| "k".to_owned()),
        nested("", " IS TRUE", 100_000),
        nested("", " LIKE 'a'", 100_000),
        nested("(", ")", 10_000),
        nested("NOT ", "", 10_000),
        nested("abs(", ")", 10_000),
        nested("nullif(", ", 1)", 60),
        nested("coalesce(", ", k + 1)", 60),
        format!("1 {}", " UNION SELECT 1".repeat(100_000)),
    ] {
        let error = fixture.plan(&format!("SELECT {value} FROM t")).await.unwrap_err();
        assert!(
            ["too deeply", "in a row"].iter().any(|cause| error.message().contains(cause)),
            "{value:.40}: {error}"
        );
    }
}
