//! Keeping secrets that were stored as properties out of `SHOW` and `DESCRIBE`.

use std::collections::BTreeMap;

/// Spark's.
const MASK: &str = "*********(redacted)";
const TELLTALES: [&str; 7] =
    ["secret", "password", "token", "credential", "accesskey", "accountkey", "connectionstring"];
/// The formats' own keys hold no secret, but can end in the name of a column such as `token`.
const HARMLESS_PREFIXES: [&str; 2] = ["write.", "delta."];

pub(crate) fn redacted(mut properties: BTreeMap<String, String>) -> BTreeMap<String, String> {
    for (key, value) in &mut properties {
        if suggests_secret(key) && !HARMLESS_PREFIXES.iter().any(|it| key.starts_with(it)) {
            MASK.clone_into(value);
        }
    }
    properties
}

/// Of a commit, which has all the properties that it set as one JSON text.
pub(crate) fn redacted_parameters(mut all: BTreeMap<String, String>) -> BTreeMap<String, String> {
    if let Some(properties) = all.get_mut("properties").filter(|it| suggests_secret(it)) {
        MASK.clone_into(properties);
    }
    all
}

fn suggests_secret(text: &str) -> bool {
    let letters = text.to_lowercase().replace(['.', '-', '_'], "");
    TELLTALES.iter().any(|word| letters.contains(word))
}
