//! Why a command or a script stopped early.

use std::io;

use rowmark_sql::Piece;

pub enum Failure {
    Statement {
        error: rowmark::Error,
        statement: Box<Piece>,
        script: Option<String>,
    },
    /// Of a statement that the user did not write.
    Command(rowmark::Error),
    Interrupted,
    /// The reader of the results has gone, with statements still to run.
    OutputClosed,
    Other(String),
}

impl Failure {
    pub fn io(doing: &str, error: &io::Error) -> Self {
        Self::Other(format!("{doing}: {error}"))
    }
}
