//! A table's metadata, as tables.

pub trait Inspection {}
