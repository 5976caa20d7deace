//! `expire_snapshots`, `remove_orphan_files`, `checkpoint` and `VACUUM`.

use std::collections::BTreeMap;

use rowmark_catalog::Found;
use rowmark_ops::cleanup::{Cleaner, Expiration, OnMismatch, OrphanSearch, Vacuum};
use rowmark_table::{Error, FileRole, NamedFile, Result, Spellings};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use crate::Output;
use crate::session::Execution;

const HOUR_MS: f64 = 3_600_000.0;
const DRY_RUN: Parameter = Parameter::optional("dry_run", Kind::Boolean);

/// The arguments that only tune Spark.
const INERT: &[&str] = &["max_concurrent_deletes", "prefix_listing", "stream_results"];

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "expire_snapshots",
        parameters: &[
            TABLE,
            Parameter::optional("older_than", Kind::Timestamp),
            Parameter::optional("retain_last", Kind::Number),
            Parameter::optional("max_concurrent_deletes", Kind::Number),
            Parameter::optional("stream_results", Kind::Boolean),
            Parameter::optional("snapshot_ids", Kind::NumberList),
            Parameter::optional("clean_expired_metadata", Kind::Boolean),
            DRY_RUN,
        ],
        run: |execution, arguments| Box::pin(expire_snapshots(execution, arguments)),
    },
    Procedure {
        name: "remove_orphan_files",
        parameters: &[
            TABLE,
            Parameter::optional("older_than", Kind::Timestamp),
            Parameter::optional("location", Kind::Text),
            DRY_RUN,
            Parameter::optional("max_concurrent_deletes", Kind::Number),
            Parameter::optional("file_list_view", Kind::Text),
            Parameter::optional("equal_schemes", Kind::TextMap),
            Parameter::optional("equal_authorities", Kind::TextMap),
            Parameter::optional("prefix_mismatch_mode", Kind::Text),
            Parameter::optional("prefix_listing", Kind::Boolean),
            Parameter::optional("stream_results", Kind::Boolean),
        ],
        run: |execution, arguments| Box::pin(remove_orphan_files(execution, arguments)),
    },
    Procedure {
        name: "checkpoint",
        parameters: &[TABLE, DRY_RUN],
        run: |execution, arguments| Box::pin(checkpoint(execution, arguments)),
    },
];

impl Execution {
    pub(super) async fn vacuum(&self, statement: &rowmark_sql::Vacuum) -> Result<Output> {
        let retain_ms = statement.retain_hours.map(|hours| (hours * HOUR_MS).ceil() as i64);
        let vacuum = Vacuum { retain_ms, is_lite: statement.is_lite };
        let found = self.scope.table(&statement.table).await?;
        let cleaner = match vacuum.is_lite {
            true => self.cleaner(&found, statement.is_dry_run),
            false => self.orphan_cleaner(&found, statement.is_dry_run).await?,
        };
        let deleted = cleaner.vacuum(vacuum).await;
        locations("path", deleted.map_err(|error| error.at(statement.table.place))?)
    }

    /// Reads the metadata of every other table.
    pub(super) async fn orphan_cleaner<'a>(
        &'a self,
        found: &'a Found,
        is_dry_run: bool,
    ) -> Result<Cleaner<'a>> {
        let folders_of_others = self.scope.warehouse.folders_of_others(found).await?;
        Ok(Cleaner { folders_of_others, ..self.cleaner(found, is_dry_run) })
    }

    pub(super) fn cleaner<'a>(&'a self, found: &'a Found, is_dry_run: bool) -> Cleaner<'a> {
        Cleaner {
            table: found.table.as_ref(),
            env: &self.scope.env,
            context: &self.context,
            warehouse: &self.scope.warehouse.folder,
            folders_of_others: Vec::new(),
            checks_retention: !self.scope.settings.allow_short_retention,
            is_dry_run,
        }
    }
}

