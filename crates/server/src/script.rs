//! Running a script within the limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayData, RecordBatch, StringViewArray};
use arrow::datatypes::DataType;
use futures::TryStreamExt;
use parking_lot::Mutex;
use rowmark::service::type_name;
use rowmark::{Control, Output, Session};
use rowmark_sql::{Parameters, Piece, Splitter};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::Server;
use crate::answer::{Answer, Column, Outcome};
use crate::encoding::{Encoder, Encoding};
use crate::problem::{Kind, Problem};

const SHOWN_CHARACTERS: usize = 200;

/// It holds one of the server's slots.
pub(crate) struct Script {
    server: Arc<Server>,
    session: Arc<Session>,
    statements: Vec<Piece>,
    pub parameters: Parameters,
    pub encoding: Encoding,
    /// With it, a longer result is cut short, and not refused.
    pub max_rows: Option<usize>,
    pub time: Duration,
    _slot: OwnedSemaphorePermit,
}

/// How far a script has come, for whoever watches it.
#[derive(Default)]
pub(crate) struct Watch {
    pub cancel: CancellationToken,
    /// Of the statement that is running.
    pub control: Mutex<Control>,
    pub answer: Mutex<Answer>,
}

impl Script {
    pub fn new(
        server: &Arc<Server>,
        session: Arc<Session>,
        sql: &str,
        parameters: Parameters,
    ) -> Result<Self, Problem> {
        let mut splitter = Splitter::default();
        let mut statements = splitter.push(sql);
        statements.extend(splitter.finish());
        if statements.is_empty() {
            return Err(Problem::invalid("there is no statement to run"));
        }
        if statements.len() > 1 && matches!(parameters, Parameters::Positional(_)) {
            return Err(Problem::invalid(
                "a script of several statements takes parameters only by name",
            ));
        }
        let limits = server.settings.limits;
        let _slot = server.slots.clone().try_acquire_owned().map_err(|_| {
            let message = format!(
                "the server is running its limit of {} statements at once",
                limits.statements
            );
            Problem::new(Kind::Busy, message)
                .with_hint("nothing was run; try again, or raise `max-statements`")
        })?;
        let (server, encoding, time) = (server.clone(), Encoding::Arrays, limits.time);
        Ok(Self { server, session, statements, parameters, encoding, max_rows: None, time, _slot })
    }

    /// Dropping the future cancels the script.
    pub async fn answer(self) -> Answer {
        let watch = Watch::default();
        self.run(&watch).await;
        watch.answer.into_inner()
    }

    /// Up to its first error, or the first check that fails.
    pub async fn run(self, watch: &Watch) {
        let (started, mut room) = (Instant::now(), self.server.settings.limits.result_bytes);
        for statement in &self.statements {
            let outcome = self
                .run_in_time(statement, room, self.time.saturating_sub(started.elapsed()), watch)
                .await;
            self.server.metrics.count_statement(outcome.as_ref().err().map(|problem| problem.kind));
            let mut answer = watch.answer.lock();
            let problem = match outcome {
                Ok(outcome) => {
                    room = room.saturating_sub(outcome.bytes());
                    let failure = outcome.failure.clone();
                    answer.results.push(Arc::new(outcome));
                    let Some(failure) = failure else { continue };
                    Problem::new(Kind::CheckFailed, failure)
                }
                Err(problem) => problem,
            };
            answer.error = Some(problem.within(statement));
            return;
        }
    }

    /// A statement that is cancelled is still waited for, since its commit may be on its way.
    async fn run_in_time(
        &self,
        statement: &Piece,
        room: usize,
        time: Duration,
        watch: &Watch,
    ) -> Result<Outcome, Problem> {
        let control = Control::new();
        watch.control.lock().clone_from(&control);
        let work = self.run_one(statement, room, &control);
        tokio::pin!(work);
        let interrupted = async {
            tokio::select! {
                () = watch.cancel.cancelled() => {}
                () = self.server.abort.cancelled() => {}
            }
        };
        let is_late = tokio::select! {
            biased;
            ended = tokio::time::timeout(time, interrupted) => ended.is_err(),
            outcome = &mut work => return outcome,
        };
        control.cancel();
        work.await.map_err(|problem| match problem.kind {
            Kind::Cancelled if is_late => {
                let limit = humantime::format_duration(self.time);
                Problem::new(
                    Kind::TimedOut,
                    format!("the script ran into its limit of {limit}: {}", problem.message),
                )
                .with_hint("run it as a job, or raise `max-time` or `max-job-time`")
            }
            _ => problem,
        })
    }

