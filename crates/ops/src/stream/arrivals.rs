//! The files of a growing folder that are whole, and have not been applied.

use std::collections::HashMap;

use itertools::Itertools;
use rowmark_engine::{Taken, input_files};
use rowmark_table::{Digest, ErrorKind, OwnFolder, Result, Secret, Table, is_remote};

use super::are_applied;
use super::ledger::batch_hash;

/// Writers rename a file that ends like this when they are done.
const UNFINISHED: [&str; 4] = [".tmp", ".part", ".partial", ".crdownload"];
/// How a whole file of any format usually ends.
const ENDINGS: [&[u8]; 4] = [b"\n", b"PAR1", b"]", b"}"];
/// A file that ends otherwise may stop in the middle of a value, until it has rested this long.
const REST_MS: u64 = 5000;

/// Each with its size, and the hashes that stand for them in the ledger. A file that has changed
/// counts as new, which does no harm: an event that comes twice changes nothing.
pub(super) async fn find(
    paths: &[String],
    most_bytes: u64,
    table: &dyn Table,
    own: &OwnFolder,
    secret: &Secret,
) -> Result<(Vec<(String, u64)>, Vec<Digest>)> {
    let (storage, mut files) = (own.storage().as_ref(), Vec::new());
    for path in paths {
        match input_files(storage, path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => files.extend(found?),
        }
    }
    files.retain(|(path, size)| *size > 0 && !UNFINISHED.iter().any(|it| path.ends_with(it)));
    let mut times = HashMap::new();
    for folder in
        files.iter().filter_map(|(path, _)| Some(path.rsplit_once('/')?.0)).unique().collect_vec()
    {
        let listed = storage.list_from(folder, "").await?.into_iter();
        times.extend(
            listed.map(|it| (format!("{folder}/{}", it.name), it.modified_ms.unwrap_or_default())),
        );
    }
    files.retain(|(path, _)| times.contains_key(path));
    let ids = files
        .iter()
        .map(|(path, size)| batch_hash(&format!("{size} {} {path}", times[path]), secret));
    let ids = ids.collect_vec();
    let applied = are_applied(own, table, &ids).await?;

    let (mut chosen, mut bytes) = (Vec::new(), 0);
    for ((path, size), id, is_applied) in itertools::izip!(files, ids, applied) {
        if is_applied || !chosen.is_empty() && bytes + size > most_bytes {
            continue;
        }
        if !is_remote(&path) && own.env.clock.now_ms().abs_diff(times[&path]) < REST_MS {
            let last = size.saturating_sub(4)..size;
            let end = storage.read_ranges(&path, &[last]).await.unwrap_or_default().concat();
            if !ENDINGS.iter().any(|it| end.ends_with(it)) {
                continue;
            }
        }
        bytes += size;
        chosen.push(((path, size), id));
    }
    Ok(chosen.into_iter().unzip())
}

/// How many of `files` come before the first whose header differs, if one does.
pub(super) fn alike(taken: &Taken, files: &[(String, u64)]) -> Option<usize> {
    let ((_, first), others) = taken.headers.split_first()?;
    let (odd, _) = others.iter().find(|(_, names)| names != first)?;
    files.iter().position(|(path, _)| **odd == *path)
}
