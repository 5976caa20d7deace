//! What has to hold for any SQL text.

use rowmark_sql::{Splitter, parse, parse_expression, parse_name, parse_sort_order, parse_z_order};
use rowmark_table::ErrorKind;

/// Returns whether `input` is a statement.
pub fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let refusals = [
        parse(&text).err(),
        parse_expression(&text).err(),
        parse_name(&text).err(),
        parse_sort_order(&text).err(),
        parse_z_order(&text).err(),
    ];
    for error in refusals.iter().flatten() {
        let is_users = matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported);
        assert!(is_users && !error.message().is_empty(), "{error:?}");
    }

    let split = |parts: [&str; 2]| {
        let mut splitter = Splitter::default();
        let pieces = parts.map(|part| splitter.push(part)).concat();
        (pieces, splitter.finish())
    };
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    assert_eq!(split([first, second]), split([&text, ""]));
    refusals[0].is_none()
}
