//! Partition columns, clustering columns, and the columns that have statistics.

use itertools::Itertools;
use rowmark_table::{Error, Formula, NameCase, PartitionTerm, Result, Transform, Type, quote_name};

use super::Editor;
use super::columns::Target;
use crate::definition::stats::{has_bounds, listed_columns};
use crate::definition::{Definition, features, keys};

/// As many as Spark will cluster by.
const MAX_CLUSTERING_COLUMNS: usize = 4;

impl Editor<'_> {
    pub(super) fn partition_by(&mut self, terms: &[PartitionTerm]) -> Result<()> {
        self.metadata.partition_columns.clear();
        for PartitionTerm { column, transform } in terms {
            let Target { field, parent, path, name } = self.target(column)?;
            if *transform != Transform::Identity {
                return Err(Error::unsupported(format!(
                    "cannot partition by `{name}`: a Delta table has no transform {transform}"
                ))
                .with_hint("partition by a column that is GENERATED ALWAYS AS (...) instead"));
            }
            let fault = if parent.is_some() {
                "it is a nested field".into()
            } else if field.data_type.is_nested() || field.data_type == Type::Void {
                format!("it has the type {}", field.data_type)
            } else if matches!(field.formula, Some(Formula::Identity(_))) {
                "it is an identity column".into()
            } else if self.is_partition_column(&path) {
                "it is named twice".into()
            } else {
                self.metadata.partition_columns.push(field.name);
                continue;
            };
            return Err(Error::invalid(format!("cannot partition by `{name}`: {fault}")));
        }
        Ok(())
    }

    pub(super) fn cluster_by(&mut self, columns: &[Vec<String>]) -> Result<()> {
        if columns.len() > MAX_CLUSTERING_COLUMNS {
            return Err(Error::invalid(format!(
                "a table can be clustered by at most {MAX_CLUSTERING_COLUMNS} columns"
            )));
        }
        let mut ids = Vec::new();
        for column in columns {
            let Target { field, name, .. } = self.target(column)?;
            let fault = if self.columns.is_repeated(field.id) {
                "it lies within an array or a map".into()
            } else if !has_bounds(&field.data_type) {
                format!("it has the type {}", field.data_type)
            } else if ids.contains(&field.id) {
                "it is named twice".into()
            } else {
                ids.push(field.id);
                continue;
            };
            return Err(Error::invalid(format!("cannot cluster by `{name}`: {fault}")));
        }
        self.clustering = Some(ids);
        Ok(())
    }

    pub(super) fn clustering_ids(&self) -> Vec<i32> {
        let kept = || self.base.map(Definition::clustering_ids).unwrap_or_default();
        self.clustering.clone().unwrap_or_else(kept)
    }

    pub(super) fn is_partition_column(&self, path: &[String]) -> bool {
        let [name] = path else { return false };
        self.metadata.partition_columns.iter().any(|it| NameCase::Ignore.same(it, name))
    }

    pub(super) fn check_layout(&self) -> Result<()> {
        let partition_columns = self.metadata.partition_columns.len();
        if partition_columns > 0 && self.protocol.has(features::CLUSTERING) {
            return Err(Error::invalid(
                "a table that is or was clustered cannot have partition columns as well",
            ));
        }
        if partition_columns == self.columns.schema.fields.len() {
            return Err(Error::invalid("a table needs a column that is no partition column"));
        }
        Ok(())
    }

    /// Spark changes nothing in a table whose list of columns with statistics is wrong.
    pub(super) fn check_stats_columns(&self) -> Result<()> {
        let mut seen = Vec::new();
        for column in listed_columns(self.metadata.properties())?.unwrap_or_default() {
            let context = |error: Error| error.context(keys::STATS_COLUMNS);
            let Target { field, parent, path, name } = self.target(&column).map_err(context)?;
            let is_whole = parent.is_some() || matches!(field.data_type, Type::Struct(_));
            let ids = field.descendants().into_iter().map(|it| it.id).collect_vec();
            let fault = if self.is_partition_column(&path) {
                "is a partition column".into()
            } else if self.columns.is_repeated(field.id) {
                "lies within an array or a map".into()
            } else if !is_whole && !has_bounds(&field.data_type) {
                format!("has the type {}, which has no bounds", field.data_type)
            } else if ids.iter().any(|id| seen.contains(id)) {
                "is named twice".into()
            } else {
                seen.extend(ids);
                continue;
            };
            return Err(context(Error::invalid(format!("`{name}` {fault}"))));
        }
        Ok(())
    }

    /// Makes the list of columns with statistics follow a field that is renamed, or dropped.
    pub(super) fn move_stats_column(&mut self, from: &[String], to: Option<&str>) -> Result<()> {
        let Some(listed) = listed_columns(self.metadata.properties())? else { return Ok(()) };
        let moved = |mut column: Vec<String>| {
            let shared = column.iter().zip(from).take_while(|(a, b)| NameCase::Ignore.same(a, b));
            if shared.count() == from.len() {
                *column.get_mut(from.len().checked_sub(1)?)? = to?.to_owned();
            }
            Some(column.iter().map(|part| quote_name(part)).join("."))
        };
        let list = listed.into_iter().filter_map(moved).join(",");
        self.metadata.configuration.insert(keys::STATS_COLUMNS.into(), list);
        Ok(())
    }
}

/// We would record them anyway, but other writers would not.
pub(super) fn check_clustering_has_stats(definition: &Definition) -> Result<()> {
    for id in definition.clustering_ids() {
        if !definition.indexed_ids()?.contains(&id) {
            let name = definition.columns.label(id);
            return Err(Error::invalid(format!(
                "cannot cluster by `{name}`: it has no statistics"
            ))
            .with_hint(format!("name it in the table property {}", keys::STATS_COLUMNS)));
        }
    }
    Ok(())
}
