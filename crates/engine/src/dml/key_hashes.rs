//! Recording keyed hashes of the keys that a commit changes, for a table that asks for that.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use rowmark_table::{
    Audit, Change, Delete, Digest, Error, HashEntry, HashList, LiveFile, OwnFolder, Reservation,
    Result, RowKeys, Secret,
};

use super::target::Target;
use crate::changes::{Difference, Kind, Pairing, Sink};
use crate::run::Run;
use crate::spill::Holder;

/// What a key takes in memory, up to its file.
const BYTES_PER_KEY: usize = 96;

struct Hashes {
    secret: Secret,
    key: Vec<usize>,
    digests: Vec<Digest>,
    reservation: Reservation,
}

pub(super) async fn record(run: &Run<'_>, target: &Target, change: &mut Change) -> Result<()> {
    let info = target.info();
    let Some(key) = Audit::key_columns(info)?.filter(|_| change.rows.affected() > 0) else {
        return Ok(());
    };
    let own = OwnFolder::of(info, &run.env)?;
    let secret = run.context.keyring.secret(&own).await?;

    let added =
        change.add.iter().map(|it| LiveFile { file: Arc::new(it.clone()), deletes: Vec::new() });
    let marked = change.mark.iter().map(|marks| {
        let mut live = marks.file.clone();
        live.deletes.push(Delete::Inline(Arc::new(marks.newly_dead.clone())));
        live
    });
    let (before, after) = (change.touched().cloned().collect(), added.chain(marked).collect());
    let table = target.table.beside(info.clone(), Vec::new(), None);
    let mut difference = Difference::of(&table, &run.state, before, after).await?;
    // Only all the columns tell a copy from a new version.
    difference.drops_copies = change.work.copied > 0;
    let columns = difference.columns.clone();
    let key = match difference.drops_copies {
        true => key,
        false => {
            difference.columns = key.iter().map(|index| columns[*index].clone()).collect();
            (0..key.len()).collect()
        }
    };
    let reservation = Holder::Keys.reserve(&run.env.memory, 1);
    let mut hashes = Hashes { secret, key, digests: Vec::new(), reservation };
    difference.send(&Pairing::None, &mut hashes).await?;

    hashes.digests.sort_unstable();
    hashes.digests.dedup();
    let entries = hashes.digests.iter().map(|hash| HashEntry { hash: *hash, payload: Vec::new() });
    let name = format!("audit/keys/{}", run.env.ids.uuid().simple());
    let list = HashList::write(&own, name, entries.collect()).await?;
    change.audit.set(Audit::KEY_HASHES, &serde_json::to_string(&list).map_err(Error::internal)?);
    Ok(())
}

#[async_trait]
impl Sink for Hashes {
    async fn take(&mut self, _: Kind, rows: RecordBatch) -> Result<()> {
        let keys = RowKeys::new(rows.project(&self.key)?.columns(), rows.num_rows())?;
        self.digests.extend(keys.digests(|bytes| self.secret.hash(bytes)));
        self.reservation.require(self.digests.len() * BYTES_PER_KEY, "hashing the changed keys")
    }
}
