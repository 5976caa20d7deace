//! The `delta.*` table properties that we know, and the values that each may take.

use rowmark_table::{Codec, Error, Properties, Result};

use self::Kind::*;
use super::features::{LISTING_READER, LISTING_WRITER};
use super::text;

/// Stands for the table's description. It is not stored as a property.
pub(super) const COMMENT: &str = "comment";
/// These three stand for the protocol, and are not stored either.
pub(super) const READER_VERSION: &str = "delta.minReaderVersion";
pub(super) const WRITER_VERSION: &str = "delta.minWriterVersion";
pub(super) const FEATURE_PREFIX: &str = "delta.feature.";

pub(super) const CONSTRAINT_PREFIX: &str = "delta.constraints.";
pub(super) const APPEND_ONLY: &str = "delta.appendOnly";
pub(super) const CHANGE_FEED: &str = "delta.enableChangeDataFeed";
pub(super) const CHANGE_FEED_OLD: &str = "delta.enableChangeDataCapture";
pub(super) const VECTORS: &str = crate::ENABLE_VECTORS;
pub(super) const TYPE_WIDENING: &str = "delta.enableTypeWidening";
pub(super) const MAPPING_MODE: &str = "delta.columnMapping.mode";
pub(super) const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
pub(super) const ROW_TRACKING: &str = "delta.enableRowTracking";
pub(super) const ROW_TRACKING_SUSPENDED: &str = "delta.rowTrackingSuspended";
pub(super) const ROW_ID_COLUMN: &str = "delta.rowTracking.materializedRowIdColumnName";
pub(super) const ROW_VERSION_COLUMN: &str =
    "delta.rowTracking.materializedRowCommitVersionColumnName";
pub(super) const TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
pub(super) const TIMESTAMPS_VERSION: &str = "delta.inCommitTimestampEnablementVersion";
pub(super) const TIMESTAMPS_TIME: &str = "delta.inCommitTimestampEnablementTimestamp";
pub(super) const CHECKPOINT_INTERVAL: &str = "delta.checkpointInterval";
pub(super) const CHECKPOINT_POLICY: &str = "delta.checkpointPolicy";
pub(super) const STATS_AS_JSON: &str = "delta.checkpoint.writeStatsAsJson";
pub(super) const STATS_AS_STRUCT: &str = "delta.checkpoint.writeStatsAsStruct";
pub(super) const TOMBSTONE_RETENTION: &str = "delta.deletedFileRetentionDuration";
pub(super) const LOG_RETENTION: &str = "delta.logRetentionDuration";
pub(super) const LOG_CLEANUP: &str = "delta.enableExpiredLogCleanup";
pub(super) const TRANSACTION_RETENTION: &str = "delta.setTransactionRetentionDuration";
pub(super) const INDEXED_COLUMNS: &str = "delta.dataSkippingNumIndexedCols";
pub(super) const STATS_COLUMNS: &str = "delta.dataSkippingStatsColumns";
pub(super) const PREFIX_LENGTH: &str = "delta.dataSkippingStringPrefixLength";
pub(super) const PARQUET_VERSION: &str = "delta.parquet.format.version";
pub(super) const MATERIALIZE_PARTITIONS: &str = "delta.enableMaterializePartitionColumnsFeature";
pub(super) const WRITE_PARTITIONS: &str = "delta.writePartitionColumnsToParquet";
const CODEC: &str = "delta.parquet.compression.codec";
const TARGET_FILE_SIZE: &str = "delta.targetFileSize";

