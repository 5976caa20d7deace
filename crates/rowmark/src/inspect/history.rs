//! `DESCRIBE HISTORY` and `DESCRIBE DETAIL`, with Delta Lake's columns for every format.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::concat;
use itertools::Itertools;
use rowmark_sql::Name;
use rowmark_table::{
    ArrowFlavor, AsOf, CommitRecord, Field, Result, TableInfo, Transform, Type, Value, repeat_value,
};

use crate::redaction::{redacted, redacted_parameters};
use crate::session::Execution;
use crate::{Output, spelling};

const JOB: [&str; 6] = ["jobId", "jobName", "jobRunId", "runId", "jobOwnerId", "triggerType"];
const NOTEBOOK: [&str; 1] = ["notebookId"];

/// The properties that have columns of their own, by how their keys start.
const PROTOCOL_PROPERTIES: [&str; 3] =
    ["delta.feature.", "delta.minReaderVersion", "delta.minWriterVersion"];

/// A value with its type, which a NULL has too.
#[derive(Clone)]
struct Cell(Type, Option<Value>);

impl Execution {
    pub(super) async fn describe_history(
        &self,
        name: &Name,
        limit: Option<usize>,
    ) -> Result<Output> {
        let commits = self.head(name).await?.history(limit).await?;
        self.records(&history_row(&CommitRecord::default()), commits.iter().map(history_row))
    }

    pub(super) async fn describe_detail(&self, name: &Name) -> Result<Output> {
        let found = self.scope.table(name).await?;
        let head = found.table.snapshot(&AsOf::Head).await.map_err(|error| error.at(name.place))?;
        let (info, details) = (head.info(), head.details().await?);
        let mut properties = redacted(info.properties.clone());
        let description = properties.remove("comment");
        properties.retain(|key, _| {
            !spelling::DERIVED_PROPERTIES.contains(&key.as_str())
                && !PROTOCOL_PROPERTIES.iter().any(|start| key.starts_with(start))
        });
        let clustering = info.clustering.iter().filter_map(|id| plain_name(info, *id));
        let row = [
            ("format", string(Some(info.format))),
            ("id", string(details.id.as_deref())),
            ("name", string(found.full_name.as_deref())),
            ("description", string(description.as_deref())),
            ("location", string(Some(&info.location))),
            ("createdAt", time(details.created_ms)),
            ("lastModified", time(details.modified_ms)),
            ("partitionColumns", list(partition_columns(info))),
            ("clusteringColumns", list(clustering)),
            ("numFiles", long(Some(details.files.cast_signed()))),
            ("sizeInBytes", long(Some(details.bytes.cast_signed()))),
            ("properties", map(Some(&properties))),
            ("minReaderVersion", Cell(Type::Int, Some(Value::Int(details.reader_version.into())))),
            ("minWriterVersion", Cell(Type::Int, Some(Value::Int(details.writer_version.into())))),
            ("tableFeatures", list(details.features)),
        ];
        self.records(&row.clone(), [row])
    }

    /// The columns are those of `model`, so that there may be no rows.
    fn records<const N: usize>(
        &self,
        model: &[(&str, Cell); N],
        rows: impl IntoIterator<Item = [(&'static str, Cell); N]>,
    ) -> Result<Output> {
        let time_zone = self.scope.settings.engine.semantics.time_zone.clone();
        let flavor = ArrowFlavor::Query { time_zone };
        let types = model.each_ref().map(|(_, Cell(data_type, _))| flavor.data_type(data_type));
        let mut columns = types.each_ref().map(|data_type| vec![new_empty_array(data_type)]);
        for row in rows {
            for (at, (_, Cell(_, value))) in row.iter().enumerate() {
                columns[at].push(repeat_value(value.as_ref(), &types[at], 1)?);
            }
        }
        let whole = |parts: &Vec<ArrayRef>| {
            concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())
        };
        let columns: Vec<_> = columns.iter().map(whole).try_collect()?;
        Output::columns(model.iter().map(|(name, _)| *name).zip(columns))
    }
}

fn history_row(commit: &CommitRecord) -> [(&'static str, Cell); 15] {
    [
        ("version", long(Some(commit.version))),
        ("timestamp", time(Some(commit.time_ms))),
        ("userId", string(commit.user_id.as_deref())),
        ("userName", string(commit.user_name.as_deref())),
        ("operation", string(commit.operation.as_deref())),
        ("operationParameters", map(commit.parameters.clone().map(redacted_parameters).as_ref())),
        ("job", structure(&JOB, commit.job.as_ref())),
        ("notebook", structure(&NOTEBOOK, commit.notebook.as_ref())),
        ("clusterId", string(commit.cluster_id.as_deref())),
        ("readVersion", long(commit.read_version)),
        ("isolationLevel", string(commit.isolation_level.as_deref())),
        ("isBlindAppend", Cell(Type::Boolean, commit.is_blind_append.map(Value::Boolean))),
        ("operationMetrics", map(commit.metrics.as_ref())),
        ("userMetadata", string(commit.user_metadata.as_deref())),
        ("engineInfo", string(commit.engine.as_deref())),
    ]
}

/// A column by its name, and a transform of one as `PARTITIONED BY` spells it.
fn partition_columns(info: &TableInfo) -> impl Iterator<Item = String> {
    let live = info.partition_spec.fields.iter().filter(|field| field.transform != Transform::Void);
    live.zip(spelling::partition_terms(info)).map(|(field, term)| {
        let name = plain_name(info, field.source_id);
        name.filter(|_| field.transform == Transform::Identity).unwrap_or(term)
    })
}

fn plain_name(info: &TableInfo, id: i32) -> Option<String> {
    Some(info.schema.path_to(id)?.iter().map(|field| &field.name).join("."))
}

fn text(text: &str) -> Value {
    Value::String(text.into())
}

fn string_field(name: &str) -> Field {
    Field::new(0, name, Type::String)
}

fn string(value: Option<&str>) -> Cell {
    Cell(Type::String, value.map(text))
}

fn long(value: Option<i64>) -> Cell {
    Cell(Type::Long, value.map(Value::Int))
}

fn time(ms: Option<i64>) -> Cell {
    Cell(Type::TIMESTAMP, ms.and_then(|ms| ms.checked_mul(1000)).map(Value::Int))
}

fn list(items: impl IntoIterator<Item = String>) -> Cell {
    let items = items.into_iter().map(|item| Some(Value::String(item))).collect();
    Cell(Type::List(string_field("element").into()), Some(Value::Sequence(items)))
}

fn map(entries: Option<&BTreeMap<String, String>>) -> Cell {
    let value = entries.map(|entries| {
        Value::Map(entries.iter().map(|(key, value)| (text(key), Some(text(value)))).collect())
    });
    Cell(Type::Map { key: string_field("key").into(), value: string_field("value").into() }, value)
}

fn structure(names: &[&str], fields: Option<&BTreeMap<String, String>>) -> Cell {
    let value = fields.map(|fields| {
        Value::Sequence(names.iter().map(|name| fields.get(*name).map(|it| text(it))).collect())
    });
    Cell(Type::Struct(names.iter().copied().map(string_field).collect()), value)
}
