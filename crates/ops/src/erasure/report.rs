//! What a verification looked at, what it found, and what it cannot see.

use serde::{Deserialize, Serialize};

use super::Request;
use super::survey::{Kind, Survey};

const RESULT: &str = "result";
const REMAINS: &str = "remains";

const UNSEEN: [(&str, &str); 4] = [
    ("bucket versions", "earlier versions of objects, and deleted ones, that the storage keeps"),
    ("backups", "backups, replicas, and snapshots of the disk or the bucket"),
    (
        "copies",
        "other tables, exports, source files, and the caches and logs of other programs and machines",
    ),
    (
        "other rows",
        "the subject's values in rows that the request does not select, and in the table's definition",
    ),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report(pub Vec<ReportLine>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportLine {
    /// `result`, `remains`, `checked` or `unseen`.
    pub section: String,
    pub item: String,
    pub files: Option<u64>,
    pub detail: String,
}

impl Report {
    pub(super) fn of(survey: &Survey, case: usize, request: &Request) -> Self {
        let line = |section: &str, item: &str, files, detail: &str| ReportLine {
            section: section.into(),
            item: item.into(),
            files,
            detail: detail.into(),
        };
        let findings = survey.findings.iter().filter(|finding| finding.owners.contains(&case));
        let remains: Vec<_> =
            findings.map(|it| line(REMAINS, &it.location, None, &it.cause)).collect();
        let (id, table) = (request.id(), &survey.head.info().name);
        let result = match remains.len() as u64 {
            0 => line(
                RESULT,
                "passed",
                Some(0),
                &format!("no file of {table} has the subject of the request {id}"),
            ),
            count => line(
                RESULT,
                "failed",
                Some(count),
                &format!("{table} still has the subject of the request {id}"),
            ),
        };
        let checked = survey.checked.iter().map(|(kind, count)| {
            let (item, how) = match kind {
                Kind::Rows => ("data and change feed files", "read, with deletes switched off"),
                Kind::Keys => ("equality delete files", "read"),
                Kind::Positions => ("position delete files", "read, with any rows that they carry"),
                Kind::Metadata => {
                    ("metadata files", "decoded, for bounds, partitions, paths and statements")
                }
                Kind::Other => ("other files", "searched for the identifying values"),
                Kind::Record => {
                    ("audit and erasure records", "searched for the identifying values")
                }
                Kind::Folder => ("folders", "compared by name"),
            };
            line("checked", item, Some(*count), how)
        });
        let versions = (!survey.follows_versions).then_some((
            "earlier versions",
            "versions of a row from before it met the request, where the history no longer shows the change: the table has no row ids and no key",
        ));
        let later = survey.blind.contains(&case).then_some((
            "later rows",
            "rows that came, or came back, after the request had hidden the subject: the table has lost a column of the request",
        ));
        let unseen = UNSEEN
            .into_iter()
            .chain(versions)
            .chain(later)
            .map(|(item, detail)| line("unseen", item, None, detail));
        Self([result].into_iter().chain(remains).chain(checked).chain(unseen).collect())
    }

    pub fn has_passed(&self) -> bool {
        self.remains().next().is_none()
    }

    pub fn remains(&self) -> impl Iterator<Item = &ReportLine> {
        self.0.iter().filter(|line| line.section == REMAINS)
    }
}
