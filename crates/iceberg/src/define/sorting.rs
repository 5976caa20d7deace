//! Sort orders.

use rowmark_table::{Result, SortField, SortTerm, WriteDistribution};

use super::Editor;
use crate::metadata::{Order, OrderField};

impl Editor {
    /// Makes `terms` the default order, under its old id if the table has had it before.
    pub(super) fn set_order(
        &mut self,
        terms: &[SortTerm],
        distribution: Option<WriteDistribution>,
    ) -> Result<()> {
        let fields = terms.iter().map(|term| self.order_field(term)).collect::<Result<Vec<_>>>()?;
        let orders = &mut self.metadata.sort_orders;
        self.metadata.default_sort_order_id = match orders.iter().find(|it| it.fields == fields) {
            Some(order) => order.order_id,
            None => {
                // Zero is kept for the unsorted order.
                let next_id = orders.iter().map(|order| order.order_id).fold(0, i32::max) + 1;
                let order_id = if fields.is_empty() { 0 } else { next_id };
                orders.push(Order { order_id, fields, ..Order::default() });
                order_id
            }
        };
        if let Some(distribution) = distribution {
            let mode = match distribution {
                WriteDistribution::None => "none",
                WriteDistribution::ByPartition => "hash",
                WriteDistribution::ByRange => "range",
            };
            self.metadata.properties.insert("write.distribution-mode".into(), mode.into());
        }
        Ok(())
    }

    fn order_field(&self, term: &SortTerm) -> Result<OrderField> {
        let SortTerm { column, transform, descending, nulls_first } = term.clone();
        let (source_id, _) = self.resolve_source(&column, &transform, "sort")?;
        Ok(SortField { source_id, transform, descending, nulls_first }.into())
    }
}
