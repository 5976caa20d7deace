//! `expire_snapshots`, `remove_orphan_files` and `VACUUM`.

use super::Procedure;

pub(super) const PROCEDURES: &[Procedure] = &[];

impl crate::session::Execution {
    pub(super) async fn vacuum(
        &self,
        _: &rowmark_sql::Vacuum,
    ) -> rowmark_table::Result<crate::Output> {
        Err(rowmark_table::Error::unsupported("VACUUM is not supported"))
    }
}
