//! Tables that a catalog keeps.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_table::{AsOf, Environment, Error, NameCase, Result, Snapshot, Table, TableDefinition};

use crate::context::Origin;
use crate::locations::Whereabouts;
use crate::snapshot::{Anchor, IcebergSnapshot, canonical};
use crate::{MetadataStore, define};

#[derive(Debug)]
struct CatalogTable {
    origin: Origin,
    store: Arc<dyn MetadataStore>,
}

/// The table behind `store`. Messages call it `name`.
pub fn open_table(name: &str, store: Arc<dyn MetadataStore>, env: &Environment) -> Arc<dyn Table> {
    Arc::new(CatalogTable { origin: origin(name, env), store })
}

/// The draft of a table that `store` does not have yet. The definition must have a location.
pub fn stage_table(
    name: &str,
    definition: &TableDefinition,
    case: NameCase,
    store: Arc<dyn MetadataStore>,
    env: &Environment,
) -> Result<Arc<dyn Snapshot>> {
    let metadata = define::create(definition, case, env.ids.uuid())?;
    IcebergSnapshot::draft(origin(name, env), metadata, Anchor { store, base: None })
}

fn origin(name: &str, env: &Environment) -> Origin {
    Origin::new(name, Whereabouts::AsRecorded, env)
}

#[async_trait]
impl Table for CatalogTable {
    async fn snapshot(&self, at: &AsOf) -> Result<Arc<dyn Snapshot>> {
        let Origin { env, name, .. } = &self.origin;
        let head = self.store.head(None, env).await?;
        let head = head.ok_or_else(|| Error::not_found(format!("there is no table {name}")))?;
        let anchor = Anchor { store: self.store.clone(), base: Some(head.clone()) };
        IcebergSnapshot::at(at, self.origin.clone(), &head, Some(anchor))
    }

    fn canonical(&self, at: &AsOf) -> Result<AsOf> {
        Ok(canonical(at))
    }
}
