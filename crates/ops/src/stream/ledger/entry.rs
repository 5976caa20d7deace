//! What the ledger says of one hash: a letter, the time in milliseconds, and any sequence.

use rowmark_table::Value;

#[derive(Clone, Debug)]
pub(crate) enum Entry {
    /// By an event with this sequence.
    Deleted(Value),
    Erased,
    Batch,
}

#[derive(Clone, Copy)]
pub(super) struct Retentions {
    pub now_ms: i64,
    pub deleted_ms: i64,
    pub erased_ms: i64,
}

impl Entry {
    pub(super) fn encode(&self, time_ms: i64) -> Vec<u8> {
        let (letter, sequence): (u8, &[u8]) = match self {
            Self::Erased => (b'E', &[]),
            Self::Batch => (b'B', &[]),
            Self::Deleted(Value::Int(number)) => (b'i', &number.to_be_bytes()),
            Self::Deleted(Value::Float(number)) => (b'f', &number.to_be_bytes()),
            Self::Deleted(Value::Decimal(digits)) => (b'd', &digits.to_be_bytes()),
            Self::Deleted(Value::String(text)) => (b's', text.as_bytes()),
            Self::Deleted(Value::Bytes(bytes)) => (b'b', bytes),
            // No other value is a sequence.
            Self::Deleted(_) => (b'?', &[]),
        };
        [&[letter][..], &time_ms.to_be_bytes(), sequence].concat()
    }

    /// With its time.
    pub(super) fn decode(payload: &[u8]) -> Option<(Self, i64)> {
        let (letter, rest) = payload.split_first()?;
        let (time_ms, sequence) = rest.split_first_chunk()?;
        let entry = match letter {
            b'E' => Self::Erased,
            b'B' => Self::Batch,
            b'i' => Self::Deleted(Value::Int(i64::from_be_bytes(sequence.try_into().ok()?))),
            b'f' => Self::Deleted(Value::Float(f64::from_be_bytes(sequence.try_into().ok()?))),
            b'd' => Self::Deleted(Value::Decimal(i128::from_be_bytes(sequence.try_into().ok()?))),
            b's' => Self::Deleted(Value::String(str::from_utf8(sequence).ok()?.to_owned())),
            b'b' => Self::Deleted(Value::Bytes(sequence.to_vec())),
            _ => return None,
        };
        Some((entry, i64::from_be_bytes(*time_ms)))
    }
}

impl Retentions {
    pub fn keep(self, entry: &Entry, time_ms: i64) -> bool {
        match entry {
            Entry::Deleted(_) => self.keep_deleted(time_ms),
            Entry::Erased => self.now_ms.saturating_sub(time_ms) <= self.erased_ms,
            Entry::Batch => true,
        }
    }

    pub fn keep_deleted(self, time_ms: i64) -> bool {
        self.now_ms.saturating_sub(time_ms) <= self.deleted_ms
    }
}
