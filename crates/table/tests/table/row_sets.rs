use proptest::prelude::*;
use rowmark_table::{ErrorKind, RowSet};

fn positions() -> impl Strategy<Value = Vec<u64>> {
    prop::collection::vec(
        prop_oneof![0..200_u64, 65_500..65_600_u64, (1_u64 << 32) - 5..(1 << 32) + 5],
        0..40,
    )
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_vector_decodes_to_what_was_encoded(positions in positions()) {
        let rows = RowSet::from_iter(positions);
        prop_assert_eq!(RowSet::decode(&rows.encode().unwrap(), "v").unwrap(), rows);
    }

    #[test]
    fn any_damage_to_a_vector_is_an_error(positions in positions(), at: prop::sample::Index, flip in 1..=255_u8) {
        let mut bytes = RowSet::from_iter(positions).encode().unwrap();
        let at = at.index(bytes.len());
        prop_assert_eq!(RowSet::decode(&bytes[..at], "v").unwrap_err().kind(), ErrorKind::Corrupt);
        bytes[at] ^= flip;
        prop_assert_eq!(RowSet::decode(&bytes, "v").unwrap_err().kind(), ErrorKind::Corrupt);
    }

    #[test]
    fn a_mask_clears_exactly_the_rows_in_its_range(
        positions in positions(),
        start in prop_oneof![0..250_u64, 65_400..65_650_u64, (1_u64 << 32) - 100..(1 << 32) + 10],
        length in 0..150_u64,
    ) {
        let (rows, range) = (RowSet::from_iter(positions.clone()), start..start + length);
        let alive: Vec<bool> = range.clone().map(|row| !positions.contains(&row)).collect();
        prop_assert_eq!(rows.count_in(range.clone()), alive.iter().filter(|alive| !**alive).count() as u64);
        prop_assert_eq!(rows.complement_mask(range).iter().collect::<Vec<_>>(), alive);
    }
}

#[test]
fn inserting_tells_a_new_position_from_a_repeat() {
    let mut rows = RowSet::default();
    let positions = [5, 9, 9, 2, 5, 1 << 33, 7, 1 << 33];
    assert_eq!(
        positions.map(|at| rows.insert(at)),
        [true, true, false, true, false, true, true, false]
    );
    assert_eq!(rows.iter().collect::<Vec<_>>(), [2, 5, 7, 9, 1 << 33]);
}
