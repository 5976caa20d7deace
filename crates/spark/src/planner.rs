//! From syntax to typed expressions and logical plans.

mod call;
mod explode;
mod expr;
mod from;
mod grouping;
mod interval;
mod lambda;
mod literal;
mod naming;
mod query;
mod scope;
mod select;
mod subquery;
mod values;
mod window;

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::datatypes::DataType;
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, TableReference};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use rowmark_sql::{Name, ast};
use rowmark_table::{AsOf, Error, Field, NameCase, Result, Type};

use self::expr::Binder;
use self::query::Surroundings;
use self::scope::{Rows, Scope};
use crate::functions::Session;
use crate::plans::{columns_of, project};
use crate::rules::pad_literals;
use crate::typed::Typed;
use crate::{Semantics, error, types};

/// Says what the table names in a query stand for.
#[async_trait]
pub trait Relations: Send + Sync {
    async fn resolve(&self, name: &Name, at: &AsOf) -> Result<Relation>;

    /// The rows that the commits from `first` to `last` changed.
    async fn changes(&self, name: &Name, _first: &AsOf, _last: &AsOf) -> Result<Relation> {
        Err(Error::unsupported(format!("the changes of {name} cannot be read here")))
    }
}

/// What a query reads of a table.
#[derive(Clone, PartialEq)]
enum Reading {
    At(AsOf),
    Changes(AsOf, AsOf),
}

#[derive(Clone)]
pub enum Relation {
    /// The last `hidden` columns can be named, but `*` leaves them out.
    Table { provider: Arc<dyn TableProvider>, hidden: usize },
    /// A view, a file reader or a buffered source; columns carry their real names.
    Plan(LogicalPlan),
}

/// How the fields of a struct find their places in a column of structs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StructMatch {
    ByName,
    ByPosition,
}

/// Plans the queries and expressions of one statement.
pub struct Planner<'a> {
    session: Session,
    relations: &'a dyn Relations,
    next_id: AtomicUsize,
}

impl<'a> Planner<'a> {
    /// The current time is that of `state.mark_start_execution()`, or else of this call.
    pub fn new(
        state: &'a SessionState,
        semantics: &'a Semantics,
        relations: &'a dyn Relations,
    ) -> Self {
        let now = state.execution_props().query_execution_start_time.or_else(|| {
            let mut properties = state.execution_props().clone();
            properties
                .mark_start_execution(state.config_options().clone())
                .query_execution_start_time
        });
        let session = Session {
            case: semantics.case,
            zone: semantics.time_zone.clone(),
            now: now.unwrap_or_default().timestamp_micros(),
        };
        Self { session, relations, next_id: AtomicUsize::new(1) }
    }

    /// The same planner, for SQL that a table stores: its names never depend on a setting.
    #[must_use]
    pub fn ignoring_case(mut self) -> Self {
        self.session.case = NameCase::Ignore;
        self
    }

    /// An unoptimised plan whose columns have Spark's names. Those that share a name differ in
    /// their qualifiers.
    pub async fn query(&self, query: &ast::Query) -> Result<LogicalPlan> {
        self.resolving(|context| {
            let Rows { plan, scope } = Surroundings::new(context).query(query)?;
            let mut seen = HashSet::new();
            let is_unique = scope.attributes.iter().all(|attribute| seen.insert(&attribute.name));
            let columns = scope.attributes.iter().enumerate().map(|(index, attribute)| {
                let qualifier = (!is_unique).then(|| TableReference::bare(index.to_string()));
                Expr::Column(attribute.column.clone()).alias_qualified(qualifier, &attribute.name)
            });
            project(plan, columns)
        })
        .await
    }

    /// The columns of `relation`, hidden ones too, in their order, ready for [`Self::expr`] to
    /// find under the qualifier `name`.
    pub fn scope(&self, relation: Relation, name: &Name) -> Result<LogicalPlan> {
        let qualifier = TableReference::bare(name.parts.join("."));
        Ok(match relation {
            Relation::Table { provider, .. } => from::scan(qualifier, provider)?,
            Relation::Plan(plan) => {
                let columns =
                    columns_of(&plan).into_iter().zip(scope::distinct_names(plan.schema()));
                project(
                    plan,
                    columns.map(|(column, name)| {
                        column.alias_qualified(Some(qualifier.clone()), name)
                    }),
                )?
            }
        })
    }

    /// A value for each row of one [`Self::scope`], or of a join of them.
    pub async fn expr(&self, expr: &ast::Expr, schema: &DFSchema) -> Result<Expr> {
        self.bind(schema, |binder| binder.expr(expr)).await
    }

