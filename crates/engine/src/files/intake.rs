//! Reading files into the columns of a table, row by row, so that each bad row can be named.

mod rows_of_parquet;

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt};
use itertools::Itertools;
use rowmark_table::{Error, Field, Result, Storage, Type};

use self::rows_of_parquet::ParquetRows;
use super::debezium::{self, Debezium, Envelope};
use super::decoding::TextFile;
use super::destination::{Binding, Expected};
use super::listing::{self, ListedFile};
use super::options::{self, Options};
use super::reader_thread::on_reader_thread;
use super::survey::{Layout, survey};
use super::text::Format;
use super::typing::{Portion, portions};
use super::{csv, json};
use crate::engine::cancellable;
use crate::run::Run;
use crate::{Context, Engine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    Csv,
    Json,
    Parquet,
    Debezium,
}

#[derive(Clone, Debug, Default)]
pub struct Intake {
    /// Each with its size, as [`input_files`] gives them.
    pub files: Vec<(String, u64)>,
    /// Without one, the start of each file tells. Debezium's events look like any JSON.
    pub format: Option<InputFormat>,
    /// Those of the formats, and for a part of a stream `origin` and `lineOffset`, for messages.
    pub options: BTreeMap<String, String>,
    /// A file's column that stands for one of these takes its name and type.
    pub known: Vec<Field>,
    pub envelope: Envelope,
}

pub struct Taken {
    /// Every column of every file. One that a file lacks is NULL in its rows.
    pub fields: Vec<Field>,
    pub schema: SchemaRef,
    /// Each file that has a header or a schema, with the columns that it names.
    pub headers: Vec<(Arc<str>, Vec<String>)>,
    /// File after file.
    pub portions: BoxStream<'static, Result<Portion>>,
}

enum Opened {
    Text(Layout),
    Parquet(Box<ParquetRows>),
}

/// The files that a path stands for, with their sizes, in order of their names.
pub async fn input_files(storage: &dyn Storage, path: &str) -> Result<Vec<(String, u64)>> {
    Ok(listing::list(storage, path).await?.files.into_iter().map(|it| (it.path, it.size)).collect())
}

impl Engine {
    pub async fn take_in(&self, intake: &Intake, context: &Context) -> Result<Taken> {
        let run = Run::new(self, context, self.env.storage.clone());
        cancellable(context, intake.open_all(&run)).await
    }
}

impl Intake {
    async fn open_all(&self, run: &Run<'_>) -> Result<Taken> {
        let of_stream = &["origin", "lineOffset"];
        Options(&self.options).check(&[
            options::OF_TEXT,
            csv::OPTIONS,
            json::OPTIONS,
            debezium::OPTIONS,
            of_stream,
        ])?;
        let (mut known, mut fields) = (self.known.clone(), Vec::<Field>::new());
        let (mut opened, mut headers) = (Vec::new(), Vec::new());
        for (path, size) in &self.files {
            let listed = ListedFile { path: path.clone(), size: *size, folder_values: Vec::new() };
            let (own, file) = self.open(run, listed, &known).await?;
            let header = match &file {
                Opened::Text(layout) => layout.format.is_tabular().then_some(&layout.file.name),
                Opened::Parquet(rows) => Some(&rows.file),
            };
            let names = own.iter().map(|field| field.name.clone()).collect_vec();
            headers.extend(header.filter(|_| !own.is_empty()).map(|file| (file.clone(), names)));
            for field in own.iter().filter(|field| field.data_type != Type::Void) {
                for all in [&mut known, &mut fields] {
                    if all.iter().all(|it| it.name != field.name) {
                        all.push(field.clone());
                    }
                }
            }
            opened.push((own, file));
        }

        let schema = Arc::new(Schema::new(run.flavor().fields(&fields)));
        let mut streams = Vec::new();
        for (own, file) in opened {
            let places = fields.iter().map(|it| own.iter().position(|own| own.name == it.name));
            let places = places
                .map(|place| place.filter(|it| own[*it].data_type != Type::Void))
                .collect_vec();
            streams.push(match file {
                Opened::Text(layout) => {
                    let columns =
                        places.iter().map(|place| layout.columns[(*place)?].clone()).collect();
                    read_text(Layout { columns, ..layout }, fields.clone(), schema.clone())
                }
                Opened::Parquet(rows) => {
                    rows.read(run, places, schema.clone(), &self.envelope).await?
                }
            });
        }
        Ok(Taken { fields, schema, headers, portions: stream::iter(streams).flatten().boxed() })
    }

    async fn open(
        &self,
        run: &Run<'_>,
        listed: ListedFile,
        known: &[Field],
    ) -> Result<(Vec<Field>, Opened)> {
        let options = Options(&self.options);
        let conventions = options.conventions()?;
        let mut file = TextFile::of(run, listed, conventions);
        file.name = options.text("origin").map_or(file.name, Arc::from);
        file.line_offset =
            options.get("lineOffset", "a number", |it| it.parse().ok())?.unwrap_or(0);
        let file = Arc::new(file);
        let format: Format = match format_of(&file, self.format).await? {
            InputFormat::Parquet => {
                let rows = ParquetRows::open(run, &file, known).await?;
                return Ok((rows.fields.clone(), Opened::Parquet(Box::new(rows))));
            }
            InputFormat::Csv => Arc::new(csv::Csv::new(options, known)?),
            InputFormat::Json => Arc::new(json::Json),
            InputFormat::Debezium => {
                Arc::new(Debezium::new(options, self.envelope.clone(), known)?)
            }
        };
        let is_guessed = format.is_tabular();
        let expected = Expected { fields: known.to_vec(), binding: Binding::ByName };
        let survey = move || survey(&format, &[file], conventions, &expected);
        let (mut own, mut layouts) = on_reader_thread(survey).await?;
        // A new column has to hold the values of later batches too.
        let new = own
            .iter_mut()
            .filter(|field| is_guessed && known.iter().all(|it| it.name != field.name));
        new.filter(|field| field.data_type == Type::Int)
            .for_each(|field| field.data_type = Type::Long);
        Ok((
            own,
            Opened::Text(layouts.pop().ok_or_else(|| Error::internal("a file has no layout"))?),
        ))
    }
}

async fn format_of(file: &Arc<TextFile>, given: Option<InputFormat>) -> Result<InputFormat> {
    if let Some(format) = given {
        return Ok(format);
    }
    let (file, magic) = (file.clone(), 0..4);
    if file.listed.size >= magic.end
        && file.storage.read_ranges(&file.listed.path, &[magic]).await?.concat() == b"PAR1"
    {
        return Ok(InputFormat::Parquet);
    }
    let sniff = move || {
        let mut text = file.open()?;
        let start = text.fill_buf().map_err(|error| file.unreadable(&error))?.trim_ascii_start();
        let start = start.strip_prefix(b"[").map_or(start, <[u8]>::trim_ascii_start);
        Ok(if matches!(start, [b'{' | b']', ..]) { InputFormat::Json } else { InputFormat::Csv })
    };
    on_reader_thread(sniff).await
}

/// Nothing is read before the stream is, and dropping it ends the reading.
fn read_text(
    layout: Layout,
    fields: Vec<Field>,
    schema: SchemaRef,
) -> BoxStream<'static, Result<Portion>> {
    let start = async move {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(2);
        let task = on_reader_thread(move || {
            for portion in portions(&layout, &fields, &schema)? {
                if sender.blocking_send(Ok(portion?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let end = stream::once(task).filter_map(async |end| end.err().map(Err));
        stream::poll_fn(move |context| receiver.poll_recv(context)).chain(end)
    };
    stream::once(start).flatten().boxed()
}
