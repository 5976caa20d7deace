//! Opening and creating tables.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use rowmark_table::{
    AsOf, Attempt, Environment, Error, NameCase, Result, Snapshot, Table, TableDefinition,
};

use crate::definition::Definition;
use crate::log::Log;
use crate::snapshot::DeltaSnapshot;

/// What a catalog knows of a table. Only the log arbitrates commits.
#[async_trait]
pub trait Registration: Debug + Send + Sync {
    /// Whether the catalog still has the table under this name and at this location. For a new
    /// table: whether the name is taken.
    async fn is_listed(&self) -> Result<bool>;

    /// Runs the table's first commit and, if that wins, lists the table. `Lost` if the name is
    /// taken; then `first_commit` is not run.
    async fn list_with(&self, first_commit: BoxFuture<'_, Result<Attempt>>) -> Result<Attempt>;
}

#[derive(Debug)]
struct DeltaTable(Arc<Log>);

/// Reads nothing yet. `location` is from [`absolute_location`](rowmark_table::absolute_location),
/// and messages call the table `name`. A table that is opened by its path has no registration.
pub fn open_table(
    name: &str,
    location: &str,
    registration: Option<Arc<dyn Registration>>,
    env: &Environment,
) -> Arc<dyn Table> {
    Arc::new(DeltaTable(Log::new(name, location, registration, env)))
}

/// The draft of a new table. The definition must have a location, where there is no log. If
/// another writer gets there first, the statement runs again.
pub fn stage_table(
    name: &str,
    definition: &TableDefinition,
    case: NameCase,
    registration: Option<Arc<dyn Registration>>,
    env: &Environment,
) -> Result<Arc<dyn Snapshot>> {
    let location = definition.location.as_deref();
    let location = location.ok_or_else(|| Error::internal("a new table has no location"))?;
    let log = Log::new(name, location, registration, env);
    Ok(DeltaSnapshot::of_new_table(log, Definition::create(definition, case, env)?))
}

/// Whether a log lies in `location`, even a damaged one.
pub async fn is_table(location: &str, env: &Environment) -> Result<bool> {
    Log::new(location, location, None, env).exists().await
}

#[async_trait]
impl Table for DeltaTable {
    async fn snapshot(&self, at: &AsOf) -> Result<Arc<dyn Snapshot>> {
        let log = &self.0;
        if log.is_dropped().await? {
            return Err(Error::not_found(format!("there is no table {}", log.name)));
        }
        Ok(DeltaSnapshot::of(log.clone(), log.state_at(at).await?, *at == AsOf::Head))
    }
}
