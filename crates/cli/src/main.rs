//! The `rowmark` command line.

mod arguments;
mod decoder;
mod format;
mod input;
mod interrupt;
mod messages;
mod meter;
mod prompt;
mod runner;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::thread;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::input::Script;
use crate::interrupt::{Interrupts, WhenIdle};
use crate::runner::{Failure, Runner};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// DataFusion plans by recursion. A stack takes memory only as far as it is used.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(arguments));
    match worker.map(|worker| worker.join()) {
        Ok(Ok(Ok(()))) => return ExitCode::SUCCESS,
        Ok(Ok(Err(failure))) => messages::failure(&failure),
        Err(error) => messages::failure(&Failure::io("cannot start a thread", &error)),
        // A panic has printed its own message.
        Ok(Err(_)) => {}
    }
    ExitCode::FAILURE
}

fn run(arguments: Arguments) -> Result<(), Failure> {
    let session = arguments.session();
    let Command::Sql { sql, file } = arguments.command;
    let script = match (sql, file) {
        (Some(sql), _) => Some(Script::text(sql)),
        (None, Some(file)) if file.as_os_str() != "-" => Some(Script::file(&file)?),
        (None, None) if io::stdin().is_terminal() => None,
        (None, _) => Some(Script::standard_input()),
    };

    let cannot_start = |error| Failure::io("cannot start", &error);
    let when_idle = if script.is_some() { WhenIdle::Exit } else { WhenIdle::Ignore };
    let interrupts = Interrupts::listen(when_idle).map_err(cannot_start)?;
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime =
        builder.thread_stack_size(STACK_BYTES).enable_all().build().map_err(cannot_start)?;

    let outcome = Runner::open(&runtime, session, arguments.output, interrupts).and_then(
        |runner| match script {
            Some(script) => runner.run(script),
            None => {
                prompt::converse(&runner, arguments.config.as_ref().unwrap_or(&arguments.warehouse))
            }
        },
    );
    // What is still running belongs to an abandoned query, and is not worth waiting for.
    runtime.shutdown_background();
    outcome
}
