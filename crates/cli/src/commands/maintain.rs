//! `rowmark maintain`.

use std::thread;
use std::time::{Duration, Instant};

use clap::Args;

use super::size;
use crate::call::Call;
use crate::failure::Failure;
use crate::messages;
use crate::runner::Runner;

pub const EXAMPLES: &str = "\
Examples:
  rowmark maintain orders --dry-run
      Show what would be done, why, and at what cost

  rowmark maintain sales --watch --max-bytes 10GB
      Keep all tables of a namespace healthy";

/// A watch looks for expired files and orphans only so often, since that reads all metadata.
const CLEAN_UP_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Debug, Args)]
pub struct Maintain {
    /// A table, a namespace or a catalog [default: the default catalog]
    #[arg(value_name = "TABLE | NAMESPACE")]
    target: Option<String>,

    /// Change nothing, and show the plan
    #[arg(long, conflicts_with = "watch")]
    dry_run: bool,

    /// Run again and again, until interrupted
    #[arg(long)]
    watch: bool,

    /// With --watch, the pause between runs
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = humantime::parse_duration, requires = "watch")]
    interval: Duration,

    /// A run rewrites about so much at most, as in 10GB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_bytes: Option<usize>,

    /// A run starts no action after this long, as in 10m
    #[arg(long, value_name = "TIME")]
    max_time: Option<String>,
}

impl Maintain {
    pub fn run(&self, runner: &Runner) -> Result<(), Failure> {
        let call = Call::without_table("maintain")
            .text("table", self.target.as_ref())
            .flag("dry_run", self.dry_run)
            .text("max_bytes", self.max_bytes.map(|bytes| bytes.to_string()))
            .text("max_time", self.max_time.as_ref());
        if !self.watch {
            return runner.call(&call);
        }
        let mut cleaned: Option<Instant> = None;
        loop {
            let cleans_up = cleaned.is_none_or(|time| time.elapsed() >= CLEAN_UP_INTERVAL);
            match runner.call_for_rows(&call.clone().text("clean_up", Some(cleans_up.to_string())))
            {
                Ok(()) => {}
                Err(Failure::Command(error))
                    if cleaned.is_none() || error.kind() == rowmark::ErrorKind::Cancelled =>
                {
                    return Err(Failure::Command(error));
                }
                Err(failure @ (Failure::Command(_) | Failure::Other(_))) => {
                    messages::failure(&failure)
                }
                Err(failure) => return Err(failure),
            }
            cleaned = cleaned.filter(|_| !cleans_up).or_else(|| Some(Instant::now()));
            thread::sleep(self.interval);
        }
    }
}
