//! The conditions that a table puts on its rows.

use rowmark_table::{Constraint, Field, Result, quote_name};
use serde_json::Value as Json;

use super::columns::INVARIANT;
use super::{Definition, Metadata, char_types, damaged, keys};

impl Definition {
    /// What rows that were written under `base` may not meet. `None` is a table without rows.
    pub fn unproven(&self, base: Option<&Self>) -> Vec<Constraint> {
        let mut unproven = self.checks();
        let Some(base) = base else { return unproven };
        let proven = base.checks();
        unproven.retain(|check| !proven.contains(check));

        let was_optional = |field: &&Field| {
            let old = base.columns.by_physical_path(&self.columns.physical_path(field.id));
            old.is_some_and(|old| !old.required) && !self.columns.is_repeated(field.id)
        };
        let required = self.columns.struct_fields().filter(|field| field.required);
        unproven.extend(required.filter(was_optional).map(|field| Constraint {
            name: format!("NOT NULL on `{}`", self.columns.label(field.id)),
            condition: format!("{} IS NOT NULL", self.columns.name(field.id)),
        }));
        unproven
    }

    pub(super) fn constraints(&self) -> Result<Vec<Constraint>> {
        let mut constraints = self.checks();
        for field in self.columns.struct_fields() {
            constraints.extend(self.invariant(field)?);
            constraints.extend(self.present_parent(field));
            if let Some(declared) = self.columns.metadata(field.id, char_types::DECLARED_TYPE) {
                let name = self.columns.label(field.id);
                return Err(damaged(format!("`{name}` is not of its declared type {declared}")));
            }
        }
        let columns = self.columns.schema.fields.iter();
        constraints.extend(columns.filter_map(|column| self.length_limit(column)));
        Ok(constraints)
    }

    fn checks(&self) -> Vec<Constraint> {
        let check = |(name, key): (&str, &str)| Constraint {
            name: format!("the CHECK constraint `{name}`"),
            condition: self.metadata.configuration[key].clone(),
        };
        self.metadata.check_keys().map(check).collect()
    }

    fn invariant(&self, field: &Field) -> Result<Option<Constraint>> {
        let Some(stored) = self.columns.metadata(field.id, INVARIANT) else { return Ok(None) };
        let name = format!("the invariant of `{}`", self.columns.label(field.id));
        let json = stored.as_str().and_then(|text| serde_json::from_str::<Json>(text).ok());
        match json.as_ref().and_then(|json| json["expression"]["expression"].as_str()) {
            Some(condition) => Ok(Some(Constraint { name, condition: condition.to_owned() })),
            None => Err(damaged(format!("{name} ({INVARIANT}) holds no expression"))),
        }
    }

    /// To Spark, a field that is NOT NULL is violated by a NULL struct around it too.
    fn present_parent(&self, field: &Field) -> Option<Constraint> {
        let path = self.columns.schema.path_to(field.id)?;
        let [.., parent, _] = path[..] else { return None };
        let applies = field.required && !parent.required && !self.columns.is_repeated(field.id);
        applies.then(|| Constraint {
            name: format!("NOT NULL on `{}`", self.columns.label(field.id)),
            condition: format!("{} IS NOT NULL", self.columns.name(parent.id)),
        })
    }

    fn length_limit(&self, column: &Field) -> Option<Constraint> {
        let condition = char_types::length_check(column, &quote_name(&column.name), &self.columns)?;
        let declared = char_types::spell(column, &self.columns);
        Some(Constraint {
            name: format!("the length limit of `{}` {declared}", column.name),
            condition,
        })
    }
}

impl Metadata {
    /// The name of each CHECK constraint, with the key of its property.
    pub(super) fn check_keys(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.configuration.keys();
        all.filter_map(|key| Some((keys::after(keys::CONSTRAINT_PREFIX, key)?, key.as_str())))
    }
}
