//! Internal to rowmark: the Apache Iceberg format
