//! `DESCRIBE`.

use std::sync::Arc;

use arrow::datatypes::{DataType, IntervalUnit, Schema as ArrowSchema};
use itertools::Itertools;
use rowmark_engine::{Context, Source};
use rowmark_sql::{Describe, Name, Statement};
use rowmark_table::{AsOf, Error, Field, Result, Schema, TableInfo, Transform, Type};

use super::{dotted, listed_properties};
use crate::redaction::redacted;
use crate::scope::Only;
use crate::session::Execution;
use crate::{Output, spelling};

const COLUMNS: [&str; 3] = ["col_name", "data_type", "comment"];
const FACTS: [&str; 2] = ["info_name", "info_value"];

type Row = [Option<String>; 3];

impl Execution {
    pub(crate) async fn describe(&self, describe: Describe) -> Result<Output> {
        match describe {
            Describe::Namespace { name, extended } => {
                self.describe_namespace(&name, extended).await.map_err(|error| error.at(name.place))
            }
            Describe::Table { name, extended } => match self.context.resolver.resolve(&name).await?
            {
                Source::Table { table, .. } => {
                    describe_table(table.snapshot(&AsOf::Head).await?.info(), extended)
                }
                other => Output::strings(
                    COLUMNS,
                    self.source_columns(other).await?.iter().map(column_row),
                ),
            },
            Describe::Column { table, column } => self.describe_column(&table, &column).await,
            Describe::History { table, limit } => self.describe_history(&table, limit).await,
            Describe::Detail(table) => self.describe_detail(&table).await,
            Describe::Query(query) => {
                let schema = self.engine.describe(&query, &self.context).await?;
                Output::strings(COLUMNS, fields(&schema).iter().map(column_row))
            }
        }
    }

    pub(crate) async fn source_columns(&self, source: Source) -> Result<Vec<Field>> {
        if let Source::Table { table, .. } = &source {
            return Ok(table.snapshot(&AsOf::Head).await?.info().schema.fields.clone());
        }
        let Statement::Query(everything) = rowmark_sql::parse("SELECT * FROM source")? else {
            return Err(Error::internal("a SELECT is not a query"));
        };
        let context = Context { resolver: Arc::new(Only(source)), ..self.context.clone() };
        let schema = self.engine.describe(&everything, &context).await.map_err(Error::unplaced)?;
        Ok(fields(&schema))
    }

    async fn describe_column(&self, table: &Name, column: &Name) -> Result<Output> {
        let schema =
            Schema::new(self.source_columns(self.context.resolver.resolve(table).await?).await?);
        let path = schema
            .resolve(&column.parts, self.scope.case())
            .map_err(|error| error.at(column.place))?;
        let values = path.last().map(|field| column_row(field)).unwrap_or_default();
        let facts = COLUMNS.into_iter().zip(values);
        Output::strings(
            FACTS,
            facts.map(|(name, value)| [name.into(), value.unwrap_or("NULL".into())]),
        )
    }

    async fn describe_namespace(&self, name: &Name, extended: bool) -> Result<Output> {
        let (catalog, levels) = self.scope.namespace_name(name)?;
        let mut namespace = catalog.load_namespace(levels, self.scope.case()).await?;
        let mut facts = vec![
            ("Catalog Name", catalog.name().into()),
            ("Namespace Name", dotted(&namespace.name)),
        ];
        for title in ["Comment", "Location", "Owner"] {
            facts.extend(
                namespace.properties.remove(&title.to_lowercase()).map(|value| (title, value)),
            );
        }
        if extended {
            let pairs = redacted(namespace.properties)
                .iter()
                .map(|(key, value)| format!("({key},{value})"))
                .join(", ");
            facts.push(("Properties", if pairs.is_empty() { pairs } else { format!("({pairs})") }));
        }
        Output::strings(FACTS, facts.into_iter().map(|(name, value)| [name.into(), value]))
    }
}

fn fields(schema: &ArrowSchema) -> Vec<Field> {
    schema
        .fields()
        .iter()
        .map(|field| Field::new(0, field.name(), shown_type(field.data_type())))
        .collect()
}

/// A query can have columns that no table could store.
fn shown_type(data_type: &DataType) -> Type {
    Type::from_arrow(data_type).unwrap_or_else(|_| {
        Type::Unsupported(match data_type {
            DataType::Duration(_) => "interval day to second".into(),
            DataType::Interval(IntervalUnit::YearMonth) => "interval year to month".into(),
            DataType::Interval(_) => "interval".into(),
            other => other.to_string().to_lowercase(),
        })
    })
}

fn column_row(field: &Field) -> Row {
    [Some(field.name.clone()), Some(field.data_type.to_string()), field.comment.clone()]
}

fn row(name: &str, value: &str) -> Row {
    [name, value, ""].map(|text| Some(text.into()))
}

fn describe_table(info: &TableInfo, extended: bool) -> Result<Output> {
    let mut rows: Vec<_> = info.schema.fields.iter().map(column_row).collect();
    rows.extend(partition_rows(info));
    rows.extend(column_section("# Clustering Information", info, info.clustering.iter().copied()));
    if extended {
        rows.extend(detail_rows(info));
        rows.extend(clause_section("# Column Default Values", info, spelling::default)?);
        rows.extend(clause_section("# Generated Columns", info, |it| {
            Ok(spelling::generation(it))
        })?);
    }
    Output::strings(COLUMNS, rows)
}

fn partition_rows(info: &TableInfo) -> Vec<Row> {
    let fields = &info.partition_spec.fields;
    let terms = spelling::partition_terms(info);
    if fields.iter().any(|field| !matches!(field.transform, Transform::Identity | Transform::Void))
    {
        let parts = terms.iter().enumerate().map(|(at, term)| row(&format!("Part {at}"), term));
        return [row("", ""), row("# Partitioning", "")].into_iter().chain(parts).collect();
    }
    let sources = fields.iter().filter(|field| field.transform == Transform::Identity);
    column_section("# Partition Information", info, sources.map(|field| field.source_id))
}

/// The fields `ids` under a title, or nothing if there are none.
fn column_section(title: &str, info: &TableInfo, ids: impl Iterator<Item = i32>) -> Vec<Row> {
    let column = |id: i32| {
        let name = info.schema.qualified_name(id)?;
        Some(column_row(&Field { name, ..info.schema.field(id)?.clone() }))
    };
    let heading = ["# col_name", "data_type", "comment"].map(|text| Some(text.into()));
    titled([row(title, ""), heading], ids.filter_map(column).collect())
}

/// The columns that have a certain clause, each with it.
fn clause_section(
    title: &str,
    info: &TableInfo,
    clause: impl Fn(&Field) -> Result<Option<String>>,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for field in &info.schema.fields {
        if let comment @ Some(_) = clause(field)? {
            rows.push(column_row(&Field { comment, ..field.clone() }));
        }
    }
    Ok(titled([row("", ""), row(title, "")], rows))
}

fn titled(title: [Row; 2], rows: Vec<Row>) -> Vec<Row> {
    if rows.is_empty() { rows } else { title.into_iter().chain(rows).collect() }
}

fn detail_rows(info: &TableInfo) -> Vec<Row> {
    let mut properties = listed_properties(info);
    let mut rows =
        vec![row("", ""), row("# Detailed Table Information", ""), row("Name", &info.name)];
    rows.extend(properties.remove("comment").map(|comment| row("Comment", &comment)));
    let properties = properties.iter().map(|(key, value)| format!("{key}={value}")).join(",");
    rows.extend([
        row("Location", &info.location),
        row("Provider", info.format),
        row("Table Properties", &format!("[{properties}]")),
    ]);
    rows
}
