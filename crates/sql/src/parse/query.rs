//! Queries, and the `WITH` that may come before a query or a write.

use std::convert::Infallible;
use std::ops::ControlFlow;

use rowmark_table::{Error, Result};
use sqlparser::ast::{
    self, Expr, Query, Select, SetExpr, TableAlias, TableFactor, Visit, VisitMut, Visitor,
    VisitorMut, With,
};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Cursor;
use crate::{Dml, DmlAction, ExplainSubject, MergeAction};

const QUERY_STARTS: [&str; 4] = ["SELECT", "VALUES", "WITH", "TABLE"];

impl Cursor<'_> {
    /// Whether a query comes next, perhaps in parentheses, as opposed to a list of columns.
    pub(super) fn is_at_query(&self) -> bool {
        let tokens = (self.parser.index()..).map(|at| &self.parser.token_at(at).token);
        let first = tokens.take_while(|token| **token == Token::LParen).count();
        QUERY_STARTS.iter().any(|keyword| self.is_keyword_at(first, keyword))
            && !matches!(self.token_at(first + 1), Token::Comma | Token::RParen)
    }

    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        let query = self.delegate(Parser::parse_query)?;
        check_only_reads(&query)?;
        Ok(query)
    }

    pub(super) fn query_or_dml(&mut self) -> Result<Option<ExplainSubject>> {
        let with = self.with()?;
        if self.sees("SELECT") || self.sees("VALUES") || self.is_at_query() {
            let mut query = self.query()?;
            if let Some(with) = &with {
                put_in_scope(with, &mut query);
            }
            return Ok(Some(ExplainSubject::Query(query)));
        }
        match (self.dml()?, with) {
            (Some(mut dml), Some(with)) => {
                share(&with, &mut dml)?;
                Ok(Some(ExplainSubject::Dml(dml)))
            }
            (None, Some(_)) => Err(self.unexpected()),
            (dml, None) => Ok(dml.map(ExplainSubject::Dml)),
        }
    }

    fn with(&mut self) -> Result<Option<With>> {
        let with_token = self.parser.peek_token().into();
        if !self.eat("WITH") {
            return Ok(None);
        }
        let recursive = self.eat("RECURSIVE");
        let cte_tables = self.list(|cursor| cursor.delegate(Parser::parse_cte))?;
        cte_tables.iter().try_for_each(|cte| check_only_reads(&cte.query))?;
        Ok(Some(With { with_token, recursive, cte_tables }))
    }
}

/// Gives each query within `dml` the tables of `with`.
fn share(with: &With, dml: &mut Dml) -> Result<()> {
    let mut scoper = Scoper { with, depth: 0 };
    let mut exprs: Vec<&mut Expr> = Vec::new();
    match &mut dml.action {
        DmlAction::Insert(insert) => put_in_scope(with, &mut insert.query),
        DmlAction::Delete { condition } => exprs.extend(condition.as_deref_mut()),
        DmlAction::Update { assignments, condition } => {
            exprs.extend(assignments.iter_mut().map(|assignment| &mut assignment.value));
            exprs.extend(condition.as_deref_mut());
        }
        DmlAction::Merge(merge) => {
            select_from_cte(with, &mut merge.source)?;
            let ControlFlow::Continue(()) = VisitMut::visit(&mut merge.source, &mut scoper);
            exprs.push(&mut merge.on);
            for clause in &mut merge.clauses {
                exprs.extend(&mut clause.condition);
                if let MergeAction::Update(all) | MergeAction::Insert(all) = &mut clause.action {
                    exprs.extend(all.iter_mut().map(|assignment| &mut assignment.value));
                }
            }
        }
    }
    for expr in exprs {
        let ControlFlow::Continue(()) = VisitMut::visit(expr, &mut scoper);
    }
    Ok(())
}

fn put_in_scope(with: &With, query: &mut Query) {
    if query.with.is_some() {
        *query = Query {
            with: None,
            body: Box::new(SetExpr::Query(Box::new(query.clone()))),
            order_by: None,
            limit_clause: None,
            fetch: None,
            locks: Vec::new(),
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators: Vec::new(),
        };
    }
    query.with = Some(with.clone());
}

/// Turns a source that names a table of `with` into a subquery, which can have a `WITH`.
fn select_from_cte(with: &With, source: &mut TableFactor) -> Result<()> {
    let TableFactor::Table { name, alias, .. } = source else { return Ok(()) };
    let [ast::ObjectNamePart::Identifier(name)] = name.0.as_slice() else { return Ok(()) };
    let folded = name.value.to_lowercase();
    if !with.cte_tables.iter().any(|cte| cte.alias.name.value.to_lowercase() == folded) {
        return Ok(());
    }
    let own_name = TableAlias { explicit: true, name: name.clone(), columns: Vec::new(), at: None };
    let alias = Some(alias.take().unwrap_or(own_name));
    let mut subquery = Cursor::new("SELECT * FROM source")?.query()?;
    if let SetExpr::Select(select) = subquery.body.as_mut() {
        select.from.iter_mut().for_each(|from| from.relation = source.clone());
    }
    *source = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
    Ok(())
}

/// Puts a `WITH` before each outermost query that it visits.
struct Scoper<'a> {
    with: &'a With,
    depth: usize,
}

impl VisitorMut for Scoper<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        self.depth -= 1;
        if self.depth == 0 {
            put_in_scope(self.with, query);
        }
        ControlFlow::Continue(())
    }
}

/// `sqlparser` reads other dialects' ways for a query to write or lock, which Spark lacks.
fn check_only_reads(query: &Query) -> Result<()> {
    struct Check;

    impl Visitor for Check {
        type Break = &'static str;

        fn pre_visit_statement(&mut self, _: &ast::Statement) -> ControlFlow<Self::Break> {
            ControlFlow::Break("a write within a query")
        }

        fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
            if query.locks.is_empty() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break("locking rows with SELECT ... FOR")
            }
        }

        fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
            select
                .into
                .as_ref()
                .map_or(ControlFlow::Continue(()), |_| ControlFlow::Break("SELECT ... INTO"))
        }
    }

    match Visit::visit(query, &mut Check) {
        ControlFlow::Break(what) => Err(Error::unsupported(format!("{what} is not supported"))),
        ControlFlow::Continue(()) => Ok(()),
    }
}
