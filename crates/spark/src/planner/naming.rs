//! The names that Spark gives to columns without an alias.

use itertools::Itertools;
use rowmark_sql::ast::{self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr};

/// The name that an expression has because it is a column or a field.
pub(super) fn of_column(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Identifier(name) => Some(&name.value),
        Expr::CompoundIdentifier(parts) => parts.last().map(|name| name.value.as_str()),
        Expr::Nested(inner) => of_column(inner),
        _ => None,
    }
}

pub(super) fn of_item(expr: &Expr) -> String {
    let mut bare = expr;
    while let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = bare {
        bare = inner;
    }
    match (of_column(bare), expr) {
        (Some(name), _) if !matches!(bare, Expr::Identifier(word) if crate::functions::needs_no_brackets(&word.value.to_lowercase())) => {
            name.to_owned()
        }
        (Some(name), _) => format!("{}()", name.to_lowercase()),
        _ => spell(expr),
    }
}

#[recursive::recursive]
fn spell(expr: &Expr) -> String {
    let negated_if =
        |negated: bool, text: String| if negated { format!("(NOT {text})") } else { text };
    match expr {
        _ if let Some(name) = of_column(expr) => name.to_owned(),
        Expr::Nested(inner) => spell(inner),
        Expr::Value(value) => match &value.value {
            ast::Value::SingleQuotedString(text) => text.clone(),
            ast::Value::Number(text, _) => text.trim_end_matches(char::is_alphabetic).to_owned(),
            other => other.to_string(),
        },
        Expr::UnaryOp { op: ast::UnaryOperator::BitwiseNot, expr } => format!("~{}", spell(expr)),
        Expr::UnaryOp { op, expr } => format!("({op} {})", spell(expr)),
        Expr::BinaryOp { left, op, right } => match (spell(left), op, spell(right)) {
            (left, BinaryOperator::StringConcat, right) => format!("concat({left}, {right})"),
            (left, BinaryOperator::NotEq, right) => format!("(NOT ({left} = {right}))"),
            (left, BinaryOperator::MyIntegerDivide, right) => format!("({left} div {right})"),
            (left, op, right) => format!("({left} {op} {right})"),
        },
        Expr::IsNull(value) => format!("({} IS NULL)", spell(value)),
        Expr::IsNotNull(value) => format!("({} IS NOT NULL)", spell(value)),
        Expr::InList { expr, list, negated } => negated_if(
            *negated,
            format!("({} IN ({}))", spell(expr), list.iter().map(spell).join(", ")),
        ),
        Expr::Cast { kind, expr, data_type, .. } => {
            let verb = if *kind == ast::CastKind::TryCast { "TRY_CAST" } else { "CAST" };
            format!("{verb}({} AS {})", spell(expr), data_type.to_string().to_uppercase())
        }
        Expr::Subquery(_) => "scalarsubquery()".to_owned(),
        Expr::Function(
            call @ ast::Function {
                args: ast::FunctionArguments::List(list),
                over: None,
                filter: None,
                ..
            },
        ) => {
            let name = call.name.to_string().to_lowercase();
            let arguments = list.args.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => spell(value),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" => {
                    "1".to_owned()
                }
                other => other.to_string(),
            });
            if name == "if" {
                return format!("(IF({}))", arguments.format(", "));
            }
            let is_distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
            format!(
                "{name}({}{})",
                if is_distinct { "DISTINCT " } else { "" },
                arguments.format(", ")
            )
        }
        other => other.to_string(),
    }
}
