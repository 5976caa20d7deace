//! `DESCRIBE`.

use std::sync::Arc;

use arrow::datatypes::{DataType, IntervalUnit, Schema as ArrowSchema};
use async_trait::async_trait;
use itertools::Itertools;
use rowmark_engine::{Context, Resolver, Source};
use rowmark_sql::{Describe, Name, Statement};
use rowmark_table::{AsOf, Error, Field, Result, Schema, TableInfo, Transform, Type};

use super::{dotted, listed_properties};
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
        let catalog = &self.scope.catalog;
        let mut namespace =
            catalog.load_namespace(self.scope.namespace_name(name)?, self.scope.case()).await?;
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
            let pairs = namespace
                .properties
                .iter()
                .map(|(key, value)| format!("({key},{value})"))
                .join(", ");
            facts.push(("Properties", if pairs.is_empty() { pairs } else { format!("({pairs})") }));
        }
        Output::strings(FACTS, facts.into_iter().map(|(name, value)| [name.into(), value]))
    }
}

/// Gives the same source for any name.
struct Only(Source);

#[async_trait]
impl Resolver for Only {
    async fn resolve(&self, _: &Name) -> Result<Source> {
        Ok(self.0.clone())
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
    if extended {
        rows.extend(detail_rows(info));
        rows.extend(default_rows(info)?);
    }
    Output::strings(COLUMNS, rows)
}

fn partition_rows(info: &TableInfo) -> Vec<Row> {
    let fields = &info.partition_spec.fields;
    let terms = spelling::partition_terms(info);
    if terms.is_empty() {
        return Vec::new();
    }
    if fields.iter().any(|field| !matches!(field.transform, Transform::Identity | Transform::Void))
    {
        let parts = terms.iter().enumerate().map(|(at, term)| row(&format!("Part {at}"), term));
        return [row("", ""), row("# Partitioning", "")].into_iter().chain(parts).collect();
    }
    let heading = ["# col_name", "data_type", "comment"].map(|text| Some(text.into()));
    let sources = fields.iter().filter(|field| field.transform == Transform::Identity);
    let sources = sources.filter_map(|field| info.schema.field(field.source_id)).zip(terms);
    let columns = sources.map(|(source, name)| column_row(&Field { name, ..source.clone() }));
    [row("# Partition Information", ""), heading].into_iter().chain(columns).collect()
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

fn default_rows(info: &TableInfo) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for field in info.schema.fields.iter().filter(|field| field.write_default.is_some()) {
        let comment = Some(spelling::literal(field.write_default.as_ref(), &field.data_type)?);
        rows.push(column_row(&Field { comment, ..field.clone() }));
    }
    if !rows.is_empty() {
        rows.splice(..0, [row("", ""), row("# Column Default Values", "")]);
    }
    Ok(rows)
}
