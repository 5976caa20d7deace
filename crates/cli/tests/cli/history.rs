use std::fs;

use serde_json::{Value, json};

use crate::{Home, assert_has, files_below};

const FORMATS: [&str; 2] = ["delta", "iceberg"];

/// With a table of ten rows in one file, three of which were then marked as deleted.
fn home_with(format: &str) -> Home {
    let home = Home::new();
    home.print(
        "json",
        &format!(
            "CREATE TABLE t USING {format} PARTITIONED BY (p) COMMENT 'why' TBLPROPERTIES ('k' = 'v')
             AS SELECT id, 1 AS p FROM range(10); DELETE FROM t WHERE id < 3"
        ),
    );
    home
}

fn keys(row: &Value) -> String {
    row.as_object().unwrap().keys().map(String::as_str).collect::<Vec<_>>().join(",")
}

#[test]
fn history_has_the_same_columns_on_both_formats() {
    let columns = "version,timestamp,userId,userName,operation,operationParameters,job,notebook,\
        clusterId,readVersion,isolationLevel,isBlindAppend,operationMetrics,userMetadata,engineInfo";
    for format in FORMATS {
        let home = home_with(format);
        assert_eq!(home.print("csv", "DESCRIBE HISTORY t LIMIT 0"), format!("{columns}\n"));
        assert_eq!(home.rows("DESCRIBE HISTORY t").as_array().unwrap().len(), 2);
        let latest = home.rows("SET TIME ZONE '+02:00'; DESCRIBE HISTORY t LIMIT 1");
        let [delete] = latest.as_array().unwrap().as_slice() else { panic!("{latest}") };
        assert_eq!(delete["operation"], "DELETE");
        assert_has(delete["timestamp"].as_str().unwrap(), "+02:00");
        let metrics = ["numDeletedRows", "numDeletionVectorsAdded", "numAddedFiles"];
        assert_eq!(metrics.map(|key| &delete["operationMetrics"][key]), ["3", "1", "0"]);
    }
}

#[test]
fn history_shows_the_job_and_notebook_of_another_writer() {
    let home = home_with("delta");
    let commit = json!({"commitInfo": {
        "timestamp": 1, "operation": "OPTIMIZE",
        "job": {"jobId": "7", "runId": "8"}, "notebook": {"notebookId": "9"},
    }});
    let entry = home.path("warehouse/default/t/_delta_log/00000000000000000002.json");
    fs::write(entry, format!("{commit}\n")).unwrap();
    let latest = &home.rows("DESCRIBE HISTORY t")[0];
    assert_eq!(
        latest["job"].to_string(),
        r#"{"jobId":"7","jobName":null,"jobRunId":null,"runId":"8","jobOwnerId":null,"triggerType":null}"#
    );
    assert_eq!(latest["notebook"], json!({"notebookId": "9"}));
}

#[test]
fn detail_has_the_same_columns_on_both_formats() {
    let columns = "format,id,name,description,location,createdAt,lastModified,partitionColumns,\
        clusteringColumns,numFiles,sizeInBytes,properties,minReaderVersion,minWriterVersion,tableFeatures";
    for format in FORMATS {
        let home = home_with(format);
        let detail = &home.rows("DESCRIBE DETAIL t")[0];
        assert_eq!(keys(detail), columns);
        let files = files_below(&home.path("warehouse"));
        let data = files.iter().find(|file| file.extension().is_some_and(|it| it == "parquet"));
        for (column, value) in [
            ("format", json!(format)),
            ("name", json!("local.default.t")),
            ("description", json!("why")),
            ("partitionColumns", json!(["p"])),
            ("clusteringColumns", json!([])),
            ("numFiles", json!(1)),
            ("sizeInBytes", json!(data.unwrap().metadata().unwrap().len())),
            ("minReaderVersion", json!(3)),
        ] {
            assert_eq!(detail[column], value, "{format}: {column}");
        }
    }
    let by_path = &home_with("delta").rows("DESCRIBE DETAIL delta.`warehouse/default/t`")[0];
    assert_eq!(by_path["name"], Value::Null);
    assert_eq!(by_path["properties"], json!({"delta.enableDeletionVectors": "true", "k": "v"}));
}

#[test]
fn restore_counts_the_files_that_come_and_go() {
    for format in FORMATS {
        let home = home_with(format);
        let size = || home.rows("DESCRIBE DETAIL t")[0]["sizeInBytes"].clone();
        let (first, size_then) = (home.rows("DESCRIBE HISTORY t")[1]["version"].clone(), size());
        home.print("json", "INSERT INTO t VALUES (10, 2)");
        let expected = json!([{
            "table_size_after_restore": size_then, "num_of_files_after_restore": 1,
            "num_removed_files": 2, "num_restored_files": 1,
            "removed_files_size": size(), "restored_files_size": size_then,
        }]);
        let restored = home.rows(&format!("RESTORE TABLE t TO VERSION AS OF {first}"));
        assert_eq!(restored.to_string(), expected.to_string(), "{format}");
        assert_eq!(home.rows("SELECT sum(id) AS total FROM t"), json!([{"total": 45}]));
        assert_has(&home.error("RESTORE t TO TIMESTAMP AS OF NULL"), "must not be NULL");
        assert_has(&home.error("RESTORE t TO TIMESTAMP AS OF '1999-01-01'"), "1999-01-01");
    }
}

#[test]
fn restore_is_refused_if_a_file_that_it_needs_is_gone() {
    for (format, extension) in
        [("delta", "parquet"), ("delta", "bin"), ("iceberg", "parquet"), ("iceberg", "puffin")]
    {
        let home = home_with(format);
        let version = home.rows("DESCRIBE HISTORY t")[0]["version"].clone();
        home.print("json", "TRUNCATE TABLE t");
        let files = files_below(&home.path("warehouse"));
        let gone = files.iter().find(|file| file.extension().is_some_and(|it| it == extension));
        fs::remove_file(gone.unwrap()).unwrap();
        let error = home.error(&format!("RESTORE TABLE t TO VERSION AS OF {version}"));
        assert_has(&error, gone.unwrap().file_name().unwrap().to_str().unwrap());
        assert_eq!(files_below(&home.path("warehouse")).len(), files.len() - 1);
    }
}
