//! Keyed hashes and encryption, for values that must not stand in the clear.

use std::fmt;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use crate::{Error, Result};

/// The first 128 bits of a keyed BLAKE3 hash.
pub type Digest = u128;

/// The keys that one table derives from the configured secret. No hash means anything in another.
#[derive(Clone)]
pub struct Secret {
    hashing: [u8; 32],
    sealing: [u8; 32],
    pub(super) fingerprint: String,
}

impl Secret {
    pub(super) fn derive(secret: &str, table_id: &str) -> Self {
        let material = format!("{table_id}/{secret}");
        let key = |purpose| blake3::derive_key(purpose, material.as_bytes());
        Self {
            hashing: key("rowmark 1 hashing"),
            sealing: key("rowmark 1 sealing"),
            fingerprint: hex::encode(&key("rowmark 1 fingerprint")[..16]),
        }
    }

    pub fn hash(&self, bytes: &[u8]) -> Digest {
        digest_of(&blake3::keyed_hash(&self.hashing, bytes))
    }

    /// For telling rows apart within one run, where nothing has to be hidden.
    pub fn plain_hash(bytes: &[u8]) -> Digest {
        digest_of(&blake3::hash(bytes))
    }

    /// A random nonce, and then `plain` under ChaCha20-Poly1305. Only the same `label` opens it.
    pub fn seal(&self, label: &str, mut plain: Vec<u8>) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = random_bytes()?;
        self.cipher()?
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(label),
                &mut plain,
            )
            .map_err(Error::internal)?;
        Ok([&nonce[..], &plain].concat())
    }

    /// `None` if `sealed` was changed, or sealed under another key or label.
    pub fn open(&self, label: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk()?;
        let (nonce, mut rest) = (Nonce::assume_unique_for_key(*nonce), rest.to_vec());
        Some(self.cipher().ok()?.open_in_place(nonce, Aad::from(label), &mut rest).ok()?.to_vec())
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.sealing);
        key.map(LessSafeKey::new).map_err(Error::internal)
    }
}

/// From the operating system, and never from an injected source, which a test makes predictable.
pub(super) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| Error::unavailable("the system gives no random numbers"))
}

fn digest_of(hash: &blake3::Hash) -> Digest {
    Digest::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret({})", self.fingerprint)
    }
}
