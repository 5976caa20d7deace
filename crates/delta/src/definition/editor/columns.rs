//! The ways in which a schema may evolve.

use rowmark_table::{ColumnPosition, Error, Field, Formula, NameCase, Result, Type};

use super::Editor;
use crate::definition::columns::{self, Mapping, members};
use crate::definition::{keys, widening};

/// A field that an alteration names.
pub(super) struct Target {
    pub field: Field,
    /// `None` for a top-level column.
    pub parent: Option<Field>,
    /// The names from the top-level column down, as the table spells them.
    pub path: Vec<String>,
    pub name: String,
}

impl Editor<'_> {
    pub(super) fn add_column(
        &mut self,
        parent: &[String],
        field: &Field,
        position: Option<&ColumnPosition>,
    ) -> Result<()> {
        let parent_id = if parent.is_empty() { None } else { Some(self.struct_named(parent)?) };
        let name = &field.name;
        if field.is_computed() {
            return Err(Error::unsupported(format!(
                "cannot add `{name}`: a generated or identity column must be created with its table"
            )));
        }
        if field.formula.is_some()
            || field.initial_default.is_some()
            || field.write_default.is_some()
        {
            return Err(Error::unsupported(format!(
                "cannot add `{name}` with a default: a Delta table has none for the rows that exist"
            ))
            .with_hint("add the column, then ALTER COLUMN ... SET DEFAULT for new rows"));
        }
        let mut fields = field.descendants().into_iter().flat_map(members).chain([field]);
        if let Some(Field { name, .. }) = fields.find(|field| field.required) {
            return Err(Error::invalid(format!(
                "cannot add `{name}` as NOT NULL: the rows that exist have no value for it"
            )));
        }
        let (field, case) = (self.adopt(field)?, self.case);
        field.insert_among(self.columns.schema.members_mut(parent_id)?, position, case)
    }

    pub(super) fn drop_column(&mut self, column: &[String], if_exists: bool) -> Result<()> {
        if if_exists && self.target(column).is_err() {
            return Ok(());
        }
        let Target { field, parent, path, name } = self.struct_field(column, "drop")?;
        if self.is_partition_column(&path) {
            return Err(Error::invalid(format!("cannot drop `{name}`: it is a partition column")));
        }
        let clustering = self.clustering_ids();
        if field.descendants().iter().any(|it| clustering.contains(&it.id)) {
            return Err(Error::invalid(format!(
                "cannot drop `{name}`: the table is clustered by it"
            ))
            .with_hint("change that first, with ALTER TABLE ... CLUSTER BY"));
        }
        self.require_mapping("drop", &name)?;
        self.columns
            .schema
            .members_mut(parent.map(|it| it.id))?
            .retain(|sibling| sibling.id != field.id);
        self.move_stats_column(&path, None)
    }

    pub(super) fn rename_column(&mut self, column: &[String], new_name: &str) -> Result<()> {
        let Target { field, path, name, .. } = self.struct_field(column, "rename")?;
        self.require_mapping("rename", &name)?;
        self.columns.schema.field_mut(field.id)?.name = new_name.to_owned();
        if self.is_partition_column(&path) {
            let names = self.metadata.partition_columns.iter_mut();
            names
                .filter(|it| NameCase::Ignore.same(it, &name))
                .for_each(|it| *it = new_name.into());
        }
        self.move_stats_column(&path, Some(new_name))
    }

    pub(super) fn widen_column(&mut self, column: &[String], to: &Type) -> Result<()> {
        let Target { field: Field { id, data_type: from, formula, .. }, path, name, .. } =
            self.target(column)?;
        let refusal = format!("cannot change `{name}` from {from} to {to}");
        if from == *to {
            // A `varchar(n)` or `char(n)` becomes a string of any length.
            self.columns.notes.entry(id).or_default().char_type = None;
            return Ok(());
        } else if from == Type::Void {
            self.columns.schema.field_mut(id)?.data_type = self.adopt_type(to)?;
            return Ok(());
        } else if !widening::is_widening(&from, to) {
            return Err(Error::invalid(refusal).with_hint(
                "a number can become a type that holds all of its values, and a date timestamp_ntz",
            ));
        } else if matches!(formula, Some(Formula::Generated(_) | Formula::Identity(_))) {
            return Err(Error::invalid(format!("{refusal}: its values are generated")));
        } else if !widening::keeps_spelling(&from, to) && self.is_partition_column(&path) {
            let cause = "other engines would misread its partition values";
            return Err(Error::invalid(format!("{refusal}: {cause}")));
        } else if !self.metadata.is_on(keys::TYPE_WIDENING) {
            return Err(Error::unsupported(format!("{refusal}: type widening is not turned on"))
                .with_hint(format!("set the table property '{}' = 'true'", keys::TYPE_WIDENING)));
        }
        widening::record(&mut self.columns, id, &from, to);
        self.columns.schema.field_mut(id)?.data_type = to.clone();
        Ok(())
    }

    pub(super) fn comment_column(&mut self, column: &[String], comment: &str) -> Result<()> {
        let id = self.struct_field(column, "comment on")?.field.id;
        self.columns.metadata_mut(id).insert(columns::COMMENT.into(), comment.into());
        Ok(())
    }

    pub(super) fn move_column(
        &mut self,
        column: &[String],
        position: &ColumnPosition,
    ) -> Result<()> {
        let (Target { field, parent, name, .. }, case) =
            (self.struct_field(column, "move")?, self.case);
        if matches!(position, ColumnPosition::After(other) if case.same(other, &field.name)) {
            return Err(Error::invalid(format!("cannot move `{name}` after itself")));
        }
        let siblings = self.columns.schema.members_mut(parent.map(|it| it.id))?;
        siblings.retain(|sibling| sibling.id != field.id);
        field.insert_among(siblings, Some(position), case)
    }

    pub(super) fn set_required(&mut self, column: &[String], required: bool) -> Result<()> {
        let Target { field, parent, name, .. } = self.target(column)?;
        if parent
            .is_some_and(|it| matches!(it.data_type, Type::Map { key, .. } if key.id == field.id))
        {
            return Err(Error::invalid(format!(
                "cannot alter `{name}`: a map's keys are never NULL"
            )));
        }
        if required && !field.required && self.columns.is_repeated(field.id) {
            return Err(super::validity::repeated_not_null(&name));
        }
        self.columns.schema.field_mut(field.id)?.required = required;
        Ok(())
    }

    pub(super) fn set_default(&mut self, column: &[String], sql: Option<&str>) -> Result<()> {
        let Target { field, parent, name, .. } = self.target(column)?;
        let fault = match field.formula {
            _ if parent.is_some() => "it is a nested field",
            Some(Formula::Generated(_) | Formula::Identity(_)) => "its values are generated",
            _ => {
                let metadata = self.columns.metadata_mut(field.id);
                match sql {
                    Some(sql) => metadata.insert(columns::DEFAULT.into(), sql.into()),
                    None => metadata.shift_remove(columns::DEFAULT),
                };
                return Ok(());
            }
        };
        Err(Error::invalid(format!("`{name}` cannot have a default: {fault}")))
    }

    pub(super) fn target(&self, column: &[String]) -> Result<Target> {
        let mut fields = self.columns.schema.resolve(column, self.case)?;
        let path: Vec<String> = fields.iter().map(|field| field.name.clone()).collect();
        let field = fields.pop().ok_or_else(|| Error::invalid("a column's name is missing"))?;
        Ok(Target {
            field: field.clone(),
            parent: fields.pop().cloned(),
            name: path.join("."),
            path,
        })
    }

    /// Refuses an array's element and a map's key and value, which are no columns in their own right.
    fn struct_field(&self, column: &[String], verb: &str) -> Result<Target> {
        let target = self.target(column)?;
        match target.parent.as_ref().map(|parent| &parent.data_type) {
            None | Some(Type::Struct(_)) => Ok(target),
            Some(parent) => Err(Error::invalid(format!(
                "cannot {verb} `{}`: it is part of the type {parent}",
                target.name
            ))),
        }
    }

    /// The struct that `column` is, or holds as its elements or values.
    fn struct_named(&self, column: &[String]) -> Result<i32> {
        let Target { field, name, .. } = self.target(column)?;
        let inner = match &field.data_type {
            Type::List(inner) | Type::Map { value: inner, .. } => inner,
            _ => &field,
        };
        match inner.data_type {
            Type::Struct(_) => Ok(inner.id),
            _ => Err(Error::invalid(format!("cannot add a field to `{name}`: it is no struct"))),
        }
    }

    fn require_mapping(&self, verb: &str, name: &str) -> Result<()> {
        if self.columns.mapping != Mapping::None {
            return Ok(());
        }
        Err(Error::unsupported(format!("cannot {verb} `{name}`: the table has no column mapping"))
            .with_hint(super::validity::MAPPING_HINT))
    }
}
