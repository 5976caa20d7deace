//! Expressions: names and operators.

use std::cell::Cell;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, Operator};
use itertools::Itertools;
use rowmark_sql::ast::{self, BinaryOperator, Ident, Spanned, UnaryOperator};
use rowmark_sql::{Name, place_of};
use rowmark_table::Place;

use super::literal;
use super::query::Surroundings;
use super::scope::Scope;
use crate::arithmetic::{Arithmetic, as_number, negate};
use crate::compare::{compare, in_list, like};
use crate::error::{Fault, Result, invalid, unsupported};
use crate::functions::{self, Session};
use crate::logic::{case, connect, not};
use crate::typed::Typed;
use crate::types::{self, BOOLEAN};

/// Gives the expressions of one clause their meaning.
#[derive(Clone, Copy)]
pub(super) struct Binder<'a> {
    pub around: &'a Surroundings<'a>,
    pub scope: &'a Scope,
    /// Where the expression stands, such as "in WHERE", for errors.
    pub position: &'static str,
    /// If aggregates are allowed, whether one was met. It counts even if it is then folded away.
    pub has_aggregate: Option<&'a Cell<bool>>,
    /// The named windows, if window functions are allowed.
    pub windows: Option<&'a [ast::NamedWindowDefinition]>,
    /// The items of the select list that can be named here.
    pub aliases: &'a [(String, Typed)],
    pub prefers_aliases: bool,
    /// The parameters of the lambdas around the expression, innermost last.
    pub variables: &'a [(String, Typed)],
}

