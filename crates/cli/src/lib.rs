//! The `rowmark` command line. Internal to rowmark: a library only so that the Python package has it too.

mod arguments;
mod call;
#[cfg(feature = "cluster")]
mod cluster;
mod commands;
mod daemon;
mod decoder;
mod failure;
mod follow;
mod format;
mod input;
mod interrupt;
mod messages;
mod meter;
mod prompt;
mod runner;
mod serve;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::thread;

use tokio::runtime::{Builder, Runtime};

use crate::arguments::{Arguments, Command};
use crate::commands::TableCommand;
use crate::failure::Failure;
use crate::input::Script;
use crate::interrupt::{Interrupts, WhenIdle};
use crate::runner::Runner;

/// DataFusion plans by recursion. A stack takes memory only as far as it is used.
pub const STACK_BYTES: usize = 64 << 20;

enum Job {
    Script(Box<Script>),
    Prompt,
    Command(Box<TableCommand>),
}

/// Returns the exit status.
pub fn main(words: Vec<OsString>) -> u8 {
    let arguments = Arguments::read(words);
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(arguments));
    match worker.map(|worker| worker.join()) {
        Ok(Ok(Ok(()))) => return 0,
        Ok(Ok(Err(failure))) => messages::failure(&failure),
        Err(error) => messages::failure(&Failure::io("cannot start a thread", &error)),
        // A panic has printed its own message.
        Ok(Err(_)) => {}
    }
    1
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
        Command::Serve(serve) => {
            return on_runtime(serve::threads(), |runtime| runtime.block_on(serve.run(session)));
        }
        #[cfg(feature = "cluster")]
        Command::Cluster(role) => {
            return on_runtime(Builder::new_multi_thread(), |runtime| {
                runtime.block_on(role.run(session))
            });
        }
        Command::Completions { shell } => return arguments::print_completions(shell),
        Command::Table(command) => Job::Command(command),
    };

    let when_idle = if matches!(job, Job::Prompt) { WhenIdle::Ignore } else { WhenIdle::Exit };
    let interrupts = Interrupts::listen(when_idle).map_err(cannot_start)?;
    on_runtime(Builder::new_multi_thread(), |runtime| {
        let runner = Runner::open(runtime, session, arguments.output, interrupts)?;
        arguments.audit.settings().try_for_each(|setting| runner.set(&setting))?;
        match job {
            Job::Script(script) => runner.run(*script),
            Job::Prompt => {
                prompt::converse(&runner, arguments.config.as_ref().unwrap_or(&arguments.warehouse))
            }
            Job::Command(command) => command.run(&runner),
        }
    })
}

fn on_runtime(
    mut threads: Builder,
    work: impl FnOnce(&Runtime) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let runtime =
        threads.thread_stack_size(STACK_BYTES).enable_all().build().map_err(cannot_start)?;
    let outcome = work(&runtime);
    // What is still running belongs to an abandoned query, and is not worth waiting for. It ends
    // with the process: a shutdown would detach threads as they exit, which can crash glibc.
    std::mem::forget(runtime);
    outcome
}

fn cannot_start(error: io::Error) -> Failure {
    Failure::io("cannot start", &error)
}
