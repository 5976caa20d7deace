//! Ctrl-C.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use parking_lot::Mutex;
use rowmark::Control;

use crate::failure::Failure;
use crate::messages;

/// How long a cancelled statement has to stop, before another Ctrl-C ends the process.
const GRACE: Duration = Duration::from_secs(2);

const GAVE_UP: &str =
    "gave up waiting for the statement to stop; a write has committed wholly or not at all";

/// What Ctrl-C does while no statement is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenIdle {
    Exit,
    Ignore,
}

#[derive(Clone, Default)]
pub struct Interrupts(Arc<Mutex<Option<Running>>>);

struct Running {
    control: Control,
    cancelled_at: Option<Instant>,
}

impl Interrupts {
    /// Listens on a thread of its own, which a busy statement cannot hold up.
    pub fn listen(when_idle: WhenIdle) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut presses = {
            let _context = runtime.enter();
            #[cfg(unix)]
            let presses = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt());
            #[cfg(windows)]
            let presses = tokio::signal::windows::ctrl_c();
            presses?
        };
        let interrupts = Self::default();
        let listener = interrupts.clone();
        thread::Builder::new().spawn(move || {
            while runtime.block_on(presses.recv()).is_some() {
                listener.press(when_idle);
            }
        })?;
        Ok(interrupts)
    }

    /// Runs a statement that Ctrl-C cancels, and also says whether it was pressed.
    pub fn during<T>(&self, statement: impl FnOnce(&Control) -> T) -> (T, bool) {
        let control = Control::new();
        *self.0.lock() = Some(Running { control: control.clone(), cancelled_at: None });
        let outcome = statement(&control);
        (outcome, self.0.lock().take().is_some_and(|running| running.cancelled_at.is_some()))
    }

    /// Holds the lock to the end, so that no statement starts in a process that is exiting.
    fn press(&self, when_idle: WhenIdle) {
        match &mut *self.0.lock() {
            None if when_idle == WhenIdle::Ignore => {}
            None => exit(&Failure::Interrupted),
            Some(Running { control, cancelled_at }) => {
                control.cancel();
                if cancelled_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
                    exit(&Failure::Other(GAVE_UP.into()));
                }
            }
        }
    }
}

fn exit(failure: &Failure) -> ! {
    messages::failure(failure);
    process::exit(1)
}
