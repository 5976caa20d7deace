//! The `rowmark` command line.

mod arguments;
mod call;
mod commands;
mod decoder;
mod follow;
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

use crate::arguments::{Arguments, Command};
use crate::commands::TableCommand;
use crate::input::Script;
use crate::interrupt::{Interrupts, WhenIdle};
use crate::runner::{Failure, Runner};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// DataFusion plans by recursion. A stack takes memory only as far as it is used.
const STACK_BYTES: usize = 64 << 20;

enum Job {
    Script(Box<Script>),
    Prompt,
    Command(Box<TableCommand>),
}

fn main() -> ExitCode {
    let arguments = Arguments::read();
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
    let job = match arguments.command {
        Command::Sql { sql: Some(sql), .. } => Job::Script(Script::text(sql).into()),
        Command::Sql { file: Some(file), .. } if file.as_os_str() != "-" => {
            Job::Script(Script::file(&file)?.into())
        }
        Command::Sql { file: None, .. } if io::stdin().is_terminal() => Job::Prompt,
        Command::Sql { .. } => Job::Script(Script::standard_input().into()),
        Command::Table(command) => Job::Command(command),
    };

    let cannot_start = |error| Failure::io("cannot start", &error);
    let when_idle = if matches!(job, Job::Prompt) { WhenIdle::Ignore } else { WhenIdle::Exit };
    let interrupts = Interrupts::listen(when_idle).map_err(cannot_start)?;
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime =
        builder.thread_stack_size(STACK_BYTES).enable_all().build().map_err(cannot_start)?;

    let outcome =
        Runner::open(&runtime, session, arguments.output, interrupts).and_then(|runner| {
            arguments.audit.settings().try_for_each(|setting| runner.set(&setting))?;
            match job {
                Job::Script(script) => runner.run(*script),
                Job::Prompt => prompt::converse(
                    &runner,
                    arguments.config.as_ref().unwrap_or(&arguments.warehouse),
                ),
                Job::Command(command) => command.run(&runner),
            }
        });
    // What is still running belongs to an abandoned query, and is not worth waiting for.
    runtime.shutdown_background();
    outcome
}
