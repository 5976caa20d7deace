//! What has to hold for any description of a deletion vector in a Delta log.

use rowmark_delta::Descriptor;
use rowmark_table::{Delete, ErrorKind};

/// Returns whether `input` is the JSON of a valid descriptor. It is also tried as the content of
/// each kind of descriptor.
pub fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).into_owned();
    let padded = [input, &[0; 3][..input.len().wrapping_neg() % 4]].concat();
    let contents =
        [("i", z85::encode(padded)), ("i", text.clone()), ("u", text.clone()), ("p", text)];
    for (kind, content) in contents {
        is_valid(&Descriptor {
            storage_type: kind.into(),
            path_or_inline_dv: content,
            offset: None,
            size_in_bytes: input.len() as u32,
            cardinality: 1,
        });
    }
    serde_json::from_slice(input).is_ok_and(|descriptor| is_valid(&descriptor))
}

fn is_valid(descriptor: &Descriptor) -> bool {
    match descriptor.to_delete("/table", "victim.parquet") {
        Ok(Delete::Inline(rows)) => assert_eq!(rows.len(), descriptor.cardinality),
        Ok(Delete::Vector { offset, length, .. }) => {
            assert!(offset > 0 && length > descriptor.size_in_bytes.into())
        }
        Ok(other) => panic!("{other:?} is no vector"),
        Err(error) => {
            let is_clear = error.kind() == ErrorKind::Corrupt && error.message().contains("victim");
            assert!(is_clear, "{error}");
            return false;
        }
    }
    true
}
