//! A PostgreSQL database, which others own too: reading it changes nothing, and a V0 layout stays V0.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rowmark_table::{Error, Result};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool};
use tokio::sync::OnceCell;

use super::link::{Link, patiently};
use super::{DELTA_LAYOUT, JDBC_LAYOUT, Layout, cause};

/// The comment on our own table.
const FORMAT: &str = "rowmark format 1";

/// The states of a serialization failure and of a deadlock.
const RACES: [&str; 2] = ["40001", "40P01"];

/// Taken by rowmark's writers, in turn. The number is "rowmark" in ASCII.
const WRITE_LOCK: &str = "SELECT pg_advisory_xact_lock(32210706071908971)";

const SURVEY: &str = "SELECT
    to_regclass('iceberg_tables')::text,
    to_regclass('iceberg_namespace_properties')::text,
    (SELECT attname::text FROM pg_attribute
        WHERE attrelid = to_regclass('iceberg_tables') AND attname = 'iceberg_type'),
    to_regclass('rowmark_delta_tables')::text,
    obj_description(to_regclass('rowmark_delta_tables'), 'pg_class')";

const CONNECTIONS: u32 = 4;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(15);

/// The SQLSTATE classes of a lost connection, and of a server that is failing or shutting down.
const UNCERTAIN_CLASSES: [&str; 4] = ["08", "57", "58", "XX"];
const COMPLETION_UNKNOWN: &str = "40003";
const TOO_LONG: &str = "22001";

pub(crate) struct Postgres {
    /// The catalog's.
    name: String,
    options: PgConnectOptions,
    pool: OnceCell<PgPool>,
    /// Until then, another process may add a part of the layout at any time.
    is_complete: AtomicBool,
}

impl Postgres {
    pub fn new(name: &str, options: PgConnectOptions) -> Self {
        Self { name: name.into(), options, pool: OnceCell::new(), is_complete: false.into() }
    }

    pub(super) async fn link(&self) -> Result<(Link, Layout)> {
        let connection = self.pool().await?.acquire().await;
        let mut link = Link::Postgres(connection.map_err(|error| self.failure(&error))?);
        let layout = self.layout(&mut link).await?;
        Ok((link, layout))
    }

    /// A transaction that holds the write lock, on a database that has at least the JDBC tables.
    pub(super) async fn lock(&self) -> Result<(Link, Layout)> {
        let failure = |error| self.failure(&error);
        // A stricter level would keep showing the state from before the wait for the lock.
        let begin = self.pool().await?.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED");
        let mut link = Link::PostgresTransaction(patiently(begin).await.map_err(failure)?);
        link.execute(WRITE_LOCK, &[]).await.map_err(failure)?;
        let mut layout = self.layout(&mut link).await?;
        if !layout.has_jdbc_tables {
            for table in JDBC_LAYOUT {
                link.execute(table, &[]).await.map_err(failure)?;
            }
            layout = self.survey(&mut link).await?;
        }
        Ok((link, layout))
    }

    /// The cause never holds the password: neither the server nor the driver repeats it.
    pub(super) fn failure(&self, error: &sqlx::Error) -> Error {
        let message = format!("cannot use the catalog {self:?}: {}", cause(error));
        match state(error).as_deref() {
            Some(TOO_LONG) => Error::invalid(message),
            _ => Error::unavailable(message),
        }
    }

    async fn pool(&self) -> Result<&PgPool> {
        let connect = || async {
            // The pool would keep trying a server that is not there, and then not say why it failed.
            let first = patiently(PgConnection::connect_with(&self.options)).await?;
            first.close().await?;
            let pool = PgPoolOptions::new().max_connections(CONNECTIONS);
            Ok(pool.acquire_timeout(ACQUIRE_TIMEOUT).connect_lazy_with(self.options.clone()))
        };
        self.pool.get_or_try_init(connect).await.map_err(|error| self.failure(&error))
    }

    async fn layout(&self, link: &mut Link) -> Result<Layout> {
        if self.is_complete.load(Ordering::Relaxed) {
            return Ok(Layout::COMPLETE);
        }
        let layout = self.survey(link).await?;
        self.is_complete.store(layout == Layout::COMPLETE, Ordering::Relaxed);
        Ok(layout)
    }

    /// Refuses a format that is newer than ours.
    async fn survey(&self, link: &mut Link) -> Result<Layout> {
        let found = link.fetch(SURVEY, &[]).await.map_err(|error| self.failure(&error))?;
        let [tables, namespaces, types, delta, format] =
            found.into_iter().next().unwrap_or_default();
        if let Some(other) = format.filter(|it| it.starts_with("rowmark format") && it != FORMAT) {
            return Err(Error::unsupported(format!(
                "the catalog {self:?} has the {other}, and this rowmark knows only the {FORMAT}"
            ))
            .with_hint("use a newer rowmark"));
        }
        Ok(Layout {
            has_jdbc_tables: tables.and(namespaces).is_some(),
            has_types: types.is_some(),
            has_delta_tables: delta.is_some(),
        })
    }
}

/// The options' own `Debug` shows the password.
impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, options, .. } = self;
        write!(f, "{name} (PostgreSQL at {}:{})", options.get_host(), options.get_port())
    }
}

/// Only a catalog that holds a Delta table gets our table.
pub(super) fn delta_layout() -> [String; 2] {
    [DELTA_LAYOUT.into(), format!("COMMENT ON TABLE rowmark_delta_tables IS '{FORMAT}'")]
}

pub(super) fn rules_out_commit(error: &sqlx::Error) -> bool {
    state(error).is_some_and(|state| {
        state != COMPLETION_UNKNOWN && !UNCERTAIN_CLASSES.iter().any(|it| state.starts_with(it))
    })
}

/// Under an isolation level that the database's owner has raised, a swap that waited is an error.
pub(super) fn is_lost_race(error: &sqlx::Error) -> bool {
    state(error).is_some_and(|state| RACES.contains(&state.as_str()))
}

fn state(error: &sqlx::Error) -> Option<String> {
    Some(error.as_database_error()?.code()?.into_owned())
}
