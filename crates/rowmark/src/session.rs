//! A connection to a warehouse, and the dispatch of its statements.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_catalog::{DEFAULT_NAMESPACE, Warehouse};
use rowmark_engine::{Context, Engine, Explained, with_planning_stack};
use rowmark_sql::{ExplainSubject, Name, Statement, without_literals};
use rowmark_table::{Audit, Environment, Error, Keyring, Result};
use tokio::runtime::Handle;

use crate::scope::{Current, Scope};
use crate::settings::Settings;
use crate::{Control, Output, SessionBuilder};

/// A connection to the tables of one warehouse, with its own settings, current catalog and
/// namespace, and temporary views.
///
/// Each statement commits by itself. Any number of statements, sessions and processes can work on
/// one warehouse at a time.
pub struct Session {
    state: Arc<Mutex<State>>,
    keyring: Arc<Keyring>,
    /// Of the operating system.
    user: String,
}

#[derive(Clone)]
pub(crate) struct State {
    pub scope: Scope,
    /// Built for the settings of `scope`.
    engine: Arc<Engine>,
}

/// One statement that is running.
pub(crate) struct Execution {
    /// Where changes to the session go.
    pub session: Arc<Mutex<State>>,
    pub scope: Scope,
    pub engine: Arc<Engine>,
    pub context: Context,
}

impl Session {
    /// Opens the warehouse in a folder. If there is none, the first write creates it.
    pub async fn open(warehouse: impl AsRef<Path>) -> crate::Result<Self> {
        Self::builder(warehouse).open().await
    }

    /// For a session on that folder which also has configured catalogs, or a memory limit.
    pub fn builder(warehouse: impl AsRef<Path>) -> SessionBuilder {
        SessionBuilder::new(warehouse.as_ref())
    }

    /// Opens a warehouse with a test's own storage, clock or ids.
    #[doc(hidden)]
    pub async fn open_in(warehouse: impl AsRef<Path>, env: Environment) -> crate::Result<Self> {
        Self::builder(warehouse).environment(env).open().await
    }

    pub(crate) fn on(warehouse: Warehouse, env: Environment, keyring: Keyring) -> Result<Self> {
        let state = Arc::new(Mutex::new(State::new(warehouse, env)?));
        Ok(Self { state, keyring: Arc::new(keyring), user: whoami::username().unwrap_or_default() })
    }

    /// Runs one statement. A write has committed when this returns; a query runs as its
    /// [`Output`] is read.
    ///
    /// Dropping the future cancels the statement, but does not tell whether a write got in first.
    /// To know, cancel through [`execute_with`](Self::execute_with).
    pub async fn execute(&self, sql: &str) -> crate::Result<Output> {
        self.execute_with(sql, &Control::new()).await
    }

