//! Creating, replacing and dropping branches and tags, as a draft that the engine commits.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_engine::Drafter;
use rowmark_sql::{AlterReference, Creation, ReferenceAction};
use rowmark_table::{Error, Reference, Result, Schema, Snapshot};

use crate::Output;
use crate::scope::Address;
use crate::session::Execution;

struct ReferenceAlterer<'a> {
    execution: &'a Execution,
    statement: &'a AlterReference,
    address: Address<'a>,
}

impl Execution {
    pub(super) async fn alter_reference(&self, statement: &AlterReference) -> Result<Output> {
        let address = self.scope.existing_address(&statement.table).await?;
        let alterer = ReferenceAlterer { execution: self, statement, address };
        let report = self.engine.define(&alterer, None, &self.context).await;
        report.map(|_| Output::nothing()).map_err(|error| error.at(statement.name.place))
    }

    /// The draft in which `name` is the reference `to`, or none. `None` if `head` is like that.
    pub(crate) async fn draft_reference(
        &self,
        head: &dyn Snapshot,
        name: &str,
        to: Option<Reference>,
    ) -> Result<Option<Arc<dyn Snapshot>>> {
        if head.reference(name)? == to {
            return Ok(None);
        }
        let draft = head.with_reference(name, to)?;
        if draft.info().version != head.info().version {
            self.check_restorable(head, draft.as_ref()).await?;
        }
        Ok(Some(draft))
    }
}

#[async_trait]
impl Drafter for ReferenceAlterer<'_> {
    async fn draft(&self, _: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        let AlterReference { table, name, .. } = self.statement;
        let head = self.address.head(self.execution.scope.case()).await;
        let head = head.map_err(|error| error.at(table.place))?;
        let name = name.parts.concat();
        let wanted = wanted(self.statement, &name, head.as_ref())?;
        self.execution.draft_reference(head.as_ref(), &name, wanted).await
    }
}

/// What `name` is to be after the statement.
fn wanted(
    statement: &AlterReference,
    name: &str,
    head: &dyn Snapshot,
) -> Result<Option<Reference>> {
    let (kind, table) = (statement.kind, &head.info().name);
    let missing = || Error::not_found(format!("{table} has no {kind} `{name}`"));
    let present = head.reference(name)?;
    let (creation, version, retention) = match (&statement.action, present) {
        (ReferenceAction::Drop { if_exists: false }, None) => return Err(missing()),
        (ReferenceAction::Drop { .. }, None) => return Ok(None),
        (ReferenceAction::Drop { .. }, Some(present)) => {
            return present.kind.check_is(kind, name, table).map(|()| None);
        }
        (ReferenceAction::Set { creation, version, retention }, _) => {
            (*creation, version.or(head.info().version), *retention)
        }
    };
    match (creation, present) {
        (Creation::Replace, None) => Err(missing()),
        (_, None) => Ok(Some(Reference { kind, version, retention })),
        (Creation::CreateIfNotExists, Some(_)) => Ok(present),
        (Creation::Create, Some(Reference { kind, .. })) => {
            Err(Error::invalid(format!("{table} already has a {kind} `{name}`"))
                .with_hint("add IF NOT EXISTS to keep it, or OR REPLACE to move it"))
        }
        (Creation::CreateOrReplace | Creation::Replace, Some(present)) => {
            present.kind.check_is(kind, name, table)?;
            Ok(Some(Reference { kind, version, retention: retention.or(present.retention) }))
        }
    }
}