const KEYS: &[(&str, Kind)] = &[
    (READER_VERSION, Number(1, LISTING_READER)),
    (WRITER_VERSION, Number(1, LISTING_WRITER)),
    (APPEND_ONLY, Flag),
    (CHANGE_FEED, Flag),
    (CHANGE_FEED_OLD, Flag),
    (VECTORS, Flag),
    (TYPE_WIDENING, Flag),
    (MAPPING_MODE, OneOf(&["none", "name", "id"])),
    (MAX_COLUMN_ID, Internal),
    (ROW_TRACKING, Flag),
    (ROW_TRACKING_SUSPENDED, Flag),
    (ROW_ID_COLUMN, Internal),
    (ROW_VERSION_COLUMN, Internal),
    (TIMESTAMPS, Flag),
    (TIMESTAMPS_VERSION, Internal),
    (TIMESTAMPS_TIME, Internal),
    (CHECKPOINT_INTERVAL, Number(1, i32::MAX)),
    (CHECKPOINT_POLICY, OneOf(&["classic", "v2"])),
    (STATS_AS_JSON, Flag),
    (STATS_AS_STRUCT, Flag),
    (TOMBSTONE_RETENTION, Interval),
    (LOG_RETENTION, Interval),
    (LOG_CLEANUP, Flag),
    (TRANSACTION_RETENTION, Interval),
    (INDEXED_COLUMNS, Number(-1, i32::MAX)),
    (STATS_COLUMNS, ColumnList),
    (PREFIX_LENGTH, Number(0, i32::MAX)),
    (PARQUET_VERSION, Release),
    (MATERIALIZE_PARTITIONS, Flag),
    (WRITE_PARTITIONS, Flag),
    (CODEC, Compression),
    (TARGET_FILE_SIZE, Size),
    // Only other engines act on these.
    ("delta.checkpointRetentionDuration", Interval),
    ("delta.sampleRetentionDuration", Interval),
    ("delta.dropFeatureTruncateHistory.retentionDuration", Interval),
    ("delta.enableFullRetentionRollback", Flag),
    ("delta.enableVariantShredding", Flag),
    ("delta.randomizeFilePrefixes", Flag),
    ("delta.randomPrefixLength", Number(1, i32::MAX)),
    ("delta.autoOptimize", Flag),
    ("delta.autoOptimize.optimizeWrite", Flag),
    ("delta.autoOptimize.autoCompact", OneOf(&["true", "false", "auto", "legacy"])),
    ("delta.tuneFileSizesForRewrites", Flag),
    ("delta.isolationLevel", OneOf(&["Serializable", "WriteSerializable"])),
    ("delta.universalFormat.enabledFormats", Refused("UniForm")),
    ("delta.enableIcebergCompatV1", Refused("UniForm's icebergCompatV1")),
    ("delta.enableIcebergCompatV2", Refused("UniForm's icebergCompatV2")),
    ("delta.enableIcebergCompatV3", Refused("UniForm's icebergCompatV3")),
    ("delta.enableIcebergWriterCompatV1", Refused("UniForm's icebergWriterCompatV1")),
    ("delta.compatibility.symlinkFormatManifest.enabled", Refused("a symlink manifest")),
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flag,
    Number(i32, i32),
    OneOf(&'static [&'static str]),
    Interval,
    Size,
    Compression,
    Release,
    ColumnList,
    /// Kept by writers, never set by users.
    Internal,
    /// Asks writers to keep this up to date, which we cannot.
    Refused(&'static str),
}

/// `key` as the log spells it, if it is one of Delta's that we know.
pub(super) fn spelling(key: &str) -> Option<&'static str> {
    KEYS.iter().map(|(known, _)| *known).find(|known| known.eq_ignore_ascii_case(key))
}

pub(super) fn is_internal(key: &str) -> bool {
    KEYS.contains(&(key, Internal))
}

/// The rest of `key`, if it starts with `prefix` in any case.
pub(super) fn after<'a>(prefix: &str, key: &'a str) -> Option<&'a str> {
    let (start, rest) = key.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Refuses a `delta.*` property that is unknown, or has a value that it may not have.
