//! The formats that a table can have.

use std::fmt;

use rowmark_table::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Iceberg,
    Delta,
}

impl Format {
    /// The format for a word after `USING`, in any case.
    pub fn named(word: &str) -> Option<Self> {
        [Self::Iceberg, Self::Delta].into_iter().find(|it| it.word().eq_ignore_ascii_case(word))
    }

    /// For a table of this format that `CREATE OR REPLACE` is to give the format `wanted`.
    pub(crate) fn check_stays(self, table: &str, wanted: Option<Self>) -> Result<()> {
        if wanted.is_none_or(|wanted| wanted == self) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{table} is a table USING {self}, and replacing it cannot change that"
        ))
        .with_hint("create a table of another name from it, or drop it first"))
    }

    fn word(self) -> &'static str {
        match self {
            Self::Iceberg => "iceberg",
            Self::Delta => rowmark_delta::FORMAT,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word())
    }
}
