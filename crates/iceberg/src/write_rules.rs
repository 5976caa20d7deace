//! What a table's definition and properties ask of a writer.

use std::collections::{BTreeMap, HashMap};

use rowmark_table::{
    Codec, Error, Field, FileLayout, MetricsMode, Result, Schema, Transform, Type, WriteMode,
    WriteRules,
};

use crate::context::Context;
use crate::metadata::{NameMapping, TableMetadata};
use crate::properties::{CommitSettings, INT_MAX, LONG_MAX, Properties, data_folder};

pub(crate) const DATA_FORMAT: &str = "write.format.default";
pub(crate) const COMPRESSION: &str = "write.parquet.compression-codec";

pub(crate) const METRICS_PREFIX: &str = "write.metadata.metrics.column.";
const BLOOM_PREFIX: &str = "write.parquet.bloom-filter-enabled.column.";
const BLOOM_RATE_PREFIX: &str = "write.parquet.bloom-filter-fpp.column.";

/// The properties whose keys end in a column's dotted name.
pub(crate) const COLUMN_PREFIXES: [&str; 5] = [
    METRICS_PREFIX,
    BLOOM_PREFIX,
    BLOOM_RATE_PREFIX,
    "write.parquet.bloom-filter-ndv.column.",
    "write.parquet.stats-enabled.column.",
];

const DEFAULT_METRICS: MetricsMode = MetricsMode::Truncate(16);

pub(crate) fn of(context: &Context) -> Result<WriteRules> {
    let (metadata, schema) = (&context.metadata, &context.schema.columns);
    schema.fields.iter().try_for_each(Field::check_supported)?;
    let partitioning = metadata.default_spec_fields().iter().map(|it| (it.source(), &it.transform));
    let sorting = metadata.default_order_fields().iter().map(|it| (it.source(), &it.transform));
    for (source, transform) in partitioning.chain(sorting) {
        check_computable(transform, schema.field(source))?;
    }
    let marks_refusal = (metadata.format_version == 1).then(|| {
        let name = &context.name;
        Error::unsupported(format!(
            "{name} has Iceberg format version 1, which cannot record merge-on-read deletes; \
             upgrade it with ALTER TABLE {name} SET TBLPROPERTIES ('format-version' = '2')"
        ))
        .with_hint("version 3 adds deletion vectors; copy-on-write works on every version")
    });
    Ok(WriteRules { marks_refusal, ..from_properties(metadata, schema)? })
}

fn check_computable(transform: &Transform, source: Option<&Field>) -> Result<()> {
    let fault = match (transform, source) {
        (Transform::Void, _) => return Ok(()),
        (Transform::Unknown(_), _) => "is not supported".into(),
        (_, Some(source)) if transform.accepts(&source.data_type) => return Ok(()),
        (_, Some(source)) => format!("does not apply to `{}` {}", source.name, source.data_type),
        (_, None) => "has lost its column".into(),
    };
    Err(Error::unsupported(format!("it is partitioned or sorted by {transform}, which {fault}")))
}

/// Reads every property that a write depends on, so it also serves to check them.
pub(crate) fn from_properties(metadata: &TableMetadata, schema: &Schema) -> Result<WriteRules> {
    let properties = Properties(&metadata.properties);
    CommitSettings::of(metadata)?;
    NameMapping::of(&metadata.properties)?;
    if properties.0.contains_key("encryption.key-id") {
        return Err(Error::unsupported("encryption (encryption.key-id) is not supported"));
    }
    if let Some(format) = properties.0.get(DATA_FORMAT)
        && !format.eq_ignore_ascii_case("parquet")
    {
        return Err(Error::unsupported(format!(
            "{} data files ({DATA_FORMAT}) are not supported, only Parquet",
            format.to_uppercase()
        )));
    }
    let mode = |operation: &str| {
        let key = format!("write.{operation}.mode");
        let mode = properties.get(&key, "copy-on-write or merge-on-read", |it| it.parse().ok())?;
        Ok::<_, Error>(mode.unwrap_or(WriteMode::CopyOnWrite))
    };
    Ok(WriteRules {
        delete_mode: mode("delete")?,
        update_mode: mode("update")?,
        merge_mode: mode("merge")?,
        marks_refusal: None,
        layout: layout(metadata, schema)?,
        retry: properties.retry()?,
    })
}

fn layout(metadata: &TableMetadata, schema: &Schema) -> Result<FileLayout> {
    let properties = Properties(&metadata.properties);
    let bytes =
        |key, default| Ok::<_, Error>(properties.number(key, 1..=LONG_MAX)?.unwrap_or(default));
    let size = |key, default| {
        Ok::<_, Error>(properties.number(key, 1..=INT_MAX)?.unwrap_or(default) as usize)
    };
    let codec = codec(properties)?;
    let delta_integers = properties.flag("rowmark.parquet.delta-integers")?;
    let ids = column_ids(schema);
    Ok(FileLayout {
        folder: data_folder(metadata),
        target_file_bytes: bytes("write.target-file-size-bytes", 512 << 20)?,
        row_group_bytes: bytes("write.parquet.row-group-size-bytes", 128 << 20)?,
        page_bytes: size("write.parquet.page-size-bytes", 1 << 20)?,
        page_rows: size("write.parquet.page-row-limit", 20_000)?,
        codec,
        compression_level: compression_level(properties, codec)?,
        // Readers of version 2 may be too old to decode them.
        delta_integers: delta_integers.unwrap_or(metadata.format_version >= 3),
        bloom_filters: bloom_filters(properties, &ids)?,
        metrics: metrics(metadata, schema, &ids)?,
    })
}

