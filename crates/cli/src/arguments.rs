//! Commands and flags.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use rowmark::{MemoryLimit, Session, SessionBuilder};

use crate::format::Format;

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

Exit status: 0 for success, 1 for a failed statement, 2 for a wrong command line.";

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

    /// How to print results
    #[arg(long, global = true, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    pub output: Format,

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
}

impl Arguments {
    pub fn session(&self) -> SessionBuilder {
        let mut builder = Session::builder(&self.warehouse);
        if let Some(path) = &self.config {
            builder = builder.config_file(path);
        }
        if let Some(limit) = self.memory_limit {
            builder = builder.memory_limit(limit);
        }
        builder
    }
}

/// SQL may start with a `--` comment, but a misspelt flag must not pass for one.
fn sql_text(text: &str) -> Result<String, &'static str> {
    if text.starts_with('-') && !text.contains('\n') {
        return Err("there is no such option");
    }
    Ok(text.into())
}
