//! The stores against a server on loopback. Whole tables on them are tested in `tests/interop`.

#![allow(clippy::unwrap_used, clippy::panic)]

mod cache;
mod credentials;
mod options;
mod ranges;
mod support;
