-- Spark and rowmark disagree on each of these, and the manual says how.
SELECT 3 IN (SELECT * FROM VALUES (1), (NULL)) AS found
SELECT sum(x) FROM VALUES (9223372036854775807), (1), (-1) AS v(x)
SELECT sort_array(array(1))
SELECT 1 WHERE NULL
CAST(2147483647F AS STRING)
99999999999999999999 DIV 1
'Ä' RLIKE '(?i)ä'
'aa' RLIKE '(a)\\1'
TIMESTAMP'10:30:00' IS NULL
CAST(INTERVAL 1 DAY AS STRING)
typeof(INTERVAL 1 HOUR)
to_timestamp('20200102030405678', 'yyyyMMddHHmmssSSS')
SELECT rand() BETWEEN 0 AND 1 AS inside
