//! The order that a compaction gives to rows.

use itertools::Itertools;
use rowmark_engine::RowOrder;
use rowmark_table::{
    Error, Field, NameCase, Result, SortField, SortTerm, TableInfo, Transform, Type,
};

/// Each column needs a few bits of the curve's 64 to make a difference.
const MAX_Z_COLUMNS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Arrangement {
    /// By the table's sort order or clustering columns, if it has any.
    #[default]
    OfTable,
    /// The same, where it is an error for the table to have none.
    SortedAsTable,
    Unchanged,
    Sorted(Vec<SortTerm>),
    ZOrdered(Vec<Vec<String>>),
}

impl Arrangement {
    pub(super) fn row_order(&self, table: &TableInfo, case: NameCase) -> Result<RowOrder> {
        Ok(match self {
            Self::OfTable | Self::SortedAsTable if !table.sort_order.fields.is_empty() => {
                RowOrder::Sorted(table.sort_order.fields.clone())
            }
            Self::OfTable | Self::SortedAsTable if !table.clustering.is_empty() => {
                RowOrder::ZOrdered(table.clustering.clone())
            }
            Self::OfTable | Self::Unchanged => RowOrder::Unchanged,
            Self::SortedAsTable => {
                return Err(Error::invalid(format!("{} has no sort order", table.name))
                    .with_hint("give one as `sort_order`"));
            }
            Self::Sorted(terms) => {
                RowOrder::Sorted(terms.iter().map(|it| sort_field(table, it, case)).try_collect()?)
            }
            Self::ZOrdered(columns) if columns.len() > MAX_Z_COLUMNS => {
                return Err(Error::invalid(format!(
                    "a z-order takes at most {MAX_Z_COLUMNS} columns"
                )));
            }
            Self::ZOrdered(columns) => {
                let ids: Vec<_> =
                    columns.iter().map(|it| z_field(table, it, case)).try_collect()?;
                RowOrder::ZOrdered(ids.into_iter().unique().collect())
            }
        })
    }
}

fn sort_field(table: &TableInfo, term: &SortTerm, case: NameCase) -> Result<SortField> {
    let SortTerm { column, transform, descending, nulls_first } = term.clone();
    let field = orderable(table, &column, case)?;
    if !transform.accepts(&field.data_type) {
        let (name, data_type) = (&field.name, &field.data_type);
        return Err(Error::invalid(format!(
            "{transform} does not apply to `{name}`, a {data_type}"
        )));
    }
    Ok(SortField { source_id: field.id, transform, descending, nulls_first })
}

fn z_field(table: &TableInfo, column: &[String], case: NameCase) -> Result<i32> {
    let Field { id, name, .. } = orderable(table, column, case)?;
    let mut partitioning = table.partition_spec.fields.iter();
    if partitioning.any(|by| by.source_id == *id && by.transform == Transform::Identity) {
        return Err(Error::invalid(format!(
            "cannot z-order by the partition column `{name}`: a file has only one value of it"
        )));
    }
    Ok(*id)
}

fn orderable<'a>(table: &'a TableInfo, column: &[String], case: NameCase) -> Result<&'a Field> {
    let path = table.schema.resolve(column, case).map_err(|error| error.context(&table.name))?;
    let is_struct = |field: &&Field| matches!(field.data_type, Type::Struct(_));
    match path.split_last() {
        Some((field, around))
            if around.iter().all(is_struct)
                && !field.data_type.is_nested()
                && field.data_type != Type::Void =>
        {
            Ok(field)
        }
        _ => Err(Error::invalid(format!(
            "cannot order rows by `{}`: it is not one primitive value in each row",
            column.join(".")
        ))),
    }
}
