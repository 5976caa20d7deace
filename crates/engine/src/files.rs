//! Plain files as read-only tables: ``parquet.`path` ``, ``csv.`path` `` and ``json.`path` ``.

mod csv;
mod json;
mod listing;
mod objects;
mod parquet;
mod text;

use std::collections::BTreeMap;

use rowmark_spark::Relation;
use rowmark_table::{Error, Result};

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
    pub(crate) async fn relation(&self, run: &Run<'_>) -> Result<Relation> {
        let known: &[&str] = if self.format == FileFormat::Csv { csv::OPTIONS } else { &[] };
        if let Some(key) = self
            .options
            .keys()
            .find(|key| !known.iter().any(|known| known.eq_ignore_ascii_case(key)))
        {
            return Err(Error::unsupported(format!("the option `{key}` is not supported"))
                .suggesting(key, known.iter().copied()));
        }
        let listed = listing::list(run.env.storage.as_ref(), &self.path).await?;
        match self.format {
            FileFormat::Parquet => parquet::relation(run, &self.path, listed).await,
            FileFormat::Csv => text::relation(run, csv::Csv::new(self)?, listed).await,
            FileFormat::Json => text::relation(run, json::Json, listed).await,
        }
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}
