//! IN and EXISTS over small tables, against three-valued logic worked out directly.

use itertools::Itertools;

use crate::fixture::Fixture;

type Cell = Option<i32>;
type Truth = Option<bool>;

const CELLS: [Cell; 3] = [None, Some(1), Some(2)];

fn equal(left: Cell, right: Cell) -> Truth {
    Some(left? == right?)
}

fn any(truths: impl Iterator<Item = Truth>) -> Truth {
    let truths = truths.collect_vec();
    [Some(true), None].into_iter().find(|truth| truths.contains(truth)).unwrap_or(Some(false))
}

fn not(truth: Truth) -> Truth {
    truth.map(|truth| !truth)
}

fn sql<T: ToString>(value: Option<T>) -> String {
    value.map_or_else(|| "NULL".to_owned(), |value| value.to_string())
}

fn table(rows: &[(Cell, Cell)], columns: &str) -> String {
    let rows =
        rows.iter().map(|(one, other)| format!(", ({}, {})", sql(*one), sql(*other))).join("");
    format!("SELECT * FROM VALUES (0, 0){rows} AS v({columns}) WHERE NOT ({columns}) <=> (0, 0)")
}

#[tokio::test]
async fn in_is_three_valued_wherever_it_stands() {
    type Model = fn((Cell, Cell), &[(Cell, Cell)]) -> Truth;
    let tests: [(&str, Model); 3] = [
        ("a IN (SELECT x FROM i)", |(a, _), rows| any(rows.iter().map(|row| equal(a, row.0)))),
        ("a IN (SELECT x FROM i WHERE y = b)", |(a, b), rows| {
            any(rows.iter().filter(|row| equal(b, row.1) == Some(true)).map(|row| equal(a, row.0)))
        }),
        ("(a, b) IN (SELECT x, y FROM i)", |(a, b), rows| {
            any(rows
                .iter()
                .map(|row| not(any([equal(a, row.0), equal(b, row.1)].into_iter().map(not)))))
        }),
    ];
    let pairs = CELLS.into_iter().cartesian_product(CELLS).collect_vec();
    let mut fixture = Fixture::new().await;
    fixture.define("o", &table(&pairs, "a, b")).await;
    for inner in pairs.iter().copied().powerset().take_while(|rows| rows.len() <= 2).step_by(3) {
        fixture.define("i", &table(&inner, "x, y")).await;
        for (test, model) in tests {
            let row = |pair: &(Cell, Cell)| {
                format!("{},{},{}", sql(pair.0), sql(pair.1), sql(model(*pair, &inner)))
            };
            let having = |truth| {
                pairs
                    .iter()
                    .filter(|pair| model(**pair, &inner) == Some(truth))
                    .map(row)
                    .sorted()
                    .collect_vec()
            };
            for (query, expected) in [
                (
                    format!("SELECT a, b, {test} FROM o"),
                    pairs.iter().map(row).sorted().collect_vec(),
                ),
                (format!("SELECT a, b, true FROM o WHERE {test}"), having(true)),
                (format!("SELECT a, b, false FROM o WHERE NOT {test} OR a = 9"), having(false)),
            ] {
                assert_eq!(fixture.rows(&query).await, expected, "{query} over {inner:?}");
            }
        }
    }
}
