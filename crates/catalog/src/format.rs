//! The formats that a table can have.

use std::fmt;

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
