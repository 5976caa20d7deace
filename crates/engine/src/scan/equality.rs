//! Equality deletes, as hash tables of keys that all files of a scan share.

mod joined;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use futures::TryStreamExt;
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_table::{
    ArrowFlavor, Environment, EqualityDelete, Field, LiveFile, Memory, Partition, Reservation,
    Result, RowSet,
};
use tokio::sync::OnceCell;

use super::naming::Naming;
use super::projection::OpenFile;
use super::source::Scan;
use crate::arrays::child_of;
use crate::spill::Holder;

/// What a key takes besides its own bytes, while its table grows.
const KEY_OVERHEAD: usize = 80;

/// The key fields' ids, and the partition that the deletes are confined to.
type GroupKey = (Vec<i32>, Option<Partition>);

/// A scan's equality deletes. Those with the same key columns and scope form a group, so that a
/// row is looked up once for each group, however many delete files there are.
#[derive(Debug)]
pub(super) struct EqualityIndex {
    groups: HashMap<GroupKey, Group>,
    /// For the keys of all groups.
    reservation: Mutex<Reservation>,
}

#[derive(Debug, Default)]
struct Group {
    deletes: Vec<Arc<EqualityDelete>>,
    loaded: OnceCell<Loaded>,
}

#[derive(Debug)]
enum Loaded {
    Keys(Arc<DeletedKeys>),
    /// The rows that they kill in each of the scan's files, by path.
    Rows(HashMap<String, RowSet>),
}

#[derive(Debug)]
pub(super) struct DeletedKeys {
    pub(super) fields: Vec<Field>,
    converter: Arc<RowConverter>,
    /// The sequence number of each key's latest delete. NULL is a key like any other.
    latest: hashbrown::HashMap<Box<[u8]>, i64>,
    bytes: usize,
}

/// Reads the keys of one group.
struct KeyReader {
    fields: Vec<Field>,
    converter: Arc<RowConverter>,
    env: Environment,
    naming: Naming,
    flavor: ArrowFlavor,
}

impl EqualityIndex {
    pub(super) fn new<'a>(files: impl Iterator<Item = &'a LiveFile>, memory: &Arc<Memory>) -> Self {
        let mut groups = HashMap::<GroupKey, Group>::new();
        let deletes =
            files.flat_map(LiveFile::equality_deletes).unique_by(|delete| Arc::as_ptr(delete));
        for delete in deletes.unique_by(|delete| (&delete.path, delete.sequence_number)) {
            groups.entry(group_key(delete)).or_default().deletes.push(delete.clone());
        }
        Self { groups, reservation: Mutex::new(Holder::Keys.reserve(memory, 1)) }
    }

    /// The keys to look the file's rows up in. Where those are too many, the rows that they kill
    /// join `dead` instead. Each group is read when it is first needed.
    pub(super) async fn keys_for(
        &self,
        live: &LiveFile,
        scan: &Scan,
        dead: &mut Arc<RowSet>,
    ) -> Result<Vec<Arc<DeletedKeys>>> {
        let keys: Vec<GroupKey> =
            live.equality_deletes().map(|delete| group_key(delete)).unique().collect();
        let mut loaded = Vec::new();
        for key in keys {
            let group = &self.groups[&key];
            match group.loaded.get_or_try_init(|| self.load(&key, &group.deletes, scan)).await? {
                Loaded::Keys(keys) => loaded.push(keys.clone()),
                Loaded::Rows(by_path) => Arc::make_mut(dead).unite(&by_path[&live.file.path]),
            }
        }
        Ok(loaded)
    }

    async fn load(
        &self,
        key: &GroupKey,
        deletes: &[Arc<EqualityDelete>],
        scan: &Scan,
    ) -> Result<Loaded> {
        let reader = KeyReader::new(deletes[0].keys.clone(), scan)?;
        if let Some(keys) = self.load_keys(&reader, deletes).await? {
            return Ok(Loaded::Keys(keys));
        }
        let is_of_group =
            |delete: &Arc<EqualityDelete>| delete.scope == key.1 && group_key(delete) == *key;
        let files = scan.files.iter().filter(|(_, live)| live.equality_deletes().any(is_of_group));
        let files = files.map(|(_, live)| live.file.clone()).collect();
        joined::dead_rows(Arc::new(reader), deletes.to_vec(), files).await.map(Loaded::Rows)
    }

    /// `None` if they do not fit.
    async fn load_keys(
        &self,
        reader: &KeyReader,
        deletes: &[Arc<EqualityDelete>],
    ) -> Result<Option<Arc<DeletedKeys>>> {
        let (mut reserved, mut fits) = (0, true);
        let load = async {
            let (fields, converter) = (reader.fields.clone(), reader.converter.clone());
            let mut keys = DeletedKeys { fields, converter, latest: Default::default(), bytes: 0 };
            for delete in deletes {
                let file = reader.open(delete).await?;
                let mut batches = file.read_all(&reader.env, &reader.fields, &reader.flavor);
                while let Some(columns) = batches.try_next().await? {
                    keys.add(&reader.encode(&columns)?, delete.sequence_number);
                    fits = self.resize(&mut reserved, keys.bytes);
                    if !fits {
                        // An error leaves nothing in the cache.
                        return Err(reader.env.memory.exhausted("a set of equality deletes"));
                    }
                }
            }
            let bytes = keys.bytes;
            Ok((keys, bytes))
        };
        let files =
            deletes.iter().map(|delete| format!("{}@{}", delete.sequence_number, delete.path));
        let KeyReader { fields, flavor, .. } = reader;
        let name = format!("{fields:?} {flavor:?} {:?}", files.sorted().collect::<Vec<_>>());
        match reader.env.cache.get_or_load(&name, load).await {
            Ok(keys) if self.resize(&mut reserved, keys.bytes) => Ok(Some(keys)),
            Err(error) if fits => Err(error),
            _ => {
                self.resize(&mut reserved, 0);
                Ok(None)
            }
        }
    }

    /// Changes one group's `part` of the reservation, if that is granted.
    fn resize(&self, part: &mut usize, bytes: usize) -> bool {
        let mut reservation = self.reservation.lock();
        let total = reservation.bytes() - *part + bytes;
        let is_granted = reservation.try_resize(total);
        if is_granted {
            *part = bytes;
        }
        is_granted
    }
}

