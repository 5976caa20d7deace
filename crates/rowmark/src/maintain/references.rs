//! The procedures that move a table's head or its branches, and `register_table`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::temporal_conversions::timestamp_ms_to_datetime;
use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_engine::Drafter;
use rowmark_iceberg::PathOptions;
use rowmark_table::{
    AsOf, Error, Filter, Operation, Reference, ReferenceKind, Result, Schema, Snapshot,
};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use crate::Output;
use crate::scope::Address;
use crate::session::Execution;

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "rollback_to_snapshot",
        parameters: &[TABLE, Parameter::required("snapshot_id", Kind::Number)],
        run: |execution, arguments| {
            let to = Destination::Ancestor(arguments.number("snapshot_id").unwrap_or_default());
            Box::pin(roll_back(execution, arguments, to))
        },
    },
    Procedure {
        name: "rollback_to_timestamp",
        parameters: &[TABLE, Parameter::required("timestamp", Kind::Timestamp)],
        run: |execution, arguments| {
            let to = Destination::AncestorBefore(arguments.time("timestamp").unwrap_or_default());
            Box::pin(roll_back(execution, arguments, to))
        },
    },
    Procedure {
        name: "set_current_snapshot",
        parameters: &[
            TABLE,
            Parameter::optional("snapshot_id", Kind::Number),
            Parameter::optional("ref", Kind::Text),
        ],
        run: |execution, arguments| Box::pin(set_current_snapshot(execution, arguments)),
    },
    Procedure {
        name: "fast_forward",
        parameters: &[
            TABLE,
            Parameter::required("branch", Kind::Text),
            Parameter::required("to", Kind::Text),
        ],
        run: |execution, arguments| Box::pin(fast_forward(execution, arguments)),
    },
    Procedure {
        name: "register_table",
        parameters: &[TABLE, Parameter::required("metadata_file", Kind::Text)],
        run: |execution, arguments| Box::pin(register_table(execution, arguments)),
    },
];

enum Destination {
    Ancestor(i64),
    /// In milliseconds since the epoch.
    AncestorBefore(i64),
    Version(i64),
    Reference(String),
}

struct Rollback<'a> {
    execution: &'a Execution,
    address: Address<'a>,
    to: Destination,
    /// From which version to which, in the latest draft, which is the one that gets committed.
    versions: Mutex<[Option<i64>; 2]>,
}

struct FastForward<'a> {
    execution: &'a Execution,
    address: Address<'a>,
    branch: &'a str,
    to: &'a str,
    versions: Mutex<[Option<i64>; 2]>,
}

async fn set_current_snapshot(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let to = match (arguments.number("snapshot_id"), arguments.text("ref")) {
        (Some(version), None) => Destination::Version(version),
        (None, Some(name)) => Destination::Reference(name.into()),
        _ => {
            let message = "set_current_snapshot needs either `snapshot_id` or `ref`, and not both";
            return Err(Error::invalid(message));
        }
    };
    roll_back(execution, arguments, to).await
}

async fn roll_back(execution: &Execution, arguments: Arguments, to: Destination) -> Result<Output> {
    let table = arguments.table()?;
    let address = execution.scope.existing_address(&table).await?;
    let rollback = Rollback { execution, address, to, versions: Mutex::default() };
    let report = execution.engine.define(&rollback, None, &execution.context).await?;
    let [previous, current] = rollback.versions.into_inner().map(long);
    let columns = [("previous_snapshot_id", previous), ("current_snapshot_id", current)];
    Ok(Output::columns(columns)?.with_warnings(report.notices))
}

