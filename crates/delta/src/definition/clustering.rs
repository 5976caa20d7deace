//! The configuration of the domain `delta.clustering`, and what a file is clustered by.

use serde_json::{Value as Json, json};

use super::Definition;
use super::columns::Columns;
use crate::action::Add;

const PROVIDER: &str = "rowmark";
/// The tag of a file that we clustered: a JSON array with the physical path of each column.
const CLUSTERED_BY: &str = "rowmark.clusteredBy";

impl Definition {
    /// Clustering changes no row, so a column that cannot be found is passed over.
    pub fn clustering_ids(&self) -> Vec<i32> {
        let json = self.clustering.as_deref().and_then(|it| serde_json::from_str::<Json>(it).ok());
        let paths = json.as_ref().and_then(|json| json["clusteringColumns"].as_array());
        // Spark writes a column as its path, and the specification as a name.
        let id = |path: &Json| {
            let parts = path.as_array().map_or(std::slice::from_ref(path), Vec::as_slice);
            let parts: Vec<&str> = parts.iter().map(Json::as_str).collect::<Option<_>>()?;
            Some(self.columns.by_physical_path(&parts)?.id)
        };
        paths.into_iter().flatten().filter_map(id).collect()
    }

    /// A file that another implementation clustered is not ours to cluster again.
    pub fn clustered_by(&self, add: &Add) -> Vec<i32> {
        if add.clustering_provider.as_ref().is_some_and(|provider| provider != PROVIDER) {
            return self.clustering_ids();
        }
        let ids = || {
            let tag = add.tags.as_ref()?.get(CLUSTERED_BY)?.as_ref()?;
            let paths: Vec<Vec<String>> = serde_json::from_str(tag).ok()?;
            paths.iter().map(|path| Some(self.columns.by_physical_path(path)?.id)).collect()
        };
        Option::unwrap_or_default(ids())
    }

    /// Records in the action of a new file that its rows are clustered by the fields `ids`.
    pub fn note_clustering(&self, add: Add, ids: &[i32]) -> Add {
        if ids.is_empty() {
            return add;
        }
        let paths: Vec<_> = ids.iter().map(|id| self.columns.physical_path(*id)).collect();
        let tags = Some([(CLUSTERED_BY.into(), Some(json!(paths).to_string()))].into());
        Add { tags, clustering_provider: self.clustering.is_some().then(|| PROVIDER.into()), ..add }
    }

    pub fn column_labels(&self, ids: &[i32]) -> Vec<String> {
        ids.iter().map(|id| self.columns.label(*id)).collect()
    }
}

pub(super) fn configuration(columns: &Columns, ids: &[i32]) -> String {
    let paths: Vec<Vec<&str>> = ids.iter().map(|id| columns.physical_path(*id)).collect();
    json!({"clusteringColumns": paths, "domainName": "delta.clustering"}).to_string()
}