async fn expire_snapshots(execution: &Execution, mut arguments: Arguments) -> Result<Output> {
    let retain_last = arguments.number("retain_last");
    if let Some(count) = retain_last.filter(|count| *count < 1) {
        return Err(Error::invalid(format!("`retain_last` is {count}, but must be at least 1")));
    }
    let expiration = Expiration {
        older_than_ms: arguments.time("older_than"),
        retain_last: retain_last.map(i64::unsigned_abs),
        versions: arguments.numbers("snapshot_ids").unwrap_or_default(),
        drops_unused_definitions: arguments.boolean("clean_expired_metadata") == Some(true),
    };
    arguments.ignore(INERT);
    let found = execution.scope.table(&arguments.table()?).await?;
    let deleted = execution.cleaner(&found, is_dry_run(&arguments)).expire(&expiration).await?;

    let count = |role| deleted.iter().filter(|file| file.role == role).count() as u64;
    let counts = Output::counts([
        ("deleted_data_files_count", count(FileRole::Data)),
        ("deleted_position_delete_files_count", count(FileRole::PositionDeletes)),
        ("deleted_equality_delete_files_count", count(FileRole::EqualityDeletes)),
        ("deleted_manifest_files_count", count(FileRole::Manifest)),
        ("deleted_manifest_lists_count", count(FileRole::ManifestList) + count(FileRole::Log)),
        ("deleted_statistics_files_count", count(FileRole::Statistics)),
    ]);
    Ok(counts?.with_warnings(arguments.into_warnings()))
}

async fn remove_orphan_files(execution: &Execution, mut arguments: Arguments) -> Result<Output> {
    if arguments.has("file_list_view") {
        return Err(Error::unsupported("the argument `file_list_view` is not supported")
            .with_hint("without it, the table's folder is listed"));
    }
    let mut spellings = Spellings::default();
    spellings.schemes.extend(equivalents(&arguments, "equal_schemes"));
    spellings.authorities.extend(equivalents(&arguments, "equal_authorities"));
    let search = OrphanSearch {
        is_cautious: false,
        older_than_ms: arguments.time("older_than"),
        location: arguments.text("location").map(str::to_owned),
        spellings,
        on_mismatch: on_mismatch(&arguments)?,
    };
    arguments.ignore(INERT);
    let found = execution.scope.table(&arguments.table()?).await?;
    let cleaner = execution.orphan_cleaner(&found, is_dry_run(&arguments)).await?;
    let deleted = cleaner.remove_orphans(&search).await?;
    Ok(locations("orphan_file_location", deleted)?.with_warnings(arguments.into_warnings()))
}

async fn checkpoint(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let found = execution.scope.table(&arguments.table()?).await?;
    let done = execution.cleaner(&found, is_dry_run(&arguments)).checkpoint().await?;
    Output::counts([
        ("version", done.version.unsigned_abs()),
        ("deleted_log_files_count", done.deleted.len() as u64),
    ])
}

fn is_dry_run(arguments: &Arguments) -> bool {
    arguments.boolean("dry_run") == Some(true)
}

/// A key lists, with commas, the spellings that stand for its value.
fn equivalents(arguments: &Arguments, name: &str) -> BTreeMap<String, String> {
    let mut equivalents = BTreeMap::new();
    for (keys, value) in arguments.pairs(name).unwrap_or_default() {
        equivalents.extend(keys.split(',').map(|key| (key.trim().into(), value.trim().into())));
    }
    equivalents
}

fn on_mismatch(arguments: &Arguments) -> Result<OnMismatch> {
    let Some(mode) = arguments.text("prefix_mismatch_mode") else { return Ok(OnMismatch::Fail) };
    match mode.to_ascii_uppercase().as_str() {
        "ERROR" => Ok(OnMismatch::Fail),
        "IGNORE" => Ok(OnMismatch::Keep),
        "DELETE" => Ok(OnMismatch::Delete),
        _ => Err(Error::invalid(format!("'{mode}' is not a prefix_mismatch_mode"))
            .with_hint("use 'ERROR', 'IGNORE' or 'DELETE'")),
    }
}

fn locations(column: &str, files: Vec<NamedFile>) -> Result<Output> {
    Output::strings([column], files.into_iter().map(|file| [file.location]))
}
