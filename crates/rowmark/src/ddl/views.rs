//! Creating and dropping temporary views.

use std::sync::Arc;

use itertools::Itertools;
use rowmark_engine::{Context, Source};
use rowmark_sql::{CreateView, Name, ViewBody, ast};
use rowmark_table::{Error, Result};

use crate::scope::files;
use crate::session::Execution;
use crate::views::TemporaryView;

impl Execution {
    pub(super) fn create_view(&self, statement: &CreateView, view: TemporaryView) -> Result<()> {
        let views = &mut self.session.lock().scope.views;
        Arc::make_mut(views).add(&statement.name, view, statement.or_replace, self.scope.case())
    }

    /// Plans the view once, so that a mistake in it is an error now and not at its first use.
    pub(super) async fn view_body(&self, body: &ViewBody, name: &Name) -> Result<TemporaryView> {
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
                let source = Source::Files(files);
                self.source_columns(source.clone()).await?;
                Ok(TemporaryView::Source(source))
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
        let (query, current) = (Arc::new(query.clone()), self.scope.current.clone());
        Ok(TemporaryView::Query { query, columns: columns.to_vec(), current, reads })
    }

    pub(super) fn drop_view(&self, name: &Name, if_exists: bool) -> Result<()> {
        if self.remove_view(name) || if_exists {
            return Ok(());
        }
        Err(Error::not_found(format!("there is no temporary view {name}"))
            .suggesting(&name.parts.join("."), self.scope.views.names()))
    }

    pub(super) fn remove_view(&self, name: &Name) -> bool {
        Arc::make_mut(&mut self.session.lock().scope.views).remove(name, self.scope.case())
    }
}
