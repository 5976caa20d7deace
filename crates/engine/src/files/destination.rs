//! What the target of a write expects of the text files that the statement reads.

use rowmark_sql::{Dml, DmlAction, InsertColumns, MergeAction, Name, ast};
use rowmark_table::{Field, NameCase};

pub(crate) struct Destination {
    fields: Vec<Field>,
    /// The relation whose columns the statement stores as they are, if it has one.
    stored: Option<(Name, Expected)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Expected {
    pub(super) fields: Vec<Field>,
    pub(super) binding: Binding,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Binding {
    /// A column with a field's name takes its type where that changes no value.
    #[default]
    Loose,
    /// A column takes the name and type of the field that it stands for.
    ByName,
    ByPosition,
}

impl Destination {
    pub(crate) fn of(statement: &Dml, fields: &[Field]) -> Self {
        let expected = |fields: &[Field], binding| Expected { fields: fields.to_vec(), binding };
        let stored = match &statement.action {
            DmlAction::Insert(insert) if insert.partition.is_empty() => {
                all_of(&insert.query).zip(match &insert.columns {
                    InsertColumns::ByName => Some(expected(fields, Binding::ByName)),
                    InsertColumns::ByPosition => Some(expected(fields, Binding::ByPosition)),
                    InsertColumns::Listed(names) => {
                        let field = |name: &Name| {
                            fields
                                .iter()
                                .find(|it| NameCase::Ignore.same(&it.name, &name.parts.concat()))
                        };
                        let listed: Option<Vec<_>> =
                            names.iter().map(|it| field(it).cloned()).collect();
                        listed.map(|listed| expected(&listed, Binding::ByPosition))
                    }
                })
            }
            DmlAction::Merge(merge) => {
                let mut actions = merge.clauses.iter().map(|clause| &clause.action);
                let has_star =
                    actions.any(|it| matches!(it, MergeAction::UpdateAll | MergeAction::InsertAll));
                // An evolving table may want a wider type than it has.
                let source = name_of(&merge.source).filter(|_| has_star && !merge.evolves_schema);
                source.map(|name| (name, expected(fields, Binding::ByName)))
            }
            _ => None,
        };
        Self { fields: fields.to_vec(), stored }
    }

    pub(super) fn expected_of(&self, relation: &Name) -> Expected {
        match &self.stored {
            Some((name, expected)) if name.parts == relation.parts => expected.clone(),
            _ => Expected { fields: self.fields.clone(), binding: Binding::Loose },
        }
    }
}

/// The `name` of `SELECT * FROM name`.
fn all_of(query: &ast::Query) -> Option<Name> {
    let select =
        query.body.as_select().filter(|it| it.selection.is_none() && query.with.is_none())?;
    match (&select.projection[..], &select.from[..]) {
        ([ast::SelectItem::Wildcard(options)], [from])
            if from.joins.is_empty() && options.opt_except.is_none() =>
        {
            name_of(&from.relation)
        }
        _ => None,
    }
}

fn name_of(relation: &ast::TableFactor) -> Option<Name> {
    use ast::TableFactor::{Derived, Table};
    match relation {
        Table { alias: Some(alias), .. } | Derived { alias: Some(alias), .. }
            if !alias.columns.is_empty() =>
        {
            None
        }
        Table { name, args: None, .. } => Some(name.into()),
        Derived { subquery, .. } => all_of(subquery),
        _ => None,
    }
}
