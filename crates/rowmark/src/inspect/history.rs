//! `DESCRIBE HISTORY` and `DESCRIBE DETAIL`, with Delta Lake's columns for every format.

use itertools::Itertools;
use rowmark_sql::Name;
use rowmark_table::{AsOf, CommitRecord, Result, TableInfo, Transform, Type, Value};

use crate::records::{Cell, list, long, map, string, structure, time};
use crate::redaction::{redacted, redacted_parameters};
use crate::session::Execution;
use crate::{Output, spelling};

const JOB: [&str; 6] = ["jobId", "jobName", "jobRunId", "runId", "jobOwnerId", "triggerType"];
const NOTEBOOK: [&str; 1] = ["notebookId"];

/// The properties that have columns of their own, by how their keys start.
const PROTOCOL_PROPERTIES: [&str; 3] =
    ["delta.feature.", "delta.minReaderVersion", "delta.minWriterVersion"];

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
