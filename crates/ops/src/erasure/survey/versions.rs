//! Following a subject's rows to their earlier versions, which may not meet its condition, and to
//! the equality deletes that name them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::repeat;
use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_engine::{Hit, Keys, Probe, Test, Tuple};
use rowmark_table::{ErrorKind, LiveFile, Result, RowSet, Snapshot, Start, TableInfo, paddings};

use super::files::Files;
use super::{Kind, Purpose, Surveyor};
use crate::erasure::Owners;
use crate::stream::{Ledger, on_present_ledger};

#[derive(Default)]
pub(super) struct Identities {
    /// By the ids of their columns.
    sets: BTreeMap<Vec<i32>, Identity>,
    /// The columns of the key of the table's change stream.
    stream: Option<Vec<i32>>,
    is_chosen: bool,
    has_read_updates: bool,
}

/// The subjects' values in some columns.
#[derive(Default)]
struct Identity {
    /// Whether rows with the same values are versions of one.
    tells_versions: bool,
    values: HashMap<Tuple, Owners>,
    /// Those that have been looked for.
    followed: HashSet<Tuple>,
    /// Those that a live row has which is none of the subjects'.
    shared: HashSet<Tuple>,
}

impl Identities {
    pub fn has_any(&self) -> bool {
        self.sets.values().any(|identity| identity.tells_versions)
    }

    /// What to ask for of each row that meets a case.
    pub fn columns(&self) -> Vec<i32> {
        self.sets.keys().flatten().copied().collect()
    }

    /// A file of equality deletes has only some of the columns, and no row ids.
    pub fn note(&mut self, hit: &Hit<'_>, kind: Kind) {
        let mut values = hit.values;
        for (columns, identity) in &mut self.sets {
            let own;
            (own, values) = values.split_at(columns.len());
            if kind != Kind::Keys || own.iter().all(Option::is_some) {
                identity.values.entry(own.to_vec()).or_default().insert(hit.test);
            }
        }
    }
}

