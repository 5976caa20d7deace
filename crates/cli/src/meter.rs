//! The progress of a long statement, on standard error.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use console::Term;
use indicatif::{DecimalBytes, HumanCount, ProgressBar, ProgressStyle};
use rowmark::{Control, Progress};

/// A statement that is done sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const REFRESH: Duration = Duration::from_millis(100);

/// Room for the spinner, the time and an echoed `^C`: a line that wraps cannot be cleared.
const MARGIN: usize = 10;

/// Draws until it is dropped, and then leaves no trace.
pub struct Meter {
    stop: Sender<()>,
    painter: Option<JoinHandle<()>>,
}

impl Meter {
    pub fn start(control: &Control) -> Self {
        let (stop, stopped) = mpsc::channel();
        let control = control.clone();
        let painter = thread::Builder::new().spawn(move || {
            let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed} {msg}");
            let bar = ProgressBar::no_length()
                .with_style(style.unwrap_or(ProgressStyle::default_spinner()));
            let mut wait = DELAY;
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let room = usize::from(Term::stderr().size().1).saturating_sub(MARGIN);
                bar.set_message(
                    describe(control.progress()).chars().take(room).collect::<String>(),
                );
                bar.tick();
                wait = REFRESH;
            }
            bar.finish_and_clear();
        });
        Self { stop, painter: painter.ok() }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        // Either fails only if the painter has already gone.
        let _ = self.stop.send(());
        let _ = self.painter.take().map(JoinHandle::join);
    }
}

fn describe(progress: Progress) -> String {
    let Progress { rows_to_scan, rows_scanned, rows_written, bytes_written, .. } = progress;
    let mut parts = Vec::new();
    if let Some(percent) = rows_scanned.saturating_mul(100).checked_div(rows_to_scan) {
        parts.push(format!("scanned {}% of {} rows", percent.min(100), HumanCount(rows_to_scan)));
    }
    if rows_written > 0 {
        parts.push(format!(
            "wrote {} rows, {}",
            HumanCount(rows_written),
            DecimalBytes(bytes_written)
        ));
    }
    parts.push("Ctrl-C cancels".into());
    parts.join("; ")
}
