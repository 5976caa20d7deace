//! The expressions that Spark parses differently from `sqlparser`.
//!
//! A type travels as a custom type named by its spelling, which [`crate::cast_type`] reads back.

use rowmark_table::limits::SQL_CHAIN;
use sqlparser::ast::{
    self, BinaryOperator, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr,
    FunctionArgumentList, FunctionArguments, Ident, ObjectName, TypedString, UnaryOperator, Value,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token};

use super::depth::check_operand;
use super::parser_error;
use crate::types::parse_type;

type Parsed<T> = Result<T, ParserError>;

// On the scale of `Dialect::prec_value`.
const UNARY: u8 = 45;
const ADDITIVE: u8 = 30;
const SHIFT: u8 = 25;
const PREDICATE: u8 = 19;
const NOT: u8 = 15;

const INTERVAL_UNITS: [&str; 9] =
    ["YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"];

pub(super) fn prefix(parser: &mut Parser) -> Parsed<Option<Expr>> {
    let [first, second] = parser.peek_tokens_ref();
    let span = first.span;
    let (value, length, span) = match (&first.token, &second.token) {
        (Token::Number(digits, _), _) => (digits.clone(), 1, span),
        // The sign is part of the literal, or the smallest INT would be a BIGINT.
        (Token::Minus, Token::Number(digits, _)) => {
            (format!("-{digits}"), 2, span.union(&second.span))
        }
        (Token::SingleQuotedString(_), _) => return Ok(Some(string(parser))),
        (Token::ExclamationMark, _) => return unary(parser, UnaryOperator::Not, NOT),
        (Token::Tilde, _) => return unary(parser, UnaryOperator::BitwiseNot, UNARY),
        (Token::Word(word), _) => {
            let word = word.to_ident(span);
            return after_word(parser, word);
        }
        _ => return Ok(None),
    };
    (0..length).for_each(|_| parser.advance_token());
    Ok(Some(Expr::Value(Value::Number(value, false).with_span(span))))
}

/// Adjacent string literals are one.
fn string(parser: &mut Parser) -> Expr {
    let mut span = parser.peek_token_ref().span;
    let mut text = String::new();
    while let Token::SingleQuotedString(part) = &parser.peek_token_ref().token {
        text.push_str(part);
        span = span.union(&parser.next_token().span);
    }
    Expr::Value(Value::SingleQuotedString(text).with_span(span))
}

fn unary(parser: &mut Parser, op: UnaryOperator, precedence: u8) -> Parsed<Option<Expr>> {
    parser.advance_token();
    Ok(Some(Expr::UnaryOp { op, expr: Box::new(parser.parse_subexpr(precedence)?) }))
}

fn after_word(parser: &mut Parser, word: Ident) -> Parsed<Option<Expr>> {
    let upper = if word.quote_style.is_none() { word.value.to_uppercase() } else { String::new() };
    let [first, next, third] = parser.peek_tokens_ref();
    let is_keyword =
        matches!(&first.token, Token::Word(word) if word.keyword != Keyword::NoKeyword);
    let opens_query = matches!(&third.token, Token::LParen)
        || matches!(&third.token, Token::Word(word)
            if matches!(word.keyword, Keyword::SELECT | Keyword::WITH | Keyword::VALUES));
    let parse: fn(&mut Parser, Ident) -> Parsed<Expr> = match (upper.as_str(), &next.token) {
        ("NULL" | "TRUE" | "FALSE" | "NOT" | "CASE", _) if is_keyword => return Ok(None),
        ("EXISTS", Token::LParen) if opens_query => return Ok(None),
        ("TRIM" | "SUBSTR" | "SUBSTRING" | "POSITION" | "OVERLAY" | "STRUCT", Token::LParen)
            if has_keyword_arguments(parser) =>
        {
            return Ok(None);
        }
        (_, Token::Arrow) => return Ok(None),
        ("CAST" | "TRY_CAST", Token::LParen) => cast,
        ("EXTRACT", Token::LParen) => extract,
        (_, Token::LParen) => |parser, name| parser.parse_function(name.into()),
        (
            "DATE" | "TIME" | "TIMESTAMP" | "TIMESTAMP_LTZ" | "TIMESTAMP_NTZ",
            Token::SingleQuotedString(_),
        ) => |parser, name| {
            Ok(typed_string(&name, parser.parse_literal_string()?, parser.get_current_token().span))
        },
        // A stored constraint has a space between any two tokens, even within `X'1F'`.
        ("X", Token::SingleQuotedString(_)) => |parser, name| {
            let digits = Value::HexStringLiteral(parser.parse_literal_string()?);
            Ok(Expr::Value(digits.with_span(name.span.union(&parser.get_current_token().span))))
        },
        ("INTERVAL", Token::SingleQuotedString(_) | Token::Number(..)) => interval,
        ("INTERVAL", Token::Minus | Token::Plus)
            if is_unit(&parser.peek_nth_token_ref(3).token) =>
        {
            interval
        }
        _ => |_, name| Ok(Expr::Identifier(name)),
    };
    parser.advance_token();
    parse(parser, word).map(Some)
}

