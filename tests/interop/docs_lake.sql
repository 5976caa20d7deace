-- The tables that the manual's examples take for granted.
CREATE NAMESPACE db;
CREATE NAMESPACE sales;
CREATE TEMPORARY VIEW some_orders AS
SELECT id, id AS order_id, id AS customer_id, id AS customer, 'open' AS status, 'north' AS region,
  TIMESTAMP '2026-01-31 12:00:00' AS placed, named_struct('city', 'Bergen') AS address
FROM range(50);
CREATE TABLE db.orders PARTITIONED BY (region) AS SELECT * FROM some_orders;
CREATE TABLE sales.orders PARTITIONED BY (region) AS SELECT * FROM some_orders;
CREATE TABLE db.erasures AS SELECT 9 AS customer;
CREATE TABLE customers AS SELECT id, 'Ada' AS name, 1 AS version FROM range(50);
CREATE TABLE events USING delta AS
SELECT id AS event_id, concat('u', id) AS user_id, id AS received_at FROM range(50);
CREATE TABLE delta.`/data/events` AS SELECT id AS customer_id FROM range(50);
CREATE TABLE accounts AS SELECT id, 'Ada' AS name, 1L AS lsn FROM range(50);
-- A table that no catalog knows.
CREATE TABLE returns LOCATION '/data/returns' AS SELECT 1 AS id;
DROP TABLE returns;
