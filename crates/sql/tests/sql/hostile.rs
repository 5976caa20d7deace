//! Statements that nobody would write.

#[path = "../../../../fuzz/checks/mutations.rs"]
mod mutations;
#[path = "../../../../fuzz/checks/statement.rs"]
mod statement;

use rowmark_sql::{Splitter, parse};
use rowmark_table::limits::SQL_BYTES;

#[test]
fn no_text_makes_the_parser_panic() {
    let seeds = include_str!("../../../../fuzz/statements.sql").lines();
    mutations::try_mutants(seeds.map(Vec::from).collect(), statement::check);
}

#[test]
fn a_script_keeps_no_more_of_a_long_statement_than_it_takes_to_refuse_it() {
    let mut splitter = Splitter::default();
    let pieces =
        splitter.push(&format!("SELECT '{};'; SELECT 1;", "😀".repeat(SQL_BYTES / 4 + 99)));
    assert!(pieces[0].text.len() <= SQL_BYTES + 4);
    let error = parse(&pieces[0].text).unwrap_err();
    assert_eq!(error.message(), "a statement of more than 16MB is not supported");
    assert_eq!((pieces.len(), pieces[1].text.as_str()), (2, "SELECT 1"));
}
