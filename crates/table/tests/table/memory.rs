use std::sync::Arc;

use rowmark_table::{ErrorKind, Memory};

const MB: usize = 1 << 20;

/// Leaves 56 MB for work, of which 42 are for those who can spill.
fn memory() -> Arc<Memory> {
    Arc::new(Memory::new(64 << 20))
}

#[test]
fn work_that_can_spill_keeps_to_its_share_and_leaves_room_for_the_rest() {
    let memory = memory();
    let [mut first, mut second, mut third] = [(); 3].map(|()| memory.reserve(28 * MB));
    assert!(!first.try_resize(28 * MB + 1));
    assert!(first.try_resize(28 * MB));
    assert!(!second.try_resize(14 * MB + 1));
    assert!(second.try_resize(14 * MB));
    assert!(third.try_resize(7 * MB), "one who holds little is not starved");
    assert!(!third.try_resize(7 * MB + 1));
    assert_eq!((third.bytes(), memory.usage().reserved), (7 * MB, 49 * MB));

    drop(first);
    assert!(third.try_resize(28 * MB));
    drop((second, third));
    assert_eq!((memory.usage().reserved, memory.usage().peak), (0, 49 * MB));
}

#[test]
fn work_that_cannot_spill_gets_all_that_is_free_and_then_an_error() {
    let memory = memory();
    let mut reservation = memory.reserve(MB);
    reservation.require(56 * MB, "a join").unwrap();
    let error = reservation.require(56 * MB + 1, "a join").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(error.message(), "a join needs more memory than the limit of 64MB");
    assert!(error.hint().unwrap().contains("--memory-limit"));
}
