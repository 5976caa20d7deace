//! `CREATE`, `REPLACE` and `ALTER TABLE`, each as a draft that the engine commits.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_catalog::TableName;
use rowmark_engine::Drafter;
use rowmark_sql::{AlterStep, AlterTable, Column, CreateTable, Creation, Name, parse_sort_order};
use rowmark_table::{Alteration, AsOf, Error, Field, Result, Schema, Snapshot, TableDefinition};

use crate::Output;
use crate::scope::{ICEBERG, Scope};
use crate::session::Execution;
use crate::spelling::SORT_ORDER;

impl Execution {
    pub(super) async fn create_table(&self, statement: &CreateTable) -> Result<Output> {
        statement.format.iter().try_for_each(check_format)?;
        let name = self.scope.catalog_name(&statement.name).await;
        let name = name.map_err(|error| error.at(statement.name.place))?;
        let mut fields = Vec::new();
        for column in &statement.columns {
            fields.push(self.field(column).await?);
        }
        let creator = Creator { scope: &self.scope, statement, name, fields };
        // The query is not even planned for a table that stays as it is.
        if !creator.is_wanted().await? {
            return Ok(Output::nothing());
        }
        let report =
            self.engine.define(&creator, statement.query.as_deref(), &self.context).await?;
        Ok(if statement.query.is_some() {
            Output::nothing().with_report(&report)
        } else {
            Output::nothing()
        })
    }

    pub(super) async fn alter_table(&self, statement: &AlterTable) -> Result<Output> {
        let name = self.scope.existing_name(&statement.name).await;
        let name = name.map_err(|error| error.at(statement.name.place))?;
        let mut alterations = Vec::new();
        for step in &statement.steps {
            alterations.push(match step {
                AlterStep::Ready(alteration, _) => alteration.clone(),
                AlterStep::AddColumn { parent, column, position } => {
                    let field = self.field(column).await?;
                    Alteration::AddColumn {
                        parent: parent.clone(),
                        field,
                        position: position.clone(),
                    }
                }
            });
        }
        let alterer = Alterer { scope: &self.scope, statement, name, alterations };
        self.engine.define(&alterer, None, &self.context).await?;
        Ok(Output::nothing())
    }

    async fn field(&self, column: &Column) -> Result<Field> {
        let Column { field, default: Some(default), place } = column else {
            return Ok(column.field.clone());
        };
        let value = self.engine.constant(default, &field.data_type, &self.context).await;
        let explain =
            |error: Error| error.context(format!("the default of `{}`", field.name)).at(*place);
        match value.map_err(explain)? {
            None if field.required => Err(explain(Error::invalid("the column is NOT NULL"))),
            write_default => Ok(Field { write_default, ..field.clone() }),
        }
    }
}

fn check_format(format: &Name) -> Result<()> {
    if format.to_string().eq_ignore_ascii_case(ICEBERG) {
        return Ok(());
    }
    Err(Error::unsupported(format!("a table USING {format} is not supported"))
        .at(format.place)
        .with_hint("write USING iceberg, or leave USING out"))
}

struct Creator<'a> {
    scope: &'a Scope,
    statement: &'a CreateTable,
    name: TableName,
    fields: Vec<Field>,
}

impl Creator<'_> {
    /// Whether there is a table to create, given what has the name now.
    async fn is_wanted(&self) -> Result<bool> {
        let (catalog, case) = (&self.scope.catalog, self.scope.case());
        let wanted = match self.statement.creation {
            Creation::CreateOrReplace => Ok(true),
            Creation::Replace => catalog.load_table(&self.name, case).await.map(|_| true),
            creation => match catalog.find_table(&self.name, case).await? {
                Some(_) if creation == Creation::Create => {
                    Err(Error::invalid(format!("the table {} already exists", self.name))
                        .with_hint("add IF NOT EXISTS to keep it, or OR REPLACE to replace it"))
                }
                existing => Ok(existing.is_none()),
            },
        };
        wanted.map_err(|error| error.at(self.statement.name.place))
    }

    fn definition(&self, schema: Schema) -> Result<TableDefinition> {
        let CreateTable { partitioned_by, properties, location, .. } = self.statement;
        for (term, place) in partitioned_by {
            schema.resolve(&term.column, self.scope.case()).map_err(|error| error.at(*place))?;
        }
        let mut properties = properties.clone();
        properties.remove(SORT_ORDER);
        let partitioned_by = partitioned_by.iter().map(|(term, _)| term.clone()).collect();
        Ok(TableDefinition { schema, partitioned_by, properties, location: location.clone() })
    }

    /// `CREATE TABLE` has no clause for a sort order, so it comes as a property.
    fn sorted(&self, draft: Arc<dyn Snapshot>) -> Result<Arc<dyn Snapshot>> {
        let Some(order) = self.statement.properties.get(SORT_ORDER) else { return Ok(draft) };
        let explain =
            |error: Error| error.unplaced().context(format!("the property '{SORT_ORDER}'"));
        let terms = parse_sort_order(order).map_err(explain)?;
        draft
            .alter(&[Alteration::WriteOrder { terms, distribution: None }], self.scope.case())
            .map_err(explain)
    }
}

#[async_trait]
impl Drafter for Creator<'_> {
    async fn draft(&self, columns: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        if !self.is_wanted().await? {
            return Ok(None);
        }
        let (catalog, case) = (&self.scope.catalog, self.scope.case());
        let definition =
            self.definition(columns.unwrap_or_else(|| Schema::new(self.fields.clone())))?;
        let draft = match self.statement.creation {
            Creation::Create | Creation::CreateIfNotExists => {
                catalog.stage_create(&self.name, &definition, case).await
            }
            Creation::CreateOrReplace | Creation::Replace => {
                catalog.stage_create_or_replace(&self.name, &definition, case).await
            }
        };
        match draft {
            Ok(draft) => self.sorted(draft).map(Some),
            // Another writer has taken the name since we looked.
            Err(_) if !self.is_wanted().await? => Ok(None),
            Err(error) => Err(error.at(self.statement.name.place)),
        }
    }
}

struct Alterer<'a> {
    scope: &'a Scope,
    statement: &'a AlterTable,
    name: TableName,
    /// One for each step of the statement.
    alterations: Vec<Alteration>,
}

#[async_trait]
impl Drafter for Alterer<'_> {
    async fn draft(&self, _: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        let case = self.scope.case();
        let table = self.scope.catalog.load_table(&self.name, case).await;
        let head = table
            .map_err(|error| error.at(self.statement.name.place))?
            .snapshot(&AsOf::Head)
            .await?;
        head.alter(&self.alterations, case).map(Some).map_err(|error| {
            let mut steps = self.statement.steps.iter().enumerate();
            let culprit =
                steps.find(|(at, _)| head.alter(&self.alterations[..=*at], case).is_err());
            error.at(culprit.and_then(|(_, step)| step.place()))
        })
    }
}
