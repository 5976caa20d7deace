//! The progress of a long statement, on standard error.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use console::Term;
use indicatif::{DecimalBytes, HumanCount};
use rowmark::{Control, Progress};

/// A statement that is done sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const REFRESH: Duration = Duration::from_millis(100);

/// Room for an echoed `^C`: a line that wraps cannot be cleared.
const MARGIN: usize = 5;

/// Draws until it is dropped, and then leaves no trace.
pub struct Meter {
    stop: Sender<()>,
    painter: Option<JoinHandle<io::Result<()>>>,
}

impl Meter {
    pub fn start(control: &Control) -> Self {
        let (stop, stopped) = mpsc::channel();
        let control = control.clone();
        let painter = thread::Builder::new().spawn(move || paint(&control, &stopped));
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

/// Not an `indicatif` bar, which fills its line to the edge.
fn paint(control: &Control, stopped: &Receiver<()>) -> io::Result<()> {
    let (started, terminal) = (Instant::now(), Term::buffered_stderr());
    let mut is_running = stopped.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout);
    while is_running {
        let line =
            format!("{:.1} s: {}", started.elapsed().as_secs_f64(), describe(control.progress()));
        let room = usize::from(terminal.size().1).saturating_sub(MARGIN);
        terminal.write_str(&line.chars().take(room).collect::<String>())?;
        terminal.flush()?;
        is_running = stopped.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout);
        terminal.clear_line()?;
    }
    terminal.flush()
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
    if progress.files_to_delete > 0 {
        let [done, all] = [progress.files_deleted, progress.files_to_delete].map(HumanCount);
        parts.push(format!("deleted {done} of {all} files"));
    }
    parts.push("Ctrl-C cancels".into());
    parts.join("; ")
}
