//! When each commit was made, and what it says about itself.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Audit, CommitRecord, Error, Result, spell_time};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::action::unreadable;
use crate::log::{CONCURRENT_READS, Log};
use crate::state::State;

/// The commits that led to a state and are still in the log.
pub(crate) struct Timeline<'a> {
    log: &'a Log,
    /// When each file was modified, moved up where needed to come after the one before.
    file_times: BTreeMap<i64, i64>,
    /// The version and the time from which commits carry their own timestamps.
    stamped_since: Option<(i64, i64)>,
    oldest_readable: i64,
}

impl<'a> Timeline<'a> {
    pub async fn of(state: &State, log: &'a Log) -> Result<Self> {
        let listing = log.list(0).await?;
        let (mut file_times, mut latest) = (BTreeMap::new(), -1_i64);
        for (version, file) in listing.commits.range(..=state.version) {
            latest = file.modified_ms.unwrap_or_default().max(latest.saturating_add(1));
            file_times.insert(*version, latest);
        }
        let settings = state.definition.log_settings();
        let since = settings.timestamps_since.unwrap_or((0, i64::MIN));
        let stamped_since = settings.commit_timestamps.then_some(since);
        Ok(Self { log, file_times, stamped_since, oldest_readable: listing.oldest_readable() })
    }

    /// Newest first.
    pub async fn records(&self, limit: Option<usize>) -> Result<Vec<CommitRecord>> {
        let newest = self.file_times.keys().rev().take(limit.unwrap_or(usize::MAX));
        self.records_of(&newest.copied().collect_vec()).await
    }

    /// Those of `versions` that are still there.
    pub async fn records_of(&self, versions: &[i64]) -> Result<Vec<CommitRecord>> {
        let reads = versions.iter().map(|version| self.record(*version)).collect_vec();
        let records = stream::iter(reads).buffered(CONCURRENT_READS);
        Ok(records.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// The time of the newest commit.
    pub async fn latest_time(&self) -> Result<Option<i64>> {
        match self.file_times.last_key_value() {
            Some((version, _)) if self.is_stamped(*version) => {
                Ok(self.record(*version).await?.map(|record| record.time_ms))
            }
            newest => Ok(newest.map(|(_, time)| *time)),
        }
    }

    /// The newest version that was committed at or before `time_ms`.
    pub async fn version_at(&self, time_ms: i64) -> Result<i64> {
        let readable = self.file_times.range(self.oldest_readable..).map(|(version, _)| *version);
        // File times may be of a later copy, so the two kinds of time are never compared.
        let wants_stamped = self.stamped_since.is_some_and(|(_, since)| time_ms >= since);
        let versions = readable.clone().filter(|it| self.is_stamped(*it) == wants_stamped);
        let versions = versions.collect_vec();
        let (mut rest, mut found) = (&versions[..], None);
        while let (before, [middle, after @ ..]) = rest.split_at(rest.len() / 2) {
            if self.time_of(*middle).await? <= time_ms {
                (rest, found) = (after, Some(*middle));
            } else {
                rest = before;
            }
        }
        if let Some(version) = found {
            return Ok(version);
        }
        let (name, time) = (&self.log.name, spell_time(time_ms));
        let error = Error::not_found(format!("{name} has no version at or before {time}"));
        Err(match readable.min() {
            Some(oldest) => {
                let time = spell_time(self.time_of(oldest).await?);
                error.with_hint(format!("its oldest is from {time}"))
            }
            None => error,
        })
    }

    fn is_stamped(&self, version: i64) -> bool {
        self.stamped_since.is_some_and(|(since, _)| version >= since)
    }

    fn file_time(&self, version: i64) -> i64 {
        self.file_times.get(&version).copied().unwrap_or_default()
    }

    async fn time_of(&self, version: i64) -> Result<i64> {
        if !self.is_stamped(version) {
            return Ok(self.file_time(version));
        }
        let time = self.info(version).await?.and_then(|info| info[TIMESTAMP].as_i64());
        let location = self.log.commit_location(version);
        time.ok_or_else(|| Error::corrupt(&location, "it has no in-commit timestamp"))
    }

    async fn record(&self, version: i64) -> Result<Option<CommitRecord>> {
        let Some(info) = self.info(version).await? else { return Ok(None) };
        let stamped = info[TIMESTAMP].as_i64().filter(|_| self.is_stamped(version));
        Ok(Some(record_of(&info, version, stamped.unwrap_or(self.file_time(version)))))
    }

    /// The commit's `commitInfo`, which may be any JSON. `None` if the commit has gone meanwhile.
    async fn info(&self, version: i64) -> Result<Option<Value>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Line {
            commit_info: Option<Box<RawValue>>,
        }
        let Some(content) = self.log.commit_content(version).await? else { return Ok(None) };
        let location = self.log.commit_location(version);
        let find = move || {
            for line in serde_json::Deserializer::from_slice(&content).into_iter::<Line>() {
                if let Some(info) = line.map_err(|it| unreadable(&location, &it))?.commit_info {
                    return Ok(Some(serde_json::from_str(info.get()).unwrap_or_default()));
                }
            }
            Ok(Some(Value::Null))
        };
        self.log.env.workers.run(find).await
    }
}

pub(crate) const TIMESTAMP: &str = "inCommitTimestamp";
/// In the `commitInfo` of a scrub: the fingerprints of the tombstones that it ends.
pub(crate) const SCRUBBED: &str = "rowmark.scrubbed";

pub(crate) fn record_of(info: &Value, version: i64, time_ms: i64) -> CommitRecord {
    CommitRecord {
        version,
        time_ms,
        user_id: text(&info["userId"]),
        user_name: text(&info["userName"]),
        operation: text(&info["operation"]),
        parameters: texts(&info["operationParameters"]),
        job: texts(&info["job"]),
        notebook: texts(&info["notebook"]),
        cluster_id: text(&info["clusterId"]),
        read_version: info["readVersion"].as_i64(),
        isolation_level: text(&info["isolationLevel"]),
        is_blind_append: info["isBlindAppend"].as_bool(),
        metrics: texts(&info["operationMetrics"]),
        user_metadata: text(&info["userMetadata"]),
        engine: text(&info["engineInfo"]),
        audit: Audit::from_notes(notes_of(info)),
    }
}

/// A commit's tags.
pub(crate) fn notes_of(info: &Value) -> impl Iterator<Item = (&str, &str)> {
    let tags = info["tags"].as_object().into_iter().flatten();
    tags.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

pub(crate) fn scrubbed_files(info: &RawValue) -> Option<HashSet<String>> {
    let json = Some(info.get()).filter(|json| json.contains(SCRUBBED))?;
    serde_json::from_value(serde_json::from_str::<Value>(json).ok()?.get_mut(SCRUBBED)?.take()).ok()
}

pub(crate) fn commit_timestamp(info: &RawValue) -> Option<i64> {
    serde_json::from_str::<Value>(info.get()).ok()?[TIMESTAMP].as_i64()
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn texts(value: &Value) -> Option<BTreeMap<String, String>> {
    let fields = value.as_object()?.iter();
    Some(fields.filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect())
}
