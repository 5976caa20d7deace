//! Catalogs, which turn names into tables. Internal to rowmark: no stability promise.

mod catalog;
mod config;
mod directory;
mod format;
mod profile;
mod registration;
mod rest;
mod sql;
mod table_defaults;
mod warehouse;

pub use catalog::{Catalog, Found, Namespace, Placed, TableName};
pub use config::{CatalogConfig, Catalogs};
pub use format::Format;
pub use profile::{DEFAULT_NAMESPACE, Profile};
pub use sql::PathTables;
pub use table_defaults::without_defaults;
pub use warehouse::Warehouse;
