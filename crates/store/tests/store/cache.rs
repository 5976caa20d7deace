use rowmark_table::Storage;

use crate::support::{FILES, Server, read};

const FILE: &str = FILES[1];

#[tokio::test]
async fn a_range_is_kept_from_its_second_read_and_a_small_file_from_its_first() {
    let server = Server::start(1000);
    let stores = server.stores(&[]).unwrap();
    for (range, requests) in [
        (100..200, 1),
        (100..200, 1),
        (100..200, 0),
        (150..160, 0),
        (150..201, 1),
        (0..1000, 1),
        (7..900, 0),
    ] {
        assert_eq!(read(&stores, FILE, range.clone()).await.unwrap(), server.slice(&range));
        assert_eq!(server.requests().len(), requests, "{range:?}");
    }
}

#[tokio::test]
async fn what_may_have_been_overwritten_is_read_again() {
    let server = Server::start(10);
    let stores = server.stores(&[]).unwrap();
    let never_kept = ["gs://bucket/t/_delta_log/1.checkpoint.parquet", "gs://bucket/t/f.csv"];
    for round in 0..4 {
        server.content.lock().fill(round);
        stores.size(FILE).await.unwrap();
        for file in never_kept.into_iter().chain([FILE]) {
            assert_eq!(read(&stores, file, 0..10).await.unwrap(), [round; 10], "{file}");
        }
    }
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_only_makes_it_miss() {
    let (server, not_a_folder) = (Server::start(10), tempfile::NamedTempFile::new().unwrap());
    let stores = server.stores(&[("cache_folder", not_a_folder.path().to_str().unwrap())]).unwrap();
    for _ in 0..3 {
        assert_eq!(read(&stores, FILE, 0..10).await.unwrap(), server.slice(&(0..10)));
    }
    assert_eq!(server.requests().len(), 3);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_stays_right_bounded_and_private_and_drops_what_is_deleted() {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    let (server, folder) = (Server::start(50_000), tempfile::tempdir().unwrap());
    let options = [("cache_folder", folder.path().to_str().unwrap()), ("cache_size", "8KB")];
    let stores = server.stores(&options).unwrap();
    let open_files = || -> Vec<fs::Metadata> {
        let links = fs::read_dir("/proc/self/fd").unwrap().map(|it| it.unwrap().path());
        let ours =
            links.filter(|it| fs::read_link(it).is_ok_and(|it| it.starts_with(folder.path())));
        ours.map(|link| fs::metadata(link).unwrap()).collect()
    };

    // Each of 40 ranges comes back at uneven intervals, some before and some after its eviction.
    let reads = 400;
    for step in 0..reads {
        let number: u64 = (step / 8 + step * step % 11) % 40;
        let range = 1 + number * 1000..100 + number * 1045;
        assert_eq!(read(&stores, FILE, range.clone()).await.unwrap(), server.slice(&range));
    }
    assert!((81..reads as usize).contains(&server.requests().len()));
    let [file] = &open_files()[..] else { panic!("there is not one cache file") };
    assert!((4096..=8192).contains(&file.len()), "{} bytes", file.len());
    assert_eq!(file.mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    stores.delete("gs://bucket/t/other.parquet").await.unwrap();
    assert_eq!(open_files().len(), 1);
    stores.delete(FILE).await.unwrap();
    assert!(open_files().is_empty());
}
