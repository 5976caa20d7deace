//! Logs that claim more than the limits allow, or that nobody would write.

#[path = "../../../../fuzz/checks/descriptor.rs"]
mod descriptor;
#[path = "../../../../fuzz/checks/mutations.rs"]
mod mutations;

use rowmark_table::limits;

use crate::foreign::*;
use crate::support::*;

#[test]
fn no_descriptor_makes_the_reader_panic() {
    let stored = |kind, path| {
        json!({
            "storageType": kind, "pathOrInlineDv": path, "offset": 1,
            "sizeInBytes": 36, "cardinality": 2,
        })
    };
    let valid = [
        marked(add("f"), &[1, 9])["add"]["deletionVector"].clone(),
        stored("u", "ab^-aqEH.-t@S}K{vb[*k^"),
        stored("p", "file:/a%20table/vector.bin"),
    ];
    mutations::try_mutants(valid.map(|it| it.to_string().into()).into(), descriptor::check);
}

#[tokio::test]
async fn an_inline_vector_that_claims_too_much_is_refused() {
    let mut file = marked(add("victim"), &[1]);
    file["add"]["deletionVector"]["sizeInBytes"] = json!(limits::INLINE_VECTOR.most + 1);
    let error = Lake::foreign(&[file]).failure().await;
    assert_error(&error, ErrorKind::Corrupt, "victim is corrupt: an inline deletion vector of");
}

#[tokio::test]
async fn a_line_beyond_the_limit_is_refused() {
    let lake = Lake::foreign(&[add("a")]);
    let note = "x".repeat(limits::LOG_LINE.most as usize);
    lake.write_log(&commit_name(1), format!(r#"{{"commitInfo":{{"note":"{note}"}}}}"#));
    let error = lake.failure().await;
    assert_error(&error, ErrorKind::Corrupt, "a line of the log of");
    assert_error(&error, ErrorKind::Corrupt, &commit_name(1));
}
