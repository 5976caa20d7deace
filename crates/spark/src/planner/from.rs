//! The FROM clause: tables and joins.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::{JoinType, ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, Operator};
use itertools::Itertools;
use rowmark_sql::ast::{self, JoinConstraint, JoinOperator, Spanned, TableFactor};
use rowmark_sql::{Name, place_of};
use rowmark_table::AsOf;

use super::explode::Explode;
use super::expr::place;
use super::query::Surroundings;
use super::scope::{Attribute, Rows, Scope, Visibility};
use super::{Reading, Relation};
use crate::compare::compare;
use crate::error::{Result, invalid, unsupported};
use crate::logic::coalesce;
use crate::plans::{columns_of, join, project};
use crate::rules::check_size;
use crate::typed::Typed;

impl Surroundings<'_> {
    pub fn from(&self, tables: &[ast::TableWithJoins]) -> Result<Rows> {
        let Some((first, rest)) = tables.split_first() else {
            return Ok(Rows {
                plan: LogicalPlanBuilder::empty(true).build()?,
                scope: Scope::default(),
            });
        };
        rest.iter().try_fold(self.joined(first)?, |left, right| {
            self.join(left, self.joined(right)?, JoinType::Inner, &JoinConstraint::None)
        })
    }

    fn joined(&self, table: &ast::TableWithJoins) -> Result<Rows> {
        use JoinOperator::*;
        table.joins.iter().try_fold(self.factor(&table.relation)?, |left, next| {
            let (kind, constraint) = match &next.join_operator {
                Join(on) | Inner(on) | CrossJoin(on) => (JoinType::Inner, on),
                Left(on) | LeftOuter(on) => (JoinType::Left, on),
                Right(on) | RightOuter(on) => (JoinType::Right, on),
                FullOuter(on) => (JoinType::Full, on),
                Semi(on) | LeftSemi(on) => (JoinType::LeftSemi, on),
                Anti(on) | LeftAnti(on) => (JoinType::LeftAnti, on),
                _ => return Err(unsupported!("this kind of join").at(place_of(next.relation.span()))),
            };
            self.join(left, self.factor(&next.relation)?, kind, constraint)
        })
    }

    fn factor(&self, factor: &TableFactor) -> Result<Rows> {
        let (rows, alias) = match factor {
            // Or else the value of a parameter could choose the table.
            TableFactor::Table { name, .. }
                if name
                    .0
                    .iter()
                    .filter_map(|it| it.as_ident())
                    .any(|it| it.quote_style == Some('\'')) =>
            {
                return Err(
                    invalid!("expected a table's name, found a string").at(Name::from(name).place)
                );
            }
            TableFactor::Table {
                name,
                alias,
                args: Some(call),
                sample: None,
                version: None,
                ..
            } => (self.table_function(&name.into(), &call.args)?, alias),
            TableFactor::Table {
                name,
                alias,
                version,
                sample: None,
                with_hints,
                with_ordinality: false,
                ..
            } if with_hints.is_empty() => (self.table(&name.into(), version.as_ref())?, alias),
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                (self.query(subquery)?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.joined(table_with_joins)?, alias)
            }
            other => {
                let feature = match other {
                    TableFactor::Table { sample: Some(_), .. }
                    | TableFactor::Derived { sample: Some(_), .. } => "TABLESAMPLE",
                    TableFactor::Derived { .. } | TableFactor::Function { .. } => "LATERAL",
                    TableFactor::Pivot { .. } => "PIVOT",
                    TableFactor::Unpivot { .. } => "UNPIVOT",
                    _ => "this kind of table",
                };
                return Err(unsupported!("{feature}").at(place_of(other.span())));
            }
        };
        aliased(rows, alias.as_ref())
    }

    fn table(&self, name: &Name, version: Option<&ast::TableVersion>) -> Result<Rows> {
        let case = self.context.session.case;
        let named = self
            .named
            .iter()
            .rfind(|table| matches!(&name.parts[..], [only] if case.same(only, &table.0)));
        let qualifier = name.parts.join(".");
        let rows = match (named, version) {
            (Some(table), None) => table.1.clone().renewed(self.context)?,
            (Some(_), Some(_)) => {
                return Err(
                    invalid!("`{name}` is defined by WITH and has no history").at(name.place)
                );
            }
            (None, _) => {
                let at = version.map_or(Ok(AsOf::Head), |version| self.as_of(version))?;
                self.open(&qualifier, self.context.relation(name, Reading::At(at))?)?
            }
        };
        Ok(qualified(rows, &qualifier))
    }

    /// The columns of `relation`, in a plan that shares no name with another.
    pub fn open(&self, label: &str, relation: Relation) -> Result<Rows> {
        let mut rows = match relation {
            Relation::Plan(plan) => {
                Rows { scope: Scope::of_schema(plan.schema()), plan }.renewed(self.context)?
            }
            Relation::Table { provider, hidden } => {
                let plan = scan(TableReference::bare(self.context.unique_name(label)), provider)?;
                let mut scope = Scope::of_schema(plan.schema());
                scope
                    .attributes
                    .iter_mut()
                    .rev()
                    .take(hidden)
                    .for_each(|column| column.visibility = Visibility::Hidden);
                Rows { plan, scope }
            }
        };
        rows.scope.attributes.iter_mut().for_each(|column| column.qualifier = None);
        Ok(rows)
    }

    fn as_of(&self, version: &ast::TableVersion) -> Result<AsOf> {
        match version {
            ast::TableVersion::VersionAsOf(written) => {
                let text = written.to_string();
                let text = text
                    .strip_prefix('\'')
                    .and_then(|text| text.strip_suffix('\''))
                    .unwrap_or(&text);
                Ok(text.parse().map_or_else(|_| AsOf::Reference(text.to_owned()), AsOf::Version))
            }
            ast::TableVersion::TimestampAsOf(expr) => {
                let time = self
                    .standalone(expr, "in TIMESTAMP AS OF")?
                    .cast(&self.context.session.timestamp());
                match time.and_then(|time| time.constant("TIMESTAMP AS OF")) {
                    Ok(ScalarValue::TimestampMicrosecond(Some(micros), _)) => {
                        Ok(AsOf::Time(micros.div_euclid(1000)))
                    }
                    Ok(_) => Err(invalid!("TIMESTAMP AS OF must not be NULL").at(place(expr))),
                    Err(error) => Err(error.at(place(expr))),
                }
            }
            other => Err(unsupported!("`{other}`")),
        }
    }

    fn table_function(&self, name: &Name, arguments: &[ast::FunctionArg]) -> Result<Rows> {
        if let Some(call) = Explode::named(name, arguments) {
            let (plan, attributes) = self.explode(&self.from(&[])?, &call, &[])?;
            return Ok(Rows { plan, scope: Scope { attributes } });
        }
        let arguments = arguments.iter().map(|argument| match argument {
            ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(value)) => {
                self.standalone(value, "in FROM")
            }
            other => Err(unsupported!("the argument `{other}`")),
        });
        match name.to_string().to_lowercase().as_str() {
            "range" => self.range(arguments.try_collect()?),
            "table_changes" => self.table_changes(arguments.try_collect()?),
            other => Err(unsupported!("the table function `{other}`")),
        }
        .map_err(|error| error.at(name.place))
    }

    fn table_changes(&self, arguments: Vec<Typed>) -> Result<Rows> {
        const WITHIN: &str = "table_changes";
        let mut arguments = arguments.into_iter();
        let (Some(table), Some(first), last, None) =
            (arguments.next(), arguments.next(), arguments.next(), arguments.next())
        else {
            return Err(invalid!(
                "{WITHIN} takes a table, a first version or time, and perhaps a last"
            ));
        };
        let table = table.constant_text("the table of table_changes")?;
        let point = |point: Typed| {
            let is_version = point.data_type.is_integer()
                || matches!(point.constant(WITHIN)?, ScalarValue::Utf8View(Some(it)) if it.parse::<i64>().is_ok());
            let to = if is_version { DataType::Int64 } else { self.context.session.timestamp() };
            match point.cast(&to)?.constant(WITHIN)? {
                ScalarValue::Int64(Some(version)) => Ok(AsOf::Version(version)),
                ScalarValue::TimestampMicrosecond(Some(micros), _) => {
                    Ok(AsOf::Time(micros.div_euclid(1000)))
                }
                _ => Err(invalid!("an argument of {WITHIN} is NULL")),
            }
        };
        let reading = Reading::Changes(point(first)?, last.map_or(Ok(AsOf::Head), point)?);
        let name = rowmark_sql::parse_name(&table).map_err(rowmark_table::Error::unplaced)?;
        self.open(WITHIN, self.context.relation(&Name { place: None, ..name }, reading)?)
    }

    fn join(
        &self,
        left: Rows,
        right: Rows,
        kind: JoinType,
        constraint: &JoinConstraint,
    ) -> Result<Rows> {
        check_size(&left.plan)?;
        let case = self.context.session.case;
        let on = match constraint {
            JoinConstraint::On(condition) => Some(condition),
            JoinConstraint::None => None,
            JoinConstraint::Using(names) => {
                return self.join_using(
                    left,
                    right,
                    kind,
                    &names.iter().map(Name::from).collect_vec(),
                );
            }
            JoinConstraint::Natural => {
                let shared = (left.scope.visible())
                    .filter(|one| {
                        right.scope.visible().any(|other| case.same(&one.name, &other.name))
                    })
                    .map(|shared| Name { parts: vec![shared.name.clone()], place: None })
                    .collect_vec();
                return self.join_using(left, right, kind, &shared);
            }
        };
        let both =
            Scope { attributes: [left.scope.attributes.clone(), right.scope.attributes].concat() };
        let condition = on.map(|on| self.binder(&both, "in ON").condition(on)).transpose()?;
        let plan =
            join(left.plan, right.plan, kind, condition.into_iter().map(|on| on.expr).collect())?;
        Ok(Rows { plan, scope: if keeps_both_sides(kind) { both } else { left.scope } })
    }

    /// Each named column appears once, and first; each side's own stays within reach of its alias.
    fn join_using(
        &self,
        mut left: Rows,
        mut right: Rows,
        kind: JoinType,
        names: &[Name],
    ) -> Result<Rows> {
        let (mut conditions, mut merged) = (Vec::new(), Vec::new());
        for name in names {
            let (one, other) =
                (self.take_key(&mut left.scope, name)?, self.take_key(&mut right.scope, name)?);
            conditions.push(compare(one.1.clone(), Operator::Eq, other.1.clone())?.expr);
            let (name, value) = match kind {
                JoinType::Right => other,
                JoinType::Full => (one.0, coalesce(vec![one.1, other.1])?),
                _ => one,
            };
            merged.push(Attribute::define(self.context, name, value));
        }
        let (mut attributes, definitions): (Vec<_>, Vec<_>) = merged.into_iter().unzip();
        attributes.extend(left.scope.attributes);
        attributes.extend(right.scope.attributes.into_iter().filter(|_| keeps_both_sides(kind)));
        let joined = join(left.plan, right.plan, kind, conditions)?;
        let columns = [definitions, columns_of(&joined)].concat();
        Ok(Rows { plan: project(joined, columns)?, scope: Scope { attributes } })
    }

    fn take_key(&self, side: &mut Scope, name: &Name) -> Result<(String, Typed)> {
        let session = self.context.session;
        let missing =
            || invalid!("USING names `{name}`, which is not a column of both sides").at(name.place);
        let key = side.find(&[&name.parts.join(".")], session.case)?.ok_or_else(missing)?.0.clone();
        for attribute in
            side.attributes.iter_mut().filter(|attribute| attribute.column == key.column)
        {
            attribute.visibility = Visibility::OnlyQualified;
        }
        Ok((key.name.clone(), key.value(&session.zone)?))
    }
}

