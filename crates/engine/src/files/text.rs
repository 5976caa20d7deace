//! What CSV and JSON files share: opening them, guessing types, and streaming their rows.

use std::fmt::Debug;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{Schema, SchemaRef};
use chrono::{NaiveDate, Utc};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::{Column, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, lit};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::PartitionStream;
use flate2::bufread::MultiGzDecoder;
use rowmark_spark::{Relation, from_datafusion, to_datafusion};
use rowmark_table::{Error, Field, Result, Storage, Type, is_remote, repeat_value};

use super::listing::{Listed, ListedFile};
use super::objects::ObjectReader;
use crate::arrays::batch_of;
use crate::run::Run;

pub(super) const BATCH_ROWS: usize = 8192;

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// Both methods block.
pub(super) trait TextFormat: Debug + Send + Sync + 'static {
    /// Whether rows are read as strings, to be cast to their columns' types as SQL would.
    const READS_STRINGS: bool;

    /// The columns that hold every row of every file.
    fn infer(&self, files: &[TextFile]) -> Result<Vec<Field>>;

    fn read(&self, file: &TextFile, schema: &SchemaRef) -> Result<Batches>;
}

#[derive(Debug)]
pub(super) struct TextFile {
    listed: ListedFile,
    storage: Arc<dyn Storage>,
}

impl TextFile {
    pub(super) fn path(&self) -> &str {
        &self.listed.path
    }
}

pub(super) async fn relation<F: TextFormat>(
    run: &Run<'_>,
    format: F,
    listed: Listed,
) -> Result<Relation> {
    let file = |listed| TextFile { listed, storage: run.env.storage.clone() };
    let files: Arc<[TextFile]> = listed.files.into_iter().map(file).collect();
    let format = Arc::new(format);
    let infer = {
        let (format, files) = (format.clone(), files.clone());
        move || format.infer(&files)
    };
    let own = tokio::task::spawn_blocking(infer).await.map_err(Error::internal)??;
    let as_read = |field: &Field| {
        if F::READS_STRINGS { Field::new(0, &field.name, Type::String) } else { field.clone() }
    };
    let read: Vec<Field> =
        own.iter().map(as_read).chain(listed.folder_columns.iter().cloned()).collect();
    let schema = Arc::new(Schema::new(run.flavor().fields(&read)));

    let per_task = files.len().div_ceil(run.state.config().target_partitions());
    let task = |first: usize| -> Arc<dyn PartitionStream> {
        let range = first..files.len().min(first + per_task);
        Arc::new(Task {
            format: format.clone(),
            files: files.clone(),
            range,
            schema: schema.clone(),
        })
    };
    let table = StreamingTable::try_new(
        schema.clone(),
        (0..files.len()).step_by(per_task).map(task).collect(),
    );
    let scan = table.and_then(|table| {
        LogicalPlanBuilder::scan("files", provider_as_source(Arc::new(table)), None)
    });
    let scan = scan.map_err(|error| from_datafusion(error).context(files[0].path()))?;

    let typed = |field: &Field| {
        if field.data_type == Type::Void {
            return Ok(lit(ScalarValue::Null).alias(&field.name));
        }
        let column = Expr::Column(Column::new(Some("files"), &field.name));
        Ok(run.planner().cast(column, scan.schema(), &field.data_type)?.alias(&field.name))
    };
    let columns =
        own.iter().chain(&listed.folder_columns).map(typed).collect::<Result<Vec<_>>>()?;
    scan.project(columns)
        .and_then(LogicalPlanBuilder::build)
        .map(Relation::Plan)
        .map_err(from_datafusion)
}

/// The text of a UTF-8 file, which may be gzipped or start with a byte-order mark.
pub(super) fn open(file: &TextFile) -> Result<impl BufRead + use<>> {
    let path = file.path();
    let unreadable = |error| Error::unavailable(format!("cannot read {path}: {error}"));
    let mut file = BufReader::<Box<dyn Read>>::new(if is_remote(path) {
        Box::new(ObjectReader::new(file.storage.clone(), path, file.listed.size))
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    });
    let is_gzip = file.fill_buf().map_err(unreadable)?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut text = BufReader::with_capacity(64 << 10, bytes);
    match text.fill_buf().map_err(unreadable)? {
        [0xef, 0xbb, 0xbf, ..] => text.consume(3),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] => {
            return Err(Error::invalid(format!("{path} is UTF-16, or not text at all"))
                .with_hint("save the file as UTF-8"));
        }
        _ => {}
    }
    Ok(text)
}

#[derive(Debug)]
struct Task<F> {
    format: Arc<F>,
    files: Arc<[TextFile]>,
    range: std::ops::Range<usize>,
    /// The files' own columns, then the folders'.
    schema: SchemaRef,
}

impl<F: TextFormat> PartitionStream for Task<F> {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(self.schema.clone(), 2);
        let (format, files, range, schema) =
            (self.format.clone(), self.files.clone(), self.range.clone(), self.schema.clone());
        let sender = stream.tx();
        let send_all = move || {
            for file in &files[range] {
                let (own, of_folders) = schema
                    .fields()
                    .split_at(schema.fields().len() - file.listed.folder_values.len());
                for batch in format.read(file, &Arc::new(Schema::new(own)))? {
                    let (_, mut columns, rows) = batch?.into_parts();
                    for (value, field) in file.listed.folder_values.iter().zip(of_folders) {
                        columns.push(repeat_value(value.as_ref(), field.data_type(), rows)?);
                    }
                    if sender.blocking_send(Ok(batch_of(&schema, columns, rows)?)).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        };
        stream.spawn_blocking(move || send_all().map_err(to_datafusion));
        stream.build()
    }
}

/// The narrowest type that holds some texts without changing what they say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Guess {
    Nothing,
    Int,
    Long,
    Double,
    Boolean,
    Date,
    Timestamp,
    String,
}

impl Guess {
    #[must_use]
    pub(super) fn widened_by(self, text: &str) -> Self {
        if self == Self::String {
            return self;
        }
        let other = Self::of(text.trim());
        match (self.min(other), self.max(other)) {
            (Self::Nothing, wider) | (Self::Date, wider @ Self::Timestamp) => wider,
            (narrower, wider) if narrower == wider || wider <= Self::Double => wider,
            _ => Self::String,
        }
    }

    pub(super) fn data_type(self) -> Type {
        match self {
            Self::Int => Type::Int,
            Self::Long => Type::Long,
            Self::Double => Type::Double,
            Self::Boolean => Type::Boolean,
            Self::Date => Type::Date,
            Self::Timestamp => Type::TIMESTAMP,
            Self::Nothing | Self::String => Type::String,
        }
    }

    fn of(text: &str) -> Self {
        let digits = text.strip_prefix('-').unwrap_or(text);
        // `007` and `+49...` are codes, which a number would spoil.
        let is_code = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit());
        match text.len() {
            _ if is_whole && !is_code && text.parse::<i32>().is_ok() => Self::Int,
            _ if is_whole && !is_code && text.parse::<i64>().is_ok() => Self::Long,
            _ if !is_whole
                && !is_code
                && text.parse::<f64>().is_ok_and(|f| f.is_finite() || text == "NaN") =>
            {
                Self::Double
            }
            _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
                Self::Boolean
            }
            10 if text.parse::<NaiveDate>().is_ok() => Self::Date,
            19.. if text.as_bytes()[13] == b':' && string_to_datetime(&Utc, text).is_ok() => {
                Self::Timestamp
            }
            _ => Self::String,
        }
    }
}
