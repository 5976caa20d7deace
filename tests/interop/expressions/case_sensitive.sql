SET spark.sql.caseSensitive = true
i
! I
! T.i
st.Y
! st.y
UPPER(s)
SELECT n, N FROM (SELECT 1 AS n, 2 AS N)
WITH q AS (SELECT 1 AS x), Q AS (SELECT 2 AS x) SELECT Q.x FROM q, Q
SELECT k AS K FROM a ORDER BY k DESC
