import { tableRows, type Version } from "../api/tables";
import { time } from "../common/format";
import { Grid, type GridColumn, numeric } from "../common/Grid";
import { useLoad } from "../common/hooks";
import { Badge, Empty, Loaded, Panel } from "../common/States";

interface Audited {
  committed_at: string;
  version: Version | null;
  operation: string | null;
  user_name: string | null;
  reason: string | null;
  statement: string | null;
  rows_inserted: number | null;
  rows_updated: number | null;
  rows_deleted: number | null;
}

const LIMIT = 1000;

const COLUMNS: GridColumn<Audited>[] = [
  { title: "Committed", cell: (it) => time(it.committed_at) },
  { title: "Version", cell: (it) => it.version?.toString() ?? "–", class: "value dim" },
  {
    title: "Operation",
    cell: (it) => (
      <span title={it.statement ?? ""}>
        <Badge>{it.operation ?? "unknown"}</Badge> {it.reason ?? <code>{it.statement}</code>}
      </span>
    ),
    class: "wide cut",
  },
  { title: "By", cell: (it) => it.user_name ?? "–" },
  numeric("Inserted", (it) => it.rows_inserted || null),
  numeric("Updated", (it) => it.rows_updated || null),
  numeric("Deleted", (it) => it.rows_deleted || null),
];

export function Commits({ table }: { table: string }) {
  const commits = useLoad(table, () => tableRows<Audited>(table, `/audit?limit=${LIMIT}`));
  return (
    <Panel title={commits.value?.length === LIMIT ? "The latest commits" : "Commits"}>
      <Loaded from={commits}>
        {(rows) =>
          rows.length ? (
            <Grid label="Commits" columns={COLUMNS} rows={rows} />
          ) : (
            <Empty title="No commits">Nothing has been written to this table.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
