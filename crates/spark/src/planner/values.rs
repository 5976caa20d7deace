//! Tables that a query spells out: VALUES and `range()`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::datasource::MemTable;
use datafusion::functions_table::generate_series::{GenSeriesArgs, GenerateSeriesTable};
use itertools::Itertools;
use rowmark_sql::ast;

use super::Relation;
use super::expr::place;
use super::query::Surroundings;
use super::scope::Rows;
use crate::cast::unify;
use crate::error::{Result, invalid};
use crate::typed::Typed;
use crate::types::{BIGINT, STRING};

impl Surroundings<'_> {
    pub fn values(&self, values: &ast::Values) -> Result<Rows> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        let mut columns = vec![Vec::new(); width];
        for row in values.rows.iter().map(|row| &row.content) {
            if row.len() != width {
                let error = invalid!(
                    "this row of VALUES has {} values, but the first has {width}",
                    row.len()
                );
                return Err(error.at(row.first().and_then(place)));
            }
            for (column, expr) in columns.iter_mut().zip(row) {
                let value = self.standalone(expr, "in VALUES")?.constant("a value in VALUES");
                column.push(Typed::literal(value.map_err(|error| error.at(place(expr)))?));
            }
        }
        let names = (1..).map(|number| format!("col{number}"));
        self.inline_table(names.zip(columns).collect())
    }

    /// A table of constants. It is a batch, which costs the optimizer nothing however long it is.
    pub fn inline_table(&self, columns: Vec<(String, Vec<Typed>)>) -> Result<Rows> {
        let arrays = columns.into_iter().map(|(name, values)| {
            let array = constants(values)
                .map_err(|error| error.context(format!("column {name} of VALUES")))?;
            Ok((name, array, true))
        });
        let batch = RecordBatch::try_from_iter_with_nullable(arrays.collect::<Result<Vec<_>>>()?)?;
        let provider = Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?);
        self.open("values", Relation::Table { provider, hidden: 0 })
    }

    /// `range([start,] end [, step [, partitions]])`
    pub fn range(&self, arguments: Vec<Typed>) -> Result<Rows> {
        let numbers = arguments
            .into_iter()
            .map(|number| number.coerce(&BIGINT)?.constant_integer("an argument of range"));
        let (start, end, step) = match numbers.collect::<Result<Vec<_>>>()?[..] {
            [_, _, 0, ..] => return Err(invalid!("the step of range must not be 0")),
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [start, end, step] | [start, end, step, _] => (start, end, step),
            _ => return Err(invalid!("range takes 1 to 4 arguments")),
        };
        let schema = Arc::new(Schema::new(vec![Field::new("id", BIGINT, false)]));
        let series =
            GenSeriesArgs::Int64Args { start, end, step, include_end: false, name: "range" };
        self.open(
            "range",
            Relation::Table {
                provider: Arc::new(GenerateSeriesTable::new(schema, series)),
                hidden: 0,
            },
        )
    }
}

fn constants(values: Vec<Typed>) -> Result<arrow::array::ArrayRef> {
    // Here, unlike elsewhere, a string does not turn into what stands beside it.
    let kinds = values.iter().filter(|value| value.data_type != DataType::Null);
    if let Some((one, other)) = kinds
        .dedup_by(|one, other| (one.data_type == STRING) == (other.data_type == STRING))
        .next_tuple()
    {
        return Err(invalid!("{} and {} have no common type", one.type_name(), other.type_name()));
    }
    let scalars: Vec<_> =
        unify(values)?.0.iter().map(|value| value.constant("a value")).try_collect()?;
    Ok(ScalarValue::iter_to_array(scalars)?)
}
