//! Compares `t.health` with what the files' footers and a scan give.

use std::collections::BTreeMap;
use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use rowmark_table::local_path;

use super::Run;

impl Run<'_> {
    pub async fn check_health(&self) {
        let connection = &self.connection;
        let alive = connection.try_cells("SELECT _file, count(*) FROM t GROUP BY 1").await.unwrap();
        let alive: BTreeMap<_, i64> =
            alive.iter().map(|row| (&row[0], row[1].parse().unwrap())).collect();
        let place = |row: &BTreeMap<String, String>| {
            (row.get("spec_id").cloned(), row.get("partition").cloned())
        };

        let is_partitioned =
            connection.rows("SHOW COLUMNS IN t.health").await.contains(&"partition".to_owned());
        let columns = if is_partitioned { "file_path, spec_id, partition" } else { "file_path" };
        let mut counted = BTreeMap::<_, [i64; 3]>::new();
        for file in connection.records(&format!("SELECT {columns} FROM t.data_files")).await {
            let footer = SerializedFileReader::new(
                File::open(local_path(&file["file_path"]).unwrap()).unwrap(),
            )
            .unwrap();
            let (rows, live) = (
                footer.metadata().file_metadata().num_rows(),
                alive.get(&file["file_path"]).map_or(0, |it| *it),
            );
            let [all_live, dead, files] = counted.entry(place(&file)).or_default();
            (*all_live, *dead, *files) = (*all_live + live, *dead + rows - live, *files + 1);
        }

        // NULL and the string 'NULL' look alike here, so partitions are added up on this side too.
        let mut told = BTreeMap::<_, [i64; 3]>::new();
        for row in connection.records("SELECT * FROM t.health").await {
            let counts = ["live_rows", "dead_rows", "data_files"]
                .map(|name| row[name].parse::<i64>().unwrap());
            assert_eq!(
                row["delete_density"].parse::<f64>().unwrap(),
                counts[1] as f64 / (counts[0] + counts[1]).max(1) as f64
            );
            assert_eq!(row["oldest_delete_at"] != "NULL", counts[1] > 0);
            told.entry(place(&row))
                .or_default()
                .iter_mut()
                .zip(counts)
                .for_each(|(sum, count)| *sum += count);
        }
        assert_eq!(told, counted);
    }
}
