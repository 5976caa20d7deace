//! Deleting the files that a table no longer needs.
