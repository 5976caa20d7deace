-- Comparisons
i = 7.0
i = 7.5
i < 7.5
y < 1000
y = 1
l > 9223372036854775806.5
l = 9223372036854775806D
i = '7'
! i = '7.0'
! i = 'x'
m = '12.345'
m > 12.3449
m = 12.345D
f = 1.5
0.1F = 0.1
0.1F = 0.1D
16777217 = 16777216F
d = d
d > 1e308
d = 0
d < 0
f >= 0
d = CAST('NaN' AS DOUBLE)
f - f = d
f - f > 0
d <=> 0
s < 'a'
'é' > 'z'
! n = 42
b = 'true'
! b = 1
b > false
dt = '2024-01-31'
dt = '2024-01-31 10:00'
! dt < 'x'
dt = TIMESTAMP'2024-01-31 00:00'
dt < TIMESTAMP'2024-01-31 00:00:01'
ts > dt
ts > ntz
ts >= '2024-03-10'
! dt = 1
! ts > 0
bin = 'AB'
bin < X'FF'
NULL = NULL
NULL <=> NULL
i <=> NULL
7 <= i
arr = array(3, 1, 2)
arr < array(3L)
arr = arr
st = st
st > named_struct('x', 1, 'Y', 'a')
(i, z) = (7, 0)
(i, z) < (7, 1)
array(d) = array(0D)
! mp = mp
equal_null(i, NULL)
CAST(0.4 AS DECIMAL(38,10)) = CAST(0 AS DECIMAL(38,0))
CAST(m AS DECIMAL(38,0)) > 11.6
! CAST(m AS DECIMAL(38,36)) IS NULL
CAST(0.5 AS DECIMAL(38,37)) < l
CAST(0.00000000000000000000000000000000001 AS DECIMAL(38,37)) > 0

-- IN and BETWEEN
i IN (7, 8)
i IN (7, NULL)
i NOT IN (7, NULL)
i NOT IN (7, 8, 9, 10, 11)
i IN (7.0, 8.5)
i IN ('7', 8)
n IN ('42', 'x')
! n IN (42, 43)
i IN (z, 7)
d IN (0, 1)
d IN (CAST('NaN' AS DOUBLE), 1)
dt IN ('2024-01-31', '2000-02-29')
y IN (1, 1000)
NULL IN (1, 2)
i IN (NULL)
! i IN (true)
(i, z) IN ((7, 0), (1, 1))
arr IN (array(3, 1, 2), array(1))
i IN (1, 2, 3, 7) AND i IN (4, 5, 6, 8)
i IN (1, 2, 3, 7) AND i NOT IN (4, 5, 6, NULL)
i NOT IN (1, 2, 3, 4) OR i NOT IN (5, 6, 7, 8)
i = 7 OR i = 8 OR i = NULL
i = 1 AND i <> 2
i BETWEEN -7 AND 7.5
i NOT BETWEEN z AND NULL
dt BETWEEN '2000-01-01' AND '2024-12-31'
d BETWEEN 0 AND 3

-- Three-valued logic
b AND NULL
b OR NULL
NOT b
NOT NULL
NOT (d > 1)
b IS TRUE
b IS NOT TRUE
b IS FALSE
b IS NOT FALSE
b IS UNKNOWN
b IS NOT UNKNOWN
NULL IS NULL
st IS NULL
isnull(i)
isnotnull(arr)
b AND 'true'
! b AND 1
! NOT 1
! i IS TRUE

-- What is not evaluated cannot fail
z <> 0 AND i / z > 0
z = 0 OR i / z > 0
! i / z > 0 AND z <> 0
id < 3 AND n > 0 AND id > 1 AND 1 / z > 0
id = 3 OR (id > 0 AND CAST(n AS INT) > 0)
NOT (z = 0 OR 1 / z > 0)
false AND 1 / 0 > 0
true OR 1 / 0 > 0
CASE WHEN z <> 0 THEN i / z END
CASE WHEN z = 0 THEN false ELSE i / z > 0 END
CASE WHEN id > 9 THEN 1 / 0 ELSE 1 END
CASE WHEN id > 9 THEN CAST('x' AS INT) END
! CASE WHEN id > 3 THEN 1 / 0 END
CASE WHEN z = 0 THEN 0 WHEN 1 / z > 0 THEN 1 ELSE 2 END
if(z = 0, NULL, i % z)
if(true, 1, 1 / 0)
coalesce(id, 1 / 0)
coalesce(z, CAST(n AS INT))
! coalesce(i, 1 / 0)
nvl2(id, 1, 1 / 0)
i / nullif(z, 0)
if(id > 9, raise_error('no'), 1)
! if(id > 3, raise_error('no'), 1)

-- Choices and their types
CASE z WHEN 0 THEN 'zero' WHEN 2.0 THEN 'two' WHEN NULL THEN 'null' ELSE 'other' END
CASE WHEN b THEN i ELSE m END
CASE WHEN b THEN 1 ELSE '2' END
! CASE WHEN b THEN 1 ELSE 'x' END
CASE WHEN b THEN f ELSE l END
CASE WHEN b THEN dt ELSE ts END
CASE WHEN b THEN NULL END
CASE WHEN b THEN arr ELSE array(1.5) END
CASE WHEN b THEN mp END
CASE WHEN b THEN st WHEN NOT b THEN named_struct('x', 1L, 'Y', 'k') END
! CASE WHEN b THEN st ELSE named_struct('Y', 1, 'x', 'k') END
! CASE WHEN b THEN 1 ELSE true END
! CASE WHEN i THEN 1 END
if(NULL, 1, 2)
! if('true', 1, 2)
coalesce(i, 0)
coalesce(NULL, m, i, 1)
coalesce(y, '5')
coalesce(m, '5')
coalesce(dt, '2020-01-01')
! coalesce(s, 1)
coalesce(NULL, NULL)
coalesce(arr, array(0))
coalesce(st, named_struct('x', 0, 'Y', ''))
coalesce(mp, map('z', 0))
coalesce(CAST(1 AS DECIMAL(38,0)), 0.5)
coalesce(CAST(m AS DECIMAL(38,30)), l)
coalesce(ntz, dt)
nvl(s, 'none')
ifnull(f, 0)
nullif(i, 7L)
nullif(s, '')
nullifzero(z)
zeroifnull(m)
isnan(d)
isnan(f)
nanvl(d, 1)
nanvl(f, 1F)
nanvl(f, 1)
greatest(i, z, NULL)
least(i, z, 0.5)
greatest(d, 1)
least(d, f)
greatest(s, n)
greatest(dt, ts)
! greatest(i, '1')
! greatest(1)
greatest(NULL, NULL)
least(arr, array(1))
CAST(d AS DECIMAL(10,2)) IS NULL
coalesce(CAST(NULL AS INT), 1) * m
