//! A statement's text without its values, for records that outlive the rows.

use rowmark_table::{Result, quote_name};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::lexer::first_tokens;

/// Every commit keeps the text, so a long one is cut short.
const MAX_TOKENS: usize = 4000;
const MAX_BYTES: usize = 500;

/// `sql` on one line, without comments, and with `?` for each literal or list of them.
pub fn without_literals(sql: &str) -> Result<String> {
    let tokens = first_tokens(sql, MAX_TOKENS)?;
    let (mut text, mut end) = (String::new(), None);
    for TokenWithSpan { token, span } in &tokens {
        if end.replace(span.end).is_some_and(|end| end != span.start) {
            text.push(' ');
        }
        match token {
            Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => {
                text.push('?');
            }
            Token::Word(word) if word.quote_style.is_some() => text += &quote_name(&word.value),
            Token::SemiColon => {}
            other => text += &other.to_string(),
        }
        for (repeat, once) in [("?, ?", "?"), ("?,?", "?"), ("(?), (?)", "(?)"), ("(?),(?)", "(?)")]
        {
            if text.ends_with(repeat) {
                text.replace_range(text.len() - repeat.len().., once);
            }
        }
    }
    if text.len() > MAX_BYTES || tokens.len() == MAX_TOKENS {
        text.replace_range(text.floor_char_boundary(MAX_BYTES).., "...");
    }
    Ok(text.trim_end().to_owned())
}
