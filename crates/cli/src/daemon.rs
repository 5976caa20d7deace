//! What the commands share that run until they are told to stop.

use std::io;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Lines of JSON on standard error. Ballista's lesser messages would show plans, with their values.
pub fn start_log() {
    let log = tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(io::stderr);
    let levels = [("rowmark", LevelFilter::INFO), ("ballista", LevelFilter::WARN)];
    tracing_subscriber::registry().with(log).with(Targets::new().with_targets(levels)).init();
}

#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut presses = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = presses.recv().await })
}

/// With many threads that each keep a little, huge pages would double a server's memory.
pub fn use_small_pages() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
}