pub(super) fn check(properties: Properties, key: &str) -> Result<()> {
    let Some((_, kind)) = KEYS.iter().find(|(known, _)| *known == key) else {
        let Some(rest) = after("delta.", key) else { return Ok(()) };
        let error = Error::invalid(format!("there is no table property {key}"));
        let known = KEYS.iter().filter_map(|(known, _)| after("delta.", known));
        return Err(match rowmark_table::nearest_name(rest, known) {
            Some(near) => error.with_hint(format!("did you mean `delta.{near}`?")),
            None => error.with_hint("keys that start with `delta.` are reserved"),
        });
    };
    let holds = |expected: &str, is_valid: &dyn Fn(&str) -> bool| {
        properties.get(key, expected, |value| is_valid(value).then_some(())).map(drop)
    };
    match *kind {
        Flag => properties.flag(key).map(drop),
        Number(least, most) => properties.number(key, least..=most).map(drop),
        OneOf(words) => holds(&words.join(" or "), &|value| {
            words.iter().any(|word| word.eq_ignore_ascii_case(value))
        }),
        Interval => interval_ms(properties, key).map(drop),
        Size => target_file_bytes(properties).map(drop),
        Compression => codec(properties).map(drop),
        Release => holds("1.0.0, or a version such as 2.12.0", &|value| {
            let is_number = |part: &str| part.parse::<u16>().is_ok();
            let rest = value.strip_prefix("2.").and_then(|rest| rest.split_once('.'));
            value == "1.0.0" || rest.is_some_and(|(one, two)| is_number(one) && is_number(two))
        }),
        ColumnList => holds("a list of columns", &|value| text::parse_columns(value).is_some()),
        Internal => Err(Error::invalid(format!("the table property {key} cannot be set by hand"))),
        Refused(what) => check_off(properties, key, what),
    }
}

/// Refuses properties that ask for a duty that we would neglect.
pub(super) fn check_none_refused(properties: Properties) -> Result<()> {
    KEYS.iter().try_for_each(|(key, kind)| match kind {
        Refused(what) => check_off(properties, key, what),
        _ => Ok(()),
    })
}

fn check_off(properties: Properties, key: &str, what: &str) -> Result<()> {
    match properties.0.get(key) {
        Some(value) if !value.is_empty() && !value.eq_ignore_ascii_case("false") => {
            Err(Error::unsupported(format!("{what} ({key} = '{value}') is not supported")))
        }
        _ => Ok(()),
    }
}

pub(super) fn codec(properties: Properties) -> Result<Codec> {
    if properties.0.get(CODEC).is_some_and(|name| name.eq_ignore_ascii_case("none")) {
        return Ok(Codec::Uncompressed);
    }
    Ok(properties.codec(CODEC)?.unwrap_or(Codec::Zstd))
}

pub(super) fn target_file_bytes(properties: Properties) -> Result<Option<u64>> {
    properties.get(TARGET_FILE_SIZE, "a size such as 104857600 or 100mb", |size| {
        let digits = size.trim().trim_end_matches(char::is_alphabetic);
        let shift = match size.trim().strip_prefix(digits)? {
            "" | "b" => 0,
            "k" | "kb" => 10,
            "m" | "mb" => 20,
            "g" | "gb" => 30,
            "t" | "tb" => 40,
            _ => return None,
        };
        digits.parse::<u64>().ok()?.checked_mul(1 << shift).filter(|bytes| *bytes > 0)
    })
}

pub(super) fn interval_ms(properties: Properties, key: &str) -> Result<Option<i64>> {
    properties.get(key, "an interval such as '7 days', without months or years", |interval| {
        let words: Vec<&str> = interval.split_whitespace().collect();
        let words = words.strip_prefix(&["interval"]).unwrap_or(&words);
        let micros_of = |part: &[&str]| {
            let [count, unit] = part else { return None };
            let (digits, micros): (u8, i128) = match unit.strip_suffix('s').unwrap_or(unit) {
                "week" => (0, 7 * 86_400_000_000),
                "day" => (0, 86_400_000_000),
                "hour" => (0, 3_600_000_000),
                "minute" => (0, 60_000_000),
                "second" => (6, 1),
                "millisecond" => (0, 1000),
                "microsecond" => (0, 1),
                _ => return None,
            };
            text::parse_exact_decimal(count, digits)?.checked_mul(micros)
        };
        let micros = words.chunks(2).try_fold(0, |sum: i128, it| sum.checked_add(micros_of(it)?));
        let micros = i64::try_from(micros?).ok()?;
        (micros >= 0 && !words.is_empty()).then_some(micros / 1000)
    })
}
