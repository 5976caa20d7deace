//! Masking copies every value that stays. So decimals and a dictionary's strings are decoded in 8
//! and 4 bytes, and get their 16 only afterwards.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Decimal64Type, Decimal128Type, Schema};
use arrow::error::ArrowError;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Encoding, Type as PhysicalType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;

use super::sieve::Sieve;

/// Gives one column its usual type back.
#[derive(Default)]
pub(super) struct Widener {
    /// The dictionary as it was decoded, and as views.
    dictionary: Option<(ArrayRef, ArrayRef)>,
}

/// `usual`, with narrow types for those of `leaves` that have one in this row group.
pub(super) fn narrowed(
    usual: &ArrowReaderMetadata,
    group: usize,
    leaves: &[usize],
) -> ParquetResult<ArrowReaderMetadata> {
    let mut fields = usual.schema().fields().to_vec();
    for &leaf in leaves {
        let field = &mut fields[usual.parquet_schema().get_column_root_idx(leaf)];
        let chunk = usual.metadata().row_group(group).column(leaf);
        if let Some(narrow) = narrow_type(field.data_type(), chunk) {
            *field = Arc::new(field.as_ref().clone().with_data_type(narrow));
        }
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(usual.metadata().clone(), options)
}

fn narrow_type(usual: &DataType, chunk: &ColumnChunkMetaData) -> Option<DataType> {
    let has_only =
        |encoding| chunk.page_encoding_stats_mask().is_some_and(|it| it.is_only(encoding));
    match *usual {
        DataType::Decimal128(precision @ ..=18, scale)
            if chunk.column_type() == PhysicalType::INT64 =>
        {
            Some(DataType::Decimal64(precision, scale))
        }
        DataType::Utf8View
            // The reader takes the dictionary of a JSON column for binary.
            if chunk.column_descr().converted_type() == ConvertedType::UTF8
                && (has_only(Encoding::RLE_DICTIONARY) || has_only(Encoding::PLAIN_DICTIONARY)) =>
        {
            Some(DataType::Dictionary(DataType::UInt32.into(), DataType::Utf8.into()))
        }
        _ => None,
    }
}

impl Widener {
    /// The rows of `column` that pass `sieve`.
    pub(super) fn widen(
        &mut self,
        column: &ArrayRef,
        sieve: &Sieve,
    ) -> Result<ArrayRef, ArrowError> {
        let Some(strings) = column.as_any_dictionary_opt() else {
            return sieve.apply(column).map(with_wide_decimals);
        };
        let values = strings.values();
        let known = self.dictionary.take().filter(|(it, _)| it.to_data().ptr_eq(&values.to_data()));
        let views = known.map_or_else(|| cast(values, &DataType::Utf8View), |(_, it)| Ok(it))?;
        let (_, views) = self.dictionary.insert((values.clone(), views));
        take(views, &sieve.apply(strings.keys())?, None)
    }
}

fn with_wide_decimals(column: ArrayRef) -> ArrayRef {
    let Some(decimals) = column.as_primitive_opt::<Decimal64Type>() else { return column };
    let data_type = DataType::Decimal128(decimals.precision(), decimals.scale());
    Arc::new(decimals.unary::<_, Decimal128Type>(i128::from).with_data_type(data_type))
}
