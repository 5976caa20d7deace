//! Standard input as files: all of it as one, or batch by batch as its lines arrive.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::failure::Failure;

/// So many lines are read while a batch is being applied.
const LINES_AHEAD: usize = 1 << 16;
const MAX_OPENING_LINES: usize = 10;

/// A temporary file, which only its owner can read.
pub struct Spooled {
    file: NamedTempFile,
    /// What makes its line numbers those of standard input.
    line_offset: u64,
}

pub struct Lines {
    lines: Receiver<io::Result<Vec<u8>>>,
    most_bytes: usize,
    interval: Duration,
    /// The lines of CSV up to its header, with which each batch starts. JSON has none.
    opening: Vec<u8>,
    is_open: bool,
    /// The name by which the header is told from a title.
    column: String,
    count: u64,
    is_in_quotes: bool,
}

pub fn is_standard_input(path: &str) -> bool {
    path == "-" || path == "/dev/stdin"
}

impl Spooled {
    /// All of standard input, if one of `paths` stands for it.
    pub fn if_among(paths: &[String]) -> Result<Option<Self>, Failure> {
        paths
            .iter()
            .any(|path| is_standard_input(path))
            .then(|| Self::of(io::stdin().lock(), 0))
            .transpose()
    }

    fn of(mut content: impl Read, line_offset: u64) -> Result<Self, Failure> {
        let file = NamedTempFile::with_prefix("rowmark-")
            .and_then(|mut file| io::copy(&mut content, &mut file).map(|_| file));
        Ok(Self {
            file: file
                .map_err(|error| Failure::io("cannot keep standard input in a file", &error))?,
            line_offset,
        })
    }

    pub fn path(&self) -> String {
        self.file.path().to_string_lossy().into_owned()
    }

    pub fn options(&self) -> [(String, String); 2] {
        [
            ("origin".into(), "standard input".into()),
            ("lineOffset".into(), self.line_offset.to_string()),
        ]
    }
}

impl Lines {
    pub fn of_standard_input(most_bytes: usize, interval: Duration, column: &str) -> Self {
        let (sender, lines) = mpsc::sync_channel(LINES_AHEAD);
        thread::spawn(move || {
            io::stdin().lock().split(b'\n').try_for_each(|line| sender.send(line))
        });
        let (opening, column) = (Vec::new(), folded(column));
        Self {
            lines,
            most_bytes,
            interval,
            opening,
            is_open: false,
            column,
            count: 0,
            is_in_quotes: false,
        }
    }

    /// Waits for a line, and then for more until the batch is full or old. `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<Spooled>, Failure> {
        let (mut body, mut lines_before, mut deadline) = (Vec::new(), self.count, None::<Instant>);
        while body.len() < self.most_bytes || self.is_in_quotes {
            let line = match deadline.filter(|_| !self.is_in_quotes) {
                Some(deadline) if deadline <= Instant::now() => break,
                Some(deadline) => {
                    self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now()))
                }
                None => self.lines.recv().map_err(RecvTimeoutError::from),
            };
            let Ok(line) = line else { break };
            let mut line =
                line.map_err(|error| Failure::io("cannot read standard input", &error))?;
            line.push(b'\n');
            self.count += 1;
            if !self.is_open && !self.take_opening(&line)? {
                lines_before = self.count;
                continue;
            }
            self.follow_quotes(&line);
            body.extend(line);
            deadline = deadline.or(Instant::now().checked_add(self.interval));
        }
        let line_offset = lines_before.saturating_sub(self.opening_lines() as u64);
        // Input that ends without a header gets its error as a batch.
        let is_due = !body.is_empty()
            || !std::mem::replace(&mut self.is_open, true) && !self.opening.trim_ascii().is_empty();
        is_due
            .then(|| Spooled::of(self.opening.as_slice().chain(&body[..]), line_offset))
            .transpose()
    }

    fn opening_lines(&self) -> usize {
        self.opening.iter().filter(|byte| **byte == b'\n').count()
    }

    /// Returns whether the line is an event.
    fn take_opening(&mut self, line: &[u8]) -> Result<bool, Failure> {
        if line.contains(&0) || line.starts_with(&[0x1f, 0x8b]) || line.starts_with(b"PAR1") {
            return Err(Failure::Other("--follow takes lines of CSV or JSON on standard input, not compressed and not UTF-16".into()));
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        let is_json = text.starts_with(b"{") || text == b"null";
        if is_json {
            self.opening.clear();
        } else {
            self.opening.extend(line);
        }
        let is_header = String::from_utf8_lossy(text)
            .split([',', ';', '\t', '|'])
            .any(|it| folded(it) == self.column);
        self.is_open = is_json || is_header || self.opening_lines() >= MAX_OPENING_LINES;
        Ok(is_json)
    }

    /// A batch must not end within a cell of CSV. A quote opens one only at its start.
    fn follow_quotes(&mut self, line: &[u8]) {
        let mut may_open = true;
        for byte in line.iter().filter(|_| !self.opening.is_empty()) {
            let was_in_quotes = self.is_in_quotes;
            self.is_in_quotes ^= *byte == b'"' && (was_in_quotes || may_open);
            may_open = b",;\t|".contains(byte) || was_in_quotes && !self.is_in_quotes;
        }
    }
}

fn folded(name: &str) -> String {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
