//! The Workbench's files. `workbench/` at the project's root builds them.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;

/// The editor and the charts set styles from their scripts.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html", include_str!("../workbench/index.html")),
    ("/workbench.js", "text/javascript", include_str!("../workbench/workbench.js")),
    ("/workbench.css", "text/css", include_str!("../workbench/workbench.css")),
    ("/licenses.txt", "text/plain", include_str!("../workbench/licenses.txt")),
];

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, content)| {
        let headers = [
            (CONTENT_TYPE, format!("{kind}; charset=utf-8")),
            (CONTENT_SECURITY_POLICY, POLICY.into()),
            (CACHE_CONTROL, "no-cache".into()),
        ];
        router.route(path, get(move || async move { (headers, content) }))
    })
}
