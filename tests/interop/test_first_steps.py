"""The statements that a newcomer tries first, on a table that starts at format version 1."""

import pytest

from harness.lake import Table
from harness.layout import POSITION_DELETES
from harness.rowmark import RowmarkError

ORDERS = [
    (1, "kettle", "delivered"),
    (2, "teapot", "cancelled"),
    (3, "sieve", "shipped"),
    (4, "whisk", "placed"),
    (5, "ladle", "cancelled"),
    (6, "grater", "shipped"),
]
UPGRADE = "ALTER TABLE db.orders SET TBLPROPERTIES ('format-version' = '2')"
COPY_ON_WRITE = """
    ALTER TABLE db.orders SET TBLPROPERTIES (
      'write.update.mode'  = 'copy-on-write',
      'write.delete.mode'  = 'copy-on-write',
      'write.merge.mode'   = 'copy-on-write')"""
MERGE_ON_READ = COPY_ON_WRITE.replace("copy-on-write", "merge-on-read")
UPDATE = "UPDATE db.orders SET status = 'refunded' WHERE status = 'cancelled'"
DELETE = "DELETE FROM db.orders WHERE status = 'cancelled'"
MERGE = """
    MERGE INTO db.orders t
    USING order_updates s
      ON t.order_id = s.order_id
    WHEN MATCHED THEN UPDATE SET t.status = s.status
    WHEN NOT MATCHED THEN INSERT *"""

each_set_up = pytest.mark.parametrize(
    "set_up",
    [[], [UPGRADE], [UPGRADE, COPY_ON_WRITE], [UPGRADE, MERGE_ON_READ]],
    ids=["v1", "upgraded", "copy-on-write", "merge-on-read"],
)


@pytest.fixture
def orders(lake, rowmark, set_up):
    rowmark.sql("DROP TABLE IF EXISTS db.orders")
    rowmark.sql("""
        CREATE TABLE db.orders (order_id BIGINT, product STRING, status STRING)
        USING iceberg TBLPROPERTIES ('format-version'='1')""")
    rowmark.sql(f"INSERT INTO db.orders VALUES {', '.join(map(str, ORDERS))}")
    rowmark.sql("""
        CREATE TEMPORARY VIEW order_updates AS
        SELECT * FROM VALUES (4, 'whisk', 'shipped'), (6, 'grater', 'delivered'),
          (7, 'jug', 'placed') AS updates (order_id, product, status)""")
    for statement in set_up:
        rowmark.sql(statement)
    table = Table(lake, "db.orders")
    assert table.layout().metadata["format-version"] == (2 if UPGRADE in set_up else 1)
    return table


@each_set_up
def test_update_relabels_the_cancelled_orders(rowmark, orders, set_up):
    assert rowmark.sql(UPDATE)[0]["num_updated_rows"] == 2

    assert rowmark.sql("""
        SELECT order_id, product, status FROM db.orders
        WHERE order_id IN (4, 5, 6) ORDER BY order_id""") == [
        {"order_id": 4, "product": "whisk", "status": "placed"},
        {"order_id": 5, "product": "ladle", "status": "refunded"},
        {"order_id": 6, "product": "grater", "status": "shipped"},
    ]
    orders.assert_rows((*order[:2], order[2].replace("cancelled", "refunded")) for order in ORDERS)
    assert bool(orders.layout().files(POSITION_DELETES)) == (MERGE_ON_READ in set_up)


@each_set_up
def test_delete_removes_the_cancelled_orders_and_time_travel_finds_them(rowmark, orders, set_up):
    before = orders.layout().snapshot["snapshot-id"]

    assert rowmark.sql(DELETE)[0]["num_deleted_rows"] == 2

    assert rowmark.sql("SELECT count(*) AS remaining FROM db.orders") == [{"remaining": 4}]
    assert len(rowmark.sql(f"SELECT * FROM db.orders VERSION AS OF {before}")) == 6
    orders.assert_rows(order for order in ORDERS if order[2] != "cancelled")
    assert bool(orders.layout().files(POSITION_DELETES)) == (MERGE_ON_READ in set_up)


@each_set_up
def test_merge_updates_two_orders_and_inserts_one(rowmark, orders, set_up):
    assert rowmark.sql(MERGE) == [
        {
            "num_affected_rows": 3,
            "num_updated_rows": 2,
            "num_deleted_rows": 0,
            "num_inserted_rows": 1,
        }
    ]

    changed = [(4, "whisk", "shipped"), (6, "grater", "delivered"), (7, "jug", "placed")]
    orders.assert_rows([order for order in ORDERS if order[0] not in (4, 6)] + changed)
    assert bool(orders.layout().files(POSITION_DELETES)) == (MERGE_ON_READ in set_up)


@pytest.mark.parametrize("set_up", [[MERGE_ON_READ]], ids=["v1"])
@pytest.mark.parametrize("statement", [UPDATE, DELETE, MERGE], ids=["update", "delete", "merge"])
def test_merge_on_read_on_version_1_is_refused_with_the_upgrade(rowmark, orders, statement):
    with pytest.raises(RowmarkError, match=r"ALTER TABLE \S*db\.orders SET .*'format-version'"):
        rowmark.sql(statement)

    orders.assert_rows(ORDERS)
