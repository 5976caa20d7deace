-- Load a million orders into a Delta table. In a catalog, a new one has deletion vectors on.
CREATE TABLE orders USING delta AS
SELECT id AS order_id,
       id * 7919 % 100003 AS customer_id,
       CAST(pmod(hash(id), 50000) / 100 AS DECIMAL(9, 2)) AS total
FROM range(1000000);

-- Erase: one customer asks to be forgotten. Their rows are marked, and no file is rewritten.
DELETE FROM orders WHERE customer_id = 4711;

-- A slip: this was meant for one order.
DELETE FROM orders WHERE order_id > 42;

-- Undo it. Version 0 was the load, and version 1 the erasure.
RESTORE TABLE orders TO VERSION AS OF 1;

-- Read the table as it now stands.
SELECT count(*) AS orders, count_if(customer_id = 4711) AS of_the_customer FROM orders;
