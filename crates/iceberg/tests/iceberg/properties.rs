//! Table properties, and the rules that they make for writers.

use std::time::Duration;

use rowmark_table::*;

use crate::support::*;

async fn rules_with(lake: &Lake, pairs: &[(&str, &str)]) -> WriteRules {
    lake.alter([Alteration::SetProperties(properties(pairs))]).await.unwrap();
    lake.head().await.write_rules().unwrap()
}

#[tokio::test]
async fn a_table_without_properties_has_sparks_defaults() {
    for version in [2, 3] {
        let lake = Lake::new(version).await;
        let rules = rules_with(&lake, &[]).await;
        assert_eq!(
            [rules.delete_mode, rules.update_mode, rules.merge_mode],
            [WriteMode::CopyOnWrite; 3]
        );
        assert_eq!(rules.retry, RetryPolicy::default());
        let expected = FileLayout {
            columns: StoredColumns::default(),
            folder: format!("{}/data", lake.location()),
            name_prefix: String::new(),
            target_file_bytes: 512 << 20,
            row_group_bytes: 128 << 20,
            page_bytes: 1 << 20,
            page_rows: 20_000,
            codec: Codec::Zstd,
            compression_level: None,
            delta_integers: version == 3,
            bloom_filters: [].into(),
            metrics: [ID, REGION].map(|id| (id, MetricsMode::Truncate(16))).into(),
        };
        assert_eq!(rules.layout, expected);
    }
}

#[tokio::test]
async fn properties_become_rules() {
    let pairs = [
        ("write.update.mode", "Merge-On-Read"),
        ("write.target-file-size-bytes", "1000"),
        ("write.parquet.row-group-size-bytes", "100"),
        ("write.parquet.page-size-bytes", "10"),
        ("write.parquet.page-row-limit", "5"),
        ("write.parquet.compression-codec", "GZIP"),
        ("write.parquet.compression-level", "9"),
        ("write.parquet.bloom-filter-enabled.column.id", "true"),
        ("write.parquet.bloom-filter-fpp.column.id", "0.05"),
        ("write.parquet.bloom-filter-fpp.column.region", "0.5"),
        ("rowmark.parquet.delta-integers", "false"),
        ("commit.retry.num-retries", "2"),
        ("commit.retry.min-wait-ms", "7000"),
    ];
    let WriteRules { delete_mode, update_mode, layout, retry, .. } =
        rules_with(&Lake::new(3).await, &pairs).await;
    assert_eq!((delete_mode, update_mode), (WriteMode::CopyOnWrite, WriteMode::MergeOnRead));
    assert_eq!((layout.target_file_bytes, layout.row_group_bytes), (1000, 100));
    assert_eq!((layout.page_bytes, layout.page_rows, layout.delta_integers), (10, 5, false));
    assert_eq!((layout.codec, layout.compression_level), (Codec::Gzip, Some(9)));
    assert_eq!(layout.bloom_filters, [(ID, 0.05)].into());
    assert_eq!(retry.max_retries, Some(2));
    assert_eq!([retry.min_wait, retry.max_wait], [Duration::from_secs(7); 2]);
}

#[tokio::test]
async fn metrics_go_to_the_first_columns_the_sort_columns_and_those_that_are_named() {
    use MetricsMode::*;
    let inner = Type::Struct(vec![column("x", Type::Int), column("y", Type::Int)]);
    let columns = vec![column("s", inner), column("a", Type::Int), column("b", Type::Int)];
    let lake = Lake::of(with_columns(2, columns)).await;
    let (a, b, x, y, short) = (2, 3, 4, 5, Truncate(16));
    let metrics = async |key: &str, value: &str| {
        let key = format!("write.metadata.metrics.{key}");
        Vec::from_iter(rules_with(&lake, &[(&key, value)]).await.layout.metrics)
    };
    assert_eq!(
        metrics("max-inferred-column-defaults", "3").await,
        [(a, short), (b, short), (x, short)]
    );
    lake.alter([order_by("b")]).await.unwrap();
    assert_eq!(
        metrics("default", "counts").await,
        [(a, Counts), (b, short), (x, Counts), (y, Counts)]
    );
    assert_eq!(metrics("default", "none").await, [(b, short)]);
    assert_eq!(metrics("column.s.y", "truncate(4)").await, [(b, short), (y, Truncate(4))]);
    lake.alter([rename("s", "t")]).await.unwrap();
    assert_eq!(metrics("column.b", "full").await, [(b, Full), (y, Truncate(4))]);
    lake.alter([drop_column("t")]).await.unwrap();
    assert!(!lake.info().await.properties.keys().any(|key| key.ends_with(".y")));
}