impl Surveyor<'_> {
    /// How many keys of a case's list no row has.
    pub fn unmatched_keys(&self, case: usize) -> usize {
        let Test::Keys(keys) = &self.cases[case].test else { return 0 };
        let found = self.identities.sets.get(&keys.columns).map(|identity| &identity.values);
        let is_found = |key: &Tuple| {
            let forms = paddings(key.clone(), &keys.columns, &self.cases[case].padded);
            found.is_some_and(|found| forms.iter().any(|form| found.contains_key(form)))
        };
        keys.tuples.iter().filter(|key| !is_found(key)).count()
    }

    pub(super) async fn choose_identities(
        &mut self,
        files: &Files,
        head: &dyn Snapshot,
    ) -> Result<()> {
        let (info, own) = (head.info(), &self.journal.own);
        let key = on_present_ledger(self.eraser.cleaner.table, |head| async move {
            let ledger = Ledger::read(own, head.info()).await?;
            Ok(ledger.key(head.info()).map(|key| key.iter().map(|field| field.id).collect_vec()))
        });
        let stream = key.await?;
        if self.identities.is_chosen && self.identities.stream == stream {
            return Ok(());
        }
        let mut keys = vec![info.identifiers.clone(), stream.clone().unwrap_or_default()];
        if info.row_lineage.is_none() {
            let matched = head
                .commits()
                .await?
                .into_iter()
                .filter_map(|commit| commit.audit.matched_by(info));
            keys.extend(
                matched.map(|key| key.iter().map(|index| info.schema.fields[*index].id).collect()),
            );
        }
        let lists = self
            .cases
            .iter()
            .filter(|case| matches!(case.test, Test::Keys(_)))
            .map(|case| case.columns.clone());
        let others = files.all.iter().map(|file| file.key.clone()).chain(lists);
        let is_plain = |id: &i32| {
            info.schema.fields.iter().any(|it| it.id == *id && !it.data_type.is_nested())
        };
        let mut sets = BTreeMap::<_, Identity>::new();
        for (columns, tells_versions) in
            keys.into_iter().map(|it| (it, true)).chain(others.map(|it| (it, false)))
        {
            if !columns.is_empty() && columns.iter().all(is_plain) {
                sets.entry(columns).or_default().tells_versions |= tells_versions;
            }
        }
        let row_id = Identity { tells_versions: true, ..Identity::default() };
        sets.extend(info.row_lineage.as_ref().map(|lineage| (vec![lineage.row_id.id], row_id)));
        self.identities = Identities { sets, stream, is_chosen: true, has_read_updates: false };
        self.examined.clear();
        Ok(())
    }

    pub(super) async fn follow_versions(
        &mut self,
        files: &Files,
        probe: &Probe<'_>,
        head: &dyn Snapshot,
    ) -> Result<()> {
        let mut sets = std::mem::take(&mut self.identities.sets);
        for (columns, identity) in &mut sets {
            self.follow(columns, identity, files, probe, head.info()).await?;
        }
        self.identities.sets = sets;
        let is_due = !std::mem::replace(&mut self.identities.has_read_updates, true);
        if is_due
            && head.info().row_lineage.is_none()
            && self.purpose != Purpose::Verification
            && self.has_found_rows()
        {
            self.follow_updates(files, probe, head).await?;
        }
        Ok(())
    }

    /// The keys that the stream must not bring back: those of the rows, and those that were named.
    pub(super) fn stream_keys(&self) -> Vec<Tuple> {
        let Some(columns) = &self.identities.stream else { return Vec::new() };
        let identity = self.identities.sets.get(columns);
        let mut keys: HashSet<Tuple> = identity
            .iter()
            .flat_map(|it| it.values.keys().filter(|key| !it.shared.contains(*key)))
            .cloned()
            .collect();
        for case in self.cases.iter() {
            keys.extend(
                case.values
                    .iter()
                    .filter(|(id, _)| columns[..] == [*id])
                    .map(|(_, value)| vec![Some(value.clone())]),
            );
            let places: Option<Vec<_>> =
                columns.iter().map(|id| case.columns.iter().position(|it| it == id)).collect();
            if let (Test::Keys(list), Some(places)) =
                (&case.test, places.filter(|it| it.len() == case.columns.len()))
            {
                keys.extend(
                    list.tuples
                        .iter()
                        .map(|tuple| places.iter().map(|at| tuple[*at].clone()).collect()),
                );
            }
        }
        keys.into_iter().collect()
    }

    async fn follow(
        &mut self,
        columns: &[i32],
        identity: &mut Identity,
        files: &Files,
        probe: &Probe<'_>,
        table: &TableInfo,
    ) -> Result<()> {
        // A condition on these columns alone has found all versions already.
        let is_wider = |owners: &Owners| {
            owners
                .iter()
                .any(|case| self.cases[*case].columns.iter().any(|id| !columns.contains(id)))
        };
        let new = identity
            .values
            .iter()
            .filter(|(key, owners)| key.iter().any(Option::is_some) && is_wider(owners));
        let tuples: HashSet<_> = new
            .filter(|(key, _)| identity.followed.insert((*key).clone()))
            .map(|(key, _)| key.clone())
            .collect();
        if tuples.is_empty() {
            return Ok(());
        }
        let forms = |key: &Tuple| paddings(key.clone(), columns, &table.padded);
        let sought_as =
            tuples.iter().flat_map(|key| forms(key).into_iter().zip(repeat(key.clone())));
        let sought_as = sought_as.into_group_map();
        let is_wanted = |kind, key: &[i32]| {
            if kind == Kind::Keys { key == columns } else { identity.tells_versions }
        };
        let to_read = files
            .all
            .iter()
            .filter(|file| file.stored.is_some() && is_wanted(file.kind, &file.key));
        let to_read =
            to_read.filter_map(|file| self.examined.get(&file.normal)?.file.clone()).collect();
        let mut found = HashMap::<usize, Vec<(u64, Tuple)>>::new();
        let mut note = |hit: Hit<'_>| {
            let Some(index) = files.index_of(hit.path) else { return };
            let met =
                self.examined.get(&files.all[index].normal).map(|examined| examined.rows.values());
            if !met.into_iter().flatten().any(|rows| rows.contains(hit.position)) {
                let keys = sought_as.get(hit.values).into_iter().flatten();
                found.entry(index).or_default().extend(keys.map(|it| (hit.position, it.clone())));
            }
        };
        probe
            .find(
                to_read,
                &[Test::Keys(Arc::new(Keys { columns: columns.to_vec(), tuples }))],
                columns,
                &mut note,
            )
            .await?;

        let (live, rows): (Vec<_>, Vec<_>) = found
            .iter()
            .filter_map(|(at, rows)| Some((files.all[*at].live.clone()?, rows)))
            .unzip();
        for (rows, dead) in rows.into_iter().zip(probe.dead_rows(live).await?) {
            identity.shared.extend(
                rows.iter()
                    .filter(|(position, _)| !dead.contains(*position))
                    .map(|(_, key)| key.clone()),
            );
        }
        for (file, rows) in found.iter().map(|(index, rows)| (&files.all[*index], rows)) {
            let keys =
                rows.iter().map(|(_, key)| key).filter(|key| !identity.shared.contains(*key));
            let owners =
                keys.filter_map(|key| identity.values.get(key)).flatten().copied().collect();
            let cause = if file.kind == Kind::Keys {
                "has the key of a row of the subject"
            } else {
                "holds an earlier version of a row of the subject"
            };
            self.examined.entry(file.normal.clone()).or_default().suspect(owners, cause);
        }
        Ok(())
    }

    /// Where an `UPDATE` has made a row the subject's, any row that it replaced may be that one.
    async fn follow_updates(
        &mut self,
        files: &Files,
        probe: &Probe<'_>,
        head: &dyn Snapshot,
    ) -> Result<()> {
        let is_update = |operation: &Option<String>| operation.as_deref() == Some("UPDATE");
        let commits = head.commits().await?;
        if !commits.iter().any(|commit| is_update(&commit.operation)) {
            return Ok(());
        }
        let mut steps = head.steps(Start::Oldest).await?;
        loop {
            let step = match steps.try_next().await {
                // What follows files that are gone, or a table's replacement, cannot be read.
                Err(error) if error.kind() != ErrorKind::Unavailable => return Ok(()),
                Ok(None) => return Ok(()),
                step => step?,
            };
            let Some(step) = step.filter(|step| is_update(&step.commit.operation)) else {
                continue;
            };
            let (Some(before), Some(after)) = (
                self.count_alive(&step.before, files, probe).await,
                self.count_alive(&step.after, files, probe).await,
            ) else {
                continue;
            };
            let gainers: Owners =
                (0..self.cases.len()).filter(|case| after[*case] > before[*case]).collect();
            for index in step.before.iter().filter_map(|live| files.index_of(&live.file.path)) {
                let examined = self.examined.entry(files.all[index].normal.clone()).or_default();
                examined.suspect(
                    gainers.clone(),
                    "may hold an earlier version of a row of the subject",
                );
            }
        }
    }

    /// For each case. `None` if the files' deletes are no longer there.
    async fn count_alive(
        &self,
        live: &[LiveFile],
        files: &Files,
        probe: &Probe<'_>,
    ) -> Option<Vec<u64>> {
        let hits_in = |live: &LiveFile| {
            Some(&self.examined.get(&files.all[files.index_of(&live.file.path)?].normal)?.rows)
        };
        let holding = live
            .iter()
            .filter_map(|live| Some((live.clone(), hits_in(live).filter(|it| !it.is_empty())?)));
        let (live, hits): (Vec<_>, Vec<&BTreeMap<usize, RowSet>>) = holding.unzip();
        let mut counts = vec![0; self.cases.len()];
        for (hits, dead) in hits.into_iter().zip(probe.dead_rows(live).await.ok()?) {
            hits.iter().for_each(|(case, rows)| counts[*case] += rows.without(&dead).len());
        }
        Some(counts)
    }
}
