//! The thresholds of maintenance, from a table's properties.

use rowmark_table::{Error, Properties, Result};

use crate::duration_property;

const PREFIX: &str = "rowmark.maintenance.";
const KEYS: [&str; 11] = [
    "enabled",
    "purge-density",
    "small-file-bytes",
    "small-files",
    "delete-files",
    "small-manifests",
    "checkpoint-commits",
    "slowdown",
    "erasure-lead",
    "max-bytes",
    "clean-up",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub is_enabled: bool,
    /// A file with this share of dead rows is purged.
    pub purge_density: f64,
    /// So many small files of a partition, of like size, are merged.
    pub small_files: usize,
    /// So many delete files on one data file are restated.
    pub delete_files: usize,
    pub small_manifests: u64,
    pub checkpoint_commits: u64,
    pub slowdown: f64,
    /// An erasure is completed so long before it is due.
    pub erasure_lead_ms: i64,
    /// What one run may write.
    pub max_bytes: u64,
    /// Whether files are deleted that the table's retention lets go, and orphans.
    pub cleans_up: bool,
}

impl Policy {
    pub fn of(properties: Properties<'_>) -> Result<Self> {
        // A misspelt `enabled` would otherwise leave the table to be maintained.
        if let Some((key, name)) =
            properties.keys_under(PREFIX).find(|(_, name)| !KEYS.contains(name))
        {
            return Err(
                Error::invalid(format!("there is no table property {key}")).suggesting(name, KEYS)
            );
        }
        let key = |name: &str| format!("{PREFIX}{name}");
        let count = |name, default: u64| {
            properties.number(&key(name), 2..=u64::from(u32::MAX)).map(|it| it.unwrap_or(default))
        };
        let ratio = |name, expected, is_valid: fn(&f64) -> bool| {
            properties.get(&key(name), expected, |it| it.parse().ok().filter(is_valid))
        };
        Ok(Self {
            is_enabled: properties.flag(&key("enabled"))?.unwrap_or(true),
            purge_density: ratio("purge-density", "a number from 0 to 1", |it| {
                (0.0..=1.0).contains(it)
            })?
            .unwrap_or(0.2),
            small_files: count("small-files", 10)? as usize,
            delete_files: count("delete-files", 10)? as usize,
            small_manifests: count("small-manifests", 50)?,
            checkpoint_commits: count("checkpoint-commits", 100)?,
            slowdown: ratio("slowdown", "a number above 1", |it| *it > 1.0)?.unwrap_or(1.5),
            erasure_lead_ms: duration_property(properties, &key("erasure-lead"))?
                .unwrap_or(86_400_000),
            max_bytes: properties.number(&key("max-bytes"), 0..=u64::MAX)?.unwrap_or(u64::MAX),
            cleans_up: properties.flag(&key("clean-up"))?.unwrap_or(true),
        })
    }

    /// For a table whose scans have slowed down: debt that is otherwise tolerable is paid too.
    pub(super) fn strict(&self) -> Self {
        Self {
            purge_density: self.purge_density / 10.0,
            small_files: 2,
            delete_files: 2,
            ..self.clone()
        }
    }
}
