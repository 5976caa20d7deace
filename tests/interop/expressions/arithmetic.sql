-- Integers
! i + 1
i + 1L
i - 1
! i * 2
! y + 1Y
y + 1
! y - 1Y
! h * 2S
h + y * 0Y
! l + 1
! l - 1
! -l
! -y
-i
+i
! abs(l)
abs(i)
! abs(y)
i / 2
! i / z
! i % z
! i DIV z
i DIV 2
! l DIV -1
l % -1
i % 3
i % -3
y % 5Y
pmod(i, 3)
pmod(i, -3)
! pmod(i, z)
mod(i, 4)
! 1 / 0
NULL / 0
! 1.0 / 0
! 1D / 0
! 0D % 0
l / 3
y / 2Y
i & 5
i | l
y ^ 3Y
~y
! i & 1.5

-- NULL, strings and other types
NULL + NULL
NULL + 1
NULL * 1.5
m / NULL
NULL DIV NULL
-NULL
'1' + 1
! '1.5' + 1
'1.5' + 1.0
! '1' + '2'
! '4' / '2'
'7' / 2
! '7.5' / 2
'7' DIV 2
'7' % 4
-'3'
! n + 1
! '1' + NULL
! true + 1
! b * 2
! bin + 1
! arr + 1
! 7.5D DIV 2

-- Floats
f + 1
f + 1F
f * 1L
f + 1.5
f / 2F
d + 1
d * -1
-d
d % 2
pmod(-7.5D, 2)
f - f
1e308 * 10
abs(f)
abs(d)
0.1D + 0.2D
0.1F + 0.2F

-- Decimals
m + 1
m + i
m + y
m + 1Y
m + 1L
m + l
m - 0.0001
m * m
m * 100
m * (50 + 50)
m * CAST(100 AS INT)
m / 3
m / 7.0
1 / m
! m / z
m % 7
m % 0.7
pmod(m, 7)
m DIV 2
m DIV 0.001
-m
abs(m)
m + d
1.0 / 3
2.0 / 3
-2.0 / 3
0.1 + 0.2
i * 1.5
l * 1.5
l / 1.5
CAST(m AS DECIMAL(38,18)) * CAST(m AS DECIMAL(38,18))
CAST(m AS DECIMAL(38,18)) / CAST(7 AS DECIMAL(38,18))
CAST(m AS DECIMAL(38,18)) + CAST(1 AS DECIMAL(38,0))
CAST(m AS DECIMAL(38,10)) - CAST(0.5 AS DECIMAL(38,37))
CAST(m AS DECIMAL(38,30)) % CAST(7 AS DECIMAL(38,0))
! 99999999999999999999999999999999999999 + 1
99999999999999999999999999999999999999 - 1
! 99999999999999999999999999999999999999 * 10
! 99999999999999999999999999999999999999 / 3
9999999999999999999999999999999 / 7
0.99999999999999999999999999999999999999 * 0.99999999999999999999999999999999999999
0.00000005 * 0.1
CAST(0 AS DECIMAL(20,10))

-- Attempts
try_add(i, 1)
try_subtract(l, 1)
try_multiply(y, 2Y)
try_divide(i, z)
try_divide(m, z)
try_mod(i, z)
! try_add(1, 1 / 0)

-- Rounding
round(m)
round(m, 2)
round(m, 5)
round(m, -1)
round(m, -5)
bround(m, 2)
round(d)
bround(d)
round(f)
round(2.5)
round(-2.5)
bround(3.5)
round(1.005D, 2)
round(0.285D, 2)
round(1e300, -299)
round(-0.4D)
round(0.15F, 1)
round(z * 5, -1)
bround(25, -1)
! round(i, -1)
round(i, 2)
round(l, -30)
round('2.567', 2)
! round(m, z)
round(NULL)
ceil(m)
floor(m)
ceiling(d)
floor(f)
ceil(i)
floor(l)
ceil('1.2')
ceil(m, 1)
floor(m, -1)
floor(i, -2)
ceil(1.25D, 1)
ceil(12BD)
floor(-0.1)
rint(d)
sign(i)
signum(d)
negative(m)
positive(m)

-- Functions
sqrt(i)
cbrt(27)
round(exp(z), 9)
round(expm1(z), 9)
round(ln(i), 9)
round(log(i), 9)
log(2, 8)
log(0, 8)
log10(1000)
log10(z * 0)
log2(8)
log1p(-1)
ln(d) > 0
pow(2, z)
power(d, 0)
pow(1, d)
pow(0, -1)
round(sin(z), 9)
round(cos(z), 9)
round(tan(z), 9)
round(asin(z), 9)
round(acos(z), 9)
round(atan(z), 9)
round(atan2(d, -1), 9)
round(sinh(z), 9)
round(cosh(z), 9)
round(tanh(z), 9)
degrees(pi())
radians(180)
e()
hypot(3, 4)
factorial(i)
sqrt('4')
! sqrt(true)
! sqrt(1, 2)
shiftleft(y, 4)
shiftright(i, 1)
shiftrightunsigned(i, 1)
rand() < 1
random() >= 0
