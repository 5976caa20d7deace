//! `rowmark serve`.

use std::io::{self, Write};

use clap::Args;
use rowmark::SessionBuilder;
use rowmark_server::{Server, Settings};
use tokio::net::TcpListener;
use tokio::runtime::Builder;

use crate::daemon::{keep_little_freed_memory, start_log, stop_signal};
use crate::failure::Failure;
use crate::messages;

pub const EXAMPLES: &str = "\
Examples:
  rowmark serve --maintain
      Serve the warehouse on this machine, and keep its tables healthy

  ROWMARK_TOKEN=$(openssl rand -hex 16) rowmark serve --listen 0.0.0.0:8420
      Serve it to others; put a proxy with TLS in front";

#[derive(Debug, Args)]
pub struct Serve {
    /// A host and a port; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8420")]
    listen: String,

    /// Also maintain the tables of the default catalog
    #[arg(long)]
    maintain: bool,
}

/// Each thread keeps memory of its own, and many clients would start hundreds for files.
pub fn threads() -> Builder {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut threads = Builder::new_multi_thread();
    threads.max_blocking_threads(4 * cores.max(2));
    threads
}

impl Serve {
    pub async fn run(&self, session: SessionBuilder) -> Result<(), Failure> {
        keep_little_freed_memory();
        let service = session.open_service().await.map_err(Failure::Command)?;
        let token = std::env::var("ROWMARK_TOKEN").ok().filter(|token| !token.is_empty());
        let settings = Settings::new(&service.settings, token)
            .map_err(|fault| Failure::Other(format!("[server]: {fault}")))?;
        let cannot_listen =
            |error| Failure::io(&format!("cannot listen on {}", self.listen), &error);
        let listener = TcpListener::bind(&self.listen).await.map_err(cannot_listen)?;
        let (address, stop) =
            (listener.local_addr().map_err(cannot_listen)?, stop_signal().map_err(cannot_listen)?);

        let mut greeting = format!("rowmark is serving on http://{address}\n");
        if let Some(token) = &settings.generated_token {
            // A browser does not send what follows the `#`.
            greeting += &format!("token: {token}\nWorkbench: http://{address}/#token={token}\n");
        }
        // The server is of use without its standard output.
        _ = io::stdout().write_all(greeting.as_bytes());
        if !address.ip().is_loopback() {
            messages::warning(
                "tokens and rows cross the network in the clear, unless a proxy adds TLS",
            );
        }
        start_log();

        let served = Server::new(service, settings).run(listener, self.maintain, stop).await;
        served.map_err(|error| Failure::io("cannot go on serving", &error))
    }
}
