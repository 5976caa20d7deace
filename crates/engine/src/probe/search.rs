//! One scan that tries any number of tests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Int32Type, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_spark::{Relation, from_datafusion};
use rowmark_sql::ast;
use rowmark_table::{Error, Field, Filter, Result, Type, Value, array_of, paddings, values_of};

use super::{Probe, Test, Tuple};
use crate::engine::cancellable;
use crate::scan::{KeySet, Provider};
use crate::spill::{in_our_terms, stream_of};

/// Takes a row's address if it has one, the test that it meets, and its wanted values.
type Visit<'a> = dyn FnMut(Option<(i32, i64)>, usize, &[Option<Value>]) + Send + 'a;

pub(super) struct Search {
    rows: LogicalPlan,
    /// By id.
    columns: HashMap<i32, (Expr, Field)>,
    address: Vec<Expr>,
    /// Each with the index of its test.
    conditions: Vec<(usize, Expr)>,
    /// By their columns: the tests that have each key.
    keys: BTreeMap<Vec<i32>, HashMap<Tuple, Vec<usize>>>,
    /// Every row that meets a test meets this.
    sieve: Expr,
    pub(super) filter: Filter,
}

impl Search {
    /// `relation` starts with the table's columns. That of a `provider` ends with the row id, if
    /// the table has one, and the address.
    pub(super) async fn new(
        probe: &Probe<'_>,
        relation: Relation,
        provider: Option<&Arc<Provider>>,
        tests: &[Test],
    ) -> Result<Self> {
        let (run, info) = (&probe.run, &probe.info);
        let rows = run.planner().scope(relation, probe.name)?;
        let mut all = rows.schema().columns().into_iter().map(Expr::Column).collect_vec();
        let address = if provider.is_some() { all.split_off(all.len() - 2) } else { Vec::new() };
        let row_id = info.row_lineage.iter().filter(|_| provider.is_some()).map(|it| &it.row_id);
        let columns = all.iter().zip(&info.schema.fields).chain(all.last().into_iter().zip(row_id));
        let columns = columns.map(|(column, field)| (field.id, (column.clone(), field.clone())));
        let mut search = Self {
            columns: columns.collect(),
            rows,
            address,
            conditions: Vec::new(),
            keys: BTreeMap::new(),
            sieve: lit(false),
            filter: Filter::False,
        };
        for (index, test) in tests.iter().enumerate() {
            match test {
                Test::Keys(keys) => {
                    let forms = |key: &Tuple| paddings(key.clone(), &keys.columns, &info.padded);
                    search.add_keys(index, &keys.columns, keys.tuples.iter().flat_map(forms))?
                }
                Test::Condition { expr, former_names } => {
                    let condition = search.condition(probe, expr, former_names).await?;
                    let filter = provider.map(|it| it.filter(std::slice::from_ref(&condition)));
                    // A hundred people are looked for as quickly as one.
                    match filter.as_ref().and_then(|filter| search.as_keys(filter)) {
                        Some((id, values)) => {
                            search.add_keys(
                                index,
                                &[id],
                                values.iter().map(|it| vec![Some(it.clone())]),
                            )?;
                        }
                        None => search.conditions.push((index, condition)),
                    }
                }
            }
        }

        let mut sieves = search.conditions.iter().map(|(_, it)| it.clone()).collect_vec();
        for (columns, keys) in &search.keys {
            sieves.push(search.key_sieve(probe, columns, keys).await?);
        }
        search.sieve = disjunction(sieves).unwrap_or(lit(false));
        search.filter =
            provider.map_or(Filter::Opaque, |it| it.filter(std::slice::from_ref(&search.sieve)));
        Ok(search)
    }

    pub(super) async fn run(
        &self,
        probe: &Probe<'_>,
        wanted: &[i32],
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let ids = wanted.iter().chain(self.keys.keys().flatten()).copied().unique().collect_vec();
        let value = |id| self.columns.get(id).map_or(lit(ScalarValue::Null), |it| it.0.clone());
        let flags = self.conditions.iter().map(|(_, condition)| condition.clone());
        let output = ids.iter().map(value).chain(flags).chain(self.address.clone());
        let output = output.enumerate().map(|(index, column)| column.alias(format!("#{index}")));
        let plan = LogicalPlanBuilder::from(self.rows.clone())
            .filter(self.sieve.clone())
            .and_then(|rows| rows.project(output)?.build())
            .map_err(from_datafusion)?;
        let run = &probe.run;
        let mut batches =
            in_our_terms(execute_stream(run.physical(&plan).await?, run.task_context()))?;
        while let Some(batch) = cancellable(run.context, batches.try_next()).await? {
            self.visit_rows(&batch, &ids, wanted, visit)?;
        }
        Ok(())
    }

