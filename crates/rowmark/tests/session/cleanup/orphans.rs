//! What is an orphan, and what only looks like one.

use std::fs;
use std::sync::Arc;

use serde_json::json;

use super::{FORMATS, NOTHING, REMOVE_ORPHANS, Site, UNCHECKED};
use crate::iceberg_files::IcebergFiles;
use crate::intercept::{Step, intercept};

/// Makes the table name a file of its own, by another spelling, as its statistics.
async fn name_statistics(site: &Site, location: String) {
    let commit = |metadata: &mut serde_json::Value| {
        let id = metadata["current-snapshot-id"].clone();
        metadata["statistics"] = json!([{"snapshot-id": id, "statistics-path": location}]);
    };
    IcebergFiles::of(&site.warehouse, "t").commit(commit).await;
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_stray_goes_however_the_table_spells_its_folder() {
    for spelling in
        ["$/t", "file:$/t/", "file://localhost$/t", "file://$//t//", "$/link", "$/x/../t"]
    {
        let site = Site::overwritten("iceberg", "").await;
        let parent = site.warehouse.path().join("default");
        std::os::unix::fs::symlink(site.path(""), parent.join("link")).unwrap();
        fs::create_dir(parent.join("x")).unwrap();
        let location = spelling.replace('$', parent.to_str().unwrap());
        IcebergFiles::of(&site.warehouse, "t").commit(|it| it["location"] = location.into()).await;
        site.run("INSERT INTO t VALUES (3, 'b')").await;
        site.put("data/stray.parquet");
        site.pass_hours(100).await;

        let before = site.files().await;
        assert_eq!(site.sql.rows(REMOVE_ORPHANS).await.len(), 1, "{spelling}");
        assert_eq!(&before - &site.files().await, [site.path("data/stray.parquet")].into());
        site.run("CALL system.expire_snapshots('t', current_timestamp())").await;
        assert_eq!((site.count(".parquet").await, site.ids("t").await), (2, "1 2 3".into()));
    }
}

#[tokio::test]
async fn an_unknown_prefix_stops_the_run_before_any_deletion() {
    let cases = [
        ("nfs://", "equal_schemes => map('x, nfs', 'file')", &["stray"][..]),
        ("file://server", "equal_authorities => map('server', '')", &["stray"]),
        ("s3a://bucket", "prefix_mismatch_mode => 'ignore'", &["stray"]),
        ("/mounted", "prefix_mismatch_mode => 'DELETE'", &["metadata/t.stats", "stray"]),
    ];
    for (prefix, argument, expected) in cases {
        let site = Site::overwritten("iceberg", "").await;
        name_statistics(&site, format!("{prefix}{}", site.path("metadata/t.stats").display()))
            .await;
        ["metadata/t.stats", "stray"].iter().for_each(|name| site.put(name));
        site.pass_hours(200).await;
        site.assert_refused(REMOVE_ORPHANS, "may be the same file").await;
        site.assert_refused("VACUUM t", "may be the same file").await;
        let call = format!("CALL system.remove_orphan_files('t', {argument})");
        assert_eq!(site.deleted_by(&call).await, expected, "{argument}");
    }
}

#[tokio::test]
async fn what_the_table_keeps_beside_its_rows_is_no_orphan() {
    let site = Site::overwritten("iceberg", "").await;
    name_statistics(&site, site.path("metadata/t.stats").display().to_string()).await;
    let kept = ["metadata/t.stats", "metadata/version-hint.text", "_rowmark/audit/1", ".hidden"];
    kept.iter().for_each(|name| site.put(name));
    let cut_short = "metadata/00009-cut.metadata.json";
    [cut_short, "data/stray", "data/.stray.crc"].iter().for_each(|name| site.put(name));
    let failed = "metadata/00003-failed.metadata.json";
    let files = IcebergFiles::of(&site.warehouse, "t");
    fs::copy(files.metadata_file().await, site.path(failed)).unwrap();
    site.pass_hours(100).await;

    assert_eq!(site.sql.rows(REMOVE_ORPHANS).await.len(), 3);
    let expected = files.referenced().await.into_iter().chain(kept.map(|name| site.path(name)));
    assert_eq!(site.files().await, expected.collect());
}

#[tokio::test]
async fn the_files_of_a_write_that_has_not_committed_are_too_young_to_go() {
    for format in FORMATS {
        let site = Arc::new(Site::overwritten(format, "").await);
        let held = site.clone();
        let storage = intercept(move |step, location| {
            let site = held.clone();
            async move {
                if step == Step::Finish && location.ends_with(".parquet") {
                    site.pass_hours(71).await;
                    assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, NOTHING);
                }
                Ok(())
            }
        });
        site.warehouse.connect_through(storage).await.run("INSERT INTO t VALUES (3, 'b')").await;
        assert_eq!(site.ids("t").await, "1 2 3");
    }
}

