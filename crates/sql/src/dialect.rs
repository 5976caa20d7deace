//! Spark's syntax for queries and expressions, on `sqlparser`.

mod depth;
mod expressions;
mod lexer;
mod parameters;
mod rewrites;
mod shape;

use rowmark_table::limits::{SQL_BYTES, SQL_NESTING, SQL_SET_OPERATORS};
use rowmark_table::{Error, Place, Result};
use sqlparser::ast::Expr;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

pub use parameters::{Parameter, Parameters};
pub use shape::without_literals;

/// Each is a level of the tree, which `sqlparser` does not count as nesting.
const SET_OPERATORS: [Keyword; 4] =
    [Keyword::UNION, Keyword::EXCEPT, Keyword::INTERSECT, Keyword::MINUS];

/// A parser at the start of `sql`. Its tokens include no white space and no comments, and every
/// kind of string literal is a `SingleQuotedString`. Also returns whether a parameter was bound.
pub(crate) fn parser(sql: &str, parameters: &Parameters) -> Result<(Parser<'static>, bool)> {
    if sql.len() > SQL_BYTES {
        let message = format!("a statement of more than {}MB is not supported", SQL_BYTES >> 20);
        return Err(
            Error::unsupported(message).with_hint("put its values in a file, and query that")
        );
    }
    let (tokens, has_markers) = parameters.bind(lexer::tokens(sql)?)?;
    let tokens = rewrites::apply(tokens);
    depth::check_suffixes(&tokens).map_err(syntax_error)?;
    let combines = |token: &&TokenWithSpan| matches!(&token.token, Token::Word(word) if SET_OPERATORS.contains(&word.keyword));
    if let Some(excess) = tokens.iter().filter(combines).nth(SQL_SET_OPERATORS) {
        let message =
            format!("more than {SQL_SET_OPERATORS} set operations in a row are not supported");
        return Err(Error::unsupported(message).at(crate::place_of(excess.span)));
    }
    Ok((empty_parser().with_tokens_with_locations(tokens), has_markers))
}

fn empty_parser() -> Parser<'static> {
    Parser::new(&Spark).with_recursion_limit(SQL_NESTING)
}

/// `sqlparser` gives the place of an error only as the end of its message.
pub(crate) fn syntax_error(error: ParserError) -> Error {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        return Error::invalid("the statement is nested too deeply");
    };
    let (message, start) = split_location(&text).unzip();
    let message = message.unwrap_or(&text);
    let expectation =
        message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found: "));
    let (error, length) = match expectation {
        Some((expected, "EOF")) => {
            (Error::invalid(format!("expected {expected}, found the end of the statement")), 1)
        }
        Some((expected, found)) => {
            (Error::invalid(format!("expected {expected}, found `{found}`")), found.chars().count())
        }
        None if message.ends_with("not supported") => (Error::unsupported(message), 1),
        None => (Error::invalid(message), 1),
    };
    error.at(start.map(|(line, column)| Place { line, column, length }))
}

fn split_location(text: &str) -> Option<(&str, (usize, usize))> {
    let (message, location) = text.rsplit_once(" at Line: ")?;
    let (line, column) = location.split_once(", Column: ")?;
    Some((message, (line.parse().ok()?, column.parse().ok()?)))
}

/// Carries one of our errors through `sqlparser`, for [`syntax_error`] to restore.
fn parser_error(error: &Error) -> ParserError {
    let start = error.place().map(|place| Location::new(place.line as u64, place.column as u64));
    ParserError::ParserError(format!("{}{}", error.message(), start.unwrap_or(Location::empty())))
}

#[derive(Debug)]
struct Spark;

macro_rules! supported {
    ($($feature:ident),* $(,)?) => {
        $(fn $feature(&self) -> bool {
            true
        })*
    };
}

impl Dialect for Spark {
    supported!(
        supports_cross_join_constraint,
        supports_cte_without_as,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_lambda_functions,
        supports_order_by_all,
        supports_parens_around_table_factor,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_struct_literal,
        supports_table_sample_before_alias,
        supports_table_versioning,
        supports_values_as_table_factor,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    );

    fn is_identifier_start(&self, character: char) -> bool {
        lexer::is_word_part(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        lexer::is_word_part(character)
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        matches!(keyword, Keyword::CASE | Keyword::NOT)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        expressions::prefix(parser).transpose()
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        expressions::precedence(parser).map(Ok)
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        expressions::infix(parser, left, precedence).transpose()
    }
}
