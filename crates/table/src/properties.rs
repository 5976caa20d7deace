//! Reading table properties, and those that mean the same in every format. A value that makes no
//! sense is an error, never the default.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use crate::{Codec, Error, Field, FileLayout, Result, RetryPolicy, Schema, StoredColumns};

/// Other engines parse most numbers as 32-bit ones.
const INT_MAX: u32 = i32::MAX as u32;
const LONG_MAX: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Debug)]
pub struct Properties<'a>(pub &'a BTreeMap<String, String>);

/// What a format chooses for a table whose properties do not.
#[derive(Clone, Copy, Debug)]
pub struct LayoutDefaults {
    pub target_file_bytes: u64,
    pub codec: Codec,
    pub delta_integers: bool,
}

impl<'a> Properties<'a> {
    pub const CODEC: &'static str = "write.parquet.compression-codec";
    /// These two are followed by a column's dotted name.
    pub const BLOOM_PREFIX: &'static str = "write.parquet.bloom-filter-enabled.column.";
    pub const BLOOM_RATE_PREFIX: &'static str = "write.parquet.bloom-filter-fpp.column.";

    /// `parse` gets the value in lower case. `expected` ends the sentence "it must be".
    pub fn get<T>(
        self,
        key: &str,
        expected: impl Display,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.0.get(key) else { return Ok(None) };
        let refusal = || {
            Error::invalid(format!("the table property {key} is '{value}', but must be {expected}"))
        };
        parse(&value.to_ascii_lowercase()).map(Some).ok_or_else(refusal)
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>> {
        self.get(key, "true or false", |value| value.parse().ok())
    }

    pub fn number<T>(self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + Display,
    {
        let expected = format_args!("a whole number from {} to {}", range.start(), range.end());
        self.get(key, expected, |value| value.parse().ok().filter(|it| range.contains(it)))
    }

    /// The keys that start with `prefix`, each with the rest of it.
    pub fn keys_under(self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.keys().filter_map(move |key| Some((key.as_str(), key.strip_prefix(prefix)?)))
    }

    pub fn codec(self, key: &str) -> Result<Option<Codec>> {
        let expected = "zstd, snappy, gzip, lz4, lz4_raw, brotli or uncompressed";
        self.get(key, expected, |name| match name {
            "zstd" => Some(Codec::Zstd),
            "snappy" => Some(Codec::Snappy),
            "gzip" => Some(Codec::Gzip),
            "lz4" => Some(Codec::Lz4),
            "lz4_raw" => Some(Codec::Lz4Raw),
            "brotli" => Some(Codec::Brotli),
            "uncompressed" => Some(Codec::Uncompressed),
            _ => None,
        })
    }

    pub fn retry(self) -> Result<RetryPolicy> {
        let time = |key: &str, default: Duration| {
            let millis = self.number(&format!("commit.retry.{key}"), 0..=INT_MAX)?;
            Ok::<_, Error>(millis.map_or(default, |millis| Duration::from_millis(millis.into())))
        };
        let default = RetryPolicy::default();
        let min_wait = time("min-wait-ms", default.min_wait)?;
        Ok(RetryPolicy {
            max_retries: self.number("commit.retry.num-retries", 0..=INT_MAX)?,
            min_wait,
            max_wait: time("max-wait-ms", default.max_wait.max(min_wait))?,
            total_time: time("total-timeout-ms", default.total_time)?,
        })
    }

    /// A layout without metrics, in which files store the columns as the table has them.
    pub fn layout(
        self,
        folder: String,
        schema: &Schema,
        defaults: LayoutDefaults,
    ) -> Result<FileLayout> {
        let bytes =
            |key, default| Ok::<_, Error>(self.number(key, 1..=LONG_MAX)?.unwrap_or(default));
        let size = |key, default| {
            Ok::<_, Error>(self.number(key, 1..=INT_MAX)?.unwrap_or(default) as usize)
        };
        let codec = self.codec(Self::CODEC)?.unwrap_or(defaults.codec);
        let delta_integers = self.flag("rowmark.parquet.delta-integers")?;
        Ok(FileLayout {
            folder,
            name_prefix: String::new(),
            target_file_bytes: bytes("write.target-file-size-bytes", defaults.target_file_bytes)?,
            row_group_bytes: bytes("write.parquet.row-group-size-bytes", 128 << 20)?,
            page_bytes: size("write.parquet.page-size-bytes", 1 << 20)?,
            page_rows: size("write.parquet.page-row-limit", 20_000)?,
            codec,
            compression_level: self.compression_level(codec)?,
            delta_integers: delta_integers.unwrap_or(defaults.delta_integers),
            bloom_filters: self.bloom_filters(schema)?,
            metrics: BTreeMap::new(),
            columns: StoredColumns::default(),
        })
    }

    fn compression_level(self, codec: Codec) -> Result<Option<i32>> {
        let levels = match codec {
            Codec::Zstd => 1..=22,
            Codec::Gzip => 0..=9,
            Codec::Brotli => 0..=11,
            Codec::Uncompressed | Codec::Snappy | Codec::Lz4 | Codec::Lz4Raw => return Ok(None),
        };
        self.number("write.parquet.compression-level", levels)
    }

    fn bloom_filters(self, schema: &Schema) -> Result<BTreeMap<i32, f64>> {
        let ids: HashMap<String, i32> = schema.dotted_names().into_iter().collect();
        let mut filters = BTreeMap::new();
        for (key, column) in self.keys_under(Self::BLOOM_PREFIX) {
            if self.flag(key)? == Some(true) {
                filters.extend(ids.get(column).map(|id| (*id, 0.01)));
            }
        }
        for (key, column) in self.keys_under(Self::BLOOM_RATE_PREFIX) {
            let parse = |rate: &str| rate.parse().ok().filter(|rate| 0.0 < *rate && *rate < 1.0);
            let rate = self.get(key, "a number between 0 and 1", parse)?;
            let filter = ids.get(column).and_then(|id| filters.get_mut(id));
            if let Some((filter, rate)) = filter.zip(rate) {
                *filter = rate;
            }
        }
        Ok(filters)
    }
}

impl Schema {
    /// The id of every field, by the dotted name that properties know it by.
    pub fn dotted_names(&self) -> Vec<(String, i32)> {
        fn names(fields: Vec<&Field>, prefix: &str) -> Vec<(String, i32)> {
            let within = |field: &Field| {
                let name = format!("{prefix}{}", field.name);
                let mut found = names(field.children(), &format!("{name}."));
                found.push((name, field.id));
                found
            };
            fields.into_iter().flat_map(within).collect()
        }
        names(self.fields.iter().collect(), "")
    }
}
