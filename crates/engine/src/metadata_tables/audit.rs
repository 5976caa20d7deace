//! `audit`: who made each commit and why, also after the commit has expired.

use rowmark_table::{Audit, AuditRecord, OwnFolder, Result, Type, Value};

use super::Subject;
use super::columns::Column;

pub(super) fn columns() -> Vec<Column<AuditRecord>> {
    type C = Column<AuditRecord>;
    let fact = |column: &str, fact: &'static str| {
        C::new(column, Type::String, move |it| Some(Value::String(it.facts.get(fact)?.into())))
    };
    let mut columns = vec![
        C::time("committed_at", |it| Some(it.time_ms)),
        C::long("version", |it| it.version),
        C::text("operation", |it| it.operation.as_deref()),
        fact("user_name", Audit::USER),
    ];
    columns.extend(Audit::STATED.map(|name| fact(name, name)));
    columns.extend([
        fact("erasure", Audit::ERASURE),
        C::long("rows_inserted", |it| it.rows_inserted),
        C::long("rows_updated", |it| it.rows_updated),
        C::long("rows_deleted", |it| it.rows_deleted),
        fact("statement", Audit::STATEMENT),
        C::text("engine", |it| it.engine.as_deref()),
    ]);
    columns
}

pub(super) async fn records(subject: &Subject) -> Result<Vec<AuditRecord>> {
    let commits = subject.snapshot.commits().await?;
    match OwnFolder::of(subject.snapshot.info(), &subject.env) {
        Ok(own) => AuditRecord::all(&own, &commits).await,
        Err(_) => Ok(commits.iter().rev().map(AuditRecord::from).collect()),
    }
}
