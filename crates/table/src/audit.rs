//! Who made a commit, and why.

mod archive;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use archive::AuditRecord;

use crate::{Change, Error, NameCase, Operation, Properties, Result, TableInfo};

/// Before the name of each fact, in a commit and in a setting.
const PREFIX: &str = "rowmark.audit.";

/// Facts about a commit, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit(BTreeMap<String, String>);

impl Audit {
    pub const REQUESTED_BY: &str = "requested_by";
    pub const APPROVED_BY: &str = "approved_by";
    pub const REASON: &str = "reason";
    pub const POLICY: &str = "policy";
    pub const TICKET: &str = "ticket";
    pub const SOURCE_BATCH: &str = "source_batch";
    pub const AGENT: &str = "agent";
    /// The facts that users state.
    pub const STATED: [&str; 7] = [
        Self::REQUESTED_BY,
        Self::APPROVED_BY,
        Self::REASON,
        Self::POLICY,
        Self::TICKET,
        Self::SOURCE_BATCH,
        Self::AGENT,
    ];

    /// The operating system's, or the name of a server's token.
    pub const USER: &str = "user";
    /// Without its literals.
    pub const STATEMENT: &str = "statement";
    /// The ids of the erasures that the commit serves, with commas between them.
    pub const ERASURE: &str = "erasure";
    /// As JSON, the name and id of each column by which a `MERGE` matched the rows that it updated.
    pub const MATCHED_BY: &str = "matched_by";
    /// The [`HashList`](crate::HashList) of the keys that changed, as JSON.
    pub const KEY_HASHES: &str = "key_hashes";

    /// Table properties.
    pub const REQUIRED: &str = "rowmark.audit.required";
    pub const KEY_COLUMNS: &str = "rowmark.audit.key-columns";

    pub fn get(&self, fact: &str) -> Option<&str> {
        self.0.get(fact).map(String::as_str)
    }

    /// A blank text takes the fact away.
    pub fn set(&mut self, fact: &str, text: &str) {
        match text.trim() {
            "" => self.0.remove(fact),
            text => self.0.insert(fact.to_owned(), text.to_owned()),
        };
    }

    #[must_use]
    pub fn with(mut self, fact: &str, text: &str) -> Self {
        self.set(fact, text);
        self
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// The facts as a commit has them among its other notes.
    pub fn to_notes(&self) -> impl Iterator<Item = (String, &str)> {
        self.0.iter().map(|(fact, text)| (format!("{PREFIX}{fact}"), text.as_str()))
    }

    pub fn from_notes<'a>(notes: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let fact =
            |(key, text): (&str, &str)| Some((key.strip_prefix(PREFIX)?.into(), text.into()));
        Self(notes.into_iter().filter_map(fact).collect())
    }

    /// The texts that a person chose, and that may therefore say anything.
    pub fn free_texts(&self) -> impl Iterator<Item = &str> {
        let paths =
            self.get(Self::STATEMENT).into_iter().flat_map(|it| it.split('`').skip(1).step_by(2));
        Self::STATED.iter().filter_map(|fact| self.get(fact)).chain(paths)
    }

    /// The indexes of the columns whose hashes the table wants of each changed row, if it does.
    pub fn key_columns(table: &TableInfo) -> Result<Option<Vec<usize>>> {
        let Some(names) = table.properties.get(Self::KEY_COLUMNS) else { return Ok(None) };
        let key = table.schema.key_columns(&names.split(',').collect::<Vec<_>>(), NameCase::Ignore);
        key.map(Some).map_err(|it| it.context(format!("the table property {}", Self::KEY_COLUMNS)))
    }

    /// The indexes of the columns of [`MATCHED_BY`](Self::MATCHED_BY), if `table` still has them all.
    pub fn matched_by(&self, table: &TableInfo) -> Option<Vec<usize>> {
        let columns: Vec<(String, i32)> = serde_json::from_str(self.get(Self::MATCHED_BY)?).ok()?;
        let now = columns.iter().map(|(name, id)| Some(&table.former_column(name, *id)?.name));
        table.schema.key_columns(&now.collect::<Option<Vec<_>>>()?, NameCase::Exact).ok()
    }

    /// Whether the commit is worth a copy at once: another engine's expiry would lose something
    /// that only it tells. A stream names a batch in every commit, and has its own record of those.
    pub fn wants_copy(&self) -> bool {
        let mut facts = Self::STATED.iter().chain(&[Self::KEY_HASHES]);
        facts.any(|fact| *fact != Self::SOURCE_BATCH && self.0.contains_key(*fact))
    }
}

impl Change {
    /// Refuses a change to rows or definition that does not say what the table wants to know.
    pub(crate) fn check_audit(&self, table: &str, properties: Properties<'_>) -> Result<()> {
        let is_upkeep = self.operation.only_moves()
            || matches!(self.operation, Operation::ResolveKeys | Operation::CleanUp);
        let is_told = [Audit::REASON, Audit::REQUESTED_BY].map(|it| self.audit.get(it).is_some());
        // A value that makes no sense must not lock the table, nor switch the rule off.
        if is_upkeep
            || is_told == [true; 2]
            || matches!(properties.flag(Audit::REQUIRED), Ok(None | Some(false)))
        {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "every change to {table} needs a reason and a requester, since it has {}",
            Audit::REQUIRED
        ))
        .with_hint(format!(
            "give --reason and --requested-by, or SET {PREFIX}reason and {PREFIX}requested_by"
        )))
    }
}
