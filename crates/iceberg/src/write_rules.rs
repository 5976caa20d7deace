//! What a table's definition and properties ask of a writer.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rowmark_table::{
    Codec, Error, Field, FileLayout, LayoutDefaults, MetricsMode, Properties, Result, Schema,
    Transform, Type, WriteMode, WriteRules,
};

use crate::context::Context;
use crate::metadata::{NameMapping, TableMetadata};
use crate::properties::{CommitSettings, INT_MAX, data_folder};

pub(crate) const DATA_FORMAT: &str = "write.format.default";
pub(crate) const METRICS_PREFIX: &str = "write.metadata.metrics.column.";

/// The properties whose keys end in a column's dotted name.
pub(crate) const COLUMN_PREFIXES: [&str; 5] = [
    METRICS_PREFIX,
    Properties::BLOOM_PREFIX,
    Properties::BLOOM_RATE_PREFIX,
    "write.parquet.bloom-filter-ndv.column.",
    "write.parquet.stats-enabled.column.",
];

const DEFAULT_CODEC: Codec = Codec::Zstd;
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
        removal_refusal: None,
        parses_strings: false,
        constraints: Vec::new(),
        empty_is_null: BTreeSet::new(),
        change_feed: None,
        layout: layout(metadata, schema)?,
        retry: properties.retry()?,
    })
}

fn layout(metadata: &TableMetadata, schema: &Schema) -> Result<FileLayout> {
    let defaults = LayoutDefaults {
        target_file_bytes: 512 << 20,
        codec: DEFAULT_CODEC,
        // Readers of version 2 may be too old to decode them.
        delta_integers: metadata.format_version >= 3,
    };
    let layout =
        Properties(&metadata.properties).layout(data_folder(metadata), schema, defaults)?;
    Ok(FileLayout { metrics: metrics(metadata, schema)?, ..layout })
}

pub(crate) fn codec(metadata: &TableMetadata) -> Result<Codec> {
    Ok(Properties(&metadata.properties).codec(Properties::CODEC)?.unwrap_or(DEFAULT_CODEC))
}

fn metrics(metadata: &TableMetadata, schema: &Schema) -> Result<BTreeMap<i32, MetricsMode>> {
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
    let ids: HashMap<String, i32> = schema.dotted_names().into_iter().collect();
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
