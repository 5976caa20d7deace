//! A connection to either kind of database. Every value of a catalog is text.

use std::io;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Postgres, Row, Sqlite, Transaction};

/// How long a server may say nothing before its connection counts as lost.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) type Record<const N: usize> = [Option<String>; N];

/// Dropping a transaction changes nothing.
pub(super) enum Link {
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(Transaction<'static, Postgres>),
}

/// Runs the same code on whichever connection it is, with `$sql` and `$values` as `$query`.
macro_rules! on_connection {
    ($link:expr, $sql:expr, $values:expr, |$query:ident, $connection:ident| $work:expr) => {{
        macro_rules! run {
            ($held:expr) => {{
                let unbound = sqlx::query(AssertSqlSafe($sql.to_owned()));
                let $query = $values.iter().fold(unbound, |query, value| query.bind(value.clone()));
                let $connection = &mut **$held;
                $work
            }};
        }
        match $link {
            Link::Sqlite(held) => run!(held).await,
            Link::SqliteTransaction(held) => run!(held).await,
            Link::Postgres(held) => patiently(run!(held)).await,
            Link::PostgresTransaction(held) => patiently(run!(held)).await,
        }
    }};
}

impl Link {
    pub async fn fetch<const N: usize>(
        &mut self,
        sql: &str,
        values: &[String],
    ) -> sqlx::Result<Vec<Record<N>>> {
        on_connection!(self, sql, values, |query, connection| async move {
            let mut records = Vec::new();
            for row in query.fetch_all(connection).await? {
                let mut record = [const { None }; N];
                for (index, cell) in record.iter_mut().enumerate() {
                    *cell = row.try_get(index)?;
                }
                records.push(record);
            }
            Ok(records)
        })
    }

    /// Returns the number of rows that changed.
    pub async fn execute(&mut self, sql: &str, values: &[String]) -> sqlx::Result<u64> {
        on_connection!(self, sql, values, |query, connection| async move {
            Ok(query.execute(connection).await?.rows_affected())
        })
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::SqliteTransaction(transaction) => transaction.commit().await,
            Self::PostgresTransaction(transaction) => patiently(transaction.commit()).await,
            Self::Sqlite(_) | Self::Postgres(_) => Ok(()),
        }
    }
}

pub(super) async fn patiently<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let outcome = tokio::time::timeout(PATIENCE, work).await;
    outcome.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::TimedOut).into()))
}
