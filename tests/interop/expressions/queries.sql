-- Names
SELECT K, A.v, `g` AS `My Name` FROM a
SELECT 1, 'x', k + 1, -k, upper(g), CAST(k AS STRING), CAST(k + 1 AS BIGINT), k IS NULL, k <> 1, g || 'x', 1.50, NULL, k IN (1, 2) FROM a
SELECT count(*), count(DISTINCT k), SUM(v) FROM a
SELECT a.k, c.k, a.k FROM a JOIN c ON a.k = c.k
! SELECT k FROM a JOIN c ON a.k = c.k
! SELECT a.k FROM a AS x
SELECT * FROM (SELECT 1 AS n, 2 AS N)
! SELECT n FROM (SELECT 1 AS n, 2 AS N)
SELECT st.*, T.id FROM t
SELECT * EXCEPT (V, g) FROM a
SELECT c.*, a.g FROM a, c WHERE a.k = c.k AND v > w
SELECT k + 1 AS next, next * 2 AS twice FROM a
SELECT v AS k, k + 1 AS next FROM a
! SELECT k AS j FROM a WHERE j = 1
SELECT st.x FROM (SELECT 5 AS x, named_struct('x', 6) AS st) AS st
SELECT value, date, timestamp, interval, top, user, year FROM VALUES (1, 2, 3, 4, 5, 6, 7) AS changes(value, date, timestamp, interval, top, user, year)
WITH Q AS (SELECT k FROM a), r(j) AS (SELECT k + 1 FROM q) SELECT * FROM Q JOIN R ON k = j
WITH a AS (SELECT k * 2 AS k FROM a) SELECT x.k, y.k AS other FROM a x JOIN a y ON x.k < y.k
WITH q AS (SELECT 1 AS x) SELECT * FROM (WITH q AS (SELECT 2 AS x) SELECT * FROM q), q
! WITH q AS (SELECT 1), q AS (SELECT 2) SELECT * FROM q

-- VALUES and range
VALUES (1, 'a'), (2.5, NULL), (3L, 'c')
VALUES 1, 2, -3
! VALUES (1), ('2')
! VALUES (1), (1, 2)
! VALUES (1 / 0)
VALUES (array(1), named_struct('a', 1), map(1, 2)), (array(1.5), named_struct('a', 2L), NULL)
VALUES (DATE'2020-01-01', NULL), (TIMESTAMP'2020-01-01 01:00', NULL)
SELECT * FROM VALUES 'a', upper('b') AS v(x)
! SELECT * FROM VALUES (1, 2) AS v(x)
SELECT * FROM range(3)
SELECT r.n FROM range(10, 0, -4) AS r(n)
SELECT count(*) FROM range(5, 5)
! SELECT * FROM range(1, 2, 0)

-- Filters
SELECT id FROM t WHERE z <> 0 AND i / z > 0
SELECT id FROM t WHERE z = 0 OR i / z > 0
SELECT id FROM t WHERE id < 3 AND CAST(n AS INT) > 0
SELECT id FROM (SELECT * FROM t WHERE z <> 0) WHERE i / z > 0
SELECT id FROM (SELECT id, CAST(n AS INT) AS number FROM t WHERE id < 3) WHERE number > 0
SELECT id FROM t WHERE b AND NULL
! SELECT id FROM t WHERE i
SELECT k FROM a WHERE k > 1 AND k >= 3 AND k < 10 AND 5 >= k
SELECT k FROM a WHERE NOT (k IN (1, 2, 3, 4) AND k IN (5, 6, 7, 8))
! SELECT k FROM a WHERE sum(v) > 1

-- Order
SELECT k, v FROM a ORDER BY k, v DESC
SELECT k, v FROM a ORDER BY k DESC, 2
SELECT k FROM a ORDER BY k NULLS LAST LIMIT 3 OFFSET 4
SELECT g FROM a ORDER BY v DESC NULLS FIRST, a.k
SELECT -v AS k FROM a ORDER BY k
SELECT g, k FROM a ORDER BY ALL
SELECT DISTINCT k + 1 AS j FROM a ORDER BY j + 1 DESC
! SELECT DISTINCT k FROM a ORDER BY v
! SELECT k FROM a ORDER BY 2
! SELECT k FROM a LIMIT -1
SELECT k FROM a LIMIT 0
SELECT id FROM floats ORDER BY x, id
SELECT id FROM t ORDER BY arr DESC
! SELECT id FROM t ORDER BY mp

