//! `ALTER TABLE`, as a draft that the engine commits.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_engine::Drafter;
use rowmark_ops::maintenance::Policy;
use rowmark_sql::{AlterStep, AlterTable, names_in, parse_expression};
use rowmark_table::{Alteration, Error, Formula, NameCase, Properties, Result, Schema, Snapshot};

use crate::Output;
use crate::scope::Address;
use crate::session::Execution;

struct Alterer<'a> {
    execution: &'a Execution,
    statement: &'a AlterTable,
    address: Address<'a>,
}

impl Execution {
    pub(super) async fn alter_table(&self, statement: &AlterTable) -> Result<Output> {
        let address = self.scope.existing_address(&statement.name).await?;
        let alterer = Alterer { execution: self, statement, address };
        let report = self.engine.define(&alterer, None, &self.context).await?;
        Ok(Output::nothing().with_warnings(report.notices))
    }

    async fn alteration(&self, step: &AlterStep, schema: &Schema) -> Result<Alteration> {
        Ok(match step {
            AlterStep::Ready(alteration, _) => {
                if let Alteration::SetProperties(properties) = alteration {
                    Policy::of(Properties(properties))?;
                }
                alteration.clone()
            }
            AlterStep::AddColumn { parent, column, position } => Alteration::AddColumn {
                parent: parent.clone(),
                field: self.field(column).await?,
                position: position.clone(),
            },
            AlterStep::SetDefault { column, default } => {
                let field = schema.resolve(&column.parts, self.scope.case())?.pop();
                let field = field.ok_or_else(|| Error::internal("an empty name"))?;
                Alteration::SetDefault {
                    column: column.parts.clone(),
                    sql: Some(default.text.clone()),
                    value: self.default_value(field, default).await?,
                }
            }
        })
    }
}

#[async_trait]
impl Drafter for Alterer<'_> {
    async fn draft(&self, _: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>> {
        let AlterTable { name, steps } = self.statement;
        let case = self.execution.scope.case();
        let head = self.address.head(case).await.map_err(|error| error.at(name.place))?;
        let schema = &head.info().schema;
        let mut alterations = Vec::new();
        for step in steps {
            let alteration = self.execution.alteration(step, schema).await;
            alterations.push(alteration.map_err(|error| error.at(step.place()))?);
        }
        let draft = head.alter(&alterations, case).map_err(|error| {
            let mut steps = steps.iter().enumerate();
            let culprit = steps.find(|(at, _)| head.alter(&alterations[..=*at], case).is_err());
            error.at(culprit.and_then(|(_, step)| step.place()))
        })?;
        let expressions = stored_expressions(draft.as_ref(), head.as_ref());
        for (alteration, step) in alterations.iter().zip(steps) {
            check_independent(alteration, schema, &expressions, case)
                .map_err(|error| error.at(step.place()))?;
        }
        Ok(Some(draft))
    }
}

/// Each expression that `draft` keeps about its columns, after what messages call it.
fn stored_expressions(draft: &dyn Snapshot, head: &dyn Snapshot) -> Vec<(String, String)> {
    // A constraint that is part of its column, such as a length limit, goes or changes with it.
    let sides = [draft, head].map(|state| state.write_rules().map(|rules| rules.constraints));
    let common = sides.into_iter().flatten().reduce(|mut common, others| {
        common.retain(|constraint| others.contains(constraint));
        common
    });
    let constraints = common.unwrap_or_default();
    let generated = draft.info().schema.fields.iter().filter_map(|field| match &field.formula {
        Some(Formula::Generated(sql)) => {
            Some((format!("the generated column `{}`", field.name), sql.clone()))
        }
        _ => None,
    });
    constraints.into_iter().map(|it| (it.name, it.condition)).chain(generated).collect()
}

/// An expression is stored as text, and would break or quietly change its meaning with its column.
fn check_independent(
    alteration: &Alteration,
    schema: &Schema,
    expressions: &[(String, String)],
    case: NameCase,
) -> Result<()> {
    let (verb, column) = match alteration {
        Alteration::DropColumn { column, .. } => ("drop", column),
        Alteration::RenameColumn { column, .. } => ("rename", column),
        Alteration::WidenColumn { column, .. } => ("change the type of", column),
        _ => return Ok(()),
    };
    let Ok(changed) = schema.resolve(column, case) else { return Ok(()) };
    for (owner, sql) in expressions {
        let refusal = format!("cannot {verb} the column `{}`", column.join("."));
        let expression = parse_expression(sql).map_err(|error| {
            error.unplaced().context(format!("{refusal}: {owner} may depend on it"))
        })?;
        // A name can go on into an array or a map, where the schema spells its path differently.
        let is_affected = |name: &Vec<String>| {
            let mut prefixes = (1..=name.len()).rev().map(|length| &name[..length]);
            let read = prefixes.find_map(|prefix| schema.resolve(prefix, NameCase::Ignore).ok());
            read.is_some_and(|read| read.iter().zip(&changed).all(|(a, b)| a.id == b.id))
        };
        if names_in(&expression).iter().any(is_affected) {
            return Err(Error::invalid(format!("{refusal}: {owner} depends on it"))
                .with_hint(format!("drop that first; it is {sql}")));
        }
    }
    Ok(())
}
