//! Short ways to spell definitions, alterations and filters.

use std::collections::BTreeMap;

use rowmark_table::*;

pub const ID: i32 = 1;
pub const REGION: i32 = 2;

pub fn definition(version: u8) -> TableDefinition {
    with_columns(version, vec![column("id", Type::Int), column("region", Type::String)])
}

pub fn with_columns(version: u8, columns: Vec<Field>) -> TableDefinition {
    let properties = properties(&[("format-version", &version.to_string())]);
    TableDefinition { schema: Schema::new(columns), properties, ..TableDefinition::default() }
}

pub fn column(name: &str, data_type: Type) -> Field {
    Field::new(0, name, data_type)
}

pub fn dotted(name: &str) -> Vec<String> {
    name.split('.').map(str::to_owned).collect()
}

pub fn term(column: &str, transform: Transform) -> PartitionTerm {
    PartitionTerm { column: dotted(column), transform }
}

pub fn add_column(name: &str, data_type: Type) -> Alteration {
    let mut parent = dotted(name);
    let field = column(&parent.pop().unwrap(), data_type);
    Alteration::AddColumn { parent, field, position: None }
}

pub fn drop_column(name: &str) -> Alteration {
    Alteration::DropColumn { column: dotted(name), if_exists: false }
}

pub fn rename(from: &str, to: &str) -> Alteration {
    Alteration::RenameColumn { column: dotted(from), name: to.into() }
}

pub fn widen(name: &str, to: Type) -> Alteration {
    Alteration::WidenColumn { column: dotted(name), to }
}

pub fn add_field(column: &str, transform: Transform) -> Alteration {
    Alteration::AddPartitionField { term: term(column, transform), name: None }
}

pub fn drop_field(column: &str, transform: Transform) -> Alteration {
    Alteration::DropPartitionField(term(column, transform))
}

pub fn order_by(name: &str) -> Alteration {
    let transform = Transform::Identity;
    let term = SortTerm { column: dotted(name), transform, descending: true, nulls_first: false };
    Alteration::WriteOrder { terms: vec![term], distribution: Some(WriteDistribution::ByRange) }
}

pub fn properties(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn text(text: &str) -> Value {
    Value::String(text.into())
}

pub fn id_is(id: i64) -> Filter {
    Filter::one_of(ID, vec![Value::Int(id)])
}

pub fn region_is(region: &str) -> Filter {
    Filter::one_of(REGION, vec![text(region)])
}
