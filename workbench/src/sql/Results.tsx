// The result of each statement of a script.

import { useState } from "preact/hooks";
import type { Problem, Value } from "../api/client";
import type { Result } from "../api/jobs";
import { count, counted, duration, text } from "../common/format";
import { Grid, type GridColumn } from "../common/Grid";
import { Icon } from "../common/Icon";
import { Empty, Failure, Remarks } from "../common/States";
import { downloadCsv, downloadJson, isNumeric } from "./download";

export interface Ended {
  results: Result[];
  error?: Problem;
}

export function Results({ ended, onShowError }: { ended: Ended; onShowError: () => void }) {
  const { results } = ended;
  // A failed check shows with its own result.
  const error = ended.error?.kind === "check_failed" ? undefined : ended.error;
  const entries = results.length + (error ? 1 : 0);
  const [chosen, choose] = useState(entries - 1);
  const result = results[chosen];
  const step = (event: KeyboardEvent) => {
    const index = chosen + ({ ArrowUp: -1, ArrowDown: 1 }[event.key] ?? Number.NaN);
    const button = (event.currentTarget as HTMLElement).children[index];
    if (!(button instanceof HTMLElement)) return;
    event.preventDefault();
    choose(index);
    button.focus();
  };
  const tab = (index: number, label: string, summary: string, isBad: boolean) => (
    <button
      type="button"
      role="tab"
      class={isBad ? "choice bad" : "choice"}
      aria-selected={index === chosen}
      tabIndex={index === chosen ? 0 : -1}
      onClick={() => choose(index)}
      ref={(button) => void (index === chosen && button?.scrollIntoView({ block: "nearest" }))}
    >
      <code>{label}</code>
      <small>{summary}</small>
    </button>
  );
  return (
    <div class="results">
      {entries > 1 && (
        <div
          class="statements"
          role="tablist"
          aria-label="Statements"
          aria-orientation="vertical"
          onKeyDown={step}
        >
          {results.map((it, index) => tab(index, it.statement, summary(it), !!it.failure))}
          {error &&
            tab(
              results.length,
              error.kind === "cancelled" ? "Cancelled" : "Error",
              `line ${error.place?.line ?? 1}`,
              true,
            )}
        </div>
      )}
      <div class="result" role="tabpanel">
        {result && <Rows key={chosen} result={result} />}
        {!result && error && (
          <Failure problem={error}>
            {error.place && (
              <button type="button" onClick={onShowError}>
                Show in the script
              </button>
            )}
            {results.length > 0 && <p>The statements before it have run, and stay committed.</p>}
          </Failure>
        )}
      </div>
    </div>
  );
}

function summary({ columns, rows, is_truncated, elapsed_ms }: Result): string {
  const size = is_truncated ? `first ${count(rows.length)} rows` : counted(rows.length, "row");
  return `${columns.length ? size : "done"} · ${duration(elapsed_ms)}`;
}

function Rows({ result }: { result: Result }) {
  const columns = result.columns.map(
    ({ name, type }, at): GridColumn<Value[]> => ({
      title: name,
      note: type,
      class: isNumeric(type) ? "number value" : "value",
      cell: (row) =>
        row[at] === null ? (
          <i class="null">NULL</i>
        ) : (
          <span title={text(row[at])}>{text(row[at])}</span>
        ),
    }),
  );
  const download = (format: string, save: (result: Result) => void) => (
    <button
      type="button"
      disabled={!columns.length}
      onClick={() => save(result)}
      aria-label={`Download ${format}`}
    >
      <Icon name="download" />
      {format}
    </button>
  );
  return (
    <>
      <header class="toolbar">
        <span class="grow">{summary(result)}</span>
        {download("CSV", downloadCsv)}
        {download("JSON", downloadJson)}
      </header>
      <Remarks of={result} />
      {columns.length ? (
        <Grid label="Result" columns={columns} rows={result.rows} />
      ) : (
        <Empty title="Done">This statement has no result.</Empty>
      )}
    </>
  );
}
