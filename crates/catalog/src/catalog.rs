//! What every catalog offers.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::sync::Arc;

use async_trait::async_trait;
use rowmark_table::{NameCase, Result, Snapshot, Table, TableDefinition, quote_name};

use crate::{Format, Profile};

/// Names resolve by `case`, and an exact spelling always wins. A namespace or table that does not
/// exist is an error of the kind `NotFound` that suggests the near name, unless the method answers
/// with an `Option` or a `bool`.
#[async_trait]
pub trait Catalog: Debug + Send + Sync {
    fn profile(&self) -> &Profile;

    fn name(&self) -> &str {
        &self.profile().name
    }

    /// The format of a table that is created without `USING`.
    fn default_format(&self) -> Format {
        self.profile().default_format
    }

    /// Refuses if rows cannot be written to a new table before the table is committed.
    async fn check_creates_with_rows(&self) -> Result<()> {
        Ok(())
    }

    /// Returns false, and changes nothing, if the namespace exists.
    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
        case: NameCase,
    ) -> Result<bool>;

    async fn load_namespace(&self, namespace: &[String], case: NameCase) -> Result<Namespace>;

    async fn namespace_exists(&self, namespace: &[String], case: NameCase) -> Result<bool>;

    /// The full names of the namespaces directly within `parent`, sorted. The top has no name.
    async fn list_namespaces(&self, parent: &[String], case: NameCase) -> Result<Vec<Vec<String>>>;

    /// Refuses a namespace that holds a table, a view or another namespace.
    async fn drop_namespace(&self, namespace: &[String], case: NameCase) -> Result<()>;

    /// Sorted, and spelt as they are stored.
    async fn list_tables(&self, namespace: &[String], case: NameCase) -> Result<Vec<TableName>>;

    /// Reads none of the table's files, so it also finds a table that is damaged.
    async fn find_table(&self, name: &TableName, case: NameCase) -> Result<Option<Found>>;

    async fn load_table(&self, name: &TableName, case: NameCase) -> Result<Found>;

    /// The draft of a new table, which exists once the draft is committed. The name must be free.
    /// If another writer takes it first, the commit loop runs the statement again.
    async fn stage_create(
        &self,
        name: &TableName,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>>;

    /// The same for `CREATE OR REPLACE`: a table of that name is replaced, and keeps its history
    /// and its format.
    async fn stage_create_or_replace(
        &self,
        name: &TableName,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>>;

    /// Gives a name to a table, and changes none of its files. `path` is an Iceberg metadata file,
    /// or a Delta table's folder. Returns false if the name is taken.
    async fn register_table(&self, name: &TableName, path: &str, case: NameCase) -> Result<bool>;

    /// With `purge`, also deletes the table's files.
    async fn drop_table(&self, name: &TableName, purge: bool, case: NameCase) -> Result<()>;

    /// The table's files stay where they are.
    async fn rename_table(&self, from: &TableName, to: &TableName, case: NameCase) -> Result<()>;

    /// Where each of its Iceberg tables writes. Reads the metadata of them all.
    async fn placed_tables(&self) -> Result<Vec<Placed>>;
}

#[derive(Clone, Debug)]
pub struct Placed {
    /// As in [`Found`].
    pub id: String,
    pub name: String,
    pub metadata_location: String,
    /// The table's location comes first.
    pub folders: Vec<String>,
}

/// A table, none of whose files has been read yet.
#[derive(Clone, Debug)]
pub struct Found {
    /// The same for every name and path of one table.
    pub id: String,
    /// What messages call it.
    pub name: String,
    /// As SQL, with its catalog. A table that was found by its path has none.
    pub full_name: Option<String>,
    pub table: Arc<dyn Table>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    /// Spelt as it is stored.
    pub name: Vec<String>,
    pub properties: BTreeMap<String, String>,
}

/// A table's name within its catalog.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub namespace: Vec<String>,
    pub name: String,
}

/// The name as SQL.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|level| write!(f, "{}.", quote_name(level)))?;
        f.write_str(&quote_name(&self.name))
    }
}
