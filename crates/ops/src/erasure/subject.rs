//! Whom a request is about.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_engine::{Context, Engine, Intake, Keys, Test, input_files};
use rowmark_sql::{
    depends_on_more_than_the_row, literals_in, names_in, parse_expression, without_literals,
};
use rowmark_table::{
    Error, ErrorKind, Field, Filter, NameCase, Result, Schema, Secret, Snapshot, TableInfo, Type,
    Value, paddings,
};
use serde::{Deserialize, Serialize};

use super::Request;
use super::key_list::KeyList;

/// How the user names the rows.
#[derive(Clone, Debug)]
pub enum Selection {
    Where(String),
    /// A file whose columns are some of the table's, with the options of its format.
    Keys(String, BTreeMap<String, String>),
}

impl Selection {
    /// What messages call the file of keys.
    pub fn list_name(&self) -> Option<&str> {
        let Self::Keys(path, options) = self else { return None };
        Some(options.get("origin").unwrap_or(path))
    }
}

/// It is stored only under the secret.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Subject {
    /// The name and id of each column that it goes by.
    columns: Vec<(String, i32)>,
    rows: Rows,
    time_zone: String,
    is_case_sensitive: bool,
    /// Whether its condition would select other rows in another time zone.
    reads_instants: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Rows {
    Where(String),
    Keys(KeyList),
}

/// A request with its subject, fitted to the table as it is now.
pub(super) struct Case {
    pub request: Request,
    pub test: Test,
    pub filter: Filter,
    /// The ids of the columns that the test reads.
    pub columns: Vec<i32>,
    /// The values that make a row the subject's by themselves, each with the id of its column.
    pub values: Vec<(i32, Value)>,
    /// The table's `char(n)` columns.
    pub padded: BTreeMap<i32, usize>,
    /// The one that it was fitted to.
    schema: Option<Arc<Schema>>,
}

impl Subject {
    pub async fn of(
        selection: &Selection,
        engine: &Engine,
        head: &dyn Snapshot,
        context: &Context,
    ) -> Result<Self> {
        let (table, semantics) = (head.info(), &engine.settings().semantics);
        let (columns, rows) = match selection {
            Selection::Where(sql) => of_condition(sql, table, semantics.case)?,
            Selection::Keys(path, options) => {
                let files = input_files(engine.env().storage.as_ref(), path).await?;
                let known =
                    table.schema.fields.iter().map(|it| it.clone().with_required(false)).collect();
                let intake = Intake { files, options: options.clone(), known, ..Intake::default() };
                let name = selection.list_name().unwrap_or(path);
                let (columns, list) = KeyList::read(name, &intake, head, engine, context).await?;
                (columns, Rows::Keys(list))
            }
        };
        let (time_zone, is_case_sensitive) =
            (semantics.time_zone.to_string(), semantics.case == NameCase::Exact);
        let is_instant = |it: &Field| matches!(it.data_type, Type::Timestamp { zoned: true, .. });
        let fields = columns.iter().filter_map(|(_, id)| table.schema.field(*id));
        let reads_instants =
            matches!(rows, Rows::Where(_)) && fields.flat_map(Field::descendants).any(is_instant);
        Ok(Self { columns, rows, time_zone, is_case_sensitive, reads_instants })
    }

    pub fn semantics(&self) -> (String, bool) {
        (self.time_zone.clone(), self.is_case_sensitive)
    }

    /// What it looks like without its values.
    pub fn shape(&self) -> String {
        match &self.rows {
            Rows::Where(sql) => {
                format!("WHERE {}{}", without_literals(sql).unwrap_or_default(), self.zone())
            }
            Rows::Keys(KeyList { keys, .. }) => {
                format!("{} keys of {}", keys.len(), self.columns.iter().map(|it| &it.0).join(", "))
            }
        }
    }

    /// The same for the same condition, however it is spaced, and for the same keys in any order.
    pub fn digest(&self, secret: &Secret) -> Result<String> {
        let text = match &self.rows {
            Rows::Where(sql) => format!("{}{}", parse_expression(sql)?, self.zone()),
            Rows::Keys(list) => {
                let names = self.columns.iter().map(|(name, _)| name).collect_vec();
                serde_json::to_string(&(names, list.digests(secret)?)).map_err(Error::internal)?
            }
        };
        Ok(format!("{:032x}", secret.hash(text.as_bytes())))
    }

    /// The same names can have passed to other columns between the two.
    pub fn has_columns_of(&self, other: &Self, table: &TableInfo) -> bool {
        let ids = |it: &Self| -> BTreeMap<_, _> {
            let now = |name, id| table.former_column(name, id).map(|field| field.id);
            it.columns.iter().map(|(name, id)| (name.clone(), now(name, *id))).collect()
        };
        ids(self) == ids(other)
    }

    fn zone(&self) -> String {
        if self.reads_instants {
            format!(" in the time zone {}", self.time_zone)
        } else {
            String::new()
        }
    }

