//! What a table remembers of its change stream: the keys that were deleted or erased, and the
//! batches that were applied, all as keyed hashes.
//!
//! A commit names the whole of it by a number, the table's bookmark. That file has the newest
//! entries, and names the lists that hold the others. Each list is at least twice as long as the
//! next, so they are few, and an entry is seldom copied.

mod entry;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use rowmark_table::{
    Digest, Environment, Error, ErrorKind, Field, HashEntry, HashList, OwnFolder, Properties,
    Result, Secret, TableInfo, Type,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::entry::Entry;
use self::entry::Retentions;
use super::batch::common_length;
use crate::duration_property;

const FOLDER: &str = "stream";
const DELETED_RETENTION: &str = "rowmark.stream.tombstone-retention";
const ERASED_RETENTION: &str = "rowmark.erasure.tombstone-retention";
const DEFAULT_DELETED_RETENTION_MS: i64 = 30 * 86_400_000;
const RESET: &str = "CALL system.reset_stream(table, everything => true) starts afresh";

/// More entries than this go to a list.
const MAX_RECENT: usize = 1024;
/// Lists are merged in memory, up to this length.
const MAX_MERGED: u64 = 1 << 20;
/// A bookmark counts the states in its high bits. The others are random, and tell rivals apart.
const RANDOM_BITS: u32 = 32;

pub(crate) struct Ledger {
    own: OwnFolder,
    generation: i64,
    state: State,
    recent: Vec<HashEntry>,
    retentions: Retentions,
    is_changed: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct State {
    /// The name and id of each column.
    key: Vec<(String, i32)>,
    /// For each of them, its [`key_kind`].
    kinds: Vec<String>,
    sequence: Option<Sequence>,
    /// Oldest first.
    lists: Vec<List>,
    /// Encoded as in a list, in Base64.
    recent: String,
}

/// What the tombstones' sequences can be compared with.
#[derive(PartialEq, Serialize, Deserialize)]
struct Sequence {
    name: String,
    id: i32,
    kind: String,
    digits: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct List {
    #[serde(flatten)]
    hashes: HashList,
    /// When the last of its keys was deleted.
    deleted_ms: Option<i64>,
}

/// A key keeps its hash when its column goes from the first kind to the second.
const HASHED_ALIKE: [(&str, &str); 3] =
    [("integer", "decimal"), ("integer", "double"), ("date", "timestamp_ntz")];

/// The same for all types in which an event's key has the same hash.
fn key_kind(data_type: &Type) -> String {
    match data_type {
        Type::Byte | Type::Short | Type::Int | Type::Long => "integer".into(),
        Type::Decimal { .. } => "decimal".into(),
        other => other.to_string(),
    }
}

/// No key's bytes start like these.
pub(super) fn batch_hash(id: &str, secret: &Secret) -> Digest {
    secret.hash(&[b"\xffbatch ", id.as_bytes()].concat())
}

impl Ledger {
    pub async fn read(own: &OwnFolder, table: &TableInfo) -> Result<Self> {
        let lost = |error: Error| {
            error.context(format!("the tombstones of {} are lost", table.name)).with_hint(RESET)
        };
        let Some(number) = table.bookmark else {
            // The first can have been left by a batch that never committed.
            let ledger = Self::blank(own, table).await?;
            return match ledger.generation {
                0 | 1 => Ok(Self { generation: 0, is_changed: false, ..ledger }),
                _ => Err(lost(Error::not_found("it no longer names them"))),
            };
        };
        let name = state_name(number);
        let state: State = own
            .read(&name)
            .await
            .map_err(|it| if it.kind() == ErrorKind::NotFound { lost(it) } else { it })?;
        let recent = BASE64_STANDARD
            .decode(&state.recent)
            .map_err(|it| Error::corrupt(&own.location_of(&name), it))?;
        let recent = HashEntry::decode(&recent)
            .map(|(hash, payload)| HashEntry { hash, payload: payload.into() });
        Ok(Self {
            recent: recent.collect(),
            state,
            is_changed: false,
            ..Self::new(own, table, number >> RANDOM_BITS)?
        })
    }

    /// One that knows nothing, to take the place of any other.
    pub(super) async fn blank(own: &OwnFolder, table: &TableInfo) -> Result<Self> {
        let stored = own.list(FOLDER).await?.iter().filter_map(|name| generation_of(name)).max();
        Self::new(own, table, stored.max(table.bookmark.map(|it| it >> RANDOM_BITS)).unwrap_or(0))
    }