fn keeps_both_sides(kind: JoinType) -> bool {
    !matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti)
}

pub(super) fn scan(
    qualifier: TableReference,
    provider: Arc<dyn TableProvider>,
) -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::scan(qualifier, provider_as_source(provider), None)?.build()?)
}

fn qualified(mut rows: Rows, qualifier: &str) -> Rows {
    let qualifier = Arc::<str>::from(qualifier);
    rows.scope.attributes.retain(|attribute| attribute.visibility != Visibility::OnlyQualified);
    rows.scope
        .attributes
        .iter_mut()
        .for_each(|attribute| attribute.qualifier = Some(qualifier.clone()));
    rows
}

/// Applies `AS name` or `AS name(a, b)`.
pub(super) fn aliased(rows: Rows, alias: Option<&ast::TableAlias>) -> Result<Rows> {
    let Some(alias) = alias else { return Ok(rows) };
    let mut rows = qualified(rows, &alias.name.value);
    let (named, present) = (alias.columns.len(), rows.scope.visible().count());
    if named != 0 && named != present {
        return Err(invalid!(
            "`{}` names {named} columns, but there are {present}",
            alias.name.value
        )
        .at(place_of(alias.name.span)));
    }
    let visible = rows.scope.attributes.iter_mut().filter(|attribute| !attribute.is_hidden());
    visible
        .zip(&alias.columns)
        .for_each(|(attribute, column)| attribute.name.clone_from(&column.name.value));
    Ok(rows)
}
