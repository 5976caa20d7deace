//! The kinds of table on which every behaviour has to hold.

use std::fmt;

use rowmark_table::WriteMode;

/// What a Delta table needs before its columns can be renamed, dropped or widened.
const FREE_COLUMNS: &str =
    "'delta.columnMapping.mode' = 'name', 'delta.enableTypeWidening' = 'true'";
const FEATURES: &str = "'delta.enableRowTracking' = 'true', 'delta.enableChangeDataFeed' = 'true', \
    'delta.enableInCommitTimestamps' = 'true', 'delta.checkpointInterval' = '3'";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Configuration {
    pub format: Format,
    pub mode: WriteMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With its format version.
    Iceberg(u8),
    Delta,
    /// With the table features that ask the most of a writer.
    DeltaWithFeatures,
}

impl Configuration {
    pub const V2_COPY_ON_WRITE: Self = Self::copying(Format::Iceberg(2));
    pub const V2_MERGE_ON_READ: Self = Self::marking(Format::Iceberg(2));
    pub const V3_COPY_ON_WRITE: Self = Self::copying(Format::Iceberg(3));
    pub const V3_MERGE_ON_READ: Self = Self::marking(Format::Iceberg(3));
    pub const DELTA_COPY_ON_WRITE: Self = Self::copying(Format::Delta);
    pub const DELTA_MERGE_ON_READ: Self = Self::marking(Format::Delta);
    pub const DELTA_WITH_FEATURES: Self = Self::marking(Format::DeltaWithFeatures);

    const fn copying(format: Format) -> Self {
        Self { format, mode: WriteMode::CopyOnWrite }
    }

    const fn marking(format: Format) -> Self {
        Self { format, mode: WriteMode::MergeOnRead }
    }

    /// The word after `USING`.
    pub fn provider(self) -> &'static str {
        if self.is_delta() { "delta" } else { "iceberg" }
    }

    /// What goes between the brackets of `TBLPROPERTIES`.
    pub fn properties(self) -> String {
        let vectors = format!("'delta.enableDeletionVectors' = '{}'", self.marks_rows());
        match self.format {
            Format::Iceberg(version) => {
                let modes = ["delete", "update", "merge"]
                    .map(|operation| format!("'write.{operation}.mode' = '{}'", self.mode));
                format!("'format-version' = '{version}', {}", modes.join(", "))
            }
            Format::Delta => vectors,
            Format::DeltaWithFeatures => format!("{vectors}, {FREE_COLUMNS}, {FEATURES}"),
        }
    }

    /// The properties, and any that are needed to rename, drop or widen a column.
    pub fn alterable(self) -> String {
        match self.format {
            Format::Delta => format!("{}, {FREE_COLUMNS}", self.properties()),
            _ => self.properties(),
        }
    }

    /// The clauses of `CREATE TABLE` that make a table of this kind.
    pub fn using(self) -> String {
        format!("USING {} TBLPROPERTIES ({})", self.provider(), self.properties())
    }

    pub fn using_with(self, properties: &str) -> String {
        format!("USING {} TBLPROPERTIES ({}, {properties})", self.provider(), self.properties())
    }

    pub fn labels(self) -> Vec<String> {
        let variant = match self.format {
            Format::Iceberg(version) => Some(format!("v{version}")),
            Format::Delta => None,
            Format::DeltaWithFeatures => Some("features".to_owned()),
        };
        let labels = [Some(self.provider().to_owned()), variant, Some(self.mode.to_string())];
        labels.into_iter().flatten().collect()
    }

    /// A number for the format, by which configurations share out work.
    pub fn variant(self) -> u8 {
        match self.format {
            Format::Iceberg(version) => version,
            Format::Delta => 4,
            Format::DeltaWithFeatures => 5,
        }
    }

    /// Gives each configuration random choices of its own, so that together they cover more.
    pub fn stream(self, seed: u64) -> u64 {
        seed << 8 | (u64::from(self.variant()) * 2 + u64::from(self.marks_rows()))
    }

    pub fn codec_property(self) -> &'static str {
        match self.is_delta() {
            true => "delta.parquet.compression.codec",
            false => "write.parquet.compression-codec",
        }
    }

    pub fn is_delta(self) -> bool {
        !matches!(self.format, Format::Iceberg(_))
    }

    pub fn has_row_lineage(self) -> bool {
        matches!(self.format, Format::Iceberg(3..) | Format::DeltaWithFeatures)
    }

    pub fn marks_rows(self) -> bool {
        self.mode == WriteMode::MergeOnRead
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.labels().join(" "))
    }
}

/// Makes one test for each configuration out of each `async fn(Configuration)`.
macro_rules! on_every_configuration {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            test_on!($test, v2_copy_on_write, V2_COPY_ON_WRITE);
            test_on!($test, v2_merge_on_read, V2_MERGE_ON_READ);
            test_on!($test, v3_copy_on_write, V3_COPY_ON_WRITE);
            test_on!($test, v3_merge_on_read, V3_MERGE_ON_READ);
            test_on!($test, delta_copy_on_write, DELTA_COPY_ON_WRITE);
            test_on!($test, delta_merge_on_read, DELTA_MERGE_ON_READ);
        }
    )+};
}

/// The same for the configuration that a new table of each format has by default.
macro_rules! on_both_formats {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            test_on!($test, v3_merge_on_read, V3_MERGE_ON_READ);
            test_on!($test, delta_merge_on_read, DELTA_MERGE_ON_READ);
        }
    )+};
}

/// The same for each way of recording marks.
macro_rules! on_every_marking_table {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            test_on!($test, v2_merge_on_read, V2_MERGE_ON_READ);
            test_on!($test, v3_merge_on_read, V3_MERGE_ON_READ);
            test_on!($test, delta_merge_on_read, DELTA_MERGE_ON_READ);
        }
    )+};
}

/// The same for Delta, with deletion vectors and without.
macro_rules! on_delta {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            test_on!($test, delta_copy_on_write, DELTA_COPY_ON_WRITE);
            test_on!($test, delta_merge_on_read, DELTA_MERGE_ON_READ);
        }
    )+};
}

macro_rules! test_on {
    ($test:ident, $name:ident, $configuration:ident) => {
        #[tokio::test]
        async fn $name() {
            super::$test(crate::configuration::Configuration::$configuration).await;
        }
    };
}
