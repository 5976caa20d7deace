//! Scripts that run without a connection, and their answers for a while after.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use crate::answer::Answer;
use crate::caller::Caller;
use crate::problem::{Kind, Problem};
use crate::random_text;
use crate::script::{Script, Watch};

/// Of the jobs that have ended, the latest are kept within all of these.
const MAX_AGE: Duration = Duration::from_secs(600);
const MAX_KEPT: usize = 1000;
const MAX_KEPT_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(crate) struct Jobs(Mutex<HashMap<String, Arc<Job>>>);

pub(crate) struct Job {
    id: String,
    owner: Arc<str>,
    pub watch: Watch,
    started: Instant,
    ended: OnceLock<Instant>,
    pub has_ended: CancellationToken,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct JobStatus {
    id: String,
    state: JobState,
    elapsed_ms: f64,
    /// Of the statement that is running, or that ran last.
    progress: Progress,
    /// The statements that have finished. Their results come once the job has ended.
    finished_statements: usize,
    #[serde(flatten)]
    answer: Answer,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum JobState {
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Serialize, ToSchema)]
struct Progress {
    rows_to_scan: u64,
    rows_scanned: u64,
    rows_written: u64,
    bytes_written: u64,
    files_to_delete: u64,
    files_deleted: u64,
}

impl Jobs {
    pub fn start(&self, caller: &Caller, script: Script) -> Result<Arc<Job>, Problem> {
        self.drop_old();
        let (id, (watch, ended, has_ended)) =
            (random_text().map_err(Problem::internal)?, Default::default());
        let job = Arc::new(Job {
            id,
            owner: caller.name.clone(),
            watch,
            started: Instant::now(),
            ended,
            has_ended,
        });
        self.0.lock().insert(job.id.clone(), job.clone());
        let running = job.clone();
        tokio::spawn(async move {
            script.run(&running.watch).await;
            running.ended.get_or_init(Instant::now);
            running.has_ended.cancel();
        });
        Ok(job)
    }

    /// Another token's is not found.
    pub fn get(&self, caller: &Caller, id: &str) -> Result<Arc<Job>, Problem> {
        let job = self.0.lock().get(id).filter(|job| job.owner == caller.name).cloned();
        job.ok_or_else(|| {
            Problem::new(Kind::NotFound, "there is no such job")
                .with_hint("one that has ended is kept for up to ten minutes")
        })
    }

    pub fn drop_old(&self) {
        let (mut all, mut bytes) = (self.0.lock(), 0);
        let ended = all
            .values()
            .filter_map(|job| Some((job.ended.get()?.elapsed(), job.clone())))
            .sorted_by_key(|(age, _)| *age);
        for (index, (age, job)) in ended.enumerate() {
            bytes += job.watch.answer.lock().bytes();
            if age > MAX_AGE || index >= MAX_KEPT || index > 0 && bytes > MAX_KEPT_BYTES {
                all.remove(&job.id);
            }
        }
    }
}

impl Job {
    pub fn status(&self) -> JobStatus {
        let ended = self.ended.get().copied();
        let (answer, counts) =
            (self.watch.answer.lock().clone(), self.watch.control.lock().progress());
        JobStatus {
            id: self.id.clone(),
            state: match answer.error.as_ref().map(|problem| problem.kind) {
                _ if ended.is_none() => JobState::Running,
                None => JobState::Succeeded,
                Some(Kind::Cancelled) => JobState::Cancelled,
                Some(_) => JobState::Failed,
            },
            elapsed_ms: (ended.unwrap_or_else(Instant::now) - self.started).as_micros() as f64
                / 1000.0,
            progress: Progress {
                rows_to_scan: counts.rows_to_scan,
                rows_scanned: counts.rows_scanned,
                rows_written: counts.rows_written,
                bytes_written: counts.bytes_written,
                files_to_delete: counts.files_to_delete,
                files_deleted: counts.files_deleted,
            },
            finished_statements: answer.results.len(),
            answer: if ended.is_some() { answer } else { Answer::default() },
        }
    }
}
