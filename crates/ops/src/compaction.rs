//! Rewriting data files: merging small ones, ordering their rows, and purging dead ones.

mod arrangement;
mod choice;

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_engine::{Chore, Context, Engine, Rewrite, Rewritten, Upkeep};
use rowmark_sql::{Name, ast};
use rowmark_table::{
    Change, Committed, Filter, LiveFile, Operation, Proposal, Reads, Repack, Result,
};

pub use arrangement::Arrangement;
pub use choice::{Choice, GroupOrder, Limits, Thresholds};

#[derive(Clone, Debug, Default)]
pub struct Compaction {
    /// Selects files, not rows: those that may hold a row that meets it.
    pub condition: Option<ast::Expr>,
    pub choice: Choice,
    pub limits: Limits,
    pub arrangement: Arrangement,
    /// In place of the table's.
    pub target_file_bytes: Option<u64>,
    /// With it, the work is committed in up to this many parts, and an interruption loses one.
    pub max_commits: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Compacted {
    pub commits: Vec<Committed>,
    pub survey: Survey,
}

/// What a compaction found before it began.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub location: String,
    /// The files that the condition selects.
    pub files_considered: u64,
    /// The paths of the files that are rewritten together.
    pub groups: Vec<Vec<String>>,
    pub columns: u64,
    pub columns_with_metrics: u64,
}

struct Round<'a> {
    compaction: &'a Compaction,
    part: Part<'a>,
    survey: Mutex<Survey>,
}

enum Part<'a> {
    Everything,
    SurveyOnly,
    /// The files of these groups that are still in the table.
    Groups(&'a [Vec<String>]),
}

pub async fn compact(
    engine: &Engine,
    table: &Name,
    compaction: &Compaction,
    context: &Context,
) -> Result<Compacted> {
    let run = async |part: Part<'_>| -> Result<(Committed, Survey)> {
        let round = Round { compaction, part, survey: Mutex::default() };
        Ok((engine.maintain(table, &round, context).await?, round.survey.into_inner()))
    };
    let mut commits = Vec::new();
    let survey = match compaction.max_commits {
        None => {
            let (committed, survey) = run(Part::Everything).await?;
            commits.push(committed);
            survey
        }
        Some(most) => {
            let (_, survey) = run(Part::SurveyOnly).await?;
            for groups in survey.groups.chunks(survey.groups.len().div_ceil(most.max(1)).max(1)) {
                let done = commits.len();
                let (committed, _) =
                    run(Part::Groups(groups)).await.map_err(|error| match done {
                        0 => error,
                        _ => error.context(format!(
                            "{done} of the parts were committed, but not the next"
                        )),
                    })?;
                commits.push(committed);
            }
            survey
        }
    };
    commits.retain(|committed| !committed.change.is_empty());
    Ok(Compacted { commits, survey })
}

/// Rewrites those files of each group that are still in the table.
pub(crate) async fn rewrite_groups(
    engine: &Engine,
    table: &Name,
    compaction: &Compaction,
    groups: &[Vec<String>],
    context: &Context,
) -> Result<Committed> {
    let round = Round { compaction, part: Part::Groups(groups), survey: Mutex::default() };
    engine.maintain(table, &round, context).await
}

#[async_trait]
impl Chore for Round<'_> {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let Compaction { condition, choice, limits, arrangement, .. } = self.compaction;
        let (base, layout) = (upkeep.snapshot().clone(), &upkeep.rules().layout);
        let target_file_bytes =
            self.compaction.target_file_bytes.unwrap_or(layout.target_file_bytes);
        let order = arrangement.row_order(base.info(), upkeep.case())?;
        let filter = match condition {
            Some(condition) => upkeep.filter(condition).await?,
            None => Filter::True,
        };
        let plan = base.plan(&filter).await?;
        plan.check_files_are_distinct(&base.info().name)?;
        let files = plan.files;
        let files_considered = files.len() as u64;
        let groups = match self.part {
            Part::Groups(groups) => still_there(groups, files),
            _ => {
                limits.apply(choice.groups(upkeep, files, &order, target_file_bytes, limits).await?)
            }
        };
        let paths = |group: &Vec<LiveFile>| group.iter().map(|it| it.file.path.clone()).collect();
        *self.survey.lock() = Survey {
            location: base.info().location.clone(),
            files_considered,
            groups: groups.iter().map(paths).collect(),
            columns: base.info().schema.fields.len() as u64,
            columns_with_metrics: layout.metrics.len() as u64,
        };
        if groups.is_empty() || matches!(self.part, Part::SurveyOnly) {
            return Ok(None);
        }

        let remove = groups.concat();
        let encodes_all = matches!(choice, Choice::Everything);
        let how = Rewrite {
            order,
            target_file_bytes: Some(target_file_bytes),
            encodes_all,
            ..Rewrite::default()
        };
        let Rewritten { files: add, moves } = upkeep.rewrite(groups, &how).await?;
        let operation = match choice {
            Choice::Purge => Operation::Purge,
            _ => Operation::Compact,
        };
        let repack = Repack { moves, ..Repack::default() };
        let change = Change { operation, add, remove, repack, ..Change::default() };
        // New rows and new deletes leave it valid. What does not is judged from the change itself.
        let reads = Reads::default();
        Ok(Some(Proposal { base, reads, change, retry: upkeep.rules().retry.clone() }))
    }
}

fn still_there(groups: &[Vec<String>], files: Vec<LiveFile>) -> Vec<Vec<LiveFile>> {
    let wanted: HashSet<_> = groups.iter().flatten().collect();
    let files = files.into_iter().filter(|live| wanted.contains(&live.file.path));
    let mut files: HashMap<_, _> = files.map(|live| (live.file.path.clone(), live)).collect();
    let group = |paths: &Vec<String>| paths.iter().filter_map(|it| files.remove(it)).collect_vec();
    groups.iter().map(group).filter(|group| !group.is_empty()).collect()
}
