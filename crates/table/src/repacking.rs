//! Rewriting a table's deletes and metadata, and none of its data.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{Delete, Filter, LiveFile, Moves, Partition, Result, Storage};

#[async_trait]
pub trait Repacking {
    /// The deletes of one family in the partitions that `filter` may match, dangling ones too.
    async fn survey_deletes(&self, family: DeleteFamily, filter: &Filter) -> Result<DeleteSurvey>;

    /// Writes, through `storage`, manifests that list the same files in order of their partitions.
    /// `None` if the present ones are as good.
    async fn regroup(
        &self,
        order: &ManifestOrder,
        storage: &dyn Storage,
    ) -> Result<Option<Regrouping>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteFamily {
    /// Vectors and position delete files.
    Positional,
    Equality,
}

#[derive(Clone, Debug, Default)]
pub struct DeleteSurvey {
    /// Oldest first.
    pub deletes: Vec<StoredDelete>,
    /// The data files that need one of them, with all of their positional deletes. Unlike in a
    /// plan, a file may have several vectors.
    pub files: Vec<LiveFile>,
    /// Whether the table records marks as vectors.
    pub writes_vectors: bool,
    /// Whether it lets data files share a position delete file.
    pub allows_sharing: bool,
    /// The size that the table wants its delete files to have, if it says.
    pub target_file_bytes: Option<u64>,
}

/// A delete file, or one vector of a file.
#[derive(Clone, Debug)]
pub struct StoredDelete {
    pub id: DeleteId,
    pub bytes: u64,
    pub sequence_number: i64,
    pub partition: Partition,
    /// The files that need it, as indexes of [`DeleteSurvey::files`].
    pub users: Vec<usize>,
    /// Whether files outside the survey need it too.
    pub has_other_users: bool,
    /// Some of its positions are for files that do not need it, or most of the bytes in its file
    /// are of vectors that have left the table.
    pub is_wasteful: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeleteId {
    pub path: String,
    /// Of a vector, which may share its file.
    pub offset: Option<u64>,
}

/// The part of a [`Change`](crate::Change) that only maintenance has.
#[derive(Clone, Debug, Default)]
pub struct Repack {
    /// Deletes that leave the table. The change's marks hold all that they still kill.
    pub retire: Vec<StoredDelete>,
    /// The size at which the change's vectors go on in another file.
    pub vector_file_bytes: Option<u64>,
    /// Whether the data files of a partition may share a position delete file, up to that size.
    pub shares_position_files: bool,
    pub regrouping: Option<Regrouping>,
    /// Without them, a rewrite of data runs again when a row dies in one of its inputs.
    pub moves: Option<Arc<dyn Moves>>,
    /// Of a scrub: the files that must no longer be mentioned, as metadata spells them.
    pub forget: HashSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ManifestOrder {
    /// The partition spec whose manifests are rewritten; by default the table's.
    pub spec_id: Option<i32>,
    /// Names of partition fields; by default all of them.
    pub sort_by: Option<Vec<String>>,
}

/// Manifests that are written, and take the place of others on whichever base.
#[derive(Clone, Debug)]
pub struct Regrouping {
    /// The paths of the others.
    pub replaced: Vec<String>,
    pub added: usize,
    /// What the format needs to commit them.
    pub manifests: Arc<dyn Any + Send + Sync>,
}

impl StoredDelete {
    pub fn is_vector(&self) -> bool {
        self.id.offset.is_some()
    }

    pub fn is_dangling(&self) -> bool {
        self.users.is_empty() && !self.has_other_users
    }
}

impl Repack {
    /// Fewer data files than this keep a position delete file each, which later deletes can replace.
    pub const MIN_SHARERS: usize = 5;
}

impl Delete {
    /// An inline vector has none.
    pub fn id(&self) -> Option<DeleteId> {
        let (path, offset) = match self {
            Self::Vector { path, offset, .. } => (path, Some(*offset)),
            Self::Positions { path, .. } => (path, None),
            Self::Equality(equality) => (&equality.path, None),
            Self::Inline(_) => return None,
        };
        Some(DeleteId { path: path.clone(), offset })
    }
}
