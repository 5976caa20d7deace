//! The files that have to stay, however they are spelt.

use std::collections::{HashMap, HashSet};

use rowmark_table::{Normal, Result, Spellings, file_name};

pub(super) struct Needed {
    files: HashSet<Normal>,
    /// Those outside the table's location, by their names.
    elsewhere: HashMap<String, Vec<Normal>>,
}

impl Needed {
    pub async fn of(files: Vec<String>, location: &Normal, spellings: &Spellings) -> Result<Self> {
        let files: HashSet<Normal> = spellings.files(files).await?.into_iter().collect();
        let mut elsewhere: HashMap<String, Vec<Normal>> = HashMap::new();
        for file in files.iter().filter(|file| !file.is_within(location)) {
            elsewhere.entry(file_name(file.as_str()).to_owned()).or_default().push(file.clone());
        }
        Ok(Self { files, elsewhere })
    }

    pub fn contains(&self, file: &Normal) -> bool {
        self.files.contains(file)
    }

    /// A needed file that differs from `file` only in what stands for `folder`. The two may be one:
    /// another scheme, authority or mount can lead to the same place.
    pub fn lookalike(&self, file: &Normal, folder: &Normal) -> Option<&Normal> {
        let ending = format!("/{}", file.below(folder)?);
        let namesakes = self.elsewhere.get(file_name(&ending))?;
        namesakes.iter().find(|it| !it.is_within(folder) && it.as_str().ends_with(&ending))
    }
}
