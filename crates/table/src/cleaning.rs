//! Forgetting old states of a table, and finding the files that nothing needs any more.

pub trait Cleaning {}
