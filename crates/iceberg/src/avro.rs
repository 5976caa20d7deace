//! Avro container files whose fields go by id.
//!
//! `apache-avro` encodes the records and compresses the blocks. The container is framed here,
//! because the crate's own writer drops the attributes that Iceberg puts in a schema, and its
//! reader parses the schema anew for each file and takes a file that is cut short for a whole one.

mod record;
mod schema;

use std::collections::{BTreeMap, HashMap};
use std::iter::Peekable;
use std::sync::Arc;

use apache_avro::error::Details;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::util::DEFAULT_MAX_ALLOCATION_BYTES;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Codec, DeflateSettings, Schema};
use bytes::Bytes;
use flate2::Crc;
use rowmark_table::{Environment, Error, Result, limits};

pub(crate) use apache_avro::types::Value as Avro;
pub(crate) use record::{Column, FromAvro, Record, long, nullable, record};
pub(crate) use schema::{Layout, list_of, map_of, record_of, sanitize};

const MAGIC: &[u8] = b"Obj\x01";
const SCHEMA_KEY: &str = "avro.schema";
const CODEC_KEY: &str = "avro.codec";
/// Readers pass over keys that they do not know. Of the codecs that all have, none has a checksum.
const CHECKSUM_KEY: &str = "rowmark.crc32";
const BLOCK_BYTES: usize = 64 << 10;

// The crate enforces this limit. Its setting is the whole process's, so we leave it as it is.
const _: () = assert!(limits::AVRO_BLOCK.most == DEFAULT_MAX_ALLOCATION_BYTES as u64);

type Header = HashMap<String, Avro>;
type Marker = [u8; 16];

/// What is wrong with a file's content.
pub(crate) type Fault = String;

/// A file whose header has been read.
pub(crate) struct Container {
    header: Header,
    layout: Arc<Layout>,
    marker: Marker,
    blocks: Bytes,
}

impl Container {
    pub async fn open(content: Bytes, path: &str, env: &Environment) -> Result<Self> {
        let corrupt = |fault: Fault| Error::corrupt(path, fault);
        let (header, marker, blocks) = split_header(&content).map_err(corrupt)?;
        if fails_checksum(&header, &marker, blocks) {
            return Err(corrupt("it fails its checksum".into()));
        }
        let schema = text(&header, SCHEMA_KEY).ok_or_else(|| corrupt("it has no schema".into()))?;
        let layout = Layout::of(schema, env).await.map_err(|it| corrupt(it.message().into()))?;
        Ok(Self { blocks: content.slice_ref(blocks), header, layout, marker })
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        text(&self.header, key)
    }

    pub fn read<T>(
        &self,
        mut convert: impl FnMut(Record) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let codec = self.property(CODEC_KEY).unwrap_or("null");
        let codec: Codec =
            codec.parse().map_err(|_| format!("it has the unknown codec {codec}"))?;
        let reader = GenericDatumReader::builder(&self.layout.by_id).build().map_err(describe)?;
        let (mut items, mut inflated) = (Vec::new(), 0);
        let mut rest = &self.blocks[..];
        while !rest.is_empty() {
            let (count, mut block) = self.next_block(&mut rest).ok_or("it is cut short")?;
            codec.decompress(&mut block).map_err(describe)?;
            inflated += block.len() as u64;
            limits::MANIFEST.admit(inflated)?;
            let mut block = block.as_slice();
            for _ in 0..count {
                let value = reader.read_value(&mut block).map_err(describe)?;
                items.push(convert(Record::from_avro(value).ok_or("it holds no records")?)?);
            }
            if !block.is_empty() {
                return Err("a block is longer than its records".into());
            }
        }
        Ok(items)
    }

    fn next_block(&self, rest: &mut &[u8]) -> Option<(u64, Vec<u8>)> {
        let mut number = || u64::from_avro(decode(&Schema::Long, rest).ok()?);
        let (count, length) = (number()?, number()?);
        let (block, after) = rest.split_at_checked(length.try_into().ok()?)?;
        *rest = after.strip_prefix(&self.marker)?;
        Some((count, block.to_vec()))
    }
}

/// Writes files that share a schema and a header.
pub(crate) struct ContainerWriter {
    layout: Arc<Layout>,
    header: Header,
    marker: Marker,
}

impl ContainerWriter {
    pub async fn new(
        schema: String,
        properties: Vec<(&str, String)>,
        env: &Environment,
    ) -> Result<Self> {
        let layout = Layout::of(&schema, env).await?;
        let marker = env.ids.uuid().into_bytes();
        let properties = [(SCHEMA_KEY, schema), (CODEC_KEY, "deflate".into())]
            .into_iter()
            .chain(properties)
            .map(|(key, text)| (key.to_owned(), Avro::Bytes(text.into_bytes())));
        Ok(Self { layout, header: properties.collect(), marker })
    }

