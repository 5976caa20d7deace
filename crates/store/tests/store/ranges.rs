use std::ops::Range;

use rowmark_table::{ErrorKind, Storage};

use crate::support::{FILES, Server, read};

const MB: u64 = 1 << 20;

#[tokio::test]
async fn near_ranges_share_a_request_and_long_ones_take_several() {
    let server = Server::start(20 * MB as usize);
    let stores = server.stores(&[("cache_size", "0")]).unwrap();
    let cases: [(&[Range<u64>], usize); 5] = [
        (&[5000..6000, 10..20, 15..18, 10..20, 19..4000], 1),
        (&[2 * MB..2 * MB + 5, 0..5, 2 * MB + 900..2 * MB + 901], 2),
        (&[3..17 * MB, 16 * MB..18 * MB], 3),
        (&[0..5 * MB, 5 * MB..10 * MB], 2),
        (&[], 0),
    ];
    for (ranges, requests) in cases {
        let contents = stores.read_ranges(FILES[0], ranges).await.unwrap();
        assert!(contents == ranges.iter().map(|it| server.slice(it)).collect::<Vec<_>>());
        assert_eq!(server.requests().len(), requests, "{ranges:?}");
    }
    assert!(stores.read(FILES[0]).await.unwrap() == *server.content.lock());
}

#[tokio::test]
async fn a_range_past_the_end_means_a_damaged_file() {
    let server = Server::start(100);
    let stores = server.stores(&[]).unwrap();
    for file in FILES {
        assert_eq!(read(&stores, file, 100..100).await.unwrap(), b"");
        for range in [90..101, 100..101, 101..101, 0..u64::MAX, Range { start: 9, end: 3 }] {
            let error = read(&stores, file, range.clone()).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt, "{range:?}: {error}");
            assert!(error.message().contains(file), "{error}");
        }
    }
}
