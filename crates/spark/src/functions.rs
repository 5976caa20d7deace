//! The functions that SQL can call. Each exists in Spark and has been compared with it; none of
//! DataFusion's is reachable by name.

mod aggregates;
mod collections;
mod conditionals;
mod datetimes;
mod encodings;
mod frames;
mod math;
mod nested;
mod patterns;
mod regexes;
mod strings;
mod windows;

use std::collections::HashMap;
use std::ops::RangeBounds;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;

use itertools::Itertools;
use rowmark_table::NameCase;

pub(crate) use self::aggregates::{Modifiers, Window, grouping_of};
pub(crate) use self::encodings::unhex;
pub use self::frames::{is_restarting, restarting};
pub(crate) use self::math::bitwise;
pub(crate) use self::nested::{all_fields, element_type, extract_value, make_struct};

use crate::error::{Fault, Result, invalid};
use crate::kernel::Kernel;
use crate::portable::Step;
use crate::rows::{Output, Row};
use crate::time::Zone;
use crate::typed::Typed;
use crate::types;

/// What a function may depend on besides its arguments.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Session {
    pub case: NameCase,
    pub zone: Arc<str>,
    /// When the statement started, in microseconds since the epoch.
    pub now: i64,
}

impl Session {
    pub fn timestamp(&self) -> DataType {
        types::timestamp(&self.zone)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Scalar,
    Aggregate,
    /// A function that exists only with OVER.
    Window,
}

/// The names of a function, with spaces between them, and how to plan a call of it.
type Scalar = (&'static str, fn(Call) -> Result<Typed>);
type Aggregate = (&'static str, fn(Call, &Modifiers) -> Result<Typed>);

#[derive(Clone, Copy)]
enum Definition {
    Scalar(fn(Call) -> Result<Typed>),
    OverRows(Kind, fn(Call, &Modifiers) -> Result<Typed>),
}

static FUNCTIONS: LazyLock<HashMap<&'static str, Definition>> = LazyLock::new(|| {
    let scalars = [
        collections::FUNCTIONS,
        conditionals::FUNCTIONS,
        datetimes::FUNCTIONS,
        encodings::FUNCTIONS,
        math::FUNCTIONS,
        nested::FUNCTIONS,
        patterns::FUNCTIONS,
        regexes::FUNCTIONS,
        strings::FUNCTIONS,
    ];
    let over_rows = |kind, functions: &'static [Aggregate]| {
        functions.iter().map(move |(names, plan)| (*names, Definition::OverRows(kind, *plan)))
    };
    (scalars.into_iter().flatten().map(|(names, plan)| (*names, Definition::Scalar(*plan))))
        .chain(over_rows(Kind::Aggregate, aggregates::AGGREGATES))
        .chain(over_rows(Kind::Window, windows::WINDOWS))
        .flat_map(|(names, definition)| names.split(' ').map(move |name| (name, definition)))
        .collect()
});

/// The name of every function, in alphabetical order.
pub fn function_names() -> Vec<&'static str> {
    FUNCTIONS.keys().copied().sorted().collect()
}

fn definition(name: &str) -> Result<Definition> {
    FUNCTIONS.get(name).copied().ok_or_else(|| {
        invalid!("there is no function `{name}` in rowmark")
            .suggesting(name, FUNCTIONS.keys().copied())
    })
}

pub(crate) fn kind(name: &str) -> Result<Kind> {
    Ok(match definition(name)? {
        Definition::Scalar(_) => Kind::Scalar,
        Definition::OverRows(kind, _) => kind,
    })
}

pub(crate) fn call(name: &str, arguments: Vec<Typed>, session: &Session) -> Result<Typed> {
    aggregate(name, arguments, &Modifiers::default(), session)
}

pub(crate) fn aggregate(
    name: &str,
    arguments: Vec<Typed>,
    modifiers: &Modifiers,
    session: &Session,
) -> Result<Typed> {
    let _taking = Step::Function(name.to_owned(), session.clone()).on(&arguments);
    let call = Call { name, arguments, session };
    let result = match definition(name)? {
        Definition::Scalar(plan) => plan(call),
        Definition::OverRows(_, plan) => plan(call, modifiers),
    };
    result.map_err(|error| error.context(name))
}

pub(crate) fn needs_no_brackets(name: &str) -> bool {
    matches!(name, "current_date" | "current_timestamp")
}

/// The planner gives these an array, and the results of their lambda for its elements.
pub(crate) fn takes_lambda(name: &str) -> bool {
    matches!(name, "transform" | "filter" | "exists" | "forall")
}

/// Whether the first argument is a bare word such as `DAY`.
pub(crate) fn starts_with_unit(name: &str, arguments: usize) -> bool {
    let names = ["timestampadd", "dateadd", "date_add", "timestampdiff", "datediff", "date_diff"];
    arguments == 3 && names.contains(&name)
}

/// A call that is being planned.
struct Call<'a> {
    name: &'a str,
    arguments: Vec<Typed>,
    session: &'a Session,
}

impl Call<'_> {
    fn wrong_count(&self) -> Fault {
        invalid!("it does not take {} arguments", self.arguments.len())
    }

    fn counted(self, allowed: impl RangeBounds<usize>) -> Result<Self> {
        if allowed.contains(&self.arguments.len()) { Ok(self) } else { Err(self.wrong_count()) }
    }

    fn exactly<const N: usize>(&self) -> Result<[Typed; N]> {
        self.arguments.clone().try_into().map_err(|_| self.wrong_count())
    }

    /// The type of an argument; void if there is no such argument.
    fn type_of(&self, argument: usize) -> &DataType {
        self.arguments.get(argument).map_or(&DataType::Null, |value| &value.data_type)
    }

    /// Supplies the argument at `position`, if the call stops just short of it.
    fn or_default(mut self, position: usize, value: Typed) -> Self {
        if self.arguments.len() == position {
            self.arguments.push(value);
        }
        self
    }

    fn zone(&self) -> Result<Zone> {
        Zone::named(&self.session.zone)
    }

    fn coerced(self, parameters: &[DataType]) -> Result<Vec<Typed>> {
        let arguments = self.counted(parameters.len()..=parameters.len())?.arguments;
        let coerce = |(index, (value, to)): (usize, (Typed, _))| {
            value.coerce(to).map_err(|error| error.context(format!("argument {}", index + 1)))
        };
        arguments.into_iter().zip(parameters).enumerate().map(coerce).collect()
    }

    /// The call of a function that is NULL where an argument is, and elsewhere `body`.
    fn per_row<T: Output>(
        self,
        parameters: &[DataType],
        returns: DataType,
        body: impl Fn(&Row) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Typed> {
        Ok(Kernel::per_row(self.name, returns, body).call(self.coerced(parameters)?))
    }
}
