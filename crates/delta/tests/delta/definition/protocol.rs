//! Which protocols are read and written, and how they are raised.

use rowmark_table::{Constraint, ErrorKind, Formula};

use super::*;

fn under(protocol: Json) -> Scratch {
    Scratch::foreign(protocol, &[column("id", "long", json!({}))], json!({}))
}

fn for_writers(reader: i32, features: &[&str]) -> Json {
    json!({"minReaderVersion": reader, "minWriterVersion": 7, "writerFeatures": features})
}

#[tokio::test]
async fn a_new_table_gets_the_lowest_protocol_that_has_its_features() {
    let old = ["appendOnly", "invariants"];
    let cases: [(Entries, Json); 9] = [
        (&[], legacy(1, 2)),
        (&[("delta.minWriterVersion", "1")], legacy(1, 1)),
        (&[("delta.constraints.c", "id > 0")], legacy(1, 3)),
        (&[("delta.minReaderVersion", "2"), ("delta.minWriterVersion", "5")], legacy(2, 5)),
        (&[("delta.enableDeletionVectors", "false")], legacy(1, 2)),
        (&[("delta.enableDeletionVectors", "true")], listing(&["deletionVectors"], &old)),
        (&[("delta.checkpointPolicy", "V2")], listing(&["v2Checkpoint"], &old)),
        (
            &[("delta.columnMapping.mode", "id")],
            for_writers(2, &["appendOnly", "columnMapping", "invariants"]),
        ),
        (
            &[("delta.feature.ROWTRACKING", "supported")],
            for_writers(1, &["appendOnly", "domainMetadata", "invariants", "rowTracking"]),
        ),
    ];
    for (properties, protocol) in cases {
        let table = Scratch::create(plain(properties)).await;
        assert_eq!(table.latest("protocol"), protocol, "{properties:?}");
        let stored = table.configuration().to_string();
        assert!(!stored.contains("delta.min") && !stored.contains("delta.feature"), "{stored}");
    }
    let table = Scratch::create(table_of(vec![field("t", list(Type::TIMESTAMP_NTZ))], &[])).await;
    assert_eq!(table.latest("protocol"), listing(&["timestampNtz"], &old));
}

#[tokio::test]
async fn an_upgrade_keeps_legacy_features_and_says_whom_it_shuts_out() {
    let table = under(legacy(2, 5));
    let draft = table.draft(set("delta.enableDeletionVectors", "true")).await.unwrap();
    let [notice] = &draft.notices()[..] else { panic!("{:?}", draft.notices()) };
    assert!(notice.contains("older readers will need support for deletion vectors"), "{notice}");
    table.commit(&draft, Change::default()).await.unwrap();
    let kept =
        ["appendOnly", "changeDataFeed", "checkConstraints", "generatedColumns", "invariants"];
    assert_eq!(table.latest("protocol"), listing(&["columnMapping", "deletionVectors"], &kept));

    let check = Constraint { name: "c".into(), condition: "id > 0".into() };
    assert!(
        table.draft(Alteration::AddConstraint(check.clone())).await.unwrap().notices().is_empty()
    );
    let draft = under(legacy(1, 2)).draft(Alteration::AddConstraint(check)).await.unwrap();
    assert!(draft.notices()[0].contains("older writers will need support for CHECK constraints"));
}

#[tokio::test]
async fn a_protocol_is_never_lowered() {
    let protocol = listing(&["deletionVectors"], &["appendOnly", "invariants"]);
    let table = under(protocol.clone());
    table.alter(set("delta.minWriterVersion", "2")).await;
    let draft = table.head().await.replace(&plain(&[]), NameCase::Ignore).unwrap();
    table.commit(&draft, Change::default()).await.unwrap();
    assert_eq!(table.latest("protocol"), protocol);
    let unset = Alteration::UnsetProperties(vec!["delta.feature.deletionVectors".into()]);
    table.refuses(unset, "cannot be unset").await;
}

#[tokio::test]
async fn what_readers_must_know_and_we_do_not_is_refused_by_name() {
    for (protocol, words) in [
        (listing(&["catalogManaged"], &[]), "catalogManaged"),
        (listing(&["deletionVectors", "teleport"], &[]), "teleport"),
        (legacy(4, 7), "reader version 4"),
    ] {
        let head = under(protocol).try_head().await;
        assert_eq!(head.as_ref().unwrap_err().kind(), ErrorKind::Unsupported);
        refused(head, words);
    }
    refused(under(legacy(3, 7)).try_head().await, "readerFeatures");
    let orc = json!({"format": {"provider": "orc"}});
    refused(Scratch::foreign(legacy(1, 2), &[], orc).try_head().await, "orc");
}

#[tokio::test]
async fn what_only_writers_must_know_leaves_the_table_readable() {
    let with = |key: &str, value: &str| {
        let extra = json!({"configuration": {key: value}});
        Scratch::foreign(legacy(1, 4), &[column("id", "long", json!({}))], extra)
    };
    for (table, words) in [
        (under(for_writers(1, &["icebergCompatV2"])), "icebergCompatV2"),
        (under(for_writers(1, &["liquid", "teleport"])), "teleport"),
        (under(legacy(1, 8)), "writer version 8"),
        (with("delta.universalFormat.enabledFormats", "iceberg"), "UniForm"),
        (with("delta.compatibility.symlinkFormatManifest.enabled", "true"), "symlink"),
        (with("delta.enableChangeDataFeed", "yes"), "delta.enableChangeDataFeed is 'yes'"),
        (with("delta.columnMapping.mode", "name"), "lacks columnMapping"),
    ] {
        refused(table.head().await.write_rules(), words);
        refused(table.insert(DataFile::default()).await, words);
        table.refuses(set("a", "b"), words).await;
        assert_eq!(table.versions(), 1);
    }
}

#[tokio::test]
async fn features_that_ask_nothing_of_the_table_are_accepted_and_kept() {
    let protocol = listing(&["typeWidening-preview", "vacuumProtocolCheck", "variantType"], &[]);
    let table = under(protocol.clone());
    table.alter(set("delta.enableTypeWidening", "true")).await;
    table.insert(DataFile::default()).await.unwrap();
    assert_eq!(table.latest("protocol"), protocol);
}

#[tokio::test]
async fn an_upgrade_does_not_wake_a_formula_that_was_left_over() {
    let stray = column("id", "long", json!({"delta.generationExpression": "1"}));
    assert_eq!(
        Scratch::foreign(legacy(1, 4), std::slice::from_ref(&stray), json!({}))
            .field("id")
            .await
            .formula,
        Some(Formula::Generated("1".into()))
    );
    let table = Scratch::foreign(legacy(1, 2), &[stray], json!({}));
    assert_eq!(table.field("id").await.formula, None);
    table.alter(set("delta.minWriterVersion", "4")).await;
    assert_eq!((table.latest("protocol"), table.field("id").await.formula), (legacy(1, 4), None));
}
