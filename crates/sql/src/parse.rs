//! The statement parser. Queries and expressions are left to `sqlparser`.

mod alter;
mod column;
mod create;
mod cursor;
mod dml;
mod inspect;
mod maintain;
mod properties;
mod query;
mod reference;
mod restore;
mod setting;
mod terms;
mod text;

use rowmark_table::{Error, Result, SortTerm};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use self::cursor::Cursor;
use crate::{Define, ExplainSubject, Name, Parameters, Statement};

/// Statements of Spark, Iceberg and Delta that we do not run, by their first words.
const REFUSED: &[&str] = &[
    "ADD",
    "ANALYZE",
    "CACHE",
    "CLEAR CACHE",
    "CONVERT TO DELTA",
    "COPY INTO",
    "DECLARE",
    "EXECUTE IMMEDIATE",
    "FSCK",
    "GENERATE",
    "GRANT",
    "LIST",
    "LOAD DATA",
    "MSCK",
    "REPAIR TABLE",
    "REVOKE",
    "UNCACHE",
];

/// Parses one statement. A `;` after it is optional.
pub fn parse(sql: &str) -> Result<Statement> {
    parse_with(sql, &Parameters::None)
}

/// The same, with a value for each `?` or `:name`.
pub fn parse_with(sql: &str, parameters: &Parameters) -> Result<Statement> {
    let (mut cursor, has_markers) = Cursor::with_parameters(sql, parameters)?;
    if cursor.is_at_end() {
        return Err(Error::invalid("there is no statement to run"));
    }
    let statement = cursor.statement()?;
    cursor.expect_end()?;
    // The others keep parts of their text as it was written, markers and all.
    let takes_values = match &statement {
        Statement::Define(Define::CreateTable(table)) => table.query.is_some(),
        Statement::Define(definition) => {
            matches!(definition, Define::CreateView(_) | Define::RestoreTable { .. })
        }
        Statement::Set { .. } => false,
        _ => true,
    };
    if has_markers && !takes_values {
        return Err(Error::unsupported("this kind of statement takes no parameters"));
    }
    Ok(statement)
}

/// Parses the terms that would follow `WRITE ORDERED BY`.
pub fn parse_sort_order(text: &str) -> Result<Vec<SortTerm>> {
    let mut cursor = Cursor::new(text)?;
    let terms = cursor.sort_terms()?;
    cursor.expect_end()?;
    Ok(terms)
}

/// Parses the name of a table that a procedure is given as a string.
pub fn parse_name(text: &str) -> Result<Name> {
    let mut cursor = Cursor::new(text)?;
    let name = cursor.name()?;
    cursor.expect_end()?;
    Ok(name)
}

/// Parses `zorder(a, b)`. `None` if the text is something else.
pub fn parse_z_order(text: &str) -> Result<Option<Vec<Name>>> {
    let mut cursor = Cursor::new(text)?;
    if *cursor.token_at(1) != Token::LParen || !cursor.eat("ZORDER") {
        return Ok(None);
    }
    let columns = cursor.parenthesized(Cursor::name)?;
    cursor.expect_end()?;
    Ok(Some(columns))
}

/// Parses an expression that a table stores.
pub fn parse_expression(text: &str) -> Result<Expr> {
    let mut cursor = Cursor::new(text)?;
    let expr = cursor.expr()?;
    cursor.expect_end()?;
    Ok(expr)
}

impl Cursor<'_> {
    fn statement(&mut self) -> Result<Statement> {
        if let Some(subject) = self.query_or_dml()? {
            return Ok(match subject {
                ExplainSubject::Query(query) => Statement::Query(query),
                ExplainSubject::Dml(dml) => Statement::Dml(dml),
            });
        }
        if let Some(maintain) = self.maintain()? {
            Ok(Statement::Maintain(maintain))
        } else if self.eat("CREATE") {
            self.create().map(Statement::Define)
        } else if self.eat("REPLACE") {
            self.replace_table().map(Statement::Define)
        } else if self.eat("ALTER") {
            self.alter().map(Statement::Define)
        } else if self.eat("COMMENT") {
            self.comment_on().map(Statement::Define)
        } else if self.eat("DROP") {
            self.drop_object().map(Statement::Define)
        } else if self.eat("RESTORE") {
            self.restore().map(Statement::Define)
        } else if self.eat("USE") {
            self.use_namespace()
        } else if self.eat("SET") {
            self.set()
        } else if self.eat("RESET") {
            self.reset()
        } else if self.eat("SHOW") {
            self.show()
        } else if self.eat_any(&["DESCRIBE", "DESC"]) {
            self.describe()
        } else if self.eat("EXPLAIN") {
            self.explain()
        } else {
            self.refuse("", REFUSED)?;
            self.refuse("a statement that starts with", &["FROM"])?;
            self.refuse("", &["BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK"])
                .map_err(|error| error.with_hint("each statement commits by itself"))?;
            self.refuse("", &["REFRESH"])
                .map_err(|error| error.with_hint("each statement reads the newest state anyway"))?;
            Err(self.unexpected_instead_of("a statement"))
        }
    }

    fn explain(&mut self) -> Result<Statement> {
        self.refuse("EXPLAIN", &["CODEGEN", "COST", "EXTENDED", "FORMATTED", "LOGICAL"])
            .map_err(|error| error.with_hint("use EXPLAIN or EXPLAIN ANALYZE"))?;
        let analyze = self.eat("ANALYZE");
        match self.query_or_dml()? {
            Some(subject) => Ok(Statement::Explain { analyze, subject }),
            None => Err(self.unexpected_instead_of("a query, INSERT, DELETE, UPDATE or MERGE")),
        }
    }

    fn drop_object(&mut self) -> Result<Define> {
        if self.eat("TABLE") {
            let if_exists = self.eat("IF EXISTS");
            Ok(Define::DropTable { if_exists, name: self.name()?, purge: self.eat("PURGE") })
        } else if self.eat("VIEW") {
            Ok(Define::DropView { if_exists: self.eat("IF EXISTS"), name: self.name()? })
        } else if self.eat_namespace_keyword() {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.name()?);
            let cascade = !self.eat("RESTRICT") && self.eat("CASCADE");
            Ok(Define::DropNamespace { name, if_exists, cascade })
        } else {
            self.refuse(
                "DROP",
                &["FUNCTION", "INDEX", "TEMPORARY FUNCTION", "TEMPORARY VARIABLE"],
            )?;
            Err(self.unexpected())
        }
    }

    fn use_namespace(&mut self) -> Result<Statement> {
        if let Some(catalog) = self.catalog()? {
            return Ok(Statement::UseCatalog(catalog));
        }
        // A namespace may itself be called `schema`.
        if self.is_word_at(1) {
            self.eat_namespace_keyword();
        }
        Ok(Statement::Use(self.name()?))
    }

    /// `CATALOG name`, where the name may be a string.
    fn catalog(&mut self) -> Result<Option<Name>> {
        if !self.is_name_or_string_at(1) || !self.eat("CATALOG") {
            return Ok(None);
        }
        self.name_or_string(&[]).map(Some)
    }

    fn eat_namespace_keyword(&mut self) -> bool {
        self.eat_any(&["NAMESPACE", "DATABASE", "SCHEMA"])
    }
}
