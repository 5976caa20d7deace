//! S3, GCS and Azure as [`Storage`](rowmark_table::Storage). Internal to rowmark: no stability
//! promise.

mod address;
mod aws;
mod bucket;
mod client;
mod disk_cache;
mod failure;
mod options;
mod routes;
mod stores;
mod transport;

pub use aws::AwsSigner;
pub use bucket::CredentialSource;
pub use options::Options;
pub use options::names::is_option;
pub use stores::Stores;
