//! Function calls, in all their syntaxes.

use itertools::Itertools;
use rowmark_sql::Name;
use rowmark_sql::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, NullTreatment};

use super::expr::Binder;
use super::naming;
use crate::error::{Result, invalid, unsupported};
use crate::functions::{self, Kind, Modifiers};
use crate::typed::Typed;

impl Binder<'_> {
    pub fn call(&self, expr: &ast::Expr) -> Result<Typed> {
        use ast::Expr::*;
        match expr {
            Function(function) => self.function(function),
            Tuple(values) | Struct { values, .. } => {
                let fields =
                    values.iter().enumerate().map(|(index, value)| self.struct_field(index, value));
                functions::make_struct(fields.collect::<Result<_>>()?)
            }
            Substring { expr, substring_from, substring_for, .. } => self.builtin(
                "substring",
                [expr].into_iter().chain(substring_from).chain(substring_for).map(AsRef::as_ref),
            ),
            Position { expr, r#in } => self.builtin("position", [&**expr, r#in]),
            Overlay { expr, overlay_what, overlay_from, overlay_for } => self.builtin(
                "overlay",
                [expr, overlay_what, overlay_from]
                    .into_iter()
                    .chain(overlay_for)
                    .map(AsRef::as_ref),
            ),
            Trim { trim_where, trim_what, expr, .. } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                self.builtin(name, trim_what.iter().chain([expr]).map(AsRef::as_ref))
            }
            Lambda(_) => Err(unsupported!("a lambda in this place")),
            other => Err(unsupported!("`{other}`")),
        }
    }

    fn struct_field(&self, index: usize, value: &ast::Expr) -> Result<(String, Typed)> {
        match value {
            ast::Expr::Named { expr, name } => Ok((name.value.clone(), self.expr(expr)?)),
            other => {
                let name = naming::of_column(other)
                    .map_or_else(|| format!("col{}", index + 1), str::to_owned);
                Ok((name, self.expr(other)?))
            }
        }
    }

    fn function(&self, function: &ast::Function) -> Result<Typed> {
        let name = Name::from(&function.name).to_string().to_lowercase();
        let (arguments, list) = match &function.args {
            ast::FunctionArguments::List(list) => (&list.args[..], Some(list)),
            _ => (&[][..], None),
        };
        let mut modifiers = self.modifiers(function, list)?;
        match functions::kind(&name)? {
            Kind::Scalar if modifiers != Modifiers::default() || function.over.is_some() => {
                Err(invalid!("{name} is not an aggregate or window function"))
            }
            Kind::Scalar if functions::takes_lambda(&name) => {
                functions::call(&name, self.lambda_arguments(&name, arguments)?, self.session())
            }
            Kind::Scalar if name == "struct" => {
                functions::make_struct(self.arguments(&name, arguments)?)
            }
            Kind::Scalar => {
                functions::call(&name, unnamed(self.arguments(&name, arguments)?), self.session())
            }
            Kind::Window if function.over.is_none() => Err(invalid!("{name} needs an OVER clause")),
            kind => {
                let inner = self.within(&name, function.over.is_some())?;
                modifiers.window =
                    function.over.as_ref().map(|over| self.window(over, kind)).transpose()?;
                let arguments = match arguments {
                    [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                        if name == "count" && !modifiers.is_distinct =>
                    {
                        vec![Typed::literal(1)]
                    }
                    _ => unnamed(inner.arguments(&name, arguments)?),
                };
                if arguments.iter().any(|argument| argument.expr.contains_outer()) {
                    return Err(unsupported!("{name} of a column of the outer query"));
                }
                functions::aggregate(&name, arguments, &modifiers, self.session())
            }
        }
    }

    /// The binder for the arguments of an aggregate or window function.
    fn within(&self, name: &str, has_window: bool) -> Result<Self> {
        match has_window {
            true if self.windows.is_some() => {
                Ok(Self { windows: None, position: "in a window function", ..*self })
            }
            false if self.has_aggregate.is_some() => {
                self.has_aggregate.inspect(|it| it.set(true));
                Ok(self.before_aggregation())
            }
            true => Err(invalid!("the window function {name} is not allowed {}", self.position)),
            false => {
                Err(invalid!("the aggregate function {name} is not allowed {}", self.position))
            }
        }
    }

    fn before_aggregation(&self) -> Self {
        Self {
            has_aggregate: None,
            windows: None,
            prefers_aliases: false,
            position: "in an aggregate function",
            ..*self
        }
    }

    fn modifiers(
        &self,
        function: &ast::Function,
        list: Option<&ast::FunctionArgumentList>,
    ) -> Result<Modifiers> {
        let mut nulls = function.null_treatment;
        for clause in list.iter().flat_map(|list| &list.clauses) {
            match clause {
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => nulls = Some(*treatment),
                other => return Err(unsupported!("`{other}` among a function's arguments")),
            }
        }
        if !function.within_group.is_empty() {
            return Err(unsupported!("WITHIN GROUP"));
        }
        let filter =
            function.filter.as_ref().map(|filter| self.before_aggregation().condition(filter));
        Ok(Modifiers {
            is_distinct: list.is_some_and(|list| {
                list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct)
            }),
            ignores_nulls: nulls == Some(NullTreatment::IgnoreNulls),
            filter: filter.transpose()?.map(|filter| filter.expr),
            window: None,
        })
    }

    /// The arguments, each with the name that it would have as the field of a struct.
    fn arguments(&self, function: &str, arguments: &[FunctionArg]) -> Result<Vec<(String, Typed)>> {
        let mut values = Vec::new();
        for argument in arguments {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Identifier(unit)))
                    if values.is_empty()
                        && functions::starts_with_unit(function, arguments.len()) =>
                {
                    values.push((String::new(), Typed::text(&unit.value)));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    values.push(self.struct_field(values.len(), value)?)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => values.extend(self.star(None)?),
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name))
                    if function != "count" =>
                {
                    values.extend(self.star(Some(name))?);
                }
                other => return Err(unsupported!("the argument `{other}`")),
            }
        }
        Ok(values)
    }

    /// What `*` or `name.*` stands for: the columns of a table, or the fields of a struct.
    pub fn star(&self, name: Option<&ast::ObjectName>) -> Result<Vec<(String, Typed)>> {
        let session = self.session();
        let Some(name) = name else { return self.scope.values(&session.zone) };
        let written = Name::from(name);
        let qualifier = written.parts.join(".");
        let columns = (self.scope.attributes.iter())
            .filter(|column| column.is_under(&qualifier, session.case) && !column.is_hidden())
            .map(|column| Ok((column.name.clone(), column.value(&session.zone)?)))
            .collect::<Result<Vec<_>>>()?;
        if !columns.is_empty() {
            return Ok(columns);
        }
        let parts = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect_vec();
        (self.name(&parts).ok().and_then(|value| functions::all_fields(&value))).ok_or_else(|| {
            invalid!("`{qualifier}` is neither a table nor a struct here").at(written.place)
        })
    }
}

fn unnamed(values: Vec<(String, Typed)>) -> Vec<Typed> {
    values.into_iter().map(|(_, value)| value).collect()
}
