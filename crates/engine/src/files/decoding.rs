//! The bytes of a text file as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::bufread::MultiGzDecoder;
use rowmark_table::{Error, Result, Storage, is_remote};

use super::listing::ListedFile;
use super::objects::ObjectReader;

const CHUNK_BYTES: usize = 64 << 10;
/// The longest character of UTF-8.
const CHARACTER_BYTES: usize = 4;

#[derive(Debug)]
pub(super) struct TextFile {
    pub(super) listed: ListedFile,
    pub(super) storage: Arc<dyn Storage>,
    pub(super) encoding: Option<&'static Encoding>,
    /// What messages call the file, and what they add to its line numbers.
    pub(super) name: Arc<str>,
    pub(super) line_offset: u64,
}

/// Nothing is ever replaced or skipped, since it could end up in a table.
pub(super) struct Text {
    bytes: Box<dyn Read>,
    /// Not yet decoded.
    pending: Vec<u8>,
    /// `None` for as long as all is ASCII.
    decoder: Option<Decoder>,
    decoded: Vec<u8>,
    consumed: usize,
    lines: usize,
    has_ended: bool,
}

impl TextFile {
    /// The file may be gzipped. Without an option or a byte-order mark, its first character beyond
    /// ASCII tells UTF-8 from Windows-1252.
    pub(super) fn open(&self) -> Result<Text> {
        let ListedFile { path, size, .. } = &self.listed;
        let unreadable = |error| self.unreadable(&error);
        let mut file = BufReader::<Box<dyn Read>>::new(if is_remote(path) {
            Box::new(ObjectReader::new(self.storage.clone(), path, *size))
        } else {
            // Both readings have to see the same rows, even of a file that grows.
            Box::new(File::open(path).map_err(unreadable)?.take(*size))
        });
        let is_gzip = file.fill_buf().map_err(unreadable)?.starts_with(&[0x1f, 0x8b]);
        let mut bytes: Box<dyn Read> =
            if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut pending = Vec::new();
        bytes
            .by_ref()
            .take(CHARACTER_BYTES as u64)
            .read_to_end(&mut pending)
            .map_err(unreadable)?;
        let by_start = match pending[..] {
            [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0] => {
                return Err(Error::invalid(format!(
                    "{} is a spreadsheet or an archive",
                    self.name
                ))
                .with_hint("save it as CSV"));
            }
            [0, 0, ..] | [_, _, 0, 0] => {
                return Err(Error::invalid(format!("{} is UTF-32, or not text at all", self.name))
                    .with_hint("save the file as UTF-8"));
            }
            [0, ..] => Some(UTF_16BE),
            [_, 0, ..] => Some(UTF_16LE),
            _ => Encoding::for_bom(&pending).map(|(encoding, _)| encoding),
        };
        let decoder = self.encoding.or(by_start).map(Encoding::new_decoder);
        Ok(Text {
            bytes,
            pending,
            decoder,
            decoded: Vec::new(),
            consumed: 0,
            lines: 0,
            has_ended: false,
        })
    }

    pub(super) fn unreadable(&self, error: &io::Error) -> Error {
        let message = format!("cannot read {}: {error}", self.name);
        match error.kind() {
            io::ErrorKind::InvalidData => Error::invalid(message)
                .with_hint("if it has another encoding, give the option `encoding` (--encoding)"),
            io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof => Error::invalid(message),
            _ => Error::unavailable(message),
        }
    }
}

impl Text {
    fn decode_more(&mut self) -> io::Result<()> {
        let is_last =
            self.bytes.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.pending)? == 0;
        self.lines += self.decoded.iter().filter(|byte| **byte == b'\n').count();
        self.decoded.clear();
        (self.consumed, self.has_ended) = (0, is_last);
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => {
                let (ascii, rest) =
                    self.pending.split_at(Encoding::ascii_valid_up_to(&self.pending));
                if rest.is_empty() || rest.len() < CHARACTER_BYTES && !is_last {
                    self.decoded.extend(self.pending.drain(..ascii.len()));
                    return Ok(());
                }
                let is_utf8 =
                    Encoding::utf8_valid_up_to(&rest[..rest.len().min(CHARACTER_BYTES)]) > 0;
                let encoding = if is_utf8 { UTF_8 } else { WINDOWS_1252 };
                self.decoder.insert(encoding.new_decoder_without_bom_handling())
            }
        };
        let room = decoder.max_utf8_buffer_length_without_replacement(self.pending.len());
        self.decoded.resize(room.unwrap_or_default(), 0);
        let (outcome, _, written) =
            decoder.decode_to_utf8_without_replacement(&self.pending, &mut self.decoded, is_last);
        self.decoded.truncate(written);
        self.pending.clear();
        if outcome == DecoderResult::InputEmpty {
            return Ok(());
        }
        let line = self.lines + self.decoded.split(|byte| *byte == b'\n').count();
        let fault = format!("line {line} is not {}", decoder.encoding().name());
        Err(io::Error::new(io::ErrorKind::InvalidData, fault))
    }
}

impl BufRead for Text {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.decoded.len() && !self.has_ended {
            self.decode_more()?;
        }
        Ok(&self.decoded[self.consumed..])
    }

    fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|bytes| self.consume(*bytes))
    }
}
