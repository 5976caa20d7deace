//! Cutting a JSON file into its objects, so that a broken one spoils no other.

use std::io::BufRead;

use rowmark_table::{Error, Result};

use super::Members;
use crate::files::decoding::{Text, TextFile};
use crate::files::typing::BadRow;

pub(in crate::files) struct Objects<'a> {
    file: &'a TextFile,
    text: Text,
    cutter: Cutter,
}

#[derive(Default)]
struct Cutter {
    /// The value that is being read, and its first line.
    value: Vec<u8>,
    start: u64,
    lines: u64,
    is_in_array: bool,
    /// The brackets that are open within the value.
    open: Vec<u8>,
    is_in_string: bool,
    is_escaped: bool,
}

impl<'a> Objects<'a> {
    pub(in crate::files) fn open(file: &'a TextFile) -> Result<Self> {
        Ok(Self { file, text: file.open()?, cutter: Cutter::default() })
    }

    /// Moves to the next value that is not `null`, and returns its first line.
    pub(in crate::files) fn advance(&mut self) -> Result<Option<u64>> {
        self.cutter.reset();
        loop {
            let bytes = self.text.fill_buf().map_err(|error| self.file.unreadable(&error))?;
            let (has_ended, length, end) = (bytes.is_empty(), bytes.len(), self.cutter.take(bytes));
            self.text.consume(end.unwrap_or(length));
            match self.cutter.value.trim_ascii() {
                _ if end.is_none() && !has_ended => {}
                b"" if self.cutter.is_in_array => {
                    return Err(Error::invalid(format!(
                        "{} ends within its array",
                        self.file.name
                    )));
                }
                b"" => return Ok(None),
                b"null" => self.cutter.reset(),
                _ => return Ok(Some(self.line())),
            }
        }
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.cutter.value
    }

    pub(in crate::files) fn members(&self) -> Result<Members<'_>, BadRow> {
        serde_json::from_slice(self.text()).map_err(|error| {
            let cause = error.to_string();
            let fault = match cause.rsplit_once(" at line ") {
                _ if !self.text().starts_with(b"{") => "it is not a JSON object".into(),
                Some((cause, _)) => format!("it is not valid JSON: {cause}"),
                None => cause,
            };
            self.bad(None, fault)
        })
    }

    /// The present value, as a bad row.
    pub(in crate::files) fn bad(&self, column: Option<&str>, fault: String) -> BadRow {
        let content = String::from_utf8_lossy(self.text().trim_ascii()).into_owned();
        let (file, column) = (self.file.name.clone(), column.map(str::to_owned));
        BadRow { file, line: self.line(), column, fault, content }
    }

    fn line(&self) -> u64 {
        self.cutter.start + 1 + self.file.line_offset
    }
}

impl Cutter {
    fn reset(&mut self) {
        self.value.clear();
        self.open.clear();
        (self.is_in_string, self.is_escaped) = (false, false);
    }

    /// Adds `bytes` to the value. If it ends within them, returns how many it used.
    fn take(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            if self.value.is_empty() && !self.starts_value(byte) {
                continue;
            }
            let is_object = self.value.first().unwrap_or(&byte) == &b'{';
            match byte {
                // No string has a line break, and what is no object gets no further than one.
                b'\n' if self.is_in_string || !is_object => return Some(at),
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = self.is_in_string,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b',' | b']'
                    if self.is_in_array && self.open.is_empty() && !self.value.is_empty() =>
                {
                    return Some(at);
                }
                b'{' if self.lost_its_end() => return Some(at),
                b'{' | b'[' => self.open.push(byte),
                b'}' | b']' => drop(self.open.pop()),
                b'\n' => self.lines += 1,
                _ => {}
            }
            self.value.push(byte);
            if is_object && self.open.is_empty() {
                return Some(at + 1);
            }
        }
        None
    }

    fn starts_value(&mut self, byte: u8) -> bool {
        match byte {
            b'\n' => self.lines += 1,
            b' ' | b'\t' | b'\r' | b',' => {}
            b'[' if !self.is_in_array => self.is_in_array = true,
            b']' if self.is_in_array => self.is_in_array = false,
            _ => {
                self.start = self.lines;
                return true;
            }
        }
        false
    }

    /// Whether an object that starts now, on a new line, cannot be part of the value.
    fn lost_its_end(&self) -> bool {
        let is_one_line = self.lines == self.start + 1 && self.value.ends_with(b"\n");
        is_one_line && self.value.trim_ascii().len() > 1 && !self.value.trim_ascii().ends_with(b"[")
    }
}
