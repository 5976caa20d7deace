//! The interactive prompt.

use std::env;
use std::io::{self, IsTerminal};
use std::path::Path;

use rowmark_sql::Splitter;
use rustyline::completion::Completer;
use rustyline::config::Behavior;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Cmd, Config, Editor, Helper, KeyCode, KeyEvent, Modifiers};

use crate::failure::Failure;
use crate::input::Script;
use crate::messages;
use crate::runner::Runner;

/// In the user's home folder. `rustyline` keeps it readable by its owner alone.
const HISTORY_FILE: &str = ".rowmark_history";
const HISTORY_ENTRIES: usize = 10_000;

const HELP: &str = "\
A statement ends with `;`, and may take several lines. To start with:

  CREATE TABLE orders AS SELECT * FROM csv.`orders.csv`;
  SHOW TABLES;
  DESCRIBE orders;
  UPDATE orders SET status = 'paid' WHERE id = 7;
  DELETE FROM orders WHERE status = 'cancelled';
  MERGE INTO orders t USING parquet.`changes.parquet` s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;

  Up, Down, Ctrl-R   earlier statements
  Alt-Enter          a new line within a finished statement
  Ctrl-C             cancel the statement, or clear the input
  Ctrl-D or exit     leave";

/// What the prompt itself answers, with or without a `;`.
enum Request {
    Exit,
    Help,
}

pub fn converse(runner: &Runner, warehouse: &Path) -> Result<(), Failure> {
    let no_terminal = |error| Failure::Other(format!("cannot use the terminal: {error}"));
    let mut editor = editor().map_err(no_terminal)?;
    let mut history = env::home_dir().map(|home| home.join(HISTORY_FILE));
    if let Some(file) = history.as_ref().filter(|file| file.exists()) {
        editor.load_history(file).unwrap_or_else(|error| warn_about_history(file, &error));
    }
    let (version, warehouse) = (env!("CARGO_PKG_VERSION"), warehouse.display());
    messages::note(&format!(
        "rowmark {version} on {warehouse}. End a statement with `;`, or type `help`."
    ));

    loop {
        let entry = match editor.readline("rowmark> ") {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(no_terminal(error)),
        };
        match request(&entry) {
            Some(Request::Exit) => return Ok(()),
            Some(Request::Help) => messages::note(HELP),
            None => {
                if !may_name_subject(&entry) {
                    editor.add_history_entry(entry.trim()).map_err(no_terminal)?;
                }
                history.take_if(|file| {
                    editor
                        .append_history(file)
                        .inspect_err(|error| warn_about_history(file, error))
                        .is_err()
                });
                runner
                    .run(Script::text(entry))
                    .unwrap_or_else(|failure| messages::failure(&failure));
            }
        }
    }
}

/// The history file would keep what the erasure is to remove.
fn may_name_subject(entry: &str) -> bool {
    let letters = entry.to_lowercase().replace(|it: char| it.is_whitespace() || it == '`', "");
    letters.contains("system.erase(") || letters.contains("system.verify(")
}

fn editor() -> rustyline::Result<Editor<Statements, FileHistory>> {
    // Redirected results must hold nothing else, so editing then opens the terminal itself.
    let behavior = if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
    let config = Config::builder().behavior(behavior).max_history_size(HISTORY_ENTRIES)?;
    let mut editor = Editor::with_config(config.build())?;
    editor.set_helper(Some(Statements));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    editor.bind_sequence(KeyEvent(KeyCode::Tab, Modifiers::NONE), Cmd::Insert(1, "  ".into()));
    Ok(editor)
}

fn warn_about_history(file: &Path, error: &ReadlineError) {
    messages::warning(&format!("cannot keep the history in {}: {error}", file.display()));
}

fn request(entry: &str) -> Option<Request> {
    match entry.trim().trim_end_matches(';').to_lowercase().as_str() {
        "exit" | "quit" | "\\q" => Some(Request::Exit),
        "help" | "?" | "\\?" => Some(Request::Help),
        _ => None,
    }
}

/// Makes Enter start a new line until the input ends with a whole statement.
struct Statements;

impl Validator for Statements {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut splitter = Splitter::default();
        splitter.push(context.input());
        let is_whole = !splitter.is_unfinished() || request(context.input()).is_some();
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for Statements {
    type Candidate = String;
}

impl Hinter for Statements {
    type Hint = String;
}

impl Highlighter for Statements {}

impl Helper for Statements {}
