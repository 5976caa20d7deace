use serde_json::json;

use crate::{Home, assert_has};

#[test]
fn a_setting_holds_until_it_is_reset() {
    let moment = "SELECT TIMESTAMP '2024-01-01 00:00:00Z' AS t";
    let home = Home::new();
    for (zone, shown) in
        [("Asia/Tokyo", "2024-01-01T09:00:00+09:00"), ("GMT+8", "2024-01-01T08:00:00+08:00")]
    {
        let set = format!("SET spark.sql.session.timeZone = {zone}");
        assert_eq!(home.rows(&format!("{set}; {moment}")), json!([{"t": shown}]));
    }
    for reset in ["RESET", "RESET spark.sql.session.timeZone"] {
        let rows = home.rows(&format!("SET TIME ZONE '-03:00'; {reset}; {moment}"));
        assert_eq!(rows, json!([{"t": "2024-01-01T00:00:00Z"}]));
    }
}

#[test]
fn set_lists_every_setting() {
    let listed =
        Home::new().print("csv", "SET rowmark.write_mode = COPY-ON-WRITE; SET spark.x = 1; SET");
    let expected = r#"key,value
rowmark.audit.agent,""
rowmark.audit.approved_by,""
rowmark.audit.policy,""
rowmark.audit.reason,""
rowmark.audit.requested_by,""
rowmark.audit.source_batch,""
rowmark.audit.ticket,""
rowmark.cluster.min_bytes,1073741824
rowmark.iceberg.allow_moved_paths,false
rowmark.retention_check,true
rowmark.sort_memory,1024MB
rowmark.splice,true
rowmark.write_mode,copy-on-write
spark.databricks.delta.retentionDurationCheck.enabled,true
spark.sql.caseSensitive,false
spark.sql.session.timeZone,UTC
spark.sql.sources.partitionOverwriteMode,STATIC
spark.x,1
"#;
    assert!(listed.ends_with(expected), "{listed}");
}

#[test]
fn a_setting_of_sparks_without_effect_warns() {
    let home = Home::new();
    let warning = |sql| {
        let finished = home.run(&["sql", sql]);
        assert_eq!(finished.status, Some(0));
        finished.err
    };
    assert_has(
        &warning("SET spark.sql.shuffle.partitions = 8"),
        "warning: spark.sql.shuffle.partitions has no effect",
    );
    assert_has(&warning("SET spark.sql.ansi.enabled = false"), "ANSI mode is always on");
    assert_has(
        &warning("SET spark.sql.session.timeZon = UTC"),
        "did you mean `spark.sql.session.timeZone`",
    );
    assert_eq!(warning("SET spark.sql.ansi.enabled = true"), "");
}

#[test]
fn a_wrong_setting_of_ours_is_an_error() {
    let home = Home::new();
    assert_has(
        &home.error("SET rowmark.write_mod = copy-on-write"),
        "did you mean `rowmark.write_mode`",
    );
    assert_has(&home.error("SET write_mode = copy-on-write"), "did you mean `rowmark.write_mode`");
    assert_has(&home.error("SET rowmark.write_mode = fast"), "'fast' is not a write mode");
    assert_has(&home.error("SET spark.sql.caseSensitive = yes"), "neither true nor false");
    assert_has(&home.error("SET TIME ZONE 'Mars/Olympus'"), "Mars/Olympus");
}