-- Joins
SELECT * FROM a LEFT JOIN c ON a.k = c.k AND w > 5
SELECT * FROM a RIGHT JOIN c ON a.k <=> c.k
SELECT * FROM a FULL JOIN c ON a.v < c.w
SELECT * FROM a LEFT JOIN c ON a.k = c.k WHERE coalesce(w, 0) = 0
SELECT * FROM a LEFT JOIN (SELECT k, 1 AS one FROM c) c ON a.k = c.k WHERE one IS NULL
SELECT * FROM a FULL JOIN c ON false
SELECT * FROM a JOIN c USING (K)
SELECT *, a.k AS ak, c.k AS ck FROM a FULL JOIN c USING (k)
SELECT c.* FROM a RIGHT JOIN c USING (k)
SELECT * FROM a NATURAL LEFT JOIN c
! SELECT * FROM a JOIN c USING (v)
SELECT * FROM a LEFT SEMI JOIN c ON a.k = c.k
SELECT * FROM a ANTI JOIN c USING (k)
SELECT count(*) FROM a CROSS JOIN c, range(2)
SELECT a.k, w FROM a JOIN (c JOIN range(3) r ON c.k = r.id) ON a.k + 1 = r.id
SELECT p.id, q.id AS other FROM floats p JOIN floats q ON p.x = q.x
SELECT a.k FROM a JOIN c ON CAST(a.k AS STRING) = c.k AND w <> 10 AND v / (w - 10) < 0

-- Set operations
SELECT k FROM a UNION SELECT k FROM c
SELECT k, g FROM a UNION ALL SELECT 1.5, NULL UNION ALL SELECT w, 'z' FROM c
SELECT 1 AS x UNION ALL SELECT '2'
! SELECT 1 UNION ALL SELECT true
! SELECT 1 UNION SELECT 1, 2
SELECT k FROM a INTERSECT SELECT k FROM c
SELECT k FROM a INTERSECT ALL SELECT k FROM c
SELECT k, v FROM a EXCEPT SELECT * FROM c
SELECT k FROM a EXCEPT ALL SELECT k FROM c
SELECT k FROM a MINUS SELECT 1 UNION SELECT 9 INTERSECT SELECT 9 ORDER BY k DESC LIMIT 3
SELECT x FROM floats UNION SELECT 0

-- Aggregates
SELECT typeof(max(k)) FROM a
SELECT if(true, 1, max(k)), false AND count(*) > 0 FROM a WHERE k > 9
SELECT g, count(*), count(v), sum(v), avg(v), mean(k), min(k), max(g) FROM a GROUP BY g
SELECT count(*), sum(v), avg(v), min(g), collect_list(v), count_if(v > 1), median(v) FROM a WHERE k > 9
SELECT count(k, v), count(DISTINCT k, v), count(NULL), sum(DISTINCT v), avg(DISTINCT v), sum(NULL), max(NULL) FROM a
SELECT sum(v) FILTER (WHERE g = 'p') AS p, count(*) FILTER (WHERE k > 1) AS many, count_if(v > 10) FROM a
SELECT sum(y), sum(i), sum(m), avg(m), avg(i), sum(f), sum(DISTINCT m), avg(DISTINCT m) FROM t
! SELECT sum(l) FROM t WHERE l > 0
SELECT sum(l) FROM t WHERE id < 3
! SELECT sum(x) FROM VALUES (99999999999999999999999999999999999999), (99999999999999999999999999999999999999), (99999999999999999999999999999999999999), (99999999999999999999999999999999999999) AS v(x)
SELECT sum(CAST(m AS DECIMAL(38,18))) AS total, avg(CAST(m AS DECIMAL(38,18))) AS mean, avg(CAST(m AS DECIMAL(30,2))) AS short FROM t
SELECT sum(n), avg(n) FROM t WHERE id < 3
! SELECT sum(b) FROM t
SELECT min(s), max(dt), min(ts), max(bin), min(b), max(arr), min(st), max(m) FROM t
SELECT b, min(s), max(dt), min(ts), max(bin), max(arr), min(st), max(m) FROM t GROUP BY b
SELECT g, min(x) + 0 AS least, max(x), count(DISTINCT x) FROM floats GROUP BY g
SELECT x, count(*) FROM floats GROUP BY x
SELECT DISTINCT x FROM floats
SELECT bool_and(b), every(b), bool_or(b), any(b), some(b), bit_and(z), bit_or(z), bit_xor(i) FROM t
SELECT k, sort_array(collect_list(v)) AS list, sort_array(collect_set(v)) AS set, size(array_agg(g)) AS n, size(collect_list(DISTINCT v)) FROM a GROUP BY k
SELECT first(g), last(g), first_value(v), last_value(v), any_value(k) FROM a WHERE k = 5
SELECT first(v, true) AS one, last(v) IGNORE NULLS AS other FROM a WHERE k IN (2, 3)
SELECT max_by(g, v), min_by(v, k * v), max_by(k, NULL) FROM a
SELECT k, round(stddev(v), 9), round(std(v), 9), round(stddev_samp(v), 9), stddev_pop(v), variance(v), var_samp(v), var_pop(v) FROM a GROUP BY k
SELECT round(corr(k, v), 9), round(covar_pop(k, v), 9), round(covar_samp(k, v), 9), median(v), percentile(v, 0.7) AS high FROM a
SELECT k % 2 AS odd, sum(v) FROM a GROUP BY odd
SELECT k % 2 + 1, upper(g), count(*) FROM a GROUP BY K % 2, 2
SELECT 1 AS one, g, max(v) + 1 FROM a GROUP BY ALL
SELECT 'x' AS label, count(*) FROM a WHERE k > 9 GROUP BY label
SELECT k * 0 AS k FROM a GROUP BY k
SELECT st.x, count(*) FROM t GROUP BY st.x
SELECT st, arr FROM t GROUP BY st, arr
! SELECT g, v FROM a GROUP BY g
! SELECT k, count(*) FROM a
! SELECT sum(sum(v)) FROM a
! SELECT count(*) FROM a GROUP BY 1
SELECT g, sum(v) AS v FROM a GROUP BY g HAVING v > 10 AND min(k) = 1
SELECT g, sum(v) AS v FROM a GROUP BY g HAVING sum(v) > 20
SELECT max(v) AS k FROM a GROUP BY k HAVING k > 2
SELECT 1 FROM a HAVING count(*) > 1
SELECT 1 FROM a HAVING true
SELECT g FROM a GROUP BY g ORDER BY sum(v) DESC, g
SELECT sum(v) AS total, total + 1 AS more FROM a
SELECT g, k, sum(v), grouping(g), grouping(k) FROM a GROUP BY ROLLUP (g, k)
SELECT g, k, count(k) FROM a GROUP BY g, k WITH CUBE
SELECT g, k + 1, count(*) FROM a GROUP BY GROUPING SETS ((g), (g, k + 1), (), (g))
! SELECT grouping(g) FROM a GROUP BY g

