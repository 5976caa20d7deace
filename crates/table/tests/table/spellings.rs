//! Locations that name one file compare equal, and others do not.

use rowmark_table::{Normal, Spellings};

async fn normal(location: &str) -> Normal {
    Spellings::default().files(vec![location.into()]).await.unwrap().remove(0)
}

#[tokio::test]
async fn each_group_spells_one_file() {
    let groups: [&[&str]; 6] = [
        &["/w/t/f", "file:/w/t/f", "file:///w//t/./f", "FILE://localhost/w/x/../t/f"],
        &["s3://b/t/f", "s3a://b/t/f", "s3n://b//t//f"],
        &["s3://other/t/f"],
        &["gs://b/t/f"],
        &["/w/t/a b"],
        &["/w/t/a%20b"],
    ];
    for (number, group) in groups.iter().enumerate() {
        for (other_number, other) in groups.iter().enumerate() {
            for location in *group {
                let is_same = normal(location).await == normal(other[0]).await;
                assert_eq!(is_same, number == other_number, "{location} and {}", other[0]);
            }
        }
    }
}

#[tokio::test]
async fn a_folder_holds_only_what_lies_below_it() {
    let folder = Spellings::default().folders(vec!["s3a://b/t/".into()]).await.unwrap().remove(0);
    assert_eq!(normal("s3://b/t/data/f").await.below(&folder), Some("data/f"));
    for outside in ["s3://b/t2/f", "s3://b/t/../f", "/b/t/f"] {
        assert_eq!(normal(outside).await.below(&folder), None, "{outside}");
    }
}
