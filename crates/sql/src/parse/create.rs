//! `CREATE` and `REPLACE`.

use std::collections::BTreeMap;

use rowmark_table::{Error, PartitionTerm, Place, Result, Transform};
use sqlparser::tokenizer::Token;

use super::Cursor;
use crate::{CreateTable, CreateView, Creation, Define, Name, ViewBody};

impl Cursor<'_> {
    pub(super) fn create(&mut self) -> Result<Define> {
        let or_replace = self.eat("OR REPLACE");
        if self.eat("TABLE") || self.is_at("EXTERNAL") && self.eat("EXTERNAL TABLE") {
            let creation = match (or_replace, self.if_not_exists(or_replace)?) {
                (true, _) => Creation::CreateOrReplace,
                (false, true) => Creation::CreateIfNotExists,
                (false, false) => Creation::Create,
            };
            self.create_table(creation)
        } else if self.eat_any(&["TEMPORARY", "TEMP"]) {
            self.refuse("CREATE TEMPORARY", &["TABLE", "FUNCTION", "VARIABLE"])?;
            self.expect("VIEW")?;
            self.create_view(or_replace)
        } else if !or_replace && self.eat_namespace_keyword() {
            self.create_namespace()
        } else {
            self.refuse(
                "CREATE",
                &["VIEW", "GLOBAL TEMPORARY VIEW", "GLOBAL TEMP VIEW", "MATERIALIZED VIEW"],
            )
            .map_err(|error| {
                error.with_hint("CREATE TEMPORARY VIEW makes one for this connection")
            })?;
            self.refuse("CREATE", &["CATALOG", "FUNCTION", "INDEX", "PROCEDURE"])?;
            Err(self.unexpected())
        }
    }

    pub(super) fn replace_table(&mut self) -> Result<Define> {
        self.expect("TABLE")?;
        self.create_table(Creation::Replace)
    }

    fn if_not_exists(&mut self, or_replace: bool) -> Result<bool> {
        let start = self.span();
        let is_given = self.eat("IF NOT EXISTS");
        if is_given && or_replace {
            let error = Error::invalid("OR REPLACE and IF NOT EXISTS contradict each other");
            return Err(error.at(self.place_since(start)));
        }
        Ok(is_given)
    }

    fn create_namespace(&mut self) -> Result<Define> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.name()?);
        let mut properties = BTreeMap::new();
        loop {
            let place = self.place();
            let more = if self.eat("COMMENT") {
                [("comment".into(), self.string()?)].into()
            } else if self.eat("LOCATION") {
                [("location".into(), self.string()?)].into()
            } else if self.eat_any(&["WITH PROPERTIES", "WITH DBPROPERTIES"]) {
                self.properties()?
            } else {
                return Ok(Define::CreateNamespace { name, if_not_exists, properties });
            };
            add_properties(&mut properties, more, place)?;
        }
    }

    fn create_view(&mut self, or_replace: bool) -> Result<Define> {
        self.refuse("CREATE TEMPORARY VIEW", &["IF NOT EXISTS"])?;
        let name = self.name()?;
        if name.parts.len() > 1 {
            let error =
                Error::invalid("a temporary view has a name of one part, without a namespace");
            return Err(error.at(name.place));
        }
        let has_columns = *self.token_at(0) == Token::LParen;
        let columns = if has_columns { self.parenthesized(Self::view_column)? } else { Vec::new() };
        self.refuse("a temporary view's", &["COMMENT", "TBLPROPERTIES"])?;
        let body = if !has_columns && self.eat("USING") {
            let format = self.name()?;
            self.expect("OPTIONS")?;
            ViewBody::Files { format, options: self.properties()? }
        } else {
            self.expect("AS")?;
            ViewBody::Query { columns, query: self.query()? }
        };
        Ok(Define::CreateView(CreateView { name, or_replace, body }))
    }

    fn view_column(&mut self) -> Result<String> {
        let name = self.word()?;
        if self.is_word_at(0) {
            return Err(Error::unsupported("a view's columns cannot have types or comments")
                .at(self.place())
                .with_hint("give the types with CAST in a query"));
        }
        Ok(name)
    }

    fn create_table(&mut self, creation: Creation) -> Result<Define> {
        let mut table = CreateTable {
            name: self.name()?,
            creation,
            columns: Vec::new(),
            format: None,
            partitioned_by: Vec::new(),
            clustered_by: Vec::new(),
            location: None,
            properties: BTreeMap::new(),
            query: None,
        };
        if *self.token_at(0) == Token::LParen && !self.is_at_query() {
            table.columns = self.parenthesized(Self::table_column)?;
        }
        while self.table_clause(&mut table)? {}
        self.refuse(
            "CREATE TABLE ...",
            &[
                "CLONE",
                "DEEP CLONE",
                "DEFAULT COLLATION",
                "LIKE",
                "ROW FORMAT",
                "SHALLOW CLONE",
                "SKEWED BY",
                "SORTED BY",
                "STORED AS",
                "STORED BY",
            ],
        )?;
        self.refuse("CREATE TABLE ...", &["OPTIONS"])
            .map_err(|error| error.with_hint("use TBLPROPERTIES and LOCATION"))?;

        let place = self.place();
        if self.eat("AS") || self.is_at_query() {
            table.query = Some(self.query()?);
        }
        let replaces = matches!(creation, Creation::Replace | Creation::CreateOrReplace);
        match (table.columns.is_empty(), table.query.is_some()) {
            (true, false) if table.location.is_none() || replaces => {
                Err(self.unexpected_instead_of("a list of columns, or AS and a query"))
            }
            (false, true) => Err(Error::invalid(
                "a table takes its columns from a list or from a query, not both",
            )
            .at(place)
            .with_hint("name and CAST the columns in the query")),
            _ => Ok(Define::CreateTable(Box::new(table))),
        }
    }

    /// Reads one of the clauses that may come in any order, if there is one.
    fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        let place = self.place();
        let twice =
            |clause: &str| Err(Error::invalid(format!("{clause} is given twice")).at(place));
        if self.eat("USING") {
            if table.format.replace(self.name()?).is_some() {
                return twice("USING");
            }
        } else if self.eat("LOCATION") {
            if table.location.replace(self.string()?).is_some() {
                return twice("LOCATION");
            }
        } else if self.eat("PARTITIONED BY") {
            self.parenthesized(|cursor| cursor.partition_field(table))?;
        } else if self.eat("CLUSTERED BY") {
            table.partitioned_by.push((self.buckets()?, place));
        } else if self.eat("CLUSTER BY") {
            if !table.clustered_by.is_empty() {
                return twice("CLUSTER BY");
            }
            table.clustered_by = self.clustering()?;
        } else if self.eat("COMMENT") {
            add_properties(
                &mut table.properties,
                [("comment".into(), self.string()?)].into(),
                place,
            )?;
        } else if self.eat("TBLPROPERTIES") {
            add_properties(&mut table.properties, self.properties()?, place)?;
        } else {
            return Ok(false);
        }
        if !table.clustered_by.is_empty() && !table.partitioned_by.is_empty() {
            let error = Error::invalid("a table has CLUSTER BY or partitions, not both");
            return Err(error.at(place));
        }
        Ok(true)
    }

    /// What follows `CLUSTER BY`.
    pub(super) fn clustering(&mut self) -> Result<Vec<Name>> {
        self.refuse("CLUSTER BY", &["AUTO"])?;
        if self.eat("NONE") { Ok(Vec::new()) } else { self.parenthesized(Self::name) }
    }

    /// A transform or, as in Hive, one more column with its type.
    fn partition_field(&mut self, table: &mut CreateTable) -> Result<()> {
        let start = self.span();
        let term = if self.is_word_at(1) {
            let column = self.table_column()?;
            let name = column.field.name.clone();
            table.columns.push(column);
            PartitionTerm { column: vec![name], transform: Transform::Identity }
        } else {
            self.partition_term()?
        };
        table.partitioned_by.push((term, self.place_since(start)));
        Ok(())
    }

    /// `(column) INTO count BUCKETS`
    fn buckets(&mut self) -> Result<PartitionTerm> {
        self.expect_token(&Token::LParen)?;
        let column = self.name()?.parts;
        self.expect_token(&Token::RParen)?;
        self.refuse("CLUSTERED BY ...", &["SORTED BY"])?;
        self.expect("INTO")?;
        let transform = Transform::Bucket(self.positive_number()?);
        self.expect("BUCKETS")?;
        Ok(PartitionTerm { column, transform })
    }
}

fn add_properties(
    properties: &mut BTreeMap<String, String>,
    more: BTreeMap<String, String>,
    place: Option<Place>,
) -> Result<()> {
    if let Some(key) = more.keys().find(|key| properties.contains_key(*key)) {
        return Err(Error::invalid(format!("'{key}' is given twice")).at(place));
    }
    properties.extend(more);
    Ok(())
}