-- Windows
SELECT k, v, row_number() OVER (PARTITION BY k ORDER BY v DESC) AS n, rank() OVER (ORDER BY k) AS r, dense_rank() OVER (ORDER BY k DESC) AS d FROM a
SELECT percent_rank() OVER w AS p, cume_dist() OVER w AS c, ntile(3) OVER w AS n FROM a WINDOW w AS (ORDER BY k, v)
SELECT id, lag(i) OVER w AS back, lead(s, 2, 'none') OVER w AS ahead, lag(z, -1, id) OVER w AS own, lag(arr) OVER w AS list FROM t WINDOW w AS (ORDER BY id)
SELECT id, lag(x) IGNORE NULLS OVER w AS back, last(x, true) OVER w AS filled, first(x) OVER w AS head, nth_value(x, 3) OVER w AS third FROM floats WINDOW w AS (ORDER BY id)
SELECT k, sum(v) OVER (ORDER BY k) AS running, sum(v) OVER () AS total, avg(v) OVER (PARTITION BY g) AS mean, count(*) OVER (PARTITION BY k) AS copies FROM a
SELECT id, sum(x) OVER w AS total, avg(x) OVER w AS mean, max(x) OVER w AS most, count(x) OVER w AS n, collect_list(x) OVER w AS list FROM floats WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)
SELECT id, sum(z) OVER w AS total, sum(m) OVER w AS exact, avg(m) OVER w AS mean, min(s) OVER w AS least, bool_and(b) OVER w AS every FROM t WINDOW w AS (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING)
SELECT k, sum(v) OVER (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS near, max(v) OVER (ORDER BY k DESC RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS rest FROM a
SELECT id, count(*) OVER (ORDER BY dt RANGE 9000 PRECEDING) AS days, count(*) OVER (ORDER BY ts RANGE INTERVAL 200 DAYS PRECEDING) AS span FROM t
SELECT id, rank() OVER (ORDER BY x) AS r, count(*) OVER (PARTITION BY x) AS n FROM floats
SELECT g, sum(v) / sum(sum(v)) OVER () AS share, rank() OVER (ORDER BY count(*)) AS r FROM a GROUP BY g
SELECT k, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v DESC) AS n FROM a) WHERE n = 1
! SELECT row_number() OVER () FROM a
! SELECT rank() FROM a
! SELECT k FROM a WHERE row_number() OVER (ORDER BY k) = 1
! SELECT count(DISTINCT k) OVER () FROM a
SELECT t.id FROM t JOIN a ON z <> 0 AND k < i / z
SELECT t.id FROM t LEFT JOIN a ON z * k <> 0 AND v < i / z
SELECT min(f), max(f), min(m), max(i) FROM t WHERE id > 2
SELECT k, corr(k, v), covar_samp(k, v) FROM a WHERE k = 3 GROUP BY k
SELECT /*+ BROADCAST(c) */ count(*) FROM a JOIN c USING (k)
