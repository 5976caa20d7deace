//! `INSERT`, `DELETE`, `TRUNCATE`, `UPDATE` and `MERGE`.

use rowmark_table::{Error, Result};
use sqlparser::ast::Expr;
use sqlparser::keywords::RESERVED_FOR_TABLE_ALIAS;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Cursor;
use super::cursor::bare_word;
use crate::{
    Assignment, Dml, DmlAction, Insert, InsertColumns, Merge, MergeAction, MergeClause, MergeRows,
    Name,
};

impl Cursor<'_> {
    pub(super) fn dml(&mut self) -> Result<Option<Dml>> {
        let rule = if self.eat("INSERT") {
            Self::insert
        } else if self.eat("DELETE") {
            Self::delete
        } else if self.eat("UPDATE") {
            Self::update
        } else if self.eat("MERGE") {
            Self::merge
        } else if self.eat("TRUNCATE") {
            Self::truncate
        } else {
            return Ok(None);
        };
        let dml = rule(self)?;
        self.refuse("", &["RETURNING", "ON CONFLICT"])?;
        Ok(Some(dml))
    }

    fn insert(&mut self) -> Result<Dml> {
        let overwrite = !self.eat("INTO");
        if overwrite {
            self.refuse(
                "INSERT",
                &["OVERWRITE DIRECTORY", "OVERWRITE LOCAL DIRECTORY", "WITH SCHEMA EVOLUTION"],
            )?;
            self.expect("OVERWRITE")?;
        }
        self.eat("TABLE");
        let table = self.name()?;
        let partition = self.eat("PARTITION").then(|| self.parenthesized(Self::partition_value));
        let partition = partition.transpose()?.unwrap_or_default();
        self.refuse("INSERT ...", &["IF NOT EXISTS", "DEFAULT VALUES"])?;
        let columns = if self.eat("BY NAME") {
            InsertColumns::ByName
        } else if *self.token_at(0) == Token::LParen && !self.is_at_query() {
            InsertColumns::Listed(self.parenthesized(Self::name)?)
        } else {
            InsertColumns::ByPosition
        };
        self.refuse("INSERT ...", &["REPLACE WHERE", "REPLACE USING", "REPLACE ON"])?;
        let insert = Insert { overwrite, partition, columns, query: *self.query()? };
        Ok(Dml { table, alias: None, action: DmlAction::Insert(Box::new(insert)) })
    }

    fn partition_value(&mut self) -> Result<(Name, Option<Expr>)> {
        Ok((self.name()?, self.eat_token(&Token::Eq).then(|| self.expr()).transpose()?))
    }

    fn delete(&mut self) -> Result<Dml> {
        self.expect("FROM")?;
        let (table, alias) = self.target()?;
        self.refuse("DELETE ...", &["USING"])
            .map_err(|error| error.with_hint("use a subquery in WHERE, or MERGE"))?;
        Ok(Dml { table, alias, action: DmlAction::Delete { condition: self.condition()? } })
    }

    fn truncate(&mut self) -> Result<Dml> {
        self.expect("TABLE")?;
        let table = self.name()?;
        self.refuse("TRUNCATE TABLE ...", &["PARTITION"])
            .map_err(|error| error.with_hint("DELETE of a whole partition rewrites nothing"))?;
        Ok(Dml { table, alias: None, action: DmlAction::Delete { condition: None } })
    }

    fn update(&mut self) -> Result<Dml> {
        let (table, alias) = self.target()?;
        self.expect("SET")?;
        let assignments = self.list(Self::assignment)?;
        self.refuse("UPDATE ...", &["FROM"])
            .map_err(|error| error.with_hint("MERGE updates a table from another"))?;
        let action = DmlAction::Update { assignments, condition: self.condition()? };
        Ok(Dml { table, alias, action })
    }

    /// The table that a statement changes, and its alias.
    fn target(&mut self) -> Result<(Name, Option<String>)> {
        let table = self.name()?;
        if ["VERSION AS OF", "TIMESTAMP AS OF", "FOR"].iter().any(|phrase| self.is_at(phrase)) {
            return Err(Error::invalid("only the newest version of a table can be changed")
                .at(self.place()));
        }
        let is_keyword = bare_word(self.token_at(0))
            .is_some_and(|word| RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword));
        let has_alias = self.eat("AS") || self.is_word_at(0) && !is_keyword;
        Ok((table, has_alias.then(|| self.word()).transpose()?))
    }

    pub(super) fn condition(&mut self) -> Result<Option<Box<Expr>>> {
        self.eat("WHERE").then(|| self.expr().map(Box::new)).transpose()
    }

    fn assignment(&mut self) -> Result<Assignment> {
        let target = self.name()?;
        self.expect_token(&Token::Eq)?;
        Ok(Assignment { target, value: self.expr()? })
    }

    fn merge(&mut self) -> Result<Dml> {
        let evolves_schema = self.eat("WITH");
        if evolves_schema {
            self.expect("SCHEMA EVOLUTION")?;
        }
        self.expect("INTO")?;
        let (table, alias) = self.target()?;
        self.expect("USING")?;
        let source = self.delegate(Parser::parse_table_factor)?;
        self.expect("ON")?;
        let on = self.expr()?;

        let mut clauses: Vec<MergeClause> = Vec::new();
        while clauses.is_empty() || self.sees("WHEN") {
            let clause = self.merge_clause()?;
            if clauses.iter().any(|other| other.rows == clause.rows && other.condition.is_none()) {
                return Err(Error::invalid(
                    "this clause can never apply: an earlier one of its kind has no condition",
                )
                .at(clause.place)
                .with_hint("only the last clause of a kind may omit its condition"));
            }
            clauses.push(clause);
        }
        let merge = Merge { evolves_schema, source, on, clauses };
        Ok(Dml { table, alias, action: DmlAction::Merge(Box::new(merge)) })
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        let start = self.span();
        self.expect("WHEN")?;
        let is_negated = self.eat("NOT");
        self.expect("MATCHED")?;
        let rows = if !is_negated {
            MergeRows::Matched
        } else if !self.eat("BY TARGET") && self.eat("BY SOURCE") {
            MergeRows::NotMatchedBySource
        } else {
            MergeRows::NotMatched
        };
        let place = self.place_since(start);
        let condition = self.eat("AND").then(|| self.expr()).transpose()?;
        self.expect("THEN")?;
        Ok(MergeClause { rows, condition, action: self.merge_action(rows)?, place })
    }

    fn merge_action(&mut self, rows: MergeRows) -> Result<MergeAction> {
        if rows == MergeRows::NotMatched {
            self.expect("INSERT")?;
            return self.merge_insert();
        }
        if self.eat("DELETE") {
            return Ok(MergeAction::Delete);
        }
        self.expect("UPDATE SET")?;
        let place = self.place();
        match (self.eat_token(&Token::Mul), rows) {
            (false, _) => self.list(Self::assignment).map(MergeAction::Update),
            (true, MergeRows::Matched) => Ok(MergeAction::UpdateAll),
            (true, _) => Err(Error::invalid(
                "UPDATE SET * needs a source row, and NOT MATCHED BY SOURCE has none",
            )
            .at(place)),
        }
    }

    fn merge_insert(&mut self) -> Result<MergeAction> {
        if self.eat_token(&Token::Mul) {
            return Ok(MergeAction::InsertAll);
        }
        if *self.token_at(0) != Token::LParen {
            return Err(self.unexpected_instead_of("`*` or a list of columns"));
        }
        let targets = self.parenthesized(Self::name)?;
        let start = self.span();
        self.expect("VALUES")?;
        let values = self.parenthesized(Self::expr)?;
        if targets.len() != values.len() {
            let (columns, values) = (targets.len(), values.len());
            let message =
                format!("INSERT needs one value for each column: {columns} named, {values} given");
            return Err(Error::invalid(message).at(self.place_since(start)));
        }
        let pairs = targets.into_iter().zip(values);
        Ok(MergeAction::Insert(pairs.map(|(target, value)| Assignment { target, value }).collect()))
    }
}
