-- Load a million orders into an Iceberg table, partitioned by year.
CREATE TABLE orders PARTITIONED BY (years(placed)) AS
SELECT id AS order_id,
       id * 7919 % 100003 AS customer_id,
       date_add(DATE '2023-01-01', CAST(id DIV 1000 AS INT)) AS placed,
       CAST(pmod(hash(id), 50000) / 100 AS DECIMAL(9, 2)) AS total,
       IF(id % 5000 = 0, 'cancelled', 'shipped') AS status
FROM range(1000000);

-- Correct: the cancelled orders were in fact refunded.
UPDATE orders SET status = 'refunded' WHERE status = 'cancelled';

-- Erase: one customer asks to be forgotten.
DELETE FROM orders WHERE customer_id = 4711;

-- Upsert: two orders were delivered, and one is new.
MERGE INTO orders o
USING (VALUES (999998, 'delivered'), (999999, 'delivered'), (1000000, 'placed'))
  AS news (order_id, status)
ON o.order_id = news.order_id
WHEN MATCHED THEN UPDATE SET status = news.status
WHEN NOT MATCHED THEN INSERT (order_id, customer_id, placed, total, status)
  VALUES (news.order_id, 42, DATE '2025-09-27', 19.90, news.status);

-- Read the table as it now stands.
SELECT status, count(*) AS orders, sum(total) AS total FROM orders GROUP BY status ORDER BY status;
