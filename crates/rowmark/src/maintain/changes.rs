//! `diff`, `create_changelog_view` and `audit`: what commits changed, and who made them.

use std::sync::Arc;

use itertools::Itertools;
use rowmark_catalog::Found;
use rowmark_engine::{Changelog, Changes, Context, Since, Source, View};
use rowmark_ops::key_audit::versions_touching;
use rowmark_sql::{Name, Statement, ast, parse_name};
use rowmark_table::{AsOf, Error, MetadataTable, Result, Type, Value, quote_name, values_of};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use crate::Output;
use crate::scope::Only;
use crate::session::Execution;
use crate::views::TemporaryView;

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "diff",
        parameters: &[
            TABLE,
            Parameter::required("from", Kind::Text),
            Parameter::optional("to", Kind::Text),
        ],
        run: |execution, arguments| Box::pin(diff(execution, arguments)),
    },
    Procedure {
        name: "create_changelog_view",
        parameters: &[
            TABLE,
            Parameter::optional("changelog_view", Kind::Text),
            Parameter::optional("options", Kind::TextMap),
            Parameter::optional("compute_updates", Kind::Boolean),
            Parameter::optional("identifier_columns", Kind::TextList),
            Parameter::optional("net_changes", Kind::Boolean),
        ],
        run: |execution, arguments| Box::pin(create_changelog_view(execution, arguments)),
    },
    Procedure {
        name: "audit",
        parameters: &[TABLE, Parameter::optional("key", Kind::TextMap)],
        run: |execution, arguments| Box::pin(audit(execution, arguments)),
    },
];

impl Execution {
    /// Runs a query in which every table is `source`.
    async fn query_source(&self, source: Source, sql: &str) -> Result<Output> {
        let context = Context { resolver: Arc::new(Only(source)), ..self.context.clone() };
        Ok(Output::streaming(
            self.engine.query(&query(sql)?, &context).await.map_err(Error::unplaced)?,
        ))
    }

    /// A version, a time, or a branch or tag.
    async fn state_named(&self, text: &str) -> Result<AsOf> {
        let text = text.trim();
        if let Ok(version) = text.parse() {
            return Ok(AsOf::Version(version));
        }
        let literal = ast::Expr::value(ast::Value::SingleQuotedString(text.into()));
        let time = self.engine.argument(&literal, &Type::TIMESTAMP, &self.context).await;
        Ok(match time.and_then(|time| values_of(&time)).as_deref() {
            Ok([Some(Value::Int(micros))]) => AsOf::Time(micros.div_euclid(1000)),
            _ => AsOf::Reference(text.into()),
        })
    }
}

async fn diff(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let Found { id, table, .. } = execution.scope.table(&arguments.table()?).await?;
    let since =
        Since::After(execution.state_named(arguments.text("from").unwrap_or_default()).await?);
    let until = match arguments.text("to") {
        Some(text) => execution.state_named(text).await?,
        None => AsOf::Head,
    };
    let changes = Changes { id, table, since, until, changelog: None };
    execution.query_source(Source::Changes(changes), "SELECT * FROM changes").await
}

async fn create_changelog_view(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let name = arguments.table()?;
    let Found { id, table, .. } = execution.scope.table(&name).await?;
    let mut options = arguments.options();
    let mut point = |by_id, by_time| {
        let version =
            options.take(by_id, "a whole number", |it| it.parse().ok().map(AsOf::Version))?;
        match (
            version,
            options
                .take(by_time, "milliseconds since 1970", |it| it.parse().ok().map(AsOf::Time))?,
        ) {
            (Some(_), Some(_)) => {
                Err(Error::invalid(format!("give either '{by_id}' or '{by_time}', and not both")))
            }
            (version, time) => Ok(version.or(time)),
        }
    };
    let since =
        point("start-snapshot-id", "start-timestamp")?.map_or(Since::Beginning, Since::After);
    let until = point("end-snapshot-id", "end-timestamp")?.unwrap_or_default();
    let warnings = options.finish()?;

    let identifiers = arguments.texts("identifier_columns").unwrap_or_default();
    let pairs_updates = arguments.boolean("compute_updates").unwrap_or(!identifiers.is_empty());
    let changelog = Some(Changelog { pairs_updates, identifiers });
    let mut source = Source::Changes(Changes { id, table, since, until, changelog });
    let columns = execution.source_columns(source.clone()).await?;
    if arguments.is_true("net_changes") {
        if pairs_updates {
            return Err(Error::invalid("`net_changes` and `compute_updates` exclude each other"));
        }
        let columns = columns.iter().map(|column| quote_name(&column.name)).collect_vec();
        let query = Arc::new(query(&net_changes(&columns))?);
        source =
            Source::View(View { query, columns: Vec::new(), resolver: Arc::new(Only(source)) });
    }

    let view = match arguments.text("changelog_view") {
        Some(text) => parse_name(text)
            .map_err(|error| arguments.blame("changelog_view", error))?
            .parts
            .join("."),
        None => format!("{}_changes", name.parts.last().map_or("", String::as_str)),
    };
    let (name, case) = (Name { parts: vec![view.clone()], place: None }, execution.scope.case());
    Arc::make_mut(&mut execution.session.lock().scope.views).add(
        &name,
        TemporaryView::Source(source),
        true,
        case,
    )?;
    Ok(Output::strings(["changelog_view"], [[quote_name(&view).into_owned()]])?
        .with_warnings(warnings))
}

/// The last inserts or deletes of each row that nothing cancels. `columns` end with the three labels.
fn net_changes(columns: &[impl std::fmt::Display]) -> String {
    let (all, row) = (columns.iter().join(", "), columns[..columns.len() - 3].iter().join(", "));
    let sign = "IF(_change_type = 'INSERT', 1, -1)";
    format!(
        "SELECT {all} FROM (
           SELECT *, {sign} * sum({sign}) OVER (PARTITION BY {row}) AS `#net`,
             row_number() OVER (PARTITION BY {row}, _change_type ORDER BY _change_ordinal DESC) AS `#rank`
           FROM changes)
         WHERE `#rank` <= `#net`"
    )
}

async fn audit(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let Found { id, table, .. } = execution.scope.table(&arguments.table()?).await?;
    let mut sql = "SELECT * FROM audit".to_owned();
    if let Some(key) = arguments.pairs("key") {
        let (head, key) = (table.snapshot(&AsOf::Head).await?, key.into_iter().collect());
        let versions =
            versions_touching(&execution.engine, head.as_ref(), &key, &execution.context).await?;
        sql += &format!(
            " WHERE version IN ({})",
            versions.iter().map(i64::to_string).chain(["NULL".into()]).join(", ")
        );
    }
    execution.query_source(Source::Metadata { id, table, kind: MetadataTable::Audit }, &sql).await
}

fn query(sql: &str) -> Result<ast::Query> {
    match rowmark_sql::parse(sql).map_err(Error::unplaced)? {
        Statement::Query(query) => Ok(*query),
        _ => Err(Error::internal("a SELECT is not a query")),
    }
}
