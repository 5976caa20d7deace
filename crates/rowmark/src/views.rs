//! A session's temporary views.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowmark_engine::Source;
use rowmark_sql::{Name, ast};
use rowmark_table::{Error, NameCase, Result};

use crate::scope::Current;

#[derive(Clone, Default)]
pub(crate) struct Views(BTreeMap<String, Arc<TemporaryView>>);

pub(crate) enum TemporaryView {
    Query {
        query: Arc<ast::Query>,
        columns: Vec<String>,
        /// The session's catalog and namespace when the view was created.
        current: Current,
        /// The views that the query named then. Its other names stay tables, as in Spark, even
        /// if a view takes one of them later.
        reads: BTreeSet<String>,
    },
    /// Plain files, a program's data, or a changelog.
    Source(Source),
}

impl Views {
    /// The view and its name as it was created. An exact spelling wins.
    pub fn find(&self, name: &Name, case: NameCase) -> Option<(&String, &Arc<TemporaryView>)> {
        let [name] = name.parts.as_slice() else { return None };
        self.0
            .get_key_value(name)
            .or_else(|| self.0.iter().find(|(known, _)| case.same(known, name)))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn add(
        &mut self,
        name: &Name,
        view: TemporaryView,
        or_replace: bool,
        case: NameCase,
    ) -> Result<()> {
        let taken = self.find(name, case).map(|(taken, _)| taken.clone());
        if taken.is_some() && !or_replace {
            return Err(Error::invalid(format!("the temporary view {name} already exists"))
                .with_hint("CREATE OR REPLACE TEMPORARY VIEW replaces it"));
        }
        let key = taken.unwrap_or_else(|| name.parts.concat());
        if self.is_read_by(&key, &view) {
            return Err(Error::invalid(format!("the temporary view {name} would read itself")));
        }
        self.0.insert(key, Arc::new(view));
        Ok(())
    }

    /// Returns whether there was such a view.
    pub fn remove(&mut self, name: &Name, case: NameCase) -> bool {
        let key = self.find(name, case).map(|(key, _)| key.clone());
        key.and_then(|key| self.0.remove(&key)).is_some()
    }

    fn is_read_by(&self, name: &str, reader: &TemporaryView) -> bool {
        let (mut pending, mut seen) = (vec![reader], BTreeSet::new());
        while let Some(view) = pending.pop() {
            if let TemporaryView::Query { reads, .. } = view {
                let unseen = reads.iter().filter(|read| seen.insert(read.as_str()));
                pending.extend(unseen.filter_map(|read| self.0.get(read)).map(Arc::as_ref));
            }
        }
        seen.contains(name)
    }
}
