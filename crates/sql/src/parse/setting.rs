//! `SET` and `RESET`. Keys and values need no quotes, whatever characters they hold.

use rowmark_table::Result;
use sqlparser::tokenizer::{Span, Token};

use super::Cursor;
use crate::{Name, Show, Statement, place_of};

impl Cursor<'_> {
    pub(super) fn set(&mut self) -> Result<Statement> {
        if self.is_at_end() {
            return Ok(Statement::Show(Show::Settings(None)));
        }
        if self.is_word_at(1) {
            self.refuse("SET", &["ROLE", "VAR", "VARIABLE"])?;
        }
        if let Some(catalog) = self.catalog()? {
            return Ok(Statement::UseCatalog(catalog));
        }
        if self.eat("TIME ZONE") {
            self.refuse("SET TIME ZONE", &["INTERVAL", "LOCAL"])?;
            let key =
                Name { parts: vec!["spark.sql.session.timeZone".into()], place: self.place() };
            return Ok(Statement::Set { key, value: self.string()? });
        }

        let key = self.setting_key()?;
        if self.is_at_end() {
            return Ok(Statement::Show(Show::Settings(Some(key))));
        }
        self.expect_token(&Token::Eq)?;
        let (value, _) = self.raw_text("a value", Self::is_at_end)?;
        Ok(Statement::Set { key, value })
    }

    pub(super) fn reset(&mut self) -> Result<Statement> {
        Ok(Statement::Reset((!self.is_at_end()).then(|| self.setting_key()).transpose()?))
    }

    fn setting_key(&mut self) -> Result<Name> {
        let start = self.span().start;
        let (key, span) = self.raw_text("the name of a setting", |cursor| {
            let next = cursor.span().start;
            let follows_space = next != start && next != cursor.parser.get_current_token().span.end;
            follows_space || cursor.is_at_end() || *cursor.token_at(0) == Token::Eq
        })?;
        Ok(Name { parts: vec![key], place: place_of(span) })
    }

    /// The text as it was written until `is_done`; of one quoted token, what is within the quotes.
    fn raw_text(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) -> Result<(String, Span)> {
        if is_done(self) {
            return Err(self.unexpected_instead_of(what));
        }
        let first = self.parser.next_token();
        let mut span = first.span;
        while !is_done(self) {
            span = span.union(&self.parser.next_token().span);
        }
        let text = match first.token {
            Token::SingleQuotedString(text) if span == first.span => text,
            Token::Word(word) if span == first.span => word.value,
            _ => self.text_of(span).into(),
        };
        Ok((text, span))
    }
}