    async fn run_one(
        &self,
        statement: &Piece,
        room: usize,
        control: &Control,
    ) -> Result<Outcome, Problem> {
        let started = Instant::now();
        let mut output =
            self.session.execute_bound(&statement.text, self.parameters.clone(), control).await?;
        let mut encoder = Encoder::new(self.encoding, output.schema());
        let is_truncated = self.read(&mut output, &mut encoder, room).await?;
        let (elapsed, is_whole_query) =
            (started.elapsed(), output.known_rows().is_none() && !is_truncated);
        self.server.service.note(
            &statement.text,
            control,
            Some(elapsed).filter(|_| is_whole_query && output.report().is_none()),
        );
        output.report().inspect(|report| self.server.metrics.count_write(report));

        let (schema, elapsed_ms, row_count) =
            (output.schema(), elapsed.as_micros() as f64 / 1000.0, encoder.rows);
        let notes = [
            ("rowmark.elapsed_ms", elapsed_ms.to_string()),
            ("rowmark.is_truncated", is_truncated.to_string()),
            ("rowmark.warnings", serde_json::Value::from(output.warnings()).to_string()),
        ];
        Ok(Outcome {
            statement: statement.text.trim_end().chars().take(SHOWN_CHARACTERS).collect(),
            line: statement.line,
            columns: schema
                .fields()
                .iter()
                .map(|it| Column { name: it.name().clone(), r#type: type_name(it.data_type()) })
                .collect(),
            rows: encoder.finish(notes.map(|(key, text)| (key.to_owned(), text)).into())?,
            row_count,
            is_truncated,
            elapsed_ms,
            warnings: output.warnings().to_vec(),
            failure: output.failure().map(str::to_owned),
        })
    }

    /// Returns whether rows were left out. What has had its effect is cut short, and never refused.
    async fn read(
        &self,
        output: &mut Output,
        encoder: &mut Encoder,
        room: usize,
    ) -> Result<bool, Problem> {
        let limits = self.server.settings.limits;
        let (most, may_cut) = (
            self.max_rows.unwrap_or(usize::MAX).min(limits.rows),
            self.max_rows.is_some() || output.known_rows().is_some(),
        );
        let refusal = |limit: String, key| {
            let problem = Problem::new(
                Kind::ResultTooLarge,
                format!("the result is beyond the limit of {limit}"),
            );
            Err(problem.with_hint(format!(
                "add a LIMIT, send `max_rows` to get its first rows, or raise `{key}`"
            )))
        };
        let too_many_bytes =
            || refusal(format!("{} bytes", limits.result_bytes), "max-result-bytes");
        while let Some(mut batch) = output.try_next().await? {
            let row_bytes = usual_row_bytes(&batch);
            while batch.num_rows() > 0 {
                match (encoder.rows >= most, encoder.bytes >= room) {
                    (false, false) => {}
                    _ if may_cut => return Ok(true),
                    (true, _) => return refusal(format!("{most} rows"), "max-rows"),
                    _ => break,
                }
                // So many rows of the usual size still fit.
                let step = ((room - encoder.bytes) / row_bytes).max(1);
                let count = batch.num_rows().min(most - encoder.rows).min(step);
                encoder.add(&batch.slice(0, count))?;
                // A result that is cut may end a row late, but not by the whole limit again.
                if encoder.bytes.saturating_sub(room) > limits.result_bytes {
                    return too_many_bytes();
                }
                batch = batch.slice(count, batch.num_rows() - count);
            }
            if encoder.bytes >= room && !may_cut {
                return too_many_bytes();
            }
        }
        Ok(false)
    }
}

/// Strings may share their bytes in memory, and do not when they are encoded.
fn usual_row_bytes(batch: &RecordBatch) -> usize {
    fn text_bytes(data: &ArrayData) -> usize {
        let own = match data.data_type() {
            DataType::Utf8View => {
                StringViewArray::from(data.clone()).lengths().map(|it| it as usize).sum()
            }
            _ => 0,
        };
        own + data.child_data().iter().map(text_bytes).sum::<usize>()
    }
    let texts: usize = batch.columns().iter().map(|column| text_bytes(&column.to_data())).sum();
    batch.get_array_memory_size().max(texts) / batch.num_rows().max(1) + 1
}
