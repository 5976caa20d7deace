//! `rowmark cluster`.

use std::io::{self, Write};
use std::net::IpAddr;
use std::num::NonZeroU16;

use clap::Subcommand;
use futures::FutureExt;
use rowmark::SessionBuilder;
use rowmark_cluster::{Executor, Scheduler};
use tokio::net::TcpListener;

use crate::daemon::{start_log, stop_signal};
use crate::failure::Failure;
use crate::messages;

pub const EXAMPLES: &str = "\
Examples:
  rowmark cluster scheduler
  rowmark cluster executor --scheduler http://127.0.0.1:50050
  rowmark --cluster http://127.0.0.1:50050 sql 'OPTIMIZE orders'
      Start a cluster on this machine, and send a statement to it";

#[derive(Debug, Subcommand)]
pub enum Role {
    /// Hand out the tasks of statements to executors
    #[command(after_help = EXAMPLES)]
    Scheduler {
        /// A host and a port; port 0 takes any that is free
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:50050")]
        listen: String,

        /// The name under which executors reach it [default: the address that it listens on]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
    },

    /// Run tasks, with the storage of --config and within --memory-limit
    #[command(after_help = EXAMPLES)]
    Executor {
        /// The scheduler to work for
        #[arg(long, value_name = "URL")]
        scheduler: String,

        /// The IP address on which it takes two free ports
        #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
        listen: IpAddr,

        /// How many tasks to run at a time [default: one for each core]
        #[arg(long, value_name = "COUNT")]
        cores: Option<NonZeroU16>,
    },
}

impl Role {
    pub async fn run(self, session: SessionBuilder) -> Result<(), Failure> {
        start_log();
        let outcome = match self {
            Self::Scheduler { listen, advertise } => {
                let cannot_listen =
                    |error| Failure::io(&format!("cannot listen on {listen}"), &error);
                let listener = TcpListener::bind(&listen).await.map_err(cannot_listen)?;
                let address = listener.local_addr().map_err(cannot_listen)?;
                if address.ip().is_unspecified() && advertise.is_none() {
                    let message = format!(
                        "executors cannot reach {address}: name this machine with --advertise"
                    );
                    return Err(Failure::Other(message));
                }
                let stop = stop_signal().map_err(cannot_listen)?;
                warn_if_open(address.ip());
                _ = writeln!(io::stdout(), "rowmark is scheduling on http://{address}");
                tokio::select! {
                    outcome = Scheduler { listener, advertised_host: advertise }.run() => outcome,
                    () = stop => Ok(()),
                }
            }
            Self::Executor { scheduler, listen, cores } => {
                let all = std::thread::available_parallelism().map_or(1, usize::from);
                let cores = cores.map_or(all, |cores| cores.get().into());
                let env = session.open_storage().await.map_err(Failure::Command)?;
                warn_if_open(listen);
                let stop = stop_signal().map_err(|it| Failure::io("cannot await signals", &it))?;
                let outcome = Executor { scheduler, listen, cores, env }.run().await;
                if outcome.is_ok() && stop.now_or_never().is_none() {
                    return Err(Failure::Other("the executor has lost its scheduler".into()));
                }
                outcome
            }
        };
        outcome.map_err(|error| Failure::Other(error.to_string()))
    }
}

fn warn_if_open(host: IpAddr) {
    if !host.is_loopback() {
        messages::warning(
            "whoever can reach this port can read and write all that the executors can",
        );
    }
}
