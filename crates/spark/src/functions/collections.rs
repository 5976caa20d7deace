//! Functions of whole arrays and maps.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray};
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::nested::{
    comparator, element_type, elements, lists, make_array, pick, pick_lists, span,
};
use super::{Call, Scalar};
use crate::cast::unify;
use crate::error::{Result, invalid, unsupported};
use crate::kernel::{Batch, Kernel};
use crate::logic::not;
use crate::rows::Row;
use crate::typed::Typed;
use crate::types::{self, BIGINT, BOOLEAN, INT, STRING, array_of, map_parts};

const MAX_SEQUENCE: i128 = 1 << 26;

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("size cardinality array_size", |call| match call.exactly()? {
        [value] if matches!(value.data_type, DataType::List(_) | DataType::Map(..)) => {
            Ok(Kernel::per_row("size", INT, |row| Ok(span(row, 0).len() as i32))
                .infallible()
                .call([value]))
        }
        [value] => Err(invalid!("expected an array or a map, found {}", value.type_name())),
    }),
    ("map_keys", |call| call.exactly().and_then(|[map]| map_part(map, 0))),
    ("map_values", |call| call.exactly().and_then(|[map]| map_part(map, 1))),
    ("map_contains_key", |call| {
        call.exactly().and_then(|[map, key]| contains(map_part(map, 0)?, key))
    }),
    ("array_contains", |call| call.exactly().and_then(|[array, value]| contains(array, value))),
    ("array_position", |call| {
        let kernel = Kernel::new("array_position", BIGINT, |batch| {
            let is_sought = matcher(batch)?;
            batch.map(|row| {
                Ok(span(row, 0)
                    .position(|index| is_sought(row, index))
                    .map_or(0, |index| index as i64 + 1))
            })
        });
        Ok(kernel.call(call.exactly().and_then(|[array, value]| with_element(array, value))?))
    }),
    ("array_remove", |call| {
        let operands = call.exactly().and_then(|[array, value]| with_element(array, value))?;
        let kernel = Kernel::new("array_remove", operands[0].data_type.clone(), |batch| {
            let is_sought = matcher(batch)?;
            let kept =
                |row: &Row| Ok(span(row, 0).filter(|&index| !is_sought(row, index)).collect());
            Ok(Arc::new(pick_lists(batch, elements(batch, 0), kept)?))
        });
        Ok(kernel.call(operands))
    }),
    ("array_append", |call| {
        let [array, value] =
            call.exactly().and_then(|[array, value]| with_element(array, value))?;
        concat(Call { arguments: vec![array, make_array(vec![value])?], ..call })
    }),
    ("array_compact", |call| {
        rearrange(call, &[], |row, elements| {
            Ok(span(row, 0).filter(|&index| !elements.is_null(index)).collect())
        })
    }),
    ("array_distinct", |call| {
        rearrange(call, &[], |row, elements| Ok(elements.distinct(span(row, 0))))
    }),
    ("array_sort", |call| {
        rearrange(call, &[], |row, elements| {
            let order = |one: &usize, other: &usize| {
                elements
                    .is_null(*one)
                    .cmp(&elements.is_null(*other))
                    .then(elements.order(*one, *other))
            };
            Ok(span(row, 0).sorted_by(order).collect())
        })
    }),
    ("sort_array", |call| {
        rearrange(call.or_default(1, Typed::literal(true)), &[BOOLEAN], |row, elements| {
            let order = |one: &usize, other: &usize| {
                if row.boolean(1) {
                    elements.order(*one, *other)
                } else {
                    elements.order(*other, *one)
                }
            };
            Ok(span(row, 0).sorted_by(order).collect())
        })
    }),
    ("slice", |call| rearrange(call, &[INT, INT], |row, _| slice(row))),
    ("array_union", |call| {
        let (name, session) = ("array_distinct", call.session);
        super::call(name, vec![concat(call.counted(2..=2)?)?], session)
    }),
    ("array_intersect", |call| overlap(call, true)),
    ("array_except", |call| overlap(call, false)),
    ("array_min", |call| extreme(&call, Ordering::Less)),
    ("array_max", |call| extreme(&call, Ordering::Greater)),
    ("array_join", |call| {
        let parameters = [array_of(STRING), STRING, STRING];
        let count = call.arguments.len().clamp(2, 3);
        call.per_row(&parameters[..count], STRING, move |row| {
            let (texts, stand_in) = (row.elements(0), (count == 3).then(|| row.text(2)));
            Ok(texts.as_string_view().iter().filter_map(|text| text.or(stand_in)).join(row.text(1)))
        })
    }),
    ("transform", |call| call.exactly().map(|[_, results]| results)),
    ("exists", |call| contains(verdicts(&call)?, Typed::literal(true))),
    ("forall", |call| not(contains(verdicts(&call)?, Typed::literal(false))?)),
    ("filter", |call| {
        rearrange(call, &[array_of(BOOLEAN)], |row, _| {
            let verdicts = row.elements(1);
            Ok(span(row, 0)
                .zip(verdicts.as_boolean())
                .filter(|(_, verdict)| *verdict == Some(true))
                .map(|(index, _)| index)
                .collect())
        })
    }),
    // The planner handles these where they may stand.
    ("explode explode_outer", |_| Err(unsupported!("this function within an expression"))),
    ("flatten", flatten),
    ("sequence", sequence),
];

