//! Waiting for a statement without the interpreter's lock, and with an ear for Ctrl-C.

use std::time::Duration;

use parking_lot::Mutex;
use pyo3::prelude::*;
use rowmark::Control;
use tokio::runtime::{Builder, Runtime};

use crate::errors::{internal, invalid};

const GLANCE: Duration = Duration::from_millis(50);

/// The threads of one process. A fork has none of them, and gets its own.
#[derive(Clone, Copy)]
pub struct Threads {
    process: u32,
    runtime: &'static Runtime,
}

/// What the work gave, and the exception by which it was cancelled meanwhile.
pub struct Ended<T> {
    pub outcome: T,
    pub interruption: Option<PyErr>,
}

impl Threads {
    pub fn of_this_process() -> PyResult<Self> {
        static LATEST: Mutex<Option<Threads>> = Mutex::new(None);
        let (mut latest, process) = (LATEST.lock(), std::process::id());
        if let Some(threads) = latest.filter(|it| it.process == process) {
            return Ok(threads);
        }
        let runtime = Builder::new_multi_thread()
            .thread_stack_size(rowmark_cli::STACK_BYTES)
            .enable_all()
            .build()?;
        Ok(*latest.insert(Self { process, runtime: Box::leak(Box::new(runtime)) }))
    }

    /// Calls `watcher` with the progress while it waits. Work that is cancelled is still waited
    /// for, since its commit may be on its way.
    pub fn wait<T: Send + 'static>(
        self,
        py: Python<'_>,
        control: &Control,
        watcher: Option<&Bound<'_, PyAny>>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> PyResult<Ended<T>> {
        if self.process != std::process::id() {
            return Err(invalid("this connection is of the process before a fork; connect again"));
        }
        let (mut task, mut interruption) = (self.runtime.spawn(work), None);
        loop {
            let glance = py.detach(|| {
                self.runtime.block_on(async { tokio::time::timeout(GLANCE, &mut task).await })
            });
            if let Ok(outcome) = glance {
                return Ok(Ended { outcome: outcome.map_err(internal)?, interruption });
            }
            if interruption.is_some() {
                // A second Ctrl-C does not wait.
                py.check_signals()?;
            } else if let Err(error) = py.check_signals().and_then(|()| tell(watcher, control)) {
                control.cancel();
                interruption = Some(error);
            }
        }
    }
}

impl<T> Ended<T> {
    pub fn uninterrupted(self) -> PyResult<T> {
        self.interruption.map_or(Ok(self.outcome), Err)
    }
}

fn tell(watcher: Option<&Bound<'_, PyAny>>, control: &Control) -> PyResult<()> {
    let Some(watcher) = watcher else { return Ok(()) };
    let it = control.progress();
    let counts = (
        it.rows_to_scan,
        it.rows_scanned,
        it.rows_written,
        it.bytes_written,
        it.files_to_delete,
        it.files_deleted,
    );
    watcher.call1(counts).map(drop)
}
