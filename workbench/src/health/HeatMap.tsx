// A square for each partition, the darker the more of its rows are dead.

import { useState } from "preact/hooks";
import { type PartitionHealth, tableRows } from "../api/tables";
import { bytes, count, counted, partitionName, percent } from "../common/format";
import { useLoad } from "../common/hooks";
import { Empty, Loaded, Panel } from "../common/States";

/** The least share of dead rows for each shade after the first. */
const SHADES = [Number.MIN_VALUE, 0.01, 0.05, 0.2, 0.5];
const LEGEND = ["none", "<1%", "1%", "5%", "20%", "50%"];
const MAX_SQUARES = 2000;

export function HeatMap({ table }: { table: string }) {
  const partitions = useLoad(table, () => tableRows<PartitionHealth>(table, "/health/partitions"));
  const legend = (
    <ul class="legend">
      {LEGEND.map((label, shade) => (
        <li key={label}>
          <span class={`square shade-${shade}`} />
          {label}
        </li>
      ))}
    </ul>
  );
  return (
    <Panel title="Delete density by partition" actions={legend}>
      <Loaded from={partitions}>
        {(all) =>
          all.length ? (
            <Squares all={all} />
          ) : (
            <Empty title="No partitions">The table has no rows.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}

function Squares({ all }: { all: PartitionHealth[] }) {
  const named = all.map((health) => ({ name: partitionName(health.partition), ...health }));
  const densest = named
    .toSorted((one, other) => other.delete_density - one.delete_density)
    .slice(0, MAX_SQUARES);
  const shown = densest.toSorted((one, other) =>
    one.name.localeCompare(other.name, "en", { numeric: true }),
  );
  const [name, choose] = useState<string>();
  const chosen = shown.find((it) => it.name === name) ?? densest[0];
  const step = (event: KeyboardEvent) => {
    const square = event.currentTarget as HTMLElement;
    const next = {
      ArrowLeft: square.previousElementSibling,
      ArrowRight: square.nextElementSibling,
    }[event.key];
    if (next instanceof HTMLElement) next.focus();
  };
  return (
    <div class="heat-map">
      <div class={shown.length > 200 ? "squares many" : "squares"}>
        {shown.map((it) => (
          <button
            key={it.name}
            type="button"
            class={`square shade-${SHADES.filter((least) => it.delete_density >= least).length}`}
            aria-label={`${it.name}: ${percent(it.delete_density)} dead`}
            aria-pressed={it === chosen}
            tabIndex={it === chosen ? 0 : -1}
            onFocus={() => choose(it.name)}
            onMouseEnter={() => choose(it.name)}
            onKeyDown={step}
          />
        ))}
      </div>
      {chosen && (
        <p>
          <code>{chosen.name}</code> {percent(chosen.delete_density)} dead ·{" "}
          {count(chosen.dead_rows)} of {counted(chosen.dead_rows + chosen.live_rows, "row")} ·{" "}
          {counted(chosen.data_files, "file")} · {bytes(chosen.data_bytes)}
          {all.length > shown.length &&
            ` (the densest ${count(shown.length)} of ${count(all.length)} are shown)`}
        </p>
      )}
    </div>
  );
}