/// The elements of all rows of an array argument.
struct Elements {
    nulls: Option<arrow::buffer::NullBuffer>,
    comparator: arrow::array::DynComparator,
}

impl Elements {
    fn new(values: &ArrayRef) -> Result<Self> {
        Ok(Self { nulls: values.logical_nulls(), comparator: comparator(values, values)? })
    }

    fn is_null(&self, index: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    }

    fn order(&self, one: usize, other: usize) -> Ordering {
        (self.comparator)(one, other)
    }

    /// The first of each value, in their order.
    fn distinct(&self, indexes: impl Iterator<Item = usize>) -> Vec<usize> {
        let sorted = indexes.sorted_by(|&one, &other| self.order(one, other));
        sorted.dedup_by(|&one, &other| self.order(one, other).is_eq()).sorted().collect()
    }
}

/// A function whose result is some of the elements of its first argument.
fn rearrange(
    call: Call,
    others: &[DataType],
    choose: fn(&Row, &Elements) -> Result<Vec<usize>>,
) -> Result<Typed> {
    let call = call.counted(1..)?;
    let returns = array_of(element_type(&call.arguments[0])?);
    let kernel = Kernel::new(call.name, returns.clone(), move |batch| {
        let all = Elements::new(elements(batch, 0))?;
        Ok(Arc::new(pick_lists(batch, elements(batch, 0), |row| choose(row, &all))?))
    });
    Ok(kernel.call(call.coerced(&[&[returns], others].concat())?))
}

fn verdicts(call: &Call) -> Result<Typed> {
    call.exactly().and_then(|[_, results]| results.coerce(&array_of(BOOLEAN)))
}

pub(super) fn reverse(call: Call) -> Result<Typed> {
    rearrange(call, &[], |row, _| Ok(span(row, 0).rev().collect()))
}

fn slice(row: &Row) -> Result<Vec<usize>> {
    let (all, start) = (span(row, 0), row.int(1));
    let count = usize::try_from(row.int(2))
        .map_err(|_| invalid!("the length of a slice must not be negative"))?;
    let skipped = match start {
        0 => return Err(invalid!("slice counts from 1, not 0")),
        1.. => start as usize - 1,
        _ => all.len().checked_sub(start.unsigned_abs() as usize).unwrap_or(usize::MAX),
    };
    Ok(all.skip(skipped).take(count).collect())
}

fn map_part(map: Typed, part: usize) -> Result<Typed> {
    let (key, value) = map_parts(&map.data_type)
        .ok_or_else(|| invalid!("expected a map, found {}", map.type_name()))?;
    let kernel = Kernel::new(
        ["map_keys", "map_values"][part],
        array_of([key, value][part].clone()),
        move |batch| {
            let entries = batch.operands[0].values.as_map().entries();
            Ok(Arc::new(pick_lists(batch, entries.column(part), |row| Ok(span(row, 0).collect()))?))
        },
    );
    Ok(kernel.infallible().call([map]))
}

/// An array and a value, with one type for the value and the elements.
fn with_element(array: Typed, value: Typed) -> Result<[Typed; 2]> {
    let element = element_type(&array)?;
    let common = types::common([&element, &value.data_type])?;
    if common != STRING && [&element, &value.data_type].contains(&&STRING) {
        return Err(invalid!("{} cannot hold {}", array.type_name(), value.type_name()));
    }
    Ok([array.cast(&array_of(common.clone()))?, value.cast(&common)?])
}

/// Tests whether an element of the first argument equals the row's second argument.
fn matcher(batch: &Batch) -> Result<impl Fn(&Row, usize) -> bool> {
    let order = comparator(elements(batch, 0), &batch.operands[1].values)?;
    Ok(move |row: &Row, index| order(index, row.cell(1).1).is_eq())
}

/// Like IN, this is NULL where the value is not found but a NULL is.
fn contains(array: Typed, value: Typed) -> Result<Typed> {
    let kernel = Kernel::new("array_contains", BOOLEAN, |batch| {
        let (is_sought, all) = (matcher(batch)?, Elements::new(elements(batch, 0))?);
        batch.map(|row| {
            let is_found = span(row, 0).any(|index| is_sought(row, index));
            Ok((is_found || !span(row, 0).any(|index| all.is_null(index))).then_some(is_found))
        })
    });
    Ok(kernel.infallible().call(with_element(array, value)?))
}

