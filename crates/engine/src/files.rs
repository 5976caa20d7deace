//! Plain files as read-only tables: ``parquet.`path` ``, ``csv.`path` `` and ``json.`path` ``.
//!
//! A text file is read twice. Its format cuts it into cells; [`survey`] finds out from all of them
//! how the file spells numbers and dates; and [`typing`] then makes values of them.

mod csv;
mod debezium;
mod decoding;
mod destination;
mod intake;
mod json;
mod listing;
mod objects;
mod options;
mod parquet;
mod reader_thread;
mod spelling;
mod survey;
mod text;
mod typing;

use std::collections::BTreeMap;
use std::sync::Arc;

use rowmark_spark::Relation;
use rowmark_sql::Name;
use rowmark_table::Result;

pub(crate) use self::parquet::pin_one;
pub use debezium::Envelope;
pub(crate) use destination::Destination;
pub use intake::{InputFormat, Intake, Taken, input_files};
pub use typing::{BadRow, Portion};

use self::options::Options;
use crate::run::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Parquet,
    Csv,
    Json,
}

/// A file, a folder of files, or a glob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files {
    pub format: FileFormat,
    pub path: String,
    pub options: BTreeMap<String, String>,
}

impl Files {
    /// The statement calls them `name`.
    pub(crate) async fn relation(&self, run: &Run<'_>, name: &Name) -> Result<Relation> {
        let options = Options(&self.options);
        options.check(match self.format {
            FileFormat::Parquet => &[],
            FileFormat::Csv => &[options::OF_TEXT, csv::OPTIONS],
            FileFormat::Json => &[options::OF_TEXT, json::OPTIONS],
        })?;
        let listed = listing::list(run.env.storage.as_ref(), &self.path).await?;
        let expected = run.destination.get().map(|it| it.expected_of(name)).unwrap_or_default();
        let format: text::Format = match self.format {
            FileFormat::Parquet => return parquet::relation(run, &self.path, listed).await,
            FileFormat::Csv => Arc::new(csv::Csv::new(options, &expected.fields)?),
            FileFormat::Json => Arc::new(json::Json),
        };
        text::relation(run, format, options.conventions()?, expected, listed).await
    }
}