#[tokio::test]
async fn a_file_of_unknown_age_counts_as_new() {
    for format in FORMATS {
        let site = Site::overwritten(format, "").await;
        ["ageless", "stray"].iter().for_each(|name| site.put(name));
        site.pass_hours(100).await;
        fs::File::open(site.path("ageless")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, ["stray"]);
    }
}

#[tokio::test]
async fn a_commit_between_the_first_look_and_the_listing_is_seen() {
    for format in FORMATS {
        let site = Arc::new(Site::overwritten(format, "").await);
        let held = site.clone();
        let storage = intercept(move |step, location| {
            let site = held.clone();
            async move {
                if step == Step::List && location.ends_with("/t") {
                    site.run("INSERT INTO t VALUES (3, 'b')").await;
                }
                Ok(())
            }
        });
        let cleaner = site.warehouse.connect_through(storage).await;
        cleaner.run(UNCHECKED).await;
        let call = "CALL system.remove_orphan_files('t', TIMESTAMP '2999-01-01')";
        assert_eq!(cleaner.rows(call).await, NOTHING);
        assert_eq!(site.ids("t").await, "1 2 3");
    }
}

#[tokio::test]
async fn a_table_within_the_folder_is_left_alone() {
    for format in FORMATS {
        let site = Site::overwritten(format, "").await;
        let inner =
            ["a/_delta_log/0.json", "a/p/rows", "b/metadata/v1.metadata.json", "b/data/rows"];
        inner.iter().chain(&["c/stray"]).for_each(|name| site.put(name));
        site.pass_hours(100).await;
        let within = site.path("b/data");
        let call =
            format!("CALL system.remove_orphan_files('t', location => '{}')", within.display());
        assert_eq!(site.deleted_by(&call).await, NOTHING);
        assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, ["c/stray"]);
    }
}

#[tokio::test]
async fn the_data_folder_of_another_table_is_left_alone() {
    for format in FORMATS {
        let site = Site::overwritten(format, "").await;
        let write_to = |folder| {
            let path = site.path(folder).display().to_string();
            format!("ALTER TABLE other SET TBLPROPERTIES ('write.data.path' = '{path}')")
        };
        site.run("CREATE TABLE other (id INT) USING iceberg").await;
        site.run(&format!("{}; INSERT INTO other VALUES (7)", write_to("theirs"))).await;
        site.put("stray");
        site.pass_hours(200).await;
        assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, ["stray"]);
        site.run("VACUUM t").await;
        assert_eq!(site.ids("other").await, "7");

        site.run(&write_to("")).await;
        site.assert_refused("VACUUM t", "other writes to it too").await;
    }
}

#[tokio::test]
async fn a_partition_that_is_named_like_metadata_is_no_other_table() {
    let site = Site::new("delta", "PARTITIONED BY (part)").await;
    site.run("INSERT INTO t VALUES (1, 'x.metadata.json')").await;
    site.put("stray");
    site.pass_hours(100).await;
    assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, ["stray"]);
}

