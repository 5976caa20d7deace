import { useState } from "preact/hooks";
import { type Called, call } from "../api/jobs";
import { tableRows } from "../api/tables";
import { time } from "../common/format";
import { Grid, type GridColumn, numeric } from "../common/Grid";
import { useLoad, useTask } from "../common/hooks";
import { Badge, Busy, Empty, Failure, Loaded, Panel, Remarks } from "../common/States";
import { useGuard } from "../shell/identity";
import { NewRequest } from "./NewRequest";
import { Report } from "./Report";

interface Request {
  request: string;
  state: string;
  due_at: string;
  is_overdue: boolean;
  subject: string;
  num_rows: number;
  requested_by: string;
  reason: string;
}

const STATES = ["authorised", "hidden", "purged", "cleaned", "verified"];

export function Erasures({ table }: { table: string }) {
  const requests = useLoad(table, async () =>
    (await tableRows<Request>(table, "/erasures")).reverse(),
  );
  const completion = useTask<Called<Request>>();
  const [isAsking, setAsking] = useState(false);
  const [shown, show] = useState<string>();
  const hasOpen = requests.value?.some((it) => it.state !== "verified");

  const columns: GridColumn<Request>[] = [
    { title: "Request", cell: (it) => it.request, class: "value" },
    { title: "State", cell: (it) => <Progress state={it.state} /> },
    { title: "Subject", cell: (it) => it.subject, class: "value dim" },
    numeric("Rows", (it) => it.num_rows),
    { title: "Requested by", cell: (it) => it.requested_by },
    { title: "Reason", cell: (it) => it.reason, class: "wide" },
    {
      title: "Due",
      cell: (it) =>
        it.is_overdue ? <Badge tone="bad">overdue</Badge> : time(it.due_at).slice(0, 10),
    },
    {
      title: "Report",
      cell: (it) =>
        it.state === "verified" && (
          <button
            type="button"
            aria-pressed={shown === it.request}
            onClick={() => show(it.request)}
          >
            Show
          </button>
        ),
    },
  ];
  const actions = (
    <>
      <button
        type="button"
        {...useGuard("admin", completion.isBusy || !hasOpen)}
        onClick={() => completion.start(() => call("erasures", { table, complete: true }))}
      >
        Complete open requests
      </button>
      <button
        type="button"
        class="primary"
        {...useGuard("admin", isAsking)}
        onClick={() => setAsking(true)}
      >
        New request
      </button>
    </>
  );
  return (
    <>
      {isAsking && <NewRequest table={table} onClose={() => setAsking(false)} />}
      <Panel title="Erasure requests" actions={actions}>
        {completion.isBusy && <Busy>Purging, cleaning and verifying</Busy>}
        {completion.problem && <Failure problem={completion.problem} />}
        <Remarks of={completion.value} />
        <Loaded from={requests}>
          {(rows) =>
            rows.length ? (
              <Grid label="Erasure requests" columns={columns} rows={rows} />
            ) : (
              <Empty title="No requests">
                An erasure removes a person from every file of the table, and proves it.
              </Empty>
            )
          }
        </Loaded>
      </Panel>
      {shown && <Report table={table} request={shown} />}
    </>
  );
}

function Progress({ state }: { state: string }) {
  return (
    <span class={`steps ${state}`}>
      {STATES.map((step, index) => (
        <span key={step} title={step} class={index <= STATES.indexOf(state) ? "reached" : ""} />
      ))}
      {state}
    </span>
  );
}
