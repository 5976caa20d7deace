//! Reading the files that are no metadata.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::StringViewArray;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use rowmark_engine::{Hit, Probe, STAGED_ENDING, Test};
use rowmark_table::{
    ArrowFlavor, DataFile, ErrorKind, Partition, Result, RowSet, Snapshot, exact_cast, values_of,
};

use super::files::{File, Files};
use super::{Kind, Purpose, Surveyor};
use crate::erasure::Owners;

const CONCURRENT_READS: usize = 16;
/// A Parquet file has its first row after so many bytes.
pub(super) const MAGIC_BYTES: u64 = 4;
/// Containers that we cannot look into. Only Avro can be what a writer of the table has left.
pub(super) const ARCHIVE_ENDINGS: [&str; 8] =
    [".orc", ".gz", ".zst", ".zip", ".bz2", ".xz", ".snappy", ".xlsx"];

/// What one file holds.
#[derive(Default)]
pub(super) struct Examined {
    pub size: u64,
    pub kind: Option<Kind>,
    /// As it was read, if it has rows.
    pub file: Option<DataFile>,
    /// For each case, the rows that meet it.
    pub rows: BTreeMap<usize, RowSet>,
    /// Other cases that it has something of, and why it counts.
    pub suspects: Option<(Owners, String)>,
    /// The data files that a position delete file names.
    pub targets: Vec<String>,
}

impl Examined {
    pub fn suspect(&mut self, owners: Owners, cause: &str) {
        if !owners.is_empty() {
            self.suspects.get_or_insert_with(|| (Owners::new(), cause.to_owned())).0.extend(owners);
        }
    }
}

