//! What a statement works on: a committed state, or a draft that is to follow one.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Alteration, AsOf, Delete, ErrorKind, Result};

use crate::cleaning::Record;
use crate::definition::Definition;
use crate::log::{CONCURRENT_READS, Log};
use crate::state::{Files, State};

/// The table as a statement sees it.
#[derive(Clone, Debug)]
pub(crate) struct View {
    /// The committed state that it comes from. A new table has none.
    pub base: Option<Arc<State>>,
    pub definition: Arc<Definition>,
    pub files: Arc<Files>,
    /// What makes it differ from the base, if it is a draft.
    pub intent: Option<Intent>,
}

#[derive(Clone, Debug)]
pub(crate) enum Intent {
    Create,
    Replace,
    Alter(Vec<Alteration>),
    Restore { version: i64, time_ms: Option<i64> },
    Record(Record),
}

impl View {
    pub fn of(state: Arc<State>) -> Self {
        let (definition, files) = (state.definition.clone(), state.files.clone());
        Self { base: Some(state), definition, files, intent: None }
    }

    pub fn base_definition(&self) -> Option<&Definition> {
        self.base.as_ref().map(|base| base.definition.as_ref())
    }

    /// The base's files, where the draft has others.
    pub fn displaced_files(&self) -> Option<&Files> {
        let displaces = matches!(self.intent, Some(Intent::Replace | Intent::Restore { .. }));
        self.base.as_ref().filter(|_| displaces).map(|base| base.files.as_ref())
    }

    pub fn emptied(base: Option<Arc<State>>, definition: Definition) -> Self {
        let intent = Some(if base.is_some() { Intent::Replace } else { Intent::Create });
        Self { base, definition: Arc::new(definition), files: Arc::default(), intent }
    }

    pub fn altered(&self, definition: Definition, alterations: &[Alteration]) -> Self {
        let intent = match self.intent.clone() {
            None => Intent::Alter(alterations.to_vec()),
            Some(Intent::Alter(earlier)) => Intent::Alter([&earlier, alterations].concat()),
            Some(other) => other,
        };
        self.redefined(definition, &self.files, intent)
    }

    /// Refuses a state whose files have been cleaned away.
    pub async fn restored(&self, to: &AsOf, log: &Arc<Log>) -> Result<Self> {
        let earlier = log.state_at(to).await?;
        let definition = self.definition.restored(&earlier.definition)?;
        let mut needed = Vec::new();
        for entry in earlier.files.not_in(&self.files) {
            needed.push(entry.location.to_string());
            for delete in entry.deletes(&log.root)? {
                if let Delete::Vector { path, .. } = delete {
                    needed.push(path);
                }
            }
        }
        let checks = needed.iter().unique().map(|file| log.env.storage.size(file)).collect_vec();
        let sizes = stream::iter(checks).buffered(CONCURRENT_READS).try_collect::<Vec<_>>().await;
        let version = earlier.version;
        sizes.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                error.context(format!("cannot restore {} to version {version}", log.name))
            }
            _ => error,
        })?;
        let time_ms = if let AsOf::Time(time_ms) = to { Some(*time_ms) } else { None };
        Ok(self.redefined(definition, &earlier.files, Intent::Restore { version, time_ms }))
    }

    fn redefined(&self, definition: Definition, files: &Files, intent: Intent) -> Self {
        let (definition, files) = (Arc::new(definition), Arc::new(files.undecoded()));
        Self { base: self.base.clone(), definition, files, intent: Some(intent) }
    }
}
