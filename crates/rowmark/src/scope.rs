//! What the names in a statement stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_catalog::{Catalog, TableName};
use rowmark_engine::{FileFormat, Files, Resolver, Source, View};
use rowmark_iceberg::PathOptions;
use rowmark_sql::Name;
use rowmark_table::{Environment, Error, ErrorKind, NameCase, Result, Table};

use crate::settings::Settings;
use crate::views::{TemporaryView, Views};

pub(crate) const ICEBERG: &str = "iceberg";

const FILE_FORMATS: [(&str, FileFormat); 3] =
    [("parquet", FileFormat::Parquet), ("csv", FileFormat::Csv), ("json", FileFormat::Json)];

const UNSUPPORTED_FORMATS: [&str; 5] = ["avro", "delta", "orc", "text", "xml"];

const METADATA_TABLES: &str = "\
    history metadata_log_entries snapshots refs entries all_entries files data_files \
    delete_files all_files all_data_files all_delete_files manifests all_manifests partitions \
    position_deletes changes";

/// A session's state at the start of one statement.
#[derive(Clone)]
pub(crate) struct Scope {
    pub catalog: Arc<dyn Catalog>,
    pub env: Environment,
    pub settings: Arc<Settings>,
    pub namespace: Vec<String>,
    pub views: Arc<Views>,
}

/// Resolves the names of one query: a statement's own, or a view's.
pub(crate) struct Names {
    scope: Scope,
    /// The views that the query can see, if not all.
    visible_views: Option<BTreeSet<String>>,
    pub views_read: Mutex<BTreeSet<String>>,
}

impl Scope {
    pub fn case(&self) -> NameCase {
        self.settings.case()
    }

    pub fn names(&self) -> Names {
        Names { scope: self.clone(), visible_views: None, views_read: Mutex::default() }
    }

    /// The levels of a namespace, without the name of the catalog.
    pub fn namespace_levels<'a>(&self, parts: &'a [String]) -> &'a [String] {
        match parts {
            [first, rest @ ..] if self.case().same(first, self.catalog.name()) => rest,
            _ => parts,
        }
    }

    /// The same, for a statement that cannot apply to the catalog itself.
    pub fn namespace_name<'a>(&self, name: &'a Name) -> Result<&'a [String]> {
        match self.namespace_levels(&name.parts) {
            [] => Err(Error::invalid(format!("{name} is the catalog, not a namespace in it"))),
            levels => Ok(levels),
        }
    }

    pub fn table_name(&self, name: &Name) -> Result<TableName> {
        let (table, qualifier) =
            name.parts.split_last().ok_or_else(|| Error::internal("an empty name"))?;
        let namespace =
            if qualifier.is_empty() { &self.namespace } else { self.namespace_levels(qualifier) };
        if namespace.is_empty() {
            let example = TableName { namespace: self.namespace.clone(), name: table.clone() };
            return Err(Error::invalid(format!(
                "{name} names the catalog, but no namespace in it"
            ))
            .with_hint(format!("did you mean `{example}`?")));
        }
        Ok(TableName { namespace: namespace.to_vec(), name: table.clone() })
    }

    /// The name of a table that a statement defines, which has to be in the catalog.
    pub async fn catalog_name(&self, name: &Name) -> Result<TableName> {
        if let Some((format, _)) = self.as_path(name).await? {
            check_readable(&format)?;
            return Err(Error::unsupported(format!(
                "{name} is a path, and a path can only be read"
            ))
            .with_hint("CREATE TABLE ... AS SELECT copies it into the catalog"));
        }
        self.table_name(name)
    }

    /// The same, for a table that exists. A temporary view hides a table of its name.
    pub async fn existing_name(&self, name: &Name) -> Result<TableName> {
        if self.views.find(name, self.case()).is_some() {
            return Err(Error::invalid(format!("{name} is a temporary view, not a table")));
        }
        self.catalog_name(name).await
    }

    /// The format and the path, if `name` is `format.path` and not a table in a namespace that
    /// happens to be called like a format.
    async fn as_path<'a>(&self, name: &'a Name) -> Result<Option<(String, &'a str)>> {
        let [first, path] = name.parts.as_slice() else { return Ok(None) };
        let format = first.to_lowercase();
        let mut formats = FILE_FORMATS.iter().map(|(name, _)| *name).chain(UNSUPPORTED_FORMATS);
        if format != ICEBERG && !formats.any(|known| known == format) {
            return Ok(None);
        }
        let table = self.table_name(name)?;
        let is_table = self.catalog.namespace_exists(&table.namespace, self.case()).await?
            && (!path.contains(['/', '\\', '.', '*'])
                || self.catalog.find_table(&table, self.case()).await?.is_some());
        Ok((!is_table).then_some((format, path)))
    }

    async fn path_source(&self, format: &str, path: &str) -> Result<Source> {
        if format != ICEBERG {
            return Ok(Source::Files(files(format, path, BTreeMap::new())?));
        }
        let options = PathOptions { allow_moved_paths: self.settings.allow_moved_paths };
        let table = rowmark_iceberg::open_path(path, options, &self.env).await?;
        Ok(Source::Table { id: format!("path:{path}"), table })
    }

    /// The table, and its name as the catalog spells it.
    async fn catalog_table(&self, name: TableName) -> Result<(TableName, Arc<dyn Table>)> {
        if let Some(table) = self.catalog.find_table(&name, NameCase::Exact).await? {
            return Ok((name, table));
        }
        let table = self.catalog.load_table(&name, self.case()).await?;
        let siblings = self.catalog.list_tables(&name.namespace, self.case()).await?;
        let exact = siblings.iter().find(|sibling| sibling.name == name.name);
        let stored =
            exact.or_else(|| siblings.iter().find(|it| self.case().same(&it.name, &name.name)));
        Ok((stored.cloned().unwrap_or(name), table))
    }

    /// Adds to the catalog's "not found" what only the session knows.
    async fn explain_absence(&self, name: &Name, error: Error) -> Error {
        let Some((last, qualifier)) = name.parts.split_last() else { return error };
        if last.contains(['/', '.']) {
            return error.with_hint(
                "a path is read as parquet.`path`, csv.`path`, json.`path` or iceberg.`path`",
            );
        }
        if qualifier.is_empty() {
            return error.suggesting(last, self.views.names());
        }
        let last = last.to_lowercase();
        let owner = Name { parts: qualifier.to_vec(), place: None };
        let is_owned = match self.table_name(&owner) {
            Ok(owner) => matches!(self.catalog.find_table(&owner, self.case()).await, Ok(Some(_))),
            Err(_) => false,
        };
        if is_owned && METADATA_TABLES.split(' ').any(|known| known == last) {
            Error::unsupported(format!("the metadata table `{last}` is not supported"))
        } else if is_owned
            && ["branch_", "tag_", "snapshot_id_", "at_timestamp_"]
                .iter()
                .any(|it| last.starts_with(it))
        {
            Error::unsupported(
                "a branch, tag or snapshot as part of a table's name is not supported",
            )
            .with_hint("read it with VERSION AS OF or TIMESTAMP AS OF")
        } else {
            error
        }
    }
}