pub(crate) fn codec(properties: Properties) -> Result<Codec> {
    let expected = "zstd, snappy, gzip, lz4, lz4_raw, brotli or uncompressed";
    let codec = properties.get(COMPRESSION, expected, |name| match name {
        "zstd" => Some(Codec::Zstd),
        "snappy" => Some(Codec::Snappy),
        "gzip" => Some(Codec::Gzip),
        "lz4" => Some(Codec::Lz4),
        "lz4_raw" => Some(Codec::Lz4Raw),
        "brotli" => Some(Codec::Brotli),
        "uncompressed" => Some(Codec::Uncompressed),
        _ => None,
    })?;
    Ok(codec.unwrap_or(Codec::Zstd))
}

fn compression_level(properties: Properties, codec: Codec) -> Result<Option<i32>> {
    let levels = match codec {
        Codec::Zstd => 1..=22,
        Codec::Gzip => 0..=9,
        Codec::Brotli => 0..=11,
        Codec::Uncompressed | Codec::Snappy | Codec::Lz4 | Codec::Lz4Raw => return Ok(None),
    };
    properties.number("write.parquet.compression-level", levels)
}

fn bloom_filters(properties: Properties, ids: &HashMap<String, i32>) -> Result<BTreeMap<i32, f64>> {
    let mut filters = BTreeMap::new();
    for (key, column) in properties.keys_under(BLOOM_PREFIX) {
        if properties.flag(key)? == Some(true) {
            filters.extend(ids.get(column).map(|id| (*id, 0.01)));
        }
    }
    for (key, column) in properties.keys_under(BLOOM_RATE_PREFIX) {
        let parse = |rate: &str| rate.parse().ok().filter(|rate| 0.0 < *rate && *rate < 1.0);
        let rate = properties.get(key, "a number between 0 and 1", parse)?;
        if let Some((filter, rate)) = ids.get(column).and_then(|id| filters.get_mut(id)).zip(rate) {
            *filter = rate;
        }
    }
    Ok(filters)
}

fn metrics(
    metadata: &TableMetadata,
    schema: &Schema,
    ids: &HashMap<String, i32>,
) -> Result<BTreeMap<i32, MetricsMode>> {
    let properties = Properties(&metadata.properties);
    let chosen = metrics_mode(properties, "write.metadata.metrics.default")?;
    let limit = "write.metadata.metrics.max-inferred-column-defaults";
    let limit = properties.number(limit, 0..=INT_MAX)?.unwrap_or(100) as usize;
    let primitives = primitives_by_depth(schema.fields.iter().collect());
    let mut modes: BTreeMap<i32, Option<MetricsMode>> = (primitives.into_iter().enumerate())
        .map(|(rank, id)| (id, chosen.unwrap_or((rank < limit).then_some(DEFAULT_METRICS))))
        .collect();
    // The columns that files are sorted by are the ones that prune best.
    let sorted = metadata.default_order_fields().iter();
    for field in sorted.filter(|it| !matches!(it.transform, Transform::Bucket(_) | Transform::Void))
    {
        if let Some(mode @ (None | Some(MetricsMode::Counts))) = modes.get_mut(&field.source()) {
            *mode = Some(DEFAULT_METRICS);
        }
    }
    for (key, column) in properties.keys_under(METRICS_PREFIX) {
        let chosen = metrics_mode(properties, key)?.flatten();
        if let Some(mode) = ids.get(column).and_then(|id| modes.get_mut(id)) {
            *mode = chosen;
        }
    }
    Ok(modes.into_iter().filter_map(|(id, mode)| Some((id, mode?))).collect())
}

/// `Some(None)` asks for no metrics.
fn metrics_mode(properties: Properties, key: &str) -> Result<Option<Option<MetricsMode>>> {
    properties.get(key, "none, counts, truncate(length) or full", |mode| match mode {
        "none" => Some(None),
        "counts" => Some(Some(MetricsMode::Counts)),
        "full" => Some(Some(MetricsMode::Full)),
        _ => {
            let length = mode.strip_prefix("truncate(")?.strip_suffix(')')?.parse().ok();
            length.filter(|length| *length > 0).map(|length| Some(MetricsMode::Truncate(length)))
        }
    })
}

/// A struct's own primitive fields come before those within its other fields.
fn primitives_by_depth(fields: Vec<&Field>) -> Vec<i32> {
    let own = fields.iter().filter(|it| !it.data_type.is_nested() && it.data_type != Type::Void);
    let within = fields.iter().flat_map(|field| primitives_by_depth(field.children()));
    own.map(|field| field.id).chain(within).collect()
}

/// Every field, by the dotted name that properties and partition fields know it by.
pub(crate) fn dotted_names(schema: &Schema) -> Vec<(String, i32)> {
    fn names(fields: Vec<&Field>, prefix: &str) -> Vec<(String, i32)> {
        let within = |field: &Field| {
            let name = format!("{prefix}{}", field.name);
            let mut found = names(field.children(), &format!("{name}."));
            found.push((name, field.id));
            found
        };
        fields.into_iter().flat_map(within).collect()
    }
    names(schema.fields.iter().collect(), "")
}

fn column_ids(schema: &Schema) -> HashMap<String, i32> {
    dotted_names(schema).into_iter().collect()
}
