//! Which files a clean-up deletes.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    Error, ErrorKind, Expiry, FileRole, NamedFile, Normal, OWN_FOLDER, Result, Retention,
    Spellings, is_remote,
};

use super::head::Head;
use super::needed::Needed;
use super::orphans::Listing;
use super::{Cleaner, OrphanSearch, Vacuum};

/// What an object store lists in one request.
const FILES_PER_PAGE: usize = 1000;
const CONCURRENT_LOOKS: usize = 16;

pub(super) struct Job {
    /// The state on which the rest was decided.
    pub first: Head,
    pub retention: Option<Retention>,
    pub orphans: Option<OrphanSearch>,
    pub vacuum: Option<Vacuum>,
}

pub(super) struct Plan {
    pub head: Head,
    pub expiry: Expiry,
    /// In the order of their deletion.
    pub files: Vec<Doomed>,
    /// Old enough to go if they end up empty, the deepest first.
    pub folders: Vec<String>,
}

pub(super) struct Doomed {
    pub file: NamedFile,
    pub normal: Normal,
    pub size: u64,
}

impl Job {
    pub fn on(first: Head) -> Self {
        Self { first, retention: None, orphans: None, vacuum: None }
    }

    pub fn spellings(&self) -> Spellings {
        self.orphans.as_ref().map(|search| search.spellings.clone()).unwrap_or_default()
    }

    /// The table's location, and all of its folders.
    pub async fn folders(&self) -> Result<(Normal, Vec<Normal>)> {
        let folders = self.spellings().folders(self.first.rules.folders.clone()).await?;
        let location = folders.first().ok_or_else(|| Error::internal("a table has no folder"))?;
        Ok((location.clone(), folders))
    }

    pub async fn expiry_on(&self, head: &Head) -> Result<Expiry> {
        match &self.retention {
            Some(retention) => head.snapshot.expiry(retention).await,
            None => Ok(Expiry::default()),
        }
    }
}

impl Plan {
    pub async fn of_log(job: &Job, files: Vec<NamedFile>) -> Result<Self> {
        let (head, files) = (job.first.clone(), Doomed::all(files, &job.spellings()).await?);
        Ok(Self { head, expiry: Expiry::default(), files, folders: Vec::new() })
    }
}

impl Doomed {
    /// Their sizes are not known yet.
    async fn all(files: Vec<NamedFile>, spellings: &Spellings) -> Result<Vec<Self>> {
        let normals = spellings.files(files.iter().map(|it| it.location.clone()).collect()).await?;
        let doomed = |(file, normal)| Self { file, normal, size: 0 };
        Ok(files.into_iter().zip(normals).map(doomed).collect())
    }

    /// The files of a log keep the order in which they were given.
    fn order(&self, other: &Self) -> Ordering {
        let (one, other) = (&self.file, &other.file);
        one.role.cmp(&other.role).then_with(|| match one.role {
            FileRole::Log => Ordering::Equal,
            _ => one.location.cmp(&other.location),
        })
    }
}

impl Cleaner<'_> {
    pub(super) async fn plan_on_head(&self, job: &Job, listing: Option<&Listing>) -> Result<Plan> {
        let mut head = job.first.reload(self.table).await?;
        loop {
            let state = head.rules.state.clone();
            let plan = async {
                let expiry = job.expiry_on(&head).await?;
                self.plan(job, head.clone(), expiry, listing).await
            };
            match plan.await {
                // Another clean-up may have taken what this state names.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    head = job.first.reload(self.table).await?;
                    if head.rules.state == state {
                        return Err(error.context(format!("cannot clean up {}", head.name())));
                    }
                }
                plan => return plan,
            }
        }
    }

    pub(super) async fn plan(
        &self,
        job: &Job,
        head: Head,
        expiry: Expiry,
        listing: Option<&Listing>,
    ) -> Result<Plan> {
        let released = match job.retention {
            Some(_) => head.snapshot.released_files(&expiry).await?,
            None => Vec::new(),
        };
        let folders = listing.filter(|_| job.vacuum.is_some()).map(Listing::old_folders);
        let mut plan =
            Plan { head, expiry, files: Vec::new(), folders: folders.unwrap_or_default() };
        if released.is_empty() && listing.is_none() {
            return Ok(plan);
        }

        let (spellings, (location, own)) = (job.spellings(), job.folders().await?);
        let after = plan.expiry.draft.as_ref().unwrap_or(&plan.head.snapshot);
        let mut needed = after.needed_files(plan.expiry.horizon).await?;
        if let Some(listing) = listing {
            needed.extend(plan.head.snapshot.files_of_others(listing.metadata_files()).await?);
        }
        let pages = (needed.len() + released.len()) / FILES_PER_PAGE + 1;
        let needed = Needed::of(needed, &location, &spellings).await?;

        let mut files = Doomed::all(released, &spellings).await?;
        files.retain(|doomed| is_ours_to_delete(&doomed.normal, &own, &needed));
        // A format names them in any order, and the same table should get the same requests.
        files.sort_by(Doomed::order);
        let is_listing_quicker = files.len() > pages * CONCURRENT_LOOKS;
        let mut files = match job.first.rules.folders.first() {
            Some(root) if is_remote(root) && is_listing_quicker => {
                let (inside, outside) =
                    files.into_iter().partition(|it| it.normal.is_within(&location));
                let mut files = self.still_listed(inside, root, &spellings).await?;
                files.extend(self.still_there(outside).await?);
                files
            }
            _ => self.still_there(files).await?,
        };
        if let Some(listing) = listing {
            files.extend(listing.orphans(&needed, plan.head.name())?);
        }
        let mut seen = HashSet::new();
        files.retain(|doomed| seen.insert(doomed.normal.clone()));
        files.sort_by(Doomed::order);
        plan.files = files;
        Ok(plan)
    }

    /// Like [`still_there`](Self::still_there), for files below `root`.
    async fn still_listed(
        &self,
        files: Vec<Doomed>,
        root: &str,
        spellings: &Spellings,
    ) -> Result<Vec<Doomed>> {
        let stored = self.env.storage.walk(root).await?;
        let normals =
            spellings.files(stored.iter().map(|it| it.location.clone()).collect()).await?;
        let sizes: HashMap<_, _> =
            normals.into_iter().zip(stored.iter().map(|it| it.size)).collect();
        let sized = |doomed: Doomed| Some(Doomed { size: *sizes.get(&doomed.normal)?, ..doomed });
        Ok(files.into_iter().filter_map(sized).collect())
    }

    /// A file that an earlier run deleted must not be reported again.
    async fn still_there(&self, files: Vec<Doomed>) -> Result<Vec<Doomed>> {
        let look = |doomed: Doomed| async move {
            match self.env.storage.size(&doomed.file.location).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                size => size.map(|size| Some(Doomed { size, ..doomed })),
            }
        };
        let looks = stream::iter(files).map(look).buffered(CONCURRENT_LOOKS);
        Ok(looks.try_collect::<Vec<_>>().await?.into_iter().flatten().collect_vec())
    }
}

fn is_ours_to_delete(file: &Normal, own: &[Normal], needed: &Needed) -> bool {
    let mut within = own.iter().filter_map(|folder| Some((folder, file.below(folder)?)));
    within.next().is_some_and(|(folder, path)| {
        !path.split('/').contains(&OWN_FOLDER)
            && !needed.contains(file)
            && needed.lookalike(file, folder).is_none()
    })
}
