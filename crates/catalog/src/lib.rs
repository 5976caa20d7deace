//! Catalogs, which turn names into tables. Internal to rowmark: no stability promise.

mod catalog;
mod embedded;
mod format;
mod table_defaults;

pub use catalog::{Catalog, Found, Namespace, TableName};
pub use embedded::{DEFAULT_NAMESPACE, PathTables, Warehouse};
pub use format::Format;
pub use table_defaults::without_defaults;
