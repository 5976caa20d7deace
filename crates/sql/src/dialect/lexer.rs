//! Spark's tokens. `sqlparser`'s own tokenizer knows neither its escapes nor its number suffixes.

use rowmark_table::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use crate::place_of;

/// Ordinary names in Spark, to which `sqlparser` would give another dialect's meaning.
const FOREIGN_KEYWORDS: [Keyword; 14] = [
    Keyword::AT,
    Keyword::BEFORE,
    Keyword::CHANGES,
    Keyword::CONNECT,
    Keyword::LAMBDA,
    Keyword::MATCH,
    Keyword::MEMBER,
    Keyword::OPERATOR,
    Keyword::OUTPUT,
    Keyword::OVERLAPS,
    Keyword::SAMPLE,
    Keyword::SETTINGS,
    Keyword::TOP,
    Keyword::XOR,
];

/// Longest first. `>>` is two tokens, because it also closes two types.
const SYMBOLS: [(&str, Token); 33] = [
    ("<=>", Token::Spaceship),
    ("<=", Token::LtEq),
    ("!>", Token::LtEq),
    (">=", Token::GtEq),
    ("!<", Token::GtEq),
    ("<>", Token::Neq),
    ("!=", Token::Neq),
    ("==", Token::DoubleEq),
    ("=>", Token::RArrow),
    ("->", Token::Arrow),
    ("<<", Token::ShiftLeft),
    ("||", Token::StringConcat),
    ("::", Token::DoubleColon),
    (",", Token::Comma),
    ("(", Token::LParen),
    (")", Token::RParen),
    (".", Token::Period),
    ("=", Token::Eq),
    ("<", Token::Lt),
    (">", Token::Gt),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("*", Token::Mul),
    ("/", Token::Div),
    ("%", Token::Mod),
    ("[", Token::LBracket),
    ("]", Token::RBracket),
    (";", Token::SemiColon),
    (":", Token::Colon),
    ("!", Token::ExclamationMark),
    ("~", Token::Tilde),
    ("&", Token::Ampersand),
    ("|", Token::Pipe),
];

pub(super) fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub(super) fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>> {
    first_tokens(sql, usize::MAX)
}

pub(super) fn first_tokens(sql: &str, most: usize) -> Result<Vec<TokenWithSpan>> {
    let mut lexer = Lexer { rest: sql, location: Location::new(1, 1) };
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    while tokens.len() < most {
        lexer.skip_blanks()?;
        let Some(first) = lexer.rest.chars().next() else { break };
        let start = lexer.location;
        let token = lexer.token(first, tokens.last()).map_err(|error| error.at(point(start)))?;
        tokens.push(TokenWithSpan::new(token, Span::new(start, lexer.location)));
    }
    Ok(tokens)
}

fn point(location: Location) -> Option<rowmark_table::Place> {
    place_of(Span::new(location, location))
}

struct Lexer<'a> {
    rest: &'a str,
    location: Location,
}

