//! The records of a table's erasure requests: a folder for each, and a file for each state.

use std::collections::HashSet;
use std::fmt;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Audit, Digest, Error, ErrorKind, OwnFolder, Result, Secret};
use serde::{Deserialize, Serialize};

use super::Report;
use super::subject::Subject;

pub(super) const FOLDER: &str = "erasures";
/// The stem of the files that list the keyed hashes of the names of files that held the subject.
const FILES: &str = "files";
const CONCURRENT_READS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Authorised,
    /// No query of the present table gives the rows.
    Hidden,
    /// No present file holds them.
    Purged,
    /// No file holds them or tells of them.
    Cleaned,
    Verified,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub authorisation: Authorisation,
    pub state: State,
    /// When it reached that state.
    pub state_ms: i64,
    pub report: Option<Report>,
    sealed_subject: Option<String>,
    /// The names of its files.
    records: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Authorisation {
    pub id: String,
    pub time_ms: i64,
    pub due_ms: i64,
    pub facts: Audit,
    /// The subject without its values, and a keyed hash of it.
    pub shape: String,
    pub digest: String,
    /// The subject's rows that were alive.
    pub rows: u64,
}

/// The file of a state. The last takes the place of the first, so that the subject is gone.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Record {
    time_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<Authorisation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sealed_subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Report>,
}

pub(super) struct Journal {
    pub own: OwnFolder,
    secret: Secret,
}

impl State {
    const ALL: [Self; 5] =
        [Self::Authorised, Self::Hidden, Self::Purged, Self::Cleaned, Self::Verified];
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["authorised", "hidden", "purged", "cleaned", "verified"][*self as usize])
    }
}

impl Request {
    pub(super) fn new(authorisation: Authorisation) -> Self {
        let (report, sealed_subject, records) = Default::default();
        Self {
            state: State::Authorised,
            state_ms: authorisation.time_ms,
            authorisation,
            report,
            sealed_subject,
            records,
        }
    }

    pub fn id(&self) -> &str {
        &self.authorisation.id
    }

    pub fn is_overdue(&self, now_ms: i64) -> bool {
        self.state != State::Verified && now_ms > self.authorisation.due_ms
    }
}

/// Oldest first.
pub(crate) async fn requests(own: &OwnFolder) -> Result<Vec<Request>> {
    let mut names = own.list(FOLDER).await?;
    loop {
        let folders = names
            .iter()
            .cloned()
            .into_group_map_by(|name| name.split('/').nth(1).map(str::to_owned));
        let reads = folders.into_values().map(|records| read_request(own, records)).collect_vec();
        match stream::iter(reads).buffered(CONCURRENT_READS).try_collect::<Vec<_>>().await {
            // Another has just closed a request.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if std::mem::replace(&mut names, own.list(FOLDER).await?) == names {
                    return Err(error);
                }
            }
            read => {
                let order = |it: &Request| (it.authorisation.time_ms, it.id().to_owned());
                return Ok(read?.into_iter().flatten().sorted_by_key(order).collect());
            }
        }
    }
}

async fn read_request(own: &OwnFolder, records: Vec<String>) -> Result<Option<Request>> {
    let of_state = |state: State| Some((state, with_stem(&records, &state.to_string()).next()?));
    let Some((state, last)) = State::ALL.into_iter().rev().find_map(of_state) else {
        return Ok(None);
    };
    let mut record: Record = own.read(last).await?;
    if let Some((_, first)) = of_state(State::Authorised).filter(|_| record.request.is_none()) {
        record = Record { time_ms: record.time_ms, ..own.read(first).await? };
    }
    let Record { time_ms, request, sealed_subject, report } = record;
    let authorisation =
        request.ok_or_else(|| Error::corrupt(&own.location_of(last), "its request is missing"))?;
    Ok(Some(Request { authorisation, state, state_ms: time_ms, report, sealed_subject, records }))
}