    /// Like [`execute`](Self::execute), with a [`Control`] to watch or cancel the statement.
    pub async fn execute_with(&self, sql: &str, control: &Control) -> crate::Result<Output> {
        let no_runtime =
            |_| crate::Error(Error::invalid("a statement needs a Tokio runtime to run on"));
        let runtime = Handle::try_current().map_err(no_runtime)?;
        let State { scope, engine } = self.state.lock().clone();
        let context = Context {
            resolver: Arc::new(scope.names()),
            progress: control.progress.clone(),
            cancel: control.cancel.child_token(),
            audit: scope.settings.audit.clone().with(Audit::USER, &self.user),
            keyring: self.keyring.clone(),
        };
        let cancel_on_drop = context.cancel.clone().drop_guard();
        let mut execution = Execution { session: self.state.clone(), scope, engine, context };

        // As a task of its own, a statement cleans up after a caller who has stopped waiting,
        // and its panic is not the caller's.
        let sql = sql.to_owned();
        let statement = async move {
            let statement = rowmark_sql::parse(&sql)?;
            if !matches!(statement, Statement::Query(_)) {
                execution.context.audit.set(Audit::STATEMENT, &without_literals(&sql)?);
            }
            let outcome = execution.run(statement).await;
            match (outcome, execution.context.keyring.take_notice()) {
                (Err(error), Some(notice)) => {
                    let hint = error.hint().into_iter().chain([notice.as_str()]).join("; ");
                    Err(error.with_hint(hint))
                }
                (outcome, notice) => Ok(outcome?.also_warning(notice)),
            }
        };
        let outcome = runtime.spawn(with_planning_stack(statement)).await;
        cancel_on_drop.disarm();
        match outcome.map_err(|failure| failure.try_into_panic()) {
            Ok(output) => output.map_err(crate::Error),
            Err(Ok(panic)) => Err(crate::Error::from_panic(panic.as_ref())),
            Err(Err(_)) => {
                Err(crate::Error::from_panic(&"the runtime shut down during the statement"))
            }
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Scope { current, settings, .. } = &self.state.lock().scope;
        f.debug_struct("Session")
            .field("catalog", &current.catalog.name())
            .field("namespace", &current.namespace)
            .field("settings", settings)
            .finish_non_exhaustive()
    }
}

impl State {
    fn new(warehouse: Warehouse, env: Environment) -> Result<Self> {
        let settings = Settings::default();
        let engine = Arc::new(Engine::new(env.clone(), settings.engine.clone())?);
        let namespace = vec![DEFAULT_NAMESPACE.into()];
        let scope = Scope {
            current: Current { catalog: warehouse.home.clone(), namespace },
            warehouse: Arc::new(warehouse),
            env,
            settings: Arc::new(settings),
            views: Arc::default(),
        };
        Ok(Self { scope, engine })
    }
}

impl Execution {
    async fn run(&self, statement: Statement) -> Result<Output> {
        let Self { engine, context, .. } = self;
        if context.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        // The futures are boxed because they are large, and would add up on the stack.
        match statement {
            Statement::Query(query) => {
                Ok(Output::streaming(Box::pin(engine.query(&query, context)).await?))
            }
            Statement::Dml(dml) => Output::changed(&Box::pin(engine.change(&dml, context)).await?),
            Statement::Explain { analyze, subject } => {
                let subject = match &subject {
                    ExplainSubject::Query(query) => Explained::Query(query),
                    ExplainSubject::Dml(dml) => Explained::Change(dml),
                };
                Output::text("plan", Box::pin(engine.explain(subject, analyze, context)).await?)
            }
            Statement::Define(definition) => Box::pin(self.define(definition)).await,
            Statement::Maintain(statement) => Box::pin(self.maintain(statement)).await,
            Statement::Show(show) => Box::pin(self.show(show)).await,
            Statement::Describe(describe) => Box::pin(self.describe(describe)).await,
            Statement::Use(name) => {
                self.use_namespace(&name).await.map_err(|error| error.at(name.place))
            }
            Statement::UseCatalog(name) => {
                self.use_catalog(&name).await.map_err(|error| error.at(name.place))
            }
            Statement::Set { key, value } => {
                self.set(&key.parts.concat(), &value).map_err(|error| error.at(key.place))
            }
            Statement::Reset(key) => self.reset(key.as_ref()).map(|()| Output::nothing()),
        }
    }

    async fn use_catalog(&self, name: &Name) -> Result<Output> {
        if name.parts.len() == 1 && self.scope.named_catalog(&name.parts).is_some() {
            return self.use_namespace(name).await;
        }
        let mut known = self.scope.warehouse.catalogs().map(|catalog| catalog.name()).collect_vec();
        let last = known.pop().unwrap_or_default();
        Err(Error::not_found(format!("there is no catalog {name}"))
            .with_hint(format!("the catalogs are {} and {last}", known.join(", "))))
    }

    async fn use_namespace(&self, name: &Name) -> Result<Output> {
        let scope = &self.scope;
        let (catalog, levels) = scope.namespace_levels(&name.parts);
        let namespace = match levels {
            [] => scope.home_in(catalog),
            levels => catalog.load_namespace(levels, scope.case()).await?.name,
        };
        self.session.lock().scope.current = Current { catalog: catalog.clone(), namespace };
        Ok(Output::nothing())
    }

    fn set(&self, key: &str, value: &str) -> Result<Output> {
        let (warning, row) =
            self.configure(|settings| Ok((settings.set(key, value)?, settings.get(key)?)))?;
        Ok(Output::strings(["key", "value"], [row])?.with_warnings(warning))
    }

    fn reset(&self, key: Option<&Name>) -> Result<()> {
        self.configure(|settings| match key {
            Some(key) => settings.reset(&key.parts.concat()).map_err(|error| error.at(key.place)),
            None => {
                *settings = Settings::default();
                Ok(())
            }
        })
    }

    /// Changes the session's settings, or on an error none of them.
    fn configure<T>(&self, change: impl FnOnce(&mut Settings) -> Result<T>) -> Result<T> {
        let mut session = self.session.lock();
        let mut settings = Settings::clone(&session.scope.settings);
        let answer = change(&mut settings)?;
        if settings.engine != session.scope.settings.engine {
            session.engine =
                Arc::new(Engine::new(session.scope.env.clone(), settings.engine.clone())?);
        }
        session.scope.settings = Arc::new(settings);
        Ok(answer)
    }
}
