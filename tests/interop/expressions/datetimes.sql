-- Arithmetic
dt + 1
1 + dt
dt - z
dt + y
! dt + 1L
! dt + 1.5
dt + NULL
! dt + '1'
! dt + dt
! ts + 1
dt + INTERVAL 1 DAY
dt - INTERVAL 2 WEEKS
dt + INTERVAL 1 MONTH
dt - INTERVAL '1' YEAR
dt + INTERVAL '1-1' YEAR TO MONTH
dt + INTERVAL 24 HOURS
dt + INTERVAL '1 day'
INTERVAL 1 DAY + dt
dt + INTERVAL 1 DAY * z
dt + z * INTERVAL 1 MONTH
dt + (dt - DATE'2000-01-01')
ts + INTERVAL '1 2:03:04.5' DAY TO SECOND
ts + INTERVAL '-1 2' DAY TO HOUR
ts + INTERVAL -'2:03' HOUR TO MINUTE
! ts + INTERVAL '1 25' DAY TO HOUR
ts - INTERVAL 1 DAY 2 HOURS -3 MINUTES
ts + INTERVAL 1.5 SECONDS
ts + INTERVAL 5 MILLISECONDS 7 MICROSECONDS
ts + INTERVAL '2 hours 30 minutes'
ts + INTERVAL 1 YEAR 2 MONTHS
! ts + INTERVAL 1 MONTH 2 DAYS
! ts + INTERVAL 1.5 DAYS
ts + INTERVAL 1 HOUR / 7
ts + INTERVAL 1 HOUR * 1.5
! ts + INTERVAL 1 HOUR / 0
ts + -INTERVAL 1 MINUTE
ts + (INTERVAL 1 DAY - INTERVAL 1 HOUR)
ts + NULL
ntz - INTERVAL 1 MONTH
'2020-01-01' + INTERVAL 1 DAY
'2020-01-01' - INTERVAL 1 HOUR
! '2020-01-01' + INTERVAL 1 MONTH
CAST(dt - DATE'2000-01-01' AS INT)
CAST(dt - '2000-01-01' AS INT)
CAST(ts - ntz AS BIGINT)
ts - ntz > INTERVAL 1 HOUR
dt - DATE'2000-01-01' = INTERVAL 59 DAYS
INTERVAL 1 YEAR = INTERVAL 12 MONTHS
! INTERVAL 1 MONTH > INTERVAL 1 DAY
dt + make_ym_interval(1, z)
ts + make_dt_interval(z, 1, 2, 3.5)
dt + make_dt_interval(z)
date_add(dt, z)
dateadd(ts, 1)
date_add('2020-01-01', '2')
! date_add(dt, 1L)
date_sub(dt, y)
datediff(dt, ts)
date_diff('2020-03-01', '2020-02-01 23:00')
add_months(dt, 1)
add_months(dt, z * 12)
months_between(dt, '2023-11-30')
months_between(ts, ntz, false)
last_day(dt)
next_day(dt, 'we')
next_day(dt, 'Sunday')
! next_day(dt, 'x')
timestampadd(MONTH, z, ts)
timestampadd(QUARTER, 1, dt)
dateadd(WEEK, 1, ntz)
date_add(MILLISECOND, 5, ts)
! timestampadd(EON, 1, ts)
timestampdiff(MONTH, dt, ts)
timestampdiff(MONTH, '2024-01-15 12:00', '2024-02-15 11:59')
timestampdiff(YEAR, '2024-02-15 11:59', '2023-02-15 12:00')
datediff(DAY, ts, ntz)
date_diff(SECOND, ntz, ts)

-- Fields
year(dt)
quarter(ts)
month(ntz)
weekofyear(dt)
day('2020-05-06')
dayofmonth(dt)
dayofyear(dt)
dayofweek(dt)
weekday(dt)
dayname(dt)
monthname(dt)
hour(ts)
hour(dt)
minute(ntz)
second(ts)
! year(1)
! year('x')
extract(YEAR FROM dt)
extract(yearofweek FROM dt)
extract(WEEK FROM ts)
extract(DOW FROM dt)
extract(DOW_ISO FROM dt)
extract(DOY FROM dt)
extract(SECOND FROM ts)
! extract(EPOCH FROM ts)
date_part('hour', ts)
datepart('MON', dt)
trunc(dt, 'year')
trunc(ts, 'MM')
trunc(dt, 'week')
trunc(dt, 'quarter')
trunc(dt, 'day')
date_trunc('second', ts)
date_trunc('MILLISECOND', ts)
date_trunc('minute', ts)
date_trunc('month', dt)
date_trunc('YEAR', ntz)
date_trunc('x', ts)