    /// `batch` has the columns `ids`, the outcome of each condition, and the address.
    fn visit_rows(
        &self,
        batch: &RecordBatch,
        ids: &[i32],
        wanted: &[i32],
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let (values, rest) = batch.columns().split_at(ids.len());
        let (flags, address) = rest.split_at(self.conditions.len());
        let values: HashMap<_, _> = ids
            .iter()
            .zip(values)
            .map(|(id, it)| values_of(it).map(|it| (*id, it)))
            .try_collect()?;
        let tuple_at =
            |row: usize, ids: &[i32]| ids.iter().map(|id| values[id][row].clone()).collect_vec();
        for row in 0..batch.num_rows() {
            let tuple = |ids: &[i32]| tuple_at(row, ids);
            let by_condition =
                self.conditions.iter().zip(flags).filter_map(|((test, _), flags)| {
                    flags
                        .as_boolean_opt()
                        .filter(|it| it.is_valid(row) && it.value(row))
                        .map(|_| test)
                });
            let by_key = self.keys.iter().filter_map(|(columns, keys)| keys.get(&tuple(columns)));
            let address = address.first().zip(address.last()).map(|(file, position)| {
                (
                    file.as_primitive::<Int32Type>().value(row),
                    position.as_primitive::<Int64Type>().value(row),
                )
            });
            by_condition
                .chain(by_key.flatten())
                .for_each(|test| visit(address, *test, &tuple(wanted)));
        }
        Ok(())
    }

    /// Plans `expr` over columns under their former names, and then puts in the present ones.
    async fn condition(
        &self,
        probe: &Probe<'_>,
        expr: &ast::Expr,
        former_names: &[(String, i32)],
    ) -> Result<Expr> {
        let renamed =
            former_names.iter().filter_map(|(name, id)| Some((name, &self.columns.get(id)?.0)));
        let renamed: HashMap<_, _> = renamed.collect();
        let aliases = renamed.iter().map(|(name, column)| (*column).clone().alias(*name));
        // Another column may have taken the name since.
        let case = probe.run.settings.semantics.case;
        let mut present = self.rows.schema().columns();
        present.retain(|column| !renamed.keys().any(|name| case.same(name, &column.name)));
        let present = present.into_iter().map(Expr::Column);
        let scope = LogicalPlanBuilder::from(self.rows.clone())
            .project(present.chain(aliases).collect_vec());
        let condition =
            probe.run.row_condition(expr, scope.map_err(from_datafusion)?.schema()).await?;
        let put_in = |part: Expr| {
            let present = part
                .try_as_col()
                .filter(|it| it.relation.is_none())
                .and_then(|it| renamed.get(&it.name));
            Ok(present.map_or(Transformed::no(part), |column| Transformed::yes((*column).clone())))
        };
        condition.transform_up(put_in).data().map_err(from_datafusion)
    }

    /// The column and values of a filter that only asks a top-level column to be one of them.
    fn as_keys<'f>(&self, filter: &'f Filter) -> Option<(i32, &'f [Value])> {
        match filter {
            Filter::And(parts) if parts.len() == 1 => self.as_keys(&parts[0]),
            Filter::In(id, values) => {
                let is_plain = matches!(
                    self.columns.get(id)?.1.data_type,
                    Type::String | Type::Int | Type::Long
                );
                is_plain.then_some((*id, values))
            }
            _ => None,
        }
    }

    fn add_keys(
        &mut self,
        test: usize,
        columns: &[i32],
        tuples: impl Iterator<Item = Tuple>,
    ) -> Result<()> {
        if columns.iter().any(|id| !self.columns.contains_key(id)) {
            return Err(Error::invalid("the table no longer has a column of the key"));
        }
        let keys = self.keys.entry(columns.to_vec()).or_default();
        for tuple in tuples {
            let tests = keys.entry(tuple).or_default();
            if tests.last() != Some(&test) {
                tests.push(test);
            }
        }
        Ok(())
    }

    /// Each column by itself has a value of some key.
    async fn key_sieve(
        &self,
        probe: &Probe<'_>,
        ids: &[i32],
        keys: &HashMap<Tuple, Vec<usize>>,
    ) -> Result<Expr> {
        let mut sieves = Vec::new();
        for (index, (column, field)) in ids.iter().map(|id| &self.columns[id]).enumerate() {
            let data_type = column.get_type(self.rows.schema()).map_err(from_datafusion)?;
            if !KeySet::suits(&field.data_type, &data_type) {
                continue;
            }
            let values = keys.keys().map(|tuple| tuple[index].as_ref()).collect_vec();
            let batch = RecordBatch::try_from_iter([("key", array_of(&values, &data_type)?)])?;
            let set =
                KeySet::read(stream_of(vec![batch]), values.len() as u64, &probe.run.env.memory)
                    .await?;
            let nulls = set.has_null.then(|| column.clone().is_null());
            sieves.extend(disjunction([set.predicate(column.clone())].into_iter().chain(nulls)));
        }
        Ok(conjunction(sieves).unwrap_or(lit(true)))
    }
}
