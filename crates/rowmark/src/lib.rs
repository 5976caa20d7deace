//! DELETE, UPDATE and MERGE on Apache Iceberg tables, without Spark
