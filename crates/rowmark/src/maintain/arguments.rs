//! The arguments of a procedure, matched with its parameters and evaluated.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use itertools::Itertools;
use rowmark_sql::ast::{self, Spanned};
use rowmark_sql::{Argument, Name, parse_expression, parse_name, place_of};
use rowmark_table::{Error, Field, Result, Type};

use super::Procedure;
use super::options::Options;
use crate::session::Execution;

pub(super) struct Parameter {
    name: &'static str,
    kind: Kind,
    is_required: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    Boolean,
    Number,
    Timestamp,
    TextMap,
    TextList,
    /// A list, or one text by itself.
    Texts,
    NumberList,
}

/// An argument that is NULL counts as left out.
pub(super) struct Arguments {
    procedure: &'static str,
    /// The catalog that the call names.
    catalog: Option<Vec<String>>,
    values: HashMap<&'static str, ArrayRef>,
    warnings: Vec<String>,
}

pub(super) const TABLE: Parameter = Parameter::required("table", Kind::Text);

impl Parameter {
    pub(super) const fn required(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, is_required: true }
    }

    pub(super) const fn optional(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, is_required: false }
    }
}

impl std::fmt::Display for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [open, close] = if self.is_required { ["", ""] } else { ["[", "]"] };
        write!(f, "{open}{} {}{close}", self.name, self.kind.data_type())
    }
}

impl Kind {
    fn data_type(self) -> Type {
        let part = |name: &str, data_type: Type| Box::new(Field::new(0, name, data_type));
        match self {
            Self::Text => Type::String,
            Self::Boolean => Type::Boolean,
            Self::Number => Type::Long,
            Self::Timestamp => Type::TIMESTAMP,
            Self::TextMap => {
                Type::Map { key: part("key", Type::String), value: part("value", Type::String) }
            }
            Self::TextList | Self::Texts => Type::List(part("element", Type::String)),
            Self::NumberList => Type::List(part("element", Type::Long)),
        }
    }
}

impl Arguments {
    pub(super) async fn bind(
        execution: &Execution,
        procedure: &Procedure,
        catalog: Option<String>,
        arguments: &[Argument],
    ) -> Result<Self> {
        let mut values = HashMap::new();
        for (position, Argument { name, value }) in arguments.iter().enumerate() {
            let place = name.as_ref().map_or_else(|| place_of(value.span()), |name| name.place);
            let Parameter { name, kind, .. } =
                parameter(procedure, position, name.as_ref()).map_err(|error| error.at(place))?;
            let is_alone = matches!((kind, value), (Kind::Texts, ast::Expr::Value(_)));
            let data_type = if is_alone { Type::String } else { kind.data_type() };
            let value = execution.engine.argument(value, &data_type, &execution.context).await;
            let value =
                value.map_err(|it| it.context(format!("the argument `{name}`")).at(place))?;
            if values.insert(*name, value).is_some() {
                return Err(
                    Error::invalid(format!("the argument `{name}` is given twice")).at(place)
                );
            }
        }
        values.retain(|_, value| value.logical_null_count() == 0);
        let mut required = procedure.parameters.iter().filter(|it| it.is_required);
        if let Some(Parameter { name, .. }) = required.find(|it| !values.contains_key(it.name)) {
            return Err(Error::invalid(format!("{} needs the argument `{name}`", procedure.name)));
        }
        let mut bound =
            Self { procedure: procedure.name, catalog: None, values, warnings: Vec::new() };
        if let Some(catalog) = catalog.filter(|_| bound.has(TABLE.name)) {
            bound.catalog = bound.qualifier(execution, catalog)?;
        }
        Ok(bound)
    }

