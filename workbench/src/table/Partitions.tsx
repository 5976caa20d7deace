import { type PartitionHealth, tableRows } from "../api/tables";
import { bytes, duration, partitionName } from "../common/format";
import { Grid, type GridColumn, numeric, share } from "../common/Grid";
import { useLoad } from "../common/hooks";
import { Empty, Loaded, Panel } from "../common/States";

const LAG = "compaction_lag_seconds";

const COLUMNS: GridColumn<PartitionHealth>[] = [
  { title: "Partition", cell: (it) => partitionName(it.partition), class: "value wide" },
  numeric("Live rows", (it) => it.live_rows),
  numeric("Dead rows", (it) => it.dead_rows),
  share("Dead fraction", (it) => it.delete_density),
  numeric("Files", (it) => it.data_files),
  numeric("Vectors", (it) => it.deletion_vectors),
  numeric("Delete files", (it) => it.position_delete_files + it.equality_delete_files),
  numeric("Size", (it) => it.data_bytes, bytes),
  {
    title: "Oldest delete",
    number: (it) => it[LAG] ?? -1,
    cell: (it) =>
      it[LAG] === null
        ? "–"
        : `${it.estimates.includes(LAG) ? "≥ " : ""}${duration(Math.max(it[LAG], 1) * 1000)}`,
  },
];

export function Partitions({ table }: { table: string }) {
  const partitions = useLoad(table, () => tableRows<PartitionHealth>(table, "/health/partitions"));
  return (
    <Panel title="Partitions">
      <Loaded from={partitions}>
        {(rows) =>
          rows.length ? (
            <Grid label="Partitions" columns={COLUMNS} rows={rows} />
          ) : (
            <Empty title="No partitions">The table has no rows.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
