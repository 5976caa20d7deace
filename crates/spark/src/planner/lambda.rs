//! Functions that apply `x -> ...` to each element of an array.

use datafusion::common::datatype::{DataTypeExt, FieldExt};
use datafusion::functions_nested::array_transform::array_transform_higher_order_function;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::{HigherOrderFunction, Lambda, LambdaVariable};
use rowmark_sql::ast::{self, FunctionArg, FunctionArgExpr};

use super::expr::Binder;
use crate::error::{Result, invalid, unsupported};
use crate::functions;
use crate::typed::{Typed, has, is_subquery};
use crate::types::array_of;

impl Binder<'_> {
    /// The arguments of such a function: the array, and the array of the lambda's results.
    pub fn lambda_arguments(
        &self,
        function: &str,
        arguments: &[FunctionArg],
    ) -> Result<Vec<Typed>> {
        let [
            FunctionArg::Unnamed(FunctionArgExpr::Expr(array)),
            FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Lambda(lambda))),
        ] = arguments
        else {
            return Err(invalid!("{function} takes an array and a lambda such as x -> x + 1"));
        };
        let [parameter] = &lambda.params[..] else {
            return Err(unsupported!("a lambda with several parameters"));
        };
        let array = self.expr(array)?.repeatable(function)?;
        let element = functions::element_type(&array)?;
        let name = self.around.context.unique_name(&parameter.name.value);
        let variable = LambdaVariable::new(
            name.clone(),
            Some(element.clone().into_nullable_field_ref().renamed(&name)),
        );
        let variable =
            (parameter.name.value.clone(), Typed::new(Expr::LambdaVariable(variable), element));
        let variables = [self.variables, &[variable]].concat();
        let body = Binder { variables: &variables, ..*self }.expr(&lambda.body)?;
        if has(&body.expr, is_subquery) {
            return Err(unsupported!("a subquery in a lambda"));
        }
        let operands = vec![array.expr.clone(), Expr::Lambda(Lambda::new(vec![name], body.expr))];
        let results = HigherOrderFunction::new(array_transform_higher_order_function(), operands);
        Ok(vec![array, Typed::new(Expr::HigherOrderFunction(results), array_of(body.data_type))])
    }
}
