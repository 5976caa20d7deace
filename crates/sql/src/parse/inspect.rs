//! `SHOW` and `DESCRIBE`.

use rowmark_table::{Error, Result};
use sqlparser::tokenizer::Token;

use super::Cursor;
use crate::{Describe, Listing, Name, Show, Statement};

/// In the statements that come from Delta, `'path'` is short for ``delta.`path` ``.
pub(super) const PATH: &[&str] = &["delta"];

impl Cursor<'_> {
    pub(super) fn show(&mut self) -> Result<Statement> {
        let show = if self.eat_any(&["NAMESPACES", "DATABASES", "SCHEMAS"]) {
            self.listing(Listing::Namespaces)?
        } else if self.eat("TABLES") {
            self.listing(Listing::Tables)?
        } else if self.eat("VIEWS") {
            self.listing(Listing::Views)?
        } else if self.eat("CATALOGS") {
            Show::List { what: Listing::Catalogs, within: None, pattern: self.pattern()? }
        } else if self.eat("COLUMNS") {
            let mut table = self.within()?.ok_or_else(|| self.unexpected())?;
            if let Some(namespace) = self.within()? {
                table.parts.splice(..0, namespace.parts);
            }
            Show::Columns(table)
        } else if self.eat("TBLPROPERTIES") {
            Show::Properties { table: self.name()?, key: self.shown_key()? }
        } else if self.eat("CREATE TABLE") {
            Show::CreateTable(self.name()?)
        } else if self.eat("CURRENT") && self.eat_namespace_keyword() {
            Show::CurrentNamespace
        } else {
            self.refuse(
                "SHOW",
                &[
                    "ALL FUNCTIONS",
                    "FUNCTIONS",
                    "PARTITIONS",
                    "PROCEDURES",
                    "SYSTEM FUNCTIONS",
                    "TABLE EXTENDED",
                    "USER FUNCTIONS",
                ],
            )?;
            return Err(self.unexpected());
        };
        Ok(Statement::Show(show))
    }

    fn listing(&mut self, what: Listing) -> Result<Show> {
        Ok(Show::List { what, within: self.within()?, pattern: self.pattern()? })
    }

    fn within(&mut self) -> Result<Option<Name>> {
        self.eat_any(&["IN", "FROM"]).then(|| self.name()).transpose()
    }

    fn pattern(&mut self) -> Result<Option<String>> {
        if self.eat("LIKE") { self.string().map(Some) } else { Ok(self.optional_string()) }
    }

    fn shown_key(&mut self) -> Result<Option<String>> {
        if !self.eat_token(&Token::LParen) {
            return Ok(None);
        }
        let key = self.property_key()?;
        self.expect_token(&Token::RParen)?;
        Ok(Some(key))
    }

    /// Each keyword here is also a fine name for a table, so it counts only before another word.
    pub(super) fn describe(&mut self) -> Result<Statement> {
        let starts_query =
            self.is_at("QUERY") && (self.is_word_at(1) || *self.token_at(1) == Token::LParen);
        if starts_query && self.eat("QUERY") || !self.is_at("TABLE") && self.is_at_query() {
            return Ok(Statement::Describe(Describe::Query(self.query()?)));
        }
        if self.is_name_or_string_at(1) {
            self.refuse("DESCRIBE", &["FUNCTION", "PROCEDURE"])?;
            if self.eat("DETAIL") {
                return Ok(Statement::Describe(Describe::Detail(self.name_or_string(PATH)?)));
            } else if self.eat("HISTORY") {
                return self.history().map(Statement::Describe);
            }
        }
        let is_namespace = self.is_word_at(1) && !self.eat("TABLE") && self.eat_namespace_keyword();
        let extended = self.is_word_at(1) && self.eat_any(&["EXTENDED", "FORMATTED"]);
        let name = self.name()?;
        self.refuse("DESCRIBE ...", &["AS JSON", "PARTITION"])?;
        Ok(Statement::Describe(if is_namespace {
            Describe::Namespace { name, extended }
        } else if !self.is_word_at(0) {
            Describe::Table { name, extended }
        } else if extended {
            let error = Error::unsupported("DESCRIBE EXTENDED of a column is not supported");
            return Err(error.at(self.place()));
        } else {
            Describe::Column { table: name, column: self.name()? }
        }))
    }

    fn history(&mut self) -> Result<Describe> {
        let table = self.name_or_string(PATH)?;
        let limit = self
            .eat("LIMIT")
            .then(|| self.whole_number("a number of commits", |count| count.try_into().ok()));
        Ok(Describe::History { table, limit: limit.transpose()? })
    }
}
