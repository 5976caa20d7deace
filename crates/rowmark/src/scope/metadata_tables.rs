//! Names like `t.files`: a table's name, and then that of one of its metadata tables.

use rowmark_catalog::Found;
use rowmark_engine::Source;
use rowmark_sql::Name;
use rowmark_table::{Error, ErrorKind, MetadataTable, Result};

use super::{Address, Meaning, Scope};

impl Scope {
    /// `None` if the name is no metadata table's. A real table of that name comes first.
    pub(super) async fn metadata_table(&self, name: &Name) -> Result<Option<Source>> {
        let Some((last, owner @ [_, ..])) = name.parts.split_last() else { return Ok(None) };
        let Some(kind) = MetadataTable::named(last) else { return Ok(None) };
        let owner = Name { parts: owner.to_vec(), place: name.place };
        // What is wrong with either name is for the ordinary lookup to report.
        let (Ok((catalog, real)), Ok(_)) = (self.table_name(name), self.table_name(&owner)) else {
            return Ok(None);
        };
        if catalog.find_table(&real, self.case()).await?.is_some() {
            return Ok(None);
        }
        let meaning = self.meaning(&owner).await?;
        let is_listed = matches!(meaning, Meaning::Table(Address::Listed(..)));
        match self.open(&owner, meaning).await {
            Ok(Found { id, table, .. }) => Ok(Some(Source::Metadata { id, table, kind })),
            Err(error) if is_listed && error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn check_no_metadata_table(&self, name: &Name) -> Result<()> {
        match self.metadata_table(name).await.map_err(|error| error.at(name.place))? {
            Some(_) => {
                Err(Error::invalid(format!("{name} is a metadata table, and can only be queried"))
                    .at(name.place))
            }
            None => Ok(()),
        }
    }
}
