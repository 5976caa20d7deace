//! A column's default, in both forms that formats store: its text, and its value.

use rowmark_sql::{Column, Sql, ast};
use rowmark_table::{Error, ErrorKind, Field, Formula, Result, Type, Value};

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
        let explain = |error: Error| error.context(format!("the default of `{}`", field.name));
        match self.engine.constant(&default.expr, &field.data_type, &self.context).await {
            Ok(None) if field.required => Err(explain(Error::invalid("the column is NOT NULL"))),
            Ok(value) => Ok(value.filter(|_| default.is_constant())),
            // The engine hands out no nested value. This tells that from a fault in the expression.
            Err(error) if field.data_type.is_nested() && error.kind() == ErrorKind::Unsupported => {
                let is_null = ast::Expr::IsNull(Box::new(default.expr.clone()));
                let tested = self.engine.constant(&is_null, &Type::Boolean, &self.context).await;
                tested.map(|_| None).map_err(explain)
            }
            Err(error) => Err(explain(error)),
        }
    }
}
