// What maintenance would do, and what it did.

import { type Called, call } from "../api/jobs";
import { tableRows } from "../api/tables";
import { bytes, sentence } from "../common/format";
import { Grid, type GridColumn, numeric } from "../common/Grid";
import { useLoad, useTask } from "../common/hooks";
import { Icon } from "../common/Icon";
import { Badge, Busy, Empty, Failure, Loaded, Panel, Remarks } from "../common/States";
import { useGuard } from "../shell/identity";

interface Action {
  action: string;
  partition: string | null;
  status: keyof typeof TONES;
  reason: string;
  cost_bytes: number;
  gain_dead_rows: number;
  gain_files: number;
}

const TONES = { planned: "", done: "good", deferred: "warn", failed: "bad" } as const;

const COLUMNS: GridColumn<Action>[] = [
  { title: "Action", cell: (it) => sentence(it.action.replaceAll("_", " ")) },
  { title: "Status", cell: (it) => <Badge tone={TONES[it.status]}>{it.status}</Badge> },
  { title: "Partition", cell: (it) => it.partition ?? "–", class: "value" },
  { title: "Reason", cell: (it) => sentence(it.reason), class: "wide" },
  numeric("Writes", (it) => it.cost_bytes || null, bytes),
  numeric("Dead rows gone", (it) => it.gain_dead_rows || null),
  numeric("Files gone", (it) => it.gain_files || null),
];

export function Plan({ table }: { table: string }) {
  const plan = useLoad(table, () => tableRows<Action>(table, "/maintenance"));
  const run = useTask<Called<Action>>();
  const guard = useGuard("admin", run.isBusy || !plan.value?.length);
  const button = (
    <button
      type="button"
      class="primary"
      {...guard}
      onClick={() => run.start(() => call("maintain", { table }))}
    >
      <Icon name="play" />
      Run maintenance
    </button>
  );
  const actions = (planned: Action[]) => {
    const rows = [...(run.value?.rows.filter((it) => it.status !== "deferred") ?? []), ...planned];
    return rows.length ? (
      <Grid label="Maintenance" columns={COLUMNS} rows={rows} />
    ) : (
      <Empty title="Nothing to do">No threshold of this table is crossed.</Empty>
    );
  };
  return (
    <Panel title="Maintenance plan" actions={button}>
      {run.problem && <Failure problem={run.problem} />}
      <Remarks of={run.value} />
      {run.isBusy ? <Busy>Maintaining</Busy> : <Loaded from={plan}>{actions}</Loaded>}
    </Panel>
  );
}
