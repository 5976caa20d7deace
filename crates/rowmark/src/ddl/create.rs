//! `CREATE` and `REPLACE TABLE`, as a draft that the engine commits.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_catalog::Format;
use rowmark_engine::Drafter;
use rowmark_ops::maintenance::Policy;
use rowmark_sql::{CreateTable, Creation, Name, parse_sort_order};
use rowmark_table::{
    Alteration, Error, ErrorKind, Field, NameCase, Properties, Result, Schema, Snapshot,
    TableDefinition,
};

use crate::Output;
use crate::scope::Address;
use crate::session::Execution;
use crate::spelling::SORT_ORDER;

pub(super) struct Creator<'a> {
    pub execution: &'a Execution,
    pub statement: &'a CreateTable,
    pub address: Address<'a>,
    /// What `USING` says.
    pub format: Option<Format>,
    pub fields: Vec<Field>,
}

impl Execution {
    pub(super) async fn create_table(&self, statement: &CreateTable) -> Result<Output> {
        let format = statement.format.as_ref().map(table_format).transpose()?;
        Policy::of(Properties(&statement.properties))?;
        let address = self.scope.address(&statement.name).await?;
        let mut fields = Vec::new();
        for column in &statement.columns {
            fields.push(self.field(column).await?);
        }
        let creator = Creator { execution: self, statement, address, format, fields };
        // The query is not even planned for a table that stays as it is.
        if !creator.is_wanted().await? {
            return Ok(Output::nothing());
        }
        match creator.register().await.map_err(|error| error.at(statement.name.place))? {
            Some(output) => Ok(output),
            None => creator.commit().await,
        }
    }
}

fn table_format(word: &Name) -> Result<Format> {
    Format::named(&word.to_string()).ok_or_else(|| {
        Error::unsupported(format!("a table USING {word} is not supported"))
            .at(word.place)
            .with_hint("write USING iceberg or USING delta, or leave USING out")
    })
}

impl Creator<'_> {
    pub fn case(&self) -> NameCase {
        self.execution.scope.case()
    }

    pub async fn commit(&self) -> Result<Output> {
        let Execution { engine, context, .. } = self.execution;
        let query = self.statement.query.as_deref();
        match engine.define(self, query, context).await {
            Ok(report) if query.is_some() => Ok(Output::nothing().with_report(&report)),
            Ok(report) => Ok(Output::nothing().with_warnings(report.notices)),
            // A table of another format or spelling has taken the name at the last moment.
            Err(error) if error.kind() == ErrorKind::InvalidInput && !self.is_wanted().await? => {
                Ok(Output::nothing())
            }
            Err(error) => Err(error),
        }
    }

    /// Whether there is a table to create, given what has the name now.
    pub async fn is_wanted(&self) -> Result<bool> {
        let wanted = match self.statement.creation {
            Creation::CreateOrReplace => Ok(true),
            Creation::Replace => self.address.head(self.case()).await.map(|_| true),
            creation => match self.address.find(self.case()).await? {
                Some(found) if creation == Creation::Create => {
                    Err(Error::invalid(format!("the table {} already exists", found.name))
                        .with_hint("add IF NOT EXISTS to keep it, or OR REPLACE to replace it"))
                }
                existing => Ok(existing.is_none()),
            },
        };
        wanted.map_err(|error| error.at(self.statement.name.place))
    }

    fn definition(&self, schema: Schema) -> Result<TableDefinition> {
        let CreateTable { partitioned_by, clustered_by, properties, location, .. } = self.statement;
        let partition_columns = partitioned_by.iter().map(|(term, place)| (&term.column, *place));
        let cluster_columns = clustered_by.iter().map(|name| (&name.parts, name.place));
        for (column, place) in partition_columns.chain(cluster_columns) {
            schema.resolve(column, self.case()).map_err(|error| error.at(place))?;
        }
        let mut properties = properties.clone();
        properties.remove(SORT_ORDER);
        Ok(TableDefinition {
            schema,
            partitioned_by: partitioned_by.iter().map(|(term, _)| term.clone()).collect(),
            clustered_by: clustered_by.iter().map(|name| name.parts.clone()).collect(),
            properties,
            location: location.clone(),
        })
    }

    /// `CREATE TABLE` has no clause for a sort order, so it comes as a property.
    fn sorted(&self, draft: Arc<dyn Snapshot>) -> Result<Arc<dyn Snapshot>> {
        let Some(order) = self.statement.properties.get(SORT_ORDER) else { return Ok(draft) };
        let explain =
            |error: Error| error.unplaced().context(format!("the property '{SORT_ORDER}'"));
        let terms = parse_sort_order(order).map_err(explain)?;
        draft
            .alter(&[Alteration::WriteOrder { terms, distribution: None }], self.case())
            .map_err(explain)
    }
}

#[async_trait]
impl Drafter for Creator<'_> {
    async fn draft(&self, columns: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        if !self.is_wanted().await? {
            return Ok(None);
        }
        let definition =
            self.definition(columns.unwrap_or_else(|| Schema::new(self.fields.clone())))?;
        if let (Address::Listed(catalog, _), Some(_)) = (&self.address, &self.statement.query)
            && let Err(refusal) = catalog.check_creates_with_rows().await
            && self.address.find(self.case()).await?.is_none()
        {
            return Err(refusal.at(self.statement.name.place));
        }
        let or_replace =
            matches!(self.statement.creation, Creation::CreateOrReplace | Creation::Replace);
        match self.address.stage(self.format, &definition, or_replace, self.case()).await {
            Ok(draft) => self.sorted(draft).map(Some),
            // Another writer has taken the name since we looked.
            Err(_) if !self.is_wanted().await? => Ok(None),
            Err(error) => Err(error.at(self.statement.name.place)),
        }
    }
}
