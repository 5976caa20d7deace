import { type Called, call } from "../api/jobs";
import { tableRows } from "../api/tables";
import { bytes, count, duration, percent } from "../common/format";
import { useLoad, useTask } from "../common/hooks";
import { Failure, Loaded, Panel, Prose } from "../common/States";
import { useGuard } from "../shell/identity";
import { Chart } from "./Chart";
import { HeatMap } from "./HeatMap";
import { Plan } from "./Plan";

interface Line {
  metric: string;
  value: number | null;
  is_estimate: boolean;
  detail: string | null;
}

interface Sample {
  recorded_at: string;
  kind: "scan" | "debt";
  live_rows: number;
  dead_rows: number | null;
  scan_ms: number | null;
}

const FIGURES: [string, string, (value: number) => string][] = [
  ["delete_density", "Dead rows", percent],
  ["live_rows", "Live rows", count],
  ["data_files", "Data files", count],
  ["reclaimable_bytes", "Reclaimable", bytes],
  ["compaction_lag_seconds", "Oldest delete", (seconds) => duration(Math.max(seconds, 1) * 1000)],
  ["planning_ms", "Planning", duration],
  ["write_amplification", "Write amplification", (ratio) => `${ratio.toFixed(1)}×`],
];

export function Health({ table }: { table: string }) {
  const lines = useLoad(table, () => tableRows<Line>(table, "/health"));
  return (
    <Loaded from={lines}>
      {(lines) => (
        <>
          <Figures lines={lines} />
          <HeatMap table={table} />
          <OverTime table={table} />
          <Plan table={table} />
        </>
      )}
    </Loaded>
  );
}

function Figures({ lines }: { lines: Line[] }) {
  const details = (metric: string) =>
    lines.flatMap((line) => (line.metric === metric && line.detail) || []);
  const advice = details("advice").filter((text) => !text.startsWith("`rowmark maintain`"));
  const isHealthy = advice[0]?.includes("is healthy");
  const demands = details("shuts_out").map((text) =>
    text.replace("readers without support for ", ""),
  );
  return (
    <>
      <dl class="figures">
        {FIGURES.map(([metric, label, format]) => {
          const { value, is_estimate } = lines.find((line) => line.metric === metric) ?? {};
          return (
            <div key={metric} class="panel" title={is_estimate ? "An estimate" : undefined}>
              <dt>{label}</dt>
              <dd>
                {typeof value === "number" ? `${is_estimate ? "≈ " : ""}${format(value)}` : "–"}
              </dd>
            </div>
          );
        })}
      </dl>
      <div class={isHealthy ? "notice good" : "notice warn"} role="status">
        {advice.map((text) => (
          <strong key={text}>
            <Prose text={`${text}.`} />
          </strong>
        ))}
        {demands.length > 0 && (
          <p>Readers need support for {new Intl.ListFormat("en").format(demands)}.</p>
        )}
      </div>
    </>
  );
}

function OverTime({ table }: { table: string }) {
  const samples = useLoad(table, () => tableRows<Sample>(table, "/health/history"));
  const probe = useTask<Called<Line>>();
  const guard = useGuard("write", probe.isBusy);
  const cost = probe.value?.rows.find((line) => line.metric === "scan_cost_of_deletes")?.value;
  const points = (all: Sample[], value: (sample: Sample) => number | null) =>
    all.flatMap((sample): [number, number][] => {
      const figure = value(sample);
      return figure === null ? [] : [[Date.parse(sample.recorded_at) / 1000, figure]];
    });
  const density = ({ dead_rows, live_rows }: Sample) =>
    dead_rows === null ? null : dead_rows / Math.max(1, dead_rows + live_rows);
  const probing = (
    <>
      {cost && <span class="dim">Deletes make a scan take {cost.toFixed(2)}× as long</span>}
      <button
        type="button"
        {...guard}
        onClick={() => probe.start(() => call("health", { table, probe: true }))}
      >
        {probe.isBusy ? "Probing…" : "Probe"}
      </button>
    </>
  );
  return (
    <div class="pair">
      <Panel title="Dead rows over time">
        <Loaded from={samples}>
          {(all) => (
            <Chart label="Dead rows" points={points(all, density)} format={percent} isStepped />
          )}
        </Loaded>
      </Panel>
      <Panel title="Scan time" actions={probing}>
        {probe.problem && <Failure problem={probe.problem} />}
        <Loaded from={samples}>
          {(all) => (
            <Chart label="Scan time" points={points(all, (it) => it.scan_ms)} format={duration} />
          )}
        </Loaded>
      </Panel>
    </div>
  );
}
