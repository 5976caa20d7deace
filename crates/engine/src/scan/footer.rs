//! A Parquet file's footer and page indexes.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder};
use parquet::schema::types::SchemaDescriptor;
use rowmark_table::{DataFile, Environment, Error, ErrorKind, Result, UTC, limits};

/// Enough for the footer and page indexes of most files in one request.
const TAIL_BYTES: u64 = 64 << 10;

#[derive(Debug)]
pub(crate) struct Footer {
    pub(crate) path: String,
    /// Reads strings as views of their pages.
    pub(crate) reader: ArrowReaderMetadata,
    /// Copies strings instead, so that a few of them do not keep whole pages in memory.
    pub(super) copying_reader: ArrowReaderMetadata,
}

impl Footer {
    pub(crate) async fn load(env: &Environment, file: &DataFile) -> Result<Arc<Self>> {
        let (path, size) = (file.path.as_str(), file.size);
        let load = async {
            // So the storage holds no bytes that are older than the footer.
            env.storage.forget(path);
            let metadata = match read_metadata(env, path, size).await {
                // Real tables record wrong sizes. If that is not the cause, it is the better clue.
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    let real_size = env.storage.size(path).await?;
                    read_metadata(env, path, real_size).await.map_err(|_| error)?
                }
                metadata => metadata?,
            };
            let bytes = metadata.memory_size();
            let metadata = Arc::new(metadata);
            let reader = guarded(path, || reader_metadata(&metadata, &DataType::Utf8View))?;
            let copying_reader =
                guarded(path, || reader_metadata(&metadata, &DataType::LargeUtf8))?;
            Ok((Self { path: path.to_owned(), reader, copying_reader }, bytes))
        };
        env.cache.get_or_load(&file.cache_key(), load).await
    }

    pub(crate) fn metadata(&self) -> &ParquetMetaData {
        self.reader.metadata()
    }

    /// The row count of each row group.
    pub(crate) fn group_sizes(&self) -> impl Iterator<Item = u64> {
        self.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as u64)
    }
}

/// Runs a step of decoding `path`. The Parquet reader can panic on a damaged file.
pub(crate) fn guarded<T, E: Display>(path: &str, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(outcome) => outcome.map_err(|error| Error::corrupt(path, error)),
        Err(_) => Err(Error::corrupt(path, "it is not valid Parquet")),
    }
}

async fn read_metadata(env: &Environment, path: &str, size: u64) -> Result<ParquetMetaData> {
    let mut decoder = guarded(path, || ParquetMetaDataPushDecoder::try_new(size))?
        .with_page_index_policy(PageIndexPolicy::Optional);
    let tail = size.saturating_sub(TAIL_BYTES)..size;
    let mut wanted = vec![tail];
    loop {
        let buffers = env.storage.read_ranges(path, &wanted).await?;
        if buffers.iter().any(|buffer| buffer.ends_with(b"PARE")) {
            return Err(Error::unsupported(format!("{path} is encrypted, which is not supported")));
        }
        let step = || decoder.push_ranges(wanted, buffers).and_then(|()| decoder.try_decode());
        match guarded(path, step)? {
            DecodeResult::NeedsData(ranges) => {
                let bytes = ranges.iter().map(|range| range.end.saturating_sub(range.start));
                limits::PARQUET_FOOTER.check(bytes.fold(0, u64::saturating_add), path)?;
                wanted = ranges;
            }
            DecodeResult::Data(metadata) => {
                let rows = metadata.row_groups().iter().map(|group| group.num_rows().max(0) as u64);
                limits::ROW_GROUP.check(rows.max().unwrap_or(0), path)?;
                return Ok(metadata);
            }
            DecodeResult::Finished => return Err(Error::corrupt(path, "it has no footer")),
        }
    }
}

/// Asks the reader for the types that need the least conversion afterwards. An Arrow schema that
/// the writer embedded is ignored: only the Parquet schema means the same to every engine.
fn reader_metadata(
    metadata: &Arc<ParquetMetaData>,
    strings: &DataType,
) -> parquet::errors::Result<ArrowReaderMetadata> {
    let descriptor = metadata.file_metadata().schema_descr();
    let plain = parquet_to_arrow_schema(descriptor, None)?;
    let mut next_leaf = 0;
    let fields: Fields = plain
        .fields()
        .iter()
        .map(|field| preferred(field, descriptor, strings, &mut next_leaf))
        .collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(metadata.clone(), options)
}

fn preferred(
    field: &FieldRef,
    descriptor: &SchemaDescriptor,
    strings: &DataType,
    next_leaf: &mut usize,
) -> FieldRef {
    let mut within = |child: &FieldRef| preferred(child, descriptor, strings, next_leaf);
    let data_type = match field.data_type() {
        DataType::Struct(children) => DataType::Struct(children.iter().map(within).collect()),
        DataType::List(element) => DataType::List(within(element)),
        DataType::Map(entry, sorted) => DataType::Map(within(entry), *sorted),
        primitive => {
            let physical = descriptor.columns().get(*next_leaf).map(|leaf| leaf.physical_type());
            *next_leaf += 1;
            match (primitive, physical) {
                (DataType::Utf8, _) => strings.clone(),
                // Nanoseconds would overflow outside the years 1677 to 2262.
                (_, Some(PhysicalType::INT96)) => {
                    DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
                }
                _ => primitive.clone(),
            }
        }
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
