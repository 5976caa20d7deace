//! Single values: partition values, bounds, literals in filters, defaults.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// One non-NULL value. It does not carry its type, so widening a column leaves it as it is.
///
/// Values order as they do in Spark: NaN is the largest float, and `-0.0` equals `0.0`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Boolean(bool),
    /// Any integer; also a date, time or timestamp, as a count of its type's units.
    Int(i64),
    Float(#[serde(with = "float_bits")] f64),
    /// The unscaled digits.
    Decimal(i128),
    String(String),
    /// Binary, fixed, or the 16 bytes of a UUID.
    Bytes(Vec<u8>),
    /// A struct's fields in order, or a list's elements. Only defaults are nested.
    Sequence(Vec<Option<Value>>),
    Map(Vec<(Value, Option<Value>)>),
}

impl Value {
    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(float) if float.is_nan())
    }

    /// The first `width` characters or bytes, which sort at or below the whole value.
    #[must_use]
    pub fn prefix(&self, width: usize) -> Self {
        match self {
            Self::String(text) => Self::String(text.chars().take(width).collect()),
            Self::Bytes(bytes) => Self::Bytes(bytes.iter().copied().take(width).collect()),
            other => other.clone(),
        }
    }

    /// A value of at most `width` characters or bytes that sorts at or above this one, if any.
    pub fn shortened_upper_bound(&self, width: usize) -> Option<Self> {
        let prefix = self.prefix(width);
        if prefix == *self { Some(prefix) } else { prefix.above_all_extensions() }
    }

    /// A value that sorts above every string or binary that starts with this one, if any.
    pub fn above_all_extensions(&self) -> Option<Self> {
        match self {
            Self::String(text) => text.char_indices().rev().find_map(|(at, last)| {
                let next = (last..=char::MAX).nth(1)?;
                Some(Self::String(format!("{}{next}", &text[..at])))
            }),
            Self::Bytes(bytes) => {
                let at = bytes.iter().rposition(|byte| *byte != u8::MAX)?;
                Some(Self::Bytes([&bytes[..at], &[bytes[at] + 1]].concat()))
            }
            _ => None,
        }
    }

    /// The shortest big-endian two's complement form of a decimal's digits.
    pub fn decimal_to_bytes(digits: i128) -> Vec<u8> {
        let sign_bits = if digits < 0 { digits.leading_ones() } else { digits.leading_zeros() };
        digits.to_be_bytes()[(sign_bits as usize - 1) / 8..].to_vec()
    }

    /// Reads big-endian two's complement digits of 1 to 16 bytes.
    pub fn decimal_from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut padded = [if *bytes.first()? >= 0x80 { 0xff } else { 0 }; 16];
        padded[16_usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
        Some(Self::Decimal(i128::from_be_bytes(padded)))
    }

    pub(crate) fn kind(&self) -> u8 {
        match self {
            Self::Boolean(_) => 0,
            Self::Int(_) => 1,
            Self::Float(_) => 2,
            Self::Decimal(_) => 3,
            Self::String(_) => 4,
            Self::Bytes(_) => 5,
            Self::Sequence(_) => 6,
            Self::Map(_) => 7,
        }
    }
}

/// The one representative of all floats that equal `float`.
fn canonical(float: f64) -> f64 {
    if float.is_nan() { f64::NAN } else { float + 0.0 }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(left), Self::Boolean(right)) => left.cmp(right),
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => {
                canonical(*left).total_cmp(&canonical(*right))
            }
            (Self::Decimal(left), Self::Decimal(right)) => left.cmp(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            (Self::Sequence(left), Self::Sequence(right)) => left.cmp(right),
            (Self::Map(left), Self::Map(right)) => left.cmp(right),
            _ => self.kind().cmp(&other.kind()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Boolean(boolean) => boolean.hash(state),
            Self::Int(int) => int.hash(state),
            Self::Float(float) => canonical(*float).to_bits().hash(state),
            Self::Decimal(digits) => digits.hash(state),
            Self::String(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Sequence(items) => items.hash(state),
            Self::Map(entries) => entries.hash(state),
        }
    }
}

/// JSON has no NaN or infinity, so floats travel as their bits.
mod float_bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(float: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(float.to_bits())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        u64::deserialize(deserializer).map(f64::from_bits)
    }
}
