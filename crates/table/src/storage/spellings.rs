//! One spelling for each file, so that locations can be compared.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::locations::SCHEME_ALIASES;
use super::{is_remote, local_path};
use crate::{Result, Workers};

const LOCAL: &str = "file";

/// The schemes and authorities that stand for others.
#[derive(Clone, Debug)]
pub struct Spellings {
    pub schemes: BTreeMap<String, String>,
    pub authorities: BTreeMap<String, String>,
}

/// A location without links, dots and repeated slashes. It is for comparing, never for opening.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Normal(String);

impl Default for Spellings {
    fn default() -> Self {
        let schemes = SCHEME_ALIASES.map(|(alias, usual)| (alias.to_owned(), usual.to_owned()));
        Self { schemes: schemes.into(), authorities: BTreeMap::new() }
    }
}

impl Spellings {
    /// A file that is itself a link stays that link.
    pub async fn files(&self, locations: Vec<String>) -> Result<Vec<Normal>> {
        let spellings = self.clone();
        let normals = workers_for(&locations).run(move || {
            let mut folders: HashMap<&str, Normal> = HashMap::new();
            let normals = locations.iter().map(|location| {
                let (folder, name) = location.split_at(location.rfind('/').map_or(0, |it| it + 1));
                let folder = folders.entry(folder).or_insert_with(|| spellings.normal(folder));
                Normal(format!("{}/{name}", folder.0))
            });
            Ok(normals.collect())
        });
        normals.await
    }

    /// Follows every link, also a last one.
    pub async fn folders(&self, locations: Vec<String>) -> Result<Vec<Normal>> {
        let (spellings, workers) = (self.clone(), workers_for(&locations));
        workers.run(move || Ok(locations.iter().map(|it| spellings.normal(it)).collect())).await
    }

    pub(super) fn normal(&self, location: &str) -> Normal {
        let url = location.split_once(":/").filter(|(scheme, _)| !scheme.contains('/'));
        let Some((scheme, rest)) = url else { return local(location) };
        let (authority, path) = match rest.strip_prefix('/') {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        let scheme = scheme.to_ascii_lowercase();
        let scheme = self.schemes.get(&scheme).unwrap_or(&scheme);
        let authority = self.authorities.get(authority).map_or(authority, String::as_str);
        if scheme == LOCAL {
            return local(&format!("{LOCAL}://{authority}/{path}"));
        }
        Normal(format!("{scheme}://{authority}{}", tidy(path)))
    }
}

impl Normal {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The rest of the path, if it lies below `folder`.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        self.0.strip_prefix(&folder.0)?.strip_prefix('/')
    }

    /// Whether it is `folder`, or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self == folder || self.below(folder).is_some()
    }
}

/// Following links waits for the disk, and nothing else here waits.
fn workers_for(locations: &[String]) -> Workers {
    if locations.iter().all(|it| is_remote(it)) { Workers::Caller } else { Workers::Pool }
}

fn local(location: &str) -> Normal {
    let path = local_path(location).unwrap_or_else(|_| location.into());
    let path = std::path::absolute(Path::new(".").join(&path)).unwrap_or(path);
    Normal(tidy(&without_links(&path).unwrap_or(path).to_string_lossy()))
}

/// As far as the path exists.
fn without_links(path: &Path) -> Option<PathBuf> {
    let real = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    path.ancestors().find_map(real)
}

/// A slash before each part, and none at the end.
fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    std::iter::once("").chain(parts).join("/")
}
