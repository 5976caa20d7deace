//! One state of a table: its head, a point in its history, or a draft.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use rowmark_table::{
    Alteration, AsOf, Change, CommitRecord, Constraint, Details, Error, Filter, NameCase, Result,
    ScanPlan, Snapshot, Storage, TableDefinition, TableInfo, Transaction, WriteRules,
};

use crate::commit::DeltaTransaction;
use crate::definition::Definition;
use crate::history::Timeline;
use crate::log::Log;
use crate::plan;
use crate::state::State;
use crate::view::{Intent, View};

#[derive(Debug)]
pub(crate) struct DeltaSnapshot {
    pub info: TableInfo,
    pub log: Arc<Log>,
    pub view: View,
    /// It was asked for as the head, and not by version or time.
    pub is_present: bool,
}

impl DeltaSnapshot {
    pub fn of(log: Arc<Log>, state: Arc<State>, is_present: bool) -> Arc<dyn Snapshot> {
        Self::build(log, View::of(state), is_present)
    }

    pub fn of_new_table(log: Arc<Log>, definition: Definition) -> Arc<dyn Snapshot> {
        Self::build(log, View::emptied(None, definition), true)
    }

    fn build(log: Arc<Log>, view: View, is_present: bool) -> Arc<dyn Snapshot> {
        let version = view.base.as_ref().map(|base| base.version);
        let partitions = view.files.iter().map(|entry| &entry.add.partition_values);
        let assumes_utc = view.definition.lacks_zones(partitions);
        let bookmark = view.base.as_ref().and_then(|base| base.bookmark());
        let info = TableInfo {
            assumes_utc,
            bookmark,
            ..view.definition.info(&log.name, &log.root, version)
        };
        Arc::new(Self { info, log, view, is_present })
    }

    pub fn draft(&self, view: View) -> Result<Arc<dyn Snapshot>> {
        view.definition.check_writable()?;
        Ok(Self::build(self.log.clone(), view, true))
    }

    fn check_changeable(&self) -> Result<()> {
        if !self.is_present {
            let name = &self.log.name;
            return Err(Error::invalid(format!("only the present state of {name} can change")));
        }
        self.view.base_definition().map_or(Ok(()), Definition::check_writable)
    }

    async fn timeline(&self) -> Result<Option<Timeline<'_>>> {
        match &self.view.base {
            Some(base) => Timeline::of(base, &self.log).await.map(Some),
            None => Ok(None),
        }
    }
}

#[async_trait]
impl Snapshot for DeltaSnapshot {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn is_draft(&self) -> bool {
        self.view.intent.is_some()
    }

    fn committed_properties(&self) -> Option<&BTreeMap<String, String>> {
        Some(&self.view.base_definition()?.metadata.configuration)
    }

    async fn plan(&self, filter: &Filter) -> Result<ScanPlan> {
        plan::plan(&self.view.files, filter, &self.view.definition, &self.log).await
    }

    fn write_rules(&self) -> Result<WriteRules> {
        self.check_changeable()?;
        self.view.definition.write_rules(&self.log.root)
    }

    fn alter(&self, alterations: &[Alteration], case: NameCase) -> Result<Arc<dyn Snapshot>> {
        self.check_changeable()?;
        let definition = self.view.definition.alter(alterations, case, &self.log.env)?;
        self.draft(self.view.altered(definition, alterations))
    }

    fn replace(&self, definition: &TableDefinition, case: NameCase) -> Result<Arc<dyn Snapshot>> {
        self.check_changeable()?;
        let definition = self.view.definition.replace(definition, case, &self.log.env)?;
        self.draft(View::emptied(self.view.base.clone(), definition))
    }

    async fn restore(&self, to: &AsOf) -> Result<Arc<dyn Snapshot>> {
        self.check_changeable()?;
        self.draft(self.view.restored(to, &self.log).await?)
    }

    fn unproven(&self) -> Vec<Constraint> {
        let definition = &self.view.definition;
        match self.view.intent {
            None | Some(Intent::Restore { .. } | Intent::Record(_)) => Vec::new(),
            Some(Intent::Create | Intent::Replace) => definition.unproven(None),
            Some(Intent::Alter(_)) => definition.unproven(self.view.base_definition()),
        }
    }

    fn notices(&self) -> Vec<String> {
        if !self.is_draft() {
            return Vec::new();
        }
        self.view.definition.notices(self.view.base_definition())
    }

    async fn history(&self, limit: Option<usize>) -> Result<Vec<CommitRecord>> {
        match self.timeline().await? {
            Some(timeline) => timeline.records(limit).await,
            None => Ok(Vec::new()),
        }
    }

    async fn details(&self) -> Result<Details> {
        let modified_ms = match self.timeline().await? {
            Some(timeline) => timeline.latest_time().await?,
            None => None,
        };
        let (files, bytes) = (self.view.files.iter().len() as u64, self.view.files.total_size());
        Ok(Details { modified_ms, files, bytes, ..self.view.definition.details() })
    }

    fn begin(
        &self,
        change: Arc<Change>,
        storage: Arc<dyn Storage>,
    ) -> Result<Box<dyn Transaction>> {
        self.check_changeable()?;
        self.view.definition.check_writable()?;
        Ok(Box::new(DeltaTransaction::new(self.log.clone(), self.view.clone(), change, storage)?))
    }
}
