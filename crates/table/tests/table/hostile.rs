//! Vectors that nobody would write.

#[path = "../../../../fuzz/checks/mutations.rs"]
mod mutations;
#[path = "../../../../fuzz/checks/vector.rs"]
mod vector;

use rowmark_table::RowSet;

#[test]
fn no_bitmap_makes_the_reader_panic_or_contradict_itself() {
    let sets = [
        RowSet::default(),
        RowSet::from_iter([3, 70_000, 1 << 33, 1 << 34]),
        RowSet::from_iter((5..900).chain(1000..1200).chain(65_000..66_000)),
        RowSet::from_iter((0..5).map(|container| container << 16).chain(400_000..400_100)),
    ];
    // Without the length, the magic and the checksum.
    let bitmaps = sets.map(|rows| rows.encode().unwrap()).map(|it| it[8..it.len() - 4].to_vec());
    mutations::try_mutants(bitmaps.into(), vector::check);
}
