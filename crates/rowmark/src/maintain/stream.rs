//! `apply`, `dedupe` and `reset_stream`.

use rowmark_engine::{InputFormat, WriteReport};
use rowmark_ops::dedupe::{Dedupe, dedupe};
use rowmark_ops::stream::{Application, NewColumns, apply, reset};
use rowmark_table::{Error, Result};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use crate::Output;
use crate::session::Execution;

const KEY: Parameter = Parameter::required("key", Kind::Texts);

const FORMATS: [(&str, InputFormat); 4] = [
    ("csv", InputFormat::Csv),
    ("json", InputFormat::Json),
    ("parquet", InputFormat::Parquet),
    ("debezium", InputFormat::Debezium),
];
const NEW_COLUMNS: [(&str, NewColumns); 3] =
    [("refuse", NewColumns::Refuse), ("add", NewColumns::Add), ("skip", NewColumns::Skip)];

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "apply",
        parameters: &[
            TABLE,
            Parameter::required("files", Kind::Texts),
            KEY,
            Parameter::required("sequence", Kind::Text),
            Parameter::optional("op_column", Kind::Text),
            Parameter::optional("input_format", Kind::Text),
            Parameter::optional("batch_id", Kind::Text),
            Parameter::optional("new_columns", Kind::Text),
            Parameter::optional("null_if_absent", Kind::Boolean),
            Parameter::optional("rejects", Kind::Text),
            Parameter::optional("options", Kind::TextMap),
            Parameter::optional("new_files_bytes", Kind::Number),
        ],
        run: |execution, arguments| Box::pin(apply_changes(execution, arguments)),
    },
    Procedure {
        name: "dedupe",
        parameters: &[TABLE, KEY, Parameter::optional("keep_latest", Kind::Text)],
        run: |execution, arguments| Box::pin(mark_duplicates(execution, arguments)),
    },
    Procedure {
        name: "reset_stream",
        parameters: &[TABLE, Parameter::optional("everything", Kind::Boolean)],
        run: |execution, arguments| Box::pin(reset_stream(execution, arguments)),
    },
];

async fn apply_changes(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let text = |name| arguments.text(name).map(str::to_owned);
    let application = Application {
        paths: arguments.texts("files").unwrap_or_default(),
        format: choice(&arguments, "input_format", &FORMATS)?,
        options: arguments.pairs("options").into_iter().flatten().collect(),
        key: arguments.columns("key"),
        sequence: text("sequence").unwrap_or_default(),
        op_column: text("op_column"),
        batch_id: text("batch_id"),
        new_columns: choice(&arguments, "new_columns", &NEW_COLUMNS)?.unwrap_or_default(),
        nulls_absent_columns: arguments.is_true("null_if_absent"),
        rejects: text("rejects"),
        new_files_bytes: arguments
            .number("new_files_bytes")
            .map(|bytes| bytes.max(0).cast_unsigned()),
    };
    application.rejects.iter().try_for_each(|file| execution.admit(file))?;
    match &application.batch_id {
        // A script's variable that was never set would make every batch the first one.
        Some(id) if id.trim().is_empty() => return Err(Error::invalid("the batch id is empty")),
        Some(_) if application.new_files_bytes.is_some() => {
            return Err(Error::invalid(
                "a batch of new files has no id: each file is remembered by itself",
            ));
        }
        _ => {}
    }
    let name = arguments.table()?;
    let found = execution.scope.whole_table(&name).await?;
    let applied =
        apply(&execution.engine, &name, found.table.as_ref(), &application, &execution.context)
            .await?;
    let counts = [
        ("num_events", applied.events),
        ("num_rejected_rows", applied.rejected),
        ("num_files", applied.report.files_read),
    ];
    Ok(Output::changed_with(&applied.report, &counts)?.with_warnings(applied.warnings))
}

async fn mark_duplicates(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let rule = Dedupe {
        key: arguments.columns("key"),
        keep_latest: arguments.text("keep_latest").map(str::to_owned),
    };
    let committed =
        dedupe(&execution.engine, &arguments.table()?, &rule, &execution.context).await?;
    Output::changed(&WriteReport::from(&committed))
}

async fn reset_stream(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let (name, everything) = (arguments.table()?, arguments.is_true("everything"));
    let found = execution.scope.whole_table(&name).await?;
    reset(&execution.engine, &name, found.table.as_ref(), everything, &execution.context).await?;
    Ok(Output::nothing())
}

fn choice<T: Copy>(arguments: &Arguments, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(text) = arguments.text(name) else { return Ok(None) };
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
    let refusal =
        || Error::invalid(format!("`{name}` is '{text}', but must be one of {}", words.join(", ")));
    chosen.map(|(_, choice)| Some(*choice)).ok_or_else(refusal)
}
