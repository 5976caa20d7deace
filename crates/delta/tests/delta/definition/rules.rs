//! What a table asks of the writer of its rows.

use rowmark_table::{Codec, MetricsMode, WriteMode, WriteRules};

use super::*;

async fn rules_of(definition: TableDefinition) -> WriteRules {
    Scratch::create(definition).await.head().await.write_rules().unwrap()
}

#[tokio::test]
async fn rows_are_marked_only_where_vectors_are_turned_on() {
    let rules = rules_of(plain(&[("delta.enableDeletionVectors", "true")])).await;
    assert!(rules.merge_mode == WriteMode::MergeOnRead && rules.marks_refusal.is_none());
    let rules = rules_of(plain(&[("delta.feature.deletionVectors", "supported")])).await;
    assert_eq!(rules.delete_mode, WriteMode::CopyOnWrite);
    assert!(rules.marks_refusal.unwrap().message().contains("delta.enableDeletionVectors"));
    assert!(rules.removal_refusal.is_none() && rules.change_feed.is_none());
}

#[tokio::test]
async fn an_append_only_table_is_neither_changed_nor_replaced() {
    let head = Scratch::create(plain(&[("delta.appendOnly", "true")])).await.head().await;
    assert!(head.write_rules().unwrap().removal_refusal.unwrap().message().contains("append-only"));
    refused(head.replace(&plain(&[]), NameCase::Ignore), "delta.appendOnly");
}

#[tokio::test]
async fn the_columns_of_the_feed_and_of_row_tracking_have_no_ids_in_files() {
    let table = Scratch::create(plain(&[
        ("delta.columnMapping.mode", "id"),
        ("delta.enableChangeDataFeed", "true"),
        ("delta.enableRowTracking", "true"),
    ]))
    .await;
    let head = table.head().await;
    let (rules, lineage) = (head.write_rules().unwrap(), head.info().row_lineage.clone().unwrap());
    let feed = rules.change_feed.unwrap();
    assert_eq!(feed.folder, format!("{}/_change_data", table.location()));
    assert_eq!(
        table.configuration()["delta.rowTracking.materializedRowIdColumnName"],
        lineage.row_id.name
    );
    let ids = [feed.kind.id, lineage.row_id.id, lineage.last_updated.id];
    assert_eq!(rules.layout.columns.unnumbered, ids.into());
    let clash = Alteration::RenameColumn { column: path("id"), name: lineage.row_id.name };
    table.refuses(clash, "row tracking uses").await;
}

#[tokio::test]
async fn invariants_and_declared_lengths_are_constraints_and_follow_their_columns() {
    const DECLARED: &str = "__CHAR_VARCHAR_TYPE_STRING";
    let invariant = json!({"delta.invariants": r#"{"expression":{"expression":"s.n > 3"}}"#});
    let members = [column("n", "decimal(5,2)", invariant), column("c", "string", json!({}))];
    let s = json!({"type": "struct", "fields": members});
    let columns = [column("s", s, json!({DECLARED: "struct<n:decimal(5,2),c:varchar(5)>"}))];
    let table = Scratch::foreign(legacy(1, 2), &columns, json!({}));
    table.alter(set("delta.columnMapping.mode", "name")).await;
    table.alter(Alteration::RenameColumn { column: path("s.c"), name: "c d".into() }).await;

    let declared = "struct<n:decimal(5,2),`c d`:varchar(5)>";
    assert_eq!(table.stored_columns()[0]["metadata"][DECLARED], declared);
    let constraints = table.head().await.write_rules().unwrap().constraints;
    assert_eq!(
        constraints.iter().map(|it| it.condition.as_str()).collect_vec(),
        ["s.n > 3", "(s IS NULL OR (s.`c d` IS NULL OR length(s.`c d`) <= 5))"]
    );
    table.alter(Alteration::WidenColumn { column: path("s.c d"), to: Type::String }).await;
    assert_eq!(table.stored_columns()[0]["metadata"].get(DECLARED), None);

    for (metadata, words) in [
        (json!({"delta.invariants": "{}"}), "the invariant of `c`"),
        (json!({DECLARED: "array<char(1)>"}), "declared type"),
    ] {
        let table = Scratch::foreign(legacy(1, 2), &[column("c", "string", metadata)], json!({}));
        refused(table.head().await.write_rules(), words);
    }
}

#[tokio::test]
async fn void_is_written_only_where_a_file_can_leave_it_out() {
    let hollow = Type::Struct(vec![field("a", Type::Void)]);
    for (data_type, is_writable) in [(Type::Void, true), (list(Type::Void), false), (hollow, false)]
    {
        let table =
            Scratch::create(table_of(vec![field("id", Type::Int), field("v", data_type)], &[]))
                .await;
        assert_eq!(table.head().await.write_rules().is_ok(), is_writable);
    }
}

#[tokio::test]
async fn the_layout_follows_the_properties() {
    let rules = rules_of(partitioned(plain(&[]), "name")).await;
    assert_eq!((rules.layout.codec, rules.layout.delta_integers), (Codec::Zstd, true));
    assert_eq!(
        (rules.empty_is_null.len(), &rules.empty_is_null),
        (1, &rules.layout.columns.omitted)
    );

    let properties = [
        ("delta.parquet.compression.codec", "NONE"),
        ("delta.parquet.format.version", "1.0.0"),
        ("delta.targetFileSize", "2MB"),
        ("delta.feature.materializePartitionColumns", "supported"),
        ("write.parquet.page-row-limit", "7"),
        ("commit.retry.num-retries", "3"),
    ];
    let WriteRules { layout, retry, .. } = rules_of(partitioned(plain(&properties), "name")).await;
    assert_eq!((layout.codec, layout.delta_integers), (Codec::Uncompressed, false));
    assert_eq!(
        (layout.target_file_bytes, layout.page_rows, retry.max_retries),
        (2 << 20, 7, Some(3))
    );
    assert!(layout.columns.omitted.is_empty());
}

#[tokio::test]
async fn statistics_are_kept_for_the_chosen_columns_and_for_clustering() {
    use MetricsMode::*;
    let modes = async |table: &Scratch| {
        let head = table.head().await;
        let metrics = head.write_rules().unwrap().layout.metrics.into_iter();
        let named =
            metrics.map(|(id, mode)| (head.info().schema.qualified_name(id).unwrap(), mode));
        named.sorted_by_key(|(name, _)| name.clone()).collect_vec()
    };
    let two = [("delta.dataSkippingNumIndexedCols", "2")];
    let table = Scratch::create(partitioned(plain(&two), "name")).await;
    assert_eq!(modes(&table).await, [("id".into(), Full), ("s.a".into(), Full)]);

    let table =
        Scratch::create(TableDefinition { clustered_by: vec![path("name")], ..plain(&[]) }).await;
    table.alter(set("delta.dataSkippingStatsColumns", "s")).await;
    table.alter(set("delta.dataSkippingStringPrefixLength", "5")).await;
    let expected =
        [("name".into(), Truncate(5)), ("s.a".into(), Full), ("s.b".into(), Truncate(5))];
    assert_eq!(modes(&table).await, expected);
}
