//! A snapshot's deletes, each with the data files that need it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    Delete, DeleteFamily, DeleteSurvey, Environment, Filter, LiveFile, Match, Partition,
    Properties, Result, StoredDelete,
};

use super::{CONCURRENT_REQUESTS, Usage};
use crate::commit::puffin;
use crate::context::Context;
use crate::manifest::{Content, ContentFile, ManifestList, read_manifests};

const GRANULARITY: &str = "write.delete.granularity";
const TARGET_SIZE: &str = "write.delete.target-file-size-bytes";

pub(super) async fn of(
    list: &ManifestList,
    family: DeleteFamily,
    filter: &Filter,
    context: &Arc<Context>,
) -> Result<DeleteSurvey> {
    let target = Properties(&context.metadata.properties).number(TARGET_SIZE, 1..=u64::MAX)?;
    let mut survey = DeleteSurvey {
        writes_vectors: context.format_version() >= 3,
        allows_sharing: context
            .metadata
            .properties
            .get(GRANULARITY)
            .is_none_or(|it| !it.eq_ignore_ascii_case("file")),
        target_file_bytes: target,
        ..DeleteSurvey::default()
    };
    let (deletes, data): (ManifestList, _) =
        list.iter().rev().cloned().partition(|it| it.holds_deletes);
    let deletes = read_manifests(&deletes, context).await?;
    let deletes = deletes.iter().flat_map(|manifest| manifest.live()).collect_vec();

    let is_selected = |partition: &Partition| filter.test(partition) != Match::None;
    let is_by_key = family == DeleteFamily::Equality;
    let mut listed = deletes.iter().map(|entry| entry.file.as_ref()).collect_vec();
    listed.retain(|it| (it.content == Content::EqualityDeletes) == is_by_key);
    let sparse = sparse_files(&listed, is_selected, &context.env).await?;
    listed.retain(|delete| is_selected(&delete.data.partition));
    if listed.is_empty() {
        return Ok(survey);
    }
    listed.sort_by_key(|delete| delete.data.sequence_number);
    survey.deletes = listed.iter().map(|delete| unused(delete)).collect();
    let numbers = listed.iter().enumerate().map(|(number, it)| (it.identity(), number));
    let numbers = numbers.into_group_map();

    let usage = Usage::new(&deletes, |it| !is_by_key && is_selected(it), context).await?;
    // No summary is trusted to rule a manifest out: a file that was missed would lose its deletes.
    let data = read_manifests(&data, context).await?;
    for file in data.iter().flat_map(|manifest| manifest.live()).map(|entry| &entry.file) {
        let positions = usage.positions_for(file);
        let needed = if is_by_key { usage.index.keys_for(file) } else { positions.clone() };
        let needed = needed.iter().filter_map(|it| numbers.get(&it.identity()));
        let needed = needed.flatten().copied().unique().collect_vec();
        if !is_selected(&file.data.partition) {
            needed.iter().for_each(|number| survey.deletes[*number].has_other_users = true);
        } else if !needed.is_empty() {
            needed.iter().for_each(|number| survey.deletes[*number].users.push(survey.files.len()));
            let positions = positions.iter().map(|it| usage.index.position_delete(it, file));
            let mut deletes: Vec<Delete> = positions.try_collect()?;
            if is_by_key {
                file.check_readable()?;
                deletes.extend(usage.index.equality_deletes_of(file)?);
            }
            survey.files.push(LiveFile { file: file.data.clone(), deletes });
        }
    }
    for (stored, delete) in survey.deletes.iter_mut().zip(listed) {
        stored.is_wasteful = sparse.contains(delete.data.path.as_str())
            || usage.targets(delete).is_some_and(|named| named.0.len() > stored.users.len());
    }
    Ok(survey)
}

fn unused(delete: &ContentFile) -> StoredDelete {
    StoredDelete {
        id: delete.id(),
        bytes: delete.content_bytes(),
        sequence_number: delete.data.sequence_number,
        partition: delete.data.partition.clone(),
        users: Vec::new(),
        has_other_users: false,
        is_wasteful: false,
    }
}

/// The Puffin files with a selected vector in which most bytes of vectors are no longer listed.
async fn sparse_files<'a>(
    deletes: &[&'a ContentFile],
    is_selected: impl Fn(&Partition) -> bool,
    env: &Environment,
) -> Result<HashSet<&'a str>> {
    #[derive(Default)]
    struct File {
        size: u64,
        live: u64,
        is_selected: bool,
    }
    let mut files = HashMap::<&str, File>::new();
    for vector in deletes.iter().filter(|delete| delete.is_vector()) {
        let file = files.entry(&vector.data.path).or_default();
        file.size = vector.data.size;
        file.live = file.live.saturating_add(vector.content_bytes());
        file.is_selected |= is_selected(&vector.data.partition);
    }
    let is_most_dead = |file: &File, all: u64| file.live.saturating_mul(2) < all;
    let files = files.into_iter().filter(|(_, it)| it.is_selected && is_most_dead(it, it.size));
    let files = files.collect_vec();
    // A footer is often larger than the vectors, and would be as large after a rewrite.
    let reads = files.iter().map(|(path, it)| puffin::blob_bytes(path, it.size, env)).collect_vec();
    let sizes: Vec<_> = stream::iter(reads).buffered(CONCURRENT_REQUESTS).try_collect().await?;
    let sparse = files.iter().zip(sizes).filter(|((_, file), all)| is_most_dead(file, *all));
    Ok(sparse.map(|((path, _), _)| *path).collect())
}
