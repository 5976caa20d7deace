//! Lists of keys and values, as after `TBLPROPERTIES`.

use std::collections::BTreeMap;

use rowmark_table::{Error, Result};
use sqlparser::tokenizer::Token;

use super::Cursor;

impl Cursor<'_> {
    /// `(key = value, ...)`, where each `=` is optional.
    pub(super) fn properties(&mut self) -> Result<BTreeMap<String, String>> {
        let mut properties = BTreeMap::new();
        self.parenthesized(|cursor| {
            let (place, key) = (cursor.place(), cursor.property_key()?);
            cursor.eat_token(&Token::Eq);
            match properties.insert(key.clone(), cursor.property_value()?) {
                Some(_) => Err(Error::invalid(format!("'{key}' is given twice")).at(place)),
                None => Ok(()),
            }
        })?;
        Ok(properties)
    }

    pub(super) fn property_key(&mut self) -> Result<String> {
        if let Some(key) = self.optional_string() {
            return Ok(key);
        }
        let key = self.name()?.parts.join(".");
        if *self.token_at(0) == Token::Minus {
            return Err(self
                .unexpected_instead_of("`=`")
                .with_hint("put a key with a `-` in quotes"));
        }
        Ok(key)
    }

    fn property_value(&mut self) -> Result<String> {
        let value = match self.token_at(0) {
            Token::Number(digits, _) => digits.clone(),
            _ if self.is_at("TRUE") => "true".into(),
            _ if self.is_at("FALSE") => "false".into(),
            Token::Word(_) | Token::Minus => {
                return Err(self
                    .unexpected_instead_of("a string in quotes")
                    .with_hint("only TRUE, FALSE and a number without a sign need no quotes"));
            }
            _ => return self.string(),
        };
        self.parser.advance_token();
        Ok(value)
    }
}
