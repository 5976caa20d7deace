//! `rowmark apply`.

use std::path::Path;
use std::thread;
use std::time::Duration;

use clap::Args;

use super::{FileOptions, size};
use crate::call::Call;
use crate::failure::Failure;
use crate::follow::{Lines, Spooled, is_standard_input};
use crate::messages;
use crate::runner::Runner;

pub const EXAMPLES: &str = "\
Examples:
  rowmark apply customers changes.csv --key id --sequence version --op-column op --batch-id 2026-01-31
      Apply one batch, exactly once

  rowmark apply customers inbox/ --key id --sequence source.lsn --input-format debezium --follow
      Keep applying the files that arrive in a folder";

#[derive(Debug, Args)]
pub struct Apply {
    table: String,

    /// Files, folders or globs of events; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,

    /// The columns that identify a row
    #[arg(long, required = true, value_name = "COLUMNS", value_delimiter = ',')]
    key: Vec<String>,

    /// The column that orders the events of a key; the table keeps it
    #[arg(long, value_name = "COLUMN")]
    sequence: String,

    /// The column with I, U or D; c, r, u or d; or their words [default: all events are upserts]
    #[arg(long, value_name = "COLUMN")]
    op_column: Option<String>,

    /// [default: what each file looks like]
    #[arg(long, value_name = "FORMAT", value_parser = ["csv", "json", "parquet", "debezium"], ignore_case = true)]
    input_format: Option<String>,

    /// A batch with an id that the table knows changes nothing
    #[arg(long, value_name = "ID", conflicts_with = "follow")]
    batch_id: Option<String>,

    /// Add the events' columns that the table lacks
    #[arg(long, conflicts_with = "skip_columns")]
    add_columns: bool,

    /// Leave those out
    #[arg(long)]
    skip_columns: bool,

    /// Set a column that no event has to NULL [default: it keeps its values]
    #[arg(long)]
    null_if_absent: bool,

    /// Append bad rows to this file, as CSV or JSON lines, and apply the others
    #[arg(long, value_name = "FILE")]
    rejects: Option<String>,

    /// Keep applying the new files of a folder, or standard input until it ends
    #[arg(long)]
    follow: bool,

    /// With --follow, a batch has about so much input, as in 500KB
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = size, requires = "follow")]
    batch_size: usize,

    /// With --follow, an event waits at most so long for its batch
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = humantime::parse_duration, requires = "follow")]
    batch_interval: Duration,

    #[command(flatten)]
    file_options: FileOptions,
}

impl Apply {
    pub fn run(&self, runner: &Runner) -> Result<(), Failure> {
        match &self.files[..] {
            files if !self.follow => runner.call(&self.call(Spooled::if_among(files)?.as_ref())),
            [only] if is_standard_input(only) => {
                let mut lines =
                    Lines::of_standard_input(self.batch_size, self.batch_interval, &self.sequence);
                while let Some(batch) = lines.next_batch()? {
                    runner.call(&self.call(Some(&batch)))?;
                }
                Ok(())
            }
            files if files.iter().any(|file| is_standard_input(file)) => {
                Err(Failure::Other("--follow takes either folders or standard input".into()))
            }
            _ => self.follow_folders(runner),
        }
    }

    fn follow_folders(&self, runner: &Runner) -> Result<(), Failure> {
        let call = self.call(None).text("new_files_bytes", Some(self.batch_size.to_string()));
        for folder in self
            .files
            .iter()
            .filter(|it| !it.contains(['*', '?', '[', ':']) && !Path::new(it).exists())
        {
            messages::warning(&format!("{folder} does not exist yet"));
        }
        loop {
            if !runner.call_for_files(&call)? {
                thread::sleep(self.batch_interval);
            }
        }
    }

    fn call(&self, input: Option<&Spooled>) -> Call {
        let path = |file: &String| {
            input.filter(|_| is_standard_input(file)).map_or(file.clone(), Spooled::path)
        };
        let of_input =
            input.filter(|_| self.files.len() == 1).into_iter().flat_map(Spooled::options);
        let new_columns = self.add_columns.then_some("add").or(self.skip_columns.then_some("skip"));
        Call::new("apply", &self.table)
            .list("files", &Vec::from_iter(self.files.iter().map(path)))
            .list("key", &self.key)
            .text("sequence", Some(&self.sequence))
            .text("op_column", self.op_column.as_ref())
            .text("input_format", self.input_format.as_ref())
            .text("batch_id", self.batch_id.as_ref())
            .text("new_columns", new_columns)
            .flag("null_if_absent", self.null_if_absent)
            .text("rejects", self.rejects.as_ref())
            .map("options", &[self.file_options.pairs(), of_input.collect()].concat())
    }
}
