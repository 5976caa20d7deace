//! What the commands share that run until they are told to stop.

use std::ffi::c_long;
use std::io;

use mimalloc::sys::{mi_option_arena_purge_min_size, mi_option_purge_delay};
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

/// Left alone, the allocator holds a few times what a busy server uses: in huge pages, which it
/// gives back only whole, and only after seconds. To give back at once would slow scans fourfold.
pub fn keep_little_freed_memory() {
    const PURGE_KIB: c_long = 64;
    const PURGE_DELAY_MS: c_long = 25;
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
    mimalloc::option_set(mi_option_arena_purge_min_size, PURGE_KIB);
    mimalloc::option_set(mi_option_purge_delay, PURGE_DELAY_MS);
}
