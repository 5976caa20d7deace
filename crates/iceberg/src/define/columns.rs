//! Numbering new columns, and the ways in which a schema may evolve.

use rowmark_table::{ColumnPosition, Error, Field, Result, Schema, Transform, Type, Value};

use super::formulas::{check_default, without_formula};
use super::{Editor, dotted_name};
use crate::write_rules::COLUMN_PREFIXES;

/// A field that an alteration names.
struct Target {
    id: i32,
    /// `None` for a top-level column.
    parent_id: Option<i32>,
    name: String,
}

impl Editor {
    /// A column that `previous` has under the same name keeps its id.
    pub(super) fn define_columns(
        &mut self,
        schema: &Schema,
        previous: Option<&Schema>,
    ) -> Result<()> {
        let mut fields = schema.fields.iter().map(without_formula).collect::<Result<Vec<_>>>()?;
        for field in &mut fields {
            // No row is older than the table.
            visit(field, &mut |field| {
                field.write_default = field.write_default.take().or(field.initial_default.take());
            });
        }
        let previous = previous.iter().flat_map(|schema| &schema.fields).collect();
        number(fields.iter_mut().collect(), previous, &mut self.metadata.last_column_id);
        self.schema = Schema::new(fields);
        Ok(())
    }

    pub(super) fn add_column(
        &mut self,
        parent: &[String],
        field: &Field,
        position: Option<&ColumnPosition>,
    ) -> Result<()> {
        let parent_id = if parent.is_empty() { None } else { Some(self.struct_named(parent)?) };
        let mut field = without_formula(field)?;
        field.initial_default = field.initial_default.or(field.write_default.clone());
        field.write_default = field.write_default.or(field.initial_default.clone());
        if field.required && field.initial_default.is_none() {
            return Err(Error::invalid(format!(
                "cannot add `{}` as NOT NULL: the rows that exist have no value for it",
                field.name
            )));
        }
        number(vec![&mut field], Vec::new(), &mut self.metadata.last_column_id);
        let case = self.case;
        field.insert_among(self.schema.members_mut(parent_id)?, position, case)
    }

    pub(super) fn drop_column(&mut self, column: &[String], if_exists: bool) -> Result<()> {
        if if_exists && !self.may_exist(column) {
            return Ok(());
        }
        let Target { id, parent_id, name } = self.struct_field(column, "drop")?;
        if let Some(user) = self.user_of(id) {
            return Err(Error::invalid(format!("cannot drop `{name}`: {user}")));
        }
        self.schema.members_mut(parent_id)?.retain(|field| field.id != id);
        self.move_column_properties(&name, None);
        Ok(())
    }

    pub(super) fn rename_column(&mut self, column: &[String], new_name: &str) -> Result<()> {
        let Target { id, name, .. } = self.struct_field(column, "rename")?;
        let old_name = std::mem::replace(&mut self.schema.field_mut(id)?.name, new_name.to_owned());
        let prefix = name.strip_suffix(&old_name).unwrap_or_default();
        self.move_column_properties(&name, Some(&format!("{prefix}{new_name}")));
        Ok(())
    }

    pub(super) fn widen_column(&mut self, column: &[String], to: &Type) -> Result<()> {
        let Target { id, name, .. } = self.target(column)?;
        let (field, to) = (self.schema.field_mut(id)?, stored_type(to));
        if !can_widen(&field.data_type, &to) {
            let from = &field.data_type;
            return Err(Error::invalid(format!("cannot change `{name}` from {from} to {to}"))
                .with_hint("int can become bigint, float double, and a decimal gain precision"));
        }
        field.data_type = to;
        Ok(())
    }

    pub(super) fn comment_column(&mut self, column: &[String], comment: &str) -> Result<()> {
        let Target { id, .. } = self.struct_field(column, "comment on")?;
        self.schema.field_mut(id)?.comment = Some(comment.to_owned());
        Ok(())
    }

