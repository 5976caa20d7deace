//! Creating, renaming and dropping namespaces, tables and views.

mod drafts;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_catalog::{DEFAULT_NAMESPACE, TableName};
use rowmark_engine::Context;
use rowmark_sql::{CreateView, Define, Name, ViewBody, ast};
use rowmark_table::{Error, Result};

use crate::Output;
use crate::scope::files;
use crate::session::Execution;
use crate::views::TemporaryView;

impl Execution {
    pub(crate) async fn define(&self, statement: Define) -> Result<Output> {
        let (name, done) = match &statement {
            Define::CreateTable(table) => return self.create_table(table).await,
            Define::AlterTable(alter) => return self.alter_table(alter).await,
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
        let scope = &self.scope;
        let is_new =
            scope.catalog.create_namespace(scope.namespace_name(name)?, properties, scope.case());
        if is_new.await? || if_not_exists {
            return Ok(());
        }
        Err(Error::invalid(format!("the namespace {name} already exists"))
            .with_hint("CREATE NAMESPACE IF NOT EXISTS leaves it as it is"))
    }

    async fn drop_namespace(&self, name: &Name, if_exists: bool, cascade: bool) -> Result<()> {
        let (catalog, case) = (&self.scope.catalog, self.scope.case());
        let namespace = self.scope.namespace_name(name)?;
        if if_exists && !catalog.namespace_exists(namespace, case).await? {
            return Ok(());
        }
        // The catalog never drops its default namespace, which it must say before any table goes.
        if cascade && catalog.load_namespace(namespace, case).await?.name != [DEFAULT_NAMESPACE] {
            self.drop_with_contents(namespace).await
        } else {
            catalog.drop_namespace(namespace, case).await
        }
    }

    async fn drop_with_contents(&self, namespace: &[String]) -> Result<()> {
        let (catalog, case) = (&self.scope.catalog, self.scope.case());
        for inner in catalog.list_namespaces(namespace, case).await? {
            Box::pin(self.drop_with_contents(&inner)).await?;
        }
        for table in catalog.list_tables(namespace, case).await? {
            catalog.drop_table(&table, false, case).await?;
        }
        // A namespace that only its contents implied has gone with them.
        if catalog.namespace_exists(namespace, case).await? {
            catalog.drop_namespace(namespace, case).await?;
        }
        Ok(())
    }

    async fn rename_table(&self, from: &Name, to: &Name) -> Result<()> {
        let old = self.scope.existing_name(from).await?;
        let new = match to.parts.as_slice() {
            [name] => TableName { namespace: old.namespace.clone(), name: name.clone() },
            _ => self.scope.catalog_name(to).await.map_err(|error| error.at(to.place))?,
        };
        self.scope.catalog.load_table(&old, self.scope.case()).await?;
        let renamed = self.scope.catalog.rename_table(&old, &new, self.scope.case()).await;
        renamed.map_err(|error| error.at(to.place))
    }

    async fn drop_table(&self, name: &Name, if_exists: bool, purge: bool) -> Result<()> {
        // As in Spark, this drops the view that hides a table, not the table.
        if self.remove_view(name) {
            return Ok(());
        }
        let (catalog, case) = (&self.scope.catalog, self.scope.case());
        let table = self.scope.catalog_name(name).await?;
        if if_exists && catalog.find_table(&table, case).await?.is_none() {
            return Ok(());
        }
        catalog.drop_table(&table, purge, case).await
    }

    fn create_view(&self, statement: &CreateView, view: TemporaryView) -> Result<()> {
        let views = &mut self.session.lock().scope.views;
        Arc::make_mut(views).add(&statement.name, view, statement.or_replace, self.scope.case())
    }

    /// Plans the view once, so that a mistake in it is an error now and not at its first use.
    async fn view_body(&self, body: &ViewBody, name: &Name) -> Result<TemporaryView> {
        match body {
            ViewBody::Query { columns, query } => self.query_view(columns, query, name).await,
            ViewBody::Files { format, options } => {
                let mut options = options.clone();
                let key = options.keys().find(|key| key.eq_ignore_ascii_case("path")).cloned();
                let path = key.and_then(|key| options.remove(&key));
                let path =
                    path.ok_or_else(|| Error::invalid("OPTIONS needs a `path`").at(format.place))?;
                let files = files(&format.to_string().to_lowercase(), &path, options);
                let files = files.map_err(|error| error.at(format.place))?;
                self.source_columns(rowmark_engine::Source::Files(files.clone())).await?;
                Ok(TemporaryView::Files(files))
            }
        }
    }

    async fn query_view(
        &self,
        columns: &[String],
        query: &ast::Query,
        name: &Name,
    ) -> Result<TemporaryView> {
        let names = Arc::new(self.scope.names());
        let context = Context { resolver: names.clone(), ..self.context.clone() };
        let schema = self.engine.describe(query, &context).await?;
        let own_names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        if !columns.is_empty() && columns.len() != own_names.len() {
            let (named, given) = (columns.len(), own_names.len());
            let message = format!(
                "a view needs one name for each column: {named} named, {given} in the query"
            );
            return Err(Error::invalid(message).at(name.place));
        }
        let final_names = if columns.is_empty() { &own_names } else { columns };
        if let Some(twice) =
            final_names.iter().duplicates_by(|name| self.scope.case().fold(name)).next()
        {
            return Err(
                Error::invalid(format!("the view has two columns named `{twice}`")).at(name.place)
            );
        }
        let reads = names.views_read.lock().clone();
        let (query, namespace) = (Arc::new(query.clone()), self.scope.namespace.clone());
        Ok(TemporaryView::Query { query, columns: columns.to_vec(), namespace, reads })
    }

    fn drop_view(&self, name: &Name, if_exists: bool) -> Result<()> {
        if self.remove_view(name) || if_exists {
            return Ok(());
        }
        Err(Error::not_found(format!("there is no temporary view {name}"))
            .suggesting(&name.parts.join("."), self.scope.views.names()))
    }

    fn remove_view(&self, name: &Name) -> bool {
        Arc::make_mut(&mut self.session.lock().scope.views).remove(name, self.scope.case())
    }
}
