//! Equality deletes with more keys than memory holds: one join with the keys of the data files,
//! which can spill, turns them into positions.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use datafusion::common::{JoinType, NullEquality};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use futures::{StreamExt, TryStreamExt, stream};
use rowmark_table::{DataFile, EqualityDelete, Error, Result, RowSet};

use super::KeyReader;
use crate::arrays::batch_of;
use crate::scan::projection::OpenFile;
use crate::spill::{Batches, Leaf, in_our_terms, spilling};

/// The rows of `files` that `deletes` kill, by path.
pub(super) async fn dead_rows(
    reader: Arc<KeyReader>,
    deletes: Vec<Arc<EqualityDelete>>,
    files: Vec<Arc<DataFile>>,
) -> Result<HashMap<String, RowSet>> {
    let keys = stream::iter(deletes).then({
        let reader = reader.clone();
        move |delete| {
            let reader = reader.clone();
            async move {
                let file = reader.open(&delete).await?;
                Ok::<_, Error>(keyed(reader, file, delete.sequence_number))
            }
        }
    });
    let rows = stream::iter(files.clone().into_iter().enumerate()).then({
        let reader = reader.clone();
        move |(index, file)| {
            let reader = reader.clone();
            async move {
                let file = OpenFile::open_data(&reader.env, file, 0, &reader.naming).await?;
                Ok::<_, Error>(keyed(reader, file, index as i64))
            }
        }
    });

    let [keys, rows] = [keys.try_flatten().boxed(), rows.try_flatten().boxed()]
        .map(|side| Leaf::once(schema(), vec![side]));
    let key: Arc<dyn PhysicalExpr> = Arc::new(Column::new("key", 0));
    let join = HashJoinExec::try_new(
        keys,
        rows,
        vec![(key.clone(), key)],
        None,
        &JoinType::Inner,
        // The delete's sequence number, and the row's file and position.
        Some(vec![1, 4, 5]),
        PartitionMode::CollectLeft,
        NullEquality::NullEqualsNothing,
        false,
    );
    let join = join.and_then(|join| spilling(Arc::new(join), &reader.env.memory));
    let context = Arc::new(TaskContext::default());
    let mut matches = in_our_terms(join.and_then(|join| join.execute(0, context)))?;

    let mut dead = vec![RowSet::default(); files.len()];
    while let Some(batch) = matches.try_next().await? {
        let [deleted, file, position] =
            [0, 1, 2].map(|index| batch.column(index).as_primitive::<Int64Type>().values());
        for row in 0..batch.num_rows() {
            let index = file[row] as usize;
            if deleted[row] > files[index].sequence_number {
                dead[index].insert(position[row] as u64);
            }
        }
    }
    Ok(files.iter().map(|file| file.path.clone()).zip(dead).collect())
}

/// An encoded key is never NULL, so a NULL within it matches like any other value.
fn schema() -> SchemaRef {
    Arc::new(Schema::new(vec![
        Field::new("key", DataType::Binary, false),
        Field::new("label", DataType::Int64, false),
        Field::new("position", DataType::Int64, false),
    ]))
}

/// Each row of `file` as its key, `label` and its position.
fn keyed(reader: Arc<KeyReader>, file: Arc<OpenFile>, label: i64) -> Batches {
    let (schema, mut next) = (schema(), 0);
    let columns = file.read_all(&reader.env, &reader.fields, &reader.flavor);
    let batch = move |columns: Result<Vec<ArrayRef>>| {
        let keys = reader.encode(&columns?)?;
        let (rows, first) = (keys.num_rows(), next);
        next += rows as i64;
        let columns: Vec<ArrayRef> = vec![
            Arc::new(keys.try_into_binary()?),
            Arc::new(Int64Array::from_value(label, rows)),
            Arc::new(Int64Array::from_iter_values(first..next)),
        ];
        batch_of(&schema, columns, rows)
    };
    columns.map(batch).boxed()
}
