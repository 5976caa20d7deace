//! `rowmark erase` and `rowmark verify`.

use clap::{ArgGroup, Args};

use super::FileOptions;
use crate::call::Call;
use crate::failure::Failure;
use crate::follow::Spooled;
use crate::runner::Runner;

pub const EXAMPLES: &str = "\
Examples:
  rowmark erase events --where \"user_id = 'u42'\" --reason 'GDPR 17' --requested-by dpo --dry-run
      Show what it would take, and which versions it would cost

  rowmark erase events --keys users.csv --reason 'GDPR 17' --requested-by dpo --due 14d
      Hide the rows; `rowmark erasures events --complete` does the rest";

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("subject").args(["condition", "keys"]).required(true))]
pub struct Erase {
    table: String,

    /// How long from now the request may stay open [default: 30d]
    #[arg(long, value_name = "TIME")]
    due: Option<String>,

    /// Go on to purge, clean and verify
    #[arg(long)]
    now: bool,

    /// Change nothing, and show what it would take
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, Args)]
pub struct Verify {
    table: String,

    /// Its id. One that is verified needs the same --where or --keys again
    request: String,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, Args)]
struct Selection {
    /// The condition that the subject's rows meet
    #[arg(long = "where", value_name = "SQL", conflicts_with = "keys", allow_hyphen_values = true)]
    condition: Option<String>,

    /// A CSV, JSON or Parquet file whose columns identify the subjects; - is standard input
    #[arg(long, value_name = "FILE")]
    keys: Option<String>,

    #[command(flatten)]
    file_options: FileOptions,
}

impl Erase {
    pub fn run(&self, runner: &Runner) -> Result<(), Failure> {
        let call = Call::new("erase", &self.table).text("due", self.due.as_ref());
        self.selection.run(call.flag("now", self.now).flag("dry_run", self.dry_run), runner)
    }
}

impl Verify {
    pub fn run(&self, runner: &Runner) -> Result<(), Failure> {
        self.selection
            .run(Call::new("verify", &self.table).text("request", Some(&self.request)), runner)
    }
}

impl Selection {
    fn run(&self, call: Call, runner: &Runner) -> Result<(), Failure> {
        let input = Spooled::if_among(self.keys.as_slice())?;
        let keys = input.as_ref().map(Spooled::path).or(self.keys.clone());
        let options =
            [self.file_options.pairs(), input.iter().flat_map(Spooled::options).collect()].concat();
        runner.call(
            &call
                .text("where", self.condition.as_ref())
                .text("keys", keys)
                .map("options", &options),
        )
    }
}
