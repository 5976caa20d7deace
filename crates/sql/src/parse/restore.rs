//! `RESTORE`.

use rowmark_table::{AsOf, Result};
use sqlparser::tokenizer::Token;

use super::Cursor;
use crate::{Define, RestorePoint};

impl Cursor<'_> {
    pub(super) fn restore(&mut self) -> Result<Define> {
        if self.is_word_at(1) {
            self.eat("TABLE");
        }
        let name = self.name()?;
        self.eat("TO");
        let to = if self.eat("VERSION AS OF") {
            RestorePoint::Version(self.version()?)
        } else if self.eat("TIMESTAMP AS OF") {
            RestorePoint::Time(Box::new(self.expr()?))
        } else {
            return Err(self.unexpected());
        };
        Ok(Define::RestoreTable { name, to })
    }

    /// A string after `VERSION AS OF` has become a number token, quotes and all.
    fn version(&mut self) -> Result<AsOf> {
        let quoted = match self.token_at(0) {
            Token::Number(text, _) => text.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')),
            _ => None,
        };
        let Some(text) = quoted else {
            return self.whole_number("a version", Some).map(AsOf::Version);
        };
        let version = text.parse().map_or_else(|_| AsOf::Reference(text.to_owned()), AsOf::Version);
        self.parser.advance_token();
        Ok(version)
    }
}
