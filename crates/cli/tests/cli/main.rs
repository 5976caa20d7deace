//! The command line, through the real binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod arguments;
mod configuration;
mod definitions;
mod delta;
mod erasure;
mod errors;
mod formats;
mod history;
#[cfg(unix)]
mod interrupts;
mod maintain;
mod names;
#[cfg(unix)]
mod prompt;
mod scripts;
mod settings;
mod streams;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// A user's folder, in which the warehouse is `./warehouse`.
struct Home(TempDir);

#[derive(Debug)]
struct Finished {
    status: Option<i32>,
    out: String,
    err: String,
}

/// A process that reads statements from a pipe, and answers in JSON.
struct Dialogue {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowmark"));
        command.args(arguments).current_dir(&self.0).env("HOME", self.0.path());
        command
            .env_remove("ROWMARK_CONFIG")
            .env_remove("ROWMARK_SECRET")
            .env_remove("XDG_CONFIG_HOME");
        command.env_remove("ROWMARK_WAREHOUSE").env_remove("CLICOLOR_FORCE").env("NO_COLOR", "1");
        command
    }

    fn run(&self, arguments: &[&str]) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    /// The rows that a command prints. Its arguments have no spaces, and it has to succeed.
    #[track_caller]
    fn call(&self, line: &str) -> Value {
        let finished = self.run(&words(&format!("--output json {line}")));
        assert_eq!(finished.status, Some(0), "{line}\n{}", finished.err);
        serde_json::from_str(&finished.out).unwrap()
    }

    /// What `sql` prints in `format`. It has to succeed.
    #[track_caller]
    fn print(&self, format: &str, sql: &str) -> String {
        let finished = self.run(&["--output", format, "sql", sql]);
        assert_eq!(finished.status, Some(0), "{sql}\n{}", finished.err);
        finished.out
    }

    /// The rows of the last statement.
    #[track_caller]
    fn rows(&self, sql: &str) -> Value {
        serde_json::from_str(self.print("json", sql).lines().last().unwrap()).unwrap()
    }

    /// What `sql` says on standard error. It has to fail.
    #[track_caller]
    fn error(&self, sql: &str) -> String {
        let finished = self.run(&["sql", sql]);
        assert_eq!(finished.status, Some(1), "{sql}\n{}", finished.out);
        finished.err
    }

    fn dialogue(&self) -> Dialogue {
        let mut command = self.command(&["--output", "json", "sql"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Dialogue { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }
}

impl Dialogue {
    fn say(&mut self, text: impl AsRef<[u8]>) {
        self.child.stdin.as_ref().unwrap().write_all(text.as_ref()).unwrap();
    }

    fn ask(&mut self, text: impl AsRef<[u8]>) -> String {
        self.say(text);
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line
    }
}

impl From<std::process::Output> for Finished {
    fn from(output: std::process::Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), out, err }
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// The limit only turns a hang into a failure.
#[track_caller]
fn wait_until(mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}
