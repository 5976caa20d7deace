//! A clean-up that fails, is cancelled or is overtaken after it has made its plan.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rowmark::{Control, ErrorKind};
use rowmark_table::Error;
use serde_json::json;

use super::{EXPIRE_ALL, FORMATS, Site, UNCHECKED};
use crate::iceberg_files::IcebergFiles;
use crate::intercept::{Step, intercept};
use crate::warehouse::Connection;

/// A connection during whose first commit, just before it lands, `event` happens.
async fn overtaken<F: Future<Output = ()> + Send + 'static>(
    site: &Arc<Site>,
    event: fn(Arc<Site>) -> F,
) -> Connection {
    let (held, is_due) = (site.clone(), AtomicBool::new(true));
    let storage = intercept(move |step, location| {
        let commits = matches!(step, Step::Create | Step::Publish) && location.ends_with(".json");
        let event = (commits && is_due.swap(false, Ordering::SeqCst)).then(|| event(held.clone()));
        async move {
            if let Some(event) = event {
                event.await;
            }
            Ok(())
        }
    });
    site.warehouse.connect_through(storage).await
}

async fn previous_version(site: &Site) -> String {
    site.sql.records("DESCRIBE HISTORY t").await[1]["version"].clone()
}

#[tokio::test]
async fn running_it_again_finishes_what_a_failed_deletion_left() {
    for format in FORMATS {
        for failing in 0.. {
            let site = Site::overwritten(format, "").await;
            site.pass_hours(0).await;
            let deletions = AtomicUsize::new(0);
            let storage = intercept(move |step, location| {
                let counts = step == Step::Delete && !location.ends_with(".crc");
                let fails = counts && deletions.fetch_add(1, Ordering::SeqCst) == failing;
                std::future::ready(if fails { Err(Error::unavailable("locked")) } else { Ok(()) })
            });
            let cleaner = site.warehouse.connect_through(storage).await;
            cleaner.run(UNCHECKED).await;
            let Err(error) = cleaner.try_rows(EXPIRE_ALL).await else {
                assert_eq!(failing, 3, "{format}");
                break;
            };
            let words = format!("after deleting {failing} of 3 files: locked");
            assert!(error.to_string().contains(&words), "{error}");
            assert_eq!(site.ids("t").await, "1 2");

            let counts = cleaner.rows(EXPIRE_ALL).await.concat();
            let deleted: usize = counts.split(' ').map(|it| it.parse::<usize>().unwrap()).sum();
            assert_eq!(deleted, 3 - failing, "{format}");
            assert_eq!(site.count(".parquet").await - site.count(".checkpoint.parquet").await, 1);
        }
    }
}

#[tokio::test]
async fn a_cancelled_vacuum_says_how_far_it_got() {
    for format in FORMATS {
        let site = Site::new(format, "").await;
        (0..40).for_each(|number| site.put(&format!("stray-{number}")));
        site.pass_hours(200).await;
        let control = Control::new();
        let ours = control.clone();
        let storage = intercept(move |step, _| {
            if step == Step::Delete {
                ours.cancel();
            }
            async { Ok(()) }
        });
        let cleaner = site.warehouse.connect_through(storage).await;
        let error = cleaner.0.execute_with("VACUUM t", &control).await.unwrap_err();
        let (progress, left) = (control.progress(), site.deleted_by("VACUUM t").await.len() as u64);
        assert_eq!((error.kind(), progress.files_to_delete), (ErrorKind::Cancelled, 40));
        assert!(left > 0 && progress.files_deleted == 40 - left, "{progress:?}");
        assert!(error.to_string().contains(&format!("deleting {} of 40", 40 - left)), "{error}");
        let history = site.sql.rows("DESCRIBE HISTORY t").await.concat();
        assert_eq!(history.contains("status: FAILED"), format == "delta");
    }
}

#[tokio::test]
async fn a_restore_that_gets_in_first_keeps_its_files() {
    for format in FORMATS {
        let site = Arc::new(Site::overwritten(format, "").await);
        site.pass_hours(200).await;
        let cleaner = overtaken(&site, |site| async move {
            site.run(&format!("RESTORE t VERSION AS OF {}", previous_version(&site).await)).await;
        });
        let reported = cleaner.await.rows("VACUUM t").await;
        assert_eq!(site.ids("t").await, "0", "{format}");
        assert!(reported.iter().all(|it| !rowmark_table::local_path(it).unwrap().exists()));
    }
}

#[tokio::test]
async fn a_tag_that_gets_in_first_keeps_its_files() {
    let site = Arc::new(Site::overwritten("iceberg", "").await);
    let cleaner = overtaken(&site, |site| async move {
        let version = previous_version(&site).await;
        site.run(&format!("ALTER TABLE t CREATE TAG kept AS OF VERSION {version}")).await;
        site.run("INSERT OVERWRITE t VALUES (3, 'a')").await;
    });
    cleaner.await.run(EXPIRE_ALL).await;
    assert_eq!(site.ids("t VERSION AS OF 'kept'").await, "0");
    assert_eq!(site.count(".parquet").await, 2);
    assert_eq!(site.files().await, IcebergFiles::of(&site.warehouse, "t").referenced().await);
}

#[tokio::test]
async fn a_table_that_changes_its_mind_meanwhile_loses_no_file() {
    for format in FORMATS {
        let site = Arc::new(Site::overwritten(format, "").await);
        site.pass_hours(200).await;
        let cleaner = overtaken(&site, |site| async move {
            site.run("ALTER TABLE t SET TBLPROPERTIES ('gc.enabled' = 'false')").await;
        });
        let error = cleaner.await.error("VACUUM t").await;
        assert!(error.to_string().contains("gc.enabled is false"), "{error}");
        assert_eq!(site.count(".parquet").await, 2);
    }
}

#[tokio::test]
async fn an_upgrade_meanwhile_to_what_we_cannot_write_stops_the_run() {
    let (iceberg, delta) =
        (Site::overwritten("iceberg", "").await, Site::overwritten("delta", "").await);
    for (site, words) in [(iceberg, "format version 4"), (delta, "futureFeature")] {
        let site = Arc::new(site);
        site.pass_hours(200).await;
        let cleaner = overtaken(&site, |site| async move {
            let protocol = json!({"protocol": {
                "minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["futureFeature"]}});
            if fs::write(site.path(&format!("_delta_log/{:020}.json", 3)), protocol.to_string())
                .is_err()
            {
                let files = IcebergFiles::of(&site.warehouse, "t");
                files.commit(|metadata| metadata["format-version"] = 4.into()).await;
            }
        });
        let error = cleaner.await.error("VACUUM t").await;
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(site.count(".parquet").await, 2);
        site.assert_refused(super::REMOVE_ORPHANS, words).await;
    }
}
