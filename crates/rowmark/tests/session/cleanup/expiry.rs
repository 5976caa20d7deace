//! Which snapshots of an Iceberg table expire, and which files go with them.

use serde_json::{Value, json};

use super::{EXPIRE_ALL, Site};
use crate::iceberg_files::{IcebergFiles, items};

impl Site {
    fn iceberg(&self) -> IcebergFiles {
        IcebergFiles::of(&self.warehouse, "t")
    }

    /// The values of `key` in one of the metadata's lists.
    async fn listed(&self, list: &str, key: &str) -> Vec<Value> {
        items(&self.iceberg().metadata().await[list]).map(|it| it[key].clone()).collect()
    }

    async fn snapshots(&self) -> Vec<Value> {
        self.listed("snapshots", "snapshot-id").await
    }

    /// Each snapshot by its sequence number, after checking that just their files are left.
    async fn survivors(&self) -> Vec<Value> {
        assert_eq!(self.files().await, self.iceberg().referenced().await);
        self.listed("snapshots", "sequence-number").await
    }
}

#[tokio::test]
async fn a_lapsed_tag_takes_no_file_that_the_table_still_uses() {
    for expires_the_middle_first in [false, true] {
        let site = Site::new("iceberg", "PARTITIONED BY (part)").await;
        site.run(
            "INSERT INTO t VALUES (1, 'f'); ALTER TABLE t CREATE TAG short RETAIN 1 HOURS;
             INSERT INTO t VALUES (2, 'g'), (3, 'h'); DELETE FROM t WHERE part = 'g'",
        )
        .await;
        if expires_the_middle_first {
            let middle = &site.snapshots().await[1];
            site.run(&format!(
                "CALL system.expire_snapshots('t', snapshot_ids => array({middle}))"
            ))
            .await;
            assert_eq!(site.survivors().await, [1, 3]);
            assert_eq!(
                site.listed("snapshot-log", "snapshot-id").await,
                site.snapshots().await[1..]
            );
        }
        site.run(EXPIRE_ALL).await;
        assert_eq!(site.survivors().await, [1, 3]);
        site.pass_hours(2).await;
        site.run(EXPIRE_ALL).await;
        assert_eq!(site.survivors().await, [3]);
        assert_eq!((site.count(".parquet").await, site.ids("t").await), (2, "1 3".into()));
        site.assert_refused("SELECT * FROM t VERSION AS OF 'short'", "no branch or tag").await;
    }
}

#[tokio::test]
async fn each_branch_keeps_what_it_asks_for_and_the_table_decides_the_rest() {
    let properties = "TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '7200000',
        'history.expire.min-snapshots-to-keep' = '2')";
    let site = Site::new("iceberg", properties).await;
    site.run(
        "INSERT INTO t VALUES (1, 'a');
         ALTER TABLE t CREATE BRANCH few WITH SNAPSHOT RETENTION 1 SNAPSHOTS;
         INSERT OVERWRITE t VALUES (2, 'a'); INSERT OVERWRITE t VALUES (3, 'a');
         ALTER TABLE t CREATE BRANCH young WITH SNAPSHOT RETENTION 1 SNAPSHOTS 10 HOURS;
         INSERT OVERWRITE t.branch_few VALUES (4, 'a'); INSERT OVERWRITE t.branch_few VALUES (5, 'a');
         INSERT OVERWRITE t VALUES (6, 'a'); INSERT OVERWRITE t VALUES (7, 'a');
         INSERT OVERWRITE t VALUES (8, 'a')",
    )
    .await;
    let expected: [&[i64]; 3] = [&[1, 2, 3, 4, 5, 6, 7, 8], &[1, 2, 3, 5, 7, 8], &[3, 5, 7, 8]];
    for (hours, expected) in [1, 2, 8].into_iter().zip(expected) {
        site.pass_hours(hours).await;
        site.run("CALL system.expire_snapshots('t')").await;
        assert_eq!(site.survivors().await, expected);
    }
    site.run("CALL system.expire_snapshots('t', retain_last => 1)").await;
    assert_eq!(site.survivors().await, [3, 5, 8]);
    assert_eq!(site.ids("t.branch_few").await, "5");
}

