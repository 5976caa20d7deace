#!/usr/bin/env bash
# A day in an event lake: batches arrive twice and late, events move to another account, and the
# privacy team sends its list. It works in the current folder; `scripts/example event-lake` runs it.
set -euo pipefail

# Shows a command, and runs it.
rowmark() {
  printf '\n$ rowmark'
  for word; do
    if [[ $word == *' '* ]]; then printf ' "%s"' "$word"; else printf ' %s' "$word"; fi
  done
  echo
  command "${ROWMARK:-rowmark}" "$@"
}

apply() {
  rowmark apply events "$@" --key event_id --sequence version --op-column op
}

echo "# A week of events. A retried upload brought 500 of them twice."
rowmark sql "CREATE TABLE events PARTITIONED BY (day) AS
  SELECT id % 70000 AS event_id, date_add(DATE '2026-03-01', int(id % 70000 DIV 10000)) AS day,
         concat('user-', id % 70000 * 7919 % 1000) AS user_id, 'click' AS kind, 1 AS version
  FROM range(70500)"
rowmark dedupe events --key event_id --reason "retried upload"

echo -e "\n# The stream brings a new event, a correction and a retraction. Its batch comes twice."
cat >batch-1.csv <<CSV
op,event_id,day,user_id,kind,version
I,70000,2026-03-08,anonymous-5,signup,1
U,1,2026-03-01,user-919,purchase,3
D,2,,,,3
CSV
apply batch-1.csv --batch-id batch-1
apply batch-1.csv --batch-id batch-1

echo -e "\n# The identity service finds out whose the anonymous events are."
rowmark sql "UPDATE events SET user_id = 'user-42' WHERE user_id = 'anonymous-5'" \
  --reason "identity resolution" --agent identity-service

echo -e "\n# The privacy team sends its list, from a spreadsheet. The rows are hidden at once."
printf 'User ID\r\nuser-42\r\nuser-43\r\n' >forget.csv
rowmark erase events --keys forget.csv --reason "GDPR 17" --requested-by privacy-team --due 14d

echo -e "\n# Late events revive neither the retracted event nor the erased user's."
cat >batch-2.csv <<CSV
op,event_id,day,user_id,kind,version
U,2,2026-03-01,user-838,view,2
U,70000,2026-03-08,user-42,signup,2
CSV
apply batch-2.csv --batch-id batch-2

echo -e "\n# At night the open requests are completed, and an auditor checks the result."
rowmark erasures events --complete
request=$(command "${ROWMARK:-rowmark}" --output csv erasures events | tail -1 | cut -d, -f1)
rowmark verify events "$request" --keys forget.csv

echo -e "\n# Analysts see the right rows, and the trail outlives the versions that had to go."
rowmark sql "SELECT kind, count(*) AS events FROM events GROUP BY kind ORDER BY kind"
rowmark sql "SELECT operation, reason, source_batch, rows_inserted, rows_updated, rows_deleted
  FROM events.audit"
