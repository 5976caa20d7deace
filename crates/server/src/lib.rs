//! The HTTP API and the Workbench. Internal to rowmark: only the routes are a promise.
//!
//! Every route runs SQL in a session with its token's role. So what a role may do, and which
//! locations it reaches, is decided in one place, below this crate.

mod answer;
mod background;
mod caller;
mod encoding;
mod jobs;
mod metrics;
mod problem;
mod routes;
mod script;
mod sessions;
mod settings;
mod workbench;

use std::future::IntoFuture;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use rowmark::service::Service;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::jobs::Jobs;
use self::metrics::Metrics;
use self::sessions::Sessions;
pub use self::settings::Settings;

/// How long running statements may go on after the signal to stop, and then take to be cancelled.
const GRACE: Duration = Duration::from_secs(20);
const CANCELLING: Duration = Duration::from_secs(5);

pub struct Server {
    service: Service,
    settings: Settings,
    /// A permit for each script that may run.
    slots: Arc<Semaphore>,
    sessions: Sessions,
    jobs: Jobs,
    metrics: Metrics,
    /// Cancels every statement.
    abort: CancellationToken,
}

impl Server {
    pub fn new(service: Service, settings: Settings) -> Self {
        let slots = Arc::new(Semaphore::new(settings.limits.statements));
        let (sessions, jobs, abort) = Default::default();
        Self { service, settings, slots, sessions, jobs, metrics: Metrics::new(), abort }
    }

    /// Returns once `stop` has come, and the running statements have ended.
    pub async fn run(
        self,
        listener: TcpListener,
        maintains: bool,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let (server, stopping) = (Arc::new(self), CancellationToken::new());
        let serving = axum::serve(listener, routes::router(&server))
            .with_graceful_shutdown(stopping.clone().cancelled_owned());
        let work = async {
            let (served, ()) =
                tokio::join!(serving.into_future(), background::run(&server, maintains, &stopping));
            // Jobs have no connection to wait for.
            let _all = server.slots.acquire_many(server.settings.limits.statements as u32).await;
            served
        };
        tokio::pin!(work);
        tokio::select! {
            served = &mut work => return served,
            () = stop => stopping.cancel(),
        }
        tracing::info!("stopping");
        if tokio::time::timeout(GRACE, &mut work).await.is_err() {
            server.abort.cancel();
            drop(tokio::time::timeout(CANCELLING, work).await);
        }
        server.service.flush().await;
        Ok(())
    }
}

/// A token or an id that nobody can guess.
fn random_text() -> Result<String, ring::error::Unspecified> {
    let random = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new())?;
    Ok(hex::encode(random.expose()))
}
