//! A table at one version: what is left when its actions are reconciled.

mod files;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rowmark_table::{Error, Result};

use crate::action::{Actions, Progress};
use crate::definition::Definition;
use crate::history::{commit_timestamp, scrubbed_files};
use crate::log::{Log, Stamp};
pub(crate) use files::{Entry, Files};

pub(crate) const CLUSTERING_DOMAIN: &str = "delta.clustering";
/// The bookmark is the progress of this application, which every writer's checkpoint keeps.
pub(crate) const BOOKMARK_APPLICATION: &str = "rowmark.stream";

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub version: i64,
    pub stamp: Stamp,
    pub definition: Arc<Definition>,
    pub files: Arc<Files>,
    /// The configuration of each metadata domain.
    pub domains: BTreeMap<String, String>,
    /// By application.
    pub progress: BTreeMap<String, Progress>,
    /// The version's in-commit timestamp, if it has one and its commit was read.
    pub timestamp: Option<i64>,
}

impl State {
    /// Without a `base`, the steps begin with a checkpoint or with the first commit.
    pub fn after(
        base: Option<&Self>,
        steps: Vec<Actions>,
        stamp: Stamp,
        log: &Log,
    ) -> Result<Self> {
        let (Some(first), Some(last)) = (steps.first(), steps.last()) else {
            return Err(Error::internal("a replay has no steps"));
        };
        let (source, version) = (first.source.clone(), last.version);
        let timestamp = last.info.as_deref().and_then(commit_timestamp);

        let earlier = base.map(|base| &base.definition);
        let mut protocol = earlier.map(|it| it.protocol.clone());
        let mut metadata = earlier.map(|it| it.metadata.clone());
        let mut files = base.map(|base| Files::clone(&base.files)).unwrap_or_default();
        let mut domains = base.map(|base| base.domains.clone()).unwrap_or_default();
        let mut progress = base.map(|base| base.progress.clone()).unwrap_or_default();
        for step in steps {
            protocol = step.protocol.or(protocol);
            metadata = step.metadata.or(metadata);
            for domain in step.domains {
                if domain.removed {
                    domains.remove(&domain.domain);
                } else {
                    domains.insert(domain.domain, domain.configuration);
                }
            }
            progress.extend(step.progress.into_iter().map(|it| (it.app_id.clone(), it)));
            let applied = files.apply(step.files, step.version, &log.root);
            applied.map_err(|fault| Error::corrupt(&step.source, fault))?;
            if let Some(scrubbed) = step.info.as_deref().and_then(scrubbed_files) {
                files.keep_tombstones(|_, remove| !scrubbed.contains(&remove.fingerprint()));
            }
        }

        let lacks = |action: &str| Error::corrupt(&source, format!("it has no {action} action"));
        let protocol = protocol.ok_or_else(|| lacks("protocol"))?;
        let metadata = metadata.ok_or_else(|| lacks("metaData"))?;
        let clustering = domains.get(CLUSTERING_DOMAIN).cloned();
        let unchanged = earlier.filter(|it| {
            it.protocol == protocol && it.metadata == metadata && it.clustering == clustering
        });
        let definition = match unchanged {
            Some(definition) => definition.clone(),
            None => Arc::new(Definition::read(&log.name, protocol, metadata, clustering)?),
        };
        if base.is_some() && unchanged.is_none() {
            files = files.undecoded();
        }
        let files = Arc::new(files);
        Ok(Self { version, stamp, definition, files, domains, progress, timestamp })
    }

    /// The same state, without the tombstones that the later state `head` no longer has.
    pub fn forgetting_as(&self, head: &Self) -> Self {
        let kept: HashSet<_> = head.files.tombstones().map(|(location, _)| location).collect();
        let mut files = Files::clone(&self.files);
        files.keep_tombstones(|location, _| kept.contains(location));
        Self { files: Arc::new(files), ..self.clone() }
    }

    pub fn bookmark(&self) -> Option<i64> {
        self.progress.get(BOOKMARK_APPLICATION).map(|progress| progress.version)
    }

    /// Roughly its size in memory.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.files.weight()
    }
}
