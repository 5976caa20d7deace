//! Starts a table off with spliced files, so that the random statements meet and splice them again.

use std::fs::File;

use itertools::Itertools;
use parquet::file::metadata::ParquetMetaDataReader;
use rowmark_table::local_path;

use super::Run;
use super::generate::Generator;

impl Run<'_> {
    pub async fn splice(&mut self, generator: &mut Generator) {
        self.step(&generator.insert(&self.table, 520)).await;

        self.set_codec("snappy").await;
        self.cells("SET rowmark.write_mode = 'copy-on-write'".into()).await;
        self.step(&generator.update_of_one_key(&self.table)).await;
        self.cells("SET rowmark.write_mode = 'table'".into()).await;
        self.assert_spliced().await;

        self.set_codec("gzip").await;
        self.step(&generator.insert(&self.table, 5)).await;
        self.rewrite("OPTIMIZE t".into()).await;
        assert_eq!(self.connection.rows("SELECT DISTINCT _file FROM t").await.len(), 1);
        self.assert_spliced().await;
    }

    async fn set_codec(&mut self, codec: &str) {
        let property = self.configuration.codec_property();
        self.alter(format!("ALTER TABLE t SET TBLPROPERTIES ('{property}' = '{codec}')")).await;
    }

    /// Only a copy gives a file two codecs.
    async fn assert_spliced(&self) {
        let files = self.connection.rows("SELECT DISTINCT _file FROM t").await;
        assert!(files.iter().any(|file| has_several_codecs(file)), "nothing was spliced");
    }
}

fn has_several_codecs(location: &str) -> bool {
    let file = File::open(local_path(location).unwrap()).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    !chunks.map(|chunk| chunk.compression()).all_equal()
}
