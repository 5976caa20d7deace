//! Type widening: which changes there are, and how a column records them.

use rowmark_table::{Error, Field, Result, Type};
use serde_json::{Value as Json, json};

use super::columns::Columns;
use super::schema_json::{parse_primitive, primitive_name};

const TYPE_CHANGES: &str = "delta.typeChanges";

pub(super) fn is_widening(from: &Type, to: &Type) -> bool {
    use Type::*;
    let fits = |old_precision: u8, old_scale: u8| {
        matches!(*to, Decimal { precision, scale }
            if scale >= old_scale && precision.saturating_sub(scale) >= old_precision - old_scale)
    };
    match (from, to) {
        (Byte, Short) | (Byte | Short, Int) | (Byte | Short | Int, Long) => true,
        (Byte | Short | Int | Float, Double) => true,
        (Date, _) => *to == Type::TIMESTAMP_NTZ,
        (Byte | Short | Int, _) => fits(10, 0),
        (Long, _) => fits(20, 0),
        (Decimal { precision, scale }, _) => fits(*precision, *scale),
        _ => false,
    }
}

/// Old files could not be read after a change that we do not know.
pub(super) fn check_recorded_changes(columns: &Columns) -> Result<()> {
    for field in columns.struct_fields() {
        for change in changes(columns, field) {
            let (from, to) = (&change["fromType"], &change["toType"]);
            let types = primitive(from).zip(primitive(to));
            if !types.is_some_and(|(from, to)| from == to || is_widening(&from, &to)) {
                let name = columns.label(field.id);
                return Err(Error::unsupported(format!(
                    "the change of `{name}` from {from} to {to} (typeWidening) is not supported"
                )));
            }
        }
    }
    Ok(())
}

pub(super) fn was_float(columns: &Columns, field: &Field) -> bool {
    changes(columns, field).iter().any(|change| change["fromType"] == "float")
}

/// Records a change of the field `id` on the nearest field that has metadata.
pub(super) fn record(columns: &mut Columns, id: i32, from: &Type, to: &Type) {
    let path = columns.schema.path_to(id).unwrap_or_default();
    let depth = path.windows(2).rposition(|pair| matches!(pair[0].data_type, Type::Struct(_)));
    let [owner, within @ ..] = &path[depth.map_or(0, |parent| parent + 1)..] else { return };
    let mut change = json!({"fromType": primitive_name(from), "toType": primitive_name(to)});
    if !within.is_empty() {
        let names: Vec<&str> = within.iter().map(|field| field.name.as_str()).collect();
        change["fieldPath"] = names.join(".").into();
    }
    let (owner, all) = (owner.id, [changes(columns, owner), &[change]].concat());
    columns.metadata_mut(owner).insert(TYPE_CHANGES.into(), all.into());
}

fn changes<'a>(columns: &'a Columns, field: &Field) -> &'a [Json] {
    columns.metadata(field.id, TYPE_CHANGES).and_then(Json::as_array).map_or(&[], Vec::as_slice)
}

fn primitive(name: &Json) -> Option<Type> {
    parse_primitive(name.as_str()?)
}

/// Whether a partition value, which the log holds as text, is spelt alike after a widening.
pub(super) fn keeps_spelling(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Decimal { scale: from, .. }, Type::Decimal { scale: to, .. }) => from == to,
        _ => matches!(to, Type::Short | Type::Int | Type::Long),
    }
}
