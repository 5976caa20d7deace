//! Bounds on the depth of a tree that `sqlparser` builds in a loop, and so does not count as
//! nesting. Trees are cloned, dropped and evaluated by recursion.

use std::ops::ControlFlow;

use rowmark_table::limits::{SQL_EXPRESSION_DEPTH, SQL_NESTING};
use sqlparser::ast::{Expr, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Token, TokenWithSpan};

struct Depth(usize);

/// Runs of operators can lie within one another.
pub(super) fn check_operand(operand: &Expr) -> Result<(), ParserError> {
    match operand.visit(&mut Depth(0)) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(ParserError::RecursionLimitExceeded),
    }
}

/// Each `PIVOT` wraps the table before it, and each `[]` the type.
pub(super) fn check_suffixes(tokens: &[TokenWithSpan]) -> Result<(), ParserError> {
    let keyword = |token: &Token| match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    };
    let is_pivot = |pair: &&[TokenWithSpan]| {
        matches!(keyword(&pair[0].token), Keyword::PIVOT | Keyword::UNPIVOT)
            && (pair[1].token == Token::LParen
                || matches!(keyword(&pair[1].token), Keyword::INCLUDE | Keyword::EXCLUDE))
    };
    let mut brackets = tokens
        .split(|it| !matches!(it.token, Token::LBracket | Token::RBracket | Token::Number(..)));
    let is_too_deep = tokens.windows(2).filter(is_pivot).count() > SQL_NESTING
        || brackets
            .any(|run| run.iter().filter(|it| it.token == Token::LBracket).count() > SQL_NESTING);
    if is_too_deep { Err(ParserError::RecursionLimitExceeded) } else { Ok(()) }
}

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.0 += 1;
        if self.0 > SQL_EXPRESSION_DEPTH {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}
