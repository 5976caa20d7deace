//! What maintenance can do.

use rowmark_table::{DeleteFamily, DeleteId};

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub cure: Cure,
    /// As its folder is named.
    pub partition: Option<String>,
    /// It goes into the audit, so it has no value of the table.
    pub reason: String,
    /// What it will write, roughly.
    pub cost_bytes: u64,
    pub gain: Gain,
    /// Whether it has to wait for another run's budget.
    pub is_deferred: bool,
    pub treats_slowdown: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cure {
    FinishErasures(Vec<String>),
    DropDeletes(DeleteFamily, Vec<DeleteId>),
    RestateDeletes(DeleteFamily, Vec<DeleteId>),
    /// The files of each group, by their paths, are rewritten together.
    Rewrite(Motive, Vec<Vec<String>>),
    RewriteManifests,
    Checkpoint,
    Expire,
    RemoveOrphans,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motive {
    Purge,
    BinPack,
    Cluster,
}

/// What the table will have less of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gain {
    pub dead_rows: u64,
    pub files: u64,
    pub bytes: u64,
}

impl Action {
    pub(super) fn new(cure: Cure, reason: String, files: u64) -> Self {
        let gain = Gain { files, ..Gain::default() };
        Self {
            cure,
            partition: None,
            reason,
            cost_bytes: 0,
            gain,
            is_deferred: false,
            treats_slowdown: false,
        }
    }
}

impl Cure {
    pub fn name(&self) -> &'static str {
        match self {
            Self::FinishErasures(_) => "finish_erasures",
            Self::DropDeletes(..) => "drop_dangling_deletes",
            Self::RestateDeletes(..) => "restate_deletes",
            Self::Rewrite(Motive::Purge, _) => "purge",
            Self::Rewrite(Motive::BinPack, _) => "bin_pack",
            Self::Rewrite(Motive::Cluster, _) => "cluster",
            Self::RewriteManifests => "rewrite_manifests",
            Self::Checkpoint => "checkpoint",
            Self::Expire => "expire",
            Self::RemoveOrphans => "remove_orphans",
        }
    }
}