#[tokio::test]
async fn a_bad_value_is_refused_when_it_is_set_and_when_it_is_met() {
    let cases = [
        ("write.delete.mode", "sometimes"),
        ("write.target-file-size-bytes", "1GB"),
        ("write.parquet.row-group-size-bytes", "0"),
        ("write.parquet.compression-codec", "zip"),
        ("write.parquet.compression-level", "23"),
        ("write.parquet.bloom-filter-fpp.column.id", "1"),
        ("write.metadata.metrics.default", "truncate(0)"),
        ("write.metadata.compression-codec", "zstd"),
        ("write.metadata.delete-after-commit.enabled", "yes"),
        ("commit.retry.num-retries", "-1"),
        ("commit.manifest.min-count-to-merge", ""),
    ];
    for (key, value) in cases {
        let lake = Lake::new(3).await;
        let words = format!("{key} is '{value}', but must be");
        assert_fails(lake.set(key, value).await, ErrorKind::InvalidInput, &words);
        lake.edit_metadata(|metadata| metadata["properties"][key] = value.into());
        assert_fails(lake.head().await.write_rules(), ErrorKind::InvalidInput, &words);
        assert!(lake.files().await.is_empty());
        lake.alter([Alteration::UnsetProperties(vec![key.into()])]).await.unwrap();
        assert!(lake.head().await.write_rules().is_ok());
    }
}

#[tokio::test]
async fn what_cannot_be_set_is_refused() {
    use ErrorKind::*;
    let lake = Lake::new(2).await;
    let cases = [
        (
            "format-version",
            "1",
            InvalidInput,
            "cannot downgrade the table from format version 2 to 1",
        ),
        ("format-version", "4", Unsupported, "version 4"),
        ("format-version", "three", InvalidInput, "1, 2 or 3"),
        ("current-snapshot-id", "5", InvalidInput, "reserved"),
        ("gc.enabled", "no", InvalidInput, "true or false"),
        ("uuid", "x", InvalidInput, "reserved"),
        ("write.format.default", "orc", Unsupported, "ORC"),
        ("write.metadata.metrics.column.regoin", "full", InvalidInput, "did you mean `region`"),
    ];
    for (key, value, kind, words) in cases {
        assert_fails(lake.set(key, value).await, kind, words);
    }
    let unset = Alteration::UnsetProperties(vec!["format-version".into()]);
    assert_fails(lake.alter([unset]).await, InvalidInput, "reserved");
}

#[tokio::test]
async fn the_listed_properties_define_the_same_table_again() {
    let lake = Lake::new(3).await;
    let listed = lake.info().await.properties;
    let expected = [
        ("current-snapshot-id", "none"),
        ("format", "iceberg/parquet"),
        ("format-version", "3"),
        ("write.parquet.compression-codec", "zstd"),
    ];
    assert_eq!(listed, properties(&expected));
    let copy = Lake::of(TableDefinition { properties: listed, ..definition(1) }).await;
    assert_eq!(copy.metadata()["properties"], lake.metadata()["properties"]);
    assert_eq!(copy.metadata()["format-version"], 3);
}

#[tokio::test]
async fn files_go_where_and_how_the_properties_say() {
    let lake = Lake::new(3).await;
    let elsewhere = format!("{}/elsewhere/", lake.folder.path().display());
    let pairs = [
        ("write.data.path", elsewhere.as_str()),
        ("write.metadata.path", "meta"),
        ("write.metadata.compression-codec", "gzip"),
    ];
    let folder = rules_with(&lake, &pairs).await.layout.folder;
    assert_eq!(format!("{folder}/"), format!("file://{elsewhere}"));
    lake.append("f", 0..8, &[]).await;
    lake.mark("f", &[1]).await;

    let location = lake.metadata_location();
    assert!(location.starts_with(&format!("{}/meta/00003-", lake.location())));
    assert!(location.ends_with(".gz.metadata.json") && read(&location).starts_with(&[0x1f, 0x8b]));
    assert_eq!(lake.stored().await.iter().filter(|file| !file.contains("/meta/")).count(), 1);
    let vector = lake.live("f").await.deletes.remove(0);
    assert!(matches!(vector, Delete::Vector { path, .. } if path.starts_with(&folder)));
}