impl Names {
    fn view(&self, name: &Name) -> Option<Source> {
        let (key, view) = self.scope.views.find(name, self.scope.case())?;
        if self.visible_views.as_ref().is_some_and(|visible| !visible.contains(key)) {
            return None;
        }
        self.views_read.lock().insert(key.clone());
        Some(match view.as_ref() {
            TemporaryView::Files(files) => Source::Files(files.clone()),
            TemporaryView::Query { query, columns, namespace, reads } => {
                let scope = Scope { namespace: namespace.clone(), ..self.scope.clone() };
                let names = Self { visible_views: Some(reads.clone()), ..scope.names() };
                Source::View(View {
                    query: query.clone(),
                    columns: columns.clone(),
                    resolver: Arc::new(names),
                })
            }
        })
    }

    async fn source(&self, name: &Name) -> Result<Source> {
        if let Some(view) = self.view(name) {
            return Ok(view);
        }
        if let Some((format, path)) = self.scope.as_path(name).await? {
            return self.scope.path_source(&format, path).await;
        }
        match self.scope.catalog_table(self.scope.table_name(name)?).await {
            Ok((stored, table)) => Ok(Source::Table { id: stored.to_string(), table }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(self.scope.explain_absence(name, error).await)
            }
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Resolver for Names {
    async fn resolve(&self, name: &Name) -> Result<Source> {
        self.source(name).await.map_err(|error| error.at(name.place))
    }
}

/// Plain files in the format of this lower-case name.
pub(crate) fn files(format: &str, path: &str, options: BTreeMap<String, String>) -> Result<Files> {
    check_readable(format)?;
    match FILE_FORMATS.iter().find(|(name, _)| *name == format) {
        Some((_, format)) => Ok(Files { format: *format, path: path.into(), options }),
        None => Err(Error::invalid(format!("`{format}` is not a format of files"))
            .with_hint("use parquet, csv or json")),
    }
}

fn check_readable(format: &str) -> Result<()> {
    if UNSUPPORTED_FORMATS.contains(&format) {
        return Err(Error::unsupported(format!("the format {format} is not supported")));
    }
    Ok(())
}
