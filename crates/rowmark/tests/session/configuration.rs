//! The kinds of table on which every behaviour has to hold.

use std::fmt;

use rowmark_table::WriteMode;

#[derive(Clone, Copy, Debug)]
pub struct Configuration {
    pub format: &'static str,
    pub version: u8,
    pub mode: WriteMode,
}

impl Configuration {
    pub const V2_COPY_ON_WRITE: Self = Self::iceberg(2, WriteMode::CopyOnWrite);
    pub const V2_MERGE_ON_READ: Self = Self::iceberg(2, WriteMode::MergeOnRead);
    pub const V3_COPY_ON_WRITE: Self = Self::iceberg(3, WriteMode::CopyOnWrite);
    pub const V3_MERGE_ON_READ: Self = Self::iceberg(3, WriteMode::MergeOnRead);

    const fn iceberg(version: u8, mode: WriteMode) -> Self {
        Self { format: "iceberg", version, mode }
    }

    /// What goes between the brackets of `TBLPROPERTIES`.
    pub fn properties(self) -> String {
        let modes = ["delete", "update", "merge"]
            .map(|operation| format!("'write.{operation}.mode' = '{}'", self.mode));
        format!("'format-version' = '{}', {}", self.version, modes.join(", "))
    }

    /// The clauses of `CREATE TABLE` that make a table of this kind.
    pub fn using(self) -> String {
        format!("USING {} TBLPROPERTIES ({})", self.format, self.properties())
    }

    pub fn using_with(self, properties: &str) -> String {
        format!("USING {} TBLPROPERTIES ({}, {properties})", self.format, self.properties())
    }

    pub fn labels(self) -> [String; 3] {
        [self.format.to_owned(), format!("v{}", self.version), self.mode.to_string()]
    }

    pub fn has_row_lineage(self) -> bool {
        self.version >= 3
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
            on_every_configuration!(@one $test, v2_copy_on_write, V2_COPY_ON_WRITE);
            on_every_configuration!(@one $test, v2_merge_on_read, V2_MERGE_ON_READ);
            on_every_configuration!(@one $test, v3_copy_on_write, V3_COPY_ON_WRITE);
            on_every_configuration!(@one $test, v3_merge_on_read, V3_MERGE_ON_READ);
        }
    )+};
    (@one $test:ident, $name:ident, $configuration:ident) => {
        #[tokio::test]
        async fn $name() {
            super::$test(crate::configuration::Configuration::$configuration).await;
        }
    };
}
