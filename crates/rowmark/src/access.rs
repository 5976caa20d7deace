//! What a role may do, and where a statement may put a table.

use std::fmt;

use rowmark_sql::{
    AlterReference, AlterStep, CreateTable, Creation, Define, ExplainSubject, Maintain,
    ReferenceAction, Statement,
};
use rowmark_table::{
    Alteration, AsOf, Error, ErrorKind, ReferenceKind, ReferenceRetention, Result, Snapshot,
};

use crate::session::Execution;

/// How the names of the table properties start that guard a table's records and files. With them,
/// a writer could have maintenance delete what only an admin may.
const GUARDS: [&str; 11] = [
    "rowmark.audit.",
    "rowmark.erasure.",
    "rowmark.stream.",
    "rowmark.maintenance.",
    "gc.enabled",
    "history.expire.",
    "write.metadata.delete-after-commit.",
    "write.metadata.previous-versions-max",
    "delta.deletedfileretentionduration",
    "delta.logretentionduration",
    "delta.enableexpiredlogcleanup",
];
/// The properties that name a folder.
const FOLDERS: [&str; 5] = [
    "location",
    "write.data.path",
    "write.metadata.path",
    "write.folder-storage.path",
    "write.object-storage.path",
];

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Queries, and what lasts only for its own session.
    Read,
    /// Changes that the table's history can undo.
    Write,
    /// Erasing, and deleting files.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["read", "write", "admin"][*self as usize])
    }
}

impl Execution {
    /// A procedure is checked once its arguments are known.
    pub(crate) async fn authorise(&self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Dml(_)
            | Statement::Explain { analyze: true, subject: ExplainSubject::Dml(_) } => {
                self.require(Role::Write, "a write")
            }
            Statement::Define(definition) => self.authorise_definition(definition).await,
            Statement::Maintain(Maintain::Optimize(_) | Maintain::Purge { .. }) => {
                self.require(Role::Write, "a rewrite")
            }
            Statement::Maintain(Maintain::Vacuum(_)) => self.require(Role::Admin, "VACUUM"),
            Statement::Maintain(Maintain::Call(_))
            | Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::Use(_)
            | Statement::UseCatalog(_)
            | Statement::Set { .. }
            | Statement::Reset(_)
            | Statement::Show(_)
            | Statement::Describe(_) => Ok(()),
        }
    }

    pub(crate) fn require(&self, needed: Role, what: &str) -> Result<()> {
        if self.role >= needed {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            format!("{what} needs the role {needed}, and this token has {}", self.role),
        ))
    }

    /// For a location that the storage will not see, or only after a catalog has.
    pub(crate) fn admit(&self, location: &str) -> Result<()> {
        self.scope.env.storage.confinement().map_or(Ok(()), |it| it.admit(location))
    }

    /// For a draft that brings an earlier definition back.
    pub(crate) fn authorise_restoring(
        &self,
        head: &dyn Snapshot,
        draft: &dyn Snapshot,
    ) -> Result<()> {
        let (now, then) = (&head.info().properties, &draft.info().properties);
        self.authorise_guards(
            now.keys().chain(then.keys()).filter(|key| now.get(*key) != then.get(*key)),
        )
    }

    async fn authorise_definition(&self, definition: &Define) -> Result<()> {
        if matches!(definition, Define::CreateView(_) | Define::DropView { .. }) {
            return Ok(());
        }
        self.require(Role::Write, "a change of definition")?;
        match definition {
            Define::DropTable { purge: true, .. } => {
                self.require(Role::Admin, "DROP TABLE ... PURGE")
            }
            Define::CreateNamespace { properties, .. } => self.authorise_folders(properties),
            Define::CreateTable(table) => self.authorise_creation(table).await,
            Define::AlterReference(it) if releases_files(it) => {
                self.require(Role::Admin, "moving or dropping a reference, or setting a retention,")
            }
            Define::AlterTable(table) => table.steps.iter().try_for_each(|step| match step {
                AlterStep::Ready(Alteration::SetProperties(set), _) => {
                    self.authorise_folders(set).and_then(|()| self.authorise_guards(set.keys()))
                }
                AlterStep::Ready(Alteration::UnsetProperties(keys), _) => {
                    self.authorise_guards(keys)
                }
                _ => Ok(()),
            }),
            _ => Ok(()),
        }
    }

    /// A new table's guards are its maker's to choose, but a replaced one may lose its own.
    async fn authorise_creation(&self, table: &CreateTable) -> Result<()> {
        table.location.iter().try_for_each(|location| self.admit(location))?;
        self.authorise_folders(&table.properties)?;
        if self.role == Role::Admin {
            return Ok(());
        }
        // By its address, since a view may hide it from queries.
        let existing = self.scope.address(&table.name).await?.find(self.scope.case()).await?;
        let replaces = matches!(table.creation, Creation::CreateOrReplace | Creation::Replace);
        if let Some(found) = existing {
            if !replaces {
                return Ok(());
            }
            let head = found.table.snapshot(&AsOf::Head).await?;
            self.authorise_guards(head.info().properties.keys().chain(table.properties.keys()))?;
        }
        // What lies there, or arrives later, would be maintained or taken for the table's orphans.
        let (Some(location), storage) = (&table.location, &self.scope.env.storage) else {
            return Ok(());
        };
        if storage.confinement().is_some_and(|it| it.has_folder_within(location))
            || !storage.list(location).await?.is_empty()
        {
            self.require(Role::Admin, "a LOCATION that is not empty, or is one of the server's,")?;
        }
        Ok(())
    }

    fn authorise_guards<'a>(&self, keys: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let is_guard = |key: &&String| {
            let key = key.to_lowercase();
            GUARDS.iter().any(|start| key.starts_with(start)) || FOLDERS.contains(&key.as_str())
        };
        let guard = keys.into_iter().find(is_guard);
        guard.map_or(Ok(()), |key| self.require(Role::Admin, &format!("changing {key}")))
    }

    fn authorise_folders<'a>(
        &self,
        properties: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<()> {
        for (key, location) in properties {
            if FOLDERS.iter().any(|it| it.eq_ignore_ascii_case(key)) {
                self.admit(location)?;
                self.require(Role::Admin, &format!("setting {key}"))?;
            }
        }
        Ok(())
    }
}

fn releases_files(statement: &AlterReference) -> bool {
    // The past of `main` stays for as long as the table's retention says, wherever it points.
    let is_main = statement.kind == ReferenceKind::Branch && statement.name.to_string() == "main";
    match &statement.action {
        ReferenceAction::Drop { .. } => true,
        ReferenceAction::Set { creation, retention, .. } => {
            *retention != ReferenceRetention::default()
                || !is_main && matches!(creation, Creation::CreateOrReplace | Creation::Replace)
        }
    }
}
