//! Creating, renaming and dropping namespaces, tables and views.

mod alter;
mod create;
mod defaults;
mod references;
mod register;
mod restore;
mod views;

use std::collections::BTreeMap;

use rowmark_catalog::{Catalog, DEFAULT_NAMESPACE, TableName};
use rowmark_sql::{Define, Name};
use rowmark_table::{Error, NameCase, Result};

use crate::Output;
use crate::scope::{Current, Scope};
use crate::session::Execution;

impl Execution {
    pub(crate) async fn define(&self, statement: Define) -> Result<Output> {
        let (name, done) = match &statement {
            Define::CreateTable(table) => return self.create_table(table).await,
            Define::AlterTable(alter) => return self.alter_table(alter).await,
            Define::AlterReference(alter) => return self.alter_reference(alter).await,
            Define::RestoreTable { name, to } => return self.restore_table(name, to).await,
            Define::CreateNamespace { name, if_not_exists, properties } => {
                (name, self.create_namespace(name, *if_not_exists, properties).await)
            }
            Define::DropNamespace { name, if_exists, cascade } => {
                (name, self.drop_namespace(name, *if_exists, *cascade).await)
            }
            Define::RenameTable { from, to } => (from, self.rename_table(from, to).await),
            Define::DropTable { name, if_exists, purge } => {
                (name, self.drop_table(name, *if_exists, *purge).await)
            }
            Define::CreateView(view) => {
                let body = self.view_body(&view.body, &view.name).await?;
                (&view.name, self.create_view(view, body))
            }
            Define::DropView { name, if_exists } => (name, self.drop_view(name, *if_exists)),
        };
        done.map(|()| Output::nothing()).map_err(|error| error.at(name.place))
    }

    async fn create_namespace(
        &self,
        name: &Name,
        if_not_exists: bool,
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        let (catalog, namespace) = self.scope.namespace_name(name)?;
        let is_new = catalog.create_namespace(namespace, properties, self.scope.case());
        if is_new.await? || if_not_exists {
            return Ok(());
        }
        Err(Error::invalid(format!("the namespace {name} already exists"))
            .with_hint("CREATE NAMESPACE IF NOT EXISTS leaves it as it is"))
    }

    async fn drop_namespace(&self, name: &Name, if_exists: bool, cascade: bool) -> Result<()> {
        let case = self.scope.case();
        let (catalog, namespace) = self.scope.namespace_name(name)?;
        if if_exists && !catalog.namespace_exists(namespace, case).await? {
            return Ok(());
        }
        // The catalog never drops its default namespace, which it must say before any table goes.
        let is_fixed =
            |name| catalog.profile().has_default_namespace && name == [DEFAULT_NAMESPACE];
        if cascade && !is_fixed(catalog.load_namespace(namespace, case).await?.name) {
            drop_with_contents(catalog.as_ref(), namespace, case).await
        } else {
            catalog.drop_namespace(namespace, case).await
        }
    }

    async fn rename_table(&self, from: &Name, to: &Name) -> Result<()> {
        let (scope, case) = (&self.scope, self.scope.case());
        let (catalog, old) = scope.existing_address(from).await?.listed(from)?;
        let new = match to.parts.as_slice() {
            [name] => TableName { namespace: old.namespace.clone(), name: name.clone() },
            parts => {
                // As in Spark, a name without a catalog is one in the table's own.
                let current =
                    Current { catalog: catalog.clone(), namespace: old.namespace.clone() };
                let beside = Scope { current, ..scope.clone() };
                if scope.named_catalog(parts).is_some_and(|other| other.name() != catalog.name()) {
                    return Err(Error::invalid("a table cannot be renamed into another catalog")
                        .with_hint("CREATE TABLE ... AS SELECT copies it")
                        .at(to.place));
                }
                beside.address(to).await?.listed(to)?.1
            }
        };
        catalog.load_table(&old, case).await?;
        catalog.rename_table(&old, &new, case).await.map_err(|error| error.at(to.place))
    }

    async fn drop_table(&self, name: &Name, if_exists: bool, purge: bool) -> Result<()> {
        // As in Spark, this drops the view that hides a table, not the table.
        if self.remove_view(name) {
            return Ok(());
        }
        let case = self.scope.case();
        if if_exists && self.scope.address(name).await?.find(case).await?.is_none() {
            return Ok(());
        }
        let (catalog, table) = self.scope.existing_address(name).await?.listed(name)?;
        catalog.drop_table(&table, purge, case).await
    }
}

async fn drop_with_contents(
    catalog: &dyn Catalog,
    namespace: &[String],
    case: NameCase,
) -> Result<()> {
    let tables = catalog.list_tables(namespace, case).await?;
    for inner in catalog.list_namespaces(namespace, case).await? {
        Box::pin(drop_with_contents(catalog, &inner, case)).await?;
    }
    for table in tables {
        catalog.drop_table(&table, false, case).await?;
    }
    // A namespace that only its contents implied has gone with them.
    if catalog.namespace_exists(namespace, case).await? {
        catalog.drop_namespace(namespace, case).await?;
    }
    Ok(())
}
