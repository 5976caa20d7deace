//! Metadata files: their names, and their bytes.

use std::borrow::Cow;
use std::io::{Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use rowmark_table::{Cache, Environment, Error, Result, limits};

use super::{JsonObject, MetadataLogEntry, TableMetadata};
use crate::properties::{CommitSettings, metadata_folder};
use crate::purge::own_folders;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Roughly how much more room metadata takes in memory than as JSON.
const EXPANSION: usize = 2;
/// More than one commit usually adds to the JSON.
const COMMIT_BYTES: usize = 8 << 10;

/// One version of a table's metadata, and where it is stored.
#[derive(Debug)]
pub struct MetadataFile {
    location: String,
    pub(crate) metadata: Arc<TableMetadata>,
    json_bytes: usize,
}

/// A metadata file that is yet to be written.
pub(crate) struct NewMetadataFile {
    pub file: Arc<MetadataFile>,
    pub content: Bytes,
    /// Earlier metadata files that its log no longer lists.
    pub unlisted: Vec<String>,
}

impl MetadataFile {
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The folder that the table writes to.
    pub fn table_location(&self) -> &str {
        self.metadata.location.trim_end_matches('/')
    }

    /// Its location, and the folders of its data and its metadata.
    pub fn folders(&self) -> [String; 3] {
        own_folders(&self.metadata)
    }

    /// The folder that the table writes its metadata to.
    pub fn metadata_folder(&self) -> String {
        metadata_folder(&self.metadata)
    }

    /// Reads a file that a catalog names, through the cache: such a name is never used twice.
    pub async fn load(location: &str, env: &Environment) -> Result<Arc<Self>> {
        let read = async {
            let file = Self::read(location, env).await?;
            file.forget_earlier(&env.cache);
            let size = file.json_bytes * EXPANSION;
            Ok((file, size))
        };
        env.cache.get_or_load(location, read).await
    }

    /// The same, for a file that is new to the catalog: its name may have been another's before.
    pub async fn reload(location: &str, env: &Environment) -> Result<Arc<Self>> {
        let file = Arc::new(Self::read(location, env).await?);
        file.remember(&env.cache);
        Ok(file)
    }

    /// Metadata that a catalog has sent, with the location of its file.
    pub fn served(location: &str, json: &[u8]) -> Result<Arc<Self>> {
        let metadata = Arc::new(TableMetadata::parse(json, location)?);
        Ok(Arc::new(Self { location: location.to_owned(), metadata, json_bytes: json.len() }))
    }

    pub(crate) async fn read(location: &str, env: &Environment) -> Result<Self> {
        let content = env.storage.read(location).await?;
        let json = decompress(&content).map_err(|error| Error::corrupt(location, error))?;
        limits::METADATA.check(json.len() as u64, location)?;
        let metadata = Arc::new(TableMetadata::parse(&json, location)?);
        Ok(Self { location: location.to_owned(), metadata, json_bytes: json.len() })
    }

    pub(crate) fn remember(self: &Arc<Self>, cache: &Cache) {
        self.forget_earlier(cache);
        cache.put(&self.location, self.clone(), self.json_bytes * EXPANSION);
    }

    /// Each holds all snapshots, so they would soon fill the cache. The one just before stays, for
    /// readers that have only now been told its name, unless no later log will list it.
    fn forget_earlier(&self, cache: &Cache) {
        let log = &self.metadata.metadata_log;
        for earlier in log.iter().rev().skip(usize::from(log.len() > 1)) {
            cache.forget::<Self>(&earlier.metadata_file);
        }
    }

    /// The file that follows `base` and holds `metadata`.
    pub(crate) fn following(
        base: Option<&Self>,
        mut metadata: TableMetadata,
        settings: &CommitSettings,
        env: &Environment,
    ) -> Result<NewMetadataFile> {
        metadata.metadata_log.extend(base.map(|base| MetadataLogEntry {
            timestamp_ms: base.metadata.last_updated_ms,
            metadata_file: base.location.clone(),
            other: JsonObject::new(),
        }));
        let excess = metadata.metadata_log.len().saturating_sub(settings.previous_versions);
        let unlisted = metadata.metadata_log.drain(..excess).map(|it| it.metadata_file).collect();
        metadata.table_uuid.get_or_insert_with(|| env.ids.uuid().to_string());
        metadata.seal();

        let version = base.and_then(|base| version_in_name(&base.location)).map_or(0, |it| it + 1);
        let codec = if settings.gzip_metadata { ".gz" } else { "" };
        let (folder, id) = (&settings.metadata_folder, env.ids.uuid());
        let location = format!("{folder}/{version:05}-{id}{codec}.metadata.json");
        metadata.source.clone_from(&location);
        let mut json = Vec::with_capacity(base.map_or(0, |it| it.json_bytes) + COMMIT_BYTES);
        serde_json::to_writer(&mut json, &metadata).map_err(Error::internal)?;
        let file =
            Arc::new(Self { location, metadata: Arc::new(metadata), json_bytes: json.len() });
        let content = if settings.gzip_metadata { gzip(&json)? } else { json };
        Ok(NewMetadataFile { file, content: content.into(), unlisted })
    }
}

/// Goes by the name alone.
pub fn is_metadata_file(location: &str) -> bool {
    location.ends_with(".metadata.json") || location.ends_with(".metadata.json.gz")
}

/// The 3 of `v3.metadata.json` or `00003-<uuid>.metadata.json`.
pub(crate) fn version_in_name(location: &str) -> Option<u64> {
    let name = location.rsplit('/').next()?;
    let (digits, _) = match name.strip_prefix('v') {
        Some(rest) => rest.split_once('.')?,
        None => name.split_once('-')?,
    };
    digits.parse::<u32>().ok().map(u64::from)
}

/// Stops once the result is beyond the limit.
fn decompress(content: &[u8]) -> std::io::Result<Cow<'_, [u8]>> {
    if !content.starts_with(&GZIP_MAGIC) {
        return Ok(content.into());
    }
    let mut json = Vec::new();
    MultiGzDecoder::new(content).take(limits::METADATA.most + 1).read_to_end(&mut json)?;
    Ok(json.into())
}

fn gzip(json: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json).and_then(|()| encoder.finish()).map_err(Error::internal)
}
