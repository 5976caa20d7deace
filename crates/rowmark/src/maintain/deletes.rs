//! The procedures that rewrite a table's deletes and manifests.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array};
use rowmark_ops::deletes::{Choice, DeleteRewrite, Thresholds, rewrite_deletes};
use rowmark_ops::manifests::{self, Rewritten};
use rowmark_table::{Committed, Error, ManifestOrder, Result};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use super::compaction::max_commits;
use super::options::Options;
use crate::Output;
use crate::session::Execution;

const OPTIONS: Parameter = Parameter::optional("options", Kind::TextMap);
const WHERE: Parameter = Parameter::optional("where", Kind::Text);
const TARGET_ARGUMENT: &str = "target_file_size_bytes";
const TARGET_OPTION: &str = "target-file-size-bytes";

/// The options that only tune Spark, which divides the work into jobs.
const INERT: &[&str] = &[
    "max-concurrent-file-group-rewrites",
    "max-file-group-input-files",
    "max-file-group-size-bytes",
    "rewrite-job-order",
];

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "rewrite_position_delete_files",
        parameters: &[TABLE, OPTIONS, WHERE, Parameter::optional(TARGET_ARGUMENT, Kind::Number)],
        run: |execution, arguments| Box::pin(rewrite(execution, arguments, positions)),
    },
    Procedure {
        name: "rewrite_equality_delete_files",
        parameters: &[TABLE, OPTIONS, WHERE],
        run: |execution, arguments| Box::pin(rewrite(execution, arguments, keys)),
    },
    Procedure {
        name: "rewrite_manifests",
        parameters: &[
            TABLE,
            Parameter::optional("use_caching", Kind::Boolean),
            Parameter::optional("spec_id", Kind::Number),
            Parameter::optional("sort_by", Kind::TextList),
        ],
        run: |execution, arguments| Box::pin(rewrite_manifests(execution, arguments)),
    },
];

async fn rewrite(
    execution: &Execution,
    arguments: Arguments,
    choice: fn(&mut Options) -> Result<Choice>,
) -> Result<Output> {
    let (table, mut options) = (arguments.table()?, arguments.options());
    let rewrite = DeleteRewrite {
        condition: arguments.expression("where")?,
        choice: choice(&mut options)?,
        target_file_bytes: target_file_bytes(&arguments, &mut options)?,
        max_files: options.positive("max-files-to-rewrite")?,
        max_commits: max_commits(&mut options)?,
        combines: true,
    };
    options.ignore(INERT);
    let warnings = options.finish()?;
    let commits = rewrite_deletes(&execution.engine, &table, &rewrite, &execution.context).await;
    // A place within the text of `where` is none in the statement.
    Ok(result(&commits.map_err(Error::unplaced)?)?.with_warnings(warnings))
}

fn positions(options: &mut Options) -> Result<Choice> {
    let usual = Thresholds::default();
    let thresholds = Thresholds {
        min_file_bytes: options.count("min-file-size-bytes")?,
        max_file_bytes: options.positive("max-file-size-bytes")?,
        min_input_files: options.positive("min-input-files")?.unwrap_or(usual.min_input_files),
    };
    let is_all = options.flag("rewrite-all")? == Some(true);
    Ok(if is_all { Choice::AllPositions } else { Choice::Positions(thresholds) })
}

fn keys(options: &mut Options) -> Result<Choice> {
    let least = options.positive("min-input-files")?;
    let is_all = options.flag("rewrite-all")? == Some(true);
    Ok(Choice::Keys { min_input_files: least.filter(|_| !is_all).unwrap_or(1) })
}

fn target_file_bytes(arguments: &Arguments, options: &mut Options) -> Result<Option<u64>> {
    let option = options.positive(TARGET_OPTION)?;
    let Some(direct) = arguments.number(TARGET_ARGUMENT) else { return Ok(option) };
    match u64::try_from(direct) {
        Ok(0) | Err(_) => Err(Error::invalid(format!(
            "the argument `{TARGET_ARGUMENT}` is {direct}, not a whole number above 0"
        ))),
        Ok(direct) if option.is_some_and(|option| option != direct) => Err(Error::invalid(
            format!("the argument `{TARGET_ARGUMENT}` and the option '{TARGET_OPTION}' disagree"),
        )),
        Ok(direct) => Ok(Some(direct)),
    }
}

fn result(commits: &[Committed]) -> Result<Output> {
    let retired = || commits.iter().flat_map(|commit| &commit.change.repack.retire);
    let added = || commits.iter().map(|commit| commit.deletes);
    let long = |bytes: u64| Arc::new(Int64Array::from(vec![bytes.cast_signed()])) as ArrayRef;
    Output::columns([
        ("rewritten_delete_files_count", int(retired().count())),
        ("added_delete_files_count", int(added().map(|it| it.files_added as usize).sum())),
        ("rewritten_bytes_count", long(retired().map(|it| it.bytes).fold(0, u64::saturating_add))),
        ("added_bytes_count", long(added().map(|it| it.bytes_added).sum())),
    ])
}

async fn rewrite_manifests(execution: &Execution, mut arguments: Arguments) -> Result<Output> {
    let spec_id = arguments.number("spec_id").map(|id| {
        i32::try_from(id).map_err(|_| Error::invalid(format!("there is no partition spec {id}")))
    });
    let order =
        ManifestOrder { spec_id: spec_id.transpose()?, sort_by: arguments.texts("sort_by") };
    arguments.ignore(&["use_caching"]);
    let (table, context) = (arguments.table()?, &execution.context);
    let Rewritten { replaced, added } =
        manifests::rewrite_manifests(&execution.engine, &table, &order, context).await?;
    let output = Output::columns([
        ("rewritten_manifests_count", int(replaced)),
        ("added_manifests_count", int(added)),
    ]);
    Ok(output?.with_warnings(arguments.into_warnings()))
}

fn int(count: usize) -> ArrayRef {
    Arc::new(Int32Array::from(vec![count as i32]))
}
