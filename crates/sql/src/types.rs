//! Spark's names for types.

use rowmark_table::limits::SQL_TYPE_DEPTH;
use rowmark_table::{Error, Field, Result, TimeUnit, Type};
use sqlparser::ast::DataType;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::dialect::{parser, syntax_error};
use crate::place_of;

const MAX_PRECISION: u64 = 38;

const SIMPLE_TYPES: [(&str, Type); 17] = [
    ("void", Type::Void),
    ("boolean", Type::Boolean),
    ("tinyint", Type::Byte),
    ("byte", Type::Byte),
    ("smallint", Type::Short),
    ("short", Type::Short),
    ("int", Type::Int),
    ("integer", Type::Int),
    ("bigint", Type::Long),
    ("long", Type::Long),
    ("float", Type::Float),
    ("real", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("time", Type::Time),
    ("string", Type::String),
    ("uuid", Type::Uuid),
];

const OTHER_TYPES: [&str; 8] =
    ["array", "binary", "decimal", "map", "struct", "timestamp", "timestamp_ntz", "varchar"];

/// The type that a parsed `CAST` names.
pub fn cast_type(data_type: &DataType) -> Result<Type> {
    parse_type(&mut parser(&data_type.to_string(), &crate::Parameters::None)?.0)
        .map_err(Error::unplaced)
}

/// Parses a type. Its fields have no ids yet.
pub(crate) fn parse_type(parser: &mut Parser) -> Result<Type> {
    nested_type(parser, 0)
}

fn nested_type(parser: &mut Parser, depth: usize) -> Result<Type> {
    let token = parser.next_token();
    let Token::Word(word) = &token.token else {
        return parser.expected_ref("a type", &token).map_err(syntax_error);
    };
    let name = word.value.to_lowercase();
    match name.as_str() {
        _ if depth > SQL_TYPE_DEPTH => Err(Error::invalid("this type is nested too deeply")),
        "array" | "map" | "struct" => container(parser, &name, depth + 1),
        "variant" | "geometry" | "geography" | "interval" => {
            Err(Error::unsupported(format!("the type {} is not supported", name.to_uppercase())))
        }
        _ => parameters(parser).and_then(|parameters| primitive(&name, &parameters)),
    }
    .map_err(|error| error.at(place_of(token.span)))
}

fn parameters(parser: &mut Parser) -> Result<Vec<u64>> {
    if !parser.consume_token(&Token::LParen) {
        return Ok(Vec::new());
    }
    let numbers = parser.parse_comma_separated(Parser::parse_literal_uint).map_err(syntax_error)?;
    expect(parser, &Token::RParen)?;
    Ok(numbers)
}

fn primitive(name: &str, parameters: &[u64]) -> Result<Type> {
    let timestamp = |unit| Type::Timestamp { unit, zoned: name != "timestamp_ntz" };
    let simple = SIMPLE_TYPES.iter().find(|(known, _)| *known == name).map(|(_, simple)| simple);
    Ok(match (name, parameters, simple) {
        (_, [], Some(simple)) | ("time", [6], Some(simple)) => simple.clone(),
        ("decimal" | "dec" | "numeric", [], _) => decimal(10, 0)?,
        ("decimal" | "dec" | "numeric", [precision], _) => decimal(*precision, 0)?,
        ("decimal" | "dec" | "numeric", [precision, scale], _) => decimal(*precision, *scale)?,
        ("timestamp" | "timestamp_ltz" | "timestamp_ntz", [] | [6], _) => {
            timestamp(TimeUnit::Micros)
        }
        ("timestamp" | "timestamp_ltz" | "timestamp_ntz", [9], _) => timestamp(TimeUnit::Nanos),
        ("char" | "character" | "varchar", [_], _) => Type::String,
        ("char" | "character" | "varchar", [], _) => {
            return Err(Error::invalid(format!("the type {name} needs a length"))
                .with_hint("STRING holds text of any length"));
        }
        ("binary", [], _) => Type::Binary,
        ("binary", [length @ 1..=0x7fff_ffff], _) => Type::Fixed(*length as u32),
        _ if simple.is_some() || OTHER_TYPES.contains(&name) => {
            return Err(Error::invalid(format!("the type {name} does not take these parameters")));
        }
        _ => {
            let known = SIMPLE_TYPES.iter().map(|(known, _)| *known).chain(OTHER_TYPES);
            return Err(
                Error::invalid(format!("there is no type `{name}`")).suggesting(name, known)
            );
        }
    })
}

fn decimal(precision: u64, scale: u64) -> Result<Type> {
    if !(1..=MAX_PRECISION).contains(&precision) || scale > precision {
        return Err(Error::invalid(format!(
            "decimal({precision},{scale}) is not a type: the precision is 1 to {MAX_PRECISION}, \
             and the scale is at most the precision"
        )));
    }
    Ok(Type::Decimal { precision: precision as u8, scale: scale as u8 })
}

fn container(parser: &mut Parser, name: &str, depth: usize) -> Result<Type> {
    if name == "struct" && parser.consume_token(&Token::Neq) {
        return Ok(Type::Struct(Vec::new()));
    }
    expect(parser, &Token::Lt)?;
    let child = |parser: &mut Parser, name| {
        Ok::<_, Error>(Field::new(0, name, nested_type(parser, depth)?))
    };
    let container = match name {
        "array" => Type::List(Box::new(child(parser, "element")?)),
        "map" => {
            let key = Box::new(child(parser, "key")?.with_required(true));
            expect(parser, &Token::Comma)?;
            Type::Map { key, value: Box::new(child(parser, "value")?) }
        }
        _ => {
            let mut fields = vec![struct_field(parser, depth)?];
            while parser.consume_token(&Token::Comma) {
                fields.push(struct_field(parser, depth)?);
            }
            Type::Struct(fields)
        }
    };
    expect(parser, &Token::Gt)?;
    Ok(container)
}

fn struct_field(parser: &mut Parser, depth: usize) -> Result<Field> {
    let name = parser.parse_identifier().map_err(syntax_error)?;
    let _colon_is_optional = parser.consume_token(&Token::Colon);
    let mut field = Field::new(0, name.value, nested_type(parser, depth)?);
    field.required = parser.parse_keywords(&[Keyword::NOT, Keyword::NULL]);
    if parser.parse_keyword(Keyword::COMMENT) {
        field.comment = Some(parser.parse_literal_string().map_err(syntax_error)?);
    }
    Ok(field)
}

fn expect(parser: &mut Parser, token: &Token) -> Result<()> {
    parser.expect_token(token).map(drop).map_err(syntax_error)
}
