//! Which field each column of a file holds.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use parquet::basic::Type as PhysicalType;
use rowmark_table::{Error, FIELD_ID_KEY, Field, MappedField, NameCase, Result};

use super::calendar::Calendar;
use super::footer::Footer;

/// How a file's columns get their field ids.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Naming {
    /// For files without ids.
    pub(crate) mapping: Option<Arc<[MappedField]>>,
    /// Whether the mapping decides even where a file has ids. Its names then ignore case.
    pub(crate) ignore_ids: bool,
    /// For top-level columns that lack an id in a file whose others have one.
    pub(crate) unnumbered: Vec<MappedField>,
    pub(crate) converts_calendars: bool,
}

/// One column of a file, at any depth. Its children are those of a table's `Field`.
#[derive(Debug)]
pub(crate) struct StoredColumn {
    pub(crate) id: Option<i32>,
    /// Whether the id comes from a name mapping, which ranks below a partition value.
    pub(crate) is_mapped: bool,
    pub(crate) data_type: DataType,
    pub(crate) calendar: Calendar,
    /// The Parquet columns that hold it.
    pub(crate) leaves: std::ops::Range<usize>,
    pub(crate) children: Vec<StoredColumn>,
}

impl Footer {
    /// The top-level columns.
    pub(crate) fn columns(&self, naming: &Naming) -> Result<Vec<StoredColumn>> {
        let fields = self.reader.schema().fields();
        let has_ids = fields.iter().any(|field| field.metadata().contains_key(FIELD_ID_KEY));
        let mapping = match &naming.mapping {
            _ if has_ids && !naming.ignore_ids => None,
            Some(mapping) => Some(mapping.as_ref()),
            None => {
                return Err(Error::unsupported(format!(
                    "{} has no field ids, and the table has no name mapping to supply them",
                    self.path
                )));
            }
        };
        let mut identifier = Identifier { footer: self, naming, next_leaf: 0 };
        let named: Vec<_> = fields.iter().map(|field| (field, field.name().as_str())).collect();
        let mut columns = identifier.identify_all(&named, mapping);
        for (column, (_, name)) in columns.iter_mut().zip(named) {
            column.id = column.id.or_else(|| find_exact(&naming.unnumbered, name)?.id);
        }
        if identifier.next_leaf != self.reader.parquet_schema().num_columns() {
            return Err(Error::unsupported(format!("{} has an irregular schema", self.path)));
        }
        Ok(columns)
    }
}

impl Naming {
    /// Finds each of `fields`, in a file without ids, by its present name.
    pub(crate) fn by_name(fields: &[Field]) -> Self {
        Self { mapping: Some(fields.iter().map(MappedField::from).collect()), ..Self::default() }
    }
}

impl StoredColumn {
    /// The column for the primitive field `id`, unless it is within a list or map.
    pub(crate) fn find_leaf(columns: &[Self], id: i32) -> Option<&Self> {
        columns.iter().find_map(|column| match column.data_type {
            DataType::Struct(_) => Self::find_leaf(&column.children, id),
            _ => (column.id == Some(id) && column.children.is_empty()).then_some(column),
        })
    }
}

/// Walks a file's schema in the order of its leaves.
struct Identifier<'a> {
    footer: &'a Footer,
    naming: &'a Naming,
    next_leaf: usize,
}

impl Identifier<'_> {
    /// `mapping` is that of these siblings, or `None` to use the file's own ids.
    fn identify_all(
        &mut self,
        siblings: &[(&FieldRef, &str)],
        mapping: Option<&[MappedField]>,
    ) -> Vec<StoredColumn> {
        let ignores_case = self.naming.ignore_ids;
        let is_respelt = |known: &String, name: &str| {
            NameCase::Ignore.same(known, name) && siblings.iter().all(|(_, other)| other != known)
        };
        let find = |name: &str| {
            let all = mapping?;
            let mut candidates = all.iter().filter(|_| ignores_case);
            find_exact(all, name)
                .or_else(|| candidates.find(|it| it.names.iter().any(|it| is_respelt(it, name))))
        };
        let column = |(field, name): &(&FieldRef, &str)| {
            let mapped = find(name);
            let id = match mapping {
                Some(_) => mapped.and_then(|mapped| mapped.id),
                None => field.metadata().get(FIELD_ID_KEY).and_then(|id| id.parse().ok()),
            };
            let within = mapping.map(|_| mapped.map_or(&[][..], |mapped| &mapped.children));
            let (first_leaf, calendar) = (self.next_leaf, self.calendar());
            self.next_leaf += usize::from(!field.data_type().is_nested());
            let children = self.identify_all(&named_children(field), within);
            StoredColumn {
                id,
                is_mapped: mapping.is_some(),
                data_type: field.data_type().clone(),
                calendar,
                leaves: first_leaf..self.next_leaf,
                children,
            }
        };
        siblings.iter().map(column).collect()
    }

    /// That of the next leaf.
    fn calendar(&self) -> Calendar {
        let footer = self.footer.metadata().file_metadata();
        match footer.schema_descr().columns().get(self.next_leaf) {
            Some(leaf) if self.naming.converts_calendars => {
                Calendar::of(footer, leaf.physical_type() == PhysicalType::INT96)
            }
            _ => Calendar::Gregorian,
        }
    }
}

fn find_exact<'a>(mapping: &'a [MappedField], name: &str) -> Option<&'a MappedField> {
    mapping.iter().find(|mapped| mapped.names.iter().any(|known| known == name))
}

/// Writers differ in what they call the parts of a list or map, so those get fixed names.
fn named_children(field: &FieldRef) -> Vec<(&FieldRef, &str)> {
    match field.data_type() {
        DataType::Struct(children) => children.iter().map(|it| (it, it.name().as_str())).collect(),
        DataType::List(element) => vec![(element, "element")],
        DataType::Map(entry, _) => match entry.data_type() {
            DataType::Struct(parts) => parts.iter().zip(["key", "value"]).collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
