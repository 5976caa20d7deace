//! The statement parser and the splitter of scripts.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod definitions;
mod errors;
mod expressions;
mod hostile;
mod maintenance;
mod scripts;
mod session;
mod writes;

use rowmark_sql::{Statement, parse};

#[track_caller]
fn parsed(sql: &str) -> Statement {
    parse(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

fn path(dotted: &str) -> Vec<String> {
    dotted.split('.').map(String::from).collect()
}