    fn new(own: &OwnFolder, table: &TableInfo, generation: i64) -> Result<Self> {
        let retention = |key, default| {
            duration_property(Properties(&table.properties), key).map(|it| it.unwrap_or(default))
        };
        let retentions = Retentions {
            now_ms: own.env.clock.now_ms(),
            deleted_ms: retention(DELETED_RETENTION, DEFAULT_DELETED_RETENTION_MS)?,
            erased_ms: retention(ERASED_RETENTION, i64::MAX)?,
        };
        let (state, recent) = Default::default();
        Ok(Self { own: own.clone(), generation, state, recent, retentions, is_changed: true })
    }

    /// The columns of the stream's key, if the table has a stream and still has them.
    pub fn key<'a>(&self, table: &'a TableInfo) -> Option<Vec<&'a Field>> {
        let find = |(name, id): &(String, i32)| table.former_column(name, *id);
        self.state.key.iter().map(find).collect::<Option<Vec<_>>>().filter(|key| !key.is_empty())
    }

    /// Makes this the stream's key, or fails if it has another.
    pub(super) fn bind_key(&mut self, table: &TableInfo, key: &[Field]) -> Result<()> {
        let is_same =
            |own: Vec<&Field>| own.iter().map(|it| &it.name).eq(key.iter().map(|it| &it.name));
        if self.state.key.is_empty() {
            self.state.key = key.iter().map(|field| (field.name.clone(), field.id)).collect();
            self.is_changed = true;
        } else if !self.key(table).is_some_and(is_same) {
            let names = self.state.key.iter().map(|(name, _)| name).join(",");
            let message =
                format!("the tombstones of {} are by the key {names}, in this order", table.name);
            return Err(Error::invalid(message).with_hint(RESET));
        }
        let kinds = key.iter().map(|field| key_kind(&field.data_type)).collect_vec();
        for (then, now, field) in itertools::izip!(&self.state.kinds, &kinds, key) {
            if then != now && !HASHED_ALIKE.contains(&(then, now)) {
                let message = format!(
                    "the tombstones of {} have `{}` as {then}, and would not stop events that have it as {now}",
                    table.name, field.name
                );
                return Err(Error::invalid(message).with_hint(RESET));
            }
        }
        self.is_changed |= self.state.kinds != kinds;
        self.state.kinds = kinds;
        Ok(())
    }

    /// The same for its sequence. `digits` is the length of a batch's strings, if all are numbers.
    pub(super) fn bind_sequence(
        &mut self,
        table: &TableInfo,
        field: &Field,
        digits: Option<usize>,
    ) -> Result<()> {
        let kind = match &field.data_type {
            Type::Byte | Type::Short | Type::Int | Type::Long => "integer".to_owned(),
            Type::Float | Type::Double => "float".to_owned(),
            Type::Decimal { scale, .. } => format!("decimal with the scale {scale}"),
            other => other.to_string(),
        };
        let mut ours = Sequence { name: field.name.clone(), id: field.id, kind, digits };
        if let Some(known) = &self.state.sequence {
            let is_same =
                table.former_column(&known.name, known.id).is_some_and(|it| it.name == ours.name);
            if !is_same || known.kind != ours.kind {
                let Sequence { name, kind, .. } = known;
                return Err(Error::invalid(format!(
                    "the tombstones of {} are by the sequence `{name}`, of the type {kind}",
                    table.name
                ))
                .with_hint("CALL system.reset_stream(table) forgets them"));
            }
            ours.digits = common_length(known.digits.into_iter().chain(digits))?;
        }
        self.is_changed |= self.state.sequence.as_ref() != Some(&ours);
        self.state.sequence = Some(ours);
        Ok(())
    }

    /// Gives `found` each entry in force for one of the sorted, distinct `hashes`, with its index.
    pub async fn find(
        &self,
        hashes: &[Digest],
        mut found: impl FnMut(usize, Entry) + Send,
    ) -> Result<()> {
        let mut is_damaged = false;
        let mut take = |index, payload: &[u8]| match Entry::decode(payload) {
            Some((entry, time_ms)) if self.retentions.keep(&entry, time_ms) => found(index, entry),
            decoded => is_damaged |= decoded.is_none(),
        };
        for entry in &self.recent {
            hashes
                .binary_search(&entry.hash)
                .into_iter()
                .for_each(|index| take(index, &entry.payload));
        }
        for list in &self.state.lists {
            list.hashes.find(&self.own, hashes, &mut take).await?;
        }
        if is_damaged {
            Err(Error::corrupt(&self.own.location_of(FOLDER), "an entry makes no sense"))
        } else {
            Ok(())
        }
    }

