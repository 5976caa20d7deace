//! Whom a request is about.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_engine::{Context, Engine, Intake, Keys, Test, Tuple, input_files};
use rowmark_sql::{
    depends_on_more_than_the_row, literals_in, names_in, parse_expression, without_literals,
};
use rowmark_table::{
    Error, Filter, NameCase, Result, Secret, Snapshot, TableInfo, Value, paddings, values_of,
};
use serde::{Deserialize, Serialize};

use super::Request;

/// How the user names the rows.
#[derive(Clone, Debug)]
pub enum Selection {
    Where(String),
    /// A file whose columns are some of the table's, with the options of its format.
    Keys(String, BTreeMap<String, String>),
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
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Rows {
    Where(String),
    Keys(BTreeSet<Tuple>),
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
                of_keys(options.get("origin").unwrap_or(path), &intake, table, engine, context)
                    .await?
            }
        };
        let (time_zone, is_case_sensitive) =
            (semantics.time_zone.to_string(), semantics.case == NameCase::Exact);
        Ok(Self { columns, rows, time_zone, is_case_sensitive })
    }

    pub fn semantics(&self) -> (String, bool) {
        (self.time_zone.clone(), self.is_case_sensitive)
    }

    /// What it looks like without its values.
    pub fn shape(&self) -> String {
        match &self.rows {
            Rows::Where(sql) => format!("WHERE {}", without_literals(sql).unwrap_or_default()),
            Rows::Keys(keys) => {
                format!("{} keys of {}", keys.len(), self.columns.iter().map(|it| &it.0).join(", "))
            }
        }
    }

    /// The same for the same condition, however it is spaced, and for the same keys in any order.
    pub fn digest(&self, secret: &Secret) -> Result<String> {
        let text = match &self.rows {
            Rows::Where(sql) => parse_expression(sql)?.to_string(),
            Rows::Keys(keys) => {
                let names = self.columns.iter().map(|(name, _)| name).collect_vec();
                serde_json::to_string(&(names, keys)).map_err(Error::internal)?
            }
        };
        Ok(format!("{:032x}", secret.hash(text.as_bytes())))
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
            Rows::Keys(keys) => keys.iter().flatten().flatten().filter_map(text).collect(),
        })
    }

    pub fn test(&self, table: &TableInfo) -> Result<Test> {
        let ids = self.ids(table)?;
        Ok(match &self.rows {
            Rows::Keys(keys) => {
                Test::Keys(Arc::new(Keys { columns: ids, tuples: keys.iter().cloned().collect() }))
            }
            Rows::Where(sql) => {
                let named = self.columns.iter().map(|(name, _)| name.clone()).zip(ids);
                let former_names =
                    named.filter(|(name, _)| table.schema.fields.iter().all(|it| it.name != *name));
                Test::Condition {
                    expr: Box::new(parse_expression(sql)?),
                    former_names: former_names.collect(),
                }
            }
        })
    }

    fn ids(&self, table: &TableInfo) -> Result<Vec<i32>> {
        let id_of = |(name, id): &(String, i32)| {
            let refusal =
                |what| Err(Error::invalid(format!("the column `{name}` has been {what}")));
            let Some(field) = table.former_column(name, *id) else { return refusal("dropped") };
            let is_taken =
                table.schema.fields.iter().any(|it| it.name == *name && it.id != field.id);
            if is_taken && matches!(self.rows, Rows::Where(_)) {
                return refusal("renamed, and another has its name now");
            }
            Ok(field.id)
        };
        self.columns.iter().map(id_of).collect()
    }
}

impl Case {
    pub fn new(
        request: Request,
        subject: &Subject,
        filter: Filter,
        table: &TableInfo,
    ) -> Result<Self> {
        let (test, columns) = (subject.test(table)?, subject.ids(table)?);
        let values = match (&subject.rows, &columns[..]) {
            (Rows::Keys(keys), [id]) => {
                let forms =
                    keys.iter().flat_map(|key| paddings(key.clone(), &columns, &table.padded));
                forms.flatten().flatten().map(|value| (*id, value)).collect()
            }
            (Rows::Keys(_), _) => Vec::new(),
            (Rows::Where(_), _) => sufficient_values(&filter),
        };
        Ok(Self { request, test, filter, columns, values, padded: table.padded.clone() })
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
        })
    }
}

fn sufficient_values(filter: &Filter) -> Vec<(i32, Value)> {
    match filter {
        Filter::In(id, values) => values.iter().map(|value| (*id, value.clone())).collect(),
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

async fn of_keys(
    path: &str,
    intake: &Intake,
    table: &TableInfo,
    engine: &Engine,
    context: &Context,
) -> Result<(Vec<(String, i32)>, Rows)> {
    let mut taken = engine.take_in(intake, context).await?;
    let (own, names) =
        (&table.schema.fields, taken.fields.iter().map(|field| &field.name).collect_vec());
    if let Some(name) = names.iter().find(|name| own.iter().all(|it| it.name != ***name)) {
        return Err(Error::invalid(format!(
            "the key list {path} has a column `{name}`, which {} lacks",
            table.name
        ))
        .with_hint("its first line has to name the columns that identify a subject, and no others")
        .suggesting(name, own.iter().map(|it| it.name.as_str())));
    }
    let empty = || Error::invalid(format!("the key list {path} has no keys"));
    if names.is_empty() {
        return Err(empty());
    }
    // In the table's order, so that the list's own makes no difference.
    let order = table
        .schema
        .key_columns(&names, NameCase::Exact)?
        .into_iter()
        .zip(0..)
        .sorted()
        .collect_vec();
    let mut keys = BTreeSet::new();
    while let Some(portion) = taken.portions.try_next().await? {
        let (file, lines) = (portion.file.clone(), portion.lines.clone());
        let rows = portion.good_rows()?;
        let columns: Vec<_> =
            order.iter().map(|(_, index)| values_of(rows.column(*index))).try_collect()?;
        for (row, line) in lines.iter().enumerate() {
            let key = columns.iter().map(|column| column[row].clone()).collect_vec();
            // It would stand for everybody who has no value there.
            if let Some(missing) = key.iter().position(Option::is_none) {
                let column = &own[order[missing].0].name;
                return Err(Error::invalid(format!(
                    "line {line} of {file}, column `{column}`: the key has no value"
                )));
            }
            keys.insert(key);
        }
    }
    if keys.is_empty() {
        return Err(empty());
    }
    Ok((
        order.iter().map(|(index, _)| (own[*index].name.clone(), own[*index].id)).collect(),
        Rows::Keys(keys),
    ))
}