#[async_trait]
impl Drafter for Rollback<'_> {
    fn operation(&self) -> Operation {
        Operation::Restore
    }

    async fn draft(&self, _: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        let head = self.address.head(self.execution.scope.case()).await?;
        let (table, present) = (&head.info().name, head.info().version);
        let version = match &self.to {
            Destination::Ancestor(version) | Destination::Version(version) => *version,
            Destination::Reference(name) => version_of(head.as_ref(), name)?,
            Destination::AncestorBefore(time_ms) => {
                head.ancestor_before(*time_ms).await?.ok_or_else(|| {
                    let time = timestamp_ms_to_datetime(*time_ms);
                    let time = time.map_or(format!("{time_ms} ms"), |time| format!("{time} UTC"));
                    Error::not_found(format!("{table} comes from no snapshot older than {time}"))
                })?
            }
        };
        *self.versions.lock() = [present, Some(version)];
        if present == Some(version) {
            return Ok(None);
        }
        let draft = head.restore(&AsOf::Version(version)).await?;
        let needs_ancestor = matches!(self.to, Destination::Ancestor(_));
        if needs_ancestor && !present.is_some_and(|present| head.leads_to(version, present)) {
            return Err(Error::invalid(format!(
                "cannot roll {table} back to {version}: it is not an ancestor of the present state"
            ))
            .with_hint("set_current_snapshot goes to any snapshot"));
        }
        self.execution.check_restorable(head.as_ref(), draft.as_ref()).await?;
        Ok(Some(draft))
    }
}

async fn fast_forward(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let table = arguments.table()?;
    let address = execution.scope.existing_address(&table).await?;
    let [branch, to] = ["branch", "to"].map(|name| arguments.text(name).unwrap_or_default());
    let forward = FastForward { execution, address, branch, to, versions: Mutex::default() };
    execution.engine.define(&forward, None, &execution.context).await?;
    let [previous, updated] = forward.versions.into_inner().map(long);
    let branch: ArrayRef = Arc::new(StringArray::from(vec![branch]));
    Output::columns([
        ("branch_updated", branch),
        ("previous_ref", previous),
        ("updated_ref", updated),
    ])
}

#[async_trait]
impl Drafter for FastForward<'_> {
    async fn draft(&self, _: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        let Self { execution, branch, to, .. } = self;
        let head = self.address.head(execution.scope.case()).await?;
        let (table, kind) = (&head.info().name, ReferenceKind::Branch);
        let version = version_of(head.as_ref(), to)?;
        let new = Reference { kind, version: None, retention: Default::default() };
        let present = head.reference(branch)?.unwrap_or(new);
        present.kind.check_is(kind, branch, table)?;
        if present.version.is_some_and(|present| !head.leads_to(present, version)) {
            return Err(Error::invalid(format!(
                "cannot fast-forward `{branch}` of {table}: it is not an ancestor of `{to}`"
            ))
            .with_hint("REPLACE BRANCH moves it anyway, and gives up its own commits"));
        }
        *self.versions.lock() = [present.version, Some(version)];
        let moved = Reference { version: Some(version), ..present };
        execution.draft_reference(head.as_ref(), branch, Some(moved)).await
    }
}

fn version_of(head: &dyn Snapshot, name: &str) -> Result<i64> {
    let missing =
        || Error::not_found(format!("{} has no branch or tag `{name}`", head.info().name));
    head.reference(name)?.and_then(|reference| reference.version).ok_or_else(missing)
}

async fn register_table(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let (scope, name) = (&execution.scope, arguments.table()?);
    let (catalog, listed) = scope.address(&name).await?.listed(&name)?;
    let path = arguments.text("metadata_file").unwrap_or_default();
    let table = if rowmark_iceberg::is_metadata_file(path) {
        rowmark_iceberg::open_path(path, PathOptions::default(), &scope.env).await?
    } else {
        // Among the files in an Iceberg table's folder, only a catalog knows which were committed.
        let neither = || {
            Error::not_found(format!("'{path}' is no metadata file and no Delta table's folder"))
                .with_hint("an Iceberg table is registered by its newest *.metadata.json")
        };
        scope.warehouse.paths.find(path).await?.ok_or_else(neither)?.table
    };
    // Read first, so that a table which cannot be read gets no name.
    let head = table.snapshot(&AsOf::Head).await?;
    let files = head.plan(&Filter::True).await?.files;
    if !catalog.register_table(&listed, path, scope.case()).await? {
        return Err(Error::invalid(format!("the table {name} already exists")));
    }
    let version = head.info().version;
    let rows = files.iter().map(|live| live.file.row_count).fold(0, u64::saturating_add);
    let count = |count: u64| long(version.and(count.try_into().ok()));
    Output::columns([
        ("current_snapshot_id", long(version)),
        ("total_records_count", count(rows)),
        ("total_data_files_count", count(files.len() as u64)),
    ])
}

fn long(value: Option<i64>) -> ArrayRef {
    Arc::new(Int64Array::from(vec![value]))
}
