//! A Parquet file's rows in a table's types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray, new_null_array};
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use arrow::util::display::array_value_to_string;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use futures::stream::{BoxStream, StreamExt};
use itertools::Itertools;
use rowmark_spark::{StructMatch, from_datafusion, try_convert};
use rowmark_sql::Name;
use rowmark_table::{Error, Field, Result, Type};
use uuid::Uuid;

use crate::arrays::batch_of;
use crate::files::decoding::TextFile;
use crate::files::spelling::find_name;
use crate::files::survey::{is_date, is_number};
use crate::files::{Envelope, Portion, pin_one};
use crate::run::Run;
use crate::scan::{Column, ColumnKind, Provider};
use crate::spill::{in_our_terms, lazily};

pub(super) struct ParquetRows {
    pub file: Arc<str>,
    pub fields: Vec<Field>,
    /// Numbers, times and UUIDs are still of the file's types. The last column is the row's position.
    rows: LogicalPlan,
}

impl ParquetRows {
    pub async fn open(run: &Run<'_>, file: &TextFile, known: &[Field]) -> Result<Self> {
        let table = pin_one(run, &file.listed.path, file.listed.size).await?;
        let relation =
            Provider::new(&table, vec![Column::new("#pos", ColumnKind::Position)]).relation();
        let rows =
            run.planner().scope(relation, &Name { parts: vec!["file".into()], place: None })?;
        let all = rows.schema().columns().into_iter().map(Expr::Column).collect_vec();

        let (mut fields, mut columns) = (Vec::<Field>::new(), Vec::new());
        for (stored, column) in table.info().schema.fields.iter().zip(&all) {
            let field = find_name(&stored.name, known.iter().map(|it| it.name.as_str()))
                .map_or(stored, |it| &known[it]);
            if fields.iter().any(|it| it.name == field.name) {
                return Err(Error::invalid(format!(
                    "{} has the column `{}` twice",
                    file.name, field.name
                )));
            }
            let field = Field::new(0, &field.name, field.data_type.clone());
            let value = run.planner().assign_parsing(
                column.clone(),
                rows.schema(),
                &field,
                StructMatch::ByName,
            );
            let value = value.map_err(|error| error.context(&file.name))?;
            let may_misfit = is_number(&field.data_type)
                || is_date(&field.data_type)
                || matches!(field.data_type, Type::Boolean | Type::Uuid);
            columns.push(if may_misfit { column.clone() } else { value });
            fields.push(field);
        }
        let columns = columns.into_iter().chain(all.last().cloned()).enumerate();
        let rows = LogicalPlanBuilder::from(rows)
            .project(columns.map(|(at, it)| it.alias(format!("#{at}"))));
        let rows = rows.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)?;
        Ok(Self { file: file.name.clone(), fields, rows })
    }

    /// `places` has the index among the fields of each column of `schema`.
    pub async fn read(
        self,
        run: &Run<'_>,
        places: Vec<Option<usize>>,
        schema: SchemaRef,
        envelope: &Envelope,
    ) -> Result<BoxStream<'static, Result<Portion>>> {
        // Without a stream, all columns make the key.
        let identifies = |name: &String| {
            envelope.key.is_empty() || envelope.key.contains(name) || envelope.sequence == *name
        };
        let exact = schema
            .fields()
            .iter()
            .map(|it| it.data_type().is_integer() || identifies(it.name()))
            .collect_vec();
        let (plan, context) = (run.physical(&self.rows).await?, run.task_context());
        let portion = move |batch: Result<RecordBatch>| {
            let batch = batch.map_err(|error| error.context(&self.file))?;
            let (mut columns, mut faults) = (Vec::new(), Vec::new());
            for (place, field, is_exact) in itertools::izip!(&places, schema.fields(), &exact) {
                let Some(place) = *place else {
                    columns.push(new_null_array(field.data_type(), batch.num_rows()));
                    continue;
                };
                let (values, misfits) = match self.fields[place].data_type {
                    Type::Uuid => uuids(batch.column(place))?,
                    _ => convert(batch.column(place), field.data_type(), *is_exact)?,
                };
                let fault = |row| {
                    format!(
                        "'{}' is no value of the type {}",
                        text(batch.column(place), row),
                        self.fields[place].data_type
                    )
                };
                faults.extend(
                    misfits.into_iter().map(|row| (row, field.name().as_str(), fault(row))),
                );
                columns.push(values);
            }
            let positions = batch.column(self.fields.len()).as_primitive::<Int64Type>().values();
            let lines = positions.iter().map(|it| it.cast_unsigned() + 1).collect();
            let rows = batch_of(&schema, columns, batch.num_rows())?;
            let mut portion = Portion { file: self.file.clone(), rows, lines, bad: Vec::new() };
            portion.reject(faults, |row| {
                let cells = self
                    .fields
                    .iter()
                    .zip(batch.columns())
                    .filter(|(_, column)| column.is_valid(row));
                serde_json::Value::from_iter(
                    cells.map(|(field, column)| (&field.name, text(column, row))),
                )
                .to_string()
            })?;
            Ok(portion)
        };
        Ok(lazily(async move { in_our_terms(execute_stream(plan, context)) }).map(portion).boxed())
    }
}

/// Also returns the rows that have no such value, or if `is_exact` only a rounded one.
fn convert(values: &ArrayRef, to: &DataType, is_exact: bool) -> Result<(ArrayRef, Vec<usize>)> {
    let (from, converted) = (values.data_type(), try_convert(values, to)?);
    let misfits = match from {
        _ if from == to || from.is_null() => Vec::new(),
        _ if is_exact && from.is_primitive() => {
            distinct(values, &try_convert(&converted, from)?)?.values().set_indices().collect()
        }
        _ => lost(values, &converted),
    };
    Ok((converted, misfits))
}

/// The same for UUIDs, as text in any spelling or as 16 bytes.
fn uuids(values: &ArrayRef) -> Result<(ArrayRef, Vec<usize>)> {
    let spelt = |uuid: Option<Uuid>| uuid.map(|it| it.to_string());
    let texts: StringViewArray = match values.as_binary_opt::<i32>() {
        Some(all) => {
            let read = |it| Uuid::from_slice(it).or_else(|_| Uuid::try_parse_ascii(it)).ok();
            all.iter().map(|it| spelt(read(it?))).collect()
        }
        None => {
            let all = try_convert(values, &DataType::Utf8View)?;
            all.as_string_view().iter().map(|it| spelt(Uuid::try_parse(it?.trim()).ok())).collect()
        }
    };
    let misfits = lost(values, &texts);
    Ok((Arc::new(texts), misfits))
}

fn lost(values: &dyn Array, converted: &dyn Array) -> Vec<usize> {
    let nulls = values.logical_nulls();
    let had_value = |row| nulls.as_ref().is_none_or(|it| it.is_valid(row));
    (0..values.len()).filter(|row| had_value(*row) && converted.is_null(*row)).collect()
}

fn text(values: &ArrayRef, row: usize) -> String {
    array_value_to_string(values, row).unwrap_or_default()
}