impl Binder<'_> {
    pub fn session(&self) -> &Session {
        self.around.context.session
    }

    #[recursive::recursive]
    pub fn expr(&self, expr: &ast::Expr) -> Result<Typed> {
        let value = self.unplaced(expr).map_err(|error| error.at_else(|| place(expr)))?;
        let is_written = matches!(expr, ast::Expr::Value(_))
            || value.is_written && matches!(expr, ast::Expr::Nested(_));
        Ok(Typed { is_written, ..value })
    }

    pub fn exprs<'e>(&self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// A test that rows pass or fail, which may be false where it should be NULL.
    pub fn condition(&self, expr: &ast::Expr) -> Result<Typed> {
        match operands(expr, &BinaryOperator::And)[..] {
            [only] => self.expr(only)?.into_condition(),
            ref conjuncts => connect(Operator::And, self.exprs(conjuncts.iter().copied())?, true),
        }
        .map_err(|error| error.at_else(|| place(expr)))
    }

    fn unplaced(&self, expr: &ast::Expr) -> Result<Typed> {
        use ast::Expr::*;
        let negated_if = |negated: &bool, test: Typed| if *negated { not(test) } else { Ok(test) };
        match expr {
            Identifier(name) => self.name(std::slice::from_ref(name)),
            CompoundIdentifier(parts) => self.name(parts),
            CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Value(value) => literal::plain(&value.value),
            TypedString(literal) => literal::typed(literal, self.session()),
            Nested(inner) => self.expr(inner),
            UnaryOp { op, expr } => self.unary(*op, self.expr(expr)?),
            BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let connective =
                    if *op == BinaryOperator::And { Operator::And } else { Operator::Or };
                connect(connective, self.exprs(operands(expr, op))?, false)
            }
            BinaryOp { left, op, right } => self.binary(self.expr(left)?, op, self.expr(right)?),
            IsNull(value) => Ok(self.expr(value)?.is_null()),
            IsNotNull(value) => Ok(self.expr(value)?.is_not_null()),
            IsTrue(value) => self.truth_test(value, Expr::is_true),
            IsNotTrue(value) => self.truth_test(value, Expr::is_not_true),
            IsFalse(value) => self.truth_test(value, Expr::is_false),
            IsNotFalse(value) => self.truth_test(value, Expr::is_not_false),
            IsUnknown(value) => self.truth_test(value, Expr::is_null),
            IsNotUnknown(value) => self.truth_test(value, Expr::is_not_null),
            IsDistinctFrom(left, right) => {
                compare(self.expr(left)?, Operator::IsDistinctFrom, self.expr(right)?)
            }
            IsNotDistinctFrom(left, right) => {
                compare(self.expr(left)?, Operator::IsNotDistinctFrom, self.expr(right)?)
            }
            InList { expr, list, negated } => {
                negated_if(negated, in_list(self.expr(expr)?, self.exprs(list)?)?)
            }
            Between { expr, negated, low, high } => {
                negated_if(negated, self.between(expr, low, high)?)
            }
            Like { negated, expr: text, pattern, escape_char, .. }
            | ILike { negated, expr: text, pattern, escape_char, .. } => {
                let escape = escape_character(escape_char.as_ref())?;
                negated_if(
                    negated,
                    like(
                        self.expr(text)?,
                        self.expr(pattern)?,
                        escape,
                        matches!(expr, ILike { .. }),
                    )?,
                )
            }
            RLike { negated, expr, pattern, .. } => {
                negated_if(negated, self.builtin("rlike", [&**expr, pattern])?)
            }
            Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Cast { kind, expr, data_type, .. } => {
                let to =
                    types::of_table_type(&rowmark_sql::cast_type(data_type)?, &self.session().zone);
                let value = literal::spelt_out(self.expr(expr)?, &to, self.session())?;
                if *kind == ast::CastKind::TryCast { value.try_cast(&to) } else { value.cast(&to) }
            }
            Exists { subquery, negated } => negated_if(negated, self.exists(subquery)?),
            InSubquery { expr, subquery, negated } => {
                negated_if(negated, self.in_subquery(expr, subquery)?)
            }
            Subquery(subquery) => self.scalar_subquery(subquery),
            other => self.call(other),
        }
    }

    /// Calls a function that has a syntax of its own.
    pub fn builtin<'e>(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Typed> {
        functions::call(name, self.exprs(arguments)?, self.session())
    }

    pub fn name(&self, idents: &[Ident]) -> Result<Typed> {
        let parts = idents.iter().map(|ident| ident.value.as_str()).collect_vec();
        match self.find(&parts)? {
            Some((value, used)) => {
                parts[used..].iter().try_fold(value, |value, part| self.field(value, part))
            }
            None => match (idents, parts.join(".").to_lowercase()) {
                ([only], name)
                    if only.quote_style.is_none() && functions::needs_no_brackets(&name) =>
                {
                    self.builtin(&name, [])
                }
                _ => Err(self.no_such_column(&parts).at(Name::from_idents(idents).place)),
            },
        }
    }

    /// The value that the first parts of a name stand for, and the number of those parts.
    pub fn find(&self, parts: &[&str]) -> Result<Option<(Typed, usize)>> {
        let Session { case, zone, .. } = self.session();
        if let Some((_, variable)) =
            self.variables.iter().rfind(|(name, _)| case.same(name, parts[0]))
        {
            return Ok(Some((variable.clone(), 1)));
        }
        if self.prefers_aliases
            && let Some(value) = self.alias(parts)?
        {
            return Ok(Some((value, 1)));
        }
        if let Some((attribute, used)) = self.scope.find(parts, *case)? {
            return Ok(Some((attribute.value(zone)?, used)));
        }
        if let Some(value) = self.alias(parts)? {
            if value.expr.is_volatile() && self.windows.is_some() {
                return Err(unsupported!(
                    "using the random value `{}` again in its own select list",
                    parts[0]
                ));
            }
            return Ok(Some((value, 1)));
        }
        let outer = self.around.outer.map(|outer| outer.find(parts, *case)).transpose()?.flatten();
        outer.map(|(attribute, used)| Ok((attribute.outer_value(zone)?, used))).transpose()
    }

    fn alias(&self, parts: &[&str]) -> Result<Option<Typed>> {
        let named = self.aliases.iter().filter(|(name, value)| {
            self.session().case.same(name, parts[0])
                && (parts.len() == 1 || value.data_type.is_nested())
        });
        let named = named.map(|(_, value)| value.clone());
        named.dedup().at_most_one().map_err(|_| invalid!("column `{}` is ambiguous", parts[0]))
    }

    fn no_such_column(&self, parts: &[&str]) -> Fault {
        let attributes = self
            .scope
            .attributes
            .iter()
            .chain(self.around.outer.iter().flat_map(|outer| &outer.attributes));
        let known = attributes.map(|attribute| match (&attribute.qualifier, parts.len()) {
            (Some(qualifier), 2..) => {
                format!("{}.{}", qualifier.rsplit('.').next().unwrap_or_default(), attribute.name)
            }
            _ => attribute.name.clone(),
        });
        let known = known.chain(self.aliases.iter().map(|(name, _)| name.clone())).collect_vec();
        let written = parts.join(".");
        invalid!("there is no column `{written}`")
            .suggesting(&written, known.iter().map(String::as_str))
    }

    fn field(&self, value: Typed, name: &str) -> Result<Typed> {
        functions::extract_value(value, Typed::text(name), self.session())
    }

    fn access(&self, root: &ast::Expr, chain: &[ast::AccessExpr]) -> Result<Typed> {
        let dotted = |step: &ast::AccessExpr| match step {
            ast::AccessExpr::Dot(ast::Expr::Identifier(name)) => Some(name.clone()),
            _ => None,
        };
        let (start, used) = match root {
            ast::Expr::Identifier(first) => {
                let parts = std::iter::once(first.clone())
                    .chain(chain.iter().map_while(dotted))
                    .collect_vec();
                (self.name(&parts)?, parts.len() - 1)
            }
            other => (self.expr(other)?, 0),
        };
        chain[used..].iter().try_fold(start, |value, step| match (step, dotted(step)) {
            (_, Some(name)) => self.field(value, &name.value),
            (ast::AccessExpr::Subscript(ast::Subscript::Index { index }), _) => {
                functions::extract_value(value, self.expr(index)?, self.session())
            }
            _ => Err(unsupported!("`{step}`")),
        })
    }

    fn unary(&self, op: UnaryOperator, value: Typed) -> Result<Typed> {
        match op {
            UnaryOperator::Not => not(value),
            UnaryOperator::Minus => negate(value),
            UnaryOperator::Plus if types::is_interval(&value.data_type) => Ok(value),
            UnaryOperator::Plus => as_number(value),
            UnaryOperator::BitwiseNot => {
                functions::bitwise(Operator::BitwiseXor, value, Typed::literal(-1_i8))
            }
            other => Err(unsupported!("the operator {other}")),
        }
    }

    fn binary(&self, left: Typed, op: &BinaryOperator, right: Typed) -> Result<Typed> {
        use BinaryOperator::*;
        match op {
            Plus => Arithmetic::Add.apply_in(self.session(), left, right),
            Minus => Arithmetic::Subtract.apply_in(self.session(), left, right),
            Multiply => Arithmetic::Multiply.apply(left, right),
            Divide => Arithmetic::Divide.apply(left, right),
            MyIntegerDivide => Arithmetic::Quotient.apply(left, right),
            Modulo => Arithmetic::Remainder.apply(left, right),
            Eq => compare(left, Operator::Eq, right),
            NotEq => compare(left, Operator::NotEq, right),
            Lt => compare(left, Operator::Lt, right),
            LtEq => compare(left, Operator::LtEq, right),
            Gt => compare(left, Operator::Gt, right),
            GtEq => compare(left, Operator::GtEq, right),
            Spaceship => compare(left, Operator::IsNotDistinctFrom, right),
            BitwiseAnd => functions::bitwise(Operator::BitwiseAnd, left, right),
            BitwiseOr => functions::bitwise(Operator::BitwiseOr, left, right),
            BitwiseXor => functions::bitwise(Operator::BitwiseXor, left, right),
            StringConcat => functions::call("concat", vec![left, right], self.session()),
            other => Err(unsupported!("the operator {other}")),
        }
    }

    fn truth_test(&self, value: &ast::Expr, test: fn(Expr) -> Expr) -> Result<Typed> {
        Ok(Typed::condition(test(self.expr(value)?.coerce(&BOOLEAN)?.expr)))
    }

    fn between(&self, value: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Result<Typed> {
        let value = self.expr(value)?.repeatable("BETWEEN")?;
        let above = compare(value.clone(), Operator::GtEq, self.expr(low)?)?;
        connect(
            Operator::And,
            vec![above, compare(value, Operator::LtEq, self.expr(high)?)?],
            false,
        )
    }

    fn case(
        &self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let branches = branches.iter().map(|branch| {
            let when = self.expr(&branch.condition)?;
            let when = match &operand {
                Some(operand) => compare(operand.clone(), Operator::Eq, when)?,
                None => when,
            };
            Ok((when, self.expr(&branch.result)?))
        });
        let branches = branches.collect::<Result<_>>()?;
        case(
            branches,
            otherwise
                .map_or_else(|| Typed::null(&DataType::Null), |otherwise| self.expr(otherwise))?,
        )
    }
}

/// The operands of a run of one operator, whatever its brackets.
fn operands<'e>(expr: &'e ast::Expr, connective: &BinaryOperator) -> Vec<&'e ast::Expr> {
    match expr {
        ast::Expr::Nested(inner) => operands(inner, connective),
        ast::Expr::BinaryOp { left, op, right } if op == connective => {
            [operands(left, connective), operands(right, connective)].concat()
        }
        other => vec![other],
    }
}

fn escape_character(written: Option<&ast::ValueWithSpan>) -> Result<char> {
    let Some(written) = written else { return Ok('\\') };
    let text = written.value.clone().into_string().unwrap_or_default();
    text.chars().exactly_one().map_err(|_| invalid!("ESCAPE takes one character"))
}

pub(super) fn place(expr: &ast::Expr) -> Option<Place> {
    match expr {
        ast::Expr::Function(call) => Name::from(&call.name).place,
        other => place_of(other.span()),
    }
}