fn with_stem<'a>(records: &'a [String], stem: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    let start = format!("/{stem}.");
    records.iter().filter(move |name| name.contains(&start))
}

impl Journal {
    pub fn new(own: OwnFolder, secret: Secret) -> Self {
        Self { own, secret }
    }

    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    pub async fn requests(&self) -> Result<Vec<Request>> {
        requests(&self.own).await
    }

    pub fn subject(&self, request: &Request) -> Result<Subject> {
        let id = request.id();
        let sealed = request.sealed_subject.as_ref().ok_or_else(|| {
            Error::invalid(format!("the request {id} is verified, and no longer has its subject"))
                .with_hint(format!(
                    "give the same --where or --keys again; it was made with {}",
                    request.authorisation.shape
                ))
        })?;
        let json =
            BASE64_STANDARD.decode(sealed).ok().and_then(|sealed| self.secret.open(id, &sealed));
        let corrupt = || {
            Error::corrupt(
                &self.own.location_of(&format!("{FOLDER}/{id}")),
                "the secret does not open its subject",
            )
        };
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(corrupt)
    }

    pub async fn authorise(&self, request: &mut Request, subject: &Subject) -> Result<()> {
        let sealed = self
            .secret
            .seal(request.id(), serde_json::to_vec(subject).map_err(Error::internal)?)?;
        request.sealed_subject = Some(BASE64_STANDARD.encode(sealed));
        let (authorisation, sealed_subject) =
            (Some(request.authorisation.clone()), request.sealed_subject.clone());
        self.enter(
            request,
            State::Authorised,
            Record { request: authorisation, sealed_subject, ..Record::default() },
        )
        .await
    }

    /// Does nothing if the request has come so far already.
    pub async fn advance(&self, request: &mut Request, state: State) -> Result<()> {
        if request.state >= state {
            Ok(())
        } else {
            self.enter(request, state, Record::default()).await
        }
    }

    pub async fn close(&self, request: &mut Request, report: &Report) -> Result<()> {
        request.report = Some(report.clone());
        // As it is now: what it says of itself may have been redacted.
        let names = self.own.list(&format!("{FOLDER}/{}", request.id())).await?;
        if let Some(present) = read_request(&self.own, names).await? {
            (request.authorisation, request.records) = (present.authorisation, present.records);
        }
        let record = Record {
            request: Some(request.authorisation.clone()),
            report: request.report.clone(),
            ..Record::default()
        };
        self.enter(request, State::Verified, record).await?;
        self.drop_subject(request).await
    }

    /// For a request that is verified.
    pub async fn drop_subject(&self, request: &Request) -> Result<()> {
        for name in with_stem(&request.records, &State::Authorised.to_string()) {
            self.own.delete(name).await?;
        }
        Ok(())
    }

    /// The hashes of the names of the files that are known to have held the subject.
    pub async fn files_of(&self, request: &Request) -> Result<HashSet<Digest>> {
        let mut hashes = HashSet::new();
        for name in with_stem(&request.records, FILES) {
            for hash in self.own.read::<Vec<String>>(name).await? {
                hashes.insert(
                    Digest::from_str_radix(&hash, 16)
                        .map_err(|it| Error::corrupt(&self.own.location_of(name), it))?,
                );
            }
        }
        Ok(hashes)
    }

    pub async fn note_files(&self, request: &Request, hashes: &[Digest]) -> Result<()> {
        let hashes = hashes.iter().map(|hash| format!("{hash:032x}")).collect_vec();
        self.own.add(&format!("{FOLDER}/{}/{FILES}", request.id()), &hashes).await.map(drop)
    }

    async fn enter(&self, request: &mut Request, state: State, record: Record) -> Result<()> {
        let record = Record { time_ms: self.own.env.clock.now_ms(), ..record };
        request
            .records
            .push(self.own.add(&format!("{FOLDER}/{}/{state}", request.id()), &record).await?);
        (request.state, request.state_ms) = (state, record.time_ms);
        Ok(())
    }
}
