//! `CALL`, `OPTIMIZE`, `REORG` and `VACUUM`. Iceberg's procedures and Delta's commands are two
//! spellings of the same operations.

mod arguments;
mod changes;
mod cleanup;
mod compaction;
mod deletes;
mod erasure;
mod health;
mod optimize;
mod options;
mod policy;
mod references;
mod stream;

use futures::future::BoxFuture;
use itertools::Itertools;
use rowmark_sql::{Call, Maintain, Name};
use rowmark_table::{Error, Result};

use self::arguments::{Arguments, Parameter};
use crate::Output;
use crate::access::Role;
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
        health::PROCEDURES,
        policy::PROCEDURES,
        LISTING,
    ]
    .into_iter()
    .flatten()
}

const LISTING: &[Procedure] = &[Procedure {
    name: "procedures",
    parameters: &[],
    run: |_, _| {
        let all = procedures().sorted_by_key(|it| it.name);
        let rows = all.map(|it| [it.name.to_owned(), it.parameters.iter().join(", ")]);
        Box::pin(std::future::ready(Output::strings(["procedure", "parameters"], rows)))
    },
}];

/// What is not named here needs an admin.
fn role_for(procedure: &str, arguments: &Arguments) -> Role {
    match procedure {
        "audit"
        | "create_changelog_view"
        | "diff"
        | "erasure_report"
        | "health_history"
        | "procedures" => Role::Read,
        "health" if arguments.is_true("probe") => Role::Write,
        "health" => Role::Read,
        "erasures" if !arguments.is_true("complete") => Role::Read,
        "maintain" if arguments.is_true("dry_run") => Role::Read,
        // It could append to any file.
        "apply" if arguments.has("rejects") => Role::Admin,
        "apply" | "checkpoint" | "dedupe" | "fast_forward" | "set_current_snapshot" => Role::Write,
        name if name.starts_with("rewrite_") || name.starts_with("rollback_") => Role::Write,
        _ => Role::Admin,
    }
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
        let outcome = async {
            let arguments = arguments?;
            self.require(
                role_for(procedure.name, &arguments),
                &format!("this call of {}", procedure.name),
            )?;
            (procedure.run)(self, arguments).await
        };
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
