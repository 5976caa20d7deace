//! The statements of a script, each as soon as its `;` has arrived.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::mem;
use std::path::Path;

use rowmark_sql::{Piece, Splitter};

use crate::decoder::Decoder;
use crate::failure::Failure;

const CHUNK_BYTES: usize = 64 << 10;

pub struct Script {
    /// The path of the file, if the script is one.
    pub name: Option<String>,
    /// `None` once it has ended or failed.
    source: Option<Box<dyn Read>>,
    chunk: Vec<u8>,
    decoder: Decoder,
    splitter: Splitter,
    ready: VecDeque<Result<Piece, Failure>>,
}

impl Script {
    pub fn text(sql: String) -> Self {
        Self::new(None, Box::new(io::Cursor::new(sql)))
    }

    pub fn file(path: &Path) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let file = File::open(path)
            .map_err(|error| Failure::io(&format!("cannot read {name}"), &error))?;
        Ok(Self::new(Some(name), Box::new(file)))
    }

    pub fn standard_input() -> Self {
        Self::new(None, Box::new(io::stdin()))
    }

    fn new(name: Option<String>, source: Box<dyn Read>) -> Self {
        let (decoder, splitter, ready) = Default::default();
        Self { name, source: Some(source), chunk: vec![0; CHUNK_BYTES], decoder, splitter, ready }
    }

    /// Returns whether there may be more to read.
    fn read(&mut self, source: &mut dyn Read) -> Result<bool, Failure> {
        let name = self.name.as_deref().unwrap_or("standard input");
        let bytes = match source.read(&mut self.chunk) {
            Ok(length) => &self.chunk[..length],
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            Err(error) => return Err(Failure::io(&format!("cannot read {name}"), &error)),
        };
        let (text, is_valid) = self.decoder.decode(bytes);
        self.ready.extend(self.splitter.push(&text).into_iter().map(Ok));

        if !is_valid {
            let line = self.splitter.line();
            let message =
                format!("line {line} of {name} is not Unicode text; save the script as UTF-8");
            return Err(Failure::Other(message));
        }
        if bytes.is_empty() {
            self.ready.extend(mem::take(&mut self.splitter).finish().map(Ok));
        }
        Ok(!bytes.is_empty())
    }
}

impl Iterator for Script {
    type Item = Result<Piece, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let mut source = self.source.take()?;
            match self.read(&mut source) {
                Ok(is_open) => self.source = is_open.then_some(source),
                Err(failure) => self.ready.push_back(Err(failure)),
            }
        }
        self.ready.pop_front()
    }
}
