//! The configuration of the domain `delta.clustering`.

use serde_json::{Value as Json, json};

use super::Definition;
use super::columns::Columns;

impl Definition {
    /// Clustering changes no row, so a column that cannot be found is passed over.
    pub(super) fn clustering_ids(&self) -> Vec<i32> {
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
}

pub(super) fn configuration(columns: &Columns, ids: &[i32]) -> String {
    let paths: Vec<Vec<&str>> = ids.iter().map(|id| columns.physical_path(*id)).collect();
    json!({"clusteringColumns": paths, "domainName": "delta.clustering"}).to_string()
}