    pub(super) fn move_column(
        &mut self,
        column: &[String],
        position: &ColumnPosition,
    ) -> Result<()> {
        let Target { id, parent_id, name } = self.struct_field(column, "move")?;
        let (field, case) = (self.schema.field_mut(id)?.clone(), self.case);
        if matches!(position, ColumnPosition::After(other) if case.same(other, &field.name)) {
            return Err(Error::invalid(format!("cannot move `{name}` after itself")));
        }
        let siblings = self.schema.members_mut(parent_id)?;
        siblings.retain(|sibling| sibling.id != id);
        field.insert_among(siblings, Some(position), case)
    }

    pub(super) fn drop_not_null(&mut self, column: &[String]) -> Result<()> {
        let Target { id, name, .. } = self.target(column)?;
        if self.identifier_ids().iter().any(|key| self.contains(id, *key)) {
            return Err(Error::invalid(format!(
                "`{name}` identifies rows, so it must stay NOT NULL"
            )));
        }
        self.schema.field_mut(id)?.required = false;
        Ok(())
    }

    /// The engine checks the rows of the main branch, but every branch is read with this schema.
    pub(super) fn set_not_null(&mut self, column: &[String]) -> Result<()> {
        let Target { id, name, .. } = self.target(column)?;
        let branch = self.metadata.side_branches().next().map(str::to_owned);
        let field = self.schema.field_mut(id)?;
        if field.data_type == Type::Void {
            return Err(Error::invalid(format!("`{name}` is void, so it can only be NULL")));
        }
        if let Some(branch) = branch.filter(|_| !field.required) {
            return Err(Error::unsupported(format!(
                "cannot make `{name}` NOT NULL: the rows of the branch `{branch}` cannot be checked"
            )));
        }
        field.required = true;
        Ok(())
    }

    /// The rows that are older than the column keep the default that it was added with.
    pub(super) fn set_default(
        &mut self,
        column: &[String],
        sql: Option<&str>,
        value: Option<&Value>,
    ) -> Result<()> {
        let Target { id, name, .. } = self.struct_field(column, "change the default of")?;
        sql.map_or(Ok(()), |sql| check_default(&name, sql, value))?;
        self.schema.field_mut(id)?.write_default = value.cloned();
        Ok(())
    }

    /// Refuses a field in a map's key, where any change could make two keys one.
    fn target(&self, column: &[String]) -> Result<Target> {
        let (field, parents) = self.resolve(column)?;
        let name = dotted_name(field, &parents);
        let has_in_key = |parent: &&Field| match &parent.data_type {
            Type::Map { key, .. } => self.contains(key.id, field.id),
            _ => false,
        };
        if parents.iter().any(has_in_key) {
            return Err(Error::invalid(format!(
                "cannot alter `{name}`: a map's keys cannot change"
            )));
        }
        Ok(Target { id: field.id, parent_id: parents.last().map(|parent| parent.id), name })
    }

    /// Refuses an array's element and a map's value, which are no columns in their own right.
    fn struct_field(&self, column: &[String], verb: &str) -> Result<Target> {
        let target = self.target(column)?;
        match target.parent_id.and_then(|id| self.schema.field(id)).map(|it| &it.data_type) {
            None | Some(Type::Struct(_)) => Ok(target),
            Some(parent) => Err(Error::invalid(format!(
                "cannot {verb} `{}`: it is part of the type {parent}",
                target.name
            ))),
        }
    }

    /// The struct that `column` is, or holds as its elements or values.
    fn struct_named(&self, column: &[String]) -> Result<i32> {
        let Target { name, .. } = self.target(column)?;
        let (field, _) = self.resolve(column)?;
        let inner = match &field.data_type {
            Type::List(inner) | Type::Map { value: inner, .. } => inner,
            _ => field,
        };
        match inner.data_type {
            Type::Struct(_) => Ok(inner.id),
            _ => Err(Error::invalid(format!("cannot add a field to `{name}`: it is no struct"))),
        }
    }

