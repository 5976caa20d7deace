//! AND, OR, CASE and their kin, which must not evaluate what Spark would not.
//!
//! Spark goes row by row and stops at the operand that decides; DataFusion evaluates every operand
//! of AND and OR on whole batches, in any order. Only its CASE is lazy, so an operand that can
//! fail goes into a CASE behind the operands that come before it.

use arrow::compute::is_not_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, binary_expr, lit};
use itertools::Itertools;

use crate::cast::unify;
use crate::error::{Result, invalid};
use crate::kernel::Kernel;
use crate::portable::Step;
use crate::typed::{Typed, has, is_subquery};
use crate::types::BOOLEAN;

/// DataFusion joins the conjuncts of a filter into a chain that it then walks by recursion.
const MAX_CONJUNCTS: usize = 64;

impl Typed {
    /// The value as the whole of a WHERE, ON or WHEN, where not even a string will do.
    pub fn into_condition(self) -> Result<Self> {
        match self.data_type {
            DataType::Boolean | DataType::Null => self.cast(&BOOLEAN),
            _ => Err(invalid!("a condition must be boolean, but this is {}", self.type_name())),
        }
    }

    pub fn is_null(&self) -> Self {
        Self::condition(self.expr.clone().is_null())
    }

    pub fn is_not_null(&self) -> Self {
        Self::condition(self.expr.clone().is_not_null())
    }

    fn truth(&self) -> Option<bool> {
        match self.as_literal() {
            Some(ScalarValue::Boolean(truth)) => *truth,
            _ => None,
        }
    }
}

pub(crate) fn not(value: Typed) -> Result<Typed> {
    use Operator::*;
    Ok(Typed::condition(match value.coerce(&BOOLEAN)?.expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom),
            right,
        }) => binary_expr(*left, op.negate().unwrap_or(op), *right),
        Expr::Not(inner) => *inner,
        Expr::IsNull(inner) => Expr::IsNotNull(inner),
        Expr::IsNotNull(inner) => Expr::IsNull(inner),
        mut other => {
            let negated = match &mut other {
                Expr::InList(list) => &mut list.negated,
                Expr::Like(like) => &mut like.negated,
                Expr::Exists(exists) => &mut exists.negated,
                Expr::InSubquery(subquery) => &mut subquery.negated,
                _ => return Ok(Typed::condition(Expr::Not(Box::new(other)))),
            };
            *negated = !*negated;
            other
        }
    }))
}

/// Joins `operands` with AND or OR. In a filter, NULL is as good as false.
pub(crate) fn connect(op: Operator, operands: Vec<Typed>, is_filter: bool) -> Result<Typed> {
    let decisive = op == Operator::Or;
    let mut operands: Vec<_> =
        operands.into_iter().map(|operand| operand.coerce(&BOOLEAN)?.copyable()).try_collect()?;
    if operands.iter().any(|operand| operand.truth() == Some(decisive)) {
        return Ok(Typed::literal(decisive));
    }
    operands.retain(|operand| operand.truth().is_none());
    let mut terms = match op {
        Operator::And if is_filter => guarded_filter(operands),
        Operator::And => guarded(op, operands),
        _ => guarded(op, merge_equalities(operands)),
    };
    if op == Operator::And && terms.len() > MAX_CONJUNCTS {
        let tail = balanced(op, terms.split_off(MAX_CONJUNCTS));
        terms.push(tail.eq(lit(true)));
    }
    Ok(Typed::new(balanced(op, terms), BOOLEAN))
}

/// A tree that stays shallow however many terms there are.
pub(crate) fn balanced(op: Operator, terms: Vec<Expr>) -> Expr {
    let join = |left, right| Typed::condition(binary_expr(left, op, right)).expr;
    terms.into_iter().tree_reduce(join).unwrap_or_else(|| lit(op == Operator::And))
}

/// The operands that cannot fail stay terms of their own, for pruning.
fn guarded(op: Operator, operands: Vec<Typed>) -> Vec<Expr> {
    let last_fallible = operands.iter().rposition(Typed::can_fail).unwrap_or(0);
    // A guard is evaluated more than once, which would change the odds of a random one.
    let is_random = operands.iter().any(|operand| operand.expr.is_volatile());
    if last_fallible == 0 || is_random {
        return operands.into_iter().map(|operand| operand.expr).collect();
    }
    let decisive = op == Operator::Or;
    let decides = |operand: &Typed| {
        let test = if decisive { Expr::is_true } else { Expr::is_false };
        (test(operand.expr.clone()), lit(decisive))
    };
    let guards = operands[..last_fallible].iter().map(decides).collect();
    let (fallible, safe): (Vec<_>, Vec<_>) = operands.into_iter().partition(Typed::can_fail);
    let rest = balanced(op, fallible.into_iter().map(|operand| operand.expr).collect());
    safe.into_iter().map(|operand| operand.expr).chain([searched_case(guards, rest)]).collect()
}