impl DeletedKeys {
    /// Which rows of a file with `sequence_number` survive, given its columns for `self.fields`.
    pub(super) fn survivors(
        &self,
        columns: &[ArrayRef],
        sequence_number: i64,
    ) -> Result<BooleanArray> {
        let rows = encode(&self.converter, columns)?;
        let survives = |row: usize| {
            self.latest.get(rows.row(row).data()).is_none_or(|deleted| *deleted <= sequence_number)
        };
        Ok(BooleanBuffer::collect_bool(rows.num_rows(), survives).into())
    }

    fn add(&mut self, rows: &Rows, sequence_number: i64) {
        for row in rows {
            let latest = self.latest.entry(row.data().into()).or_insert_with(|| {
                self.bytes += row.data().len() + KEY_OVERHEAD;
                sequence_number
            });
            *latest = sequence_number.max(*latest);
        }
    }
}

impl KeyReader {
    fn new(fields: Vec<Field>, scan: &Scan) -> Result<Self> {
        let (env, naming, flavor) = (scan.env.clone(), scan.naming.clone(), scan.flavor.clone());
        let types = fields.iter().map(|field| flavor.data_type(&key_within(field).data_type));
        let converter = Arc::new(RowConverter::new(types.map(SortField::new).collect())?);
        Ok(Self { fields, converter, env, naming, flavor })
    }

    async fn open(&self, delete: &EqualityDelete) -> Result<Arc<OpenFile>> {
        let file =
            OpenFile::open_deletes(&self.env, &delete.path, delete.size, &self.naming).await?;
        file.check_has(&self.fields)?;
        Ok(file)
    }

    fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        encode(&self.converter, columns)
    }
}

fn encode(converter: &RowConverter, columns: &[ArrayRef]) -> Result<Rows> {
    let keys = columns.iter().map(key_values).collect::<Result<Vec<_>>>()?;
    Ok(converter.convert_columns(&keys)?)
}

fn group_key(delete: &EqualityDelete) -> GroupKey {
    (delete.keys.iter().map(|field| key_within(field).id).collect(), delete.scope.clone())
}

fn key_within(field: &Field) -> &Field {
    field.children().first().map_or(field, |child| key_within(child))
}

fn key_values(column: &ArrayRef) -> Result<ArrayRef> {
    match column.as_struct_opt() {
        Some(parent) if parent.num_columns() == 1 => key_values(&child_of(parent, 0)?),
        _ => Ok(column.clone()),
    }
}
