//! Hashes, and bytes as text.

pub(super) const FUNCTIONS: &[super::Scalar] = &[];

/// An odd number of digits has a zero in front.
pub(crate) fn unhex(digits: &str) -> Option<Vec<u8>> {
    let nibbles: Vec<u32> =
        digits.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    Some(
        nibbles
            .rchunks(2)
            .rev()
            .map(|pair| pair.iter().fold(0, |byte, nibble| byte << 4 | *nibble as u8))
            .collect(),
    )
}
