//! What the names in a statement stand for.

mod address;
mod metadata_tables;
mod names;
mod selector;

use std::collections::BTreeMap;
use std::sync::Arc;

use rowmark_catalog::{Catalog, DEFAULT_NAMESPACE, Format, Found, TableName, Warehouse};
use rowmark_engine::{FileFormat, Files};
use rowmark_iceberg::PathOptions;
use rowmark_sql::Name;
use rowmark_table::{
    Environment, Error, ErrorKind, MetadataTable, NameCase, Result, absolute_location,
};

use crate::settings::Settings;
use crate::views::Views;
pub(crate) use address::Address;
pub(crate) use names::Only;

const FILE_FORMATS: [(&str, FileFormat); 3] =
    [("parquet", FileFormat::Parquet), ("csv", FileFormat::Csv), ("json", FileFormat::Json)];

const UNSUPPORTED_FORMATS: [&str; 4] = ["avro", "orc", "text", "xml"];

/// A session's state at the start of one statement.
#[derive(Clone)]
pub(crate) struct Scope {
    pub warehouse: Arc<Warehouse>,
    pub env: Environment,
    pub settings: Arc<Settings>,
    pub current: Current,
    pub views: Arc<Views>,
}

/// What `USE` has chosen.
#[derive(Clone)]
pub(crate) struct Current {
    pub catalog: Arc<dyn Catalog>,
    pub namespace: Vec<String>,
}

