//! Bytes to text, in pieces: UTF-8, or the UTF-16 that Windows tools write.

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Default)]
pub struct Decoder {
    /// Known after the first two bytes.
    encoding: Option<Encoding>,
    /// The start of a character whose end has not arrived.
    pending: Vec<u8>,
    has_given_text: bool,
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16(fn([u8; 2]) -> u16),
}

impl Decoder {
    /// The text in `bytes`, and whether it is all of them: nothing is replaced or skipped, since it
    /// could end up in a table. No bytes means the end.
    pub fn decode(&mut self, bytes: &[u8]) -> (String, bool) {
        self.pending.extend(bytes);
        if self.encoding.is_none() && self.pending.len() < 2 && !bytes.is_empty() {
            return (String::new(), true);
        }
        let (mut text, used, may_continue) =
            match self.encoding.get_or_insert_with(|| guess(&self.pending)) {
                Encoding::Utf8 => utf8(&self.pending),
                Encoding::Utf16(unit) => utf16(&self.pending, *unit),
            };
        self.pending.drain(..used);
        if !self.has_given_text && text.starts_with(BYTE_ORDER_MARK) {
            text.remove(0);
        }
        self.has_given_text |= used > 0;
        (text, self.pending.is_empty() || may_continue && !bytes.is_empty())
    }
}

/// Without a byte order mark, this rests on SQL starting with an ASCII character.
fn guess(start: &[u8]) -> Encoding {
    match start {
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => Encoding::Utf16(u16::from_be_bytes),
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => Encoding::Utf16(u16::from_le_bytes),
        _ => Encoding::Utf8,
    }
}

/// The valid start of `bytes`, its size, and whether the rest could be part of one character.
fn utf8(bytes: &[u8]) -> (String, usize, bool) {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let may_continue =
        str::from_utf8(&bytes[text.len()..]).is_err_and(|error| error.error_len().is_none());
    (text.into(), text.len(), may_continue)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, usize, bool) {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
    let used = 2 * text.encode_utf16().count();
    (text, used, bytes.len() - used < 4)
}
