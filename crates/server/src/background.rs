//! What the server does by itself.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;
use rowmark::service::Role;
use rowmark::{Control, Session};
use tokio_util::sync::CancellationToken;

use crate::Server;

const HOUSEKEEPING: Duration = Duration::from_secs(10);
const MAINTENANCE: Duration = Duration::from_secs(10);
/// Looking for expired files and orphans reads all metadata.
const CLEAN_UP: Duration = Duration::from_secs(3600);
/// In the audit.
const MAINTAINER: &str = "rowmark serve";

pub(crate) async fn run(server: &Server, maintains: bool, stopping: &CancellationToken) {
    let goes_on_after =
        async |pause| tokio::time::timeout(pause, stopping.cancelled()).await.is_err();
    let housekeeping = async {
        while goes_on_after(HOUSEKEEPING).await {
            server.sessions.drop_idle();
            server.jobs.drop_old();
            stopping.run_until_cancelled(server.service.flush()).await;
        }
    };
    let maintenance = async {
        let (session, mut cleaned) =
            (server.service.session(MAINTAINER, Role::Admin), None::<Instant>);
        while maintains && goes_on_after(cleaned.map_or(Duration::ZERO, |_| MAINTENANCE)).await {
            let cleans_up = cleaned.is_none_or(|time| time.elapsed() >= CLEAN_UP);
            if let Err(error) = maintain(server, &session, cleans_up, stopping).await {
                tracing::warn!(%error, "maintenance stopped");
            }
            cleaned = cleaned.filter(|_| !cleans_up).or_else(|| Some(Instant::now()));
        }
    };
    tokio::join!(housekeeping, maintenance);
}

async fn maintain(
    server: &Server,
    session: &Session,
    cleans_up: bool,
    stopping: &CancellationToken,
) -> rowmark::Result<()> {
    let (sql, control) = (format!("CALL system.maintain(clean_up => {cleans_up})"), Control::new());
    let call = session.execute_with(&sql, &control);
    tokio::pin!(call);
    let output = match stopping.run_until_cancelled(&mut call).await {
        Some(output) => output,
        None => {
            control.cancel();
            call.await
        }
    };
    let output = output?;
    output.warnings().iter().for_each(|warning| tracing::warn!(warning, "maintenance"));
    for batch in output.collect().await? {
        (0..batch.num_rows()).for_each(|row| report(server, &batch, row));
    }
    Ok(())
}

fn report(server: &Server, actions: &RecordBatch, row: usize) {
    let cell = |name| {
        actions
            .column_by_name(name)
            .and_then(|it| array_value_to_string(it, row).ok())
            .unwrap_or_default()
    };
    let [table, action, status, reason, error] =
        ["table", "action", "status", "reason", "error"].map(cell);
    server.metrics.count_action(&action, &status);
    match error.as_str() {
        "" => tracing::info!(table, action, status, reason, "maintenance"),
        error => tracing::warn!(table, action, status, error, "maintenance"),
    }
}
