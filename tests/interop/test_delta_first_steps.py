"""The statements of a first look at deletion vectors, as they are written for Databricks."""

import pyarrow.parquet as pq

from harness.delta.lake import DeltaTable

TABLE = "workspace.default.dv_orders"


def test_deleting_a_customer_writes_vectors_that_a_clean_up_applies(delta, rowmark, warehouse):
    rowmark.sql(f"""
        CREATE OR REPLACE TABLE {TABLE} AS
        SELECT
        id AS order_id,
        id % 100 AS customer_id,
        id * 1.5 AS amount
        FROM range(100000)""")
    properties = rowmark.sql(f"SHOW TBLPROPERTIES {TABLE}")
    assert {"key": "delta.enableDeletionVectors", "value": "true"} in properties
    rowmark.sql(f"""
        ALTER TABLE {TABLE}
        SET TBLPROPERTIES ('delta.enableDeletionVectors' = true)""")
    t = DeltaTable(delta, warehouse / "workspace/default/dv_orders")
    data_files = set(t.root.glob("*.parquet"))

    rowmark.sql(f"""
        DELETE FROM {TABLE}
        WHERE customer_id = 42""")

    delete, *_ = rowmark.sql(f"DESCRIBE HISTORY {TABLE}")
    metrics = delete["operationMetrics"]
    assert (delete["operation"], metrics["numDeletedRows"]) == ("DELETE", "1000")
    assert int(metrics["numDeletionVectorsAdded"]) == len(data_files) > 0
    assert metrics["numAddedFiles"] == "0"
    assert set(t.root.glob("*.parquet")) == data_files
    rows = [(id_, id_ % 100, str(id_ * 1.5)) for id_ in range(100_000) if id_ % 100 != 42]
    t.assert_rows(rows)

    rowmark.sql(f"OPTIMIZE {TABLE}")
    rowmark.sql(f"REORG TABLE {TABLE} APPLY (PURGE)")

    live = t.log().referenced()
    assert sum(pq.read_metadata(file).num_rows for file in live) == len(rows)
    t.assert_rows(rows)
    # The old files stay until their retention has passed.
    rowmark.sql(f"VACUUM {TABLE}")
    assert set(t.root.glob("*.parquet")) == data_files | live
