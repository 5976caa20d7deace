//! A column's default, in both forms that formats store: its text, and its value.

use rowmark_sql::{Column, Sql};
use rowmark_table::{Error, Field, Formula, Result, Value};

use crate::session::Execution;

impl Execution {
    pub(super) async fn field(&self, column: &Column) -> Result<Field> {
        let Column { field, default: Some(default), place } = column else {
            return Ok(column.field.clone());
        };
        let value = self.default_value(field, default).await;
        let write_default = value.map_err(|error| error.at(*place))?;
        let formula = Some(Formula::Default(default.text.clone()));
        Ok(Field { write_default, formula, ..field.clone() })
    }

    /// Checks that `default` suits `field`. One such as `current_date()` has no value to keep.
    pub(super) async fn default_value(
        &self,
        field: &Field,
        default: &Sql,
    ) -> Result<Option<Value>> {
        if field.data_type.is_nested() {
            return Ok(None);
        }
        let explain = |error: Error| error.context(format!("the default of `{}`", field.name));
        let value = self.engine.constant(&default.expr, &field.data_type, &self.context).await;
        match value.map_err(explain)? {
            None if field.required => Err(explain(Error::invalid("the column is NOT NULL"))),
            value => Ok(value.filter(|_| default.is_constant())),
        }
    }
}
