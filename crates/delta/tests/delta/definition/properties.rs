//! Setting and listing properties, and what replacing and restoring keep of them.

use rowmark_table::{Formula, Identity};

use super::*;

#[tokio::test]
async fn bad_properties_are_refused_by_name() {
    let table = Scratch::create(partitioned(plain(&[]), "name")).await;
    for (key, value, words) in [
        ("delta.enableDeletionVector", "true", "did you mean `delta.enableDeletionVectors`?"),
        ("delta.appendOnly", "yes", "must be true or false"),
        ("delta.checkpointInterval", "0", "from 1 to"),
        ("delta.logRetentionDuration", "1 month", "without months"),
        ("delta.deletedFileRetentionDuration", "-1 day", "an interval"),
        ("delta.targetFileSize", "12 parsecs", "a size"),
        ("delta.parquet.compression.codec", "lzo", "zstd, snappy"),
        ("delta.parquet.format.version", "3", "1.0.0"),
        ("delta.minReaderVersion", "4", "from 1 to 3"),
        ("delta.feature.catalogManaged", "supported", "catalogManaged"),
        ("delta.feature.deletionVector", "supported", "did you mean `deletionVectors`?"),
        ("delta.feature.appendOnly", "true", "must be supported"),
        ("delta.feature.clustering", "supported", "partition columns"),
        ("delta.universalFormat.enabledFormats", "iceberg", "UniForm"),
        ("delta.enableIcebergCompatV2", "true", "icebergCompatV2"),
        ("delta.columnMapping.maxColumnId", "9", "cannot be set by hand"),
        ("delta.columnMapping.mode", "id", "from 'none' to 'name'"),
        ("delta.constraints.c", "id > 0", "ADD CONSTRAINT"),
        ("delta.dataSkippingStatsColumns", "id,", "a list of columns"),
        ("delta.dataSkippingStatsColumns", "idd", "no column `idd`"),
        ("delta.dataSkippingStatsColumns", "name", "is a partition column"),
        ("delta.dataSkippingStatsColumns", "s, s.a", "named twice"),
        ("write.parquet.page-row-limit", "many", "a whole number"),
        ("commit.retry.num-retries", "-1", "a whole number"),
    ] {
        table.refuses(set(key, value), words).await;
    }
    let both = [("delta.enableRowTracking", "true"), ("delta.rowTrackingSuspended", "true")];
    refused(Scratch::empty().stage(plain(&both)), "cannot both be true");
}

#[tokio::test]
async fn keys_are_stored_as_delta_spells_them_and_the_comment_as_the_description() {
    let week = "interval 6 days 23 hours 59 minutes 60.0 seconds";
    let properties = [
        ("DELTA.APPENDONLY", "TRUE"),
        ("delta.logretentionduration", week),
        ("Own", "Value"),
        ("comment", "orders"),
    ];
    let table = Scratch::create(plain(&properties)).await;
    let stored =
        json!({"delta.appendOnly": "true", "delta.logRetentionDuration": week, "Own": "Value"});
    assert_eq!(table.configuration(), stored);
    assert_eq!(table.latest("metaData")["description"], "orders");

    let keys = ["delta.appendonly", "delta.logRetentionDuration", "comment", "absent"];
    table.alter(Alteration::UnsetProperties(keys.map(String::from).into())).await;
    let listed =
        [("Own", "Value"), ("delta.minReaderVersion", "1"), ("delta.minWriterVersion", "2")];
    assert_eq!(table.head().await.info().properties, entries(&listed));
}

#[tokio::test]
async fn listed_properties_can_be_fed_back() {
    let table = Scratch::create(plain(&[
        ("delta.columnMapping.mode", "name"),
        ("delta.enableRowTracking", "true"),
        ("delta.enableDeletionVectors", "true"),
        ("delta.constraints.positive", "id > 0"),
        ("comment", "orders"),
    ]))
    .await;
    table.alter(set("delta.enableInCommitTimestamps", "true")).await;
    let listed = table.head().await.info().properties.clone();
    assert_eq!(listed["delta.feature.rowTracking"], "supported");
    assert_eq!(listed["delta.inCommitTimestampEnablementVersion"], "1");

    let same = table.draft(Alteration::SetProperties(listed.clone())).await.unwrap();
    assert_eq!(same.info().properties, listed);
    let copy = Scratch::create(TableDefinition { properties: listed.clone(), ..plain(&[]) }).await;
    assert_eq!(copy.latest("protocol"), table.latest("protocol"));
    let copied = copy.head().await.info().properties.clone();
    let differing = listed.iter().filter(|(key, value)| copied.get(*key) != Some(value));
    assert_eq!(
        differing.map(|(key, _)| key.as_str()).collect_vec(),
        [
            "delta.inCommitTimestampEnablementTimestamp",
            "delta.inCommitTimestampEnablementVersion",
            "delta.rowTracking.materializedRowCommitVersionColumnName",
            "delta.rowTracking.materializedRowIdColumnName",
        ]
    );
}

#[tokio::test]
async fn a_replaced_table_keeps_its_identity_and_never_reuses_a_column_id() {
    let mapped = [("delta.columnMapping.mode", "id")];
    let table = Scratch::create(plain(&[mapped[0], ("own", "1"), ("comment", "old")])).await;
    let before = table.latest("metaData");
    let draft = table.head().await.replace(&plain(&mapped), NameCase::Ignore).unwrap();
    table.commit(&draft, Change::default()).await.unwrap();
    let after = table.latest("metaData");
    assert_eq!((&after["id"], &after["description"]), (&before["id"], &Json::Null));
    let kept = json!({"delta.columnMapping.mode": "id", "delta.columnMapping.maxColumnId": "10"});
    assert_eq!((table.configuration(), table.field("id").await.id), (kept, 6));
}

#[tokio::test]
async fn a_restored_table_keeps_what_must_only_grow() {
    let identity = Identity { start: -1, step: -2, allows_explicit: false, last: None };
    let key = Field { formula: Some(Formula::Identity(identity)), ..field("key", Type::Long) };
    let table = Scratch::create(table_of(vec![key], &[("delta.columnMapping.mode", "name")])).await;
    let last_identities = [(table.field("key").await.id, -7)].into();
    let add = vec![DataFile { path: format!("{}/a", table.location()), ..DataFile::default() }];
    let change = Change { operation: Operation::Insert, add, last_identities, ..Change::default() };
    table.commit(&table.head().await, change).await.unwrap();
    let added = field("t", Type::TIMESTAMP_NTZ);
    table.alter(Alteration::AddColumn { parent: vec![], field: added, position: None }).await;
    table.alter(set("delta.enableInCommitTimestamps", "true")).await;
    let (protocol, configuration) = (table.latest("protocol"), table.configuration());

    let draft = table.head().await.restore(&AsOf::Version(0)).await.unwrap();
    let change = Change { operation: Operation::Restore, ..Change::default() };
    table.commit(&draft, change).await.unwrap();
    assert_eq!(table.head().await.info().schema.fields.len(), 1);
    let identity = Formula::Identity(Identity { last: Some(-7), ..identity });
    assert_eq!(table.field("key").await.formula, Some(identity));
    assert_eq!((table.latest("protocol"), table.configuration()), (protocol, configuration));
}
