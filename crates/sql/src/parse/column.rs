//! The definition of one column.

use rowmark_table::{Error, Field, Formula, Identity, Place, Result, Type};
use sqlparser::tokenizer::Token;

use super::Cursor;
use crate::types::parse_type;
use crate::{Column, Sql};

/// A default ends before any predicate, or `DEFAULT 1 NOT NULL` would be a test of 1.
const ABOVE_PREDICATES: u8 = 19;

impl Cursor<'_> {
    pub(super) fn table_column(&mut self) -> Result<Column> {
        // `check` and `unique` can also be the names of columns.
        if self.is_keyword_at(1, "KEY")
            || *self.token_at(1) == Token::LParen
            || self.is_at("CONSTRAINT")
        {
            self.refuse_constraint()?;
        }
        let place = self.place();
        let name = self.word()?;
        self.column(name, place)
    }

    /// What follows the name of a column.
    pub(super) fn column(&mut self, name: String, place: Option<Place>) -> Result<Column> {
        let mut column =
            Column { field: Field::new(0, name, self.data_type()?), default: None, place };
        loop {
            if self.eat("NOT NULL") {
                column.field.required = true;
            } else if column.field.comment.is_none() && self.eat("COMMENT") {
                column.field.comment = Some(self.string()?);
            } else if column.default.is_none() && self.eat("DEFAULT") {
                column.default = Some(self.default_value()?);
            } else if column.field.formula.is_none() && self.eat("GENERATED") {
                column.field.formula = Some(self.generation(&column.field)?);
            } else {
                break;
            }
        }
        self.refuse_constraint()?;
        self.refuse("", &["COLLATE"])?;
        if column.default.is_some() && column.field.formula.is_some() {
            let message = format!("`{}` is generated, and so has no default", column.field.name);
            return Err(Error::invalid(message).at(place));
        }
        Ok(column)
    }

    fn refuse_constraint(&self) -> Result<()> {
        self.refuse("", &["FOREIGN KEY", "PRIMARY KEY", "REFERENCES", "UNIQUE"])?;
        self.refuse("in a list of columns,", &["CHECK", "CONSTRAINT"])
            .map_err(|error| error.with_hint("use ALTER TABLE ... ADD CONSTRAINT name CHECK (...)"))
    }

    pub(super) fn default_value(&mut self) -> Result<Sql> {
        self.stored(|parser| parser.parse_subexpr(ABOVE_PREDICATES))
    }

    /// What follows `GENERATED`.
    fn generation(&mut self, field: &Field) -> Result<Formula> {
        let allows_explicit = !self.eat("ALWAYS");
        self.expect(if allows_explicit { "BY DEFAULT AS" } else { "AS" })?;
        if !allows_explicit && *self.token_at(0) == Token::LParen {
            return Ok(Formula::Generated(self.stored_in_parentheses()?.text));
        }
        let place = self.place();
        self.expect("IDENTITY")?;
        if field.data_type != Type::Long {
            let message = format!("the identity column `{}` has to be a BIGINT", field.name);
            return Err(Error::invalid(message).at(place));
        }
        let (start, step) = self.start_and_step()?;
        Ok(Formula::Identity(Identity { start, step, allows_explicit, last: None }))
    }

    /// `[([START WITH n] [INCREMENT BY n])]`, in either order.
    fn start_and_step(&mut self) -> Result<(i64, i64)> {
        let (mut start, mut step) = (None, None);
        if self.eat_token(&Token::LParen) {
            while !self.eat_token(&Token::RParen) {
                if start.is_none() && self.eat("START WITH") {
                    start = Some(self.whole_number("a whole number", Some)?);
                } else if step.is_none() && self.eat("INCREMENT BY") {
                    let moves = |step| (step != 0).then_some(step);
                    step = Some(self.whole_number("a whole number other than 0", moves)?);
                } else {
                    return Err(self.unexpected_instead_of("START WITH, INCREMENT BY or `)`"));
                }
            }
        }
        Ok((start.unwrap_or(1), step.unwrap_or(1)))
    }

    pub(super) fn data_type(&mut self) -> Result<Type> {
        let place = self.place();
        parse_type(&mut self.parser).map_err(|error| error.at(place))
    }
}
