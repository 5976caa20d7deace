//! Changing a schema in place, as each format's `ALTER TABLE` does.

use super::{Field, Schema, Type};
use crate::{ColumnPosition, Error, NameCase, Result};

impl Schema {
    pub fn field_mut(&mut self, id: i32) -> Result<&mut Field> {
        let found = self.fields.iter_mut().find_map(|field| field.find_mut(id));
        found.ok_or_else(|| Error::internal(format!("the field {id} went missing")))
    }

    /// The fields of a struct, or else the columns.
    pub fn members_mut(&mut self, struct_id: Option<i32>) -> Result<&mut Vec<Field>> {
        let Some(id) = struct_id else { return Ok(&mut self.fields) };
        match &mut self.field_mut(id)?.data_type {
            Type::Struct(fields) => Ok(fields),
            _ => Err(Error::internal(format!("the field {id} is no struct"))),
        }
    }
}

impl Field {
    pub fn children_mut(&mut self) -> Vec<&mut Field> {
        match &mut self.data_type {
            Type::Struct(fields) => fields.iter_mut().collect(),
            Type::List(element) => vec![element],
            Type::Map { key, value } => vec![key, value],
            _ => Vec::new(),
        }
    }

    /// Without a position it goes last.
    pub fn insert_among(
        self,
        siblings: &mut Vec<Field>,
        position: Option<&ColumnPosition>,
        case: NameCase,
    ) -> Result<()> {
        let at = match position {
            None => siblings.len(),
            Some(ColumnPosition::First) => 0,
            Some(ColumnPosition::After(name)) => {
                let found = siblings.iter().position(|sibling| case.same(&sibling.name, name));
                1 + found.ok_or_else(|| {
                    let own = &self.name;
                    Error::invalid(format!("there is no column `{name}` to put `{own}` after"))
                        .suggesting(name, siblings.iter().map(|sibling| sibling.name.as_str()))
                })?
            }
        };
        siblings.insert(at, self);
        Ok(())
    }

    fn find_mut(&mut self, id: i32) -> Option<&mut Field> {
        if self.id == id {
            return Some(self);
        }
        self.children_mut().into_iter().find_map(|child| child.find_mut(id))
    }
}
