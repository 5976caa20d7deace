//! The data files that a shared position delete file names. Its metadata only bounds them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use rowmark_table::{Decoded, Environment, Result};

use super::CONCURRENT_REQUESTS;
use crate::manifest::ContentFile;
use crate::reserved::position_delete_columns;

/// Paths as they are recorded.
#[derive(Debug)]
pub(crate) struct Targets(pub HashSet<String>);

/// By the path of each of `deletes`. One that is not plain Parquet is left out.
pub(crate) async fn targets_of<'a>(
    deletes: Vec<&'a ContentFile>,
    env: &Environment,
) -> Result<HashMap<&'a str, Arc<Targets>>> {
    let readable = deletes.into_iter().filter(|delete| delete.check_readable().is_ok());
    let paths: Vec<&str> = readable.map(|delete| delete.data.path.as_str()).collect();
    let reads: Vec<_> = paths.iter().map(|path| load(path, env)).collect();
    let targets: Vec<_> = stream::iter(reads).buffered(CONCURRENT_REQUESTS).try_collect().await?;
    Ok(paths.into_iter().zip(targets).collect())
}

async fn load(path: &str, env: &Environment) -> Result<Arc<Targets>> {
    let read = async {
        let content = env.storage.read(path).await?;
        let paths = env.workers.decode(path, move || decode(content)).await?;
        let size = paths.iter().map(|path| path.len() + size_of::<String>()).sum();
        Ok((Targets(paths), size))
    };
    env.cache.get_or_load(path, read).await
}

fn decode(content: Bytes) -> Decoded<HashSet<String>> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(content, options)?;
    let ([wanted, _], schema) = (position_delete_columns(), builder.parquet_schema());
    let column = schema.root_schema().get_fields().iter().position(|field| {
        let info = field.get_basic_info();
        if info.has_id() { info.id() == wanted.id } else { info.name() == wanted.name }
    });
    let mask = ProjectionMask::roots(schema, [column.ok_or("it has no column of paths")?]);
    let mut paths = HashSet::new();
    for batch in builder.with_projection(mask).build()? {
        let column = arrow::compute::cast(batch?.column(0), &DataType::Utf8)?;
        let mut previous = None;
        for path in column.as_string::<i32>() {
            let path = path.ok_or("it has a NULL path")?;
            if previous.replace(path) != Some(path) {
                paths.insert(path.to_owned());
            }
        }
    }
    Ok(paths)
}