    /// Like [`Self::expr`], for a test that rows pass or fail: it may be false instead of NULL.
    pub async fn condition(&self, expr: &ast::Expr, schema: &DFSchema) -> Result<Expr> {
        let condition = self.bind(schema, |binder| binder.condition(expr)).await?;
        // Not only as a rule of plans: a condition also chooses files by itself.
        Ok(pad_literals(condition, schema).map_err(error::from_datafusion)?.data)
    }

    /// `value` in the type of the column `to`, by Spark's rules for storing it there.
    pub fn assign(
        &self,
        value: Expr,
        schema: &DFSchema,
        to: &Field,
        structs: StructMatch,
    ) -> Result<Expr> {
        let names = (structs == StructMatch::ByName).then_some(self.session.case);
        let data_type = types::of_table_type(&to.data_type, &self.session.zone);
        Ok(self.typed(value, schema)?.store(&to.name, &data_type, names)?.expr)
    }

    /// Like [`Self::assign`], and a string is parsed as any primitive type.
    pub fn assign_parsing(
        &self,
        value: Expr,
        schema: &DFSchema,
        to: &Field,
        structs: StructMatch,
    ) -> Result<Expr> {
        let value = self.typed(value, schema)?;
        if value.data_type != DataType::Utf8View || to.data_type.is_nested() {
            return self.assign(value.expr, schema, to, structs);
        }
        let parsed = value.cast(&types::of_table_type(&to.data_type, &self.session.zone));
        Ok(parsed
            .map_err(|error| Error::from(error).context(format!("column `{}`", to.name)))?
            .expr)
    }

    /// `CAST(value AS to)`.
    pub fn cast(&self, value: Expr, schema: &DFSchema, to: &Type) -> Result<Expr> {
        Ok(self.typed(value, schema)?.cast(&types::of_table_type(to, &self.session.zone))?.expr)
    }

    fn typed(&self, value: Expr, schema: &DFSchema) -> error::Result<Typed> {
        let data_type = value.get_type(schema)?;
        scope::in_canonical_form(Typed::new(value.unalias(), data_type), &self.session.zone)
    }

    async fn bind(
        &self,
        schema: &DFSchema,
        bind: impl Fn(&Binder) -> error::Result<Typed> + Send + Sync,
    ) -> Result<Expr> {
        let scope = Scope::of_schema(schema);
        self.resolving(|context| Ok(bind(&Surroundings::new(context).binder(&scope, "here"))?.expr))
            .await
    }

    /// Planning is synchronous, and finding a table is not. So `plan` runs until it meets a table
    /// that is new to it, and again once that has been found.
    async fn resolving<T>(
        &self,
        plan: impl Fn(&Context) -> error::Result<T> + Send + Sync,
    ) -> Result<T> {
        let mut found = Vec::new();
        loop {
            let (name, at) = {
                let context = Context {
                    planner: self,
                    session: &self.session,
                    found: &found,
                    wanted: Cell::new(None),
                };
                let outcome = plan(&context);
                match context.wanted.take() {
                    Some(wanted) => wanted,
                    None => return Ok(outcome?),
                }
            };
            let relation = match &at {
                Reading::At(at) => self.relations.resolve(&name, at).await,
                Reading::Changes(first, last) => self.relations.changes(&name, first, last).await,
            };
            let relation = relation.map_err(|error| error.at(name.place))?;
            found.push((name.parts, at, relation));
        }
    }
}

/// What all parts of one attempt at planning share.
struct Context<'a> {
    planner: &'a Planner<'a>,
    session: &'a Session,
    found: &'a [(Vec<String>, Reading, Relation)],
    wanted: Cell<Option<(Name, Reading)>>,
}

impl Context<'_> {
    fn relation(&self, name: &Name, at: Reading) -> error::Result<Relation> {
        let known =
            self.found.iter().find(|(parts, version, _)| *parts == name.parts && *version == at);
        known.map(|(.., relation)| relation.clone()).ok_or_else(|| {
            self.wanted.set(Some((name.clone(), at)));
            error::invalid!("the table {name} has not been looked up")
        })
    }

    /// Within a plan each column has a name of its own, so DataFusion never has to choose.
    fn unique_name(&self, stem: &str) -> String {
        let stem: String = stem.chars().take(32).collect();
        format!("{stem}#{}", self.planner.next_id.fetch_add(1, Ordering::Relaxed))
    }
}
