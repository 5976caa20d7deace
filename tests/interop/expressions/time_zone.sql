SET spark.sql.session.timeZone = America/Los_Angeles
CAST(ts AS DATE)
CAST(dt AS TIMESTAMP)
CAST(ntz AS TIMESTAMP)
CAST(CAST(ntz AS TIMESTAMP) AS LONG)
CAST(ts AS TIMESTAMP_NTZ)
CAST(ts AS DOUBLE)
CAST(0 AS TIMESTAMP)
TIMESTAMP'2024-07-01 12:00:00Z'
TIMESTAMP'2150-07-01 12:00:00Z'
ts > ntz
dt < ts
hour(ts)
hour(ntz)
day(ts)
hour('2024-07-01 12:00:00Z')
current_timezone()
ts + INTERVAL 1 DAY
ts - INTERVAL 1 DAY
ts - INTERVAL 24 HOURS
ts - INTERVAL 23 HOURS
ts - INTERVAL 9 HOURS
ts - INTERVAL 7 HOURS
ts + INTERVAL 1 MONTH
ntz + INTERVAL 1 HOUR
dt + INTERVAL 36 HOURS
CAST(ts - TIMESTAMP'2024-03-09 10:30:45' AS LONG)
CAST(ts - dt AS DECIMAL(20,6))
timestampadd(HOUR, -10, ts)
timestampadd(HOUR, -30, ts)
timestampadd(DAY, -1, ts)
timestampdiff(HOUR, '2024-03-10', ts)
months_between(ts, dt)
date_trunc('DAY', ts)
date_trunc('HOUR', ts)
date_trunc('week', ntz)
unix_timestamp(ts)
unix_timestamp(dt)
unix_timestamp(ntz)
unix_timestamp('2024-11-03 01:30:00')
from_unixtime(z)
date_format(ts, 'yyyy-MM-dd HH:mm XXX Z x')
date_format(ntz, 'HH:mm')
to_timestamp('2024-03-10 02:30', 'yyyy-MM-dd HH:mm')
to_timestamp('2024-03-10 02:30 +01:00', 'yyyy-MM-dd HH:mm XXX')
to_date('2024-03-10 02:30Z', 'yyyy-MM-dd HH:mmX')
to_date(ts)
make_timestamp(2024, 3, 10, 2, 30, 0)
from_utc_timestamp(ts, 'Asia/Kolkata')
to_utc_timestamp(ts, 'Europe/Oslo')
convert_timezone('UTC', ntz)
timestamp_seconds(z)
unix_micros(ts)
