//! The names of one query, as the engine asks for them.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_catalog::Found;
use rowmark_engine::{Resolver, Source, View};
use rowmark_sql::Name;
use rowmark_table::Result;

use super::{Meaning, Scope};
use crate::views::TemporaryView;

/// Resolves the names of one query: a statement's own, or a view's.
pub(crate) struct Names {
    scope: Scope,
    /// The views that the query can see, if not all.
    visible_views: Option<BTreeSet<String>>,
    pub views_read: Mutex<BTreeSet<String>>,
}

impl Scope {
    pub fn names(&self) -> Names {
        Names { scope: self.clone(), visible_views: None, views_read: Mutex::default() }
    }
}

impl Names {
    fn view(&self, name: &Name) -> Option<Source> {
        let (key, view) = self.scope.views.find(name, self.scope.case())?;
        if self.visible_views.as_ref().is_some_and(|visible| !visible.contains(key)) {
            return None;
        }
        self.views_read.lock().insert(key.clone());
        Some(match view.as_ref() {
            TemporaryView::Source(source) => source.clone(),
            TemporaryView::Query { query, columns, current, reads } => {
                let scope = Scope { current: current.clone(), ..self.scope.clone() };
                let names = Self { visible_views: Some(reads.clone()), ..scope.names() };
                Source::View(View {
                    query: query.clone(),
                    columns: columns.clone(),
                    resolver: Arc::new(names),
                })
            }
        })
    }

    async fn source(&self, name: &Name) -> Result<Source> {
        if let Some(view) = self.view(name) {
            return Ok(view);
        }
        if let Some(metadata) = self.scope.metadata_table(name).await? {
            return Ok(metadata);
        }
        match self.scope.meaning(name).await? {
            Meaning::Files(files) => Ok(Source::Files(files)),
            table => {
                let Found { id, table, .. } = self.scope.open(name, table).await?;
                Ok(Source::Table { id, table })
            }
        }
    }
}

/// Takes every name for one source.
pub(crate) struct Only(pub Source);

#[async_trait]
impl Resolver for Only {
    async fn resolve(&self, _: &Name) -> Result<Source> {
        Ok(self.0.clone())
    }
}

#[async_trait]
impl Resolver for Names {
    async fn resolve(&self, name: &Name) -> Result<Source> {
        self.source(name).await.map_err(|error| error.at(name.place))
    }
}
