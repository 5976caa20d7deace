//! Rewriting deletes, and no data.