    /// All its values, also those that select nothing by themselves.
    pub fn literals(&self) -> Result<Vec<String>> {
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Int(number) => Some(number.to_string()),
            _ => None,
        };
        Ok(match &self.rows {
            Rows::Where(sql) => literals_in(&parse_expression(sql)?)
                .iter()
                .map(|it| it.trim_matches('%').to_owned())
                .collect(),
            Rows::Keys(list) => list.keys.iter().flatten().flatten().filter_map(text).collect(),
        })
    }

    pub fn test(&self, table: &TableInfo) -> Result<Test> {
        let fields = self.fields(table)?;
        Ok(match &self.rows {
            Rows::Keys(list) => {
                let tuples = list.fitted(&fields)?.into_iter().collect();
                let columns = fields.iter().map(|field| field.id).collect();
                Test::Keys(Arc::new(Keys { columns, tuples }))
            }
            Rows::Where(sql) => {
                let renamed =
                    self.columns.iter().zip(fields).filter(|((name, _), it)| it.name != *name);
                Test::Condition {
                    expr: Box::new(parse_expression(sql)?),
                    former_names: renamed.map(|((name, _), it)| (name.clone(), it.id)).collect(),
                }
            }
        })
    }

    fn fields<'a>(&self, table: &'a TableInfo) -> Result<Vec<&'a Field>> {
        let field_of = |(name, id): &(String, i32)| {
            let dropped = || Error::invalid(format!("the column `{name}` has been dropped"));
            table.former_column(name, *id).ok_or_else(dropped)
        };
        self.columns.iter().map(field_of).collect()
    }
}

impl Case {
    pub fn new(
        request: Request,
        subject: &Subject,
        filter: Filter,
        table: &TableInfo,
    ) -> Result<Self> {
        let (test, padded) = (subject.test(table)?, table.padded.clone());
        let columns = subject.fields(table)?.iter().map(|field| field.id).collect_vec();
        let values = match (&test, &columns[..]) {
            (Test::Keys(list), [id]) => {
                let forms =
                    list.tuples.iter().flat_map(|it| paddings(it.clone(), &columns, &padded));
                forms.flatten().flatten().map(|value| (*id, value)).collect()
            }
            (Test::Keys(_), _) => Vec::new(),
            (Test::Condition { .. }, _) => sufficient_values(&filter),
        };
        let schema = Some(table.schema.clone());
        Ok(Self { request, test, filter, columns, values, padded, schema })
    }

    pub fn has_only_known_files(&self) -> bool {
        self.schema.is_none()
    }

    /// In another type, its values would stand for other rows.
    pub fn check_types(&self, table: &TableInfo) -> Result<()> {
        let is_changed = |then: &&Field| {
            let now = table.schema.field(then.id).filter(|it| !it.data_type.is_nested());
            now.is_some_and(|now| now.data_type != then.data_type)
        };
        match self.schema.iter().flat_map(|it| &it.fields).find(is_changed) {
            Some(Field { name, .. }) => Err(Error::new(
                ErrorKind::Conflict,
                format!("the column `{name}` was given another type meanwhile"),
            )),
            None => Ok(()),
        }
    }

    /// One that no row meets, so that it has only the files which its journal names.
    pub fn of_known_files(request: Request) -> Result<Self> {
        let test = Test::Condition {
            expr: Box::new(parse_expression("false")?),
            former_names: Vec::new(),
        };
        Ok(Self {
            request,
            test,
            filter: Filter::False,
            columns: Vec::new(),
            values: Vec::new(),
            padded: BTreeMap::new(),
            schema: None,
        })
    }
}

fn sufficient_values(filter: &Filter) -> Vec<(i32, Value)> {
    match filter {
        Filter::In(id, values) => {
            // A float column is compared as a double, so it may hold no such value.
            let exact = values.iter().filter(|value| !matches!(value, Value::Float(_)));
            exact.map(|value| (*id, value.clone())).collect()
        }
        Filter::Or(parts) => parts.iter().flat_map(sufficient_values).collect(),
        Filter::And(parts) if parts.len() == 1 => sufficient_values(&parts[0]),
        _ => Vec::new(),
    }
}

fn of_condition(
    sql: &str,
    table: &TableInfo,
    case: NameCase,
) -> Result<(Vec<(String, i32)>, Rows)> {
    let condition =
        parse_expression(sql).map_err(|error| error.unplaced().context("the condition"))?;
    if depends_on_more_than_the_row(&condition) {
        return Err(Error::invalid("the condition of an erasure is tried again later, so it cannot have a subquery or read the clock")
            .with_hint("write the values out, or put them in a file for --keys"));
    }
    let names = names_in(&condition);
    let columns = table
        .schema
        .fields
        .iter()
        .filter(|field| names.iter().flatten().any(|it| case.same(it, &field.name)));
    let columns = columns.map(|field| (field.name.clone(), field.id)).collect_vec();
    // A position stands for another row after each rewrite.
    let is_place = |name: &&Vec<String>| matches!(&name[..], [.., last] if ["_file", "_pos"].contains(&last.to_lowercase().as_str()));
    if names.is_empty()
        || names.iter().filter(is_place).any(|name| columns.iter().all(|it| !name.contains(&it.0)))
    {
        return Err(Error::invalid(
            "the condition of an erasure has to go by the table's own columns",
        ));
    }
    Ok((columns, Rows::Where(sql.to_owned())))
}
