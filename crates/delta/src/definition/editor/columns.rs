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
        if matches!(field.formula, Some(Formula::Generated(_) | Formula::Identity(_))) {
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
        insert(self.fields_of(parent_id)?, field, position, case)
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
        self.fields_of(parent.map(|it| it.id))?.retain(|sibling| sibling.id != field.id);
        self.move_stats_column(&path, None)
    }

    pub(super) fn rename_column(&mut self, column: &[String], new_name: &str) -> Result<()> {
        let Target { field, path, name, .. } = self.struct_field(column, "rename")?;
        self.require_mapping("rename", &name)?;
        self.field_mut(field.id)?.name = new_name.to_owned();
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
            self.field_mut(id)?.data_type = self.adopt_type(to)?;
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
        self.field_mut(id)?.data_type = to.clone();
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
        let siblings = self.fields_of(parent.map(|it| it.id))?;
        siblings.retain(|sibling| sibling.id != field.id);
        insert(siblings, field, Some(position), case)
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
        self.field_mut(field.id)?.required = required;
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

    fn field_mut(&mut self, id: i32) -> Result<&mut Field> {
        let found = self.columns.schema.fields.iter_mut().find_map(|field| find_mut(field, id));
        found.ok_or_else(|| Error::internal(format!("the field {id} went missing")))
    }

    fn fields_of(&mut self, struct_id: Option<i32>) -> Result<&mut Vec<Field>> {
        let Some(id) = struct_id else { return Ok(&mut self.columns.schema.fields) };
        match &mut self.field_mut(id)?.data_type {
            Type::Struct(fields) => Ok(fields),
            _ => Err(Error::internal(format!("the field {id} is no struct"))),
        }
    }
}

fn insert(
    siblings: &mut Vec<Field>,
    field: Field,
    position: Option<&ColumnPosition>,
    case: NameCase,
) -> Result<()> {
    let at = match position {
        None => siblings.len(),
        Some(ColumnPosition::First) => 0,
        Some(ColumnPosition::After(name)) => {
            let found = siblings.iter().position(|sibling| case.same(&sibling.name, name));
            1 + found.ok_or_else(|| {
                Error::invalid(format!("there is no column `{name}` to put `{}` after", field.name))
                    .suggesting(name, siblings.iter().map(|sibling| sibling.name.as_str()))
            })?
        }
    };
    siblings.insert(at, field);
    Ok(())
}

fn find_mut(field: &mut Field, id: i32) -> Option<&mut Field> {
    if field.id == id {
        return Some(field);
    }
    match &mut field.data_type {
        Type::Struct(fields) => fields.iter_mut().find_map(|member| find_mut(member, id)),
        Type::List(element) => find_mut(element, id),
        Type::Map { key, value } => find_mut(key, id).or_else(|| find_mut(value, id)),
        _ => None,
    }
}
