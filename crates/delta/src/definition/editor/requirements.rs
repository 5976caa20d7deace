//! The table features that a definition calls for.

use rowmark_table::Type;

use super::Editor;
use crate::definition::columns::{self, Mapping};
use crate::definition::{features, keys};

/// The features that a formula needs, each with the keys of the column metadata that hold it.
const FORMULAS: [(&str, &[&str]); 3] = [
    (features::COLUMN_DEFAULTS, &[columns::DEFAULT]),
    (features::GENERATED_COLUMNS, &[columns::GENERATED]),
    (
        features::IDENTITY_COLUMNS,
        &[
            columns::IDENTITY_START,
            columns::IDENTITY_STEP,
            columns::IDENTITY_EXPLICIT,
            columns::IDENTITY_LAST,
        ],
    ),
];

/// The properties that need a feature when they are true.
const SWITCHES: [(&str, &str); 5] = [
    (features::APPEND_ONLY, keys::APPEND_ONLY),
    (features::DELETION_VECTORS, keys::VECTORS),
    (features::ROW_TRACKING, keys::ROW_TRACKING),
    (features::COMMIT_TIMESTAMPS, keys::TIMESTAMPS),
    (features::MATERIALIZED_PARTITIONS, keys::MATERIALIZE_PARTITIONS),
];

impl Editor<'_> {
    pub(super) fn upgrade_protocol(&mut self) {
        let (metadata, columns) = (&self.metadata, &self.columns);
        let has_key =
            |key: &str| columns.struct_fields().any(|it| columns.metadata(it.id, key).is_some());
        let has_not_null = columns.struct_fields().any(|field| field.required);
        let has_preview = self.protocol.has(features::TYPE_WIDENING_PREVIEW)
            || self.requested.contains(&features::TYPE_WIDENING_PREVIEW);
        let others = [
            (features::INVARIANTS, has_not_null || has_key(columns::INVARIANT)),
            (features::CHECK_CONSTRAINTS, metadata.check_keys().next().is_some()),
            (features::CHANGE_FEED, metadata.wants_change_feed()),
            (features::COLUMN_MAPPING, columns.mapping != Mapping::None),
            (
                features::TIMESTAMP_NTZ,
                columns.fields().any(|it| it.data_type == Type::TIMESTAMP_NTZ),
            ),
            (features::V2_CHECKPOINT, metadata.says(keys::CHECKPOINT_POLICY, "v2")),
            (features::TYPE_WIDENING, metadata.is_on(keys::TYPE_WIDENING) && !has_preview),
            (features::CLUSTERING, self.clustering.as_ref().is_some_and(|ids| !ids.is_empty())),
        ];
        let formulas =
            FORMULAS.map(|(feature, keys)| (feature, keys.iter().any(|key| has_key(key))));
        let switches = SWITCHES.map(|(feature, key)| (feature, metadata.is_on(key)));
        let all = others.into_iter().chain(formulas).chain(switches);
        let mut wanted = self.requested.clone();
        wanted.extend(all.filter_map(|(feature, is_needed)| is_needed.then_some(feature)));
        self.protocol = self.protocol.with(&wanted);
    }

    /// A formula without its feature binds nobody, and an upgrade must not bring it to life.
    pub(super) fn forget_idle_formulas(&mut self) {
        for (_, keys) in FORMULAS.iter().filter(|(feature, _)| !self.protocol.has(feature)) {
            for note in self.columns.notes.values_mut() {
                note.metadata.retain(|key, _| !keys.contains(&key.as_str()));
            }
        }
    }
}
