//! Parts of a statement that are kept as they were written.

use rowmark_table::{Error, Result};
use sqlparser::ast::Expr;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token};

use super::Cursor;
use super::cursor::bare_word;
use crate::{Sql, place_of};

impl<'a> Cursor<'a> {
    pub(super) fn text_of(&self, span: Span) -> &'a str {
        &self.sql[offset(self.sql, span.start)..offset(self.sql, span.end)]
    }

    /// An expression whose text a table stores. Spark has to be able to parse that text, or it
    /// could never write to the table again.
    pub(super) fn stored(
        &mut self,
        rule: impl FnOnce(&mut Parser<'a>) -> Result<Expr, ParserError>,
    ) -> Result<Sql> {
        let (start, first) = (self.span(), self.parser.index());
        let expr = self.delegate(rule)?;
        for token in (first..self.parser.index()).map(|at| self.parser.token_at(at)) {
            if let Some(word) = bare_word(&token.token).filter(|word| !word.value.is_ascii()) {
                return Err(Error::invalid(format!("the name {word} needs backticks here"))
                    .at(place_of(token.span))
                    .with_hint("the table stores this text, and Spark reads no such bare name"));
            }
        }
        let text = self.text_of(start.union(&self.parser.get_current_token().span)).to_owned();
        Ok(Sql { expr, text })
    }

    pub(super) fn stored_in_parentheses(&mut self) -> Result<Sql> {
        self.expect_token(&Token::LParen)?;
        let sql = self.stored(Parser::parse_expr)?;
        self.expect_token(&Token::RParen)?;
        Ok(sql)
    }
}

/// The byte at which `location` lies.
fn offset(sql: &str, location: Location) -> usize {
    let lines_before = sql.split_inclusive('\n').take((location.line as usize).saturating_sub(1));
    let line_start: usize = lines_before.map(str::len).sum();
    let before = sql[line_start..].chars().take((location.column as usize).saturating_sub(1));
    line_start + before.map(char::len_utf8).sum::<usize>()
}
