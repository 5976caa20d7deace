//! Maintenance, erasure and change streams. Internal to rowmark: no stability promise.
//!
//! Each decides what to do from the model of `rowmark_table`, and knows no format.

pub mod cleanup;
pub mod compaction;
pub mod dedupe;
pub mod deletes;
pub mod erasure;
pub mod health;
pub mod key_audit;
pub mod maintenance;
pub mod manifests;
pub mod stream;

use rowmark_table::{Properties, Result};

/// Reads a time such as `30d` or `12 hours`, in milliseconds.
pub fn parse_duration(text: &str) -> Option<i64> {
    let text = text.trim();
    let duration =
        humantime::parse_duration(text.strip_prefix("interval ").unwrap_or(text)).ok()?;
    duration.as_millis().try_into().ok()
}

/// The same, of a table property. `forever` is the greatest.
fn duration_property(properties: Properties<'_>, key: &str) -> Result<Option<i64>> {
    properties.get(key, "a time such as 30d or 12h, or forever", |text| match text {
        "forever" => Some(i64::MAX),
        text => parse_duration(text),
    })
}