/// Whether the call ahead is like `substring(a FROM 2)` rather than `substring(a, 2)`.
fn has_keyword_arguments(parser: &Parser) -> bool {
    let mut depth = 0_usize;
    for index in parser.index() + 1.. {
        match &parser.token_at(index).token {
            Token::LParen => depth += 1,
            Token::RParen if depth > 1 => depth -= 1,
            Token::RParen | Token::EOF => break,
            Token::Word(word)
                if depth == 1
                    && matches!(word.keyword, Keyword::FROM | Keyword::IN | Keyword::AS) =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}

fn cast(parser: &mut Parser, name: Ident) -> Parsed<Expr> {
    let is_try = name.value.eq_ignore_ascii_case("TRY_CAST");
    parser.expect_token(&Token::LParen)?;
    let value = parser.parse_expr()?;
    parser.expect_keyword_is(Keyword::AS)?;
    let cast =
        cast_to_type(parser, value, if is_try { CastKind::TryCast } else { CastKind::Cast })?;
    parser.expect_token(&Token::RParen)?;
    Ok(cast)
}

fn cast_to_type(parser: &mut Parser, value: Expr, kind: CastKind) -> Parsed<Expr> {
    let span = parser.peek_token_ref().span;
    let spelling = parse_type(parser).map_err(|error| parser_error(&error))?.to_string();
    let data_type = DataType::Custom(Ident::with_span(span, spelling).into(), Vec::new());
    Ok(Expr::Cast { kind, expr: Box::new(value), data_type, array: false, format: None })
}

/// `extract(unit FROM value)`, as the call `extract('unit', value)`.
fn extract(parser: &mut Parser, name: Ident) -> Parsed<Expr> {
    parser.expect_token(&Token::LParen)?;
    let unit = parser.parse_identifier()?;
    parser.expect_keyword_is(Keyword::FROM)?;
    let value = parser.parse_expr()?;
    parser.expect_token(&Token::RParen)?;
    let unit = Expr::Value(Value::SingleQuotedString(unit.value).with_span(unit.span));
    Ok(call(name, [unit, value]))
}

fn call(name: Ident, arguments: [Expr; 2]) -> Expr {
    Expr::Function(ast::Function {
        name: ObjectName::from(name),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args: arguments.map(|argument| FunctionArg::Unnamed(argument.into())).into(),
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

fn typed_string(name: &Ident, text: String, end: Span) -> Expr {
    Expr::TypedString(TypedString {
        data_type: DataType::Custom(Ident::new(name.value.to_uppercase()).into(), Vec::new()),
        value: Value::SingleQuotedString(text).with_span(name.span.union(&end)),
        uses_odbc_syntax: false,
    })
}

fn is_unit(token: &Token) -> bool {
    matches!(token, Token::Word(word)
        if INTERVAL_UNITS.contains(&word.value.to_uppercase().trim_end_matches('S')))
}

/// Every form of interval becomes the typed string of its words: `1 DAY 2 HOURS`, or
/// `1-2 YEAR TO MONTH`.
fn interval(parser: &mut Parser, name: Ident) -> Parsed<Expr> {
    let mut words: Vec<String> = Vec::new();
    loop {
        let is_signed = matches!(parser.peek_token_ref().token, Token::Minus | Token::Plus);
        let length = 1 + usize::from(is_signed);
        let has_unit = is_unit(&parser.peek_nth_token_ref(length).token);
        let amount = match &parser.peek_nth_token_ref(length - 1).token {
            Token::Number(amount, _) if has_unit => amount,
            Token::SingleQuotedString(amount) if has_unit || words.is_empty() => amount,
            _ if words.is_empty() => {
                return parser
                    .expected_ref("an interval's unit", parser.peek_nth_token_ref(length));
            }
            _ => break,
        };
        words.push(match (&parser.peek_token_ref().token, amount.strip_prefix('-')) {
            (Token::Minus, Some(positive)) => positive.to_owned(),
            (Token::Minus, None) => format!("-{amount}"),
            _ => amount.clone(),
        });
        (0..length).for_each(|_| parser.advance_token());
        if !has_unit {
            break;
        }
        words.push(parser.next_token().to_string());
        if is_unit(&parser.peek_nth_token_ref(1).token) && parser.parse_keyword(Keyword::TO) {
            words.push(format!("TO {}", parser.next_token()));
            break;
        }
    }
    Ok(typed_string(&name, words.join(" "), parser.get_current_token().span))
}

pub(super) fn precedence(parser: &Parser) -> Option<u8> {
    match parser.peek_tokens_ref().map(|token| &token.token) {
        [Token::StringConcat, _] => Some(ADDITIVE),
        [Token::ShiftLeft, _] | [Token::Gt, Token::Gt] => Some(SHIFT),
        [Token::Colon | Token::Tilde | Token::ExclamationMark | Token::Arrow, _] => Some(0),
        _ => None,
    }
}

pub(super) fn infix(parser: &mut Parser, left: &Expr, precedence: u8) -> Parsed<Option<Expr>> {
    check_chain(parser, left)?;
    check_operand(left)?;
    let span = parser.peek_token_ref().span;
    let boxed = || Box::new(left.clone());
    Ok(Some(if let Some(op) = associative(parser) {
        connect(parser, left, &op, precedence)?
    } else if parser.parse_keyword(Keyword::DIV) {
        let right = Box::new(parser.parse_subexpr(precedence)?);
        Expr::BinaryOp { left: boxed(), op: BinaryOperator::MyIntegerDivide, right }
    } else if parser.consume_token(&Token::DoubleColon) {
        cast_to_type(parser, left.clone(), CastKind::Cast)?
    } else if parser.parse_keywords(&[Keyword::IS, Keyword::DISTINCT, Keyword::FROM]) {
        Expr::IsDistinctFrom(boxed(), Box::new(parser.parse_subexpr(PREDICATE)?))
    } else if parser.parse_keywords(&[Keyword::IS, Keyword::NOT, Keyword::DISTINCT, Keyword::FROM])
    {
        Expr::IsNotDistinctFrom(boxed(), Box::new(parser.parse_subexpr(PREDICATE)?))
    } else if let Some((negated, list)) = parser.maybe_parse(list_after_subquery)? {
        Expr::InList { expr: boxed(), list, negated }
    } else if let Some(function) = shift(parser) {
        call(Ident::with_span(span, function), [left.clone(), parser.parse_subexpr(precedence)?])
    } else {
        return quantified_like(parser, left);
    }))
}

/// Each operator is a level of the tree, and trees are cloned, dropped and evaluated by recursion.
fn check_chain(parser: &Parser, left: &Expr) -> Parsed<()> {
    use Expr::*;
    let chain = std::iter::successors(Some(left), |expr| match expr {
        BinaryOp { left: operand, .. }
        | AnyOp { left: operand, .. }
        | AllOp { left: operand, .. }
        | AtTimeZone { timestamp: operand, .. }
        | Between { expr: operand, .. }
        | Cast { expr: operand, .. }
        | InList { expr: operand, .. }
        | InSubquery { expr: operand, .. }
        | Like { expr: operand, .. }
        | ILike { expr: operand, .. }
        | RLike { expr: operand, .. }
        | SimilarTo { expr: operand, .. }
        | IsNull(operand)
        | IsNotNull(operand)
        | IsTrue(operand)
        | IsNotTrue(operand)
        | IsFalse(operand)
        | IsNotFalse(operand)
        | IsUnknown(operand)
        | IsNotUnknown(operand)
        | IsDistinctFrom(operand, _)
        | IsNotDistinctFrom(operand, _)
        | Nested(operand) => Some(&**operand),
        // The shift operators are calls.
        Function(ast::Function { args: FunctionArguments::List(list), .. }) => {
            match list.args.first() {
                Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(operand))) => Some(operand),
                _ => None,
            }
        }
        _ => None,
    });
    if chain.count() <= SQL_CHAIN {
        return Ok(());
    }
    let place = parser.peek_token_ref().span.start;
    Err(ParserError::ParserError(format!(
        "more than {SQL_CHAIN} operators in a row are not supported{place}"
    )))
}

/// `[NOT] IN ((SELECT ...), ...)`, which `sqlparser` takes for one query in brackets.
fn list_after_subquery(parser: &mut Parser) -> Parsed<(bool, Vec<Expr>)> {
    let negated = parser.parse_keyword(Keyword::NOT);
    let is_candidate = parser.parse_keyword(Keyword::IN)
        && parser.consume_token(&Token::LParen)
        && parser.peek_token_ref().token == Token::LParen;
    let list =
        if is_candidate { parser.parse_comma_separated(Parser::parse_expr)? } else { Vec::new() };
    if list.len() > 1 && parser.consume_token(&Token::RParen) {
        Ok((negated, list))
    } else {
        Err(ParserError::ParserError(String::new()))
    }
}

fn shift(parser: &mut Parser) -> Option<&'static str> {
    if parser.consume_token(&Token::ShiftLeft) {
        Some("shiftleft")
    } else if parser.consume_tokens(&[Token::Gt, Token::Gt]) {
        Some(if parser.consume_token(&Token::Gt) { "shiftrightunsigned" } else { "shiftright" })
    } else {
        None
    }
}

fn associative(parser: &Parser) -> Option<BinaryOperator> {
    match &parser.peek_token_ref().token {
        Token::StringConcat => Some(BinaryOperator::StringConcat),
        Token::Word(word) if word.keyword == Keyword::AND => Some(BinaryOperator::And),
        Token::Word(word) if word.keyword == Keyword::OR => Some(BinaryOperator::Or),
        _ => None,
    }
}

fn connect(parser: &mut Parser, first: &Expr, op: &BinaryOperator, precedence: u8) -> Parsed<Expr> {
    let mut rest = Vec::new();
    while associative(parser).as_ref() == Some(op) {
        parser.advance_token();
        rest.push(parser.parse_subexpr(precedence)?);
    }
    Ok(balanced(first.clone(), rest, op))
}

/// Joins the operands in order, in a tree that stays shallow however many there are.
fn balanced(first: Expr, mut rest: Vec<Expr>, op: &BinaryOperator) -> Expr {
    let mut second_half = rest.split_off(rest.len() / 2).into_iter();
    let Some(middle) = second_half.next() else { return first };
    Expr::BinaryOp {
        left: Box::new(balanced(first, rest, op)),
        op: op.clone(),
        right: Box::new(balanced(middle, second_half.collect(), op)),
    }
}

/// `a [NOT] LIKE ANY (x, y)`, as `a [NOT] LIKE x OR a [NOT] LIKE y`; likewise `ALL` and `ILIKE`.
fn quantified_like(parser: &mut Parser, left: &Expr) -> Parsed<Option<Expr>> {
    let negated = parser.peek_keyword(Keyword::NOT);
    let keyword =
        |offset: usize| match &parser.peek_nth_token_ref(usize::from(negated) + offset).token {
            Token::Word(word) => word.keyword,
            _ => Keyword::NoKeyword,
        };
    let (like, op) = match (keyword(0), keyword(1)) {
        (like @ (Keyword::LIKE | Keyword::ILIKE), Keyword::ANY | Keyword::SOME) => {
            (like, BinaryOperator::Or)
        }
        (like @ (Keyword::LIKE | Keyword::ILIKE), Keyword::ALL) => (like, BinaryOperator::And),
        _ => return Ok(None),
    };
    (0..2 + usize::from(negated)).for_each(|_| parser.advance_token());
    parser.expect_token(&Token::LParen)?;
    let mut tests = parser.parse_comma_separated(Parser::parse_expr)?.into_iter().map(|pattern| {
        let (expr, pattern) = (Box::new(left.clone()), Box::new(pattern));
        match like {
            Keyword::LIKE => Expr::Like { negated, any: false, expr, pattern, escape_char: None },
            _ => Expr::ILike { negated, any: false, expr, pattern, escape_char: None },
        }
    });
    parser.expect_token(&Token::RParen)?;
    Ok(tests.next().map(|first| Expr::Nested(Box::new(balanced(first, tests.collect(), &op)))))
}
