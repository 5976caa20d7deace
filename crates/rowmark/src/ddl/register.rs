//! `CREATE TABLE` at the `LOCATION` of a table that exists, which gives that table a name.

use itertools::Itertools;
use rowmark_catalog::{Catalog, Format, TableName};
use rowmark_sql::Creation;
use rowmark_table::{
    AsOf, Error, ErrorKind, Field, Formula, Identity, Result, TableInfo, Transform,
};

use super::create::Creator;
use crate::scope::Address;
use crate::{Output, spelling};

impl Creator<'_> {
    /// Runs the statement if it is about a table that is there already, and has no name yet.
    pub(super) async fn register(&self) -> Result<Option<Output>> {
        let (statement, case) = (self.statement, self.case());
        let is_bare = statement.columns.is_empty() && statement.query.is_none();
        let (Address::Listed(catalog, name), Some(location)) = (&self.address, &statement.location)
        else {
            return if is_bare {
                Err(needs_columns("a new table has no columns"))
            } else {
                Ok(None)
            };
        };
        let implied = if is_bare { Format::Delta } else { catalog.default_format() };
        let existing = match self.format.unwrap_or(implied) {
            Format::Delta => self.execution.scope.warehouse.paths.find(location).await?,
            Format::Iceberg if is_bare => {
                return Err(needs_columns("only a Delta table can be registered by its LOCATION"));
            }
            Format::Iceberg => None,
        };
        let existing = match existing {
            Some(existing) => existing,
            None if is_bare => {
                return Err(needs_columns(&format!("there is no Delta table at {location}")));
            }
            None => return Ok(None),
        };
        match statement.creation {
            Creation::CreateOrReplace => {
                self.replace_unlisted(catalog.as_ref(), name, location).await
            }
            Creation::Create | Creation::CreateIfNotExists if statement.query.is_none() => {
                self.check_describes(existing.table.snapshot(&AsOf::Head).await?.info())?;
                while !catalog.register_table(name, location, case).await?
                    && self.is_wanted().await?
                {}
                Ok(Some(Output::nothing()))
            }
            _ => Ok(None),
        }
    }

    async fn replace_unlisted(
        &self,
        catalog: &dyn Catalog,
        name: &TableName,
        location: &str,
    ) -> Result<Option<Output>> {
        if !catalog.register_table(name, location, self.case()).await? {
            return Ok(None);
        }
        match self.commit().await {
            Err(error) if error.kind() != ErrorKind::CommitUnknown => {
                catalog.drop_table(name, false, self.case()).await?;
                Err(error)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Registering changes nothing, so whatever the statement says has to be true already.
    fn check_describes(&self, info: &TableInfo) -> Result<()> {
        let difference = self.column_difference(info).or_else(|| self.clause_difference(info));
        difference.map_or(Ok(()), |difference| {
            Err(Error::invalid(format!(
                "the table at {} differs from the statement: {difference}",
                info.location
            ))
            .with_hint("CREATE TABLE with only a LOCATION takes the table as it is"))
        })
    }

    fn column_difference(&self, info: &TableInfo) -> Option<String> {
        let (stated, stored) = (&self.fields, &info.schema.fields);
        let same_name = |one: &Field, other: &Field| self.case().same(&one.name, &other.name);
        let of_stated = stated.iter().find_map(|field| {
            let Some(column) = stored.iter().find(|it| same_name(it, field)) else {
                return Some(format!("it has no column `{}`", field.name));
            };
            let declaration = spelling::column(column).unwrap_or_default();
            (!describes(field, column)).then(|| format!("its column is {declaration}"))
        });
        let unstated = stored.iter().find(|column| !stated.iter().any(|it| same_name(it, column)));
        let unstated = unstated.filter(|_| !stated.is_empty());
        of_stated.or(unstated.map(|column| format!("it also has the column `{}`", column.name)))
    }

    fn clause_difference(&self, info: &TableInfo) -> Option<String> {
        let statement = self.statement;
        let id_of =
            |parts: &[String]| Some(info.schema.resolve(parts, self.case()).ok()?.pop()?.id);
        // As in Spark, a statement with columns says by its silence that there are none of these.
        let differ = |stated: Vec<Option<i32>>, stored: Vec<i32>| {
            (!stated.is_empty() || !self.fields.is_empty())
                && !stated.into_iter().eq(stored.into_iter().map(Some))
        };
        let partitions = statement
            .partitioned_by
            .iter()
            .map(|(term, _)| id_of(&term.column).filter(|_| term.transform == Transform::Identity));
        let stored = info.partition_spec.fields.iter().map(|field| field.source_id);
        if differ(partitions.collect(), stored.collect()) {
            return Some(arrangement("partitioned", &spelling::partition_terms(info)));
        }
        let clustering = statement.clustered_by.iter().map(|name| id_of(&name.parts));
        if differ(clustering.collect(), info.clustering.clone()) {
            return Some(arrangement("clustered", &spelling::clustering(info)));
        }
        let stored = spelling::chosen_properties(info);
        statement.properties.iter().find_map(|(key, stated)| match stored.get(key) {
            Some(value) => (value != stated).then(|| format!("its '{key}' is '{value}'")),
            None => Some(format!("it has no property '{key}'")),
        })
    }
}

fn needs_columns(cause: &str) -> Error {
    Error::invalid(cause).with_hint("a new table needs a list of columns, or AS and a query")
}

fn arrangement(how: &str, columns: &[String]) -> String {
    match columns {
        [] => format!("it is not {how}"),
        columns => format!("it is {how} by ({})", columns.iter().join(", ")),
    }
}

/// A comment or a formula may be left unsaid.
fn describes(stated: &Field, stored: &Field) -> bool {
    let formula = stored.formula.clone().map(|formula| match formula {
        Formula::Identity(identity) => Formula::Identity(Identity { last: None, ..identity }),
        other => other,
    });
    stated.data_type.to_string() == stored.data_type.to_string()
        && stated.required == stored.required
        && (stated.comment.is_none() || stated.comment == stored.comment)
        && (stated.formula.is_none() || stated.formula == formula)
}