/// Arrays, in the type that they have in common.
fn arrays(call: Call) -> Result<(Vec<Typed>, DataType)> {
    let (arrays, data_type) = unify(call.arguments)?;
    arrays.iter().try_for_each(|array| element_type(array).map(drop))?;
    Ok((arrays, data_type))
}

pub(super) fn concat(call: Call) -> Result<Typed> {
    let (arrays, data_type) = arrays(call)?;
    let kernel = Kernel::new("concat", data_type, |batch| {
        let sources = (0..batch.operands.len())
            .map(|argument| elements(batch, argument).as_ref())
            .collect_vec();
        let starts = sources
            .iter()
            .scan(0, |next, source| Some(std::mem::replace(next, *next + source.len())))
            .collect_vec();
        let joined = |row: &Row| {
            Ok(starts
                .iter()
                .enumerate()
                .flat_map(|(argument, start)| span(row, argument).map(move |index| start + index))
                .collect())
        };
        Ok(Arc::new(pick_lists(batch, &arrow::compute::concat(&sources)?, joined)?))
    });
    Ok(kernel.infallible().call(arrays))
}

/// The distinct elements of one array that the other has, or lacks.
fn overlap(call: Call, is_shared: bool) -> Result<Typed> {
    let name = call.name;
    let (arrays, data_type) = arrays(call.counted(2..=2)?)?;
    let kernel = Kernel::new(name, data_type, move |batch| {
        let (own, across) = (
            Elements::new(elements(batch, 0))?,
            comparator(elements(batch, 0), elements(batch, 1))?,
        );
        let kept =
            |row: &Row| {
                Ok(own.distinct(span(row, 0).filter(|&one| {
                    span(row, 1).any(|other| across(one, other).is_eq()) == is_shared
                })))
            };
        Ok(Arc::new(pick_lists(batch, elements(batch, 0), kept)?))
    });
    Ok(kernel.infallible().call(arrays))
}

fn extreme(call: &Call, wanted: Ordering) -> Result<Typed> {
    let [array] = call.exactly()?;
    let kernel = Kernel::new(call.name, element_type(&array)?, move |batch| {
        let all = Elements::new(elements(batch, 0))?;
        pick(batch, elements(batch, 0), |row| {
            let present = span(row, 0).filter(|&index| !all.is_null(index));
            Ok(present
                .reduce(|best, next| if all.order(next, best) == wanted { next } else { best }))
        })
    });
    Ok(kernel.infallible().call([array]))
}

/// A NULL among the inner arrays makes the result NULL.
fn flatten(call: Call) -> Result<Typed> {
    let [array] = call.exactly()?;
    let returns = array_of(element_type(&Typed::null(&element_type(&array)?)?)?);
    let kernel = Kernel::new("flatten", returns, |batch| {
        let inner: &ListArray = elements(batch, 0).as_list();
        let bounds = |row: &Row| {
            Ok([span(row, 0).start, span(row, 0).end].map(|index| inner.offsets()[index] as usize))
        };
        let flat = pick_lists(batch, inner.values(), |row| {
            bounds(row).map(|[start, end]| (start..end).collect())
        })?;
        let has_null =
            batch.each(None, |row| Ok(span(row, 0).any(|index| inner.is_null(index))))?;
        Ok(arrow::compute::nullif(&flat, &has_null.into())?)
    });
    Ok(kernel.infallible().call([array]))
}

fn sequence(call: Call) -> Result<Typed> {
    let (bounds, data_type) = unify(call.counted(2..=3)?.arguments)
        .map_err(|_| unsupported!("a sequence of other than integers"))?;
    if !data_type.is_integer() {
        return Err(unsupported!("a sequence of other than integers"));
    }
    let kernel = Kernel::new("sequence", array_of(BIGINT), |batch| {
        let mut numbers = Vec::new();
        let lengths = batch.each(batch.nulls().as_ref(), |row| {
            let (start, stop) = (i128::from(row.long(0)), i128::from(row.long(1)));
            let step = if row.len() == 3 { row.long(2).into() } else { (stop - start).signum() };
            let steps = if start == stop {
                0
            } else if step.signum() == (stop - start).signum() {
                (stop - start) / step
            } else {
                -1
            };
            if !(0..MAX_SEQUENCE - numbers.len() as i128).contains(&steps) {
                return Err(invalid!(
                    "there is no sequence, or too long a one, from {start} to {stop} by {step}"
                ));
            }
            numbers.extend((0..=steps).map(|index| (start + index * step) as i64));
            Ok(steps as usize + 1)
        })?;
        Ok(Arc::new(lists(Arc::new(Int64Array::from(numbers)), &lengths)?))
    });
    kernel
        .call(bounds.into_iter().map(|bound| bound.cast(&BIGINT)).collect::<Result<Vec<_>>>()?)
        .cast(&array_of(data_type))
}
