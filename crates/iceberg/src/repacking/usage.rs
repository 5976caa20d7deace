//! Which deletes a data file needs: those that apply to it, less those that prove not to name it.

use std::collections::HashMap;
use std::sync::Arc;

use rowmark_table::{Partition, Result};

use super::{Targets, targets_of};
use crate::context::Context;
use crate::delete_index::DeleteIndex;
use crate::manifest::{ContentFile, Entry};

pub(crate) struct Usage<'a> {
    pub index: DeleteIndex<'a>,
    /// Of the shared position delete files that were read. Any other may name every file.
    targets: HashMap<&'a str, Arc<Targets>>,
}

impl<'a> Usage<'a> {
    /// Reads the shared position delete files in the partitions that `is_of_interest`.
    pub async fn new(
        deletes: &[&'a Entry],
        is_of_interest: impl Fn(&Partition) -> bool,
        context: &'a Context,
    ) -> Result<Self> {
        let files = deletes.iter().map(|entry| entry.file.as_ref());
        let shared: Vec<_> =
            files.filter(|it| it.is_shared() && is_of_interest(&it.data.partition)).collect();
        let targets = targets_of(shared, &context.env).await?;
        Ok(Self { index: DeleteIndex::new(deletes.iter().copied(), context), targets })
    }

    pub fn positions_for(&self, file: &ContentFile) -> Vec<&'a ContentFile> {
        let mut deletes = self.index.positions_for(file);
        deletes.retain(|it| self.targets(it).is_none_or(|it| it.0.contains(file.recorded_path())));
        deletes
    }

    pub fn targets(&self, delete: &ContentFile) -> Option<&Targets> {
        self.targets.get(delete.data.path.as_str()).map(Arc::as_ref)
    }
}