#[tokio::test]
async fn a_folder_that_is_shared_with_the_other_format_is_not_searched() {
    for (format, mark) in [("iceberg", "_delta_log/0.json"), ("delta", "metadata/v1.metadata.json")]
    {
        let site = Site::overwritten(format, "").await;
        site.put(mark);
        site.pass_hours(200).await;
        site.assert_refused("VACUUM t", "belongs to another table").await;
        assert!(!site.deleted_by("VACUUM t LITE").await.is_empty());
    }
}

#[tokio::test]
async fn an_iceberg_table_in_the_same_folder_keeps_its_files() {
    let site = Site::overwritten("iceberg", "").await;
    let other = IcebergFiles::of(&site.warehouse, "t").metadata_file().await;
    let folder = site.path("").display().to_string();
    site.run(&format!(
        "DROP TABLE t; CREATE TABLE t USING iceberg LOCATION '{folder}' AS SELECT 7 id"
    ))
    .await;
    site.put("data/stray");
    site.pass_hours(100).await;
    assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, ["data/stray"]);
    assert_eq!(site.ids(&format!("iceberg.`{}`", other.display())).await, "1 2");
}

#[tokio::test]
async fn a_table_that_went_on_in_another_catalog_keeps_its_files() {
    let site = Site::overwritten("iceberg", "").await;
    let files = IcebergFiles::of(&site.warehouse, "t");
    let fork = files.metadata_file().await.display().to_string();
    site.run("INSERT INTO t VALUES (3, 'b'); INSERT INTO t VALUES (4, 'b')").await;
    let newest = files.metadata_file().await;
    site.run(&format!("DROP TABLE t; CALL system.register_table('t', '{fork}')")).await;
    site.pass_hours(100).await;
    assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, NOTHING);
    assert_eq!(site.ids(&format!("iceberg.`{}`", newest.display())).await, "1 2 3 4");
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_neither_followed_nor_deleted() {
    use std::os::unix::fs::symlink;
    for format in FORMATS {
        let site = Site::overwritten(format, "PARTITIONED BY (part)").await;
        let outside = site.warehouse.path().join("outside");
        let partition = site.path(if format == "delta" { "part=a" } else { "data/part=a" });
        fs::rename(&partition, &outside).unwrap();
        fs::write(outside.join("theirs"), "").unwrap();
        symlink(&outside, partition).unwrap();
        site.put("target");
        symlink(site.path("target"), site.path("link")).unwrap();
        site.pass_hours(100).await;
        assert_eq!(site.deleted_by(REMOVE_ORPHANS).await, NOTHING);
        assert_eq!(site.ids("t").await, "1 2");
    }
}

#[tokio::test]
async fn a_location_narrows_the_search_and_cannot_leave_the_table() {
    for format in FORMATS {
        let site = Site::overwritten(format, "").await;
        ["a/stray", "ab/stray", "../t2/theirs"].iter().for_each(|name| site.put(name));
        site.pass_hours(100).await;
        let call = |folder: &str| {
            format!(
                "CALL system.remove_orphan_files('t', location => '{}')",
                site.path(folder).display()
            )
        };
        for outside in ["..", "../t2", "a/../../t2"] {
            site.assert_refused(&call(outside), "is outside the folders of").await;
        }
        assert_eq!(site.deleted_by(&call("a")).await, ["a/stray"]);
    }
}

#[tokio::test]
async fn nothing_is_deleted_while_a_retained_state_cannot_be_read() {
    for (format, damaged) in [("iceberg", "-m0.avro"), ("delta", "01.json")] {
        let mut site =
            Site::overwritten(format, "TBLPROPERTIES ('delta.checkpointInterval' = '2')").await;
        site.put("stray");
        for file in site.warehouse.files().await.iter().filter(|file| file.ends_with(damaged)) {
            fs::write(file, "damaged").unwrap();
        }
        site.pass_hours(100).await;
        site.sql = site.warehouse.connect().await;
        site.assert_refused(REMOVE_ORPHANS, "is corrupt").await;
    }
}
