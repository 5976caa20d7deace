//! What errors say, and where they point.

use std::sync::Arc;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionConfig;
use rowmark_spark::{Semantics, from_datafusion, session_state, to_datafusion};
use rowmark_table::{Error, ErrorKind};

use crate::fixture::Fixture;

#[tokio::test]
async fn an_error_points_at_its_cause_and_suggests_the_near_name() {
    let fixture = Fixture::new().await;
    for (sql, cause, hint) in [
        ("SELECT k + prise FROM t", "prise", Some("did you mean `price`?")),
        ("SELECT u.nmae FROM t u", "u.nmae", Some("did you mean `u.name`?")),
        ("SELECT uper(name) FROM t", "uper", Some("did you mean `upper`?")),
        ("SELECT CAST(k AS strng) FROM t", "strng", None),
        ("SELECT k FROM t a, t b", "k", Some("write `a.k` or `b.k`")),
        ("SELECT 1 FROM t WHERE k > 0 AND day = 1", "day = 1", None),
        ("SELECT 1 FROM db.nope", "db.nope", None),
        ("SELECT 'open", "'", None),
    ] {
        let error = fixture.plan(sql).await.unwrap_err();
        let place = error.place().unwrap_or_else(|| panic!("{sql}: {error}"));
        assert!(sql[place.column - 1..].starts_with(cause), "{sql}: {place:?}");
        assert!(hint.is_none() || error.hint() == hint, "{sql}: {error}");
    }
}

#[tokio::test]
async fn an_error_in_a_row_names_the_value() {
    let fixture = Fixture::new().await;
    for (value, message) in [
        ("k + 2147483646", "overflow: 2 + 2147483646 does not fit in int"),
        ("big % (k - 1)", "division by zero"),
        ("CAST(name AS DATE)", "cannot cast the string 'one' to date"),
        (
            "CAST(price AS DECIMAL(3,1))",
            "overflow: the decimal(5,2) 100.50 does not fit in decimal(3,1)",
        ),
        ("(SELECT k FROM t)", "a subquery that is used as a value gave more than one row"),
    ] {
        let error = fixture.try_rows(&format!("SELECT {value} FROM t")).await.unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::InvalidInput, message));
    }
}

#[tokio::test]
async fn what_spark_has_and_we_lack_is_refused_as_unsupported() {
    let fixture = Fixture::new().await;
    for sql in [
        "SELECT * FROM t TABLESAMPLE (10 PERCENT)",
        "SELECT * FROM t, LATERAL (SELECT k)",
        "SELECT * FROM t PIVOT (sum(k) FOR name IN ('one'))",
        "WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r",
        "SELECT name COLLATE UTF8_LCASE FROM t",
        "SELECT CAST(k AS VARIANT) FROM t",
        "SELECT rand(1)",
        "SELECT name RLIKE 'o*+' FROM t",
    ] {
        assert_eq!(
            fixture.try_rows(sql).await.unwrap_err().kind(),
            ErrorKind::Unsupported,
            "{sql}"
        );
    }
}

#[test]
fn our_errors_come_back_out_of_datafusion_as_they_went_in() {
    let ours = || Error::corrupt("a.parquet", "it is cut short");
    let in_arrow =
        DataFusionError::from(ArrowError::ExternalError(Box::new(to_datafusion(ours()))));
    let shared = DataFusionError::Shared(Arc::new(to_datafusion(ours()).context("joining")));
    for wrapped in [in_arrow, DataFusionError::Collection(vec![shared])] {
        let error = from_datafusion(wrapped);
        assert_eq!((error.kind(), error.message()), (ErrorKind::Corrupt, ours().message()));
    }
}

#[test]
fn an_unknown_time_zone_is_refused() {
    let semantics = Semantics { time_zone: "Mars/Olympus".into(), ..Semantics::default() };
    assert!(
        session_state(&semantics, SessionConfig::new())
            .unwrap_err()
            .message()
            .contains("Mars/Olympus")
    );
}
