//! Shows that the statements reach the splicing rewrite: only a copy gives a file two codecs.

use std::collections::BTreeSet;
use std::fs::File;

use itertools::Itertools;
use parquet::file::metadata::ParquetMetaDataReader;

use crate::warehouse::Warehouse;

pub const REWRITE: &str = "a rewrite";
pub const UPDATE: &str = "an UPDATE";

#[derive(Default)]
pub struct Splices {
    /// The kinds of statement that have spliced a file.
    pub makers: BTreeSet<&'static str>,
    files_seen: BTreeSet<String>,
}

impl Splices {
    /// Looks at the files that are new since the last call.
    pub async fn note(&mut self, warehouse: &Warehouse, maker: Option<&'static str>) {
        for file in warehouse.files().await {
            if file.ends_with(".parquet") && self.files_seen.insert(file.clone()) && is_mixed(&file)
            {
                self.makers.extend(maker);
            }
        }
    }
}

fn is_mixed(file: &str) -> bool {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(file).unwrap()).unwrap();
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    !chunks.map(|chunk| chunk.compression()).all_equal()
}