/// What a name stands for, if it is no view's. Nothing need be there.
enum Meaning<'a> {
    Table(Address<'a>),
    IcebergPath(&'a str),
    Files(Files),
}

impl Scope {
    pub fn case(&self) -> NameCase {
        self.settings.case()
    }

    /// The catalog that the first of `parts` names, if it names one.
    pub fn named_catalog(&self, parts: &[String]) -> Option<&Arc<dyn Catalog>> {
        let first = parts.first()?;
        self.warehouse.catalogs().find(|it| self.case().same(first, it.name()))
    }

    /// The catalog of a namespace, and its levels there. A catalog's own name has none.
    pub fn namespace_levels<'a>(
        &'a self,
        parts: &'a [String],
    ) -> (&'a Arc<dyn Catalog>, &'a [String]) {
        match (self.named_catalog(parts), parts) {
            (Some(catalog), [_, levels @ ..]) => (catalog, levels),
            _ => (&self.current.catalog, parts),
        }
    }

    /// The same, for a statement that cannot apply to the catalog itself.
    pub fn namespace_name<'a>(
        &'a self,
        name: &'a Name,
    ) -> Result<(&'a Arc<dyn Catalog>, &'a [String])> {
        match self.namespace_levels(&name.parts) {
            (_, []) => Err(Error::invalid(format!("{name} is the catalog, not a namespace in it"))),
            namespace => Ok(namespace),
        }
    }

    /// The namespace that is meant where a statement names only `catalog`.
    pub fn home_in(&self, catalog: &Arc<dyn Catalog>) -> Vec<String> {
        if Arc::ptr_eq(catalog, &self.current.catalog) {
            self.current.namespace.clone()
        } else {
            vec![DEFAULT_NAMESPACE.into()]
        }
    }

    pub fn table_name<'a>(&'a self, name: &'a Name) -> Result<(&'a Arc<dyn Catalog>, TableName)> {
        let (table, qualifier) =
            name.parts.split_last().ok_or_else(|| Error::internal("an empty name"))?;
        let (catalog, levels) = self.namespace_levels(qualifier);
        let namespace = if levels.is_empty() { self.home_in(catalog) } else { levels.to_vec() };
        let table = TableName { namespace, name: table.clone() };
        if levels.is_empty() && !qualifier.is_empty() {
            return Err(Error::invalid(format!(
                "{name} names the catalog, but no namespace in it"
            ))
            .with_hint(format!("did you mean `{}.{table}`?", catalog.name())));
        }
        Ok((catalog, table))
    }

    /// Where the table that a statement defines is, or is to be.
    pub async fn address<'a>(&'a self, name: &'a Name) -> Result<Address<'a>> {
        match self.meaning(name).await.map_err(|error| error.at(name.place))? {
            Meaning::Table(address) => Ok(address),
            Meaning::IcebergPath(_) | Meaning::Files(_) => Err(Error::unsupported(format!(
                "{name} is a path, and a path can only be read unless it is a Delta table's"
            ))
            .with_hint("CREATE TABLE ... AS SELECT copies it into the catalog")
            .at(name.place)),
        }
    }

    /// The same, for a table that exists. A temporary view hides a table of its name.
    pub async fn existing_address<'a>(&'a self, name: &'a Name) -> Result<Address<'a>> {
        self.check_no_view(name)?;
        self.check_no_metadata_table(name).await?;
        self.check_no_selector(name).await.map_err(|error| error.at(name.place))?;
        self.address(name).await
    }

    /// A table as a whole, and no branch or earlier state of it.
    pub async fn whole_table(&self, name: &Name) -> Result<Found> {
        self.check_no_selector(name).await?;
        self.table(name).await
    }

    /// A table of any kind that a statement only looks at.
    pub async fn table(&self, name: &Name) -> Result<Found> {
        self.check_no_view(name)?;
        self.check_no_metadata_table(name).await?;
        let found = async { self.open(name, self.meaning(name).await?).await };
        found.await.map_err(|error| error.at(name.place))
    }

    fn check_no_view(&self, name: &Name) -> Result<()> {
        match self.views.find(name, self.case()) {
            Some(_) => {
                Err(Error::invalid(format!("{name} is a temporary view, not a table"))
                    .at(name.place))
            }
            None => Ok(()),
        }
    }

    /// `format.path` is a path, unless it is a table in a namespace that is called like a format.
    async fn meaning<'a>(&'a self, name: &'a Name) -> Result<Meaning<'a>> {
        let (catalog, table) = self.table_name(name)?;
        let listed = |table| Ok(Meaning::Table(Address::Listed(catalog, table)));
        let [first, path] = name.parts.as_slice() else { return listed(table) };
        let word = first.to_lowercase();
        let mut formats = FILE_FORMATS.iter().map(|(name, _)| *name).chain(UNSUPPORTED_FORMATS);
        if Format::named(&word).is_none() && !formats.any(|known| known == word) {
            return listed(table);
        }
        let is_listed = catalog.namespace_exists(&table.namespace, self.case()).await?
            && (!path.contains(['/', '\\', '.', '*'])
                || catalog.find_table(&table, self.case()).await?.is_some());
        match Format::named(&word) {
            _ if is_listed => listed(table),
            Some(Format::Delta) => Ok(Meaning::Table(Address::Path(&self.warehouse.paths, path))),
            Some(Format::Iceberg) => Ok(Meaning::IcebergPath(path)),
            None => files(&word, path, BTreeMap::new()).map(Meaning::Files),
        }
    }

    async fn open(&self, name: &Name, meaning: Meaning<'_>) -> Result<Found> {
        match meaning {
            Meaning::Table(address) => match address.load(self.case()).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    match self.selected(name).await? {
                        Some(found) => Ok(found),
                        None => Err(self.explain_absence(name, error).await),
                    }
                }
                found => found,
            },
            Meaning::IcebergPath(path) => {
                let options = PathOptions { allow_moved_paths: self.settings.allow_moved_paths };
                let table = rowmark_iceberg::open_path(path, options, &self.env).await?;
                // Its files may be ahead of, or behind, a catalog's table in the same folder.
                let id = format!("path:{}", absolute_location(path)?);
                Ok(Found { id, name: name.to_string(), full_name: None, table })
            }
            Meaning::Files(_) => Err(Error::invalid(format!("{name} is plain files, not a table"))),
        }
    }

    /// Adds to the catalog's "not found" what only the session knows.
    async fn explain_absence(&self, name: &Name, error: Error) -> Error {
        let Some((last, qualifier)) = name.parts.split_last() else { return error };
        if last.contains(['/', '.']) {
            return error.with_hint(
                "a path is read as parquet.`path`, csv.`path`, json.`path`, \
                 delta.`path` or iceberg.`path`",
            );
        }
        if qualifier.is_empty() {
            return error.suggesting(last, self.views.names());
        }
        let last = last.to_lowercase();
        let owner = Name { parts: qualifier.to_vec(), place: None };
        let is_owned = match self.table_name(&owner) {
            Ok((catalog, owner)) => {
                matches!(catalog.find_table(&owner, self.case()).await, Ok(Some(_)))
            }
            Err(_) => false,
        };
        if is_owned { error.suggesting(&last, MetadataTable::names()) } else { error }
    }
}

/// Plain files in the format of this lower-case name.
pub(crate) fn files(format: &str, path: &str, options: BTreeMap<String, String>) -> Result<Files> {
    if UNSUPPORTED_FORMATS.contains(&format) {
        return Err(Error::unsupported(format!("the format {format} is not supported")));
    }
    match FILE_FORMATS.iter().find(|(name, _)| *name == format) {
        Some((_, format)) => Ok(Files { format: *format, path: path.into(), options }),
        None => {
            let hint = match Format::named(format) {
                Some(format) => format!("a view of a table is AS SELECT * FROM {format}.`path`"),
                None => "use parquet, csv or json".into(),
            };
            Err(Error::invalid(format!("`{format}` is not a format of files")).with_hint(hint))
        }
    }
}
