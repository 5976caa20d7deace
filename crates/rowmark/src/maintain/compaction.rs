//! `rewrite_data_files`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array};
use rowmark_ops::compaction::{
    Arrangement, Choice, Compacted, Compaction, GroupOrder, Limits, Thresholds, compact,
};
use rowmark_sql::{parse_sort_order, parse_z_order};
use rowmark_table::{AsOf, Error, Result};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use super::options::Options;
use crate::Output;
use crate::session::Execution;

const DEFAULT_MAX_COMMITS: usize = 10;

/// The options that only tune Spark.
const INERT: &[&str] = &[
    "compression-factor",
    "max-concurrent-file-group-rewrites",
    "max-output-size",
    "partial-progress.max-failed-commits",
    "shuffle-partitions-per-file",
    "var-length-contribution",
];

pub(super) const PROCEDURES: &[Procedure] = &[Procedure {
    name: "rewrite_data_files",
    parameters: &[
        TABLE,
        Parameter::optional("strategy", Kind::Text),
        Parameter::optional("sort_order", Kind::Text),
        Parameter::optional("options", Kind::TextMap),
        Parameter::optional("where", Kind::Text),
        Parameter::optional("branch", Kind::Text),
    ],
    run: |execution, arguments| Box::pin(rewrite_data_files(execution, arguments)),
}];

async fn rewrite_data_files(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let mut table = arguments.table()?;
    table.parts.extend(arguments.text("branch").map(|branch| format!("branch_{branch}")));
    let mut options = arguments.options();
    let compaction = Compaction {
        condition: arguments.expression("where")?,
        choice: choice(&mut options)?,
        limits: limits(&mut options)?,
        arrangement: arrangement(&arguments)?,
        target_file_bytes: options.positive("target-file-size-bytes")?,
        max_commits: max_commits(&mut options)?,
    };
    // A rewrite always drops the deletes that it leaves dangling.
    options.flag("remove-dangling-deletes")?;
    if options.flag("use-starting-sequence-number")? == Some(false) {
        return Err(Error::unsupported(
            "'use-starting-sequence-number' = 'false' is not supported",
        ));
    }
    if let Some(wanted) = options.count::<i32>("output-spec-id")? {
        let head = execution.scope.table(&table).await?.table.snapshot(&AsOf::Head).await?;
        let present = head.info().partition_spec.id;
        if wanted != present {
            let message =
                format!("an 'output-spec-id' other than the table's, {present}, is not supported");
            return Err(Error::unsupported(message));
        }
    }
    options.ignore(INERT);
    let warnings = options.finish()?;

    let done = compact(&execution.engine, &table, &compaction, &execution.context).await;
    // A place within the text of `where` is none in the statement.
    Ok(result(&done.map_err(Error::unplaced)?)?.with_warnings(warnings))
}

fn arrangement(arguments: &Arguments) -> Result<Arrangement> {
    let strategy = arguments.text("strategy").map(str::to_lowercase);
    match (strategy.as_deref(), arguments.text("sort_order")) {
        (None, None) => Ok(Arrangement::OfTable),
        (Some("binpack"), None) => Ok(Arrangement::Unchanged),
        (Some("sort"), None) => Ok(Arrangement::SortedAsTable),
        (None | Some("sort"), Some(order)) => {
            let parsed = parse_z_order(order).and_then(|columns| match columns {
                Some(names) => {
                    Ok(Arrangement::ZOrdered(names.into_iter().map(|it| it.parts).collect()))
                }
                None => parse_sort_order(order).map(Arrangement::Sorted),
            });
            parsed.map_err(|error| arguments.blame("sort_order", error))
        }
        (Some("binpack"), Some(_)) => {
            Err(Error::invalid("the strategy binpack takes no `sort_order`"))
        }
        (Some(other), _) => Err(Error::invalid(format!("'{other}' is not a strategy"))
            .with_hint("use 'binpack', or 'sort' with a sort_order such as 'zorder(a, b)'")),
    }
}

fn choice(options: &mut Options) -> Result<Choice> {
    let usual = Thresholds::default();
    let share = |value: &str| value.parse().ok().filter(|share| *share > 0.0 && *share <= 1.0);
    let thresholds = Thresholds {
        min_file_bytes: options.count("min-file-size-bytes")?,
        max_file_bytes: options.positive("max-file-size-bytes")?,
        min_input_files: options.positive("min-input-files")?.unwrap_or(usual.min_input_files),
        deletes: options.count("delete-file-threshold")?.unwrap_or(usual.deletes),
        dead_ratio: options
            .take("delete-ratio-threshold", "a number above 0 and up to 1", share)?
            .unwrap_or(usual.dead_ratio),
        ..usual
    };
    let is_all = options.flag("rewrite-all")? == Some(true);
    Ok(if is_all { Choice::Everything } else { Choice::Thresholds(thresholds) })
}

pub(super) fn limits(options: &mut Options) -> Result<Limits> {
    let usual = Limits::default();
    let order = |value: &str| match value {
        "none" => Some(GroupOrder::AsListed),
        "bytes-asc" => Some(GroupOrder::BytesAscending),
        "bytes-desc" => Some(GroupOrder::BytesDescending),
        "files-asc" => Some(GroupOrder::FilesAscending),
        "files-desc" => Some(GroupOrder::FilesDescending),
        _ => None,
    };
    let orders = "none, bytes-asc, bytes-desc, files-asc or files-desc";
    Ok(Limits {
        group_bytes: options.positive("max-file-group-size-bytes")?.unwrap_or(usual.group_bytes),
        group_files: options.positive("max-file-group-input-files")?.unwrap_or(usual.group_files),
        files: options.positive("max-files-to-rewrite")?.unwrap_or(usual.files),
        order: options.take("rewrite-job-order", orders, order)?.unwrap_or_default(),
    })
}

pub(super) fn max_commits(options: &mut Options) -> Result<Option<usize>> {
    let most = options.positive("partial-progress.max-commits")?.unwrap_or(DEFAULT_MAX_COMMITS);
    Ok((options.flag("partial-progress.enabled")? == Some(true)).then_some(most))
}

fn result(done: &Compacted) -> Result<Output> {
    let removed = || done.commits.iter().flat_map(|commit| &commit.change.remove);
    let added: usize = done.commits.iter().map(|commit| commit.change.add.len()).sum();
    let deletes: u64 = done.commits.iter().map(|commit| commit.deletes.files_removed).sum();
    let bytes: u64 = removed().map(|live| live.file.size).sum();
    let int = |count: usize| Arc::new(Int32Array::from(vec![count as i32])) as ArrayRef;
    Output::columns([
        ("rewritten_data_files_count", int(removed().count())),
        ("added_data_files_count", int(added)),
        ("rewritten_bytes_count", Arc::new(Int64Array::from(vec![bytes.cast_signed()]))),
        // A failure ends the call with an error.
        ("failed_data_files_count", int(0)),
        ("removed_delete_files_count", int(deletes as usize)),
    ])
}
