//! How a file's columns are encoded. This decides half of the speed of every later scan.

use arrow::array::ArrayRef;
use arrow::compute::interleave;
use arrow::row::{RowConverter, SortField};
use hashbrown::HashSet;
use parquet::basic::{BrotliLevel, Compression, Encoding, GzipLevel, Type as Physical, ZstdLevel};
use parquet::file::properties::{
    DEFAULT_WRITE_BATCH_SIZE, WriterProperties, WriterPropertiesBuilder,
};
use rowmark_table::{Codec, Error, FileLayout, MetricsMode, Result};

use super::file_spec::FileSpec;
use super::row_buffer::MAX_GROUP_ROWS;
use super::row_group::ColumnData;

const SAMPLE_ROWS: usize = 4096;
/// A dictionary pays when each value comes at least this many times in a row group.
const MIN_REPEATS: usize = 4;
/// Bounds in the footer are cut to this, unless the table wants longer ones.
const BOUND_BYTES: usize = 64;

pub(super) fn file_properties(layout: &FileLayout) -> Result<WriterPropertiesBuilder> {
    Ok(WriterProperties::builder()
        .set_compression(compression(layout)?)
        .set_data_page_size_limit(layout.page_bytes)
        .set_data_page_row_count_limit(layout.page_rows.max(1))
        // Page limits are checked once for each batch.
        .set_write_batch_size(layout.page_rows.clamp(1, DEFAULT_WRITE_BATCH_SIZE))
        .set_statistics_truncate_length(bound_bytes(layout)))
}

/// The properties that suit the values of one row group.
pub(super) fn group_properties(
    spec: &FileSpec,
    columns: &[ColumnData],
) -> Result<WriterProperties> {
    let FileSpec { layout, parquet_schema: schema, leaf_ids, .. } = spec;
    let mut properties = file_properties(layout)?;
    for (leaf, column) in schema.columns().iter().enumerate() {
        let ColumnData::Values(values) = &columns[schema.get_column_root_idx(leaf)] else {
            continue;
        };
        let path = column.path();
        if let Some(rate) = layout.bloom_filters.get(&leaf_ids[leaf]) {
            properties = properties
                .set_column_bloom_filter_fpp(path.clone(), *rate)
                .set_column_bloom_filter_max_ndv(path.clone(), MAX_GROUP_ROWS as u64);
        }
        let is_top_level = path.parts().len() == 1;
        if is_top_level && !values_repeat(values)? {
            properties = properties.set_column_dictionary_enabled(path.clone(), false);
            if layout.delta_integers
                && matches!(column.physical_type(), Physical::INT32 | Physical::INT64)
            {
                properties =
                    properties.set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED);
            }
        }
    }
    Ok(properties.build())
}

/// Estimates from a sample whether a column has few enough distinct values for a dictionary.
fn values_repeat(batches: &[ArrayRef]) -> Result<bool> {
    let rows: usize = batches.iter().map(|batch| batch.len()).sum();
    let stride = rows.div_ceil(SAMPLE_ROWS).max(1);
    let mut picks = Vec::new();
    let mut skip = 0;
    for (index, batch) in batches.iter().enumerate() {
        picks.extend((skip..batch.len()).step_by(stride).map(|row| (index, row)));
        skip = (skip + stride - batch.len() % stride) % stride;
    }
    let arrays: Vec<_> = batches.iter().map(AsRef::as_ref).collect();
    let sample: ArrayRef = interleave(&arrays, &picks)?;
    let sampled = sample.len() - sample.null_count();
    let converter = RowConverter::new(vec![SortField::new(sample.data_type().clone())])?;
    let encoded = converter.convert_columns(std::slice::from_ref(&sample))?;
    let seen = encoded.iter().collect::<HashSet<_>>().len() - usize::from(sample.null_count() > 0);

    // The distinct values that a sample of this size would show of a column just on the limit.
    let limit = (sampled * stride) as f64 / MIN_REPEATS as f64;
    Ok(seen as f64 <= limit * (1.0 - (-(sampled as f64) / limit).exp()))
}

fn bound_bytes(layout: &FileLayout) -> Option<usize> {
    layout.metrics.values().try_fold(BOUND_BYTES, |longest, mode| match mode {
        MetricsMode::Counts => Some(longest),
        MetricsMode::Truncate(chars) => Some(longest.max(chars.saturating_mul(char::MAX_LEN_UTF8))),
        MetricsMode::Full => None,
    })
}

fn compression(layout: &FileLayout) -> Result<Compression> {
    let level = layout.compression_level;
    let unsigned = level.map(|level| u32::try_from(level).unwrap_or(u32::MAX));
    let compression = match layout.codec {
        Codec::Uncompressed => Ok(Compression::UNCOMPRESSED),
        Codec::Snappy => Ok(Compression::SNAPPY),
        Codec::Lz4 => Ok(Compression::LZ4),
        Codec::Lz4Raw => Ok(Compression::LZ4_RAW),
        Codec::Gzip => {
            unsigned.map_or(Ok(GzipLevel::default()), GzipLevel::try_new).map(Compression::GZIP)
        }
        Codec::Brotli => unsigned
            .map_or(Ok(BrotliLevel::default()), BrotliLevel::try_new)
            .map(Compression::BROTLI),
        Codec::Zstd => {
            level.map_or(Ok(ZstdLevel::default()), ZstdLevel::try_new).map(Compression::ZSTD)
        }
    };
    compression
        .map_err(|error| Error::invalid(format!("the table's compression level is wrong: {error}")))
}
