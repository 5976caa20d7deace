//! A state of a table as the last part of its name: `t.branch_audit`, `t.snapshot_id_7`.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_catalog::Found;
use rowmark_sql::Name;
use rowmark_table::{AsOf, Error, ErrorKind, ReferenceKind, Result, Snapshot, Table};

use super::{Meaning, Scope};

/// A table whose head is another of its states.
#[derive(Debug)]
struct Selected {
    name: String,
    table: Arc<dyn Table>,
    at: AsOf,
    kind: Option<ReferenceKind>,
}

impl Scope {
    /// The state that `name` selects, unless it is no such name. For a name that no table has.
    pub(super) async fn selected(&self, name: &Name) -> Result<Option<Found>> {
        let [owner @ .., last] = name.parts.as_slice() else { return Ok(None) };
        let Some((at, kind)) = selector(last).filter(|_| !owner.is_empty()) else {
            return Ok(None);
        };
        let owner = Name { parts: owner.to_vec(), place: name.place };
        let meaning = self.meaning(&owner).await?;
        let found = match Box::pin(self.open(&owner, meaning)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        // It keeps the table's id, so that a statement sees one snapshot under all of its names.
        let table = Arc::new(Selected { name: name.to_string(), table: found.table, at, kind });
        Ok(Some(Found { table, ..found }))
    }

    /// For a statement about a table as a whole.
    pub(super) async fn check_no_selector(&self, name: &Name) -> Result<()> {
        if name.parts.last().and_then(|last| selector(last)).is_some()
            && let Meaning::Table(address) = self.meaning(name).await?
            && address.find(self.case()).await?.is_none()
            && self.selected(name).await?.is_some()
        {
            return Err(Error::invalid(format!(
                "{name} is one state of a table, and this statement is for a whole table"
            )));
        }
        Ok(())
    }
}

fn selector(part: &str) -> Option<(AsOf, Option<ReferenceKind>)> {
    let after = |prefix: &str| {
        let (start, rest) = part.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    };
    let named = |prefix, kind| Some((AsOf::Reference(after(prefix)?.into()), Some(kind)));
    let numbered = |prefix, at: fn(i64) -> AsOf| Some((at(after(prefix)?.parse().ok()?), None));
    named("branch_", ReferenceKind::Branch)
        .or_else(|| named("tag_", ReferenceKind::Tag))
        .or_else(|| numbered("snapshot_id_", AsOf::Version))
        .or_else(|| numbered("at_timestamp_", AsOf::Time))
}

#[async_trait]
impl Table for Selected {
    async fn snapshot(&self, at: &AsOf) -> Result<Arc<dyn Snapshot>> {
        let snapshot = self.table.snapshot(&self.canonical(at)?).await?;
        if let (AsOf::Reference(name), Some(wanted)) = (&self.at, self.kind) {
            // Only the main branch can be read before it exists.
            let kind = snapshot.reference(name)?.map_or(ReferenceKind::Branch, |it| it.kind);
            kind.check_is(wanted, name, &snapshot.info().name)?;
        }
        Ok(snapshot)
    }

    fn canonical(&self, at: &AsOf) -> Result<AsOf> {
        if *at != AsOf::Head {
            let name = &self.name;
            return Err(Error::invalid(format!("{name} already says which state it means")));
        }
        self.table.canonical(&self.at)
    }
}
