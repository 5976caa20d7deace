//! Commands and flags.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use rowmark::{MemoryLimit, Session, SessionBuilder};
use rowmark_table::quote_text;

use crate::commands::TableCommand;
use crate::failure::Failure;
use crate::format::Format;
use crate::serve::{self, Serve};

const EXAMPLES: &str = "\
Examples:
  rowmark sql
      Open a prompt on the warehouse in ./warehouse

  rowmark sql 'CREATE TABLE orders AS SELECT * FROM parquet.`orders.parquet`'
      Load a file into a new Iceberg table

  rowmark sql \"DELETE FROM orders WHERE status = 'cancelled'\"
      Change it

  rowmark sql 'DELETE FROM delta.`/data/orders` WHERE customer_id = 42'
      Change a Delta table by its path

  rowmark --warehouse /data/lake sql -f nightly.sql
      Run a script, stopping at its first error

  rowmark --config rowmark.toml sql 'DELETE FROM lake.db.orders WHERE id = 7'
      Change a table of a REST or PostgreSQL catalog

  rowmark --output csv sql 'SELECT * FROM orders' > orders.csv
      Export a result

Exit status: 0 for success, 1 for a failed statement or check, 2 for a wrong command line.";

/// DELETE, UPDATE and MERGE on Apache Iceberg and Delta Lake tables, without Spark
#[derive(Debug, Parser)]
#[command(name = "rowmark", version, after_help = EXAMPLES)]
pub struct Arguments {
    /// The folder of the catalog and its tables; the first write creates it
    #[arg(long, global = true, value_name = "DIR")]
    #[arg(env = "ROWMARK_WAREHOUSE", default_value = "./warehouse")]
    pub warehouse: PathBuf,

    /// A TOML file that names catalogs, and sets options of object stores
    #[arg(long, global = true, value_name = "FILE", env = "ROWMARK_CONFIG")]
    pub config: Option<PathBuf>,

    /// The most memory to use, as in 512MB or 2GB [default: two thirds of the machine's]
    #[arg(long, global = true, value_name = "SIZE")]
    pub memory_limit: Option<MemoryLimit>,

    /// A scheduler to which large statements are sent, as in http://127.0.0.1:50050
    #[arg(long, global = true, value_name = "URL")]
    pub cluster: Option<String>,

    /// How to print results
    #[arg(long, global = true, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    pub output: Format,

    #[command(flatten)]
    pub audit: AuditFlags,

    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run Spark SQL: from an argument, a file, standard input or a prompt
    #[command(after_help = EXAMPLES)]
    Sql {
        /// Statements, separated by `;`. Without them or a file: a prompt on a terminal, else
        /// standard input
        #[arg(allow_hyphen_values = true, value_parser = sql_text)]
        sql: Option<String>,

        /// Read the statements from a file
        #[arg(short, long, conflicts_with = "sql")]
        file: Option<PathBuf>,
    },

    /// Serve the HTTP API and the Workbench
    #[command(after_help = serve::EXAMPLES)]
    Serve(Serve),

    /// Run a part of a cluster, for tables that outgrow one machine
    #[cfg(feature = "cluster")]
    #[command(subcommand, after_help = crate::cluster::EXAMPLES)]
    Cluster(crate::cluster::Role),

    #[command(flatten)]
    Table(Box<TableCommand>),

    /// Print a script that makes a shell complete commands and flags
    #[command(after_help = "Example:\n  source <(rowmark completions bash)")]
    Completions { shell: Shell },
}

/// What each commit records beside the user, the operation and the numbers of rows.
#[derive(Debug, Args)]
#[command(next_help_heading = "Audit")]
pub struct AuditFlags {
    /// Who asked for the change
    #[arg(long, global = true, value_name = "WHO")]
    requested_by: Option<String>,

    /// Who approved it
    #[arg(long, global = true, value_name = "WHO")]
    approved_by: Option<String>,

    /// Why it is made
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,

    /// The policy under which it is made
    #[arg(long, global = true, value_name = "TEXT")]
    policy: Option<String>,

    /// The ticket that tracks it
    #[arg(long, global = true, value_name = "TEXT")]
    ticket: Option<String>,

    /// The batch that its rows come from
    #[arg(long, global = true, value_name = "TEXT")]
    source_batch: Option<String>,

    /// The agent or program that initiated it
    #[arg(long, global = true, value_name = "TEXT")]
    agent: Option<String>,
}

impl AuditFlags {
    pub fn settings(&self) -> impl Iterator<Item = String> {
        let facts = [
            ("requested_by", &self.requested_by),
            ("approved_by", &self.approved_by),
            ("reason", &self.reason),
            ("policy", &self.policy),
            ("ticket", &self.ticket),
            ("source_batch", &self.source_batch),
            ("agent", &self.agent),
        ];
        facts.into_iter().filter_map(|(fact, text)| {
            Some(format!("SET rowmark.audit.{fact} = {}", quote_text(text.as_ref()?)))
        })
    }
}

impl Arguments {
    /// Ends the process if the command line is wrong.
    pub fn read(words: Vec<OsString>) -> Self {
        let arguments = Self::parse_from(words);
        // A global flag cannot be required of one command alone.
        let AuditFlags { reason, requested_by, .. } = &arguments.audit;
        let is_erase = matches!(&arguments.command, Command::Table(it) if matches!(**it, TableCommand::Erase(_)));
        if is_erase && (reason.is_none() || requested_by.is_none()) {
            let message = "erase needs --reason and --requested-by\n";
            clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit();
        }
        arguments
    }

    pub fn session(&self) -> SessionBuilder {
        let mut builder = Session::builder(&self.warehouse);
        if let Some(path) = &self.config {
            builder = builder.config_file(path);
        }
        if let Some(limit) = self.memory_limit {
            builder = builder.memory_limit(limit);
        }
        if let Some(url) = &self.cluster {
            builder = builder.cluster(url);
        }
        builder
    }
}

pub fn print_completions(shell: Shell) -> Result<(), Failure> {
    // Into a buffer, since the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "rowmark", &mut script);
    io::stdout().write_all(&script).map_err(|error| Failure::io("cannot print the script", &error))
}

/// SQL may start with a `--` comment, but a misspelt flag must not pass for one.
fn sql_text(text: &str) -> Result<String, &'static str> {
    if text.starts_with('-') && !text.contains('\n') {
        return Err("there is no such option");
    }
    Ok(text.into())
}