/// Like [`guarded`], but what may become a join stays outside: Spark, too, evaluates that first.
fn guarded_filter(operands: Vec<Typed>) -> Vec<Expr> {
    let (joins, mut tests): (Vec<_>, Vec<_>) =
        operands.into_iter().partition(|operand| may_join(&operand.expr));
    let last_fallible = tests.iter().rposition(Typed::can_fail).unwrap_or(0);
    let unguarded = tests.split_off(if last_fallible == 0 { 0 } else { last_fallible + 1 });
    let mut terms: Vec<_> =
        joins.into_iter().chain(unguarded).map(|operand| operand.expr).collect();
    if let Some(last) = tests.pop() {
        let is_safe = |test: &&Typed| !test.can_fail() && !test.expr.is_volatile();
        terms.extend(tests.iter().filter(is_safe).map(|test| test.expr.clone()));
        let guards = tests.into_iter().map(|test| (test.expr.is_not_true(), lit(false)));
        terms.push(searched_case(guards.collect(), last.expr));
    }
    terms
}

fn may_join(condition: &Expr) -> bool {
    let relations = |side: &Expr| {
        side.column_refs().into_iter().map(|column| column.relation.clone()).collect_vec()
    };
    match condition {
        _ if has(condition, is_subquery) => true,
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Eq | Operator::IsNotDistinctFrom,
            right,
        }) => {
            let (left, right) = (relations(left), relations(right));
            let is_one_table =
                left.iter().chain(&right).all_equal_value().is_ok_and(Option::is_some);
            condition.contains_outer() || !(left.is_empty() || right.is_empty() || is_one_table)
        }
        _ => false,
    }
}

/// `a = 1 OR a = 2` as `a IN (1, 2)`, which is one look-up however long it is.
fn merge_equalities(operands: Vec<Typed>) -> Vec<Typed> {
    let tested = |operand: &Typed| match &operand.expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if !left.is_volatile() => {
            right.as_literal().map(|_| left.as_ref().clone())
        }
        _ => None,
    };
    let mut merged = Vec::new();
    for (value, run) in &operands.into_iter().chunk_by(tested) {
        let run = run.collect_vec();
        let Some(value) = value.filter(|_| run.len() > 1) else {
            merged.extend(run);
            continue;
        };
        let literals = run.into_iter().filter_map(|operand| match operand.expr {
            Expr::BinaryExpr(equality) => Some(*equality.right),
            _ => None,
        });
        merged.push(Typed::condition(value.in_list(literals.collect(), false)));
    }
    merged
}

pub(crate) fn searched_case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if branches.is_empty() {
        return otherwise;
    }
    let branches = branches.into_iter().map(|(when, then)| (Box::new(when), Box::new(then)));
    Expr::Case(Case::new(None, branches.collect(), Some(Box::new(otherwise))))
}

pub(crate) fn case(branches: Vec<(Typed, Typed)>, otherwise: Typed) -> Result<Typed> {
    let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    results.push(otherwise);
    let (mut results, data_type) = unify(results)?;
    let mut otherwise = results.remove(conditions.len()).expr;
    let mut open = Vec::new();
    let conditions: Vec<_> = conditions.into_iter().map(Typed::into_condition).try_collect()?;
    for (condition, result) in conditions.into_iter().zip(results) {
        if condition.truth() == Some(true) {
            otherwise = result.expr;
            break;
        } else if condition.as_literal().is_none() {
            open.push((condition.expr, result.expr));
        }
    }
    Ok(Typed::new(searched_case(open, otherwise), data_type))
}

pub(crate) fn coalesce(values: Vec<Typed>) -> Result<Typed> {
    let (mut values, data_type) = unify(values)?;
    values.retain(|value| !value.as_literal().is_some_and(ScalarValue::is_null));
    if values.len() > 1 && !values[1..].iter().any(Typed::can_fail) {
        let _taking = Step::Coalesce.on(&values);
        let kernel = Kernel::new("coalesce", data_type, |batch| {
            batch.operands[1..].iter().try_fold(batch.column(0)?, |so_far, next| {
                Ok(zip(&is_not_null(&so_far)?, &so_far, next)?)
            })
        });
        return Ok(kernel.infallible().call(values));
    }
    let Some(last) = values.pop() else { return Typed::null(&data_type) };
    let values: Vec<_> =
        values.into_iter().map(|value| value.repeatable("coalesce")).try_collect()?;
    case(values.into_iter().map(|value| (value.is_not_null(), value)).collect(), last)
}
