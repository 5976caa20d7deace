//! The actions that turn a transaction's base into its outcome.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use rowmark_table::{Change, DataFile, Error, Result};

use super::info::Provenance;
use super::{DeltaTransaction, row_ids};
use crate::action::{Action, Add, Cdc, Domain, Progress, Remove};
use crate::definition::Definition;
use crate::history::Timeline;
use crate::log::Log;
use crate::paths;
use crate::state::{BOOKMARK_APPLICATION, CLUSTERING_DOMAIN, State};
use crate::vector::Descriptor;
use crate::view::View;

#[derive(Default)]
pub(super) struct FileActions {
    pub adds: Vec<Add>,
    pub removes: Vec<Remove>,
    pub feed: Vec<Cdc>,
}

/// The content of the commit on the transaction's present base.
pub(super) async fn encode(
    transaction: &DeltaTransaction,
    vectors: Arc<[Descriptor]>,
) -> Result<Bytes> {
    let DeltaTransaction { log, view, change, id, .. } = transaction;
    let (version, now_ms) = (transaction.version(), log.env.clock.now_ms());

    let mut definition = view.definition.clone();
    if !change.last_identities.is_empty() {
        definition = Arc::new(definition.with_last_identities(&change.last_identities)?);
    }
    let settings = definition.log_settings();
    let mut timestamp = settings.commit_timestamps.then_some(now_ms);
    if let (Some(time_ms), Some(base)) = (&mut timestamp, &view.base) {
        *time_ms = now_ms.max(time_of(base, log).await?.saturating_add(1));
        if !base.definition.log_settings().commit_timestamps {
            definition = Arc::new(definition.with_timestamps_since(version, *time_ms)?);
        }
    }

    let (of_view, of_change, root) = (view.clone(), change.clone(), log.root.clone());
    let workers = log.env.workers;
    let files = workers.run(move || FileActions::of(&of_view, &of_change, &vectors, &root, now_ms));
    let mut files = files.await?;
    let provenance = Provenance { view, change, files: &files, id: *id, now_ms, timestamp };
    let mut actions = vec![Action::CommitInfo(provenance.commit_info())];
    actions.extend(redefinition(view.base_definition(), &definition));
    actions.extend(change.bookmark.map(|version| {
        let app_id = BOOKMARK_APPLICATION.into();
        Action::Txn(Progress { app_id, version, last_updated: Some(now_ms) })
    }));
    if settings.assigns_row_ids {
        let mark = row_ids::assign(&mut files, view, version, log).await?;
        actions.extend(mark.map(Action::DomainMetadata));
    }
    let actions = actions
        .into_iter()
        .chain(files.adds.into_iter().map(Action::Add))
        .chain(files.removes.into_iter().map(Action::Remove))
        .chain(files.feed.into_iter().map(Action::Cdc));

    let lines = move || {
        let mut content = Vec::new();
        for action in actions {
            serde_json::to_writer(&mut content, &action).map_err(Error::internal)?;
            content.push(b'\n');
        }
        Ok(content.into())
    };
    workers.run(lines).await
}

async fn time_of(base: &State, log: &Log) -> Result<i64> {
    match base.timestamp.filter(|_| base.definition.log_settings().commit_timestamps) {
        Some(time_ms) => Ok(time_ms),
        None => Ok(Timeline::of(base, log).await?.latest_time().await?.unwrap_or_default()),
    }
}

fn redefinition(base: Option<&Definition>, next: &Definition) -> Vec<Action> {
    let mut actions = Vec::new();
    if base.is_none_or(|base| base.protocol != next.protocol) {
        actions.push(Action::Protocol(next.protocol.clone()));
    }
    if base.is_none_or(|base| base.metadata != next.metadata) {
        actions.push(Action::MetaData(next.metadata.clone()));
    }
    let (before, after) = (base.and_then(|it| it.clustering.as_ref()), next.clustering.as_ref());
    if let Some(configuration) = after.or(before).filter(|_| before != after).cloned() {
        let (domain, removed) = (CLUSTERING_DOMAIN.into(), after.is_none());
        actions.push(Action::DomainMetadata(Domain { domain, configuration, removed }));
    }
    actions
}

impl FileActions {
    fn of(
        view: &View,
        change: &Change,
        vectors: &[Descriptor],
        root: &str,
        now_ms: i64,
    ) -> Result<Self> {
        let mut actions = Self::default();
        actions.adds.reserve(change.mark.len() + change.add.len());
        actions.removes.reserve(change.mark.len() + change.remove.len());
        if let Some(displaced) = view.displaced_files() {
            let (gone, back) = (displaced.not_in(&view.files), view.files.not_in(displaced));
            actions.removes.extend(gone.map(|entry| entry.add.removal(now_ms)));
            actions.adds.extend(back.map(|it| Add { data_change: true, ..Add::clone(&it.add) }));
        }

        let add_of = |file: &DataFile| {
            let entry = view.files.get(&file.path);
            let missing = || Error::internal(format!("{} has left the table", file.path));
            entry.map(|entry| entry.add.as_ref()).ok_or_else(missing)
        };
        for live in &change.remove {
            actions.removes.push(add_of(&live.file)?.removal(now_ms));
        }
        for (marks, vector) in change.mark.iter().zip(vectors) {
            let (add, rows) = (add_of(&marks.file.file)?, marks.file.file.row_count);
            actions.removes.push(add.removal(now_ms));
            actions.adds.push(Add {
                data_change: true,
                stats: Some(Definition::widen_stats(add.stats.as_deref(), rows)),
                deletion_vector: Some(vector.clone()),
                ..add.clone()
            });
        }

        // A timestamp without a zone may mean another instant to others than to us, so rows that
        // stay in such a partition keep its spelling.
        let mut spellings = HashMap::new();
        for live in change.remove.iter().chain(change.mark.iter().map(|marks| &marks.file)) {
            let values = &add_of(&live.file)?.partition_values;
            if view.definition.lacks_zones([values].into_iter()) {
                spellings.insert(&live.file.partition, values);
            }
        }
        let partition_values = |file: &DataFile| match spellings.get(&file.partition) {
            Some(&values) => Ok(values.clone()),
            None => view.definition.write_partition(&file.partition),
        };
        let moved = change.moved.iter().map(|marks| marks.file.file.path.as_str());
        let moved: HashMap<_, _> = moved.zip(vectors.iter().skip(change.mark.len())).collect();
        for file in &change.add {
            let vector = moved.get(file.path.as_str()).copied();
            let mut stats = view.definition.write_stats(file);
            if vector.is_some() {
                stats = Definition::widen_stats(Some(&stats), file.row_count);
            }
            let add = Add {
                path: paths::relative_uri(root, &file.path)?,
                partition_values: partition_values(file)?,
                size: file.size,
                modification_time: now_ms,
                data_change: true,
                stats: Some(stats),
                deletion_vector: vector.cloned(),
                ..Add::default()
            };
            actions.adds.push(view.definition.note_clustering(add, &file.clustered_by));
        }
        if change.operation.only_moves() {
            actions.adds.iter_mut().for_each(|add| add.data_change = false);
            actions.removes.iter_mut().for_each(|remove| remove.data_change = false);
        }
        for file in &change.feed {
            actions.feed.push(Cdc {
                path: paths::relative_uri(root, &file.path)?,
                partition_values: partition_values(file)?,
                size: file.size,
                data_change: false,
            });
        }
        Ok(actions)
    }
}
