//! From a DataFusion predicate to a `Filter`.
//!
//! A filter must match exactly the rows on which the predicate is TRUE, because "all" deletes
//! files unread. Whatever cannot be said exactly is `Opaque`.

use arrow::datatypes::{self, DataType};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{InList, ScalarFunction};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, Operator};
use rowmark_table::{Comparison, Field, Filter, TimeUnit, Type, Value, values_of};

use super::KeySet;
use super::columns::{Column, ColumnKind};

pub(super) fn to_filter(predicate: &Expr, columns: &[Column]) -> Filter {
    Translator { columns }.rows_where(predicate, true)
}

/// Whether values of `data_type` compare with a column of `column_type` as they are.
pub(super) fn is_comparable(column_type: &Type, data_type: &DataType) -> bool {
    use datatypes::TimeUnit::{Microsecond, Nanosecond};
    match (column_type, data_type) {
        (Type::Byte | Type::Short | Type::Int | Type::Long, _) => data_type.is_signed_integer(),
        (Type::Decimal { scale, .. }, DataType::Decimal128(_, other)) => *scale as i8 == *other,
        (Type::Timestamp { unit, zoned }, DataType::Timestamp(other, zone)) => {
            *zoned == zone.is_some()
                && matches!(
                    (unit, other),
                    (TimeUnit::Micros, Microsecond) | (TimeUnit::Nanos, Nanosecond)
                )
        }
        (Type::Boolean, DataType::Boolean)
        | (Type::Float | Type::Double, DataType::Float32 | DataType::Float64)
        | (Type::Date, DataType::Date32)
        | (Type::Time, DataType::Time64(Microsecond))
        | (Type::String, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
        | (
            Type::Binary | Type::Fixed(_),
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView,
        ) => true,
        // UUIDs are compared as text here, and engines disagree on the order of their bytes.
        _ => false,
    }
}

struct Translator<'a> {
    columns: &'a [Column],
}

impl<'a> Translator<'a> {
    /// The rows on which `expr` has the value `truth`, which is never those where it is NULL.
    fn rows_where(&self, expr: &Expr, truth: bool) -> Filter {
        self.try_rows_where(expr, truth).unwrap_or(Filter::Opaque)
    }

    fn try_rows_where(&self, expr: &Expr, truth: bool) -> Option<Filter> {
        let either = |parts: Vec<Filter>, all: bool| {
            if all { Filter::And(parts) } else { Filter::Or(parts) }
        };
        Some(match expr {
            Expr::Alias(alias) => self.rows_where(&alias.expr, truth),
            Expr::Literal(ScalarValue::Boolean(Some(value)), _) if *value == truth => Filter::True,
            Expr::Literal(ScalarValue::Boolean(_) | ScalarValue::Null, _) => Filter::False,
            Expr::Not(inner) => self.rows_where(inner, !truth),
            Expr::IsTrue(inner) if truth => self.rows_where(inner, true),
            Expr::IsFalse(inner) if truth => self.rows_where(inner, false),
            Expr::IsNull(inner) => null_test(self.field(inner)?.id, truth),
            Expr::IsNotNull(inner) => null_test(self.field(inner)?.id, !truth),
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let parts =
                    split_binary(expr, *op).into_iter().map(|part| self.rows_where(part, truth));
                either(parts.collect(), (*op == Operator::And) == truth)
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match left.as_ref() {
                Expr::Literal(..) => self.compare(right, op.swap()?, left, truth)?,
                _ => self.compare(left, *op, right, truth)?,
            },
            Expr::Between(Between { expr, negated, low, high }) => {
                let inside = truth != *negated;
                let low = self.compare(expr, Operator::GtEq, low, inside)?;
                either(vec![low, self.compare(expr, Operator::LtEq, high, inside)?], inside)
            }
            Expr::InList(InList { expr, list, negated }) => {
                let field = self.field(expr)?;
                let values: Vec<_> =
                    list.iter().map(|item| literal(item, field)).collect::<Option<_>>()?;
                let has_null = values.contains(&None);
                let values = values.into_iter().flatten().collect();
                match (truth != *negated, has_null) {
                    (true, _) => Filter::one_of(field.id, values),
                    (false, false) => Filter::none_of(field.id, values),
                    (false, true) => Filter::False,
                }
            }
            Expr::Like(Like {
                negated,
                expr,
                pattern,
                escape_char: None | Some('\\'),
                case_insensitive: false,
            }) => {
                let field = self.field(expr)?;
                let Value::String(pattern) = literal(pattern, field)?? else { return None };
                let prefix = pattern
                    .strip_suffix('%')
                    .filter(|prefix| !prefix.contains(['%', '_', '\\']))?;
                starts_with(field.id, prefix, truth != *negated)?
            }
            Expr::ScalarFunction(ScalarFunction { func, args }) => {
                let field = self.field(args.first()?)?;
                match (KeySet::within(func), args.as_slice()) {
                    (Some(keys), _) if truth => keys.filter(field.id),
                    (None, [_, prefix]) if func.name() == "starts_with" => {
                        let Value::String(prefix) = literal(prefix, field)?? else { return None };
                        starts_with(field.id, &prefix, truth)?
                    }
                    _ => return None,
                }
            }
            _ => {
                let field = self.field(expr).filter(|field| field.data_type == Type::Boolean)?;
                Filter::one_of(field.id, vec![Value::Boolean(truth)])
            }
        })
    }

