//! The commands that work on one table. Each calls the procedure of its name.

mod apply;
mod erase;
mod maintain;

use clap::{Args, Subcommand};

use self::apply::Apply;
use self::erase::{Erase, Verify};
use self::maintain::Maintain;
use crate::call::Call;
use crate::failure::Failure;
use crate::runner::Runner;

#[derive(Debug, Subcommand)]
pub enum TableCommand {
    /// Apply change events: the highest sequence of each key wins, and no late one revives a row
    #[command(after_help = apply::EXAMPLES)]
    Apply(Apply),

    /// Delete all rows of each key but one, by marking them
    #[command(
        after_help = "Example:\n  rowmark dedupe events --key event_id --keep-latest received_at"
    )]
    Dedupe {
        table: String,

        /// The columns that make a row a duplicate of another
        #[arg(long, required = true, value_name = "COLUMNS", value_delimiter = ',')]
        key: Vec<String>,

        /// Keep the row with the greatest value here [default: the one in the newest file]
        #[arg(long, value_name = "COLUMN")]
        keep_latest: Option<String>,
    },

    /// Show a table's dead rows, small files and other debt, with advice
    #[command(after_help = "Example:\n  rowmark health orders --check")]
    Health {
        table: String,

        /// Also time a scan with the deletes and without, and remember that
        #[arg(long)]
        probe: bool,

        /// Exit with 1 if a threshold of maintenance is crossed
        #[arg(long)]
        check: bool,
    },

    /// Purge, compact and clean up where it pays, and nowhere else
    #[command(after_help = maintain::EXAMPLES)]
    Maintain(Maintain),

    /// Print the rows that changed after one version, up to another
    #[command(after_help = "Example:\n  rowmark diff orders 4 7")]
    Diff {
        table: String,

        /// A version, a time, or a branch or tag. Its own changes are not included
        #[arg(allow_negative_numbers = true)]
        from: String,

        /// The same, and its changes are included [default: the present]
        #[arg(allow_negative_numbers = true)]
        to: Option<String>,
    },

    /// List who changed a table and why, also where the commits have expired
    #[command(after_help = "Example:\n  rowmark audit customers --key id=42")]
    Audit {
        table: String,

        /// Only the commits that touched this key, in a table that keeps hashes of its keys
        #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair)]
        key: Vec<(String, String)>,
    },

    /// Erase a subject: hide its rows at once, and remove it from every file now or later
    #[command(after_help = erase::EXAMPLES)]
    Erase(Erase),

    /// List a table's erasure requests, or complete the open ones
    #[command(after_help = "Example:\n  rowmark erasures events --complete")]
    Erasures {
        table: String,

        /// Finish all open requests together
        #[arg(long)]
        complete: bool,
    },

    /// Read every file of a table, and report whether the subject of an erasure is gone
    #[command(
        after_help = "Example:\n  rowmark verify events 20260131-5f0c2a9e --where \"user_id = 'u42'\""
    )]
    Verify(Verify),
}

/// What a text file leaves open.
#[derive(Debug, Args)]
#[command(next_help_heading = "Text files")]
struct FileOptions {
    /// The order of day, month and year, as in dd/MM/yyyy
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<String>,

    /// The decimal mark: . or ,
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,

    /// As in utf-16 or windows-1250
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// Any other option of the format, as in sep=| or skipRows=2
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    option: Vec<(String, String)>,
}

impl TableCommand {
    pub fn run(&self, runner: &Runner) -> Result<(), Failure> {
        let call = match self {
            Self::Apply(apply) => return apply.run(runner),
            Self::Erase(erase) => return erase.run(runner),
            Self::Maintain(maintain) => return maintain.run(runner),
            Self::Health { table, probe, check } => {
                Call::new("health", table).flag("probe", *probe).flag("check", *check)
            }
            Self::Verify(verify) => return verify.run(runner),
            Self::Dedupe { table, key, keep_latest } => Call::new("dedupe", table)
                .list("key", key)
                .text("keep_latest", keep_latest.as_ref()),
            Self::Diff { table, from, to } => {
                Call::new("diff", table).text("from", Some(from)).text("to", to.as_ref())
            }
            Self::Audit { table, key } => Call::new("audit", table).map("key", key),
            Self::Erasures { table, complete } => {
                Call::new("erasures", table).flag("complete", *complete)
            }
        };
        runner.call(&call)
    }
}

impl FileOptions {
    fn pairs(&self) -> Vec<(String, String)> {
        let named = [
            ("dateFormat", &self.date_format),
            ("decimal", &self.decimal),
            ("encoding", &self.encoding),
        ];
        let named =
            named.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text.clone()?)));
        named.chain(self.option.clone()).collect()
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn size(text: &str) -> Result<usize, &'static str> {
    let text = text.to_ascii_uppercase();
    let (count, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let unit = ["", "K", "M", "G"].iter().position(|it| *it == unit.trim().trim_end_matches('B'));
    let bytes = count
        .parse::<usize>()
        .ok()
        .zip(unit)
        .and_then(|(count, unit)| count.checked_mul(1 << (10 * unit)));
    bytes.filter(|bytes| *bytes > 0).ok_or("a size is written as in 500KB or 64MB")
}
