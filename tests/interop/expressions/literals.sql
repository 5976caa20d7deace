-- Numbers
1
2147483648
-2147483648
- 2147483648
-(2147483648)
9223372036854775808
1.5
0.05
.5
1.
00012.10
0.0
1e3
1.5E-2
10L
1Y
-128Y
! 128Y
1S
1F
1.5D
1.5BD
1e3BD
1.25e1bd
! 1e400
! 123456789012345678901234567890123456789
1 -1
1- -1

-- Strings
"x"
'a' 'b' "c"
'it''s'
'a\'b'
'a\nb\tc'
'\\'
'\q'
'\%\_'
'\u00e4\U0001F600'
'\101'
'\uD83D\uDE00'
r'a\nb'
R"\d"
hex(X'1aB')
! X'zz'
NULL
true
1 /* a /* b */ c */ + 1

-- Dates and times
DATE'2020'
DATE '2020-2-3'
! DATE'2020-02-30'
TIMESTAMP'2020-01-02T03:04:05.1234567Z'
TIMESTAMP'2020-01-02 03:04:05+01:00'
TIMESTAMP_NTZ'2020-01-02 03:04'
TIMESTAMP_LTZ'2020-01-02'
! TIMESTAMP'nonsense'

-- Precedence
1 + 2 * 3 - 4 / 2
7 DIV 2 + 1
1 + 2 || 3
'1' || '2' = '12'
2 * 3 || 4
-i % 4
~i + 1L
1 | 2 & 4 ^ 8
1 << 2 + 1
l >> 62
l >>> 62
i << 33
NOT b AND b
!b
i == 7
i != 7
i <> 7
i !> 7
i IS DISTINCT FROM 7 AND b
i IS NOT DISTINCT FROM NULL OR b
i = 7 IS NULL
i BETWEEN 0 AND 10 AND b
n::string::binary
i::bigint + 1
`i`
I + T.Z * 0
t.st.x
ST.y
! nope
! t.nope
! st.nope
! nope(1)
! 1 +
