//! Secrets that somebody has stored as properties.

use crate::configuration::Configuration;
use crate::warehouse::Warehouse;

on_both_formats!(no_statement_shows_them);

async fn no_statement_shows_them(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    let properties =
        "('s3.secret-access-key' = 'hush', 'fs.azure.account.key' = 'hush', 'a' = 'seen')";
    db.run(&format!("CREATE NAMESPACE n WITH PROPERTIES {properties}")).await;
    db.run(&format!("CREATE TABLE t (id INT) USING {} TBLPROPERTIES {properties}", on.provider()))
        .await;
    db.run(&format!("ALTER TABLE t SET TBLPROPERTIES {}", properties.replace("hush", "hush2")))
        .await;
    for sql in [
        "SHOW TBLPROPERTIES t",
        "SHOW CREATE TABLE t",
        "DESCRIBE EXTENDED t",
        "DESCRIBE DETAIL t",
        "DESCRIBE NAMESPACE EXTENDED n",
    ] {
        let shown = db.rows(sql).await.concat();
        assert!(shown.contains("seen") && !shown.contains("hush"), "{sql}: {shown}");
    }
    let history = db.rows("DESCRIBE HISTORY t").await.concat();
    assert!(!history.contains("hush"), "{history}");
}