-- Making them
make_date(2024, 2, 29)
! make_date(2023, 2, 29)
! make_date(2024, id, z)
make_timestamp(2024, 1, 2, 3, 4, 5.678)
make_timestamp(2024, 12, 31, 23, 59, 60)
make_timestamp(2024, 1, 2, 3, 4, 5, 'CET')
! make_timestamp(2024, 1, 2, 24, 0, 0)
make_timestamp_ntz(2024, 1, 2, 3, 4, id)
unix_date(dt)
date_from_unix_date(z)
unix_seconds(ts)
unix_millis(ts)
timestamp_seconds(m)
timestamp_millis(i)
timestamp_micros(i)
! timestamp_millis(l)
convert_timezone('Europe/Oslo', '-08:00', ntz)
! from_utc_timestamp(ts, 'Nowhere')
current_date = CAST(current_timestamp AS DATE)
now() = current_timestamp()
curdate() = current_date()
localtimestamp() > ntz
unix_timestamp() > 0

-- Patterns
date_format(ts, 'yyyy-MM-dd HH:mm:ss.SSS')
date_format(ts, 'yy/M/d H:m:s')
date_format(dt, 'EEEE, MMMM d, y')
date_format(dt, 'E MMM LL D DDD Q')
date_format(ts, 'h hh K k a')
date_format(ts, 'SSSSSSSSS S')
date_format(ts, "yyyy'T''x'''HH[:mm]")
date_format(ts, 'X XX XXX xxx Z')
date_format('2020-01-02', 'yyyyMMdd')
! date_format(dt, 'YYYY')
! date_format(dt, 'ww')
! date_format(dt, 'ddd')
date_format(dt, '')
date_format(dt, NULL)
from_unixtime(z, 'HH:mm:ss')
from_unixtime('86400')
to_date('2020-01-02 03:04')
to_date(ntz)
! to_date('x')
to_date('02/01/2020', 'dd/MM/yyyy')
to_date('2/1/20', 'd/M/yy')
to_date('20200102', 'yyyyMMdd')
to_date(20200102, 'yyyyMMdd')
! to_date('2020-1-2', 'yyyy-MM-dd')
! to_date('2021-02-29', 'yyyy-MM-dd')
! to_date('2020-01-02 x', 'yyyy-MM-dd')
to_date('2 jan 2020', 'd MMM yyyy')
to_date('March 2020', 'MMMM yyyy')
to_date('2020-060', 'yyyy-DDD')
! to_date('Mon 2020', 'E yyyy')
to_date(ts, 'yyyy')
try_to_date('x')
try_to_date('x', 'yyyy')
to_timestamp('2020-01-02')
to_timestamp(1.5)
to_timestamp('01:02 PM', 'hh:mm a')
to_timestamp('12:02', 'hh:mm')
! to_timestamp('13:02 AM', 'HH:mm a')
to_timestamp('2020-01-02T03:04:05.12', "yyyy-MM-dd'T'HH:mm:ss.SSS")
to_timestamp('2020-01-02', 'yyyy-MM-dd[ HH:mm]')
to_timestamp('20200102030405', 'yyyyMMddHHmmss')
to_timestamp('2020 +0130', 'yyyy Z')
! to_timestamp('24', 'HH')
to_timestamp_ltz('2020', 'yyyy')
to_timestamp_ntz('2020-01-02 03:04:05')
to_timestamp_ntz('2020 3', 'yyyy H')
try_to_timestamp(n)
try_to_timestamp('2020-13', 'yyyy-MM')
unix_timestamp(ts)
! unix_timestamp('2020-01-02')
to_unix_timestamp('2020-01-02', 'yyyy-MM-dd')