    /// For each of `ids`, whether its batch has been applied.
    pub(super) async fn has_batches(&self, ids: &[Digest]) -> Result<Vec<bool>> {
        let (sorted, mut known) = (ids.iter().copied().sorted().dedup().collect_vec(), Vec::new());
        self.find(&sorted, |index, _| known.push(sorted[index])).await?;
        known.sort_unstable();
        Ok(ids.iter().map(|id| known.binary_search(id).is_ok()).collect())
    }

    pub(super) async fn with_only_erased(mut self) -> Result<Self> {
        let is_erased =
            |entry: &HashEntry| matches!(Entry::decode(&entry.payload), Some((Entry::Erased, _)));
        self.recent.retain(is_erased);
        for list in std::mem::take(&mut self.state.lists) {
            self.recent.extend(list.hashes.read(&self.own).await?.into_iter().filter(is_erased));
        }
        self.state.sequence = None;
        Ok(Self { is_changed: true, ..self })
    }

    /// Writes the next state through the storage of `env`, and returns the bookmark to commit for
    /// it. `None` if it is the same as this one.
    pub async fn write(
        mut self,
        entries: Vec<(Digest, Entry)>,
        env: &Environment,
    ) -> Result<Option<i64>> {
        if entries.is_empty() && !self.is_changed {
            return Ok(None);
        }
        self.own.env = env.clone();
        let number =
            (self.generation + 1) << RANDOM_BITS | (env.ids.random() >> RANDOM_BITS).cast_signed();
        let now_ms = self.retentions.now_ms;
        self.recent.extend(
            entries
                .into_iter()
                .map(|(hash, entry)| HashEntry { hash, payload: entry.encode(now_ms) }),
        );
        self.merge(number).await?;
        let mut recent = Vec::new();
        self.recent.iter().try_for_each(|entry| entry.encode(&mut recent))?;
        self.state.recent = BASE64_STANDARD.encode(recent);
        self.own.write(&state_name(number), &self.state).await?;
        Ok(Some(number))
    }

    /// Deletes the files that no state from `number` on can name. What is left does no harm.
    pub(super) async fn tidy(own: &OwnFolder, number: i64) {
        let ours = state_name(number);
        let (Ok(state), Ok(names)) = futures::join!(own.read::<State>(&ours), own.list(FOLDER))
        else {
            return;
        };
        let is_named =
            |name: &String| *name == ours || state.lists.iter().any(|it| it.hashes.name == *name);
        let outdated = names.iter().filter(|name| {
            !is_named(name) && generation_of(name).is_some_and(|it| it <= number >> RANDOM_BITS)
        });
        own.storage().delete_many(&outdated.map(|name| own.location_of(name)).collect_vec()).await;
    }

    /// Moves the recent entries to a list if they are many, and drops those that have lapsed.
    async fn merge(&mut self, number: i64) -> Result<()> {
        let (lists, retentions) = (&mut self.state.lists, self.retentions);
        let mut entries = std::mem::take(&mut self.recent);
        if let Some(lapsed) =
            lists.iter().position(|it| it.deleted_ms.is_some_and(|it| !retentions.keep_deleted(it)))
        {
            entries.extend(lists.remove(lapsed).hashes.read(&self.own).await?);
        }
        let is_due = |list: &mut List, count: u64| {
            list.hashes.entries < 2 * count && list.hashes.entries + count <= MAX_MERGED
        };
        while entries.len() > MAX_RECENT
            && let Some(list) = lists.pop_if(|list| is_due(list, entries.len() as u64))
        {
            entries.extend(list.hashes.read(&self.own).await?);
        }
        let mut deleted_ms = None;
        entries.retain(|entry| match Entry::decode(&entry.payload) {
            Some((entry, time_ms)) if !retentions.keep(&entry, time_ms) => false,
            decoded => {
                deleted_ms = deleted_ms
                    .max(decoded.filter(|it| matches!(it.0, Entry::Deleted(_))).map(|it| it.1));
                true
            }
        });
        if entries.len() <= MAX_RECENT {
            self.recent = entries;
        } else {
            let hashes =
                HashList::write(&self.own, format!("{FOLDER}/{number:016x}.hashes"), entries)
                    .await?;
            lists.push(List { hashes, deleted_ms });
        }
        Ok(())
    }
}

fn state_name(number: i64) -> String {
    format!("{FOLDER}/{number:016x}.json")
}

fn generation_of(name: &str) -> Option<i64> {
    let digits = name.rsplit('/').next()?.split('.').next()?;
    i64::from_str_radix(digits, 16).ok().map(|number| number >> RANDOM_BITS)
}
