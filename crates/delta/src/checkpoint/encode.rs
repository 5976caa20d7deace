//! A state as the rows of a Parquet file.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::SchemaRef;
use arrow::json::ReaderBuilder;
use bytes::Bytes;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rowmark_table::{Codec, Error, Result};

use super::schema::{ADD, PARSED_PARTITION, PARSED_STATS, column, schema};
use crate::action::{Action, Add, CheckpointMetadata, Domain, Remove};
use crate::definition::{Definition, LogSettings};
use crate::state::State;
use crate::vector::vector_id;

const BATCH_ROWS: usize = 4096;
const ROW_GROUP_ROWS: usize = 8 * BATCH_ROWS;

/// The file, and the number of actions in it.
pub(super) fn encode(state: &State, now_ms: i64) -> Result<(Bytes, usize)> {
    let settings = state.definition.log_settings();
    let plain = Arc::new(schema(&settings));
    let batch_of = |actions: &[Action]| {
        let batch = rows(actions, &plain)?;
        if !settings.stats_as_struct {
            return Ok(batch);
        }
        with_parsed_columns(&batch, actions, &state.definition)
    };

    let of_table = table_actions(state, &settings, now_ms);
    let first = batch_of(&of_table)?;
    let options = ArrowWriterOptions::new()
        .with_properties(properties(settings.codec))
        .with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), first.schema(), options)
        .map_err(Error::internal)?;
    writer.write(&first).map_err(Error::internal)?;
    let mut count = of_table.len();
    for actions in &file_actions(state, &settings, now_ms).chunks(BATCH_ROWS) {
        let batch = batch_of(&actions.collect_vec())?;
        writer.write(&batch).map_err(Error::internal)?;
        count += batch.num_rows();
    }
    Ok((writer.into_inner().map_err(Error::internal)?.into(), count))
}

fn table_actions(state: &State, settings: &LogSettings, now_ms: i64) -> Vec<Action> {
    let Definition { protocol, metadata, .. } = state.definition.as_ref();
    let mut actions = vec![Action::Protocol(protocol.clone()), Action::MetaData(metadata.clone())];
    if settings.v2_checkpoints {
        let tags = [("numOfAddFiles".into(), Some(state.files.iter().len().to_string()))].into();
        actions
            .push(Action::CheckpointMetadata(CheckpointMetadata { version: state.version, tags }));
    }
    actions.extend(state.domains.clone().into_iter().map(|(domain, configuration)| {
        Action::DomainMetadata(Domain { domain, configuration, removed: false })
    }));
    let expiry = settings.transaction_retention_ms.map(|it| now_ms.saturating_sub(it));
    let current = state.progress.values().filter(|it| expiry.is_none() || it.last_updated > expiry);
    actions.extend(current.cloned().map(Action::Txn));
    actions
}

/// A checkpoint changes no data, whatever the commits did.
fn file_actions(
    state: &State,
    settings: &LogSettings,
    now_ms: i64,
) -> impl Iterator<Item = Action> {
    let expiry = now_ms.saturating_sub(settings.tombstone_retention_ms);
    let tombstones = state.files.tombstones().map(|(_, remove)| remove);
    let removes = tombstones
        .filter(|remove| remove.deletion_timestamp.unwrap_or_default() > expiry)
        .sorted_by_cached_key(|it| (&it.path, vector_id(it.deletion_vector.as_ref())))
        .map(|remove| Action::Remove(Remove { data_change: false, ..remove.clone() }));
    let adds = state.files.oldest_first();
    adds.map(|it| Action::Add(Add { data_change: false, ..Add::clone(&it.add) })).chain(removes)
}

fn rows(actions: &[Action], schema: &SchemaRef) -> Result<RecordBatch> {
    let mut json = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut json, action).map_err(Error::internal)?;
    }
    let mut decoder =
        ReaderBuilder::new(schema.clone()).with_batch_size(actions.len()).build_decoder()?;
    decoder.decode(&json)?;
    let batch = decoder.flush()?.filter(|batch| batch.num_rows() == actions.len());
    batch.ok_or_else(|| Error::internal("a checkpoint lost some of its actions"))
}

fn with_parsed_columns(
    batch: &RecordBatch,
    actions: &[Action],
    definition: &Definition,
) -> Result<RecordBatch> {
    let adds = actions.iter().map(|action| match action {
        Action::Add(add) => Some(add),
        _ => None,
    });
    let stats = adds.clone().map(|add| add?.stats.as_deref()).collect_vec();
    let partitions = adds.map(|add| Some(&add?.partition_values)).collect_vec();
    let parsed = [
        (PARSED_PARTITION, definition.partitions_as_struct(&partitions)?),
        (PARSED_STATS, Some(definition.stats_as_struct(&stats)?)),
    ];

    let mut columns = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let mut array = array.clone();
        if let Some(add) = array.as_struct_opt().filter(|_| field.name() == ADD) {
            let (fields, mut children, nulls) = add.clone().into_parts();
            let mut fields = fields.to_vec();
            for (name, child) in parsed.iter().filter_map(|(name, it)| Some((name, it.clone()?))) {
                fields.push(column(name, child.data_type().clone()).into());
                children.push(child);
            }
            array = Arc::new(StructArray::try_new(fields.into(), children, nulls)?) as ArrayRef;
        }
        columns.push((field.name(), array, true));
    }
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn properties(codec: Codec) -> WriterProperties {
    let compression = match codec {
        Codec::Uncompressed => Compression::UNCOMPRESSED,
        Codec::Snappy => Compression::SNAPPY,
        Codec::Gzip => Compression::GZIP(Default::default()),
        Codec::Lz4 => Compression::LZ4,
        Codec::Lz4Raw => Compression::LZ4_RAW,
        Codec::Brotli => Compression::BROTLI(Default::default()),
        Codec::Zstd => Compression::ZSTD(Default::default()),
    };
    WriterProperties::builder()
        .set_compression(compression)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .build()
}
