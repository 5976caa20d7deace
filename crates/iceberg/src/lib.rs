//! The Apache Iceberg format. Internal to rowmark: no stability promise.
//!
//! A catalog supplies a [`MetadataStore`], which says where a table's metadata is and swaps it for
//! the next. [`open_table`] and [`stage_table`] make a table of the model out of that.

mod avro;
mod cleaning;
mod commit;
mod context;
mod define;
mod delete_index;
mod history;
mod inspection;
mod locations;
mod manifest;
mod metadata;
mod past;
mod path_table;
mod plan;
mod properties;
mod purge;
mod repacking;
mod reserved;
mod rest;
mod snapshot;
mod store;
mod table;
mod write_rules;

pub use commit::puffin::puffin_blob_bytes;
pub use metadata::{MetadataFile, is_metadata_file};
pub use path_table::{PathOptions, open_path};
pub use properties::FORMAT_VERSION;
pub use purge::Purge;
pub use rest::{NewTable, commit_request, create_request};
pub use store::MetadataStore;
pub use table::{open_table, stage_table};
