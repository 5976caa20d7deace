//! What a table's protocol and properties ask of whoever writes its log.

use rowmark_table::{Codec, Error, Result};

use super::columns::Mapping;
use super::{Definition, damaged, features, keys};

const WEEK_MS: i64 = 7 * 86_400_000;
const MONTH_MS: i64 = 30 * 86_400_000;

/// To take a bad value of one of these for `false` could break a promise to other engines.
const PROMISES: [&str; 6] = [
    keys::APPEND_ONLY,
    keys::CHANGE_FEED,
    keys::CHANGE_FEED_OLD,
    keys::ROW_TRACKING,
    keys::ROW_TRACKING_SUSPENDED,
    keys::TIMESTAMPS,
];

#[derive(Clone, Debug)]
pub(crate) struct LogSettings {
    pub checkpoint_interval: u64,
    pub v2_checkpoints: bool,
    pub stats_as_json: bool,
    pub stats_as_struct: bool,
    pub codec: Codec,
    pub tombstone_retention_ms: i64,
    pub transaction_retention_ms: Option<i64>,
    pub append_only: bool,
    pub writes_vectors: bool,
    pub change_feed: bool,
    /// Row tracking is supported, and not suspended.
    pub assigns_row_ids: bool,
    /// Row tracking is enabled.
    pub preserves_row_ids: bool,
    pub commit_timestamps: bool,
    /// The first version with an in-commit timestamp, and that timestamp, unless all have one.
    pub timestamps_since: Option<(i64, i64)>,
}

impl Definition {
    /// A stored value that makes no sense gives the default. Where that would do harm,
    /// [`Self::check_writable`] refuses the table.
    pub fn log_settings(&self) -> LogSettings {
        let (protocol, metadata) = (&self.protocol, &self.metadata);
        let properties = metadata.properties();
        let number = |key, least| properties.number(key, least..=i64::MAX).ok().flatten();
        let interval = |key| keys::interval_ms(properties, key).ok().flatten();
        let commit_timestamps = self.is_active(features::COMMIT_TIMESTAMPS, keys::TIMESTAMPS);
        let since = number(keys::TIMESTAMPS_VERSION, 0).zip(number(keys::TIMESTAMPS_TIME, 0));
        let stats_as_json = !metadata.says(keys::STATS_AS_JSON, "false");
        LogSettings {
            checkpoint_interval: number(keys::CHECKPOINT_INTERVAL, 1).map_or(10, i64::unsigned_abs),
            v2_checkpoints: protocol.has(features::V2_CHECKPOINT)
                && metadata.says(keys::CHECKPOINT_POLICY, "v2"),
            stats_as_json,
            // Never neither: a file with a vector has to keep its number of rows.
            stats_as_struct: metadata.is_on(keys::STATS_AS_STRUCT) || !stats_as_json,
            codec: keys::codec(properties).unwrap_or(Codec::Zstd),
            tombstone_retention_ms: interval(keys::TOMBSTONE_RETENTION).unwrap_or(WEEK_MS),
            transaction_retention_ms: interval(keys::TRANSACTION_RETENTION),
            append_only: metadata.is_on(keys::APPEND_ONLY),
            writes_vectors: self.is_active(features::DELETION_VECTORS, keys::VECTORS),
            change_feed: protocol.has(features::CHANGE_FEED) && metadata.wants_change_feed(),
            assigns_row_ids: protocol.has(features::ROW_TRACKING)
                && !metadata.is_on(keys::ROW_TRACKING_SUSPENDED),
            preserves_row_ids: self.tracks_rows(),
            commit_timestamps,
            timestamps_since: since.filter(|_| commit_timestamps),
        }
    }

    /// This and the next two decide what is deleted, so a bad value is an error.
    pub fn file_retention_ms(&self) -> Result<i64> {
        let chosen = keys::interval_ms(self.metadata.properties(), keys::TOMBSTONE_RETENTION)?;
        Ok(chosen.unwrap_or(WEEK_MS))
    }

    pub fn log_retention_ms(&self) -> Result<i64> {
        Ok(keys::interval_ms(self.metadata.properties(), keys::LOG_RETENTION)?.unwrap_or(MONTH_MS))
    }

    pub fn allows_log_cleanup(&self) -> Result<bool> {
        Ok(self.metadata.properties().flag(keys::LOG_CLEANUP)?.unwrap_or(true))
    }

    /// Refuses by name a protocol or feature under which we may commit nothing at all.
    pub fn check_writable(&self) -> Result<()> {
        self.check_duties().map_err(|error| self.unwritable(error))
    }

    pub(super) fn unwritable(&self, cause: Error) -> Error {
        cause.context(format!("cannot write to {}", self.table))
    }

    pub(super) fn tracks_rows(&self) -> bool {
        self.is_active(features::ROW_TRACKING, keys::ROW_TRACKING)
    }

    fn is_active(&self, feature: &str, key: &str) -> bool {
        self.metadata.is_on(key) && self.protocol.has(feature)
    }

    fn check_duties(&self) -> Result<()> {
        let properties = self.metadata.properties();
        self.protocol.check_writable()?;
        keys::check_none_refused(properties)?;
        PROMISES.into_iter().try_for_each(|key| properties.flag(key).map(drop))?;
        if Mapping::of(properties)? != self.columns.mapping {
            let key = keys::MAPPING_MODE;
            return Err(damaged(format!("it sets {key}, but its protocol lacks columnMapping")));
        }
        if self.tracks_rows() && self.metadata.is_on(keys::ROW_TRACKING_SUSPENDED) {
            let (on, off) = (keys::ROW_TRACKING, keys::ROW_TRACKING_SUSPENDED);
            return Err(Error::invalid(format!("{on} and {off} cannot both be true")));
        }
        if self.tracks_rows() && self.row_lineage().is_none() {
            let (id, version) = (keys::ROW_ID_COLUMN, keys::ROW_VERSION_COLUMN);
            return Err(damaged(format!("it has row tracking, but lacks {id} or {version}")));
        }
        Ok(())
    }
}

impl super::Metadata {
    pub(super) fn wants_change_feed(&self) -> bool {
        let is_said = self.configuration.contains_key(keys::CHANGE_FEED);
        self.is_on(if is_said { keys::CHANGE_FEED } else { keys::CHANGE_FEED_OLD })
    }
}
