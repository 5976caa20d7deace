//! Values for `?` and `:name`. They become tokens, and are never read as SQL.

use std::collections::BTreeMap;

use rowmark_table::limits::SQL_BYTES;
use rowmark_table::{Error, Result};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::place_of;

/// The values for a statement's markers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Parameters {
    /// The statement has no markers.
    #[default]
    None,
    /// One for each `?`, in their order.
    Positional(Vec<Parameter>),
    /// One for each `:name`.
    Named(BTreeMap<String, Parameter>),
}

/// A value that stands where a literal could.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Parameter {
    /// `NULL`.
    Null,
    /// `BOOLEAN`.
    Boolean(bool),
    /// `INT` if it fits, and otherwise `BIGINT`.
    Integer(i64),
    /// `DOUBLE`.
    Float(f64),
    /// `DECIMAL`, as in `-12.50`.
    Decimal(String),
    /// `STRING`.
    String(String),
    /// `BINARY`.
    Binary(Vec<u8>),
    /// `DATE`, as in `2026-01-31`.
    Date(String),
    /// `TIME`, as in `18:00:00`.
    Time(String),
    /// `TIMESTAMP`, as in `2026-01-31T18:00:00+01:00`.
    Timestamp(String),
    /// `TIMESTAMP_NTZ`, as in `2026-01-31T18:00:00`.
    TimestampNtz(String),
    /// `ARRAY`.
    List(Vec<Parameter>),
    /// `MAP`.
    Map(Vec<(Parameter, Parameter)>),
}

impl Parameters {
    /// Also returns whether there was any marker.
    pub(super) fn bind(&self, tokens: Vec<TokenWithSpan>) -> Result<(Vec<TokenWithSpan>, bool)> {
        if matches!(self, Self::None) {
            return Ok((tokens, false));
        }
        let (mut bound, mut markers, mut bytes) = (Vec::<TokenWithSpan>::new(), 0, 0);
        let mut tokens = tokens.into_iter().peekable();
        while let Some(TokenWithSpan { token, span }) = tokens.next() {
            let missing = |marker| {
                Error::invalid(format!("there is no value for {marker}")).at(place_of(span))
            };
            // In `STRUCT<a:INT>` the colon belongs to the name before it.
            let follows_name = bound
                .last()
                .is_some_and(|it| it.span.end == span.start && matches!(it.token, Token::Word(_)));
            let name = tokens.peek().filter(|next| {
                token == Token::Colon && !follows_name && next.span.start == span.end
            });
            let value = match (self, &token, name.map(|it| &it.token)) {
                (Self::Positional(values), Token::Char('?'), _) => {
                    values.get(markers).ok_or_else(|| missing("this `?`".into()))?
                }
                (Self::Named(values), _, Some(Token::Word(name))) => {
                    let value = values
                        .get(&name.value)
                        .ok_or_else(|| missing(format!("`:{}`", name.value)))?;
                    tokens.next();
                    value
                }
                _ => {
                    bound.push(TokenWithSpan::new(token, span));
                    continue;
                }
            };
            (markers, bytes) = (markers + 1, bytes + value.bytes());
            if bytes > SQL_BYTES {
                let most = SQL_BYTES >> 20;
                return Err(Error::invalid(format!(
                    "the values of a statement's markers are more than {most}MB"
                )));
            }
            bound.extend(value.tokens().into_iter().map(|token| TokenWithSpan::new(token, span)));
        }
        match self {
            Self::Positional(values) if values.len() > markers => Err(Error::invalid(format!(
                "there are {} values, but the statement has {markers} `?`",
                values.len()
            ))),
            _ => Ok((bound, markers > 0)),
        }
    }
}

impl Parameter {
    /// About what it would take in the statement's text.
    fn bytes(&self) -> usize {
        match self {
            Self::String(text)
            | Self::Decimal(text)
            | Self::Date(text)
            | Self::Time(text)
            | Self::Timestamp(text)
            | Self::TimestampNtz(text) => text.len() + 3,
            Self::Binary(bytes) => 2 * bytes.len() + 3,
            Self::Map(entries) => {
                entries.iter().map(|(key, it)| key.bytes() + it.bytes()).sum::<usize>() + 8
            }
            Self::List(items) => items.iter().map(Self::bytes).sum::<usize>() + 8,
            _ => 8,
        }
    }

    fn tokens(&self) -> Vec<Token> {
        let number = |text: String| match text.strip_prefix('-') {
            Some(digits) => vec![
                Token::LParen,
                Token::Minus,
                Token::Number(digits.into(), false),
                Token::RParen,
            ],
            None => vec![Token::Number(text, false)],
        };
        let call = |name, arguments: Vec<Token>| {
            [vec![Token::make_word(name, None), Token::LParen], arguments, vec![Token::RParen]]
                .concat()
        };
        let typed = |name, text: &String| {
            vec![Token::make_keyword(name), Token::SingleQuotedString(text.clone())]
        };
        match self {
            Self::Decimal(digits) => number(format!("{digits}BD")),
            Self::Binary(bytes) => vec![Token::HexStringLiteral(
                bytes.iter().map(|byte| format!("{byte:02X}")).collect(),
            )],
            Self::Date(text) => typed("DATE", text),
            Self::Time(text) => typed("TIME", text),
            Self::Timestamp(text) => typed("TIMESTAMP", text),
            Self::TimestampNtz(text) => typed("TIMESTAMP_NTZ", text),
            Self::Map(entries) => call(
                "map",
                entries
                    .iter()
                    .flat_map(|(key, it)| [key.tokens(), it.tokens()])
                    .collect::<Vec<_>>()
                    .join(&Token::Comma),
            ),
            Self::Null => vec![Token::make_keyword("NULL")],
            Self::Boolean(flag) => vec![Token::make_keyword(if *flag { "TRUE" } else { "FALSE" })],
            Self::Integer(integer) => number(integer.to_string()),
            Self::Float(float) if float.is_finite() => number(format!("{float:E}D")),
            Self::Float(float) => call("double", Self::String(float.to_string()).tokens()),
            Self::String(text) => vec![Token::SingleQuotedString(text.clone())],
            Self::List(items) => call(
                "array",
                items.iter().map(Self::tokens).collect::<Vec<_>>().join(&Token::Comma),
            ),
        }
    }
}
