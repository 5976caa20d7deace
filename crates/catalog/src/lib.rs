//! Catalogs, which turn names into tables. Internal to rowmark: no stability promise.

mod catalog;
mod embedded;
mod table_defaults;

pub use catalog::{Catalog, Namespace, TableName};
pub use embedded::{DEFAULT_NAMESPACE, open_embedded};