impl Surveyor<'_> {
    pub fn has_found_rows(&self) -> bool {
        self.examined.values().any(|examined| !examined.rows.is_empty())
    }

    /// Reads those that are new, or have grown.
    pub(super) async fn examine(
        &mut self,
        files: &mut Files,
        probe: &Probe<'_>,
        head: &dyn Snapshot,
    ) -> Result<()> {
        let is_new = |file: &&File| {
            let known = self.examined.get(&file.normal).map(|examined| examined.size);
            file.outline.is_none()
                && file.stored.as_ref().is_some_and(|stored| Some(stored.size) != known)
        };
        let tests = self.cases.iter().map(|case| case.test.clone()).collect_vec();
        let partitions = files
            .all
            .iter()
            .filter_map(|it| Some((it.folder(), &it.description.as_ref()?.partition)));
        let partitions =
            partitions.filter(|(_, it)| !it.values.is_empty()).unique().into_group_map();
        let looks = files.all.iter().filter(is_new).map(|file| {
            let (neighbours, tests, this) = (partitions.get(file.folder()), &tests, &*self);
            async move {
                this.first_look(file, neighbours, tests, probe, head)
                    .await
                    .map(|it| (file.normal.clone(), it))
            }
        });
        let looks: Vec<_> =
            stream::iter(looks.collect_vec()).buffered(CONCURRENT_READS).try_collect().await?;
        let to_read = looks.iter().filter_map(|(_, examined)| examined.file.clone()).collect_vec();
        self.examined.extend(looks);

        let (examined, identities) = (&mut self.examined, &mut self.identities);
        let wanted = identities.columns();
        let mut note = |hit: Hit<'_>| {
            let Some(file) = files.index_of(hit.path).map(|index| &files.all[index]) else {
                return;
            };
            examined
                .entry(file.normal.clone())
                .or_default()
                .rows
                .entry(hit.test)
                .or_default()
                .insert(hit.position);
            identities.note(&hit, file.kind);
        };
        for (path, error) in probe.find(to_read, &tests, &wanted, &mut note).await? {
            let Some(index) = files.index_of(&path) else { continue };
            let file = &mut files.all[index];
            if file.is_live {
                return Err(error);
            }
            let everyone = (0..self.cases.len()).collect();
            let examined = self.examined.entry(file.normal.clone()).or_default();
            examined.file = None;
            match error.kind() {
                ErrorKind::NotFound => file.stored = None,
                _ => examined.suspect(everyone, "cannot be read, so it may hold the subject"),
            }
        }

        let targets =
            self.examined.values().flat_map(|examined| &examined.targets).cloned().collect();
        files.indexes(targets).await?;
        for file in files.all.iter_mut().filter(|file| file.kind == Kind::Other) {
            file.kind =
                self.examined.get(&file.normal).and_then(|it| it.kind).unwrap_or(Kind::Other);
        }
        Ok(())
    }

    /// The subjects' rows that the head has not deleted, and how many of them each case has.
    pub(super) async fn live_rows(
        &self,
        files: &Files,
        probe: &Probe<'_>,
    ) -> Result<(HashMap<String, RowSet>, Vec<u64>)> {
        let holding = files
            .all
            .iter()
            .filter_map(|file| Some((file.live.clone()?, &self.examined.get(&file.normal)?.rows)));
        let (live, hits): (Vec<_>, Vec<_>) = holding.filter(|(_, rows)| !rows.is_empty()).unzip();
        let (mut all, mut counts) = (HashMap::<_, RowSet>::new(), vec![0; self.cases.len()]);
        for (live, hits, dead) in
            itertools::izip!(&live, hits, probe.dead_rows(live.clone()).await?)
        {
            for (case, alive) in hits
                .iter()
                .map(|(case, rows)| (*case, rows.without(&dead)))
                .filter(|it| !it.1.is_empty())
            {
                counts[case] += alive.len();
                all.entry(live.file.path.clone()).or_default().unite(&alive);
            }
        }
        Ok((all, counts))
    }

    /// Finds out what kind of file it is, and deals with it unless it has rows.
    async fn first_look(
        &self,
        file: &File,
        neighbours: Option<&Vec<&Partition>>,
        tests: &[Test],
        probe: &Probe<'_>,
        head: &dyn Snapshot,
    ) -> Result<Examined> {
        let (path, size) =
            file.stored.as_ref().map(|it| (it.location.clone(), it.size)).unwrap_or_default();
        let mut examined = Examined { size, ..Examined::default() };
        let mut described =
            DataFile { path, size, ..file.description.as_deref().cloned().unwrap_or_default() };
        if self.purpose != Purpose::Erasure || file.kind != Kind::Rows {
            described.metrics.clear();
        }
        let is_stray = file.kind == Kind::Other;
        // What the table needs without describing it are statistics, with columns of their own.
        let is_parquet = !is_stray || file.name().ends_with(".parquet") && !file.is_needed;
        if size <= MAGIC_BYTES && is_parquet && !file.is_live {
            return Ok(examined);
        }
        if !is_parquet {
            self.search_bytes(file, &described.path, &mut examined).await?;
            return Ok(examined);
        }
        if is_stray || file.kind == Kind::Positions {
            if let Some((targets, met)) = probe.find_in_positions(&described, tests).await? {
                (examined.kind, examined.targets) =
                    (Some(Kind::Positions), targets.into_iter().collect());
                examined.suspect(met.into_iter().collect(), "carries a row of the subject");
            }
            if examined.kind.is_some() || !is_stray {
                return Ok(examined);
            }
        }
        if is_stray {
            examined.kind = Some(Kind::Rows);
            let omitted =
                head.write_rules().map(|rules| rules.layout.columns.omitted).unwrap_or_default();
            let partition = neighbours
                .and_then(|all| all.iter().exactly_one().ok())
                .map(|it| Partition::clone(it));
            match partition.or_else(|| partition_in_path(file.folder(), head)) {
                Some(partition) if !omitted.is_empty() => described.partition = partition,
                _ => {
                    let in_doubt = self
                        .cases
                        .iter()
                        .positions(|case| case.columns.iter().any(|id| omitted.contains(id)));
                    examined.suspect(
                        in_doubt.collect(),
                        "is of an unknown partition, so it may hold the subject",
                    );
                }
            }
        }
        if (is_stray || self.purpose != Purpose::Erasure) && self.needles.has_strings() {
            let mut owners = Owners::new();
            if !probe
                .visit_leftovers(&described, &mut |text| owners.extend(self.needles.in_value(text)))
                .await?
            {
                examined.suspect(
                    (0..self.cases.len()).collect(),
                    "has a column that cannot be read, so it may hold the subject",
                );
            }
            examined.suspect(
                owners,
                "has an identifying value in a column that the table does not have",
            );
        }
        if file.kind == Kind::Rows
            && self.purpose != Purpose::Erasure
            && probe.has_only_leftovers(&described).await?
        {
            examined.suspect(
                (0..self.cases.len()).collect(),
                "has none of the table's present columns, so it may hold the subject",
            );
        }
        examined.file = Some(described);
        Ok(examined)
    }

    async fn search_bytes(
        &self,
        file: &File,
        location: &str,
        examined: &mut Examined,
    ) -> Result<()> {
        if file.is_checksum() || examined.size == 0 {
            return Ok(());
        }
        let content = match self.engine.env().storage.read(location).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            read => read.ok(),
        };
        let is_opaque = |bytes: &[u8]| {
            bytes.starts_with(b"PAR1")
                || ARCHIVE_ENDINGS
                    .iter()
                    .chain(&[".avro", STAGED_ENDING])
                    .any(|it| location.ends_with(it))
        };
        match content.filter(|content| file.is_needed || !is_opaque(content)) {
            Some(content) => examined.suspect(
                self.needles.in_bytes(&content),
                "has a value that identifies the subject",
            ),
            None => examined.suspect(
                (0..self.cases.len()).collect(),
                "cannot be read, so it may hold the subject",
            ),
        }
        Ok(())
    }
}

/// `None` unless the folders' names tell every value for certain.
fn partition_in_path(folder: &str, head: &dyn Snapshot) -> Option<Partition> {
    let spec = Arc::clone(&head.info().partition_spec);
    let values = spec.fields.iter().map(|field| {
        let text = folder
            .rsplit('/')
            .find_map(|part| part.strip_prefix(&field.name)?.strip_prefix('='))?;
        // We write an underscore for any awkward character.
        let text =
            percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('_'))?;
        let value = exact_cast(
            &StringViewArray::from(vec![text.as_ref()]),
            &ArrowFlavor::File.data_type(&field.source_type),
        );
        values_of(&value.ok()?).ok()?.pop()
    });
    Some(Partition { values: values.collect::<Option<_>>()?, spec })
}
