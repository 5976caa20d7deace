//! Cuts a script into statements as its text arrives.

use rowmark_table::limits::SQL_BYTES;

/// One statement of a script, from its first token up to its `;`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub text: String,
    /// Where `text` starts in the script, in characters from 1.
    pub line: usize,
    pub column: usize,
}

/// Finds each `;` that is outside strings, quoted names and comments. It looks at every character
/// once, however the text is divided among the calls to [`push`](Self::push).
#[derive(Debug, Default)]
pub struct Splitter {
    within: Within,
    /// The last two characters, latest first, unless they opened or closed something.
    recent: [Option<char>; 2],
    piece: Option<Piece>,
    /// Whether `piece` is only the comment that is still open.
    is_leading_comment: bool,
    lines_seen: usize,
    columns_seen: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Within {
    #[default]
    Code,
    /// A doubled quote needs no care: it closes the text and opens it again.
    Quotes {
        quote: char,
        has_escapes: bool,
    },
    LineComment,
    BlockComment {
        depth: usize,
    },
}

impl Splitter {
    /// Takes more of the script, and returns the statements that it completes.
    pub fn push(&mut self, text: &str) -> Vec<Piece> {
        text.chars().filter_map(|next| self.take(next)).collect()
    }

    /// Whether the text so far stops short of the end of a statement or a block comment.
    pub fn is_unfinished(&self) -> bool {
        self.piece.is_some() && !(self.is_leading_comment && self.within == Within::LineComment)
    }

    /// The line that the text so far ends on.
    pub fn line(&self) -> usize {
        self.lines_seen + 1
    }

    /// The last statement, if it had no `;`. An unclosed comment is one, so that it gets its error.
    pub fn finish(self) -> Option<Piece> {
        if self.is_unfinished() { self.piece } else { None }
    }

    fn take(&mut self, next: char) -> Option<Piece> {
        let complete = if self.within == Within::Code && next == ';' {
            self.recent = [None; 2];
            self.piece.take()
        } else {
            self.keep(next);
            None
        };
        if next == '\n' {
            (self.lines_seen, self.columns_seen) = (self.lines_seen + 1, 0);
        } else {
            self.columns_seen += 1;
        }
        complete
    }

    fn keep(&mut self, next: char) {
        if self.piece.is_none() && next.is_whitespace() {
            return;
        }
        let (line, column) = (self.line(), self.columns_seen + 1);
        let piece = self.piece.get_or_insert(Piece { text: String::new(), line, column });
        // The parser refuses a statement that is too long, and need not see the rest.
        if piece.text.len() <= SQL_BYTES {
            piece.text.push(next);
        }

        let within = self.within.after(self.recent, next);
        let is_escaped = matches!(within, Within::Quotes { .. }) && self.recent[0] == Some('\\');
        let is_spent = within != self.within || is_escaped;
        self.recent = if is_spent { [None; 2] } else { [Some(next), self.recent[0]] };
        self.within = within;

        self.is_leading_comment |= piece.text == "--" || piece.text == "/*";
        if self.is_leading_comment && within == Within::Code {
            (self.piece, self.is_leading_comment) = (None, false);
        }
    }
}

impl Within {
    fn after(self, [last, before_last]: [Option<char>; 2], next: char) -> Self {
        match (self, last, next) {
            (Self::Code, _, '`') => Self::Quotes { quote: next, has_escapes: false },
            (Self::Code, _, '\'' | '"') => {
                let is_raw = matches!(last, Some('r' | 'R'))
                    && !before_last.is_some_and(|c| c.is_alphanumeric() || c == '_');
                Self::Quotes { quote: next, has_escapes: !is_raw }
            }
            (Self::Code, Some('-'), '-') => Self::LineComment,
            (Self::Code, Some('/'), '*') => Self::BlockComment { depth: 1 },
            (Self::Quotes { has_escapes: true, .. }, Some('\\'), _) => self,
            (Self::Quotes { quote, .. }, ..) if next == quote => Self::Code,
            (Self::LineComment, _, '\n' | '\r') => Self::Code,
            (Self::BlockComment { depth }, Some('/'), '*') => {
                Self::BlockComment { depth: depth + 1 }
            }
            (Self::BlockComment { depth: 1 }, Some('*'), '/') => Self::Code,
            (Self::BlockComment { depth }, Some('*'), '/') => {
                Self::BlockComment { depth: depth - 1 }
            }
            _ => self,
        }
    }
}