    /// What goes before the table's name to put it in the call's `catalog`.
    fn qualifier(&self, execution: &Execution, catalog: String) -> Result<Option<Vec<String>>> {
        let (scope, table) = (&execution.scope, self.table()?);
        let own = scope.named_catalog(&table.parts).filter(|_| table.parts.len() > 2);
        let catalog = vec![catalog];
        match (own, scope.named_catalog(&catalog)) {
            (Some(own), _) if own.name() != catalog[0] => Err(Error::invalid(format!(
                "cannot run a procedure of the catalog {} on {table}",
                catalog[0]
            ))),
            (None, Some(called)) if called.name() != scope.current.catalog.name() => {
                let home = if table.parts.len() == 1 { scope.home_in(called) } else { Vec::new() };
                Ok(Some([catalog, home].concat()))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn table(&self) -> Result<Name> {
        let text = self.text(TABLE.name).unwrap_or_default();
        let name = parse_name(text).map_err(|error| self.blame(TABLE.name, error))?;
        let parts = self.catalog.iter().flatten().cloned().chain(name.parts).collect();
        Ok(Name { parts, place: None })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        Some(self.values.get(name)?.as_string_view_opt()?.value(0))
    }

    /// A text that holds an expression.
    pub(super) fn expression(&self, name: &str) -> Result<Option<ast::Expr>> {
        let parsed = self.text(name).map(parse_expression).transpose();
        parsed.map_err(|error| self.blame(name, error))
    }

    pub(super) fn boolean(&self, name: &str) -> Option<bool> {
        Some(self.values.get(name)?.as_boolean_opt()?.value(0))
    }

    pub(super) fn number(&self, name: &str) -> Option<i64> {
        Some(self.values.get(name)?.as_primitive_opt::<Int64Type>()?.value(0))
    }

    /// In milliseconds since the epoch.
    pub(super) fn time(&self, name: &str) -> Option<i64> {
        let micros = self.values.get(name)?.as_primitive_opt::<TimestampMicrosecondType>()?;
        Some(micros.value(0).div_euclid(1000))
    }

    /// Without its NULLs.
    pub(super) fn texts(&self, name: &str) -> Option<Vec<String>> {
        if let Some(text) = self.text(name) {
            return Some(vec![text.to_owned()]);
        }
        let texts = self.values.get(name)?.as_list_opt::<i32>()?.value(0);
        Some(texts.as_string_view_opt()?.iter().flatten().map(str::to_owned).collect())
    }

    /// A list of columns, or one text with commas between them.
    pub(super) fn columns(&self, name: &str) -> Vec<String> {
        match self.text(name) {
            Some(text) => text.split(',').map(|column| column.trim().to_owned()).collect(),
            None => self.texts(name).unwrap_or_default(),
        }
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        self.boolean(name) == Some(true)
    }

    pub(super) fn numbers(&self, name: &str) -> Option<Vec<i64>> {
        let numbers = self.values.get(name)?.as_list_opt::<i32>()?.value(0);
        Some(numbers.as_primitive_opt::<Int64Type>()?.iter().flatten().collect())
    }

    /// Without the entries whose value is NULL.
    pub(super) fn pairs(&self, name: &str) -> Option<Vec<(String, String)>> {
        let entries = self.values.get(name)?.as_map_opt()?.value(0);
        let [keys, values] = [0, 1].map(|part| entries.column(part).as_string_view_opt());
        let pairs = keys?.iter().zip(values?);
        Some(pairs.filter_map(|(key, value)| Some((key?.to_owned(), value?.to_owned()))).collect())
    }

    /// The argument `options`.
    pub(super) fn options(&self) -> Options {
        Options::new(self.procedure, self.pairs("options").unwrap_or_default())
    }

    /// Warns of those of `names` that are given: they only tune Spark.
    pub(super) fn ignore(&mut self, names: &[&str]) {
        let given = names.iter().filter(|name| self.values.contains_key(**name));
        self.warnings.extend(given.map(|name| format!("`{name}` has no effect in rowmark")));
    }

    pub(super) fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    /// An error within the text of an argument has no place in the statement.
    pub(super) fn blame(&self, name: &str, error: Error) -> Error {
        error.unplaced().context(format!("the argument `{name}`"))
    }
}

fn parameter(
    procedure: &Procedure,
    position: usize,
    name: Option<&Name>,
) -> Result<&'static Parameter> {
    let Procedure { name: procedure, parameters, .. } = procedure;
    let names = || parameters.iter().map(|parameter| parameter.name);
    let listed = format!("it takes {}", names().join(", "));
    let Some(name) = name.map(|name| name.parts.join(".")) else {
        let too_many = || Error::invalid(format!("too many arguments for {procedure}"));
        return parameters.get(position).ok_or_else(|| too_many().with_hint(listed));
    };
    parameters.iter().find(|it| it.name.eq_ignore_ascii_case(&name)).ok_or_else(|| {
        let error = Error::invalid(format!("{procedure} has no argument `{name}`"));
        error.with_hint(listed).suggesting(&name, names())
    })
}
