//! The columns that names can stand for.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;
use rowmark_table::NameCase;

use super::Context;
use crate::cast::Conversion;
use crate::error::{Result, invalid};
use crate::plans::project;
use crate::typed::Typed;
use crate::types;

/// Sets apart the second column of a name in a schema, which allows no such thing.
const REPEAT_MARK: char = '\0';

/// A plan, and what its columns are called in SQL.
#[derive(Clone)]
pub(super) struct Rows {
    pub plan: LogicalPlan,
    pub scope: Scope,
}

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub attributes: Vec<Attribute>,
}

#[derive(Clone)]
pub(super) struct Attribute {
    /// An alias, or the parts of a table's name with dots between them.
    pub qualifier: Option<Arc<str>>,
    pub name: String,
    pub column: Column,
    pub data_type: DataType,
    pub visibility: Visibility,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Visibility {
    Plain,
    /// One side's copy of a column that `USING` has merged.
    OnlyQualified,
    /// Never part of `*`.
    Hidden,
}

impl Rows {
    /// `values` for each row of `plan`, as columns that exist nowhere else.
    pub fn project(
        context: &Context,
        plan: LogicalPlan,
        values: Vec<(String, Typed)>,
    ) -> Result<Self> {
        let (attributes, exprs): (_, Vec<_>) =
            values.into_iter().map(|(name, value)| Attribute::define(context, name, value)).unzip();
        Ok(Self { plan: project(plan, exprs)?, scope: Scope { attributes } })
    }

    /// The same rows in new columns, so that they can meet themselves in a join.
    pub fn renewed(self, context: &Context) -> Result<Self> {
        let values = self.scope.values(&context.session.zone)?;
        Self::project(context, self.plan, values)
    }
}

impl Attribute {
    /// A new column, and the expression that gives it `value`.
    pub fn define(context: &Context, name: String, value: Typed) -> (Self, Expr) {
        let unique = context.unique_name(&name);
        let column = Column::from_name(&unique);
        let attribute = Self {
            qualifier: None,
            name,
            column,
            data_type: value.data_type,
            visibility: Visibility::Plain,
        };
        (attribute, value.expr.alias(unique))
    }

    pub fn is_hidden(&self) -> bool {
        self.visibility == Visibility::Hidden
    }

    pub fn value(&self, zone: &Arc<str>) -> Result<Typed> {
        in_canonical_form(Typed::new(self.column.clone().into(), self.data_type.clone()), zone)
            .map_err(|error| error.context(format!("column `{}`", self.name)))
    }

    /// The value as a subquery sees it.
    pub fn outer_value(&self, zone: &Arc<str>) -> Result<Typed> {
        let field = arrow::datatypes::Field::new("", self.data_type.clone(), true);
        let reference = Expr::OuterReferenceColumn(field.into(), self.column.clone());
        in_canonical_form(Typed::new(reference, self.data_type.clone()), zone)
    }

    /// Whether `written`, a dotted name, is the qualifier or its last parts.
    pub fn is_under(&self, written: &str, case: NameCase) -> bool {
        self.qualifier.as_deref().is_some_and(|qualifier| {
            let endings = qualifier.match_indices('.').map(|(dot, _)| &qualifier[dot + 1..]);
            std::iter::once(qualifier).chain(endings).any(|ending| case.same(ending, written))
        })
    }
}

impl Scope {
    pub fn of_schema(schema: &DFSchema) -> Self {
        let attributes = schema.iter().map(|(qualifier, field)| Attribute {
            qualifier: qualifier.map(|qualifier| qualifier.table().into()),
            name: field.name().split(REPEAT_MARK).next().unwrap_or_default().to_owned(),
            column: Column::new(qualifier.cloned(), field.name()),
            data_type: field.data_type().clone(),
            visibility: Visibility::Plain,
        });
        Self { attributes: attributes.collect() }
    }

    pub fn visible(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.visibility == Visibility::Plain)
    }

    /// What `*` stands for.
    pub fn values(&self, zone: &Arc<str>) -> Result<Vec<(String, Typed)>> {
        self.visible()
            .map(|attribute| Ok((attribute.name.clone(), attribute.value(zone)?)))
            .collect()
    }

    /// The column that a dotted name starts with, and how many parts it takes to name that.
    pub fn find(&self, parts: &[&str], case: NameCase) -> Result<Option<(&Attribute, usize)>> {
        for (position, name) in parts.iter().enumerate().rev() {
            let qualifier = parts[..position].join(".");
            let matches = (self.attributes.iter())
                .filter(|attribute| case.same(&attribute.name, name))
                .filter(|attribute| position == 0 || attribute.is_under(&qualifier, case))
                .min_set_by_key(|attribute| attribute.visibility);
            match matches[..] {
                [] => {}
                [only] => return Ok(Some((only, position + 1))),
                [one, other, ..] => {
                    let error = invalid!("column `{}` is ambiguous", parts[..=position].join("."));
                    return Err(match (&one.qualifier, &other.qualifier) {
                        (Some(first), Some(second)) if first != second => {
                            error.with_hint(format!("write `{first}.{name}` or `{second}.{name}`"))
                        }
                        _ if one.name != other.name => error
                            .with_hint("SET spark.sql.caseSensitive = true tells the names apart"),
                        _ => error,
                    });
                }
            }
        }
        Ok(None)
    }
}

/// The names of a schema's fields, made distinct in a way that [`Scope::of_schema`] undoes.
pub(super) fn distinct_names(schema: &DFSchema) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = schema.fields().iter().map(|field| field.name()).enumerate();
    names
        .map(
            |(index, name)| {
                if seen.insert(name) { name.clone() } else { format!("{name}{REPEAT_MARK}{index}") }
            },
        )
        .collect()
}

pub(super) fn in_canonical_form(value: Typed, zone: &Arc<str>) -> Result<Typed> {
    let canonical = types::canonical(&value.data_type, zone)?;
    value.convert(&canonical, Conversion::default())
}
