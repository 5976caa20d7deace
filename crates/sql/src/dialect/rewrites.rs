//! Respells the parts of a query that `sqlparser` has no hook for.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::empty_parser;

pub(super) fn apply(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut index = 0;
    while index < tokens.len() {
        if is(&tokens, index + 1, "AS") && is(&tokens, index + 2, "OF") {
            respell_time_travel(&mut tokens, index);
        } else if tokens[index].token == Token::LParen
            && is(&tokens, index + 2, "FROM")
            && ["BOTH", "LEADING", "TRAILING"].iter().any(|side| is(&tokens, index + 1, side))
        {
            // What `trim` removes unless it is told.
            tokens
                .insert(index + 2, TokenWithSpan::wrap(Token::SingleQuotedString(" ".to_owned())));
        } else if starts_bare_values(&tokens[index..]) {
            bracket_rows(&mut tokens, index + 1);
        }
        index += 1;
    }
    tokens
}

fn is(tokens: &[TokenWithSpan], index: usize, text: &str) -> bool {
    matches!(tokens.get(index).map(|token| &token.token),
        Some(Token::Word(word)) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text))
}

/// Leaves `VERSION AS OF` or `TIMESTAMP AS OF`. A version must be a number token, so the name of
/// a branch or tag becomes one, quotes and all.
fn respell_time_travel(tokens: &mut Vec<TokenWithSpan>, index: usize) {
    if is(tokens, index, "VERSION") || is(tokens, index, "SYSTEM_VERSION") {
        tokens[index].token = Token::make_keyword("VERSION");
        if let Some(version) = tokens.get_mut(index + 3)
            && let Token::SingleQuotedString(name) = &version.token
        {
            version.token = Token::Number(format!("'{name}'"), false);
        }
    } else if is(tokens, index, "TIMESTAMP") || is(tokens, index, "SYSTEM_TIME") {
        tokens[index].token = Token::make_keyword("TIMESTAMP");
    } else {
        return;
    }
    if index > 0 && is(tokens, index - 1, "FOR") {
        tokens.remove(index - 1);
    }
}

/// Whether this is `VALUES 1, 2` rather than `VALUES (1), (2)` or a column named `values`.
fn starts_bare_values(tokens: &[TokenWithSpan]) -> bool {
    let token = |index: usize| tokens.get(index).map(|token| &token.token);
    if !matches!(token(0), Some(Token::Word(word)) if word.keyword == Keyword::VALUES) {
        return false;
    }
    match (token(1), token(2)) {
        (
            Some(Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_)),
            _,
        )
        | (Some(Token::Minus), Some(Token::Number(..))) => true,
        (Some(Token::Word(_)), Some(Token::LParen | Token::SingleQuotedString(_))) => {
            !["IN", "FROM", "LIKE", "AND", "OR", "ROW"].iter().any(|word| is(tokens, 1, word))
        }
        _ => ["NULL", "TRUE", "FALSE"].iter().any(|word| is(tokens, 1, word)),
    }
}

fn bracket_rows(tokens: &mut Vec<TokenWithSpan>, start: usize) {
    let rest = &tokens[start..];
    let mut parser = empty_parser().with_tokens_with_locations(rest.to_vec());
    let mut rows = Vec::new();
    let mut end = 0;
    while parser.parse_expr().is_ok() {
        end = parser.index().min(rest.len());
        rows.push(end);
        if !parser.consume_token(&Token::Comma) {
            break;
        }
    }
    let mut bracketed = Vec::new();
    let mut row_start = 0;
    for row_end in rows {
        let span = rest[row_start].span;
        bracketed.push(TokenWithSpan::new(Token::LParen, span));
        bracketed.extend_from_slice(&rest[row_start..row_end]);
        bracketed.push(TokenWithSpan::new(Token::RParen, span));
        bracketed.extend((row_end < end).then(|| rest[row_end].clone()));
        row_start = row_end + 1;
    }
    tokens.splice(start..start + end, bracketed);
}
