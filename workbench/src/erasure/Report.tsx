import { tableRows } from "../api/tables";
import { sentence } from "../common/format";
import { Grid, type GridColumn, numeric } from "../common/Grid";
import { useLoad } from "../common/hooks";
import { Badge, Loaded, Panel } from "../common/States";

interface Line {
  section: "result" | "remains" | "checked" | "unseen";
  item: string;
  files: number | null;
  detail: string;
}

const TONES = { result: "good", remains: "bad", checked: "good", unseen: "warn" } as const;

const COLUMNS: GridColumn<Line>[] = [
  { title: "Status", cell: (it) => <Badge tone={TONES[it.section]}>{it.section}</Badge> },
  { title: "Place", cell: (it) => sentence(it.item) },
  numeric("Files", (it) => it.files),
  { title: "Detail", cell: (it) => sentence(it.detail), class: "wide" },
];

export function Report({ table, request }: { table: string; request: string }) {
  const lines = useLoad(request, () =>
    tableRows<Line>(table, `/erasures/${encodeURIComponent(request)}/report`),
  );
  return (
    <Panel title={`Report of ${request}`}>
      <Loaded from={lines}>
        {([result, ...others]) => (
          <>
            <p class="notice good">
              <strong>{sentence(`${result?.item}: ${result?.detail}.`)}</strong>
            </p>
            <Grid label="Report" columns={COLUMNS} rows={others} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
