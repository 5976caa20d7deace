//! Rewriting deletes, and no data.

mod choice;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_engine::{Chore, Context, Engine, Upkeep};
use rowmark_sql::{Name, ast};
use rowmark_table::{
    Change, Committed, Delete, DeleteFamily, DeleteId, DeleteSurvey, Filter, LiveFile, Marks,
    Operation, Proposal, Reads, Repack, Result, RowSet, StoredDelete,
};

pub use choice::{Choice, Thresholds};

const DEFAULT_TARGET_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct DeleteRewrite {
    /// Selects partitions: those that may hold a row that meets it.
    pub condition: Option<ast::Expr>,
    pub choice: Choice,
    /// In place of the table's.
    pub target_file_bytes: Option<u64>,
    /// Only so many of the chosen deletes, the oldest, are taken.
    pub max_files: Option<usize>,
    /// With it, the work is committed in up to this many parts, and an interruption loses one.
    pub max_commits: Option<usize>,
    /// Whether data files may come to share a position delete file.
    pub combines: bool,
}

struct Round<'a> {
    rewrite: &'a DeleteRewrite,
    part: Part<'a>,
}

enum Part<'a> {
    Everything,
    /// Notes the choice, and proposes nothing.
    ChoiceOnly(&'a Mutex<Vec<DeleteId>>),
    /// Those of these that are still in the table.
    Deletes(&'a [DeleteId]),
}

/// Returns the commits that it made.
pub async fn rewrite_deletes(
    engine: &Engine,
    table: &Name,
    rewrite: &DeleteRewrite,
    context: &Context,
) -> Result<Vec<Committed>> {
    let run =
        async |part: Part<'_>| engine.maintain(table, &Round { rewrite, part }, context).await;
    let mut commits = Vec::new();
    match rewrite.max_commits {
        None => commits.push(run(Part::Everything).await?),
        Some(most) => {
            let chosen = Mutex::default();
            run(Part::ChoiceOnly(&chosen)).await?;
            let chosen = chosen.into_inner();
            for deletes in chosen.chunks(chosen.len().div_ceil(most.max(1)).max(1)) {
                let done = commits.len();
                commits.push(run(Part::Deletes(deletes)).await.map_err(|error| match done {
                    0 => error,
                    _ => {
                        error.context(format!(
                            "{done} of the parts were committed, but not the next"
                        ))
                    }
                })?);
            }
        }
    }
    commits.retain(|committed| !committed.change.is_empty());
    Ok(commits)
}

/// Takes these deletes out of the table, and marks the rows that they still kill in other files.
pub(crate) async fn retire(
    engine: &Engine,
    table: &Name,
    family: DeleteFamily,
    deletes: &[DeleteId],
    context: &Context,
) -> Result<Committed> {
    let choice = match family {
        DeleteFamily::Positional => Choice::AllPositions,
        DeleteFamily::Equality => Choice::Keys { min_input_files: 1 },
    };
    let (condition, target_file_bytes, max_files, max_commits, combines) = Default::default();
    let rewrite =
        DeleteRewrite { condition, choice, target_file_bytes, max_files, max_commits, combines };
    engine
        .maintain(table, &Round { rewrite: &rewrite, part: Part::Deletes(deletes) }, context)
        .await
}

#[async_trait]
impl Chore for Round<'_> {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let DeleteRewrite { condition, choice, target_file_bytes, max_files, .. } = self.rewrite;
        let (base, rules) = (upkeep.snapshot().clone(), upkeep.rules());
        let filter = match condition {
            Some(condition) => upkeep.filter(condition).await?,
            None => Filter::True,
        };
        let mut survey = base.survey_deletes(choice.family(), &filter).await?;
        // A part may have too few files to share one, and would be rewritten as it is at each call.
        survey.allows_sharing &= max_files.is_none() && self.rewrite.max_commits.is_none();
        let target = target_file_bytes.or(survey.target_file_bytes).unwrap_or(DEFAULT_TARGET_BYTES);
        let mut chosen = match self.part {
            Part::Deletes(ids) => {
                let ids: HashSet<_> = ids.iter().collect();
                survey.deletes.iter().filter(|delete| ids.contains(&delete.id)).collect()
            }
            _ => choice.pick(&survey, target)?,
        };
        chosen.truncate(max_files.unwrap_or(usize::MAX));
        if let Part::ChoiceOnly(noted) = self.part {
            *noted.lock() = chosen.iter().map(|delete| delete.id.clone()).collect();
            return Ok(None);
        }

        let chosen = Chosen {
            ids: chosen.iter().map(|delete| &delete.id).collect(),
            users: chosen.iter().flat_map(|delete| &delete.users).copied().collect(),
            survey: &survey,
        };
        let mut change = match choice.family() {
            DeleteFamily::Positional => chosen.restate(upkeep).await?,
            DeleteFamily::Equality => chosen.resolve(upkeep).await?,
        };
        if let Some(refusal) = rules.marks_refusal.as_ref().filter(|_| !change.mark.is_empty()) {
            return Err(refusal
                .clone()
                .with_hint("REORG TABLE ... APPLY (PURGE) removes dead rows"));
        }
        change.repack.vector_file_bytes = Some(target);
        change.repack.shares_position_files = self.rewrite.combines && survey.allows_sharing;
        // New rows and new deletes leave it valid. What does not is judged from the change itself.
        Ok(Some(Proposal { base, reads: Reads::default(), change, retry: rules.retry.clone() }))
    }
}

