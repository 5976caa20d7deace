//! Expressions that a table stores: defaults, constraints and the formulas of generated columns.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ptr;

use sqlparser::ast::{AccessExpr, Expr, FunctionArguments, Value, visit_expressions};

const CONSTRUCTORS: [&str; 4] = ["array", "map", "named_struct", "struct"];
const CLOCKS: [&str; 4] = ["now", "curdate", "localtimestamp", "unix_timestamp"];

#[derive(Clone, Debug, PartialEq)]
pub struct Sql {
    pub expr: Expr,
    /// As the user typed it, from its first token to its last.
    pub text: String,
}

impl Sql {
    /// Whether it is made of literals. Only then may a table store its value in its place:
    /// `current_date()` would quietly stay the day on which it was declared.
    pub fn is_constant(&self) -> bool {
        visit_expressions(&self.expr, |part| if may_vary(part) { Break(()) } else { Continue(()) })
            .is_continue()
    }
}

fn may_vary(expr: &Expr) -> bool {
    match expr {
        Expr::Function(call) => {
            !CONSTRUCTORS.contains(&call.name.to_string().to_lowercase().as_str())
        }
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::Subquery(_)
        | Expr::InSubquery { .. }
        | Expr::Exists { .. } => true,
        _ => false,
    }
}

/// Whether `expr` reads the clock or a table, and so may come out otherwise for one row tomorrow.
pub fn depends_on_more_than_the_row(expr: &Expr) -> bool {
    let is_clock = |name: &str| {
        let name = name.to_lowercase();
        name.starts_with("current_") || CLOCKS.contains(&name.as_str())
    };
    let depends = |part: &Expr| match part {
        Expr::Function(call) => {
            let has_arguments =
                matches!(&call.args, FunctionArguments::List(it) if !it.args.is_empty());
            is_clock(&call.name.to_string()) && !has_arguments
        }
        Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => true,
        _ => false,
    };
    visit_expressions(expr, |part| if depends(part) { Break(()) } else { Continue(()) }).is_break()
}

/// Every column or dotted path that `expr` may read, once each. A path ends before a subscript.
pub fn names_in(expr: &Expr) -> Vec<Vec<String>> {
    let mut names = Vec::new();
    // The parts of a path are expressions too, and are visited after the whole.
    let mut parts_of_paths = HashSet::new();
    let Continue(()) = visit_expressions(expr, |expr| -> ControlFlow<Infallible> {
        let mut name = if parts_of_paths.contains(&ptr::from_ref(expr)) {
            Vec::new()
        } else {
            written_name(expr)
        };
        if let Expr::CompoundFieldAccess { root, access_chain } = expr {
            let fields = access_chain.iter().map(|access| match access {
                AccessExpr::Dot(field) => Some(field),
                AccessExpr::Subscript(_) => None,
            });
            parts_of_paths.extend(fields.clone().flatten().chain([&**root]).map(ptr::from_ref));
            name = written_name(root);
            if !name.is_empty() {
                name.extend(fields.map_while(|field| field).flat_map(written_name));
            }
        }
        if !name.is_empty() && !names.contains(&name) {
            names.push(name);
        }
        Continue(())
    });
    names
}

/// Empty for anything but a name.
fn written_name(expr: &Expr) -> Vec<String> {
    match expr {
        Expr::Identifier(name) => vec![name.value.clone()],
        Expr::CompoundIdentifier(parts) => parts.iter().map(|part| part.value.clone()).collect(),
        _ => Vec::new(),
    }
}

/// The text of each string and number in `expr`.
pub fn literals_in(expr: &Expr) -> Vec<String> {
    let mut literals = Vec::new();
    let Continue(()) = visit_expressions(expr, |expr| -> ControlFlow<Infallible> {
        if let Expr::Value(literal) = expr
            && let Value::SingleQuotedString(text) | Value::Number(text, _) = &literal.value
        {
            literals.push(text.clone());
        }
        Continue(())
    });
    literals
}
