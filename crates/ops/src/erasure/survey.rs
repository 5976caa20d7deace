//! Finding every file that holds a subject, or tells of it.
//!
//! A file of rows is read. Metadata goes by what it describes: a bound may be any row's value, so
//! whatever has the statistics of such a file counts, and so does whatever sums that up.

mod files;
mod folders;
mod records;
mod rows;
mod verdicts;
mod versions;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rowmark_engine::{Engine, Tuple};
use rowmark_table::{Digest, Error, Normal, Reference, Result, RowSet, Snapshot, TableInfo};

use self::files::Files;
use self::rows::Examined;
use self::versions::Identities;
use super::journal::Journal;
use super::needles::Needles;
use super::subject::Case;
use super::{Eraser, Owners};

/// Every table has it, and no erasure is held up by it.
const MAIN_BRANCH: &str = "main";

pub(super) struct Surveyor<'a> {
    eraser: &'a Eraser<'a>,
    engine: &'a Engine,
    journal: &'a Journal,
    cases: Arc<[Case]>,
    pub needles: Arc<Needles>,
    purpose: Purpose,
    /// For each case, the hashes of the names of the files that are known to have held it.
    names: Vec<HashSet<Digest>>,
    /// What was read in files of rows, which never change.
    examined: HashMap<Normal, Examined>,
    identities: Identities,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Statistics save reading a file. One that has gone counts if they allow for the subject.
    Erasure,
    /// The same, but every file is read.
    Distrust,
    /// Every file is read. One that has gone counts only if it is known to have held the subject.
    Verification,
}

pub(super) struct Survey {
    pub head: Arc<dyn Snapshot>,
    /// Other than the main branch.
    pub references: Vec<(String, Reference)>,
    /// In an order in which they can be deleted.
    pub findings: Vec<Finding>,
    /// The files that held a subject, gone or not: the hash of the name of each, and its spellings.
    held: Vec<(Digest, Vec<String>, Owners)>,
    /// The rows that queries still give, by the paths of their files, and their number for each case.
    pub live_rows: HashMap<String, RowSet>,
    pub live_counts: Vec<u64>,
    /// The subjects' values in the key of the table's change stream.
    pub stream_keys: Vec<Tuple>,
    pub checked: BTreeMap<Kind, u64>,
    /// Whether the table has a way to tell the versions of one row.
    pub follows_versions: bool,
    /// The cases whose rows can no longer be told from others.
    pub blind: Owners,
}

pub(super) struct Finding {
    pub location: String,
    /// How metadata spells it.
    pub spellings: Vec<String>,
    pub kind: Kind,
    pub owners: Owners,
    /// A phrase to follow the location.
    pub cause: String,
    pub standing: Standing,
    /// Whether a commit, or one of the requests, once named it.
    pub is_named: bool,
    /// The versions of the table that cannot do without it.
    pub versions: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Rows,
    Keys,
    Positions,
    Metadata,
    Other,
    /// One of our own.
    Record,
    Folder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// A data or delete file of the present table.
    Live,
    /// Some version needs it.
    Needed,
    /// It lies outside the table's folders, or another table uses it.
    Foreign,
    /// Nothing names it, and it may still be committed: until this time, if its age is known.
    Young(Option<i64>),
    Free,
}

impl<'a> Surveyor<'a> {
    pub fn new(
        eraser: &'a Eraser<'a>,
        engine: &'a Engine,
        journal: &'a Journal,
        cases: Arc<[Case]>,
        names: Vec<HashSet<Digest>>,
        purpose: Purpose,
        table: &TableInfo,
    ) -> Result<Self> {
        let (needles, (examined, identities)) =
            (Arc::new(Needles::of(&cases, table)?), Default::default());
        Ok(Self { eraser, engine, journal, cases, needles, purpose, names, examined, identities })
    }

    /// One that has read nothing yet.
    pub fn afresh(&self, purpose: Purpose) -> Self {
        let (cases, needles, names) =
            (self.cases.clone(), self.needles.clone(), self.names.clone());
        let (examined, identities) = Default::default();
        Self { cases, needles, purpose, names, examined, identities, ..*self }
    }

    pub async fn survey(&mut self) -> Result<Survey> {
        let cancel = self.eraser.cleaner.context.cancel.clone();
        cancel.run_until_cancelled(Box::pin(self.look())).await.ok_or_else(Error::cancelled)?
    }

    /// Remembers the files of `survey`, and returns for each case those that are new.
    pub fn learn(&mut self, survey: &Survey) -> Vec<Vec<Digest>> {
        let mut new = vec![Vec::new(); self.names.len()];
        for (hash, _, owners) in &survey.held {
            owners
                .iter()
                .filter(|case| self.names[**case].insert(*hash))
                .for_each(|case| new[*case].push(*hash));
        }
        new
    }

    async fn look(&mut self) -> Result<Survey> {
        let (mut files, head) = Files::gather(self).await?;
        self.cases.iter().try_for_each(|case| case.check_types(head.info()))?;
        let probe = self.engine.probe(self.eraser.name, head.clone(), self.eraser.cleaner.context);
        self.choose_identities(&files, head.as_ref()).await?;
        self.examine(&mut files, &probe, head.as_ref()).await?;
        let (live_rows, live_counts) = self.live_rows(&files, &probe).await?;
        self.follow_versions(&files, &probe, head.as_ref()).await?;
        self.judge(&mut files);

        let mut checked = files.count_by_kind();
        let mut findings = files.findings(self.engine.env().clock.now_ms());
        let (records, count) = self.search_records().await?;
        findings.extend(records);
        checked.insert(Kind::Record, count);
        let mut references = match head.reference(MAIN_BRANCH) {
            Ok(_) => head.chronicle().await?.references,
            Err(_) => Vec::new(),
        };
        references.retain(|(name, _)| name != MAIN_BRANCH);
        let mut survey = Survey {
            references,
            findings,
            held: files.held(self.engine.env().clock.now_ms()),
            live_rows,
            live_counts,
            stream_keys: self.stream_keys(),
            checked,
            blind: self.cases.iter().positions(Case::has_only_known_files).collect(),
            follows_versions: self.identities.has_any(),
            head,
        };
        self.judge_folders(&files, &mut survey);
        Ok(survey)
    }
}

impl Survey {
    /// Of the files that held one of `cases`.
    pub fn spellings_of(&self, cases: &Owners) -> HashSet<String> {
        let held = self.held.iter().filter(|(.., owners)| !owners.is_disjoint(cases));
        held.flat_map(|(_, spellings, _)| spellings).cloned().collect()
    }
}