#[tokio::test]
async fn a_snapshot_that_was_rolled_back_from_stays_while_it_is_young() {
    let site = Site::overwritten("iceberg", "").await;
    let first = &site.snapshots().await[0];
    site.run(&format!("CALL system.rollback_to_snapshot('t', {first})")).await;
    site.run("CALL system.expire_snapshots('t')").await;
    assert_eq!(site.survivors().await, [1, 2]);
    let by_id = format!("CALL system.expire_snapshots('t', snapshot_ids => array({first}))");
    site.assert_refused(&by_id, "`main` points at it").await;
    site.run(EXPIRE_ALL).await;
    assert_eq!((site.survivors().await, site.ids("t").await), (vec![json!(1)], "0".into()));
}

#[tokio::test]
async fn every_kind_of_file_is_counted_and_none_outside_the_table_is_touched() {
    let site = Site::new("iceberg", "").await;
    site.run("INSERT INTO t SELECT id, 'a' FROM range(9); DELETE FROM t WHERE id = 1").await;
    site.iceberg().delete_equal(&[2]).await;
    let expiring = site.snapshots().await.remove(0);
    let names = ["metadata/t.stats", "../shared.stats", "_rowmark/t.stats"];
    names.iter().for_each(|name| site.put(name));
    let entries =
        names.map(|it| json!({"snapshot-id": expiring, "statistics-path": site.path(it)}));
    site.iceberg().commit(|metadata| metadata["partition-statistics"] = json!(entries)).await;
    site.run("CREATE OR REPLACE TABLE t AS SELECT 7 AS id").await;

    let before = site.iceberg().metadata().await;
    assert_eq!(site.sql.rows(EXPIRE_ALL).await, ["1 1 1 3 3 1"]);
    assert_eq!(names.map(|name| site.path(name).exists()), [false, true, true]);
    let after = site.iceberg().metadata().await;
    assert_eq!(after["partition-statistics"], json!([]));
    for key in ["next-row-id", "last-sequence-number", "format-version", "schemas"] {
        assert_eq!(after[key], before[key], "{key}");
    }
}

#[tokio::test]
async fn unused_schemas_and_specs_go_unless_a_delete_needs_them() {
    let site = Site::new("iceberg", "").await;
    site.run("INSERT INTO t VALUES (1, 'a'), (2, 'b')").await;
    site.iceberg().delete_equal(&[1]).await;
    site.run(
        "ALTER TABLE t ADD PARTITION FIELD part; ALTER TABLE t DROP PARTITION FIELD part;
         ALTER TABLE t ADD COLUMN extra INT; ALTER TABLE t DROP COLUMN extra",
    )
    .await;
    // Another engine drops the column that the delete goes by.
    let without_id = json!({"type": "struct", "schema-id": 9, "fields": [
        {"id": 2, "name": "part", "type": "string", "required": false}]});
    let drop_id = |metadata: &mut Value| {
        metadata["schemas"].as_array_mut().unwrap().push(without_id);
        metadata["current-schema-id"] = 9.into();
    };
    site.iceberg().commit(drop_id).await;
    site.run("INSERT INTO t VALUES ('c')").await;

    site.run(
        "CALL system.expire_snapshots('t', current_timestamp(), clean_expired_metadata => true)",
    )
    .await;
    assert_eq!(site.listed("partition-specs", "spec-id").await, [0]);
    assert_eq!(site.listed("schemas", "schema-id").await.len(), 2);
    assert_eq!(site.warehouse.connect().await.rows("SELECT * FROM t").await, ["b", "c"]);
}

#[tokio::test]
async fn a_snapshot_whose_manifests_are_lost_can_still_expire() {
    let mut site = Site::overwritten("iceberg", "").await;
    let list = site.listed("snapshots", "manifest-list").await.remove(0);
    std::fs::remove_file(rowmark_table::local_path(list.as_str().unwrap()).unwrap()).unwrap();
    site.sql = site.warehouse.connect().await;
    site.pass_hours(200).await;
    site.deleted_by("VACUUM t").await;
    assert_eq!((site.survivors().await, site.ids("t").await), (vec![json!(2)], "1 2".into()));
}
