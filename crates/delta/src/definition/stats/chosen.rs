//! Which columns a table wants statistics of.

use std::collections::{BTreeMap, BTreeSet};

use rowmark_table::{MetricsMode, NameCase, Properties, Result, Type};

use super::StatsColumn;
use crate::definition::{Definition, keys, text};

/// Whether engines skip files by the bounds of such a column.
pub(in crate::definition) fn has_bounds(data_type: &Type) -> bool {
    !data_type.is_nested()
        && !matches!(data_type, Type::Void | Type::Boolean | Type::Binary | Type::Unsupported(_))
}

pub(in crate::definition) fn listed_columns(
    properties: Properties,
) -> Result<Option<Vec<Vec<String>>>> {
    keys::check(properties, keys::STATS_COLUMNS)?;
    Ok(properties.0.get(keys::STATS_COLUMNS).and_then(|list| text::parse_columns(list)))
}

impl Definition {
    pub(in crate::definition) fn metrics_modes(&self) -> Result<BTreeMap<i32, MetricsMode>> {
        let (mut chosen, prefix_length) = (self.indexed_ids()?, self.prefix_length()?);
        chosen.extend(self.clustering_ids());
        let mode = |(id, data_type): (i32, &Type)| {
            let mode = match data_type {
                _ if !chosen.contains(&id) || data_type.is_nested() => return None,
                Type::String if prefix_length > 0 => MetricsMode::Truncate(prefix_length),
                Type::String | Type::Boolean | Type::Binary => MetricsMode::Counts,
                _ => has_bounds(data_type).then_some(MetricsMode::Full)?,
            };
            Some((id, mode))
        };
        Ok(self.stats_columns.iter().flat_map(StatsColumn::leaves).filter_map(mode).collect())
    }

    /// The fields that the properties choose. An array or a map counts as one.
    pub(in crate::definition) fn indexed_ids(&self) -> Result<BTreeSet<i32>> {
        let properties = self.metadata.properties();
        if let Some(names) = listed_columns(properties)? {
            let schema = &self.columns.schema;
            let fields =
                names.iter().filter_map(|it| schema.resolve(it, NameCase::Ignore).ok()?.pop());
            return Ok(fields.flat_map(|field| field.descendants()).map(|it| it.id).collect());
        }
        let count = properties.number(keys::INDEXED_COLUMNS, -1..=i32::MAX)?.unwrap_or(32);
        let leaves = self.stats_columns.iter().flat_map(StatsColumn::leaves);
        Ok(leaves.take(count.try_into().unwrap_or(usize::MAX)).map(|(id, _)| id).collect())
    }

    pub(super) fn prefix_length(&self) -> Result<usize> {
        let properties = self.metadata.properties();
        Ok(properties.number(keys::PREFIX_LENGTH, 0..=i32::MAX as usize)?.unwrap_or(32))
    }
}