impl<'a> Lexer<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        for character in taken.chars() {
            self.location = match character {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|character| !wanted(character)).unwrap_or(self.rest.len()))
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.take(character.len_utf8());
        Some(character)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.take(text.len()).is_empty()
    }

    /// Hints are comments to us.
    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take_while(|character| character.is_whitespace() || character == '\u{feff}');
            let start = self.location;
            if self.eat("--") {
                self.take_while(|character| !matches!(character, '\n' | '\r'));
            } else if self.eat("/*") {
                self.skip_comment().ok_or_else(|| {
                    Error::invalid("this comment is never closed").at(point(start))
                })?;
            } else {
                return Ok(());
            }
        }
    }

    fn skip_comment(&mut self) -> Option<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            if self.eat("*/") {
                depth -= 1;
            } else if self.eat("/*") {
                depth += 1;
            } else {
                self.next()?;
            }
        }
        Some(())
    }

    fn token(&mut self, first: char, previous: Option<&TokenWithSpan>) -> Result<Token> {
        let follows_period = previous.is_some_and(|token| token.token == Token::Period);
        let continues_name = follows_period
            || previous.is_some_and(|token| {
                token.span.end == self.location
                    && matches!(&token.token, Token::Word(word) if word.keyword != Keyword::SELECT)
            });
        if !continues_name && let Some(length) = number_length(self.rest) {
            return Ok(Token::Number(self.take(length).to_ascii_uppercase(), false));
        }
        match first {
            '\'' | '"' => self.quoted(true).map(Token::SingleQuotedString),
            '`' => self.quoted(false).map(|name| Token::make_word(&name, Some('`'))),
            _ if is_word_part(first) => self.word(follows_period),
            _ => Ok(self.symbol(first)),
        }
    }

    fn symbol(&mut self, first: char) -> Token {
        SYMBOLS
            .iter()
            .find(|(text, _)| self.eat(text))
            .map(|(_, token)| token.clone())
            .unwrap_or_else(|| {
                self.next();
                if first == '^' { Token::Caret } else { Token::Char(first) }
            })
    }

    fn word(&mut self, is_field: bool) -> Result<Token> {
        let text = self.take_while(is_word_part);
        let quote = self.rest.chars().next().filter(|next| matches!(next, '\'' | '"'));
        Ok(match (text, quote) {
            ("r" | "R", Some(quote)) => {
                self.next();
                let raw = self.take_while(|character| character != quote);
                self.next().ok_or_else(|| unclosed(quote))?;
                Token::SingleQuotedString(raw.to_owned())
            }
            ("x" | "X", Some(_)) => Token::HexStringLiteral(self.quoted(false)?),
            _ => match Token::make_word(text, None) {
                Token::Word(word) if is_field || FOREIGN_KEYWORDS.contains(&word.keyword) => {
                    Token::Word(Word { keyword: Keyword::NoKeyword, ..word })
                }
                token => token,
            },
        })
    }

    /// The text between two quotes, in which a doubled quote stands for one.
    fn quoted(&mut self, has_escapes: bool) -> Result<String> {
        let quote = self.next().unwrap_or_default();
        let mut text = String::new();
        loop {
            match self.next().ok_or_else(|| unclosed(quote))? {
                '\\' if has_escapes => self.escape(&mut text),
                character if character != quote => text.push(character),
                _ if self.rest.starts_with(quote) => text.extend(self.next()),
                _ => return Ok(text),
            }
        }
    }

    fn escape(&mut self, text: &mut String) {
        if let Some(character) = self.numeric_escape() {
            return text.push(character);
        }
        match self.next() {
            Some('0') => text.push('\0'),
            Some('b') => text.push('\u{8}'),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some('Z') => text.push('\u{1a}'),
            // These stay escaped, for LIKE.
            Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
            other => text.extend(other),
        }
    }

    fn numeric_escape(&mut self) -> Option<char> {
        let number = |start: usize, length: usize, radix: u32| {
            let digits = self.rest.get(start..start + length)?;
            digits
                .chars()
                .try_fold(0, |number, digit| Some(number * radix + digit.to_digit(radix)?))
        };
        let (code, length) = match self.rest.chars().next()? {
            'U' => (number(1, 8, 16)?, 9),
            'u' => match (number(1, 4, 16)?, self.rest.get(5..7), number(7, 4, 16)) {
                (high @ 0xD800..0xDC00, Some("\\u"), Some(low @ 0xDC00..0xE000)) => {
                    (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 11)
                }
                (code, ..) => (code, 5),
            },
            '0' | '1' => (number(0, 3, 8)?, 3),
            _ => return None,
        };
        self.take(length);
        Some(char::from_u32(code).unwrap_or('?'))
    }
}

fn unclosed(quote: char) -> Error {
    Error::invalid(format!("this {quote} is never closed"))
}

/// The length of the number, with its suffix, that `text` starts with. `1st` is a name.
fn number_length(text: &str) -> Option<usize> {
    let skip_digits = |text| str::trim_start_matches(text, |digit: char| digit.is_ascii_digit());
    let after_whole = skip_digits(text);
    let mut rest = after_whole.strip_prefix('.').map_or(after_whole, skip_digits);
    if matches!(&text[..text.len() - rest.len()], "" | ".") {
        return None;
    }
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if skip_digits(digits).len() < digits.len() {
            rest = skip_digits(digits);
        }
    }
    let suffix = rest.split(|character| !is_word_part(character)).next().unwrap_or_default();
    let is_suffix =
        ["", "L", "S", "Y", "D", "F", "BD"].iter().any(|known| known.eq_ignore_ascii_case(suffix));
    is_suffix.then_some(text.len() - rest.len() + suffix.len())
}