    /// All that comes before `blocks`. Its length does not depend on them.
    fn start(&self, blocks: &[u8]) -> Result<Vec<u8>> {
        let mut header = self.header.clone();
        let checksum = checksum(&header, &self.marker, blocks);
        header.insert(CHECKSUM_KEY.into(), Avro::Bytes(checksum.into_bytes()));
        let mut start = MAGIC.to_vec();
        // A map of one block, entry by entry: the crate would write them in a random order.
        encode(&Schema::Long, &long(header.len() as u64), &mut start)?;
        for (key, value) in BTreeMap::from_iter(header) {
            encode(&Schema::String, &Avro::String(key), &mut start)?;
            encode(&Schema::Bytes, &value, &mut start)?;
        }
        encode(&Schema::Long, &long(0), &mut start)?;
        start.extend(self.marker);
        Ok(start)
    }

    /// One file of the first `records`: as many as it takes to reach `target_bytes`, or all of
    /// them. Also returns how many that were.
    pub fn write(
        &self,
        records: &mut Peekable<impl Iterator<Item = Result<Avro>>>,
        target_bytes: usize,
    ) -> Result<(Bytes, usize)> {
        let writer = GenericDatumWriter::builder(&self.layout.by_id).validate(false).build();
        let writer = writer.map_err(Error::internal)?;
        let (start_bytes, mut blocks) = (self.start(&[])?.len(), Vec::new());
        let mut written = 0;
        // A file cut between two blocks looks whole. Only one with a target size, a manifest, has
        // its entries counted elsewhere; any other gets a single block.
        let block_bytes = if target_bytes == usize::MAX {
            target_bytes
        } else {
            target_bytes.clamp(1, BLOCK_BYTES)
        };
        while records.peek().is_some()
            && (written == 0 || start_bytes + blocks.len() < target_bytes)
        {
            let (mut block, mut count) = (Vec::new(), 0);
            while block.len() < block_bytes
                && let Some(record) = records.next()
            {
                writer.write_value_ref(&mut block, &record?).map_err(Error::internal)?;
                count += 1;
            }
            let codec = Codec::Deflate(DeflateSettings::default());
            codec.compress(&mut block).map_err(Error::internal)?;
            for number in [count, block.len()] {
                encode(&Schema::Long, &long(number as u64), &mut blocks)?;
            }
            blocks.extend(block);
            blocks.extend(self.marker);
            written += count;
        }
        Ok(([self.start(&blocks)?, blocks].concat().into(), written))
    }
}

fn split_header(content: &[u8]) -> Result<(Header, Marker, &[u8]), Fault> {
    let mut rest = content.strip_prefix(MAGIC).ok_or("it is not an Avro file")?;
    match (decode(&header_schema(), &mut rest), rest.split_first_chunk()) {
        (Ok(Avro::Map(header)), Some((marker, blocks))) => Ok((header, *marker, blocks)),
        _ => Err("its header is damaged or cut short".into()),
    }
}

/// The marker, a colon, and the CRC-32 of the schema, the codec's name and the blocks, in hex.
fn checksum(header: &Header, marker: &Marker, blocks: &[u8]) -> String {
    let mut crc = Crc::new();
    for key in [SCHEMA_KEY, CODEC_KEY] {
        crc.update(text(header, key).unwrap_or_default().as_bytes());
    }
    crc.update(blocks);
    format!("{:032x}:{:08x}", u128::from_be_bytes(*marker), crc.sum())
}

/// A tool that rewrites a file may copy its header, but draws a new marker. The checksum that it
/// copied is then another file's.
fn fails_checksum(header: &Header, marker: &Marker, blocks: &[u8]) -> bool {
    text(header, CHECKSUM_KEY).is_some_and(|stored| {
        let actual = checksum(header, marker, blocks);
        stored.split(':').next() == actual.split(':').next() && stored != actual
    })
}

fn header_schema() -> Schema {
    Schema::map(Schema::Bytes).build()
}

fn text<'a>(header: &'a Header, key: &str) -> Option<&'a str> {
    match header.get(key)? {
        Avro::Bytes(bytes) => str::from_utf8(bytes).ok(),
        _ => None,
    }
}

fn decode(schema: &Schema, from: &mut &[u8]) -> apache_avro::AvroResult<Avro> {
    GenericDatumReader::builder(schema).build()?.read_value(from)
}

fn encode(schema: &Schema, value: &Avro, to: &mut Vec<u8>) -> Result<()> {
    let writer = GenericDatumWriter::builder(schema).build().map_err(Error::internal)?;
    writer.write_value_ref(to, value).map(drop).map_err(Error::internal)
}

fn describe(error: apache_avro::Error) -> Fault {
    let claimed = match error.details() {
        Details::MemoryAllocation { desired, maximum } => desired.unwrap_or(maximum + 1),
        _ => 0,
    };
    limits::AVRO_BLOCK.admit(claimed as u64).err().unwrap_or_else(|| error.to_string())
}
