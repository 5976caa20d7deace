//! `CALL`, `OPTIMIZE`, `REORG` and `VACUUM`. Iceberg's procedures and Delta's commands are two
//! spellings of the same operations.

mod arguments;
mod changes;
mod cleanup;
mod compaction;
mod deletes;
mod erasure;
mod optimize;
mod options;
mod references;
mod stream;

use futures::future::BoxFuture;
use rowmark_sql::{Call, Maintain, Name};
use rowmark_table::{Error, Result};

use self::arguments::{Arguments, Parameter};
use crate::Output;
use crate::session::Execution;

/// The namespace of every procedure.
const SYSTEM: &str = "system";

/// Iceberg's other procedures.
const UNSUPPORTED: &str = "\
    add_files ancestors_of cherrypick_snapshot compute_partition_stats compute_table_stats \
    migrate publish_changes rewrite_table_path snapshot";

struct Procedure {
    name: &'static str,
    /// In the order of a call without names.
    parameters: &'static [Parameter],
    run: for<'a> fn(&'a Execution, Arguments) -> BoxFuture<'a, Result<Output>>,
}

fn procedures() -> impl Iterator<Item = &'static Procedure> {
    [
        compaction::PROCEDURES,
        deletes::PROCEDURES,
        references::PROCEDURES,
        cleanup::PROCEDURES,
        changes::PROCEDURES,
        erasure::PROCEDURES,
        stream::PROCEDURES,
    ]
    .into_iter()
    .flatten()
}

impl Execution {
    pub(crate) async fn maintain(&self, statement: Maintain) -> Result<Output> {
        match statement {
            Maintain::Call(call) => self.call(&call).await,
            Maintain::Optimize(optimize) => self.optimize(optimize).await,
            Maintain::Purge { table, condition } => self.purge(&table, condition).await,
            Maintain::Vacuum(vacuum) => self.vacuum(&vacuum).await,
        }
    }

    async fn call(&self, call: &Call) -> Result<Output> {
        let place = call.procedure.place;
        let (catalog, procedure) =
            self.find_procedure(&call.procedure).map_err(|it| it.at(place))?;
        let arguments = Arguments::bind(self, procedure, catalog, &call.arguments).await;
        let outcome = async { (procedure.run)(self, arguments?).await };
        outcome.await.map_err(|error| error.at(place))
    }

    /// The procedure, and the catalog that the call names, if it names one.
    fn find_procedure(&self, name: &Name) -> Result<(Option<String>, &'static Procedure)> {
        let catalog = self.scope.named_catalog(&name.parts).filter(|_| name.parts.len() > 1);
        let wanted = match &name.parts[usize::from(catalog.is_some())..] {
            [system, wanted] if system.eq_ignore_ascii_case(SYSTEM) => wanted.to_lowercase(),
            _ => {
                let last = name.parts.last().map_or("", String::as_str);
                return Err(Error::not_found(format!("there is no procedure {name}")).with_hint(
                    format!("procedures are in `{SYSTEM}`: CALL {SYSTEM}.{last}(...)"),
                ));
            }
        };
        match procedures().find(|procedure| procedure.name == wanted) {
            Some(procedure) => Ok((catalog.map(|it| it.name().to_owned()), procedure)),
            None if UNSUPPORTED.split(' ').any(|known| known == wanted) => {
                Err(Error::unsupported(format!("the procedure {wanted} is not supported")))
            }
            None => Err(Error::not_found(format!("there is no procedure {name}"))
                .suggesting(&wanted, procedures().map(|procedure| procedure.name))),
        }
    }
}
