//! A place in the tokens of one statement, and the errors that point at it.

use rowmark_table::{Error, Place, Result, nearest_name};
use sqlparser::ast::{Expr, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Word};

use crate::dialect::{parser, syntax_error};
use crate::{Name, Parameters, place_of};

/// The keywords that are worth suggesting within a query or an expression.
const QUERY_KEYWORDS: &str = "\
    SELECT DISTINCT FROM WHERE GROUP HAVING ORDER LIMIT OFFSET JOIN INNER LEFT RIGHT FULL OUTER \
    CROSS UNION EXCEPT INTERSECT VALUES AND NOT NULL LIKE BETWEEN EXISTS CASE WHEN THEN ELSE END \
    DESC ASC OVER PARTITION VERSION TIMESTAMP";

pub(super) struct Cursor<'a> {
    pub(super) sql: &'a str,
    pub(super) parser: Parser<'a>,
    /// The keywords that were looked for in vain, each with the parser's position then.
    wanted: Vec<(usize, &'static str)>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(sql: &'a str) -> Result<Self> {
        Ok(Self::with_parameters(sql, &Parameters::None)?.0)
    }

    /// Also returns whether any of them was bound.
    pub(super) fn with_parameters(sql: &'a str, parameters: &Parameters) -> Result<(Self, bool)> {
        let (parser, has_markers) = parser(sql, parameters)?;
        Ok((Self { sql, parser, wanted: Vec::new() }, has_markers))
    }

    /// Runs a part of `sqlparser`'s grammar.
    pub(super) fn delegate<T>(
        &mut self,
        rule: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
    ) -> Result<T> {
        rule(&mut self.parser).map_err(|error| self.suggest_keyword(syntax_error(error)))
    }

    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.delegate(Parser::parse_expr)
    }

    pub(super) fn token_at(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    pub(super) fn is_word_at(&self, ahead: usize) -> bool {
        matches!(self.token_at(ahead), Token::Word(_))
    }

    pub(super) fn is_name_or_string_at(&self, ahead: usize) -> bool {
        matches!(self.token_at(ahead), Token::Word(_) | Token::SingleQuotedString(_))
    }

    pub(super) fn is_keyword_at(&self, ahead: usize, keyword: &str) -> bool {
        bare_word(self.token_at(ahead)).is_some_and(|word| word.value.eq_ignore_ascii_case(keyword))
    }

    pub(super) fn is_at_end(&self) -> bool {
        matches!(self.token_at(0), Token::EOF | Token::SemiColon)
    }

    /// Whether the keywords of `phrase` come next.
    pub(super) fn is_at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, keyword)| self.is_keyword_at(ahead, keyword))
    }

    /// Like [`is_at`](Self::is_at), and if they do not, an error here names them as expected.
    pub(super) fn sees(&mut self, phrase: &'static str) -> bool {
        let (is_there, position) = (self.is_at(phrase), self.parser.index());
        if !is_there {
            self.wanted.retain(|(at, wanted)| *at == position && *wanted != phrase);
            self.wanted.push((position, phrase));
        }
        is_there
    }

    pub(super) fn eat(&mut self, phrase: &'static str) -> bool {
        let is_there = self.sees(phrase);
        if is_there {
            phrase.split(' ').for_each(|_| self.parser.advance_token());
        }
        is_there
    }

    pub(super) fn eat_any(&mut self, phrases: &[&'static str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub(super) fn expect(&mut self, phrase: &'static str) -> Result<()> {
        phrase
            .split(' ')
            .try_for_each(|word| self.eat(word).then_some(()).ok_or_else(|| self.unexpected()))
    }

    pub(super) fn eat_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub(super) fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) {
            return Ok(());
        }
        Err(self.unexpected_instead_of(&format!("`{token}`")))
    }

    pub(super) fn expect_end(&mut self) -> Result<()> {
        if !self.is_at_end() {
            return Err(self.unexpected_instead_of("the end of the statement"));
        }
        while self.eat_token(&Token::SemiColon) {}
        if self.is_at_end() {
            return Ok(());
        }
        Err(Error::invalid("only one statement can run at a time").at(self.place()))
    }

    /// Fails if one of `phrases` comes next: valid SQL after `prefix` that we do not run.
    pub(super) fn refuse(&self, prefix: &str, phrases: &[&str]) -> Result<()> {
        let Some(phrase) = phrases.iter().find(|phrase| self.is_at(phrase)) else { return Ok(()) };
        let last = self.parser.peek_nth_token_ref(phrase.matches(' ').count());
        let message = format!("{prefix} {phrase} is not supported");
        Err(Error::unsupported(message.trim_start()).at(place_of(self.span().union(&last.span))))
    }

    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn parenthesized<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect_token(&Token::LParen)?;
        let items = self.list(item)?;
        if !self.eat_token(&Token::RParen) {
            return Err(self.unexpected_instead_of("`,` or `)`"));
        }
        Ok(items)
    }

    /// A list whose parentheses are optional.
    pub(super) fn loose_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if *self.token_at(0) == Token::LParen { self.parenthesized(item) } else { self.list(item) }
    }

    fn ident(&mut self) -> Result<Ident> {
        match self.token_at(0) {
            Token::Word(word) if !word.value.is_empty() => self.delegate(Parser::parse_identifier),
            Token::SingleQuotedString(_) => Err(self
                .unexpected_instead_of("a name")
                .with_hint("names are quoted with backticks; other quotes make a string")),
            _ => Err(self.unexpected_instead_of("a name")),
        }
    }

    /// A name of one part.
    pub(super) fn word(&mut self) -> Result<String> {
        Ok(self.ident()?.value)
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        let mut idents = vec![self.ident()?];
        while self.eat_token(&Token::Period) {
            idents.push(self.ident()?);
        }
        Ok(Name::from_idents(&idents))
    }

    /// A name, or a string that stands for the last part of one, after `qualifier`.
    pub(super) fn name_or_string(&mut self, qualifier: &[&str]) -> Result<Name> {
        let place = self.place();
        let Some(last) = self.optional_string() else { return self.name() };
        let parts = qualifier.iter().map(ToString::to_string).chain([last]).collect();
        Ok(Name { parts, place })
    }

    /// A `bigint` that `accept` takes. The error for any other says that `expected` was.
    pub(super) fn whole_number<T>(
        &mut self,
        expected: &str,
        accept: impl FnOnce(i64) -> Option<T>,
    ) -> Result<T> {
        let sign = if *self.token_at(0) == Token::Minus { "-" } else { "" };
        let number = match self.token_at(sign.len()) {
            Token::Number(digits, _) => {
                format!("{sign}{}", digits.trim_end_matches('L')).parse().ok()
            }
            _ => None,
        };
        let number = number.and_then(accept).ok_or_else(|| self.unexpected_instead_of(expected))?;
        (0..=sign.len()).for_each(|_| self.parser.advance_token());
        Ok(number)
    }

    pub(super) fn optional_string(&mut self) -> Option<String> {
        let Token::SingleQuotedString(text) = self.token_at(0) else {
            return None;
        };
        let text = text.clone();
        self.parser.advance_token();
        Some(text)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        self.optional_string().ok_or_else(|| self.unexpected_instead_of("a string in quotes"))
    }

    /// The span of the next token.
    pub(super) fn span(&self) -> Span {
        self.parser.peek_token_ref().span
    }

    /// The place of the next token or, at the end, just after the last one.
    pub(super) fn place(&self) -> Option<Place> {
        place_of(self.span()).or_else(|| {
            let end = self.tokens().last()?.span.end;
            place_of(Span::new(end, end))
        })
    }

    /// The place of everything that was read since `start` was next.
    pub(super) fn place_since(&self, start: Span) -> Option<Place> {
        place_of(start.union(&self.parser.get_current_token().span))
    }

    /// The error for a token that is none of the keywords looked for here.
    pub(super) fn unexpected(&self) -> Error {
        let mut wanted: Vec<_> = self.wanted_here().collect();
        let last = wanted.pop().unwrap_or("something else");
        if wanted.is_empty() {
            return self.unexpected_instead_of(last);
        }
        self.unexpected_instead_of(&format!("{} or {last}", wanted.join(", ")))
    }

    pub(super) fn unexpected_instead_of(&self, expected: &str) -> Error {
        let found = match self.token_at(0) {
            Token::EOF | Token::SemiColon => "the end of the statement".into(),
            Token::Word(word) => format!("`{}`", word.value),
            token => format!("`{token}`"),
        };
        let error = Error::invalid(format!("expected {expected}, found {found}"));
        self.suggest_keyword(error.at(self.place()))
    }

    /// Looks for a misspelt keyword at the error or just before it, where it passed for an alias.
    fn suggest_keyword(&self, error: Error) -> Error {
        let error = error.at(self.place());
        let Some(place) = error.place().filter(|_| error.hint().is_none()) else { return error };
        let start = |token: &TokenWithSpan| (token.span.start.line, token.span.start.column);
        let place = (place.line as u64, place.column as u64);
        let so_far: Vec<_> = self.tokens().take_while(|token| start(token) <= place).collect();

        let expected = self.wanted_here().flat_map(|phrase| phrase.split(' '));
        let keywords: Vec<_> = expected.chain(QUERY_KEYWORDS.split(' ')).collect();
        let near = so_far.iter().rev().take(2).find_map(|token| {
            let word = bare_word(&token.token).filter(|word| word.value.len() > 2)?;
            let near = nearest_keyword(&word.value, &keywords)?;
            // A keyword before the error was most likely meant.
            let is_suspect = word.keyword == Keyword::NoKeyword || start(token) == place;
            (is_suspect && !near.eq_ignore_ascii_case(&word.value)).then_some((near, word))
        });
        match near {
            Some((near, word)) => error.with_hint(format!("did you mean {near} for `{word}`?")),
            None => error,
        }
    }

    fn wanted_here(&self) -> impl Iterator<Item = &'static str> {
        self.wanted.iter().filter(|(at, _)| *at == self.parser.index()).map(|(_, phrase)| *phrase)
    }

    fn tokens(&self) -> impl Iterator<Item = &TokenWithSpan> {
        (0..).map(|at| self.parser.token_at(at)).take_while(|token| token.token != Token::EOF)
    }
}

/// A keyword that lacks only its last letter wins a tie: `WHER` is as near to `WHEN` as to `WHERE`.
fn nearest_keyword<'a>(word: &str, keywords: &[&'a str]) -> Option<&'a str> {
    let cut_short =
        keywords.iter().find(|keyword| keyword[..keyword.len() - 1].eq_ignore_ascii_case(word));
    cut_short.copied().or_else(|| nearest_name(word, keywords.iter().copied()))
}

pub(super) fn bare_word(token: &Token) -> Option<&Word> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(word),
        _ => None,
    }
}
