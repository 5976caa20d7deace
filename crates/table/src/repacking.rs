//! Rewriting a table's deletes and metadata, and none of its data.

pub trait Repacking {}
