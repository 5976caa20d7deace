//! Runs statements one after another, and prints what they give.

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use futures::StreamExt;
use rowmark::{Control, Output, Session, SessionBuilder};
use tokio::runtime::Runtime;

use crate::call::Call;
use crate::failure::Failure;
use crate::format::{Format, Printer};
use crate::input::Script;
use crate::interrupt::Interrupts;
use crate::messages;
use crate::meter::Meter;

pub struct Runner<'a> {
    runtime: &'a Runtime,
    session: Session,
    format: Format,
    interrupts: Interrupts,
    /// Whether someone is watching standard error.
    is_watched: bool,
}

/// Why one statement did not finish.
enum Stop {
    Statement(rowmark::Error),
    /// It ran, and found something wrong.
    Check(String),
    Output(io::Error),
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Statement(error) => Self::Command(error),
            Stop::Check(message) => Self::Other(message),
            Stop::Output(error) => {
                Self::io("the statement ran, but its result cannot be printed", &error)
            }
        }
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl<'a> Runner<'a> {
    pub fn open(
        runtime: &'a Runtime,
        session: SessionBuilder,
        format: Format,
        interrupts: Interrupts,
    ) -> Result<Self, Failure> {
        let session = runtime.block_on(session.open());
        let session = session.map_err(|error| Failure::Other(error.to_string()))?;
        Ok(Self { runtime, session, format, interrupts, is_watched: io::stderr().is_terminal() })
    }

    /// Runs `script` up to its first error.
    pub fn run(&self, mut script: Script) -> Result<(), Failure> {
        while let Some(statement) = script.next().transpose()? {
            match self
                .interrupts
                .during(|control| self.statement(&statement.text, control, |_| true))
            {
                (Ok(_), false) => {}
                (Ok(_), true) => return Err(Failure::Interrupted),
                (Err(Stop::Statement(error)), _) => {
                    return Err(Failure::Statement {
                        error,
                        statement: Box::new(statement),
                        script: script.name,
                    });
                }
                (Err(Stop::Output(error)), _) if error.kind() == io::ErrorKind::BrokenPipe => {
                    return script.next().map_or(Ok(()), |_| Err(Failure::OutputClosed));
                }
                (Err(stop), _) => return Err(stop.into()),
            }
        }
        Ok(())
    }

    /// Runs a `SET`, and prints nothing.
    pub fn set(&self, sql: &str) -> Result<(), Failure> {
        self.runtime.block_on(self.session.execute(sql)).map(drop).map_err(Failure::Command)
    }

    pub fn call(&self, call: &Call) -> Result<(), Failure> {
        self.call_if(call, |_| true).map(drop)
    }

    /// For `apply` on the new files of a folder. Returns whether there were any.
    pub fn call_for_files(&self, call: &Call) -> Result<bool, Failure> {
        self.call_if(call, |output| output.report().is_some_and(|report| report.files_read > 0))
    }

    /// Prints nothing for a result without rows.
    pub fn call_for_rows(&self, call: &Call) -> Result<(), Failure> {
        self.call_if(call, |output| output.known_rows() != Some(0)).map(drop)
    }

    /// Returns whether the result was shown.
    fn call_if(&self, call: &Call, is_shown: fn(&Output) -> bool) -> Result<bool, Failure> {
        match self.interrupts.during(|control| self.statement(&call.to_string(), control, is_shown))
        {
            (Ok(_), true) => Err(Failure::Interrupted),
            (Err(Stop::Output(error)), _) if error.kind() == io::ErrorKind::BrokenPipe => Ok(true),
            (outcome, _) => outcome.map_err(Failure::from),
        }
    }

    fn statement(
        &self,
        sql: &str,
        control: &Control,
        is_shown: fn(&Output) -> bool,
    ) -> Result<bool, Stop> {
        let started = Instant::now();
        let mut meter = self.is_watched.then(|| Meter::start(control));
        let output = self.runtime.block_on(self.session.execute_with(sql, control));
        let mut output = output.map_err(Stop::Statement)?;
        output.warnings().iter().for_each(|warning| messages::warning(warning));
        if !is_shown(&output) {
            return Ok(false);
        }

        let mut printer = self.format.printer(&output);
        let rows = self.print(&mut output, printer.as_mut(), &mut meter);
        drop(meter);
        let ended = write(&if rows.is_ok() { printer.finish() } else { printer.abandon() });
        if let Some(failure) = output.failure() {
            return Err(Stop::Check(failure.to_owned()));
        }
        let rows = rows?;
        ended?;
        if self.is_watched {
            messages::summary(&output, rows, started.elapsed());
        }
        Ok(true)
    }

    /// Returns the number of rows.
    fn print(
        &self,
        output: &mut Output,
        printer: &mut dyn Printer,
        meter: &mut Option<Meter>,
    ) -> Result<u64, Stop> {
        let mut rows = 0;
        while let Some(batch) = self.runtime.block_on(output.next()) {
            let batch = batch.map_err(Stop::Statement)?;
            rows += batch.num_rows() as u64;
            let text = printer.rows(&batch).map_err(io::Error::other)?;
            if !text.is_empty() {
                // The meter would be drawn among the rows.
                meter.take_if(|_| io::stdout().is_terminal());
                write(&text)?;
            }
        }
        Ok(rows)
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}
