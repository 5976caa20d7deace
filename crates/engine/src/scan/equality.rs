//! Equality deletes, as hash tables of keys that all files of a scan share.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use itertools::Itertools;
use rowmark_table::{ArrowFlavor, Environment, EqualityDelete, Field, LiveFile, Partition, Result};
use tokio::sync::OnceCell;

use super::naming::Naming;
use super::projection::OpenFile;
use crate::arrays::child_of;

/// The key fields' ids, and the partition that the deletes are confined to.
type GroupKey = (Vec<i32>, Option<Partition>);

/// A scan's equality deletes. Those with the same key columns and scope form a group, so that a
/// row is looked up once for each group, however many delete files there are.
#[derive(Debug, Default)]
pub(super) struct EqualityIndex(HashMap<GroupKey, Arc<Group>>);

#[derive(Debug, Default)]
struct Group {
    deletes: Vec<Arc<EqualityDelete>>,
    keys: OnceCell<Arc<DeletedKeys>>,
}

#[derive(Debug)]
pub(super) struct DeletedKeys {
    pub(super) fields: Vec<Field>,
    converter: RowConverter,
    /// The sequence number of each key's latest delete. NULL is a key like any other.
    latest: hashbrown::HashMap<Box<[u8]>, i64>,
}

impl EqualityIndex {
    pub(super) fn new<'a>(files: impl Iterator<Item = &'a LiveFile>) -> Self {
        let mut groups = HashMap::<GroupKey, Group>::new();
        let deletes =
            files.flat_map(LiveFile::equality_deletes).unique_by(|delete| Arc::as_ptr(delete));
        for delete in deletes.unique_by(|delete| (&delete.path, delete.sequence_number)) {
            groups.entry(group_key(delete)).or_default().deletes.push(delete.clone());
        }
        Self(groups.into_iter().map(|(key, group)| (key, Arc::new(group))).collect())
    }

    /// The keys to look the file's rows up in. Each group is read when it is first needed.
    pub(super) async fn keys_for(
        &self,
        live: &LiveFile,
        env: &Environment,
        naming: &Naming,
        flavor: &ArrowFlavor,
    ) -> Result<Vec<Arc<DeletedKeys>>> {
        let keys: Vec<GroupKey> =
            live.equality_deletes().map(|delete| group_key(delete)).unique().collect();
        let mut loaded = Vec::new();
        for key in keys {
            let group = &self.0[&key];
            let load = || DeletedKeys::load(&group.deletes, env, naming, flavor);
            loaded.push(group.keys.get_or_try_init(load).await?.clone());
        }
        Ok(loaded)
    }
}

impl DeletedKeys {
    /// Which rows of a file with `sequence_number` survive, given its columns for `self.fields`.
    pub(super) fn survivors(
        &self,
        columns: &[ArrayRef],
        sequence_number: i64,
    ) -> Result<BooleanArray> {
        let rows = self.encode(columns)?;
        let survives = |row: usize| {
            self.latest.get(rows.row(row).data()).is_none_or(|deleted| *deleted <= sequence_number)
        };
        Ok(BooleanBuffer::collect_bool(rows.num_rows(), survives).into())
    }

    async fn load(
        deletes: &[Arc<EqualityDelete>],
        env: &Environment,
        naming: &Naming,
        flavor: &ArrowFlavor,
    ) -> Result<Arc<Self>> {
        let fields = deletes[0].keys.clone();
        let load = async {
            let types = fields.iter().map(|field| flavor.data_type(&key_within(field).data_type));
            let converter = RowConverter::new(types.map(SortField::new).collect())?;
            let mut keys = Self { fields: fields.clone(), converter, latest: Default::default() };
            for delete in deletes {
                let file = OpenFile::open_deletes(env, &delete.path, delete.size, naming).await?;
                file.read_whole(env, &fields, flavor, |columns| {
                    keys.add(columns, delete.sequence_number)
                })
                .await?;
            }
            let size = keys.latest.keys().map(|key| key.len() + 48).sum();
            Ok((keys, size))
        };
        let files =
            deletes.iter().map(|delete| format!("{}@{}", delete.sequence_number, delete.path));
        let name = format!("{fields:?} {flavor:?} {:?}", files.sorted().collect::<Vec<_>>());
        env.cache.get_or_load(&name, load).await
    }

    fn add(&mut self, columns: &[ArrayRef], sequence_number: i64) -> Result<()> {
        for row in &self.encode(columns)? {
            let latest = self.latest.entry(row.data().into()).or_insert(sequence_number);
            *latest = sequence_number.max(*latest);
        }
        Ok(())
    }

    fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        let keys = columns.iter().map(key_values).collect::<Result<Vec<_>>>()?;
        Ok(self.converter.convert_columns(&keys)?)
    }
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