    fn compare(&self, column: &Expr, op: Operator, value: &Expr, truth: bool) -> Option<Filter> {
        let field = self.field(column)?;
        let id = field.id;
        let op = if truth { op } else { op.negate()? };
        Some(match (op, literal(value, field)?) {
            (Operator::IsNotDistinctFrom, None) => Filter::IsNull(id),
            (Operator::IsDistinctFrom, None) => Filter::IsNotNull(id),
            (Operator::Eq | Operator::IsNotDistinctFrom, Some(value)) => {
                Filter::one_of(id, vec![value])
            }
            (Operator::NotEq, Some(value)) => Filter::none_of(id, vec![value]),
            (Operator::IsDistinctFrom, Some(value)) => {
                Filter::Or(vec![Filter::IsNull(id), Filter::none_of(id, vec![value])])
            }
            (Operator::Lt, Some(value)) => Filter::Compare(id, Comparison::Less, value),
            (Operator::LtEq, Some(value)) => Filter::Compare(id, Comparison::AtMost, value),
            (Operator::Gt, Some(value)) => Filter::Compare(id, Comparison::Greater, value),
            (Operator::GtEq, Some(value)) => Filter::Compare(id, Comparison::AtLeast, value),
            _ => return None,
        })
    }

    /// The field whose values `expr` has, unchanged.
    fn field(&self, expr: &Expr) -> Option<&'a Field> {
        match expr {
            Expr::Column(name) => self.columns.iter().find_map(|column| match &column.kind {
                ColumnKind::Stored(field) if column.name == name.name => Some(field),
                _ => None,
            }),
            Expr::Cast(cast) => self
                .field(&cast.expr)
                .filter(|f| is_widened_to(&f.data_type, cast.field.data_type())),
            Expr::ScalarFunction(ScalarFunction { func, args }) => {
                let (first, names) = args.split_first()?;
                match func.name() {
                    "normalize_float" => self.field(first),
                    "get_field" => names.iter().try_fold(self.field(first)?, |parent, name| {
                        let (Type::Struct(fields), Expr::Literal(name, _)) =
                            (&parent.data_type, name)
                        else {
                            return None;
                        };
                        let name = name.try_as_str()??;
                        fields.iter().find(|field| field.name == name)
                    }),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// Whether a cast to `to` leaves every value of the type `from` as it is.
pub(crate) fn is_widened_to(from: &Type, to: &DataType) -> bool {
    match (from, to) {
        (Type::Byte, DataType::Int16 | DataType::Int32 | DataType::Int64)
        | (Type::Short, DataType::Int32 | DataType::Int64)
        | (Type::Int, DataType::Int64)
        | (Type::Float, DataType::Float64) => true,
        (Type::Decimal { precision, .. }, DataType::Decimal128(wider, _)) => {
            wider >= precision && is_comparable(from, to)
        }
        (Type::String | Type::Binary, _) => is_comparable(from, to),
        _ => false,
    }
}

/// The constant that `expr` is, or `Some(None)` for NULL.
fn literal(expr: &Expr, field: &Field) -> Option<Option<Value>> {
    let Expr::Literal(scalar, _) = expr else { return None };
    if scalar.is_null() {
        return Some(None);
    }
    is_comparable(&field.data_type, &scalar.data_type()).then_some(())?;
    values_of(&scalar.to_array().ok()?).ok()?.pop()
}

fn null_test(column: i32, is_null: bool) -> Filter {
    if is_null { Filter::IsNull(column) } else { Filter::IsNotNull(column) }
}

fn starts_with(column: i32, prefix: &str, truth: bool) -> Option<Filter> {
    let first = Value::String(prefix.to_owned());
    let beyond = first.above_all_extensions()?;
    let compare = |comparison, value| Filter::Compare(column, comparison, value);
    Some(if truth {
        Filter::And(vec![compare(Comparison::AtLeast, first), compare(Comparison::Less, beyond)])
    } else {
        Filter::Or(vec![compare(Comparison::Less, first), compare(Comparison::AtLeast, beyond)])
    })
}
