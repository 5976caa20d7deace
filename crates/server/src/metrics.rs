//! What the server counts for Prometheus, and logs. Neither has a statement or a table's name.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rowmark::WriteReport;

use crate::Server;
use crate::caller::Caller;
use crate::problem::Kind;

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;

pub(crate) struct Metrics {
    registry: Registry,
    requests: Counters,
    seconds: Family<Labels, Histogram>,
    statements: Counters,
    running: Gauge,
    rows: Counters,
    bytes_written: Counter,
    retries: Counter,
    actions: Counters,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, statements, running, rows, bytes_written, retries, actions) =
            Default::default();
        let seconds = Family::<_, _>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.001, 4.0, 10))
        });
        let registry = Registry::with_prefix("rowmark");
        let mut all = Self {
            registry,
            requests,
            seconds,
            statements,
            running,
            rows,
            bytes_written,
            retries,
            actions,
        };
        let registry = &mut all.registry;
        registry.register("http_requests", "Requests, by route and status", all.requests.clone());
        registry.register(
            "http_request_seconds",
            "The time of requests, by route",
            all.seconds.clone(),
        );
        registry.register("statements", "Statements, by outcome", all.statements.clone());
        registry.register("statements_running", "Statements that are running", all.running.clone());
        registry.register("rows_changed", "Rows, by change", all.rows.clone());
        registry.register(
            "bytes_written",
            "Bytes that writes added to tables",
            all.bytes_written.clone(),
        );
        registry.register(
            "commit_retries",
            "How often other writers made a write try again",
            all.retries.clone(),
        );
        registry.register(
            "maintenance_actions",
            "Actions of --maintain, by kind and status",
            all.actions.clone(),
        );
        all
    }

    pub fn count_statement(&self, error: Option<Kind>) {
        let outcome = serde_json::json!(error).as_str().unwrap_or("ok").to_owned();
        self.statements.get_or_create(&vec![("outcome", outcome)]).inc();
    }

    pub fn count_write(&self, report: &WriteReport) {
        for (change, rows) in [
            ("inserted", report.rows_inserted),
            ("updated", report.rows_updated),
            ("deleted", report.rows_deleted),
        ] {
            self.rows.get_or_create(&vec![("change", change.into())]).inc_by(rows);
        }
        self.bytes_written.inc_by(report.bytes_written);
        self.retries.inc_by(report.retries.into());
    }

    pub fn count_action(&self, action: &str, status: &str) {
        self.actions
            .get_or_create(&vec![("action", action.into()), ("status", status.into())])
            .inc();
    }

    /// In the OpenMetrics format.
    pub fn text(&self, running: usize) -> Result<String, std::fmt::Error> {
        self.running.set(running as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}

pub(crate) async fn observe(
    State(server): State<Arc<Server>>,
    request: Request,
    next: Next,
) -> Response {
    let route =
        request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let (method, started) = (request.method().clone(), Instant::now());
    let response = next.run(request).await;

    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    let token = response.extensions().get::<Caller>().map(|caller| &*caller.name);
    tracing::info!(%method, route, status, elapsed_ms = elapsed.as_micros() as f64 / 1000.0, token, "request");
    let Metrics { requests, seconds, .. } = &server.metrics;
    requests.get_or_create(&vec![("route", route.clone()), ("status", status.to_string())]).inc();
    seconds.get_or_create(&vec![("route", route)]).observe(elapsed.as_secs_f64());
    response
}