    /// True also for an ambiguous name, which `IF EXISTS` does not excuse.
    fn may_exist(&self, column: &[String]) -> bool {
        let mut candidates: Vec<&Field> = self.schema.fields.iter().collect();
        column.iter().all(|part| {
            candidates.retain(|field| self.case.same(&field.name, part));
            let exists = !candidates.is_empty();
            candidates = candidates.iter().flat_map(|field| field.children()).collect();
            exists
        })
    }

    /// What depends on the field `id`, or on one within it.
    fn user_of(&self, id: i32) -> Option<String> {
        let uses = |source: i32| self.contains(id, source);
        let mut partitioning = self.spec.iter().filter(|it| it.transform != Transform::Void);
        if let Some(field) = partitioning.find(|field| uses(field.source())) {
            Some(format!("the partition field `{}` uses it; drop that first", field.name))
        } else if self.metadata.default_order_fields().iter().any(|field| uses(field.source())) {
            Some("the table's sort order uses it; change that first".into())
        } else {
            self.identifier_ids().iter().any(|id| uses(*id)).then(|| "it identifies rows".into())
        }
    }

    fn identifier_ids(&self) -> &[i32] {
        self.evolved_from.as_ref().map_or(&[], |schema| &schema.identifier_ids)
    }

    /// Whether the field `inner` is the field `outer`, or lies within it.
    fn contains(&self, outer: i32, inner: i32) -> bool {
        self.schema.path_to(inner).is_some_and(|path| path.iter().any(|field| field.id == outer))
    }

    /// Makes the properties about a column, and the fields within it, follow it or go with it.
    fn move_column_properties(&mut self, from: &str, to: Option<&str>) {
        let properties = std::mem::take(&mut self.metadata.properties);
        let moved = |key: String| {
            let about_column = COLUMN_PREFIXES.into_iter().find_map(|prefix| {
                let rest = key.strip_prefix(prefix)?.strip_prefix(from)?;
                (rest.is_empty() || rest.starts_with('.')).then_some((prefix, rest))
            });
            match about_column {
                Some((prefix, rest)) => Some(format!("{prefix}{}{rest}", to?)),
                None => Some(key),
            }
        };
        let properties =
            properties.into_iter().filter_map(|(key, value)| Some((moved(key)?, value)));
        self.metadata.properties = properties.collect();
    }
}

pub(super) fn can_widen(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Int, Type::Long) | (Type::Float, Type::Double) => true,
        (Type::Decimal { precision, scale }, Type::Decimal { precision: wider, scale: same }) => {
            wider >= precision && same == scale
        }
        (Type::Void, _) => !to.is_nested(),
        _ => from == to,
    }
}

/// Iceberg has no integers narrower than 32 bits.
fn stored_type(data_type: &Type) -> Type {
    if matches!(data_type, Type::Byte | Type::Short) { Type::Int } else { data_type.clone() }
}

/// Gives fields their ids and stored types: first all the siblings, then what is within each.
fn number(mut fields: Vec<&mut Field>, previous: Vec<&Field>, last_id: &mut i32) {
    let namesake = |field: &Field| previous.iter().find(|old| old.name == field.name).copied();
    for field in &mut fields {
        field.id = namesake(field).map_or(*last_id + 1, |old| old.id);
        *last_id = field.id.max(*last_id);
        field.data_type = stored_type(&field.data_type);
    }
    for field in fields {
        match &mut field.data_type {
            Type::List(element) => element.name = "element".into(),
            Type::Map { key, value } => {
                (key.name, key.required, value.name) = ("key".into(), true, "value".into());
            }
            _ => {}
        }
        let previous = namesake(field).map(Field::children).unwrap_or_default();
        number(field.children_mut(), previous, last_id);
    }
}

fn visit(field: &mut Field, change: &mut impl FnMut(&mut Field)) {
    change(field);
    field.children_mut().into_iter().for_each(|child| visit(child, change));
}