struct Chosen<'a> {
    survey: &'a DeleteSurvey,
    ids: HashSet<&'a DeleteId>,
    /// The files that need one of the chosen deletes.
    users: BTreeSet<usize>,
}

impl Chosen<'_> {
    /// Writes all the dead positions of each user anew, which may make further deletes needless.
    async fn restate(&self, upkeep: &Upkeep<'_>) -> Result<Change> {
        let files = self.files();
        let dead = upkeep.marked_rows(&files).await?;
        let mark = files.into_iter().zip(dead).map(|(file, dead)| {
            let all_dead = within(&file, dead);
            Marks { file, newly_dead: RowSet::default(), all_dead }
        });
        let mark = mark.filter(|marks| !marks.all_dead.is_empty()).collect();
        let repack = self.retiring(|delete| match &delete.users[..] {
            [] => self.ids.contains(&delete.id),
            users => users.iter().all(|user| self.users.contains(user)),
        });
        Ok(Change { operation: Operation::RewritePositions, mark, repack, ..Change::default() })
    }

    /// Marks the rows that the chosen equality deletes kill.
    async fn resolve(&self, upkeep: &Upkeep<'_>) -> Result<Change> {
        let is_passed_over = |delete: &Delete| {
            matches!(delete, Delete::Equality(_))
                && !delete.id().is_some_and(|id| self.ids.contains(&id))
        };
        let mut files = self.files();
        files.iter_mut().for_each(|live| live.deletes.retain(|delete| !is_passed_over(delete)));
        let (marked, dead) = (upkeep.marked_rows(&files).await?, upkeep.dead_rows(&files).await?);
        let mark = itertools::izip!(files, marked, dead).map(|(file, marked, dead)| {
            let all_dead = within(&file, dead);
            Marks { file, newly_dead: all_dead.without(&marked), all_dead }
        });
        let mark = mark.filter(|marks| !marks.newly_dead.is_empty()).collect();
        let repack = self.retiring(|delete| self.ids.contains(&delete.id));
        Ok(Change { operation: Operation::ResolveKeys, mark, repack, ..Change::default() })
    }

    fn files(&self) -> Vec<LiveFile> {
        self.users.iter().map(|user| self.survey.files[*user].clone()).collect()
    }

    /// `is_covered` speaks only for the files in the survey.
    fn retiring(&self, is_covered: impl Fn(&StoredDelete) -> bool) -> Repack {
        let deletes = self.survey.deletes.iter();
        let retire = deletes.filter(|it| !it.has_other_users && is_covered(it)).cloned();
        Repack { retire: retire.collect_vec(), ..Repack::default() }
    }
}

fn within(live: &LiveFile, rows: Arc<RowSet>) -> RowSet {
    Arc::unwrap_or_clone(RowSet::below(rows, live.file.row_count))
}
