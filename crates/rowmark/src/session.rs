//! A connection to a warehouse, and the dispatch of its statements.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::Schema;
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_catalog::{DEFAULT_NAMESPACE, Warehouse};
use rowmark_engine::{
    ClusterHandle, Context, Engine, Explained, Frame, Source, with_planning_stack,
};
use rowmark_sql::{ExplainSubject, Name, Parameters, Statement, without_literals};
use rowmark_table::{Audit, Environment, Error, Keyring, Result};
use tokio::runtime::Handle;

use crate::access::Role;
use crate::scope::{Current, Scope};
use crate::settings::Settings;
use crate::views::TemporaryView;
use crate::{Control, Output, SessionBuilder};

/// A connection to the tables of one warehouse, with its own settings, current catalog and
/// namespace, and temporary views.
///
/// Each statement commits by itself. Any number of statements, sessions and processes can work on
/// one warehouse at a time.
pub struct Session {
    state: Arc<Mutex<State>>,
    keyring: Arc<Keyring>,
    /// Of the operating system, or the name of a server's token.
    user: String,
    role: Role,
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
    pub role: Role,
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

    pub(crate) fn on(
        warehouse: Warehouse,
        env: Environment,
        keyring: Keyring,
        cluster: Option<ClusterHandle>,
    ) -> Result<Self> {
        let state = Arc::new(Mutex::new(State::new(warehouse, env, cluster)?));
        let user = whoami::username().unwrap_or_default();
        Ok(Self { state, keyring: Arc::new(keyring), user, role: Role::Admin })
    }

    /// Another one, which starts as this one is now and shares its caches and memory.
    pub(crate) fn fork(&self, user: &str, role: Role) -> Self {
        let state = Arc::new(Mutex::new(self.state.lock().clone()));
        Self { state, keyring: self.keyring.clone(), user: user.to_owned(), role }
    }

    pub(crate) fn execution(&self, control: &Control) -> Execution {
        let State { scope, engine } = self.state.lock().clone();
        let context = Context {
            resolver: Arc::new(scope.names()),
            progress: control.progress.clone(),
            cancel: control.cancel.child_token(),
            audit: scope.settings.audit.clone().with(Audit::USER, &self.user),
            keyring: self.keyring.clone(),
        };
        Execution { session: self.state.clone(), scope, engine, context, role: self.role }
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
        self.execute_bound(sql, Parameters::None, control).await
    }

    /// Like [`execute_with`](Self::execute_with), with a value for each `?` or `:name`.
    ///
    /// ```
    /// use rowmark::{Control, Parameter, Parameters};
    ///
    /// # async fn delete(session: rowmark::Session) -> rowmark::Result<()> {
    /// let values = Parameters::Positional(vec![Parameter::String("O'Hara".into())]);
    /// session.execute_bound("DELETE FROM people WHERE name = ?", values, &Control::new()).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn execute_bound(
        &self,
        sql: &str,
        parameters: Parameters,
        control: &Control,
    ) -> crate::Result<Output> {
        let no_runtime =
            |_| crate::Error(Error::invalid("a statement needs a Tokio runtime to run on"));
        let runtime = Handle::try_current().map_err(no_runtime)?;
        let mut execution = self.execution(control);
        let cancel_on_drop = execution.context.cancel.clone().drop_guard();

        // As a task of its own, a statement cleans up after a caller who has stopped waiting,
        // and its panic is not the caller's.
        let sql = sql.to_owned();
        let statement = async move {
            let statement = rowmark_sql::parse_with(&sql, &parameters)?;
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

impl Session {
    /// Makes the batches a temporary view, in place of any of that name. They are not copied, and
    /// do not count towards the memory limit. `DROP VIEW` lets go of them.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use rowmark::arrow::array::{ArrayRef, Int64Array, RecordBatch};
    ///
    /// # async fn insert(session: rowmark::Session) -> Result<(), Box<dyn std::error::Error>> {
    /// let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    /// let batch = RecordBatch::try_from_iter([("id", ids)])?;
    /// session.register("changes", &batch.schema(), &[batch])?;
    /// session.execute("DELETE FROM orders WHERE id IN (SELECT id FROM changes)").await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn register(
        &self,
        name: &str,
        schema: &Schema,
        batches: &[RecordBatch],
    ) -> crate::Result<()> {
        self.add_frame(name, Frame::shared(schema, batches))
    }

    /// The same for data of any size. It blocks until it has read all of it, and keeps in a
    /// temporary file what the memory limit has no room for.
    pub fn register_reader(&self, name: &str, reader: impl RecordBatchReader) -> crate::Result<()> {
        let memory = self.state.lock().scope.env.memory.clone();
        self.add_frame(name, Frame::spooled(reader, &memory))
    }

    fn add_frame(&self, name: &str, frame: Result<Frame>) -> crate::Result<()> {
        let view = TemporaryView::Source(Source::Frame(frame.map_err(crate::Error)?));
        let (name, scope) =
            (Name { parts: vec![name.into()], place: None }, &mut self.state.lock().scope);
        let case = scope.case();
        Arc::make_mut(&mut scope.views).add(&name, view, true, case).map_err(crate::Error)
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
    fn new(warehouse: Warehouse, env: Environment, cluster: Option<ClusterHandle>) -> Result<Self> {
        let settings = Settings::on(cluster);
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
        self.authorise(&statement).await?;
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
                *settings = Settings::on(settings.engine.cluster.take());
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
