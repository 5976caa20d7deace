//! A few tables in memory, and ways to run SQL on them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use datafusion::datasource::MemTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionConfig;
use itertools::Itertools;
use rowmark_spark::{Planner, Relation, Relations, Semantics, from_datafusion, session_state};
use rowmark_sql::{Name, Statement, ast};
use rowmark_table::{AsOf, Error, Result};

pub struct Fixture {
    pub state: SessionState,
    semantics: Semantics,
    tables: HashMap<String, Relation>,
    /// The names that the planner has asked for.
    pub lookups: Mutex<Vec<(String, AsOf)>>,
}

#[async_trait]
impl Relations for Fixture {
    async fn resolve(&self, name: &Name, at: &AsOf) -> Result<Relation> {
        self.lookups.lock().unwrap().push((name.to_string(), at.clone()));
        let table = self.tables.get(&name.to_string().to_lowercase());
        table.cloned().ok_or_else(|| Error::not_found(format!("there is no table {name}")))
    }
}

impl Fixture {
    /// With the table `t(k INT, big BIGINT, x DOUBLE, name STRING, day DATE, price DECIMAL(5,2))`.
    pub async fn new() -> Self {
        let semantics = Semantics::default();
        let state =
            session_state(&semantics, SessionConfig::new().with_target_partitions(2)).unwrap();
        let mut fixture =
            Self { state, semantics, tables: HashMap::new(), lookups: Mutex::default() };
        let rows = "SELECT * FROM VALUES (1, 10L, 0.5D, 'one', DATE'2024-01-01', 100.50), \
            (2, 20L, 1.5D, 'two', DATE'2024-01-02', 2.25), (NULL, NULL, NULL, NULL, NULL, NULL) \
            AS t(k, big, x, name, day, price)";
        fixture.define("t", rows).await;
        fixture
    }

    pub fn add(&mut self, name: &str, batch: RecordBatch, hidden: usize) {
        let provider = Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]]).unwrap());
        self.tables.insert(name.to_owned(), Relation::Table { provider, hidden });
    }

    pub async fn define(&mut self, name: &str, sql: &str) {
        let plan = self.plan(sql).await.unwrap();
        self.tables.insert(name.to_owned(), Relation::Plan(plan));
    }

    pub fn planner(&self) -> Planner<'_> {
        Planner::new(&self.state, &self.semantics, self)
    }

    pub fn scope(&self, table: &str, alias: &str) -> LogicalPlan {
        let name = Name { parts: alias.split('.').map(str::to_owned).collect(), place: None };
        self.planner().scope(self.tables[table].clone(), &name).unwrap()
    }

    pub async fn plan(&self, sql: &str) -> Result<LogicalPlan> {
        self.planner().query(&query(sql)?).await
    }

    /// Each row as its values with commas between them, in sorted order.
    pub async fn run(&self, plan: &LogicalPlan) -> Result<Vec<String>> {
        let physical = self.state.create_physical_plan(plan).await.map_err(from_datafusion)?;
        let batches = collect(physical, self.state.task_ctx()).await.map_err(from_datafusion)?;
        Ok(batches.iter().flat_map(spell).sorted().collect())
    }

    pub async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql:.300}: {error}"))
    }

    pub async fn try_rows(&self, sql: &str) -> Result<Vec<String>> {
        self.run(&self.plan(sql).await?).await
    }
}

fn spell(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let columns = batch
        .columns()
        .iter()
        .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
        .collect_vec();
    (0..batch.num_rows())
        .map(|row| columns.iter().map(|column| column.value(row)).join(","))
        .collect()
}

fn query(sql: &str) -> Result<ast::Query> {
    match rowmark_sql::parse(sql)? {
        Statement::Query(query) => Ok(*query),
        other => panic!("not a query: {other:?}"),
    }
}

pub fn expr(sql: &str) -> ast::Expr {
    let query = query(&format!("SELECT 1 WHERE {sql}")).unwrap();
    query.body.as_select().unwrap().selection.clone().unwrap()
}

pub fn data_type(name: &str) -> rowmark_table::Type {
    let ast::Expr::Cast { data_type, .. } = expr(&format!("CAST(NULL AS {name})")) else {
        panic!("not a cast")
    };
    rowmark_sql::cast_type(&data_type).unwrap()
}
