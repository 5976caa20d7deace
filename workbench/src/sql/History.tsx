// The scripts that were run in this browser.

import { useState } from "preact/hooks";
import { time } from "../common/format";
import { Empty } from "../common/States";

interface Run {
  sql: string;
  time: string;
}

const KEY = "rowmark.history";
const MAX_RUNS = 100;
const MAX_LENGTH = 20_000;

function runs(): Run[] {
  return JSON.parse(localStorage.getItem(KEY) ?? "[]");
}

/** Not one that names the subject of an erasure. */
export function remember(sql: string): void {
  if (/\b(erase|verify)\W*\(/i.test(sql) || sql.length > MAX_LENGTH) return;
  const others = runs().filter((run) => run.sql !== sql);
  localStorage.setItem(
    KEY,
    JSON.stringify([{ sql, time: new Date().toISOString() }, ...others].slice(0, MAX_RUNS)),
  );
}

export function History({ onPick }: { onPick: (sql: string) => void }) {
  const [, setClearings] = useState(0);
  const all = runs();
  const clear = () => {
    localStorage.removeItem(KEY);
    setClearings((count) => count + 1);
  };
  return (
    <section class="history" aria-label="History">
      <header>
        <h2>History</h2>
        <button type="button" class="quiet" disabled={!all.length} onClick={clear}>
          Clear
        </button>
      </header>
      {!all.length && (
        <Empty title="Nothing yet">Scripts that you run are kept in this browser.</Empty>
      )}
      <ul>
        {all.map((run) => (
          <li key={run.sql}>
            <button type="button" class="choice" onClick={() => onPick(run.sql)}>
              <code>{run.sql}</code>
              <small>{time(run.time)}</small>
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}
