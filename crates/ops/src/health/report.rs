//! A table's health in figures and plain words.

use itertools::Itertools;
use rowmark_engine::PartitionDebt;
use rowmark_table::Delete;

use super::{Debt, Health};
use crate::maintenance::{Action, Cure};

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub metric: &'static str,
    pub value: Option<f64>,
    pub is_estimate: bool,
    pub detail: Option<String>,
}

impl Health {
    /// `plan` is what maintenance would do.
    pub fn report(&self, plan: &[Action]) -> Vec<Line> {
        let (debt, partitions) = (Debt::of(&self.census, self.now_ms), &self.census.partitions);
        let figure = |metric, value: Option<f64>| Line { metric, value, ..Line::default() };
        let count = |metric, count: u64| figure(metric, Some(count as f64));
        let total = |metric, of: fn(&PartitionDebt) -> u64| {
            count(metric, partitions.iter().map(of).fold(0, u64::saturating_add))
        };
        let words =
            |metric, detail: String| Line { metric, detail: Some(detail), ..Line::default() };
        let deletes = || {
            self.census
                .files()
                .flat_map(|file| &file.live.deletes)
                .filter_map(|delete| Some((delete, delete.id()?)))
        };
        let distinct = |is_of_kind: fn(&Delete) -> bool| {
            deletes().filter(|(it, _)| is_of_kind(it)).map(|(_, id)| id).unique().count() as u64
        };
        let equality_files = distinct(|it| matches!(it, Delete::Equality(_)));
        let oldest_ms = partitions.iter().filter_map(|it| it.oldest_delete_ms).min();

        let mut lines = vec![
            count("live_rows", debt.live_rows),
            count("dead_rows", debt.dead_rows),
            figure("delete_density", Some(debt.density())),
            count("partitions", partitions.len() as u64),
            count("data_files", debt.data_files),
            total("small_files", |it| it.small_files),
            total("deletion_vectors", |it| it.vectors),
            count("position_delete_files", distinct(|it| matches!(it, Delete::Positions { .. }))),
            count("equality_delete_files", equality_files),
            count("dangling_deletes", self.dangling.len() as u64),
            count("data_bytes", debt.data_bytes),
            Line {
                is_estimate: debt.dead_rows > 0,
                ..total("reclaimable_bytes", PartitionDebt::reclaimable_bytes)
            },
            Line {
                is_estimate: partitions.iter().any(|it| it.is_age_a_bound),
                ..figure(
                    "compaction_lag_seconds",
                    oldest_ms.map(|it| ((self.now_ms - it).max(0) / 1000) as f64),
                )
            },
            Line {
                is_estimate: partitions.iter().any(|it| it.is_churn_a_bound),
                ..total("recent_churn", |it| it.churn)
            },
            figure("planning_ms", Some(self.planning.as_micros() as f64 / 1000.0)),
            Line {
                is_estimate: self.write_amplification.is_some(),
                ..figure("write_amplification", self.write_amplification)
            },
            count("snapshots", self.load.versions),
            figure("manifests", self.load.manifests.map(|it| it as f64)),
            figure(
                "commits_since_checkpoint",
                self.load.commits_since_checkpoint.map(|it| it as f64),
            ),
            count("open_erasures", self.open_erasures.len() as u64),
            count("overdue_erasures", self.overdue_erasures() as u64),
            figure("scan_slowdown", self.usage.slowdown()),
        ];
        if let Some(times) = self.scan_times {
            let [with, without] = [times.with_deletes, times.without_deletes]
                .map(|it| it.as_micros() as f64 / 1000.0);
            let figures = [
                ("scan_ms", with),
                ("scan_ms_without_deletes", without),
                ("scan_cost_of_deletes", with / without.max(0.001)),
            ];
            lines.extend(figures.map(|(metric, value)| Line {
                is_estimate: times.is_sample,
                ..figure(metric, Some(value))
            }));
        }
        lines.extend(
            self.usage
                .filtered_columns()
                .into_iter()
                .map(|name| words("filtered_column", name.into())),
        );
        let demands = self
            .load
            .demands
            .iter()
            .map(String::as_str)
            .chain((equality_files > 0).then_some("equality deletes"));
        lines.extend(
            demands
                .map(|demand| words("shuts_out", format!("readers without support for {demand}"))),
        );
        lines.extend(self.advice(plan).into_iter().map(|advice| words("advice", advice)));
        lines
    }

    /// One sentence for each threshold that is crossed.
    pub fn complaints(&self, plan: &[Action]) -> Vec<String> {
        let debts = plan.iter().filter(|action| !matches!(action.cure, Cure::FinishErasures(_)));
        let complaint = |actions: Vec<&Action>| {
            let others = match actions.len() - 1 {
                0 => String::new(),
                1 => ", and likewise in 1 more partition".into(),
                more => format!(", and likewise in {more} more partitions"),
            };
            let place =
                actions[0].partition.as_ref().map(|it| format!("in {it}, ")).unwrap_or_default();
            format!("{place}{}{others}", actions[0].reason)
        };
        let by_cure = debts
            .into_group_map_by(|action| action.cure.name())
            .into_iter()
            .sorted_by_key(|(name, _)| *name);
        let overdue = Some(self.overdue_erasures()).filter(|count| *count > 0);
        let overdue = overdue.map(|count| format!("{count} of the erasure requests are overdue"));
        overdue.into_iter().chain(by_cure.map(|(_, actions)| complaint(actions))).collect()
    }

    fn advice(&self, plan: &[Action]) -> Vec<String> {
        let mut advice = self.complaints(plan);
        if !plan.is_empty() {
            advice.push("`rowmark maintain` would see to it; --dry-run shows how".into());
        }
        if !self.can_mark && self.write_amplification.is_some_and(|ratio| ratio > 10.0) {
            advice.push("changes copy whole files; deletion vectors would spare that".into());
        }
        if advice.is_empty() {
            advice.push("the table is healthy, and needs nothing".into());
        }
        advice
    }

    fn overdue_erasures(&self) -> usize {
        self.open_erasures.iter().filter(|request| request.is_overdue(self.now_ms)).count()
    }
}
